"""When results are sampled and when they become known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.core.data.arrays import Array, Floats, Ints
from app.core.data.by_column import each_series
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, SECOND, is_left_out, present, usual_gap, wall_clock
from app.core.screening.running import is_off
from app.core.serialization.codec import serializable
from app.core.spec.sensor import SensorTask

FOREVER = 300 * 365 * DAY


def micros(seconds: float) -> int:
    return round(seconds * SECOND)


def _sample_times(dataset: DatasetView, columns: list[str]) -> Iterator[Ints]:
    for _, frame in each_series(dataset, columns):
        assert frame.times is not None
        yield frame.times


@dataclass(frozen=True)
class LabResults:
    """The target's measurements, in the order in which they became known."""

    stamps: Ints
    times: Ints
    """When each sample was complete: its stamp, or the end of its window."""
    known: Ints
    """The first time at which a prediction may use it."""
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, which: Array | slice) -> "LabResults":
        return LabResults(self.stamps[which], self.times[which], self.known[which], self.values[which])

    def known_by(self, times: Ints) -> Ints:
        """Return how many are known at each time."""
        return self.known.searchsorted(times, side="right")


@serializable("timing")
@dataclass(frozen=True)
class Timing:
    """When a sensor's inputs and results are sampled and become known. Durations are in microseconds."""

    period: int
    """The usual gap between the samples of the fastest input."""
    gap: int
    """The usual gap between results."""
    long_gap: int
    delay: int
    horizon: int
    window: int
    offset: int
    timezone: str

    @classmethod
    def find(cls, task: SensorTask, dataset: DatasetView, target: str, features: list[str]) -> list["Timing"]:
        """Return the dataset's timing and, where results at midnight may be grab samples, that reading of it too."""
        (stamps,), zone = _sample_times(dataset, [target]), dataset.series([target], last=1).timezone
        gap = usual_gap(stamps)
        period = min(usual_gap(times) or gap for times in _sample_times(dataset, features))
        dates_alone = period < DAY // 2 and not (wall_clock(stamps, zone) % DAY).any()
        window = DAY * dates_alone if task.sample_window_seconds is None else micros(task.sample_window_seconds)
        offset = (
            -window * (not dates_alone) if task.sample_offset_seconds is None else micros(task.sample_offset_seconds)
        )
        delay = gap if task.label_delay_seconds is None else micros(task.label_delay_seconds)
        long_gap = int(np.quantile(np.diff(stamps), 0.95))
        found = cls(period, gap, long_gap, delay, micros(task.horizon_seconds), int(window), offset, zone)
        assumed = dates_alone and task.sample_window_seconds is None and task.sample_offset_seconds is None
        return [found, replace(found, window=0)] if assumed else [found]

    def results(
        self, dataset: DatasetView, target: str, start: int | None = None, end: int | None = None
    ) -> LabResults:
        """Return the results whose samples were complete in [start, end), but for times that are not learned from."""
        first, last = (None if time is None else time - self.shift for time in (start, end))
        frame = dataset.series([target], first, last, [target])
        assert frame.times is not None
        rows = np.flatnonzero(present(frame.columns[target]))
        rows = rows[~is_left_out(frame.times[rows], dataset.left_out)]
        rows = rows[~is_off(dataset, frame.times[rows] + self.shift - self.window // 2)]
        times = frame.times[rows] + self.shift
        known = np.maximum(times + 1, np.minimum(frame.received[target][rows], times + self.delay))
        return LabResults(frame.times[rows], times, known, frame.columns[target][rows]).take(
            known.argsort(kind="stable")
        )

    def results_around(self, dataset: DatasetView, target: str, start: int, end: int, earlier: int) -> LabResults:
        """Return the results sampled before `end` and known from `start` on, and the `earlier` ones before them."""
        reach = 2 * earlier * self.gap + self.delay
        while True:
            found = self.results(dataset, target, start - reach if reach < FOREVER else None, end)
            first = int(found.known.searchsorted(start)) - earlier
            # Once the oldest wanted became known a delay after the reading began, none can have been missed.
            if reach >= FOREVER or (first >= 0 and found.known[first] > start - reach + self.delay):
                return found.take(slice(max(first, 0), None))
            reach *= 16

    def handicap(self, results: LabResults) -> float:
        """Return the share of results that experts have to predict without the result before, to be judged fairly.

        Where each result arrives just as the next sample is taken, experts are judged only at the moment when their
        newest result is youngest. That would flatter those that lean on it, and make the intervals too narrow.
        """
        origins = results.times - self.horizon
        counts = results.known_by(origins)
        ages = (origins - results.times[counts - 1])[counts > 0]
        usual = self.delay + max(0, self.gap - self.period) / 2
        return float(np.clip((usual - np.median(ages)) / self.gap, 0, 0.5)) if len(ages) else 0.0

    @property
    def shift(self) -> int:
        """From a result's stamp to the end of its window."""
        return self.offset + self.window

    @property
    def lead(self) -> int:
        """From a prediction's origin to its time, which is the stamp that a result for the same window would have."""
        return self.horizon - self.shift

    @property
    def overdue(self) -> int:
        """The age of the newest known sample past which a result is missed."""
        return self.delay + self.gap + 2 * self.long_gap
