from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from app.core.evaluation.report import Report
from app.core.permits.permit import Permit
from app.core.spec.recipe import Recipe
from app.core.uncertainty.limits import Limit, Limits
from app.datasets.schemas import Moment
from app.web.paging import Page

VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]
PermitName = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]{1,100}$")]
MAX_PERMITS = 20


class Retraining(BaseModel):
    """A new version goes live only if it beats the live one. None is tuned unless the dataset has changed."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    every_seconds: float | None = Field(default=None, ge=1, le=1e9)
    on_drift: bool = Field(default=False, description="Also whenever the model's health says `drifted`.")
    pause_seconds: float = Field(default=86_400, ge=1, le=1e9, description="The least time between two for drift.")


class ModelSettings(BaseModel):
    """In a PATCH, what is left out stays as it is."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    limit: float | None = Field(None, description="For `exceedance`, where a request names none.", examples=[12])
    lower_limit: float | None = Field(default=None, description="`exceedance` is the chance of being outside either.")
    permits: dict[PermitName, Permit | None] = Field(
        default={}, max_length=2 * MAX_PERMITS, description="By name. Others stay as they are, and null removes one."
    )
    retrain: Retraining = Retraining()
    confirmed: list[Moment] = Field(
        default=[], max_length=1000, description="The times of lab results that are right, however wild they look."
    )

    def limits(self, asked: "AnswerOptions | None" = None) -> Limit:
        """Return what `exceedance` refers to: at each end the limit that a request names, or else the saved one."""
        upper = self.limit if asked is None or asked.limit is None else asked.limit
        lower = self.lower_limit if asked is None or asked.lower_limit is None else asked.lower_limit
        return upper if lower is None else Limits.between(lower, upper)


class ModelSummary(ModelSettings):
    model_config = ConfigDict(extra="ignore")

    name: str
    dataset: str = Field(description="The live version's, which it follows.")
    target: str
    task: str
    live: int = Field(description="The version that answers.")
    latest: int = Field(description="The newest version. They are numbered from 1.")
    fleet: str | None = Field(description="The fleet that it is a member of.")
    created: datetime


class ModelPage(Page[ModelSummary]):
    pass


class Version(Report):
    model: str
    version: int
    created: datetime
    job: str
    dataset: str
    revision: int = Field(description="The dataset's revision that it was tuned on.")
    recipe: Recipe = Field(description="The job's settings, with the defaults filled in.")


class VersionPage(Page[Version]):
    pass


class Promotion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: VersionNumber = Field(examples=[1])


class IntervalQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    level: float = Field(default=0.9, gt=0, lt=1, description="The share of true values that intervals hold.")
    version: VersionNumber | None = Field(default=None, description="Default: the live one.")
    key: str | None = Field(default=None, description="A read key, for callers that cannot send a header.")


class AnswerOptions(IntervalQuery):
    limit: float | None = Field(
        default=None, description="Asks for the chance of a true value above this. Default: the model's own."
    )
    lower_limit: float | None = Field(
        default=None, description="Adds the chance of a true value below this. Default: the model's own."
    )
    format: Literal["json", "csv", "number"] = Field(
        default="json", description="`number` is the bare value, or a 204 with no body unless it is good."
    )
    accept: Literal["good", "uncertain"] = Field(
        default="good", description="The lowest quality that `format=number` still gives a number for."
    )


class ExplainOptions(AnswerOptions):
    explain: bool = Field(default=False, description="Adds each input's contribution, and similar past cases.")


class CurrentOptions(ExplainOptions):
    since: Moment | None = Field(
        default=None, description="Explains the change since this time: `base` is then the value at that time."
    )


class PredictionOptions(ExplainOptions):
    what_if: bool = Field(
        default=False,
        description="For a sensor: the rows are no measurements, so a step in them is no failed instrument.",
    )
    record: bool = Field(
        default=False, description="Also writes the rows to the dataset, and logs the answers. Needs a write key."
    )


class HistoryQuery(IntervalQuery):
    start: Moment | None = None
    end: Moment | None = None
    rows: int = Field(default=1000, ge=1, le=100_000, description="At most this many, the newest.")
    trend: int = Field(
        default=0, ge=0, le=10_000, description="For a sensor: replay this many of the input times since tuning, too."
    )
    format: Literal["json", "csv"] = "json"


class HistoryRow(BaseModel):
    time: datetime | None
    measured: float | None
    discounted: bool = Field(description="The measurement is taken for a mistake.")
    value: float | None = Field(description="Null for a measurement that the version was tuned on.")
    lower: float | None
    upper: float | None
    quality: Literal["good", "uncertain", "bad"] | None = Field(description="Known for `log` and `trend` rows.")
    source: Literal["log", "replay", "trend"] | None
    version: int
    exceedance: float | None = Field(
        default=None, description="As it was answered, for `log` rows. For the others, by the model's present limits."
    )
    reasons: list[dict[str, Any]] | None = Field(default=None, description="Known for `log` and `trend` rows.")


class History(BaseModel):
    model: str
    rows: list[HistoryRow]
    truncated: bool = Field(default=False, description="There were more than `rows`, and the oldest are left out.")


class Prediction(BaseModel):
    time: datetime | None = Field(description="What the value is for; null for a table's rows.")
    origin: datetime | None = Field(default=None, description="When it was made, where that is earlier.")
    value: float | None = Field(description="Null exactly when the quality is bad, like `lower` and `upper`.")
    lower: float | None
    upper: float | None
    exceedance: float | None = Field(description="The chance of a true value outside the limits; null without any.")
    quality: Literal["good", "uncertain", "bad"]
    quality_code: int = Field(description="The quality's OPC DA number: 192, 64 or 0.")
    reasons: list[dict[str, Any]] = Field(
        description="Why it is not good. Each has a `code` and a `detail`, and may have `column` and `time`."
    )
    remarks: list[dict[str, Any]] = Field(
        default=[], description="In the same shape, faults that do not touch this value."
    )
    quantiles: dict[str, float | None] | None = Field(default=None, description="For a forecast, with `quantiles`.")
    base: float | None = Field(default=None, description="With `explain`: what the contributions are added to.")
    contributions: dict[str, float] | None = Field(default=None, description="With `explain`.")
    similar: list[dict[str, Any]] | None = Field(default=None, description="With `explain`.")


class PredictionAnswer(BaseModel):
    model: str
    version: int
    limit: float | None = Field(default=None, description="The upper limit that `exceedance` refers to.")
    lower_limit: float | None = Field(default=None, description="The lower one.")
    predictions: list[Prediction]
    peak: Prediction | None = Field(default=None, description="For a forecast, with `peak=true`.")
    total: Prediction | None = Field(default=None, description="For a forecast, with `total`.")
