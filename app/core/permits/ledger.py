"""A permit's results at one moment: those that have come, and the samples that are still due."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, wall_clock
from app.core.data.periods import PeriodGrid
from app.core.permits.flows import Flows
from app.core.permits.permit import MAX_YEARS, NOMINAL_DAYS, Permit
from app.core.permits.process import MOST_STEPS, NEWEST
from app.core.permits.schedule import WEEK, Schedule
from app.core.permits.sources import Results, ResultSource
from app.core.permits.windows import calendar, in_months
from app.core.screening.newest import newest_sample
from app.core.screening.running import is_off
from app.core.uncertainty.predictions import Predictions

WINDOWS_LEARNED, MOST_LEARNED = 24, 200_000
"""An outlook learns from the results of this many windows, but from no more results than the second."""

Window = tuple[int, int]
"""A start, and an end that is not included, in microseconds."""


@dataclass(frozen=True)
class Ledger:
    """Reads what a permit needs, and only once. It serves the windows that end after `since`, or else the newest."""

    permit: Permit
    source: ResultSource
    dataset: DatasetView
    zone: str
    now: int
    present: Predictions
    flows: Flows | None
    since: int | None = None
    _schedules: dict[int, Schedule] = field(default_factory=dict)

    @cached_property
    def _newest_stamp(self) -> int:
        newest = newest_sample(self.dataset, [self.source.target], self.now + 1)
        return self.now if newest is None else newest

    @cached_property
    def _length(self) -> int:
        """Of a window, roughly."""
        days = NOMINAL_DAYS.get(self.permit.period)
        return self.permit.rolling * (self.source.gap if days is None else round(days * DAY))

    @cached_property
    def _learned_from(self) -> int:
        reach = min(WINDOWS_LEARNED * self._length, MOST_LEARNED * self.source.gap, MAX_YEARS * 366 * DAY)
        return self._newest_stamp - max(reach, min(NEWEST * self.source.gap, 100 * 366 * DAY))

    @cached_property
    def measured(self) -> Results:
        """The results as they were reported, with those that do not count."""
        first = min(self._newest_stamp, self.now if self.since is None else self.since)
        first -= min(self._length * (4 if self.permit.period == "sample" else 2), 100 * 366 * DAY)
        return self.source.results(self.dataset, min(first, self._learned_from), self.now + 1)

    @cached_property
    def _counted(self) -> tuple[Results, Mask]:
        found = self.measured.take(self.measured.counting)
        scale = self.scale_at(found.times)
        if (lacking := np.isnan(scale)).any():
            if lacking.all():
                return found.take(slice(0)), lacking[:0]
            scale = np.interp(found.times, found.times[~lacking], scale[~lacking])
        return replace(found, values=found.values * scale), lacking

    @property
    def results(self) -> Results:
        """The results that count, in the permit's unit."""
        return self._counted[0]

    @property
    def without_flow(self) -> Ints:
        """The times of those whose flow is not known, and is taken from their neighbours."""
        return self.results.times[self._counted[1]]

    @cached_property
    def past(self) -> Results:
        """The results that the outlook learns from."""
        return self.results.within(self._learned_from, self.now + 1)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a result can be, in the permit's unit."""
        low, high = (
            (-np.inf, np.inf) if self.permit.flow else self.dataset.ranges.get(self.source.target, (-np.inf, np.inf))
        )
        floor = 0.0 if self.past.values.min(initial=0) >= 0 else -np.inf
        if self.permit.statistic == "geometric_mean" and len(positive := self.past.values[self.past.values > 0]):
            floor = positive.min() / 2  # A path at 0 would count as 1.
        return max(floor, low * self.permit.factor), high * self.permit.factor

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The range that holds most of the results, in the permit's unit."""
        low, high = np.quantile(self.past.values if len(self.past) else 0, [0.05, 0.95])
        return float(low), float(high)

    def scale_at(self, times: Ints) -> Floats:
        """Return what results at these times are multiplied by; NaN where the flow is not known."""
        if self.flows is None or not len(times):
            return np.full(len(times), self.permit.factor)
        spans = self.source.spans(times, self.schedule().gap, self.zone)
        return self.permit.factor * self.flows.means(self.dataset, *spans)

    @cached_property
    def is_stale(self) -> bool:
        return any(reason["code"] == "stale" and "column" not in reason for reason in self.present.reasons(0))

    @cached_property
    def moment(self) -> int:
        """The time that stands for now. Once the data has stopped it is that of the newest, as for a prediction."""
        if not self.is_stale:
            return self.now
        origins = [] if self.present.origins is None else self.present.origins.tolist()
        return max([*origins, *self.measured.times[-1:].tolist()], default=self.now)

    def schedule(self, until: int | None = None) -> Schedule:
        """Return the schedule that the newest results show, or those up to about the time `until`."""
        times = self.measured.times if len(self.measured) else np.array([self.now])
        count = len(times) if until is None else max(1, int(times.searchsorted(until + -until % (4 * WEEK))))
        if count not in self._schedules:
            self._schedules[count] = Schedule.of(times[:count], self.zone, self.source.gap)
        return self._schedules[count]

    @cached_property
    def _next_sample(self) -> int:
        """The number in the schedule of the first sample that has no result."""
        if len(self.measured):
            return self.schedule().number_after(int(self.measured.times[-1]))
        return self.schedule().number_at(self.now)

    @cached_property
    def _calendar(self) -> PeriodGrid:
        return calendar(self.permit.period, self.zone, self.permit.starts)

    def window(self, time: int, ahead: int = 0) -> Window:
        """Return the window that ends with the period that a time lies in, or with one so many periods later."""
        rolling = self.permit.rolling
        if self.permit.period != "sample":
            last = self._calendar.index_of(time) + ahead
            return self._calendar.time_of(last + 1 - rolling), self._calendar.time_of(last + 1)
        known, schedule = self.results.times[: self.results.times.searchsorted(time, "right")], self.schedule()
        stop = self._next_sample
        if not len(known) or time > self.measured.times[-1] or ahead:
            stop = max(stop + 1, schedule.number_at(time + 1)) + ahead
        due = schedule.times(np.arange(max(self._next_sample, stop - rolling), stop))
        times = np.append(known[-rolling:], due)[-rolling:]
        return int(times[0]), int(times[-1]) + 1

    def windows(self, start: int, end: int) -> list[Window]:
        """Return the windows whose last period has begun, and has a part in [start, end)."""
        end = min(end, self.now + 1)
        if self.permit.period == "sample":
            return [self.window(time) for time in self.results.within(start, end).times.tolist()]
        grid = self._calendar
        last = np.arange(grid.index_of(start), grid.index_of(end - 1) + 1 if start < end else 0)
        return list(
            zip(grid.times(last + 1 - self.permit.rolling).tolist(), grid.times(last + 1).tolist(), strict=True)
        )

    def known(self, window: Window) -> Results:
        """Return a window's results that count, in the permit's unit."""
        return self._in_season(self.results.within(*window))

    def reported(self, window: Window) -> Results:
        """Return a window's results as they were reported, with those that do not count."""
        return self._in_season(self.measured.within(*window))

    def _in_season(self, found: Results) -> Results:
        return found.take(in_months(found.times, self.permit.months, self.zone)) if self.permit.months else found

    def unknown(self, window: Window) -> tuple[Ints, Floats]:
        """Return the times of a window's samples that have no result yet, and how many each stands for."""
        schedule = self.schedule()
        if len(self.measured) and window[1] <= self.measured.times[-1] + 1:
            return np.empty(0, np.int64), np.empty(0)
        return self._due(schedule, max(self._next_sample, schedule.number_at(window[0])), schedule.number_at(window[1]))

    def expected(self, window: Window) -> float:
        """Return how many results a window should have had by its newest, going by the schedule."""
        schedule, end = self.schedule(window[1]), min(window[1], self._newest_stamp + 1)
        return float(self._due(schedule, schedule.number_at(window[0]), schedule.number_at(end))[1].sum())

    def running_days(self, window: Window) -> float:
        """Return for how many days of a window the plant has run, or is yet to."""
        start, end = wall_clock(np.array(window), self.zone).tolist()
        hours = np.linspace(*window, 2 * max(1, (end - start) * 24 // DAY) + 1)[1::2].astype(np.int64)
        return float(self._is_sampled(hours).mean() * (end - start) / DAY)

    def _due(self, schedule: Schedule, first: int, stop: int) -> tuple[Ints, Floats]:
        """Where samples are very many, one stands for each run of them."""
        stride = max(1, -((first - stop) // (MOST_STEPS - 1)))
        numbers = np.arange(first, stop, stride)
        weights = np.minimum(stride, stop - numbers)
        times = schedule.times(numbers + weights // 2)
        kept = self._is_sampled(times)
        return times[kept], weights[kept].astype(float)

    def _is_sampled(self, times: Ints) -> Mask:
        kept, past = in_months(times, self.permit.months, self.zone), times <= self.moment
        kept[past] &= ~is_off(self.dataset, times[past])
        return kept
