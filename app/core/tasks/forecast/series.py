"""Reading a dataset into periods: the one way by which tuning, scoring and serving all see it."""

from dataclasses import dataclass, field, replace

import numpy as np

from app.core.data.arrays import Array, Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.data.frame import FOREVER, is_left_out, present
from app.core.data.periods import PeriodGrid
from app.core.data.sessions.source import SessionCountSource, is_counted
from app.core.ensemble.blending import ERROR_WINDOW
from app.core.preprocessing.encoding import Encoder, raw_matrix
from app.core.screening.error_codes import CUSTOMARY_CODES, is_error_code
from app.core.screening.incidents import Incident, Kind
from app.core.screening.running import is_off
from app.core.serialization.codec import Fields, serializable
from app.core.spec.forecast import MAX_WINDOW
from app.core.tasks.forecast import special_days
from app.core.tasks.forecast.calendar import calendar_of
from app.core.tasks.forecast.special_days import SpecialDay

MARGIN = 2 * MAX_WINDOW + ERROR_WINDOW
"""The empty periods that a window needs before the first value of a series."""
IMPOSSIBLE = 1e6
"""A value so many times the largest usual one is an error code, whatever its digits."""


@dataclass(frozen=True)
class SeriesWindow:
    """Consecutive periods of a series, from number `first` on."""

    first: int
    values: Floats
    """(periods,): the target as it would have been on an ordinary day; NaN where it has no value."""
    calendar: Ints
    """(5, periods), as `calendar_of` gives it."""
    special: Floats
    """(3, periods), as `special_days.effects` gives it."""
    known: Floats
    """(periods, encoded features)."""
    flags: Ints
    """(periods, features + 1): the `Reason` bits of the features."""
    lost: Floats
    """(periods,): the variance that failed features add to the scaled target."""
    counts: SessionCountSource | None
    resets: list[int] = field(default_factory=list)
    """The periods at which a change of the target was declared."""
    incidents: list[Incident] = field(default_factory=list)

    @property
    def stop(self) -> int:
        return self.first + len(self.values)

    def between(self, first: int, stop: int) -> "SeriesWindow":
        """Return the part in [first, stop), as far as this one reaches."""
        first = max(first, self.first)
        own = slice(first - self.first, max(first, stop) - self.first)
        arrays = self.calendar[:, own], self.special[:, own], self.known[own], self.flags[own], self.lost[own]
        return SeriesWindow(first, self.values[own], *arrays, self.counts, self.resets, self.incidents)

    def trimmed(self) -> "SeriesWindow":
        """Return a copy that begins no further before its first value than anything looks back."""
        first = self.first + int(np.argmax(~np.isnan(self.values))) - MARGIN
        return self.between(first, first).joined(self.between(first, self.stop)) if first > self.first else self

    def joined(self, later: "SeriesWindow") -> "SeriesWindow":
        """Return this one followed by the next, and not yet screened."""
        return SeriesWindow(
            self.first,
            np.concatenate((self.values, later.values)),
            np.concatenate((self.calendar, later.calendar), axis=1),
            np.concatenate((self.special, later.special), axis=1),
            np.concatenate((self.known, later.known)),
            np.concatenate((self.flags, later.flags)),
            np.concatenate((self.lost, later.lost)),
            later.counts,
            later.resets,
        )

    def at(self, periods: Ints) -> Floats:
        """Return the values of periods of any shape."""
        return np.asarray(self.values[periods - self.first])

    def actual(self, periods: Ints, values: Floats) -> Floats:
        """Turn an ordinary day's values for these periods into those of the days that they really are."""
        factor, offset, _ = self.special[:, periods - self.first]
        return np.asarray(factor * values + offset)

    def valued(self, first: int, stop: int) -> Ints:
        """Return the periods in [first, stop) that have a value."""
        first = max(first, self.first)
        return first + np.flatnonzero(~np.isnan(self.values[first - self.first : max(first, stop) - self.first]))

    def before(self, stop: int) -> "SeriesWindow":
        """Return this one with no value from period `stop` on."""
        return replace(self, values=np.where(np.arange(self.first, self.stop) < stop, self.values, np.nan))

    def mended(self, origin: int) -> "SeriesWindow":
        """Return this one with its incidents undone, as they were understood at an origin."""
        stages = [(incident, stage) for incident in self.incidents if (stage := incident.stage_at(origin))]
        if not stages:
            return self
        values = self.values.copy()
        for incident, stage in stages:
            incident.mend(values, self.first, stage)
        return replace(self, values=values, incidents=[])

    def faulty(self, periods: Ints, origin: int) -> Mask:
        """Return which periods' values were taken for faults at an origin."""
        found = np.zeros(periods.shape, bool)
        for incident in self.incidents:
            if (stage := incident.stage_at(origin)) and stage.kind is Kind.FAULT:
                found |= (incident.start <= periods) & (periods < incident.span(stage).stop)
        return found

    def unfair(self, origins: Ints, periods: Ints, now: int) -> Mask:
        """Return which forecasts, from these origins for these periods, an incident known by `now` has spoiled."""
        found = np.zeros(np.broadcast_shapes(origins.shape, periods.shape), bool)
        for incident in self.incidents:
            stage = incident.stage_at(now)
            if stage is None or stage.kind is Kind.UNEXPLAINED:
                continue
            if stage.kind is Kind.FAULT:
                found |= (incident.start <= periods) & (periods < incident.span(stage).stop)
                found |= (incident.start <= origins) & (origins < stage.known)
            else:
                followed = next(own.known for own in incident.stages if own.kind is Kind.NEW_LEVEL)
                found |= (incident.start <= periods) & (origins < followed)
        return found

    def for_learning(self, stop: int) -> "SeriesWindow":
        """Return the values before period `stop`, at the newest level and without their faults."""
        mended = self.mended(stop - 1).before(stop)
        mended.values[self.faulty(np.arange(self.first, self.stop), stop - 1)] = np.nan
        return replace(mended, incidents=[])


