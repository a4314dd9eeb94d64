"""Find the incidents of a series from what is unprecedented in it. No finding rests on a later value than its own.

Each value is set against the same moment of earlier seasons. An incident begins where that deviation jumps by far more
than it has lately done. It is then read again at growing intervals, until the series is back or has settled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.screening.error_codes import is_error_code, usual_range
from app.core.screening.incidents import Incident, Kind, Stage
from app.core.screening.jumps import agreed, jumps_of, row_means, row_medians, way_back
from app.core.screening.levels import LevelChange
from app.core.screening.spikes import outlier_distance

RUNS = (1, 4, 16)
"""A jump is the mean deviation of so many values, less that of three times as many before them."""
MEMORY, BLOCK, FEWEST, CHUNK = 1000, 128, 24, 8192
"""In values: how many tell what is usual, how often that is renewed, the least it takes, and how many go at once."""
GLITCH, SURE, RECURRING = 2, 3.0, 6
"""A glitch is at most so long. So many limits away it is one at once. Spikes that come so often are the series' own."""
ABRUPT, LASTING = 8.0, 21
"""A level so many times the noise away is followed at once, and any other once it has outlasted a holiday."""


@dataclass(frozen=True)
class SeriesScreen:
    """What the search for incidents has to know of a series."""

    cycle: float
    """Its shortest cycle, in periods; 1 for none."""
    season: float
    """Its longest."""
    positive: bool
    whole: bool
    """Whether its values are whole numbers."""
    counter: bool
    """Whether it only rises, until it is reset."""

    @property
    def settling(self) -> int:
        """The periods that it takes to know a new level."""
        return max(round(self.cycle), 7)

    @property
    def horizon(self) -> int:
        """The periods for which an incident is followed."""
        return max(round(2 * self.season), 4 * self.settling, 2 * LASTING)

    def incidents(
        self,
        values: Floats,
        first: int,
        clock: Ints,
        excused: Mask,
        resets: Sequence[int],
        earlier: tuple[list[Incident], int] | None = None,
    ) -> list[Incident]:
        """Return the incidents of `values` (periods,), whose first is that of period `first`, by their start.

        `clock` is the local clock's offset in periods, `excused` marks where surprises are to be expected, and
        `resets` are the periods at which a change was declared. `earlier` spares work: it is the result of an earlier
        search, and the period before which nothing has changed since.
        """
        search = _Search(self, values.copy(), first, clock, excused, [period - first for period in resets])
        found, since = earlier or ([], first)
        for incident in reversed(found):
            if max(incident.start, incident.stages[-1].known) + self.horizon >= since:
                since = min(since, incident.start)
        kept = [incident for incident in found if first <= incident.start < since]
        for incident in kept:
            search.accept(_moved(incident, -first))
        return kept + [_moved(incident, first) for incident in search.run(since - first)]


def _moved(incident: Incident, by: int) -> Incident:
    stages = [replace(s, known=s.known + by, stop=None if s.stop is None else s.stop + by) for s in incident.stages]
    return Incident(incident.start + by, incident.expected, stages)


@dataclass(frozen=True)
class _Alarm:
    start: int
    known: int
    limit: float
    """The jump of one value from which it is an outlier."""
    noise: float
    declared: bool = False


