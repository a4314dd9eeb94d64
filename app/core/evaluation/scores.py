"""How far predictions are from the truth."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from app.core.data.arrays import Floats

Metric = Literal["rmse", "mae", "mape", "mbe"]


def _mape(errors: Floats, truth: Floats) -> Floats:
    counted = truth != 0
    return np.asarray(100 * np.abs(errors[..., counted] / truth[counted]).sum(axis=-1) / max(1, counted.sum()))


_LOSSES: dict[Metric, Callable[[Floats, Floats], Floats]] = {
    "rmse": lambda errors, _: np.sqrt(np.square(errors).mean(axis=-1)),
    "mae": lambda errors, _: np.abs(errors).mean(axis=-1),
    "mape": _mape,
    "mbe": lambda errors, _: np.abs(errors.mean(axis=-1)),
}


def loss(metric: Metric, predicted: Floats, truth: Floats) -> Floats:
    """Return the metric for each row of `predicted` (candidates, rows), in the target's unit or in percent."""
    return _LOSSES[metric](predicted - truth, truth)


class Scores(BaseModel):
    rmse: float
    mae: float
    mape: float | None = Field(description="In percent, over the rows whose target is not 0.")
    mbe: float = Field(description="The mean of prediction less truth.")
    max_error: float
    r2: float | None = Field(description="Null where the target does not vary over the rows scored.")
    coverage: float = Field(description="The share of rows inside their 90% interval.")
    within_tolerance: float | None = Field(None, description="The share of errors within the job's `tolerance`.")
    rows: int


def score(value: Floats, lower: Floats, upper: Floats, truth: Floats, tolerance: float | None = None) -> Scores:
    """Score predictions and their 90% intervals against the truth. All have the shape (rows,)."""
    return score_columns(value[:, None], lower[:, None], upper[:, None], truth[:, None], tolerance)[0]


def score_columns(value: Floats, lower: Floats, upper: Floats, truth: Floats, tolerance: float | None) -> list[Scores]:
    """Score each column of arrays (rows, columns) on the rows whose truth is not NaN. Every column has one."""
    known = ~np.isnan(truth)
    errors, rows, counted = np.where(known, value - truth, 0), known.sum(axis=0), known & (truth != 0)
    sizes, squares = np.abs(errors), np.square(errors).sum(axis=0) / rows
    shares = np.divide(sizes, np.abs(truth), out=np.zeros(sizes.shape), where=counted).sum(axis=0)
    varies = np.nanmax(truth, axis=0) > np.nanmin(truth, axis=0)
    columns = {
        "rmse": np.sqrt(squares),
        "mae": sizes.sum(axis=0) / rows,
        "mape": np.where(counted.any(axis=0), 100 * shares / np.maximum(counted.sum(axis=0), 1), None),
        "mbe": errors.sum(axis=0) / rows,
        "max_error": sizes.max(axis=0),
        "r2": np.where(varies, 1 - squares / np.where(varies, np.nanvar(truth, axis=0), 1), None),
        "coverage": ((lower <= truth) & (truth <= upper)).sum(axis=0) / rows,
        "rows": rows,
    }
    if tolerance is not None:
        columns["within_tolerance"] = (known & (sizes <= tolerance)).sum(axis=0) / rows
    listed = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [Scores(**dict(zip(columns, own, strict=True))) for own in listed]
