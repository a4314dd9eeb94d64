"""The route that gives every model's present answer."""

from typing import Annotated

from fastapi import Query, Response

from app.current.schemas import CurrentPage
from app.current.service import CurrentAnswers
from app.web.access import READ
from app.web.names import Name
from app.web.paging import Paged
from app.web.routing import resource_router, service

router = resource_router("current")


@router.get("", dependencies=[READ], response_model=CurrentPage)
def list_current(
    paging: Paged,
    answers: Annotated[CurrentAnswers, service("current")],
    fleet: Annotated[Name | None, Query(description="Only this fleet's members.")] = None,
    tables: Annotated[bool, Query(description="Also the table models, which have no present value.")] = False,
) -> Response:
    """Every live model's present answer, by name, as the engine last stored it."""
    return Response(answers.page(paging, fleet, tables), media_type="application/json")
