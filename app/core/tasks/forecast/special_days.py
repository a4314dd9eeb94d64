"""Days that go their own way: the user's events, and days of the month or the year that are found to stand out.

Their effect is taken off the series before any expert sees it, and is put back on the forecast.
"""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from app.core.compiled.seasonal import DATE, HOUR, KIND, OFFSET
from app.core.data.arrays import Floats, Ints, Mask
from app.core.screening.jumps import row_medians
from app.core.screening.levels import LevelChange
from app.core.serialization.codec import serializable
from app.core.tasks.forecast.calendar import HOLIDAY, SATURDAY

EPOCH = date(1970, 1, 1)
CLEARLY, MOST_FOUND, LEAST_FACTOR = 4.5, 24, 0.25
"""The standard errors by which a kind of day has to stand out, among some 900 that are tried."""
_NTH = ("first", "second", "third", "fourth", "fifth")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


@lru_cache(8192)
def names_of(day: int) -> tuple[str, ...]:
    """Return the recurring kinds of day that a day since 1970 belongs to, the plainest first."""
    own = EPOCH + timedelta(days=min(max(day, -700_000), 2_900_000))
    length, weekday, month = (
        calendar.monthrange(own.year, own.month)[1],
        _WEEKDAYS[own.weekday()],
        _MONTHS[own.month - 1],
    )
    working = [k for k in range(1, length + 1) if (own.weekday() + k - own.day) % 7 < SATURDAY]
    in_month = [f"{_NTH[(own.day - 1) // 7]} {weekday}", *[f"last {weekday}"] * (own.day + 7 > length)]
    names = [f"day {own.day} of the month"]
    names += [f"day {length + 1 - own.day} from the month's end"] * (own.day + 5 > length)
    names += [f"the {end} working day of the month" for end, k in (("first", 0), ("last", -1)) if own.day == working[k]]
    names += [f"the {name} of the month" for name in in_month]
    return (*names, f"{own.day} {month}", *(f"the {name} of {month}" for name in in_month))


@serializable("special_day")
@dataclass(frozen=True)
class SpecialDay:
    """On such a day, a value is factor × that of an ordinary day + the hour's offset."""

    name: str
    dates: list[int] | None
    """An event's, as days since 1970. Other kinds go by their name in `names_of`."""
    seen: int = 0
    """The days that its effect was learned from."""
    factor: float = 1.0
    offsets: Floats | None = None
    """(24,), in the target's unit."""
    doubt: float = 0.0
    """The standard error of its effect on the next such day, in the target's unit."""

    def among(self, days: Ints) -> Mask:
        """Return which of these days since 1970 are of this kind."""
        if self.dates is not None:
            return np.isin(days, self.dates)
        distinct, places = np.unique(days, return_inverse=True)
        return np.array([self.name in names_of(day) for day in distinct.tolist()], bool)[places]


def events_of(events: dict[str, list[date]]) -> list[SpecialDay]:
    """Return the user's events, with no effect as yet."""
    return [SpecialDay(name, sorted({(day - EPOCH).days for day in days})) for name, days in events.items()]


def assigned(kinds: list[SpecialDay], calendar: Ints) -> Ints:
    """Return for each period the number of the first kind that its day is of, or −1."""
    found = np.full(calendar.shape[1], -1)
    for number, kind in reversed(list(enumerate(kinds))):
        found[kind.among(calendar[DATE])] = number
    return found


def effects(kinds: list[SpecialDay], calendar: Ints) -> Floats:
    """Return each period's factor, offset and doubt (3, periods). The doubt is NaN for an event never yet seen."""
    found, numbers = np.repeat([[1.0], [0.0], [0.0]], calendar.shape[1], axis=1), assigned(kinds, calendar)
    for number in np.unique(numbers[numbers >= 0]).tolist():
        kind, own = kinds[number], numbers == number
        found[0, own], found[2, own] = kind.factor, kind.doubt if kind.seen else np.nan
        if kind.offsets is not None:
            found[1, own] = kind.offsets[calendar[HOUR, own]]
    return found


