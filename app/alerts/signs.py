"""What a model's answers say of each kind of cause, with the sentence that an event then carries."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import isfinite
from typing import Any

from app.alerts.transitions import Sign, Turn
from app.core.evaluation.monitoring import SHIFTED, Health
from app.core.uncertainty.limits import Limits
from app.core.uncertainty.predictions import Predictions
from app.infra.times import moment
from app.models.answers import as_rows
from app.permits.schemas import PeriodOutlook, PermitOutlook

DRIFT_CLEARS = 0.8
"""Drift clears at this share of what raised it."""
_FAILED_INPUTS = {"missing", "bad_quality", "not_a_number", "frozen", "out_of_range", "inconsistent"}


class CannotJudge(Exception):
    """An alert has nothing to go by."""


@dataclass(frozen=True)
class Look:
    """What one evaluation found of a model. Predictions are in the API's shape."""

    time: datetime
    version: int
    target: str
    unit: str | None = None
    limits: Limits = field(default_factory=lambda: Limits.of(None))
    present: dict[str, Any] | None = None
    peak: dict[str, Any] | None = None
    """Of a forecast that has a limit."""
    silent_since: datetime | None = None
    """The time of a forecast's newest value, if several more should have come."""
    permits: Mapping[str, PermitOutlook] | None = None
    """None if they could not be worked out."""
    health: Health | None = None
    drift: float = 0.0
    """The larger of the running error and the inputs' drift, each as a share of what counts as drifted."""
    error: str | None = None
    """Why the model could not be asked."""

    def amount(self, number: float) -> str:
        return amount(number, self.unit)


def amount(number: float, unit: str | None) -> str:
    """Write a number for people, to about four digits."""
    return f"{number:,.0f}{f' {unit}' if unit else ''}" if abs(number) >= 1000 else f"{number:.4g} {unit or ''}".strip()


def as_plain_row(prediction: Predictions) -> dict[str, Any]:
    """Return one prediction in the API's shape, with None for what is no number and its times in UTC."""
    row = as_rows(prediction)[0]
    row |= {name: None for name in ("value", "lower", "upper", "exceedance") if not isfinite(row[name])}
    times = {"time": prediction.times, "origin": prediction.origins}
    return row | {name: moment(int(own[0])) for name, own in times.items() if own is not None}


def of_limit(look: Look, turn: Turn) -> Iterator[Sign]:
    if look.limits == Limits.of(None):
        yield Sign(look.time, "The model no longer has a limit.", final=True)
        raise CannotJudge("The model has no `limit` or `lower_limit`.")
    prediction = look.peak or look.present
    if prediction is None or prediction["exceedance"] is None:
        raise CannotJudge(look.error or f"The answer is bad. {_reasons(prediction)}")
    sides = zip(("below", "above"), look.limits, strict=True)
    outside = " or ".join(f"{side} {look.amount(limit)}" for side, limit in sides if isfinite(limit))
    chance, value = prediction["exceedance"], look.amount(prediction["value"])
    if look.peak:
        detail = f"{look.target} has a {chance:.0%} chance of going {outside} within the forecast."
        detail += f" Its expected peak is {value}." if isfinite(look.limits.upper) else ""
    else:
        detail = f"{look.target} is estimated at {value}, with a {chance:.0%} chance of being {outside}."
    yield _by_chance(look, turn, detail, prediction)


def of_permits(look: Look, turn: Turn) -> Iterator[Sign]:
    if look.permits is None:
        raise CannotJudge(look.error or "The permits' outlook cannot be worked out. The log has the cause.")
    watched = {name: outlook for name, outlook in look.permits.items() if turn.settings.permit in (None, name)}
    for name in turn.status.causes.keys() - watched.keys():
        yield Sign(look.time, f"The permit {name} is no longer watched.", final=True, permit=name)
    if not watched:
        raise CannotJudge("The model has no such permit." if turn.settings.permit else "The model has no permits.")
    for name, outlook in watched.items():
        period = worst_period(outlook)
        if period.exceedance is None or period.quality == "bad":
            yield Sign(look.time, unknown=True, permit=name)
            continue
        detail = f"The permit {name} ({outlook.description}) has a {period.exceedance:.0%} chance of being broken"
        detail += "." if period is outlook else " in the period of its newest result."
        if period.value is not None:
            detail += f" Its figure is expected to end at {amount(period.value, outlook.unit)}."
        sign = _by_chance(look, turn, detail, period.model_dump() | {"time": period.end}, name)
        yield replace(sign, gone=sign.gone and outlook.quality != "bad")