def resampled(periods: Ints, values: Floats, size: int) -> Floats:
    """Return the mean of the values in each of `size` periods from 0 on; NaN where there is none."""
    counts = np.bincount(periods, minlength=size)
    return np.where(counts > 0, np.bincount(periods, values, size) / np.maximum(counts, 1), np.nan)


def measurements(
    dataset: DatasetView, target: str, start: int | None = None, end: int | None = None
) -> tuple[Ints, Floats]:
    """Return the target's times and values in [start, end).

    Those that are left out, those of a plant that is off, and the count of a period under way are not among them.
    """
    if is_counted(dataset):
        end = min(FOREVER if end is None else end, dataset.grid.time_of(dataset.under_way))
    frame = dataset.series([target], start, end)
    assert frame.times is not None
    kept = ~np.isnan(frame.columns[target])
    if left_out := dataset.left_out:
        kept &= ~is_left_out(frame.times, left_out)
    if dataset.running:
        kept &= ~is_off(dataset, frame.times)
    return frame.times[kept], frame.columns[target][kept]


def _with_a_range(fields: Fields) -> Fields:
    largest = fields.pop("largest") / IMPOSSIBLE
    return fields | {"usual": [-largest, largest]}


@serializable("series", _with_a_range)
@dataclass(frozen=True)
class SeriesSpec:
    """How to read one series and its features from a dataset."""

    target: str
    grid: PeriodGrid
    timezone: str
    holidays: str | None
    usual: list[float]
    """The lowest and the highest value at tuning, by which error codes are told."""
    encoder: Encoder | None = None
    holds: list[int] | None = None
    """For how many microseconds each feature's value stands."""
    deviations: Floats | None = None
    """The standard deviation of each encoded feature in training."""
    special_days: list[SpecialDay] = field(default_factory=list)
    whole: bool = False
    """Whether it counts things, and so has only whole values."""
    counter: bool = False
    """Whether it only rises, until it is reset."""

    @property
    def features(self) -> list[str]:
        return self.encoder.features if self.encoder else []

    def read(self, dataset: DatasetView, first: int, stop: int) -> SeriesWindow:
        """Return the periods in [first, stop), not yet screened for incidents."""
        periods = np.arange(first, stop + 1)
        edges = self.grid.times(periods) - self.grid.slack
        times, values = self.measured(dataset, int(edges[0]), int(edges[-1]))
        values = resampled(edges.searchsorted(times, "right") - 1, values, stop - first)
        calendar = calendar_of(self.grid, periods[:-1], self.timezone, self.holidays)
        special = special_days.effects(self.special_days, calendar)
        known: Floats
        lost: Floats
        flags: Ints
        if self.encoder is None:
            known, flags, lost = np.zeros((len(values), 0)), np.zeros((len(values), 1), int), np.zeros((len(values), 2))
        else:
            known, flags, lost = self.encoder(self._features_at(dataset, self.encoder, edges[1:]))
        counts, resets = dataset if is_counted(dataset) else None, self.resets(dataset)
        ordinary = (values - special[1]) / special[0]
        return SeriesWindow(first, ordinary, calendar, special, known, flags, lost[:, 1], counts, resets)

    def resets(self, dataset: DatasetView) -> list[int]:
        """Return, for each declared reset of the target, the first period that is labelled at or after it."""
        return [self.grid.index_of(time - self.grid.slack - 1) + 1 for time in dataset.resets.get(self.target, ())]

    def newest(self, dataset: DatasetView, now: int, since: int = FOREVER) -> int | None:
        """Return the last complete period that has a value dated up to `now`. It looks first from `since` on."""
        if is_counted(dataset):
            now = min(now, self.grid.time_of(dataset.under_way))
        if not self.grid.slack and now < FOREVER:  # The period under way has only some of its rows yet.
            now = self.grid.time_of(self.grid.index_of(now)) - 1
        reach = now - since if since < now else 4 * self.grid.period
        while reach < 16 * FOREVER:
            if len(times := self.measured(dataset, now - reach, now + 1)[0]):
                index = self.grid.index_of(int(times[-1]))
                if self.grid.is_even:
                    return index
                edges = self.grid.times(np.arange(index - 1, index + 2)) - self.grid.slack
                return index - 2 + int(edges.searchsorted(times[-1], "right"))
            reach *= 4
        return None

    def is_code(self, dataset: DatasetView, values: Floats) -> Mask:
        """Return which values are error codes, or outside the declared range. A level that is merely new is neither."""
        low, high = self.usual
        found = (values < low) | (values > high)
        if found.any():
            found = is_error_code(values, low, high) & np.isin(values, CUSTOMARY_CODES)
            found |= np.abs(values) > IMPOSSIBLE * max(-low, high, 1e-6)
        if bounds := dataset.ranges.get(self.target):
            found |= (values < bounds[0]) | (values > bounds[1])
        return np.asarray(found)

    def measured(self, dataset: DatasetView, start: int | None, end: int | None) -> tuple[Ints, Floats]:
        """Return the target's times and values in [start, end), without error codes."""
        times, values = measurements(dataset, self.target, start, end)
        sane = ~self.is_code(dataset, values)
        return times[sane], values[sane]

    def _features_at(self, dataset: DatasetView, encoder: Encoder, ends: Ints) -> Array:
        """Return each feature's last raw value before each end (ends, features), if it still stands."""
        assert self.holds is not None
        frame = dataset.series(encoder.features, int(ends[0]) - max(self.holds), int(ends[-1]))
        assert frame.times is not None
        raw, out = raw_matrix(frame, encoder.features, encoder.categories), np.empty((len(ends), len(self.holds)))
        for k, hold in enumerate(self.holds):
            given = present(raw[:, k])
            times, cells = np.append(-FOREVER, frame.times[given]), np.append(np.nan, raw[given, k])
            last = times.searchsorted(ends) - 1
            out[:, k] = np.where(ends - times[last] <= hold, cells[last], np.nan)
        return out
