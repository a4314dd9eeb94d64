"""What a permit asks of a sensor or a forecast: its target's results, and its estimates of those that are unknown."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from app.core.data.arrays import Array, Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, GOOD, present
from app.core.data.sessions.source import is_counted
from app.core.permits.process import ESTIMATE_SCORES
from app.core.permits.windows import calendar
from app.core.screening.error_codes import cannot_be_results
from app.core.screening.running import is_off
from app.core.tasks import LiveModel
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.sensor.live import LiveSensor
from app.core.uncertainty.conformal import SCORES
from app.core.uncertainty.intervals import spread_of
from app.core.uncertainty.predictions import Described, Predictions

COUNTS, UNCERTAIN_SOURCE, IMPOSSIBLE, PLANT_OFF = range(4)
"""A result's standing. Those of the last two kinds do not count."""
MOST_ESTIMATED = 100


@dataclass(frozen=True)
class Results:
    """The target's measurements by rising time. Unlike those that a model learns from, none is left out or mended."""

    times: Ints
    values: Floats
    standing: Ints

    def __len__(self) -> int:
        return len(self.times)

    @property
    def counting(self) -> Mask:
        return self.standing < IMPOSSIBLE

    def take(self, which: Array | slice) -> "Results":
        return Results(self.times[which], self.values[which], self.standing[which])

    def within(self, start: int, end: int) -> "Results":
        return self.take(slice(*self.times.searchsorted([start, end])))


@dataclass(frozen=True)
class SampleEstimates:
    """A model's quantiles (samples, `ESTIMATE_SCORES`) for the first of some samples; NaN for one that has none."""

    quantiles: Floats
    reasons: dict[int, Described]
    """By sample, for those that are not good."""


class ResultSource(Protocol):
    """A live model as a permit sees it. Times are those by which results are dated, in microseconds."""

    @property
    def target(self) -> str: ...

    @property
    def gap(self) -> int:
        """The usual time between results when the model was tuned."""

    def results(self, dataset: DatasetView, start: int, end: int) -> Results:
        """Return the results that are dated in [start, end)."""

    def spans(self, times: Ints, gap: int, zone: str) -> tuple[Ints, Ints]:
        """Return the start and the end of the time that each result stands for, and whose flow makes its load."""

    def estimates(self, times: Ints, present: Predictions, now: int) -> SampleEstimates:
        """Estimate the samples at rising times, as far as the model reaches."""

    def is_discounted(self, time: int) -> bool:
        """Return whether the model takes the result of this time for a mistake."""


def source_of(live: LiveModel, confirmed: tuple[int, ...] = ()) -> ResultSource:
    """Return the source for a sensor or a forecast. `confirmed` has the times of results that a person vouches for."""
    if isinstance(live, LiveSensor):
        return _SensorSource(live, confirmed)
    assert isinstance(live, LiveForecast)
    return _ForecastSource(live)


def _measured(dataset: DatasetView, target: str, start: int, end: int) -> Results:
    frame = dataset.series([target], start, end)
    assert frame.times is not None
    doubted = frame.quality[target] != GOOD if target in frame.quality else np.zeros(len(frame), bool)
    return Results(frame.times, frame.columns[target], doubted * UNCERTAIN_SOURCE).take(present(frame.columns[target]))


