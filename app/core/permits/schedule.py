"""When samples are due, going by when the newest were taken."""

from dataclasses import dataclass

import numpy as np

from app.core.data.arrays import Ints
from app.core.data.frame import DAY, usual_gap, wall_clock
from app.core.data.periods import MONTH, PeriodGrid

WEEK = 7 * DAY
WEEKS_SEEN, FEWEST_SEEN = 5, 8


@dataclass(frozen=True)
class Schedule:
    """A pattern of samples that repeats with each period of a grid. Times are in microseconds."""

    grid: PeriodGrid
    offsets: Ints
    """From a period's label to each of its samples, rising."""
    zone: str = "UTC"
    """Whose clock the grid and the offsets are read on."""

    @classmethod
    def of(cls, times: Ints, zone: str, usual: int) -> "Schedule":
        """Return an even step, a day of the month, or a typical recent week such as Monday, Wednesday and Friday.

        `times` are those of one result or more, rising. `usual` is the gap to assume if they show none.
        """
        recent = times[min(int(times.searchsorted(times[-1] - WEEKS_SEEN * WEEK)), max(0, len(times) - FEWEST_SEEN)) :]
        gap, gaps = usual_gap(recent) or usual, np.diff(recent)
        if len(gaps) and np.mean(np.abs(gaps / gap - 1) < 0.12) < 0.95:
            if weekly := cls._typical_week(recent, zone):
                return weekly
            # An outage is no part of the schedule, but a night without samples is.
            gap = int(gaps[gaps <= max(5 * gap, 3 * DAY)].mean()) if recent[-1] - recent[0] > 2 * DAY else gap
        wall = wall_clock(recent, zone)
        if (months := round(gap / MONTH)) and abs(gap / (months * MONTH) - 1) < 0.09:
            first_month = PeriodGrid(MONTH, months=1).index_of(int(wall[-1])) % months
            grid = PeriodGrid(months * MONTH, months=months, first_month=first_month)
            into = min(int(wall[-1]) - grid.time_of(grid.index_of(int(wall[-1]))), 28 * DAY - 1)
            return cls(grid, np.array([into]), zone)
        if (days := round(gap / DAY)) and abs(gap / (days * DAY) - 1) < 0.03:
            follows_clock = np.ptp(np.diff(wall, prepend=wall[0] - gap)) <= np.ptp(np.append(gaps, gap))
            last = int(wall[-1] if follows_clock else times[-1])
            return cls(PeriodGrid(days * DAY, last % (days * DAY)), np.zeros(1, int), zone if follows_clock else "UTC")
        return cls(PeriodGrid(gap, int(times[-1]) % gap), np.zeros(1, int))

    @classmethod
    def _typical_week(cls, times: Ints, zone: str) -> "Schedule | None":
        """Return the newest of the weeks that have the median count of samples, if there are two weeks to go by."""
        wall = wall_clock(times, zone)
        # Weeks are cut in the longest pause, so that a sample that is a little late stays in its own.
        phases = np.sort(wall % WEEK)
        pauses = np.diff(phases, append=phases[0] + WEEK)
        grid = PeriodGrid(WEEK, int(phases[pauses.argmax()] + pauses.max() // 2) % WEEK)
        weeks = grid.index(wall)
        counts = np.bincount(weeks - weeks[0])[1:-1]
        if len(counts) < 2 or np.median(counts) < 1 or np.ptp(np.sort(counts)[len(counts) // 2 :]) > 0.3 * counts.max():
            return None
        typical = np.sort(counts)[len(counts) // 2]
        week = weeks[0] + 1 + int(np.flatnonzero(counts == typical)[-1])
        return cls(grid, (wall[weeks == week] - grid.shift) % WEEK, zone)

    @property
    def gap(self) -> int:
        """The mean time from one sample to the next."""
        return self.grid.period // len(self.offsets)

    def number_at(self, time: int) -> int:
        """Return the number of the first sample that is due at this time or later."""
        wall = int(wall_clock(np.array([time]), self.zone)[0])
        period = self.grid.index_of(wall)
        return period * len(self.offsets) + int(self.offsets.searchsorted(wall - self.grid.time_of(period)))

    def number_after(self, taken: int) -> int:
        """Return the number of the sample that follows one that was taken at this time, early or late."""
        due = self.number_at(taken)
        before, after = self.times(np.array([due - 1, due])).tolist()
        return int(due + (after - taken < taken - before))

    def times(self, numbers: Ints) -> Ints:
        """Return when the samples with these numbers are due."""
        periods, places = np.divmod(numbers, len(self.offsets))
        return PeriodGrid(1, zone=self.zone).times(self.grid.times(periods) + self.offsets[places])
