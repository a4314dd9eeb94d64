"""The requests and answers of the route of permits."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.core.permits.outlook import PermitState
from app.core.permits.permit import Permit
from app.datasets.schemas import Moment
from app.models.schemas import IntervalQuery


class PermitsQuery(IntervalQuery):
    at: Moment | None = Field(default=None, description="Gives the periods that this past time lies in.")


class PeriodOutlook(BaseModel):
    """Where a permit's figure stands, and where it will end."""

    start: datetime
    end: datetime = Field(description="Not included.")
    so_far: float | None = Field(description="The figure of the results that have come. Null while there is none.")
    results: int = Field(description="How many results have come.")
    pending: int = Field(description="How many samples have been taken by the usual schedule, and have no result yet.")
    remaining: int = Field(description="How many samples are still to be taken.")
    value: float | None = Field(description="The final figure's median. Null if it is bad, or no sample will count.")
    lower: float | None
    upper: float | None
    exceedance: float | None = Field(description="The chance that the final figure breaks the permit.")
    state: PermitState = Field(
        description="`met` once all results are in. `broken` as soon as no further result can mend it."
    )
    remaining_limit: float | None = Field(
        description="What the mean of the pending and remaining results must stay under. For a `count`, how many of "
        "them may still be outside."
    )
    remaining_lower_limit: float | None = Field(description="What their mean must stay above.")
    quality: Literal["good", "uncertain", "bad"]
    quality_code: int
    reasons: list[dict[str, Any]] = Field(description="Why it is not good, in the shape of a prediction's.")
    remarks: list[dict[str, Any]]


class PermitOutlook(PeriodOutlook):
    permit: Permit
    description: str = Field(description="The permit in words.", examples=["Monthly mean of TN at most 10 mg/l"])
    unit: str | None = Field(description="Of the figure.")
    previous: PeriodOutlook | None = Field(
        default=None, description="The period of the newest result, where that is an earlier one. Results come late."
    )