class _Search:
    """One pass through a series. It mends `values` as it goes, so that one incident does not hide or feign the next."""

    def __init__(
        self, screen: SeriesScreen, values: Floats, first: int, clock: Ints, excused: Mask, resets: list[int]
    ) -> None:
        self.screen, self.values, self.clock, self.excused = screen, values, clock, excused
        self.first = first
        """The period of the first value. All others here count from it."""
        self.valued = np.flatnonzero(~np.isnan(values))
        self.resets = self.valued[[k for k in self.valued.searchsorted(resets) if 3 <= k < len(self.valued)]]
        self.newest = -1
        """The start of the newest incident."""
        self.spikes: list[tuple[int, float]] = []

    def accept(self, incident: Incident) -> None:
        last, self.newest = incident.stages[-1], incident.start
        incident.mend(self.values, 0, last)
        if last.stop is not None and last.size:
            # A burst that lasted says more of what the series is like than a lone spike does.
            self.spikes += [(incident.start, last.size)] * (
                1 if last.stop - incident.start <= GLITCH else RECURRING // 2
            )

    def run(self, since: int) -> Iterator[Incident]:
        """Yield the incidents that are noticed from this period on."""
        if len(self.valued) < FEWEST:
            return
        yield from (incident for incident in self._early_codes(since) if incident.start >= since)
        position = max(3, int(self.valued.searchsorted(since)))
        chunk = MEMORY
        while position < len(self.valued):
            stop = min(position + chunk, len(self.valued))
            if (alarm := self._first_alarm(position, stop)) is None:
                position, chunk = stop, min(2 * chunk, CHUNK)
                continue
            chunk = MEMORY
            yield (incident := self._follow(alarm))
            self.accept(incident)
            if (last := incident.stages[-1]).kind is Kind.NEW_LEVEL:
                resume = alarm.known + 1
            elif last.kind is Kind.FAULT:
                resume = max(alarm.known + 1, incident.span(last).stop)
            else:
                resume = last.known + 3 * RUNS[1]
            position = int(self.valued.searchsorted(min([resume, *self.resets[self.resets > alarm.known]])))

    def _early_codes(self, since: int) -> Iterator[Incident]:
        """The first values have no past to be judged by, so they are only screened for error codes."""
        early = self.values[periods := self.valued[: 2 * FEWEST + round(self.screen.cycle)]]
        if since > periods[-1] + FEWEST or len(np.unique(early)) < FEWEST / 2:
            return
        for period in periods[
            is_error_code(early, *usual_range(early)) & (periods < self.valued[-1] - FEWEST)
        ].tolist():
            self.values[period] = np.median(early)
            yield Incident(period, self.values[[period]], [Stage(period, Kind.FAULT, stop=period + 1)])

    def _earlier(self, periods: Ints, before: Ints | int, drift: float) -> Floats:
        """Return the values (1, 3 or 6, periods) at the same moment of the three newest seasons before `before`.

        Those of the three newest cycles follow where a season is lacking. With no season, there is only the drift.
        """
        found = [] if self.screen.season > 1 else [drift * periods[None]]
        for length in sorted({self.screen.season, self.screen.cycle} - {1}, reverse=True):
            if (
                not found
                or periods[0] < self.valued[0] + 2 * self.screen.season
                or np.isnan(found[0]).all(axis=0).any()
            ):
                earlier = periods - np.rint(((periods - before) // length + np.arange(1, 4)[:, None]) * length).astype(
                    int
                )
                earlier = np.minimum(earlier + self.clock[periods] - self.clock.take(earlier, mode="clip"), before - 1)
                values = np.where(earlier < 0, np.nan, self.values.take(earlier, mode="clip"))
                found.append(values + drift * (periods - earlier))
        return np.concatenate(found)

    def _drift(self, periods: Ints) -> float:
        """Return a counter's mean rise in a period."""
        if not self.screen.counter or len(periods) < 2:
            return 0.0
        lag = max(1, min(round(self.screen.season), len(periods) // 3))
        rises = self.values[periods[lag:]] - self.values[periods[:-lag]]
        return float(np.median((rises / (periods[lag:] - periods[:-lag]))[-max(lag, 12) :]))

    def _first_alarm(self, position: int, stop: int) -> _Alarm | None:
        """Return the first alarm among the values numbered [position, stop), counting only periods that have one."""
        first = max(0, position - MEMORY - 2 * BLOCK)
        periods = self.valued[first:stop]
        values = self.values[periods]
        drift = self._drift(self.valued[: max(position, FEWEST)])
        deviations = values - self._earlier(periods, periods, drift)
        new = np.arange(first, stop) >= position
        jumps = [np.abs(agreed(jumps_of(deviations, run), 0.0)) for run in RUNS]
        limits = [self._limits(run, periods, own, new) for run, own in zip(RUNS, jumps, strict=True)]
        raised = np.array(jumps) > np.array(limits) * np.where(self.excused[periods], 4 * SURE, 1)
        declared = np.isin(periods, self.resets)
        if self.screen.counter:
            raised[0, 1:] |= values[1:] < values[:-1] - np.maximum(
                np.abs(values[:-1]) / 2, 5 * self.screen.cycle * drift
            )
        for at in np.flatnonzero((raised.any(axis=0) | declared) & new & (np.arange(len(new)) > 0)).tolist():
            run = 1 if declared[at] else RUNS[raised[:, at].argmax()]
            # The end of a heat wave is a jump too, but one back to the ordinary.
            lately = deviations[:, max(0, at + 1 - run - max(round(self.screen.season), 48)) : at + 1 - run]
            away = abs(agreed(row_means(deviations[:, at + 1 - run : at + 1]) - row_medians(lately), np.nan)[0])
            if declared[at] or self.screen.counter or not away < jumps[RUNS.index(run)][at] / 2:
                break
        else:
            return None
        before = row_means(deviations[:, max(0, at + 1 - 4 * run) : at + 1 - run])
        sums = np.nancumsum(agreed(deviations[:, at + 1 - run : at + 1] - before, 0.0)[::-1])
        sums = sums[: max(1, at + 1 - periods.searchsorted(self.newest, "right"))]
        start = at - int(np.argmax(np.abs(sums) / np.sqrt(np.arange(1, len(sums) + 1))))
        past = np.nan_to_num(jumps[0][max(0, at - MEMORY) : at])
        limit, noise = max(outlier_distance(past), 3 * self.screen.whole), float(np.quantile(past, 0.9) / 1.645)
        return _Alarm(int(periods[start]), int(periods[at]), limit, noise, bool(declared[at]))

    def _limits(self, run: int, periods: Ints, jumps: Floats, new: Mask) -> Floats:
        """Return the limit that the jump ending at each `new` value has to pass."""
        limits, usual = np.full(len(jumps), np.inf), np.where(self.excused[periods], np.nan, jumps)
        # Limits are renewed at fixed periods, so that they do not depend on where the search began.
        blocks = (periods + self.first) // np.where(np.arange(len(jumps)) < 2 * BLOCK, BLOCK // 8, BLOCK)
        edges = np.flatnonzero(np.diff(blocks, prepend=np.nan, append=np.nan)).tolist()
        for begin, end in pairwise(edges):
            past = usual[max(0, begin - MEMORY) : max(0, begin - run)]
            if new[end - 1] and len(past := past[~np.isnan(past)]) >= max(FEWEST, 12 * run):
                spikes = sorted(size for period, size in self.spikes if period > periods[begin] - MEMORY)
                rare = np.partition(past, rank := len(past) * 99 // 100)[rank]
                floor = 3 / np.sqrt(run) if self.screen.whole else 1e-3 * abs(self.values[periods[begin - 1]])
                habit = 2 * spikes[-RECURRING] / run if len(spikes) >= RECURRING else 0
                limits[begin:end] = limit = max(2 * rare, floor, habit)
                if (jumps[begin:end] > limit).any():  # It is seldom so, and this takes longest.
                    limits[begin:end] = max(limit, outlier_distance(past))
        return limits

    def _expected(self, start: int, stop: int) -> Floats:
        """Return what the periods in [start, stop) would have been, going by those before."""
        earlier = self.valued[: self.valued.searchsorted(start)]
        drift, recent = self._drift(earlier), earlier[-3 if self.screen.season == 1 or self.screen.counter else -6 :]
        both = self._earlier(periods := np.append(recent, np.arange(start, stop)), np.minimum(periods, start), drift)
        expected = agreed(both[:, len(recent) :] + row_means(self.values[recent] - both[:, : len(recent)]), np.nan)
        expected[np.isnan(expected)] = self.values[earlier[-1]]
        return np.maximum(expected, 0) if self.screen.positive and not self.screen.counter else expected

    def _follow(self, alarm: _Alarm) -> Incident:
        screen, start = self.screen, alarm.start
        stop = max(start + screen.horizon, alarm.known + 1)
        stop = min(stop, len(self.values), *self.resets[self.resets > alarm.known])
        periods, course = self.valued[slice(*self.valued.searchsorted([start, stop]))], self._expected(start, stop)
        actual, expected = self.values[periods], course[periods - start]
        stages: list[Stage] = []
        seen = int(periods.searchsorted(alarm.known)) + 1
        while seen <= len(periods):
            change = LevelChange.between(expected[:seen], actual[:seen], screen.positive and not screen.counter)
            stage = self._reading(alarm, int(periods[seen - 1]), expected[:seen], actual[:seen], change)
            # A level that has been borne out stays, whatever befalls the series next.
            borne_out = bool(stages) and stages[-1].kind is Kind.NEW_LEVEL and seen > 2 * screen.settling
            if stage.kind is Kind.NEW_LEVEL or not borne_out:
                stages.append(stage)
            else:
                change = stages[-1].change
            later = slice(seen, seen + max(1, seen // 3))
            # A level that has lasted ends only on several values, since one holiday or night can look like the old.
            noise = max(alarm.noise, stages[-1].size * np.sqrt(screen.settling) / 8 * borne_out)
            if not alarm.declared and (back := way_back(expected[later], actual[later], change, noise)):
                end, known = periods[seen + np.array(back)].tolist()
                stages.append(
                    self._ending(stages[-1], start, end, known, (actual - expected)[:seen].max(), alarm.limit)
                )
                break
            if stages[-1].kind is Kind.UNEXPLAINED and seen > 2 * max(screen.settling, LASTING):
                break
            seen = later.stop
        return Incident(start, course, stages)

    def _reading(self, alarm: _Alarm, known: int, expected: Floats, actual: Floats, change: LevelChange) -> Stage:
        """Return what to take an incident for that is still under way, from its values so far."""
        screen, count, size = self.screen, len(actual), float(np.sqrt(np.mean(np.square(actual - expected))))
        noise = alarm.noise * max(1, abs(change.factor)) ** 0.5
        # A few days tell too little of a level, since each day of the week has its own.
        soonest = max(GLITCH + 1, screen.cycle / 4 if screen.cycle > 1 else screen.season)
        needed = soonest if size > ABRUPT * alarm.noise else max(LASTING, 1.25 * screen.cycle)
        explained = np.quantile(np.abs(actual - change(expected)), 0.8) <= max(2.5 * noise, 0.1 * size)
        frozen = count > 1 and np.ptp(actual) == 0 and (alarm.noise > 0 or np.ptp(expected) > 0)
        dead = change.factor < 0.02 or (screen.positive and actual.max() <= 0)
        if screen.counter and actual[0] < expected[0] and actual[0] >= 0 and not frozen:
            return Stage(known, Kind.NEW_LEVEL, 0.0 if count > 1 else alarm.noise, change)
        if (frozen or dead) and not alarm.declared:
            past = self.values[max(0, alarm.start - MEMORY) : alarm.start]
            impossible = actual[-1] != 0 and is_error_code(actual[-1:], *usual_range(past))[0]
            lasting = count > screen.settling and not impossible and not (screen.positive and actual[-1] < 0)
            return Stage(known, Kind.UNEXPLAINED if lasting else Kind.FAULT, size)
        if not dead and (alarm.declared or (explained and count >= needed)):
            return Stage(known, Kind.NEW_LEVEL, size, change)
        return Stage(known, Kind.FAULT if count <= GLITCH and size > SURE * alarm.limit else Kind.UNEXPLAINED, size)

    def _ending(self, last: Stage, start: int, stop: int, known: int, jump: float, limit: float) -> Stage:
        """Return the last reading of an incident after which the series came back."""
        own = self.values[start:stop][~np.isnan(self.values[start:stop])]
        genuine = last.kind is Kind.UNEXPLAINED and len(own) > GLITCH and np.ptp(own) > 0
        spike = jump if 0 < jump < 4 * SURE * limit else 0.0
        # A level that did not last tells as little of the future as a fault.
        return Stage(known, Kind.UNEXPLAINED if genuine else Kind.FAULT, spike, stop=stop)