class _SensorSource:
    def __init__(self, live: LiveSensor, confirmed: tuple[int, ...]) -> None:
        self.live, self._confirmed, self._timing = live, confirmed, live.model.ensemble.features.timing
        self.target, self.gap = live.model.target, self._timing.gap

    def results(self, dataset: DatasetView, start: int, end: int) -> Results:
        found, usual = _measured(dataset, self.target, start, end), self.live.model.ensemble.lab_filter.usual
        impossible = cannot_be_results(found.values, usual, dataset.ranges.get(self.target))
        found.standing[impossible & ~np.isin(found.times, self._confirmed)] = IMPOSSIBLE
        found.standing[is_off(dataset, found.times + self._timing.shift - self._timing.window // 2)] = PLANT_OFF
        return found

    def spans(self, times: Ints, gap: int, zone: str) -> tuple[Ints, Ints]:
        if self._timing.window:
            return times + self._timing.offset, times + self._timing.shift
        if gap < 0.8 * DAY:
            return times - gap // 2, times + gap - gap // 2
        days = calendar("day", zone)
        return days.times(days.index(times)), days.times(days.index(times) + 1)

    def estimates(self, times: Ints, present: Predictions, now: int) -> SampleEstimates:
        assert present.times is not None
        model, newest = self.live.model, int(present.times[0])
        taken = int(times.searchsorted(newest))
        first, quantiles = max(0, taken - MOST_ESTIMATED), np.full((taken + 1, len(ESTIMATE_SCORES)), np.nan)
        shape, reasons = np.interp(ESTIMATE_SCORES, SCORES, model.quantiles.quantiles), dict[int, Described]()
        parts = [(first, self.live.replayed(times[first:taken] - self._timing.lead, 0.9))] if taken else []
        for start, found in [*parts, (taken, present)]:
            spread = spread_of(found.value, found.lower, found.upper, model.quantiles, 0.9)
            quantiles[start : start + len(spread)] = found.value[:, None] + spread[:, None] * shape
            reasons |= {start + row: own for row, own in found.described()[0].items()}
        return SampleEstimates(quantiles[: times.searchsorted(newest, "right")], reasons)

    def is_discounted(self, time: int) -> bool:
        return bool(self.live.track(time, time + 1).discounted.any())


class _ForecastSource:
    """Its results are the values of complete periods, as it forecasts them."""

    def __init__(self, live: LiveForecast) -> None:
        self.live, self._series = live, live.model.ensemble.series
        self.target, self.gap = live.model.target, self._series.grid.period

    def results(self, dataset: DatasetView, start: int, end: int) -> Results:
        grid = self._series.grid
        newest = self._series.newest(dataset, end - 1)
        stop = start if newest is None else grid.time_of(newest + 1) - grid.slack
        if is_counted(dataset):
            stop = min(stop, grid.time_of(dataset.under_way))
        rows = _measured(dataset, self.target, min(stop, grid.time_of(grid.index_of(start)) - grid.slack), stop)
        rows.standing[self._series.is_code(dataset, rows.values)] = IMPOSSIBLE
        rows.standing[is_off(dataset, rows.times)] = PLANT_OFF
        periods, firsts, which = np.unique(grid.index(rows.times), return_index=True, return_inverse=True)
        counts, sums = (np.bincount(which, own) for own in (rows.counting, rows.values * rows.counting))
        values = np.where(counts > 0, sums / np.maximum(counts, 1), rows.values[firsts])
        standing = np.minimum.reduceat(rows.standing, firsts) if len(firsts) else rows.standing
        return Results(grid.times(periods), values, standing).within(start, end)

    def spans(self, times: Ints, gap: int, zone: str) -> tuple[Ints, Ints]:
        grid = self._series.grid
        early = min(grid.slack, grid.period // 10)  # for a flow that is stamped a little before its period
        return times - early, grid.times(grid.index(times) + 1) - early

    def estimates(self, times: Ints, present: Predictions, now: int) -> SampleEstimates:
        each, grid = self.live.forecast(now), self._series.grid
        assert each.times is not None
        steps = grid.index(times) - grid.index_of(int(each.times[0]))
        steps = steps[steps < len(each.times)]
        quantiles = self.live.quantiles(now, None, ndtr(ESTIMATE_SCORES).tolist())[np.maximum(steps, 0)]
        quantiles[steps < 0] = np.nan
        by_step = each.described()[0]
        # A step that is over is stale as a forecast, but it is still the estimate of a value that has not come.
        reasons = {
            row: [own for own in by_step.get(step, ()) if own["code"] != "stale"]
            for row, step in enumerate(steps.tolist())
        }
        return SampleEstimates(quantiles, {row: own for row, own in reasons.items() if own})

    def is_discounted(self, time: int) -> bool:
        """Never: what a forecast sets aside, such as a burst of traffic, has still happened."""
        return False
