"""A forecast at work on a live dataset."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from app.core.chronos import weights
from app.core.chronos.network import Chronos
from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.data.frame import FOREVER
from app.core.data.sessions.source import is_counted
from app.core.evaluation.monitoring import Health, PredictedVsMeasured
from app.core.tasks.forecast import quality, tracking
from app.core.tasks.forecast.distribution import ForecastDistribution, simulated
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.pretrained import NetworkInput
from app.core.tasks.forecast.replay import on_actual_days, widened
from app.core.tasks.forecast.state import ForecastState
from app.core.uncertainty.findings import Finding, Reason
from app.core.uncertainty.limits import Limit, Limits
from app.core.uncertainty.predictions import BAD, GOOD, UNCERTAIN, Predictions
from app.errors import Invalid

Statistic = Literal["sum", "mean"]


@dataclass(frozen=True)
class _CachedForecast:
    """Every step from one origin."""

    origin: int
    times: Ints
    """The labels of the origin, of the steps, and of the period after them."""
    steps: ForecastDistribution
    """NaN for a step that gets no number."""
    findings: list[Finding]
    lacks_weights: bool = False
    bounds: dict[float, tuple[Floats, Floats]] = field(default_factory=dict)
    """By level, those last asked for."""


class LiveForecast:
    """It holds only caches, and is not safe for two threads at once. Call `sync` before each use.

    Times are in microseconds. A forecast is for the periods after the newest complete one that is not dated after
    `now`, and by default for all the steps of its model.
    """

    def __init__(self, model: ForecastModel, dataset: DatasetView) -> None:
        self.model, self._series, self._state = model, model.ensemble.series, ForecastState(model, dataset)
        self._cached: _CachedForecast | None = None
        self._past: LiveForecast | None = None
        self._in_hindsight = False
        self._since = FOREVER
        """Where the last origin began. Looking for the next from there spares reading a history that is stale."""

    def sync(self, dataset: DatasetView) -> None:
        if self._state.sync(dataset):
            self._cached = None

    def in_hindsight(self) -> "LiveForecast":
        """Return a twin for forecasts from past times, so that they do not disturb the caches of the present."""
        if self._past is None:
            self._past = LiveForecast(self.model, self._state.dataset)
            self._past._in_hindsight = True
        self._past.sync(self._state.dataset)
        return self._past

    def bounds(self, now: int) -> tuple[Floats | float, float]:
        """Return the least value that each step can have, and the greatest."""
        steps = self._ahead(now, None)[0].steps
        return steps.floor, steps.ceiling

    def moved(self, now: int, shift: Floats, findings: list[Finding]) -> "LiveForecast":
        """Return a twin for one answer, whose forecast is higher by `shift` (all steps,) and has more findings."""
        cached, twin = self._ahead(now, None)[0], copy(self)
        steps = replace(cached.steps, value=cached.steps.expected + shift)
        twin._cached = replace(cached, steps=steps, findings=[*cached.findings, *findings], bounds={})
        return twin

    def to_be_shown(self, now: int) -> NetworkInput | None:
        """Return what the pretrained forecaster will be run on for the next answer, if it will be run."""
        expert, network = self.model.pretrained, self._network()
        origin = self._series.newest(self._state.dataset, now, self._since) if network else None
        if expert is None or network is None or origin is None or (self._cached and self._cached.origin == origin):
            return None
        return expert.shown(network, self.model.ensemble, self._state.window_at(origin), origin)

    def forecast(self, now: int, steps: int | None = None, level: float = 0.9, limit: Limit = None) -> Predictions:
        """Return a prediction for each step."""
        cached, steps = self._ahead(now, steps)
        if level not in cached.bounds:
            cached.bounds.clear()
            cached.bounds[level] = cached.steps.interval(level)
        findings = [_first(finding, steps) for finding in cached.findings]
        if cached.times[2] <= now:
            findings.append(
                Finding(Reason.STALE, rows=cached.times[2 : steps + 2] <= now, detail="This period is over.")
            )
        answer = _predictions(cached.steps, cached.bounds[level], limit, findings, steps)
        answer.times = cached.times[1 : steps + 1]
        answer.origins = np.full(steps, now) if self._in_hindsight else None
        return answer

    def quantiles(self, now: int, steps: int | None, levels: Sequence[float]) -> Floats:
        """Return each step's quantiles (steps, levels) at these probabilities."""
        cached, steps = self._ahead(now, steps)
        return cached.steps.quantiles(ndtri(levels))[:steps]

    def peak(self, now: int, steps: int | None = None, level: float = 0.9, limit: Limit = None) -> Predictions:
        """Return one row, for the highest value over the steps. It has the time of the highest forecast."""
        each, forecast, given, futures = self._futures(self._peak_paths, now, steps, level, limit)
        if not given.any():
            return _summary(each, given, None, level, limit)
        peaks, floor = futures.max(axis=0), np.broadcast_to(forecast.floor, len(forecast.value))[: len(given)].max()
        found = forecast.of_sample(float(np.median(peaks)), peaks, floor, forecast.ceiling, forecast.whole)
        lower, upper = Limits.of(limit)
        answer = _summary(each, given, found, level, None if limit is None else upper)
        if lower > -np.inf:  # Its exceedance is of any step, so the futures that only dip count too.
            dips = (np.rint(futures) if forecast.whole else futures).min(axis=0) < lower
            answer.exceedance = np.minimum(answer.exceedance + np.mean(dips & (peaks <= upper)), 1)
        # The paths are few, and the peak can be no lower than any one step.
        for name in ("value", "lower", "upper", "exceedance"):
            np.maximum(getattr(answer, name), getattr(each, name)[given].max(), out=getattr(answer, name))
        assert each.times is not None
        answer.times = each.times[[np.nanargmax(each.value)]]
        return answer

    def total(
        self, statistic: Statistic, now: int, steps: int | None = None, level: float = 0.9, limit: Limit = None
    ) -> Predictions:
        """Return one row, for the sum or the mean of the steps that have a value. It has the time of the first."""
        each, forecast, given, futures = self._futures(self.model.paths, now, steps, level, limit)
        if not (count := int(given.sum())):
            return _summary(each, given, None, level, limit)
        unit, floors = 1 if statistic == "sum" else count, np.broadcast_to(forecast.floor, len(forecast.value))
        value, floor = each.value[given].sum() / unit, floors[: len(given)][given].sum() / unit
        found = forecast.of_sample(
            value, futures.sum(axis=0) / unit, floor, forecast.ceiling * count / unit, forecast.whole and unit == 1
        )
        return _summary(each, given, found, level, limit)

    @cached_property
    def _peak_paths(self) -> Floats:
        return simulated(self.model.paths, self.model.quantiles)

    def _futures(
        self, paths: Floats, now: int, steps: int | None, level: float, limit: Limit
    ) -> tuple[Predictions, ForecastDistribution, Mask, Floats]:
        """Return the steps, their distribution, which of them have a value, and possible futures (those, paths)."""
        each, (cached, steps) = self.forecast(now, steps, level, limit), self._ahead(now, steps)
        given = each.quality != BAD
        futures = cached.steps.outcomes(paths, self.model.widest) if given.any() else np.empty((steps, 0))
        return each, cached.steps, given, futures[:steps][given]

    def present(self, now: int, limit: Limit) -> Predictions:
        """Return the step that `now` lies in; or the nearest, where the forecast has none."""
        each = self.forecast(now, None, limit=limit)
        assert each.times is not None
        step = max(0, int(each.times.searchsorted(now, "right")) - 1)
        numbers = (getattr(each, name)[[step]] for name in ("value", "lower", "upper", "exceedance", "quality"))
        findings = [
            replace(own, rows=True) for own in each.findings if np.broadcast_to(own.rows, len(each.value))[step]
        ]
        value, lower, upper, exceedance, code = numbers
        return Predictions(value, lower, upper, exceedance, code, findings, each.times[[step]])

    def peak_exceedance(self, now: int, limit: Limit) -> float:
        return float(self.peak(now, limit=limit).exceedance[0])

    def trend(self, *_: object) -> None:
        return None

    def track(
        self, start: int | None = None, end: int | None = None, level: float = 0.9, most: int = tracking.MAX_TRACK
    ) -> PredictedVsMeasured:
        return tracking.track(self._state, start, end, level, most, self._since)

    def health(self, now: int) -> Health:
        return tracking.health(self._state, now, self._since)

    def _ahead(self, now: int, steps: int | None) -> tuple[_CachedForecast, int]:
        most, cached = self.model.steps, self._cached
        if steps is not None and not 1 <= steps <= most:
            raise Invalid(
                "too_many_steps",
                f"This version forecasts 1 to {most} steps. Ask for no more, or tune one with more `steps` in `task`.",
            )
        origin = self._series.newest(self._state.dataset, now, self._since)
        if origin is None:
            first, blank = self._series.grid.index_of(now), np.full(most, np.nan)
            nothing, times = ForecastDistribution(blank, blank, self.model.quantiles), self._times(first)
            return _CachedForecast(first, times, nothing, [Finding(Reason.MISSING, self.model.target)]), steps or most
        if cached is None or cached.origin != origin or (cached.lacks_weights and self._network()):
            cached = self._cached = self._look_from(origin, now)
            self._since = int(cached.times[0]) - self._series.grid.slack
        if (
            self._state.dataset.running
            and (off := quality.plant_off(self._state.dataset, cached.times[1:-1], now)).any()
        ):
            findings = [*cached.findings, Finding(Reason.PLANT_OFF, rows=off)]
            cached = replace(cached, steps=_without(cached.steps, off), findings=findings, bounds={})
        return cached, steps or most

    def _times(self, origin: int) -> Ints:
        return self._series.grid.times(origin + np.arange(self.model.steps + 2))

    def _network(self) -> Chronos | None:
        return weights.load(self.model.pretrained.sha256) if self.model.pretrained else None

    def _look_from(self, origin: int, now: int) -> _CachedForecast:
        model, state, series, times = self.model, self._state, self._series, self._times(origin)
        window = state.window_at(origin)
        forecast = state.own_forecast(window, origin)
        if network := self._network():
            forecast = state.blended(network, window, origin, forecast)
        findings, deviation = quality.of_past(model, window, origin)
        forecast = widened(
            forecast, np.hypot(deviation, quality.feature_deviation(model, window, origin, forecast.value))
        )
        forecast = on_actual_days(forecast, window, origin + model.ensemble.every_step, series.whole)
        low, high = state.dataset.ranges.get(model.target, (-np.inf, np.inf))
        forecast = replace(forecast, floor=min(max(low, model.blender.floor), high), ceiling=high)

        findings += quality.of_steps(model, window, origin)
        if model.blender.is_unreliable(window, state.history, origin):
            findings.append(Finding(Reason.UNRELIABLE, model.target))
        if lacks_weights := model.pretrained is not None and network is None:
            findings.append(Finding(Reason.NO_WEIGHTS, doubts=False))
        newest = quality.of_newest_rows(model, state.dataset, window, origin, now)
        if self._in_hindsight:
            findings += [own for own in newest if own.reason is not Reason.CLOCK]
            if origin < model.history.stop:
                findings.append(Finding(Reason.HINDSIGHT, doubts=False))
        else:
            findings += newest
            if is_counted(state.dataset) and state.dataset.under_way == origin + 1:
                forecast, passed = _at_least(forecast, state.dataset.so_far(model.target))
                findings += passed
        if (never := quality.never_valued(series, window, origin, model.steps)).any():
            forecast = _without(forecast, never)
            findings.append(Finding(Reason.UNSAMPLED, model.target, never))
        return _CachedForecast(origin, times, forecast, findings, lacks_weights)


