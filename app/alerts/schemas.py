"""Alerts and events, as the API takes and gives them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from app.datasets.schemas import Moment
from app.models.schemas import PermitName, Prediction
from app.web.names import Name
from app.web.paging import Page

When = Literal["limit", "permit", "quality", "anomaly", "drift"]
EventState = Literal["raised", "cleared"]
AlertState = Literal["normal", "pending", "raised"]
Chance = Annotated[float, Field(gt=0, lt=1)]
Seconds = Annotated[float, Field(ge=0, le=366 * 86_400)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class AlertPatch(_Strict):
    """What is left out stays as it is, and null restores a default."""

    chance: Chance | None = Field(
        default=None,
        description="For `limit` and `permit`, the chance that raises the alert. Default: 0.5. "
        "For `anomaly`, the share of ordinary days that should pass with no alarm. Default: 0.99. "
        "It has no effect on `quality` and `drift`.",
        examples=[0.8],
    )
    clear_chance: Chance | None = Field(
        default=None,
        description="The alert clears below this. Default: a tenth of `chance`, or 0.9 for `anomaly`.",
    )
    for_seconds: Seconds | None = Field(
        default=None, description="How long the cause must last. Default: 0, or 60 for `quality`."
    )
    clear_seconds: Seconds | None = Field(
        default=None, description="How long the cause must be gone. Default: `for_seconds`."
    )
    permit: PermitName | None = Field(
        default=None, description="For `permit`, the one to watch. Default: each of them."
    )
    channels: list[Name] = Field(default=[], max_length=50, description="Who is told of its events.")


class AlertSettings(AlertPatch):
    """A cause to watch for in one model, and who is told."""

    name: Name = Field(examples=["tn-high"])
    model: Name = Field(examples=["tn"])
    when: When = Field(examples=["limit"])


class AlertRequest(AlertSettings):
    """A cause to watch for in one model, and who is told."""

    since: Moment | None = Field(
        default=None, description="For `anomaly`, also judge the stored values from this time on."
    )


class Alert(AlertSettings):
    """An alert with its state. A setting that is null has its default."""

    state: AlertState = Field(description="`pending` while a cause has not yet lasted `for_seconds`.")
    problem: str | None = Field(description="Why it cannot be judged now. Its state then stays as it was.")
    silenced_until: datetime | None
    created: datetime


class AlertPage(Page[Alert]):
    pass


class Silence(_Strict):
    seconds: Seconds = Field(gt=0, description="For how long from now nothing is sent.", examples=[3600])


class EventMessage(BaseModel):
    """The part of an event that never changes, which is what a webhook gets."""

    id: str
    alert: str
    model: str
    when: When
    permit: str | None = None
    state: EventState
    time: datetime = Field(description="When it happened. For an anomaly, that is the time of the observed value.")
    recorded: datetime = Field(description="When it was noticed. It orders the events of an alert.")
    detail: str = Field(description="What happened, in a sentence.")
    prediction: Prediction | None = Field(
        default=None,
        description="What it rests on: the present answer, a forecast's peak, a permit's final figure, "
        "or what was predicted for the observed value.",
    )
    chance: float | None = Field(default=None, description="What was held against the alert's `chance`.")
    observed: float | None = Field(default=None, description="For an anomaly.")
    version: int | None = Field(default=None, description="Of the model.")


class Remark(_Strict):
    note: str | None = Field(default=None, max_length=1000, examples=["The blower is back on."])


class Acknowledgement(BaseModel):
    who: str = Field(description="The key's name.")
    time: datetime
    note: str | None


class Delivery(BaseModel):
    channel: str
    state: Literal["waiting", "delivered", "failed"]
    attempts: int
    error: str | None = Field(description="Of the last attempt.")


class Event(EventMessage):
    """An alert was raised, or cleared."""

    open: bool = Field(description="It was raised, and has not cleared yet.")
    silenced: bool = Field(description="Its alert was silenced at the time.")
    acknowledged: Acknowledgement | None
    deliveries: list[Delivery]


class EventPage(Page[Event]):
    pass


class EventFilter(BaseModel):
    model: Name | None = None
    alert: Name | None = None
    state: EventState | None = None
    open: bool | None = Field(default=None, description="Whether it was raised and has not cleared yet.")
    acknowledged: bool | None = Field(default=None, description="With false, only `raised` events are given.")
    start: AwareDatetime | None = None
    end: AwareDatetime | None = Field(default=None, description="Not included.")
