"""Judge the values of a forecast's series, one by one and by the day.

A forecast of the next period follows a smooth departure within a few values, so a holiday hardly surprises it. The
last day is therefore also held against what the seasonal baseline said half a day to a day ahead. The baseline reaches
that far whatever the model's `steps`, and knows its features and special days. But it learns from an anomaly, and then
misses the return to normal, so a day that follows the typical course of the last weeks is no surprise either.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import stdtr

from app.core.anomalies.surprise import INTERVAL_REACH, Surprises
from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY
from app.core.data.sessions.source import is_counted
from app.core.evaluation.monitoring import PredictedVsMeasured
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.forecast.series import SeriesWindow, measurements, resampled
from app.core.uncertainty.conformal import TAIL_FREEDOM

SHORTEST, LONGEST = 7, 288
"""The periods of a stretch, which is a day if that lies between."""
ORIGINS = 8
"""The forecasts that are made in the course of one stretch."""
SEASONS = 5
"""The typical course is the median of so many weeks, or other longest cycles."""
FEWEST_PAST, MOST_PAST = 4, 112
"""The stretches that tell what error is usual."""
LEAST_SCATTER = 0.2
"""Of the logarithm of a stretch's error. So a very regular series does not alarm at a slight change."""


class _Stretches(NamedTuple):
    """For each period, what was said of it early on, and the stretch that ends with it."""

    expected: Floats
    units: Floats
    """What its error is measured in, as errors grow with the value."""
    errors: Floats
    """The logarithm of the stretch's mean error, in those units."""
    offsets: Floats
    """How far the stretch lay above what was expected, on average."""


