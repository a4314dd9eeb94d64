"""Turn what one connector reads into samples. Times are in microseconds.

Servers report changes, so a steady tag is silent. While the connection stands, its value is stored again often
enough that no sensor takes it for missing. When the connection is lost, each tag gets one bad sample.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite

from app.connectors.interface import Value
from app.connectors.schemas import QUALITIES, AddressState, ConnectorSettings, ConnectorStatus
from app.core.data.frame import BAD, SECOND
from app.datasets.samples import Sample
from app.engine.backlog import Backlog
from app.infra.times import microseconds, moment
from app.models.loaded import clock

REPEAT = 60 * SECOND
"""How often a steady tag is stored again, unless a sensor needs it sooner."""
IN_TRANSIT = SECOND // 2
"""Repeats lag the clock by this much, so that a change which is on its way comes first."""
CLOCK_TOLERANCE = 10 * SECOND


@dataclass(frozen=True)
class SensorNeeds:
    """What the sensors that follow a dataset expect of its columns."""

    periods: Mapping[str, int] = field(default_factory=dict)
    """For each input, the longest gap that they take for normal."""
    targets: frozenset[str] = frozenset()


@dataclass(slots=True)
class _Tag:
    time: int = 0
    """Of the newest reading, like `value` and `quality`. Repeats and the marks of faults are no readings."""
    value: Value = None
    quality: int = BAD
    holds: bool = False
    """The newest reading is the tag's present value, and so may be repeated."""
    overtaken: bool = False
    """It is dated before a repeat of the value that it replaced."""
    heard: int = 0
    stored: int = 0
    """The time of the newest sample of any kind."""
    marked: int | None = None
    """When it was marked bad, if no reading has come since."""
    error: str | None = None