def _at_least(forecast: ForecastDistribution, count: float) -> tuple[ForecastDistribution, list[Finding]]:
    """Bound the first step by what its period has counted already. A count beyond belief casts doubt on all steps."""
    floor = np.append(count, np.broadcast_to(forecast.floor, len(forecast.value))[1:])
    if count <= forecast.quantiles(np.array([1.0]))[0, 0]:
        return replace(forecast, floor=floor), []
    # The rest of the period may add to it, so the distribution is moved up and not only cut off.
    value, rise = np.append(count, forecast.value[1:]), count - forecast.value[0]
    raised = replace(forecast, value=value, floor=floor)
    if count <= forecast.quantiles(-ndtri([quality.BY_CHANCE]))[0, 0]:
        return raised, []
    detail = f"The period under way has already counted {count:g}, far more than was expected."
    return widened(raised, rise / 2), [Finding(Reason.RELEARNING, detail=detail)]


def _without(forecast: ForecastDistribution, steps: Mask) -> ForecastDistribution:
    return replace(forecast, value=np.where(steps, np.nan, forecast.value))


def _first(finding: Finding, steps: int) -> Finding:
    return finding if isinstance(finding.rows, bool) else replace(finding, rows=finding.rows[:steps])


def _predictions(
    forecast: ForecastDistribution,
    bounds: tuple[Floats, Floats],
    limit: Limit,
    findings: list[Finding],
    steps: int,
) -> Predictions:
    value = forecast.expected[:steps]
    exceedance = np.full(steps, np.nan) if limit is None else Limits.of(limit).chance(forecast.above)[:steps]
    codes = np.full(steps, GOOD)
    for finding in findings:
        if finding.doubts:
            codes[finding.rows] = UNCERTAIN
    codes[np.isnan(value)] = BAD
    return Predictions(value, bounds[0][:steps], bounds[1][:steps], exceedance, codes, findings)


def _summary(
    each: Predictions, given: Mask, found: ForecastDistribution | None, level: float, limit: Limit
) -> Predictions:
    """Return the row of a figure over the `given` steps. It has their findings, and with no figure, those of all."""
    assert each.times is not None
    findings = [replace(own, rows=True) for own in each.findings if np.any(own.rows & (given | (found is None)))]
    if found is None:
        blank = np.full(1, np.nan)
        return Predictions(blank, blank, blank, blank, np.array([BAD]), findings, each.times[:1])
    answer = _predictions(found, found.interval(level), limit, findings, 1)
    answer.value, answer.times = answer.value.copy(), each.times[:1]
    return answer