class SeriesJudge:
    """Judges the series of one version. It keeps only a cache, and no result depends on how values are batched."""

    def __init__(self, live: LiveForecast) -> None:
        self.live, self._series, self._baseline = live, live.model.ensemble.series, live.model.ensemble.baseline
        self.length = int(np.clip(DAY // self._series.grid.period, SHORTEST, LONGEST))
        """Of a stretch, in periods."""
        self.span = self.length * self._series.grid.period
        """Of a stretch, in microseconds."""
        self._usual: tuple[object, Floats] | None = None

    def observed(self, dataset: DatasetView, start: int, now: int) -> tuple[Ints, Floats]:
        """Return the time and the value of each final period with rows from `start` on, error codes too."""
        grid = self._series.grid
        end = now + 1 if grid.slack else grid.time_of(grid.index_of(now))
        if is_counted(dataset):
            end = min(end, grid.time_of(dataset.under_way - dataset.provisional))
        times, values = measurements(dataset, self._series.target, start, max(start, end))
        periods, places = np.unique(grid.index(times), return_inverse=True)
        return grid.times(periods), resampled(places, values, len(periods))

    def surprises(self, dataset: DatasetView, times: Ints, observed: Floats) -> Surprises:
        """Judge values that `observed` gave. The live forecast must be synced to the dataset."""
        grid, length = self._series.grid, self.length
        periods = grid.index(times)
        first, stop = int(periods[0]), int(periods[-1]) + 1
        expected, units, errors, offsets = (own[periods - first] for own in self._stretches(dataset, first, stop))
        centre, scatter = self._usual_errors(dataset, periods // length).T

        # An error code, or the first value after a gap, has no forecast from the period before.
        reach = INTERVAL_REACH * np.exp(centre + scatter) * units
        numbers = np.array([expected, np.maximum(expected - reach, self.live.model.blender.floor), expected + reach])
        track = self.live.track(int(times[0]), grid.time_of(stop) - grid.slack, 0.9, stop - first)
        track = track.take(np.isin(track.times, times) & ~np.isnan(track.value))
        numbers[:, times.searchsorted(track.times)] = track.value, track.lower, track.upper
        value, lower, upper = numbers
        each = PredictedVsMeasured(times, observed, value, lower, upper, np.zeros(len(times), bool))
        found = Surprises.of(each, grid.period, 0.5 * self._series.whole)
        lasting = stdtr(TAIL_FREEDOM, (errors - centre) / scatter)
        return replace(found, lasting=lasting, times_usual=np.exp(errors - centre), offset=offsets)

    def _usual_errors(self, dataset: DatasetView, blocks: Ints) -> Floats:
        """Return the centre and the scatter (blocks, 2) of the log errors of the stretches before each block."""
        length, (distinct, places) = self.length, np.unique(blocks, return_inverse=True)
        # The past may be corrected, but a few values move no median, and the next block sees them.
        if self._usual is None or self._usual[0] != distinct.tolist():
            first, usual = int(distinct[0] - MOST_PAST) * length, np.full((len(distinct), 2), np.nan)
            errors = self._stretches(dataset, first, int(distinct[-1]) * length).errors
            for k, stop in enumerate((distinct * length - first).tolist()):
                past = errors[stop - MOST_PAST * length : stop]
                if len(past := past[~np.isnan(past)]) >= FEWEST_PAST * length:
                    # By the lower half, which earlier anomalies do not widen.
                    quartile, centre = np.quantile(past, [0.25, 0.5])
                    usual[k] = centre, max(LEAST_SCATTER, (centre - quartile) / 0.6745)
            self._usual = distinct.tolist(), usual
        return np.asarray(self._usual[1][places])

    def _stretches(self, dataset: DatasetView, first: int, stop: int) -> _Stretches:
        """Return the stretches that end with the periods in [first, stop)."""
        length, baseline, start = self.length, self._baseline, first - self.length + 1
        season = baseline.span * -(length // -baseline.span)
        window = self._series.read(dataset, start - max(length + baseline.memory, SEASONS * season), stop + length)
        periods = np.arange(start, stop)
        ahead = self._ahead(window, start, stop)
        earlier = window.at(periods[:, None] - season * np.arange(1, SEASONS + 1))
        typical = np.where((~np.isnan(earlier)).sum(axis=1) > SEASONS // 2, _median(earlier), np.nan)
        # What a special day does is not well known.
        values = np.where(window.special[2, periods - window.first] == 0, window.at(periods), np.nan)
        units = np.broadcast_to(baseline.slope(ahead), ahead.shape)
        least = 0.25 * self._series.whole + 1e-6 * units
        from_ahead, from_typical = (self._log_means((np.abs(values - own) + least) / units) for own in (ahead, typical))
        errors = np.where(np.isnan(from_ahead), np.nan, np.fmin(from_ahead, from_typical))
        recent = sliding_window_view(values - ahead, length)
        offsets = np.nansum(recent, axis=1) / np.maximum((~np.isnan(recent)).sum(axis=1), 1)
        return _Stretches(window.actual(periods, ahead)[length - 1 :], units[length - 1 :], errors, offsets)

    def _ahead(self, window: SeriesWindow, start: int, stop: int) -> Floats:
        """Return what the baseline said of each period in [start, stop), half a stretch to a stretch before it."""
        length, stride = self.length, max(1, self.length // ORIGINS)
        origins, steps = window.valued(start - length, stop - length // 2), np.arange(length // 2 + 1, length + 1)
        known_before = window.valued(window.first, stop).searchsorted(origins)
        origins = origins[(origins % stride == 0) & (known_before >= length)]
        said = np.full((stop - start + 3 * length, -(len(steps) // -stride)), np.nan)
        if len(origins):
            projected = self._baseline.project(window, origins, np.tile(steps, (len(origins), 1))).value
            said[origins[:, None] + steps - start + length, (steps - steps[0]) // stride] = projected
        return _median(said[length : length + stop - start])  # Of several origins, as one may have been a spike.

    def _log_means(self, sizes: Floats) -> Floats:
        """Return the logarithm of each stretch's mean error.

        The largest eighth is left out, so that a spike, which is judged alone, does not keep an alert raised for a day.
        """
        ranked = np.sort(sliding_window_view(sizes, self.length), axis=1)
        counts = (~np.isnan(ranked)).sum(axis=1)
        kept = counts + counts // -8
        sums = np.take_along_axis(ranked.cumsum(axis=1), np.maximum(kept - 1, 0)[:, None], 1)[:, 0]
        return np.where(kept >= max(3, self.length // 4), np.log(sums / np.maximum(kept, 1)), np.nan)


def _median(rows: Floats) -> Floats:
    """Return each row's median without its NaNs, or NaN. NumPy's own warns of an empty row, and is slow."""
    ranked, counts = np.sort(rows, axis=1), (~np.isnan(rows)).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(ranked, np.hstack([np.maximum(counts - 1, 0) // 2, counts // 2]), 1)
    return np.asarray(middle.mean(axis=1))
