"""The first expert, which the others build on: the usual course of the series, and deviations that fade."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from app.core.compiled import seasonal
from app.core.compiled.seasonal import BIAS, DATE, SCATTER, SMOOTHING, VALUE
from app.core.data.arrays import Floats, Ints
from app.core.preprocessing.scaling import TargetMap
from app.core.serialization.codec import renamed, serializable
from app.core.tasks.forecast.calendar import KINDS
from app.core.tasks.forecast.seasons import MAX_CYCLES, MAX_MEMORY, Seasons
from app.core.tasks.forecast.series import SeriesWindow

LOOK = 256
"""The most periods that deviations are followed over."""
VALUE_BLOCKS, DEVIATION_BLOCKS = 7, 5


@lru_cache(64)
def _pooling(lags: int, blocks: int) -> Floats:
    """Return weights (lags, blocks) for the mean of each block of lags. Older blocks are longer."""
    edges = np.unique(np.append(np.rint(np.geomspace(1, lags, blocks)), [0, min(2, lags)]))
    inside = (edges[:-1] <= np.arange(lags)[:, None]) & (np.arange(lags)[:, None] < edges[1:])
    return np.asarray(inside / inside.sum(axis=0))


def settings_for(seasons: Seasons, positive: bool) -> dict[str, float]:
    """Return the baseline's parameters, in the order of `compiled.seasonal`.

    They are not searched: those that suit a series' calm past do worse once it changes, and the blend adapts instead.
    """
    base = max(seasons.cycle, 6)
    return {
        "half_life_cycles": 20 if seasons.daily or seasons.cycle == 1 else 4,
        "kind_sharpness": 2,
        "same_kind": 1,
        "smoothing": seasons.cycle // 96,
        "low_clip": 1.5,
        "high_clip": 2,
        "follow_level": 0.5,
        "proportion": 0.8 * positive,
        "trend": 0.05,
        "fast_variance": 3,
        "middle_variance": 1,
        "slow_variance": 0.2,
        "fast_half_life": min(4, base / 6),
        "middle_half_life": base / 3,
        "slow_half_life": 3 * base,
        "shock": 2,
        "rise": 1,
        "odd_day_evidence": 1.5,
        "root_bias": 0.5,
        "fast_proportion": 0.6 * positive,
        "doubt": 2,
    }


@dataclass(frozen=True)
class BaselineForecast:
    """The baseline's forecasts, one origin a row. All but `value` is scaled, and without the features' effect."""

    origins: Ints
    steps: Ints
    value: Floats
    parts: Floats
    """For each step, what `seasonal.project` says."""
    recent: Floats
    """The newest values as they were known, gaps filled, newest first."""
    deviations: Floats
    """Their deviations from the usual course, over the lags or a cycle."""
    level: Floats

    @cached_property
    def past(self) -> tuple[Floats, Floats]:
        """Block means of values and of deviations. Values are less the level, so a grown series looks familiar."""
        values = (self.recent - self.level[:, None]) @ _pooling(self.recent.shape[1], VALUE_BLOCKS)
        return values, self.deviations @ _pooling(self.deviations.shape[1], DEVIATION_BLOCKS)


@serializable("pattern", renamed(window="lags"))
@dataclass(frozen=True)
class SeasonalBaseline:
    """A robust mean of like moments in earlier cycles, plus deviations that a Kalman filter follows."""

    target: str
    seasons: Seasons
    lags: int
    scale: TargetMap
    typical: float
    """The target's mean size."""
    effects: Floats
    """Of each encoded feature on the scaled target."""
    shares: Floats
    """Of their final count, how much the newest periods show when the last of them ends. Empty if all of it."""
    parameters: Floats

    @property
    def span(self) -> int:
        """The periods that a level is the mean of."""
        return round(self.seasons.longest) if self.seasons.longest > 1 else 8

    @property
    def look(self) -> int:
        return max(min(LOOK, max(64, round(7 * self.seasons.cycle))), self.lags, len(self.shares))

    @cached_property
    def memory(self) -> int:
        """The periods before an origin that its projection depends on."""
        cycles = round((len(self._recency) + 2) * self.seasons.cycle)
        return cycles + 3 * self.span + self.look + len(self.shares) + 2 * self._reach

    @property
    def _reach(self) -> int:
        return 2 * int(self.parameters[SMOOTHING]) + 2 if self.parameters[SMOOTHING] else 0

    @cached_property
    def _recency(self) -> Floats:
        ages = np.arange(min(MAX_CYCLES, int(MAX_MEMORY / self.seasons.cycle)))
        return np.asarray((1 + ages / self.parameters[seasonal.HALF_LIFE]) ** -2)

    @cached_property
    def _kinds(self) -> tuple[Floats, Ints]:
        """How much each kind of day says of another, by hour; and each one's opposite."""
        p, unlike = self.parameters, self.seasons.unlike
        same = 1 + p[seasonal.SAME_KIND] * np.eye(KINDS) * self.seasons.daily
        opposite = unlike.mean(axis=0).argmax(axis=1) if self.seasons.daily else np.arange(KINDS)
        return (1 + p[seasonal.SHARPNESS] * unlike) ** -2 * same, opposite

    def scaled(self, window: SeriesWindow) -> Floats:
        """Return the window's values (periods,) on the working scale, without the features' effect."""
        z = self.scale(window.values)
        return z - window.known @ self.effects if len(self.effects) else z

    def restored(self, window: SeriesWindow, periods: Ints, z: Floats, scatter: Floats) -> Floats:
        """Return scaled values in the target's unit. The square of a mean root falls short, by the scatter."""
        if len(self.effects):
            z = z + window.known[periods - window.first] @ self.effects
        shortfall = self.parameters[BIAS] * np.square(self.scale.scale * scatter) * self.scale.root
        return np.asarray(self.scale.inverse(z) + shortfall)

    def slope(self, value: Floats) -> Floats | float:
        """Return about how much the target moves with its scaled form."""
        return self.scale.scale * (2 * np.sqrt(np.abs(value) + 0.1 * self.typical) if self.scale.root else 1)

    def newest(self, window: SeriesWindow, origins: Ints) -> Floats:
        """Return the provisional counts (origins, shares) as each origin saw them, plus the usual rest."""
        size = len(self.shares)
        final = window.at(origins[:, None] + np.arange(1 - size, 1))
        if not size or window.counts is None:
            return final
        seen = np.array([window.counts.seen(self.target, origin, size) for origin in origins.tolist()])
        return np.where(np.isnan(final), np.nan, seen / self.shares)

    def project(
        self, window: SeriesWindow, origins: Ints, steps: Ints, newest: Floats | None = None
    ) -> BaselineForecast:
        """Forecast from rising origins (origins,) that have a value, for the steps (origins, steps) of each."""
        newest = self.scale(self.newest(window, origins) if newest is None else newest)
        window = window.between(origins[0] - self.memory, origins[-1] + steps.max() + 1)
        at, p, look, unsettled = origins - window.first, self.parameters, self.look, len(self.shares)
        if unsettled and len(self.effects):
            newest = newest - window.known[at[:, None] + np.arange(1 - unsettled, 1)] @ self.effects
        z, calendar = self.scaled(window), np.ascontiguousarray(window.calendar)
        if not self.seasons.daily:
            calendar = np.zeros_like(calendar)
        level, smooth = (
            seasonal.levels(z, self.span),
            seasonal.smoothed(seasonal.smoothed(z, p[SMOOTHING]), p[SMOOTHING]),
        )
        shared = smooth, level, calendar, self.seasons.cycle, self._reach, self._recency, *self._kinds, p

        course, ahead, past = (
            np.empty((len(z), 4)),
            np.empty((*steps.shape, 4)),
            np.arange(at[0] + 1 - look, at[-1] + 1),
        )
        seasonal.usual(past, past - 1 - unsettled, course[past[0] :], *shared)
        settled = at - unsettled
        seasonal.usual((at[:, None] + steps).ravel(), settled.repeat(steps.shape[1]), ahead.reshape(-1, 4), *shared)
        lag = self.span * (1 + self.seasons.daily)
        slopes = (level[settled] - level[np.maximum(settled - lag, 0)]) / lag
        slopes[np.isnan(slopes)] = 0
        parts, rest = np.empty((*steps.shape, 8)), np.empty((len(at), look))
        doubts = (1 - self.shares) / self.shares
        seasonal.project(at, steps, ahead, newest, doubts, z, course, slopes, calendar[DATE], p, parts, rest)

        recent = z[at[:, None] - np.arange(self.lags)]
        recent[:, :unsettled] = newest[:, ::-1][:, : self.lags]
        if (gaps := np.isnan(recent)).any():
            recent = np.take_along_axis(recent, np.maximum.accumulate(~gaps * np.arange(self.lags), axis=1), 1)
        value = self.restored(window, origins[:, None] + steps, parts[..., VALUE], parts[..., SCATTER])
        if (unknown := np.isnan(centre := level[settled])).any():
            centre[unknown] = recent[unknown].mean(axis=1)
        deviations = rest[:, ::-1][:, : max(self.lags, round(self.seasons.cycle))]
        return BaselineForecast(origins, steps, value, parts, recent, deviations, centre)

    @cached_property
    def quick(self) -> "SeasonalBaseline":
        """The same for a series on the move: it forgets sooner, and follows all of a change of level."""
        p = self.parameters.copy()
        p[seasonal.HALF_LIFE] /= 3
        p[[seasonal.FOLLOW, seasonal.PROPORTION, seasonal.SLOW]] = 1, p[seasonal.PROPORTION] > 0, p[seasonal.FAST]
        return replace(self, parameters=p)
