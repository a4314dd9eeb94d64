"""A permit as it is written: which figure of which results must stay within what."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.core.uncertainty.limits import Limits

PermitStatistic = Literal["mean", "geometric_mean", "max", "min", "percentile", "count", "sum", "total"]
PermitPeriod = Literal["hour", "day", "week", "month", "quarter", "year", "sample"]

NOMINAL_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365}
MAX_YEARS = 5
_Limit = Annotated[float, Field(ge=-1e30, le=1e30)]


class Permit(BaseModel):
    """A limit on a figure of the target's results over a period."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"statistic": "mean", "period": "month", "limit": 10}]},
    )

    statistic: PermitStatistic = Field(
        description="`count` is of the results outside the limits. `total` is the mean times the days that the plant "
        "ran, as for a year's load from a load per day."
    )
    period: PermitPeriod = Field(description="On the calendar of the dataset's zone. `sample` is one result.")
    limit: _Limit | None = Field(default=None, description="The figure must not be above it.")
    lower_limit: _Limit | None = Field(default=None, description="The figure must not be below it.")
    rolling: int = Field(
        default=1, ge=1, le=2000, description="The figure covers this many periods, up to the one under way."
    )
    ahead: int = Field(
        default=0, ge=0, le=2000, description="Looks at the rolling window that ends this many periods later."
    )
    percentile: float | None = Field(default=None, gt=0, lt=100, description="For `percentile`, such as 95.")
    allowed: int | None = Field(
        default=None, ge=0, le=1_000_000, description="For `count`: how many results may be outside the limits."
    )
    averaged: Literal["hour", "day", "week"] | None = Field(
        default=None, description="Takes the figure of the means of each hour, day or week, and not of each result."
    )
    flow: str | None = Field(
        default=None, min_length=1, max_length=1000, description="A column. Each result is multiplied by it: a load."
    )
    factor: float = Field(default=1, ge=1e-12, le=1e12, description="Multiplies each result, to change its unit.")
    unit: str | None = Field(default=None, max_length=40, description="What the figure's unit is called.")
    starts: Annotated[date, Field(ge=date(1900, 1, 1), le=date(2200, 1, 1))] | None = Field(
        default=None, description="The first day of any one period. Default: weeks start on Monday, years in January."
    )
    months: Annotated[list[Annotated[int, Field(ge=1, le=12)]], Field(min_length=1, max_length=12)] | None = Field(
        default=None, description="For a seasonal limit: only the results of these months count."
    )

    @property
    def limits(self) -> Limits:
        """The limits as they are written. For a `count` they are those of each result."""
        return Limits.between(self.lower_limit, self.limit)

    @property
    def figure_limits(self) -> Limits:
        return self.limits if self.allowed is None else Limits.between(None, self.allowed)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        days, by_sample = NOMINAL_DAYS.get(self.period, 0) * self.rolling, self.period == "sample"
        faults = {
            "A permit needs a `limit`, a `lower_limit` or both": self.limit is None and self.lower_limit is None,
            "`lower_limit` must be below `limit`": self.limits.lower >= self.limits.upper,
            "The statistic `percentile` needs the field `percentile`, and no other takes it": (
                (self.statistic == "percentile") != (self.percentile is not None)
            ),
            "The statistic `count` needs the field `allowed`, and no other takes it": (
                (self.statistic == "count") != (self.allowed is not None)
            ),
            "`ahead` must be less than `rolling`": self.ahead >= self.rolling,
            f"A window may cover at most {MAX_YEARS} years": days > 366 * MAX_YEARS,
            "`averaged` must be shorter than the period": (
                self.averaged is not None and NOMINAL_DAYS[self.averaged] >= days
            ),
            "A `total` needs a period of the calendar, and not `sample`": by_sample and self.statistic == "total",
            "Months, quarters and years must start on a day from 1 to 28": (
                self.period in ("month", "quarter", "year") and self.starts is not None and self.starts.day > 28
            ),
        }
        if fault := next((sentence for sentence, found in faults.items() if found), None):
            raise ValueError(fault)
        return self
