"""Everything that a job says about the model it wants."""

from typing import Literal

from pydantic import Field

from app.core.evaluation.scores import Metric
from app.core.spec.design import Design
from app.core.spec.tasks import Task


class SharedRecipe(Design):
    """A recipe but for its target, which is what the members of a fleet have in common."""

    features: list[str] | None = Field(
        None, description="The columns to predict from. Default: the other columns that can help."
    )
    signs: dict[str, Literal[-1, 1]] = Field(
        {}, description="By feature: 1 if the target never falls when it rises, and -1 if the target never rises."
    )
    task: Task | None = Field(None, description="Default: `sensor` where the dataset has a time column, else `table`.")
    metric: Metric = Field("rmse", description="What tuning minimises.")
    test_fraction: float = Field(
        0.2, gt=0, le=0.9, description="The share of rows that only score the model, and that tuning never sees."
    )
    budget_seconds: float = Field(
        300, gt=0, le=86_400, description="At this time the job ends with the best that it has found."
    )
    seed: int = Field(0, ge=0, lt=2**63)
    tolerance: float | None = Field(None, ge=0, description="Also report the share of errors that are this small.")
    repeats: int = Field(1, ge=1, le=100, description="Also run the next seeds, and report best, mean and worst.")
    compare: list[Design] = Field(
        [], max_length=20, description="Other designs to score on the same rows. They are reported, not served."
    )


class Recipe(SharedRecipe):
    target: str = Field(description="The column to predict.")
