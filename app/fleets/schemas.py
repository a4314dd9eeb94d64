from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.core.evaluation.significance import Outcome
from app.core.spec.recipe import SharedRecipe
from app.jobs.schemas import Promote, Status
from app.models.forecasts import ForecastOptions
from app.models.schemas import CurrentOptions, PredictionAnswer
from app.web.names import Name
from app.web.paging import Page

MAX_MEMBERS = 5000

Pattern = Annotated[str, Field(min_length=1, max_length=1000)]
Patterns = Annotated[list[Pattern], Field(min_length=1, max_length=MAX_MEMBERS)]


class FleetRequest(SharedRecipe):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"name": "sites", "dataset": "visits", "targets": ["site-*"], "task": {"kind": "forecast", "steps": 24}}
            ]
        }
    )

    # As an attribute, a design's `name` is that of its method.
    fleet: Name = Field(alias="name", description="One that exists is tuned again, in this way.", examples=["sites"])
    dataset: Name = Field(examples=["plant"])
    targets: Patterns = Field(description="Columns, or patterns in which `*` is any text and `?` any one character.")
    totals: dict[str, Patterns] | None = Field(
        default=None,
        max_length=500,
        description="For forecasts: by member, the members that add up to it. Default: as the data shows. `{}`: none.",
    )
    promote: Promote = Field(default="if_better", description="Whether versions go live. A first one always does.")


class FleetMember(BaseModel):
    target: str
    model: str | None = Field(description="An ordinary model. Null until it has a version.")
    status: Status
    error: str | None
    version: int | None = Field(description="The version that the fleet last made of it.")
    promoted: bool | None = Field(description="Whether that version went live.")
    verdict: Outcome | None = Field(description="That version's, against its best baseline.")
    rmse: float | None = Field(description="That version's, on its test rows.")


class MemberCounts(BaseModel):
    total: int = 0
    queued: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0


class FleetSummary(BaseModel):
    name: str
    dataset: str
    task: str
    targets: list[str] = Field(description="As they were asked for.")
    status: Status = Field(description="Once all members have ended, `succeeded` if any has.")
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    counts: MemberCounts = Field(description="Its members, by status.")
    seconds: float = Field(description="Time worked, by all workers together.")
    notes: list[str]
    error: str | None = Field(description="Why no member succeeded.")
    created: datetime
    submitted: datetime = Field(description="When it was last asked to be tuned.")
    finished: datetime | None


class Fleet(FleetSummary):
    promote: Promote
    recipe: SharedRecipe = Field(description="Its settings, with the defaults filled in that all members share.")
    totals: dict[str, list[str]] = Field(description="By member, the members whose forecasts add up to its own.")
    members: list[FleetMember]


class FleetPage(Page[FleetSummary]):
    pass


class MemberChoice(BaseModel):
    target: list[Pattern] = Field(
        default=[], max_length=100, description="Only these members, or patterns; may be repeated. Default: all."
    )


class FleetForecastOptions(ForecastOptions, MemberChoice):
    reconcile: bool = Field(default=True, description="Moves the parts of a total and that total until they add up.")

    @field_validator("quantiles", mode="before")
    @classmethod
    def _as_written(cls, given: object) -> object:
        """Undo FastAPI's reading of the one text as a list."""
        return ",".join(given) if isinstance(given, list) else given


class FleetCurrentOptions(CurrentOptions, MemberChoice):
    pass


class FleetAnswer(BaseModel):
    fleet: str
    members: dict[str, PredictionAnswer] = Field(description="By target, the answer of its model.")
    errors: dict[str, str] = Field(description="By target, why a member has no answer.")
