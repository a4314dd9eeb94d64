"""The period that a report is asked for."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from app.core.permits.windows import calendar
from app.errors import Invalid

PATTERN = r"^(19|20|21)[0-9]{2}(-(0[1-9]|1[0-2])(-[0-3][0-9])?|-W[0-5][0-9]|-Q[1-4])?$"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment_of(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def microseconds_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True)
class ReportPeriod:
    """A day, an ISO week, a month, a quarter or a year in a zone. `start` and `end` are in microseconds."""

    name: str
    title: str
    zone: str
    start: int
    end: int

    @classmethod
    def named(cls, name: str | None, zone: str, now: int) -> "ReportPeriod":
        """Return the period of a name that fits `PATTERN`, or with none the month under way."""
        name = name or moment_of(now).astimezone(ZoneInfo(zone)).strftime("%Y-%m")
        kind, first, title = _read(name)
        grid = calendar(kind, zone)
        number = grid.index_of(microseconds_of(datetime(first.year, first.month, first.day, 12, tzinfo=ZoneInfo(zone))))
        if (start := grid.time_of(number)) > now:
            raise Invalid("not_yet", f"{title} has not begun in {zone}. Name an earlier `period`.")
        return cls(name, title, zone, start, grid.time_of(number + 1))

    def local(self, time: int | datetime) -> datetime:
        return (time if isinstance(time, datetime) else moment_of(int(time))).astimezone(ZoneInfo(self.zone))


def _read(name: str) -> tuple[str, date, str]:
    """Return the kind of period, its first day and its title."""
    year, rest = int(name[:4]), name[5:]
    with suppress(ValueError):
        if not rest:
            return "year", date(year, 1, 1), name
        if rest[0] == "Q":
            return "quarter", date(year, 3 * int(rest[1]) - 2, 1), f"Quarter {rest[1]} of {year}"
        if rest[0] == "W":
            return "week", date.fromisocalendar(year, int(rest[1:]), 1), f"Week {int(rest[1:])} of {year}"
        if len(rest) == 2:
            return "month", (first := date(year, int(rest), 1)), f"{first:%B %Y}"
        return "day", (day := date.fromisoformat(name)), f"{day.day} {day:%B %Y}"
    raise Invalid("bad_period", f"The calendar has no {name}. Name a period such as 2027-01, 2027-W02 or 2027-01-15.")
