from typing import Annotated

from fastapi import Query, Response

from app.core.evaluation.monitoring import Health
from app.core.permits.permit import Permit
from app.core.tasks import TABLE
from app.errors import Invalid
from app.models.cache import ModelCache
from app.models.history import history
from app.models.loaded import LoadedVersion
from app.models.log import PredictionLog
from app.models.schemas import (
    History,
    HistoryQuery,
    ModelPage,
    ModelSettings,
    ModelSummary,
    Promotion,
    Version,
    VersionNumber,
    VersionPage,
)
from app.models.service import Models
from app.web.access import ADMIN, READ
from app.web.names import Name
from app.web.paging import Paged
from app.web.preconditions import IfMatch
from app.web.routing import resource_router, service

router = resource_router("models")
Service = Annotated[Models, service("models")]
InMemory = Annotated[ModelCache, service("registry")]
Log = Annotated[PredictionLog, service("prediction_log")]

_TEXT = {"schema": {"type": "string"}}


def _check_permits(loaded: LoadedVersion, permits: list[Permit]) -> None:
    if loaded.task is TABLE:
        raise Invalid("permits_need_time", f"'{loaded.name}' is a table model, and a permit needs time.")
    for permit in permits:
        if permit.flow and loaded.view().schema.known.get(permit.flow) != "number":
            raise Invalid("unknown_column", f"`flow` names {permit.flow!r}, no number column of '{loaded.dataset}'.")


@router.get("", dependencies=[READ])
def list_models(paging: Paged, models: Service, registry: InMemory) -> ModelPage:
    """The models, by name."""
    page = models.page(paging)
    registry.refresh()
    return page


@router.get("/{name}", dependencies=[READ])
def get_model(name: Name, response: Response, models: Service, registry: InMemory) -> ModelSummary:
    """What the model predicts, and which version answers."""
    model, response.headers["ETag"] = models.tagged(name)
    registry.refresh()
    return model


@router.patch("/{name}", dependencies=[ADMIN])
def configure_model(
    name: Name, body: ModelSettings, response: Response, models: Service, registry: InMemory, if_match: IfMatch = None
) -> ModelSummary:
    """Sets the model's limits, its permits, its retraining, or the lab results that are confirmed."""
    if permits := [permit for permit in body.permits.values() if permit]:
        _check_permits(registry.look_up(name), permits)
    models.configure(name, body, if_match)
    return get_model(name, response, models, registry)


@router.delete("/{name}", status_code=204, dependencies=[ADMIN])
def delete_model(name: Name, models: Service, registry: InMemory) -> None:
    """Deletes the model with all its versions."""
    models.delete(name)
    registry.refresh()


@router.get("/{name}/versions", dependencies=[READ])
def list_versions(name: Name, paging: Paged, models: Service) -> VersionPage:
    """The model's versions, oldest first."""
    return models.version_page(name, paging)


@router.get("/{name}/versions/{version}", dependencies=[READ])
def get_version(name: Name, version: VersionNumber, models: Service) -> Version:
    """How the version was made, and its scores beside the baselines on rows that tuning never saw."""
    return models.version(name, version)


@router.put("/{name}/live", dependencies=[ADMIN])
def promote_version(name: Name, body: Promotion, models: Service, registry: InMemory) -> ModelSummary:
    """Promotes a version, or rolls back to one. Every API process serves it within a second."""
    model = models.promote(name, body.version)
    registry.refresh()
    return model


@router.get(
    "/{name}/history", dependencies=[READ], response_model=History, responses={200: {"content": {"text/csv": _TEXT}}}
)
def get_history(name: Name, query: Annotated[HistoryQuery, Query()], registry: InMemory, log: Log) -> Response:
    """Predictions beside measurements, by time: as they were logged, or else as a replay gives them."""
    media_type, content, *more = history(registry.look_up(name, query.version), log, query)
    return Response(content, 200, {key.decode(): value.decode() for key, value in more}, media_type.decode())


@router.get("/{name}/health", dependencies=[READ])
def get_model_health(name: Name, registry: InMemory) -> Health:
    """The live version's running error and coverage, and how far its inputs have drifted."""
    return registry.look_up(name).health()
