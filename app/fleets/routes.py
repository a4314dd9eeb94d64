from functools import partial
from typing import Annotated, Any

from anyio.to_thread import run_sync
from fastapi import Query, Response

from app.fleets.answers import FleetAnswers
from app.fleets.schemas import (
    Fleet,
    FleetAnswer,
    FleetCurrentOptions,
    FleetForecastOptions,
    FleetPage,
    FleetRequest,
)
from app.fleets.service import Fleets
from app.jobs.waiting import Stopping, Wait, last_state
from app.models.answers import Body
from app.web.access import ADMIN, READ
from app.web.names import Name
from app.web.paging import Paged
from app.web.routing import resource_router, service

router = resource_router("fleets")
Service = Annotated[Fleets, service("fleets")]
Answers = Annotated[FleetAnswers, service("fleet_answers")]

_ANSWER: dict[str, Any] = {
    "dependencies": [READ],
    "response_model": FleetAnswer,
    "responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
}


def _response(body: Body) -> Response:
    return Response(body[1], media_type=body[0].decode())


@router.post("", status_code=202, dependencies=[ADMIN])
def submit_fleet(body: FleetRequest, fleets: Service) -> Fleet:
    """Queues the tuning of one model for each target, on the dataset as it is now."""
    return fleets.submit(body)


@router.get("", dependencies=[READ])
def list_fleets(paging: Paged, fleets: Service) -> FleetPage:
    """The fleets, by name, without their members."""
    return fleets.page(paging)


@router.get("/{name}", dependencies=[READ])
async def get_fleet(
    name: Name,
    fleets: Service,
    stopping: Stopping,
    wait: Wait = 0,
    members: Annotated[bool, Query(description="False leaves `members` empty, for a quick look at progress.")] = True,
) -> Fleet:
    """The fleet as it is now, or at its end if that comes within `wait`."""
    if wait:
        await last_state(partial(fleets.summary, name), stopping, wait)
    return await run_sync(fleets.get, name, members)


@router.delete("/{name}", status_code=204, dependencies=[ADMIN])
def delete_fleet(
    name: Name,
    fleets: Service,
    keep_models: Annotated[bool, Query(description="Keeps the members' models, as ordinary ones.")] = False,
) -> None:
    """Ends the fleet's work, and deletes it with its members' models."""
    fleets.delete(name, keep_models)


@router.post("/{name}/cancel", dependencies=[ADMIN])
def cancel_fleet(name: Name, fleets: Service) -> Fleet:
    """Ends the tuning. Members that have a version keep it, and no column joins until the fleet is tuned again."""
    return fleets.cancel(name)


@router.post("/{name}/retrain", status_code=202, dependencies=[ADMIN])
def retrain_fleet(name: Name, fleets: Service) -> Fleet:
    """Tunes every member again, on the dataset as it is now. Each new version goes live if it is better."""
    return fleets.retrain(name)


@router.get("/{name}/forecast", **_ANSWER)
def get_fleet_forecast(name: Name, options: Annotated[FleetForecastOptions, Query()], answers: Answers) -> Response:
    """Each member's forecast. Where members are the parts of a total, their forecasts add up to it."""
    return _response(answers.forecast(name, options))


@router.get("/{name}/current", **_ANSWER)
def get_fleet_current(name: Name, options: Annotated[FleetCurrentOptions, Query()], answers: Answers) -> Response:
    """Each sensor's value at its dataset's newest inputs."""
    return _response(answers.current(name, options))
