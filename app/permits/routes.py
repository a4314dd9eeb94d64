from typing import Annotated

from fastapi import Query

from app.models.loaded import clock
from app.models.routes import InMemory
from app.permits.schemas import PermitOutlook, PermitsQuery
from app.permits.service import asked_outlooks
from app.web.access import READ
from app.web.names import Name
from app.web.routing import resource_router

router = resource_router("models")


@router.get("/{name}/permits", dependencies=[READ])
def get_permits(name: Name, query: Annotated[PermitsQuery, Query()], registry: InMemory) -> dict[str, PermitOutlook]:
    """For each permit by name, its figure so far and the outlook on its final figure, in the period under way."""
    return asked_outlooks(registry.look_up(name, query.version), clock(), query)
