"""Wall-clock times to instants, also in the hours that a clock change repeats or skips."""

import time
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.frame import SECOND
from app.errors import Invalid

MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)
_TICK = timedelta(microseconds=1)
# Python's calendar, less room for any offset.
_FIRST, _LAST = ((moment - _EPOCH) // _TICK for moment in (datetime(1, 1, 3), datetime(9999, 12, 29)))


def now() -> int:
    return time.time_ns() // 1000


@cache
def _zones() -> dict[str, str]:
    # "localtime" would read differently on each host.
    return {name.casefold(): name for name in available_timezones() - {"localtime"}}


def zone_named(name: str) -> str:
    """Return a zone's IANA name in its proper case, or refuse one that there is not."""
    if name.casefold() not in _zones():
        raise Invalid(
            "unknown_timezone",
            f"{name!r} is no time zone. Use an IANA name such as Europe/Berlin or UTC; "
            "a clock that stays at UTC+1 all year is Etc/GMT-1.",
        )
    return _zones()[name.casefold()]


def to_microseconds(moment: datetime, zone: str | None) -> int:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(zone or "UTC"))
    return (moment - _EPOCH_IN_UTC) // _TICK


def to_local(microseconds: int, zone: str | None) -> datetime:
    """Return what a clock in the zone shows at an instant, with no offset."""
    moment = _EPOCH_IN_UTC + min(max(microseconds, _FIRST), _LAST) * _TICK
    return moment.astimezone(ZoneInfo(zone or "UTC")).replace(tzinfo=None, fold=0)


def bounds(low: int, high: int, zone: str | None) -> tuple[int, int]:
    """Return instants between which all the zone's wall-clock times from `low` to `high` lie."""
    if zone is None:
        return low, high

    def offsets(wall: int) -> list[int]:
        around = (_EPOCH + min(max(wall + shift, _FIRST), _LAST) * _TICK for shift in (-DAY, DAY))
        return [(ZoneInfo(zone).utcoffset(moment) or timedelta()) // _TICK for moment in around]

    return low - max(offsets(low)), high - min(offsets(high))


def to_text(microseconds: float) -> str:
    return str(np.datetime64(int(microseconds), "us")).removesuffix(".000000") + "Z"


def to_instants(wall: Floats, revisions: Ints, received: Ints, zone: str) -> tuple[Floats, Mask, Mask]:
    """Return the instants of some writes' local times, which of them were guessed, and which a clock change skips.

    A skipped time is read as if the clock had not yet changed. A repeated one is read as its first
    occurrence, unless its write or its receipt shows it to be the second.
    """
    first, second = _readings(wall, ZoneInfo(zone))
    skipped, guessed = second < first, np.zeros(len(wall), bool)
    repeated = np.flatnonzero(second > first)
    breaks = (np.diff(repeated) > 1) | (np.diff(revisions[repeated]) > 0)
    breaks |= np.abs(np.diff(wall[repeated])) > DAY
    for run in np.split(repeated, np.flatnonzero(breaks) + 1) if len(repeated) else ():
        revision = revisions[run[0]]
        begin, end = np.searchsorted(revisions, [revision, revision + 1])
        late = _second_occurrences(wall[begin:end], run - begin)
        if late is None:
            # A live feed sends each time soon after it occurs.
            late = np.abs(received[run] - second[run]) < np.abs(received[run] - first[run])
            guessed[run] = np.abs(received[run] - np.where(late, second[run], first[run])) > HOUR / 2
            late &= ~guessed[run]
        first[run[late]] = second[run[late]]
    return first, guessed, skipped


def _readings(wall: Floats, zone: ZoneInfo) -> tuple[Floats, Floats]:
    """Return each time by the offset before a change, and by the one after. Mostly they are the same."""

    def offsets(times: Floats, fold: int) -> Floats:
        moments = (_EPOCH + int(t) * _TICK for t in np.clip(times, _FIRST, _LAST))
        return np.array([(zone.utcoffset(m.replace(fold=fold)) or timedelta()) / _TICK for m in moments])

    days, day = np.unique(wall // DAY * DAY, return_inverse=True)
    before, after = offsets(days, 0)[day], offsets(days + DAY - SECOND, 1)[day]
    if (changing := before != after).any():
        minutes, minute = np.unique(wall[changing] // MINUTE * MINUTE, return_inverse=True)
        before[changing], after[changing] = offsets(minutes, 0)[minute], offsets(minutes, 1)[minute]
    return wall - before, wall - after


def _second_occurrences(write: Floats, run: Ints) -> Mask | None:
    """Return which of a run of a write's rows in a repeated hour come after the change, if its order tells."""
    if write[0] > write[-1] and len(run) < len(write):  # Newest first.
        late = _second_occurrences(write[::-1], len(write) - 1 - run[::-1])
        return None if late is None else late[::-1]
    times = write[run]
    steps_back = np.flatnonzero(np.diff(times) < 0)
    if len(steps_back) == 1:
        return np.arange(len(run)) > int(steps_back[0])
    if len(steps_back):
        return None
    if np.all(np.unique(times, return_counts=True)[1] == 2):  # Hourly, or sorted by the wall clock.
        return np.resize([False, True], len(run))
    opens, closes = run[0] == 0, run[-1] == len(write) - 1
    if opens and not closes and write[run[-1] + 1] - times[-1] <= HOUR:
        return np.ones(len(run), bool)
    if closes and not opens:
        return np.zeros(len(run), bool)
    return None
