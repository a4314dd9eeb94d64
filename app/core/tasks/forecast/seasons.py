"""The cycles and the memory of a series, found from its values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from app.core.compiled.seasonal import HOUR, KIND
from app.core.data.arrays import Floats, Ints
from app.core.data.frame import DAY
from app.core.data.periods import YEAR, PeriodGrid
from app.core.serialization.codec import serializable
from app.core.tasks.forecast.calendar import HOLIDAY, KINDS, SUNDAY
from app.core.tasks.forecast.series import resampled

MAX_MEMORY, MAX_CYCLES = 50_000, 70
"""How far back a forecast looks for like moments: in periods, and in cycles."""
FEWEST_CYCLES = 2.5
WEAKEST, CLEARLY = 0.1, 0.15
"""The autocorrelation that a cycle needs, and its lead over one that the calendar or a shorter one explains."""


@serializable("seasons")
@dataclass(frozen=True)
class Seasons:
    """The cycle of a series, and how its kinds of day differ."""

    cycle: float
    """In periods; 1 if there is none."""
    daily: bool
    """The cycle is a day, so it follows the clock, and kinds of day differ."""
    unlike: Floats
    """By hour, how much two kinds of day differ: their squared distance over the scatter within a kind."""
    years: bool
    """There are years enough to learn the time of year from."""

    @property
    def longest(self) -> float:
        return 7 * self.cycle if self.daily else self.cycle

    @property
    def lengths(self) -> list[float]:
        return sorted({self.cycle, self.longest} - {1})

    @cached_property
    def oddity(self) -> Floats:
        """How unlike most others each kind of day is, up to 1."""
        distances = np.median(self.unlike.mean(axis=0)[:, :HOLIDAY], axis=1)
        return np.asarray(distances / (distances.max() + 0.1))

    @classmethod
    def find(cls, z: Floats, calendar: Ints, grid: PeriodGrid) -> "Seasons":
        """Find the seasons of values z (periods,), preferring the calendar's own cycles to any other."""
        day, year = DAY / grid.period, YEAR / grid.period
        natural = [day, 7 * day] if day > 1 else [7.0, year] if day == 1 else [year]
        strengths = [_strength(z, cycle) for cycle in natural]
        found, strength = _strongest(z) if max(strengths) < 1 - CLEARLY else (1.0, 0.0)
        alike, years = np.zeros((24, KINDS, KINDS)), len(z) >= 2 * year > 8
        if strength > max(strengths) + CLEARLY and strength > 2 * CLEARLY and abs(found / natural[-1] - 1) > 0.03:
            return cls(found, False, alike, years)
        if day >= 1 and max(strengths[: 1 + (day > 1)]) > WEAKEST:
            return cls(day, True, _unlike(z, calendar, round(day)), years)
        return cls(year if day <= 1 and strengths[-1] > WEAKEST else 1.0, False, alike, years)


def autocorrelation(values: Floats, lags: int) -> Floats:
    """Return the autocorrelation at the lags 0 to `lags`, over the pairs of values that are both known."""
    known = ~np.isnan(values)
    centred, size = np.where(known, values - values[known].mean(), 0), scipy.fft.next_fast_len(len(values) + lags, True)
    powers = np.abs(scipy.fft.rfft([centred, known], size)) ** 2
    products, pairs = scipy.fft.irfft(powers, size)[:, : lags + 1]
    means = np.where(pairs > 0.5, products / np.maximum(pairs, 1), 0)
    return np.asarray(np.clip(means / (means[0] or 1), -1, 1))


def window_of(z: Floats) -> int:
    """Return the number of lags until the autocorrelation has faded."""
    most = int(np.clip(np.count_nonzero(~np.isnan(z)) // 8, 2, 96))
    faded = np.append(autocorrelation(z, most)[:-1], 0) < 0.2
    return int(np.clip(faded.argmax(), min(12, most), most))


def _detrended(z: Floats, span: int) -> Floats:
    known = ~np.isnan(z)
    shares = scipy.ndimage.uniform_filter1d(known * 1.0, span)
    return np.asarray(z - scipy.ndimage.uniform_filter1d(np.where(known, z, 0), span) / np.maximum(shares, 1e-9))


def _strength(z: Floats, cycle: float) -> float:
    """Return how well the series, less its trend, repeats after the cycle; 0 if that cannot be told or used."""
    if not 2 <= cycle <= min(len(z), MAX_MEMORY) / FEWEST_CYCLES:
        return 0.0
    return float(autocorrelation(_detrended(z, round(cycle)), round(cycle))[-1] - 1 / np.sqrt(len(z)))


def _strongest(z: Floats) -> tuple[float, float]:
    """Return the cycle that stands out most in the spectrum, or a multiple that repeats better, and its strength."""
    known = np.flatnonzero(~np.isnan(z))[-MAX_MEMORY:]
    changes = np.diff(np.interp(np.arange(known[0], known[-1] + 1), known, z[known]))
    changes = (changes - changes.mean()) * np.hanning(len(changes))
    power, fine = (np.abs(scipy.fft.rfft(changes, pad * len(changes))) ** 2 for pad in (1, 16))
    prominence = power / (scipy.ndimage.median_filter(power, 31) + 1e-4 * power.max() + 1e-300)
    prominence[:4] = 0
    if (line := int(prominence.argmax())) < 4:
        return 1.0, 0.0
    cycle = 16 * len(changes) / (16 * (line - 1) + int(fine[16 * (line - 1) : 16 * (line + 1)].argmax()))
    multiples = [k * cycle for k in range(1, 7)]
    cycles = [float(round(c)) if abs(c - round(c)) < 0.15 * c * c / len(z) + 0.02 else c for c in multiples]
    strengths = np.array([_strength(z, c) for c in cycles])
    best = int(np.argmax(strengths >= strengths.max() - CLEARLY / 2))
    return cycles[best], float(strengths[best])


def _unlike(z: Floats, calendar: Ints, day: int) -> Floats:
    """Return `Seasons.unlike`. A kind seldom seen is taken for an average day, and a holiday for the oddest one."""
    rest = _detrended(z, 7 * day)
    known = ~np.isnan(rest)
    rest, hours, kinds = rest[known], calendar[HOUR, known], calendar[KIND, known]
    cells = kinds * 24 + hours
    usual = np.nan_to_num(resampled(hours, rest, 24))
    courses = np.nan_to_num(resampled(cells, rest, KINDS * 24).reshape(KINDS, 24) - usual)
    seen = np.bincount(kinds, minlength=KINDS)[:, None] / day
    oddity = np.square(courses[:HOLIDAY]).sum(axis=1) * np.where(np.arange(HOLIDAY) == SUNDAY, 2, 1)
    courses[HOLIDAY] = (seen[HOLIDAY] * courses[HOLIDAY] + 3 * courses[oddity.argmax()]) / (seen[HOLIDAY] + 3)
    scatter = np.mean(np.square(rest - (courses + usual).ravel()[cells])) + 1e-4 * rest.var() + 1e-300
    squares = np.square(courses[:, None] - courses).transpose(2, 0, 1) / scatter
    overall = squares[np.unique(hours)].mean(axis=0)
    return np.ascontiguousarray((scipy.ndimage.uniform_filter1d(squares, 5, axis=0, mode="nearest") + overall) / 2)