def worst_period(outlook: PermitOutlook) -> PeriodOutlook:
    """Return the period under way, or that of the newest result if it is more likely broken. Results come late."""
    previous = outlook.previous
    if previous is None or previous.exceedance is None or previous.quality == "bad":
        return outlook
    return previous if previous.exceedance > (outlook.exceedance or 0) else outlook


def of_quality(look: Look, turn: Turn) -> Iterator[Sign]:
    present = look.present
    assert present is not None
    figures = {"prediction": present, "version": look.version}
    if any(reason["code"] == "plant_off" for reason in present["reasons"]):
        yield Sign(look.time)  # It is no fault, and says nothing of the instruments.
    elif look.silent_since:
        detail = f"{look.target} has had no value since {look.silent_since:%Y-%m-%d %H:%M} UTC."
        yield Sign(look.time, detail, holds=True, figures=figures)
    elif present["quality"] == "good":
        yield Sign(look.time, f"The answer for {look.target} is good again.", gone=True, figures=figures)
    elif present["quality"] == "bad" and {reason["code"] for reason in present["reasons"]} == {"unsampled"}:
        yield Sign(look.time)  # Such as the hours in which a shop is closed.
    else:
        detail = f"The answer for {look.target} is {present['quality']}. {_reasons(present)}"
        yield Sign(look.time, detail, holds=True, figures=figures)


def of_drift(look: Look, turn: Turn) -> Iterator[Sign]:
    if (health := look.health) is None:
        raise CannotJudge(look.error or "The model's health cannot be worked out. The log has the cause.")
    drifts = sorted(health.input_drift.items(), key=lambda pair: -pair[1])
    causes = [f"{name} has moved by {far:.1f} standard deviations" for name, far in drifts[:3] if far > SHIFTED]
    if not causes and health.running:
        causes.append(f"its running RMSE has risen to {look.amount(health.running.rmse)}")
    detail = f"The model of {look.target} has drifted: {'; '.join(causes)}. Consider retraining it."
    # Inputs that have failed drop out of the health, which is no sign that they have come back.
    gone = look.drift < DRIFT_CLEARS and (look.present is None or _may_clear(look.present))
    detail = detail if health.drifted else f"The model of {look.target} no longer shows drift."
    yield Sign(look.time, detail, health.drifted, gone, figures={"prediction": look.present, "version": look.version})


def _by_chance(look: Look, turn: Turn, detail: str, prediction: dict[str, Any], permit: str | None = None) -> Sign:
    chance, thresholds = prediction["exceedance"], turn.thresholds
    if prediction["quality"] != "good":
        detail += f" This is {prediction['quality']}. {_reasons(prediction)}"
    gone = chance < thresholds.clear_chance and _may_clear(prediction)
    figures = {"prediction": prediction, "chance": chance, "version": look.version}
    return Sign(look.time, detail, chance >= thresholds.chance, gone, permit=permit, figures=figures)


def _may_clear(prediction: dict[str, Any]) -> bool:
    """Return whether a prediction can show that a cause is gone. One that a failed input puts in doubt cannot."""
    return prediction["quality"] != "bad" and not any(each["code"] in _FAILED_INPUTS for each in prediction["reasons"])


def _reasons(prediction: dict[str, Any] | None) -> str:
    details = list(dict.fromkeys(reason["detail"] for reason in (prediction["reasons"] if prediction else ())))
    return " ".join(details[:3]) + (f" There are {len(details) - 3} more reasons." if len(details) > 3 else "")