def learn(events: list[SpecialDay], values: Floats, calendar: Ints, day: int) -> list[SpecialDay]:
    """Return the events and the kinds of day that stand out, with their effects on values (periods,).

    A day has `day` periods. Holidays are left to the experts, which know them.
    """
    numbers = assigned(events, calendar)
    plain = np.where((numbers < 0) & (calendar[KIND] != HOLIDAY), values, np.nan)
    expected = _ordinary(plain, np.flatnonzero(~np.isnan(values)), calendar, day)
    usable = ~np.isnan(values - expected)
    if not usable.any():
        return events
    values, expected, calendar, numbers = values[usable], expected[usable], calendar[:, usable], numbers[usable]
    days, places = np.unique(calendar[DATE], return_inverse=True)
    actual, usual = (np.bincount(places, own) / np.bincount(places) for own in (values, expected))
    positive = bool(values.min() >= 0 and values.mean() > 0)
    margin = 0.05 * abs(values.mean())
    departures = np.log((actual + margin) / (np.maximum(usual, 0) + margin)) if positive else actual - usual
    ordinary = np.bincount(places, (numbers >= 0) | (calendar[KIND] == HOLIDAY)) == 0
    kinds = [*events, *(_standing_out(days[ordinary], departures[ordinary]) if ordinary.any() else ())]
    numbers, noise = assigned(kinds, calendar), float(np.quantile(np.abs(actual - usual), 0.8) / 1.28)
    return [
        _with_effect(kind, values[own], expected[own], calendar[:, own], positive, noise) if own.any() else kind
        for number, kind in enumerate(kinds)
        for own in [numbers == number]
    ]


def _ordinary(values: Floats, periods: Ints, calendar: Ints, day: int) -> Floats:
    """Return the median of the same moment in the weeks around each of `periods`; failing that, in the days."""
    found = np.full(len(values), np.nan)
    for distances in (7 * np.arange(1, 4), np.arange(1, 4), 7 * np.arange(4, 10)):
        wanted = periods[np.isnan(found[periods])]
        others = wanted + day * np.append(-distances, distances)[:, None]
        others += calendar[OFFSET, wanted] - calendar[OFFSET].take(others, mode="clip")
        around = np.where((others >= 0) & (others < len(values)), values.take(others, mode="clip"), np.nan)
        found[wanted] = row_medians(around.T)[:, 0]
    return found


def _standing_out(days: Ints, departures: Floats) -> Iterator[SpecialDay]:
    """Yield the kinds whose days depart from the ordinary together, the one that explains most first."""
    members: dict[str, list[int]] = {}
    for place, day in enumerate(days.tolist()):
        for name in names_of(day):
            members.setdefault(name, []).append(place)
    noise, free = np.quantile(np.abs(departures), 0.8) / 1.28 + 1e-12, np.ones(len(days), bool)

    def gain(places: list[int]) -> float:
        own = departures[places][free[places]]
        if len(own) < 2 or abs(own.mean()) * np.sqrt(len(own)) < CLEARLY * max(noise, own.std(ddof=1) / 1.5):
            return 0.0
        # Nearly every one of them has to stand out, and each of only two by far.
        weakest = np.quantile(own * np.sign(own.mean()), 0.15, method="lower")
        return float(len(own) * own.mean() ** 2) if weakest > noise * (CLEARLY if len(own) == 2 else 1) else 0.0

    gains = {name: found for name, places in members.items() if len(places) > 1 and (found := gain(places))}
    for _ in range(MOST_FOUND):
        if not gains:
            return
        best = max(gains, key=gains.__getitem__)
        yield SpecialDay(best, None)
        free[members[best]] = False
        gains = {name: found for name in gains if (found := gain(members[name]))}


def _with_effect(
    kind: SpecialDay, values: Floats, expected: Floats, calendar: Ints, positive: bool, noise: float
) -> SpecialDay:
    places, hours = np.unique(calendar[DATE], return_inverse=True)[1], calendar[HOUR]
    # Dividing by a factor near zero would blow up the noise of a day on which all is closed.
    change = LevelChange.between(expected, values, positive)
    if positive and kind.dates is None and expected.sum() > 0:
        # A recurring day is met again at other levels, where an amount learned at this one would be far off.
        change = LevelChange(float(values.sum() / expected.sum()))
    if change.factor < LEAST_FACTOR:
        change = LevelChange(LEAST_FACTOR, float(np.mean(values - LEAST_FACTOR * expected)))
    rest, counts = values - change(expected), np.maximum(np.bincount(hours, minlength=24), 1)
    by_hour = np.bincount(hours, rest, 24) / counts
    scatter = np.sum(np.square(rest - by_hour[hours])) / max(len(rest) - len(np.unique(hours)), 1) + noise**2
    by_hour *= np.maximum(0, 1 - 2 * scatter / counts / (by_hour**2 + 1e-300))
    seen, daily = int(places.max()) + 1, np.bincount(places, rest - by_hour[hours]) / np.bincount(places)
    # With few days to go by, the next may differ by a good share of the effect itself.
    variance = (daily @ daily + np.mean(np.square(0.3 * (values - expected))) / seen) / seen
    doubt = float(np.sqrt(np.maximum(variance * (1 + 1 / seen) - noise**2, noise**2 / seen)))
    return replace(kind, seen=seen, factor=change.factor, offsets=change.offset + by_hour, doubt=doubt)
