"""The models' present answers, as the API gives them."""

from datetime import datetime

from pydantic import BaseModel, Field

from app.models.schemas import Prediction
from app.web.paging import Page


class ModelError(BaseModel):
    code: str
    detail: str


class CurrentAnswer(BaseModel):
    """What one model says now. All its figures are from one evaluation, and so belong together."""

    model: str
    version: int
    task: str
    target: str
    dataset: str
    fleet: str | None
    unit: str | None
    limit: float | None
    lower_limit: float | None
    predictions: list[Prediction] = Field(
        description="One, with a 90% interval: a sensor's present value, or the step of a forecast that now lies in. "
        "A table model has none."
    )
    peak_exceedance: float | None = Field(description="For a forecast, the chance of passing a limit at any step.")
    permits: dict[str, float | None] = Field(description="By name, the chance that each is broken.")
    age_seconds: float | None = Field(description="Of the newest data that the answer rests on.")
    drifted: bool | None
    error: ModelError | None = Field(description="Why the model gives no number, if it could not be asked.")


class CurrentPage(Page[CurrentAnswer]):
    total: int = Field(description="The models on all pages.")
    time: datetime = Field(description="The service's clock.")
    engine_running: bool = Field(description="If not, the answers are old, and none is `good`.")