class Feed:
    """The `Receiver` of a connector's sessions. It outlives them, and is used from the event loop alone."""

    def __init__(self, settings: ConnectorSettings, earlier: ConnectorStatus, backlog: Backlog) -> None:
        self._settings, self._backlog, self._results = settings, backlog, set(settings.results)
        self.needs = SensorNeeds()
        self._tags = {column: _Tag() for column in settings.read}
        self._samples: list[Sample] = []
        self._newest = 0
        self.gap_start = microseconds(earlier.complete_until) if earlier.complete_until else None
        for column, state in earlier.tags.items():
            if state.time and settings.read.get(column) == state.address:
                self._tags[column] = _Tag(microseconds(state.time), state.value, stored=microseconds(state.time))

    def change(self, column: str, value: Value, quality: int, time: int | None) -> None:
        tag, now, error = self._tags[column], clock(), None
        if time is None or self._settings.timestamps == "received":
            time = max(now, tag.stored + 1)
        elif abs(now - time) > CLOCK_TOLERANCE and not (self._is_result(column) and time < now):
            error = (
                f"its time lies {abs(now - time) / SECOND:,.0f} s {'behind' if time < now else 'ahead of'} our clock. "
                "Mend the source's clock, or set `timestamps` to `received`"
            )
        if time > now and time != tag.stored + 1:  # Nothing that has arrived was measured later than now.
            time = now
        self._take(column, value, quality, time, holds=now - time <= CLOCK_TOLERANCE)
        tag.error = error

    def present(self, column: str, value: Value, quality: int, time: int | None) -> None:
        tag, now = self._tags[column], clock()
        if time is None or self._settings.timestamps == "received":
            if value == tag.value and (self._is_result(column) or (tag.holds and quality == tag.quality)):
                tag.heard, tag.error = now, None
            else:
                self.change(column, value, quality, None)
            return
        # A server that restarts dates its values anew, which makes no new lab result.
        if time > tag.time and not (self._is_result(column) and value == tag.value):
            self._take(column, value, quality, min(time, now), holds=False)
        tag.error = None
        if not self._is_result(column):  # However old its time, this is the value that holds now.
            tag.value, tag.quality = _usable(value, quality)
            self._resume(tag)

    def past(self, column: str, value: Value, quality: int, time: int | None) -> None:
        tag = self._tags[column]
        if time is not None and time <= clock() and self._settings.timestamps == "source":
            if time > tag.time and not tag.holds:
                self._take(column, value, quality, time, holds=False)
            elif time != tag.time:
                self._samples.append(Sample(column, time, *_usable(value, quality)))
        if tag.heard and tag.marked and (value, quality) == (tag.value, tag.quality):
            self._resume(tag)  # It is what we saw live before the outage, so the tag has merely been steady.

    def fault(self, column: str, problem: str) -> None:
        self._tags[column].error = problem
        self._mark_bad(column)

    async def room(self) -> None:
        self.seal()
        while self._backlog.is_long:
            await asyncio.sleep(0.1)

    def lose(self) -> None:
        """Mark every tag bad, as the connection is gone."""
        for column, tag in self._tags.items():
            tag.error = None
            self._mark_bad(column)

    def seal(self) -> None:
        """Hand the new samples to the backlog, with a repeat of each steady tag that would else seem missing."""
        now, silence = clock(), self._settings.max_silence_seconds
        until = max(self._newest, now - IN_TRANSIT)
        for column, tag in self._tags.items():
            if not tag.holds or self._is_result(column):
                continue
            if silence and now - tag.heard > silence * SECOND:
                self.fault(column, f"it has reported nothing for {silence:g} s")
                continue
            period = self.needs.periods.get(column, 2 * REPEAT)
            # The first repeat waits a whole period, so that a tag which reports on time gets none.
            wait = min(REPEAT, period if tag.stored == tag.time else period // 2)
            if tag.overtaken or (tag.quality != BAD and until - tag.stored >= wait):
                tag.stored, tag.overtaken = max(until, tag.stored + 1), False
                self._samples.append(Sample(column, tag.stored, tag.value, tag.quality))
        self._backlog.add(self._samples)
        self._samples = []

    def states(self) -> dict[str, AddressState]:
        """Return each tag's newest reading, or its bad mark."""
        states = {}
        for column, tag in self._tags.items():
            state = states[column] = AddressState(address=self._settings.read[column], error=tag.error)
            if tag.marked:
                state.time, state.quality = moment(tag.marked), "bad"
            elif tag.time:
                state.time, state.value, state.quality = moment(tag.time), tag.value, QUALITIES[tag.quality]
        return states

    def _is_result(self, column: str) -> bool:
        """Return whether a column holds lab results. A repeat would pass for a new one."""
        return column in self._results or column in self.needs.targets

    def _take(self, column: str, value: Value, quality: int, time: int, holds: bool) -> None:
        tag, (value, quality) = self._tags[column], _usable(value, quality)
        if quality == BAD and self._is_result(column):
            return
        self._samples.append(Sample(column, time, value, quality))
        self._newest = max(self._newest, time)
        if time >= tag.time:
            tag.time, tag.value, tag.quality, tag.holds, tag.marked = time, value, quality, holds, None
            tag.overtaken, tag.stored = time < tag.stored, max(time, tag.stored)
            tag.heard = clock() if holds else 0

    def _resume(self, tag: _Tag) -> None:
        tag.holds, tag.marked, tag.heard, tag.error = True, None, clock(), None
        tag.overtaken = tag.stored != tag.time or tag.heard - tag.time > IN_TRANSIT

    def _mark_bad(self, column: str) -> None:
        tag = self._tags[column]
        if not (tag.marked or self._is_result(column)):
            tag.marked = tag.stored = max(clock(), tag.stored + 1)
            tag.holds = False
            self._samples.append(Sample(column, tag.stored, None, BAD))


def _usable(value: Value, quality: int) -> tuple[Value, int]:
    unusable = quality == BAD or value is None or (isinstance(value, float) and not isfinite(value))
    return (None, BAD) if unusable else (value, quality)
