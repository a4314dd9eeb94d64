"""Routes for whatever watches the service."""

from typing import Literal

import anyio
import sqlalchemy as sa
from anyio.to_thread import run_sync
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from app.errors import Unavailable
from app.web.access import READ
from app.web.metrics import exposition

READY_SECONDS = 4

router = APIRouter(tags=["health"])


class ServiceHealth(BaseModel):
    status: Literal["ok"]


@router.get("/health/live", openapi_extra={"security": []})
async def check_live() -> ServiceHealth:
    """Answered by the loop that answers predictions, so it hangs if they do."""
    return ServiceHealth(status="ok")


@router.get("/health/ready", openapi_extra={"security": []})
async def check_ready(request: Request) -> ServiceHealth:
    """200 while the database answers, else 503. The port opens only once the live models are loaded."""

    def ask() -> None:
        with request.app.state.database.reading() as connection:
            connection.execute(sa.text("SELECT version_num FROM alembic_version"))

    with anyio.move_on_after(READY_SECONDS):
        await run_sync(ask, abandon_on_cancel=True)
        return ServiceHealth(status="ok")
    raise Unavailable("database_unavailable", f"The database did not answer within {READY_SECONDS} s.")


@router.get("/metrics", dependencies=[READ], response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Requests, errors, jobs and models, in Prometheus's text format."""
    state = request.app.state
    return Response(exposition(state.collectors) + state.stored_metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
