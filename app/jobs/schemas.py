from datetime import datetime
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field, model_validator

from app.core.evaluation.report import Entrant, Report
from app.core.evaluation.scores import Scores
from app.core.evaluation.significance import Outcome
from app.core.spec.design import Design
from app.core.spec.presets import PRESETS
from app.core.spec.recipe import Recipe
from app.web.names import Name
from app.web.paging import Page

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Promote = Literal["if_better", "always", "never"]


class JobRequest(Recipe):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "tn", "dataset": "plant", "target": "TN"}]})

    model: Name = Field(description="Gets a new version; it is made if it does not exist.", examples=["effluent-tn"])
    dataset: Name = Field(examples=["plant"])
    promote: Promote = Field(default="if_better", description="Whether the version goes live. A first one always does.")


class JobResult(BaseModel):
    """What a job's version said of itself. The job keeps it when the model is deleted."""

    method: str
    scores: Scores
    baselines: dict[str, Scores]
    verdict: Outcome
    verdict_detail: str
    beats_baselines: bool
    importance: dict[str, float] = Field(description="Each input's share in how much the predictions vary.")
    leaderboard: list[Entrant]

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        """Read the whole report that was copied to a job of release 0.1.0."""
        return dict(Report.model_validate(fields)) if isinstance(fields, dict) and "notes" in fields else fields


class Job(BaseModel):
    id: str
    model: str
    dataset: str
    revision: int = Field(description="The dataset's revision at submission. Later writes do not reach the job.")
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    evaluations: int = Field(description="The candidates that the search asked about.")
    seconds: float = Field(description="Time worked, over all attempts.")
    attempt: int = Field(description="1, and one more each time that it lost its worker.")
    version: int | None = Field(description="The version that it made.")
    promoted: bool | None = Field(description="Whether that version went live.")
    notes: list[str] = Field(description="Why it did or did not, and what else to know of the result.")
    error: str | None
    created: datetime
    finished: datetime | None
    recipe: Recipe = Field(description="Its settings, with the defaults filled in.")
    promote: Promote
    result: JobResult | None = Field(description="The scores of the version that it made.")

    @computed_field(description="The recipe's `preset`, unless a setting of that system was overridden.")  # type: ignore[prop-decorator]
    @property
    def published_system(self) -> str | None:
        preset = self.recipe.preset
        design = self.recipe.model_dump(include=set(Design.model_fields))
        return preset if preset and design == published_designs()[preset].model_dump() else None


@cache
def published_designs() -> dict[str, Design]:
    """Return each preset's settings, with the defaults filled in."""
    return {name: Design.model_validate({"preset": name}).resolved() for name in PRESETS}


class JobPage(Page[Job]):
    pass


class Trial(BaseModel):
    number: int = Field(description="Counted from 0 over the whole job.")
    search: str = Field(description="A job may run several searches.")
    iteration: int = Field(description="Which batch of candidates of its search it was in, from 0.")
    parameters: dict[str, float]
    loss: float | None = Field(description="Null for a candidate that was abandoned once it could not win.")
    best: float | None = Field(description="The lowest loss of its search so far.")


class TrialPage(Page[Trial]):
    pass
