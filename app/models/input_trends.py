"""The route that shows why a sensor doubts an input."""

from datetime import UTC, datetime
from typing import Annotated, cast

import numpy as np
from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from app.core.data.frame import SECOND
from app.core.tasks import SENSOR
from app.core.tasks.sensor.live import LiveSensor
from app.models.loaded import clock
from app.models.routes import InMemory
from app.models.schemas import VersionNumber
from app.web.access import READ
from app.web.names import Name
from app.web.routing import resource_router

router = resource_router("models")


class InputQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    column: str = Field(max_length=1000, description="One of the sensor's number inputs.", examples=["flow"])
    points: int = Field(default=600, ge=2, le=10_000, description="The rows are thinned to about this many.")
    version: VersionNumber | None = Field(default=None, description="Default: the live one.")


class InputRow(BaseModel):
    time: datetime
    measured: float | None = Field(description="As stored, error codes included.")
    expected: float | None = Field(description="From the other inputs and its own past. Null while it is trusted.")


class InputHistory(BaseModel):
    column: str
    since: datetime | None = Field(description="When its newest fault began, if that was in the last 5,000 periods.")
    usual: list[float] = Field(description="The ends of its usual range in training.")
    rows: list[InputRow]


def _moment(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / SECOND, UTC)


@router.get("/{name}/input", dependencies=[READ])
def get_input_history(name: Name, query: Annotated[InputQuery, Query()], registry: InMemory) -> InputHistory:
    """A sensor's input around its newest fault, beside what the sensor expected of it."""
    loaded = registry.look_up(name, query.version)
    loaded.require(SENSOR)
    with loaded.attached() as (live, _):
        trend = cast(LiveSensor, live).input_trend(query.column, clock(), query.points)
    measured, expected = (
        [value if np.isfinite(value) else None for value in own.tolist()] for own in (trend.measured, trend.expected)
    )
    rows = zip(trend.times.tolist(), measured, expected, strict=True)
    return InputHistory(
        column=query.column,
        since=None if trend.since is None else _moment(trend.since),
        usual=list(trend.usual),
        rows=[InputRow(time=_moment(time), measured=own, expected=wanted) for time, own, wanted in rows],
    )
