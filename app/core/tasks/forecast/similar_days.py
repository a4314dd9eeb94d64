"""An expert that needs no fit: the similar-day method, which looks up how the series went on from like moments.

A holiday that nobody declared is forecast from the last one, and the scatter of the like moments shows which steps
are hard to foresee.
"""

import numpy as np

from app.core.compiled import seasonal, similar_days, threads
from app.core.compiled.seasonal import KIND, OFFSET
from app.core.data.arrays import Floats, Ints
from app.core.tasks.forecast.calendar import KINDS, SATURDAY
from app.core.tasks.forecast.seasonal_baseline import SeasonalBaseline
from app.core.tasks.forecast.series import SeriesWindow

MOST_CYCLES, COMPARED = 400, 48
"""How many earlier cycles are looked at, and on at most how many values two moments are compared."""
_WORKING = np.arange(KINDS) < SATURDAY
LIKENESS = np.where(np.eye(KINDS), 1, np.where(np.equal.outer(_WORKING, _WORKING), 0.3, 0.1))


def predict(baseline: SeasonalBaseline, window: SeriesWindow, origins: Ints, steps: Ints, memory: int) -> Floats:
    """Return the value and its scatter (2, origins, steps) from the last `memory` periods; NaN with no like moment."""
    seasons, unsettled = baseline.seasons, len(baseline.shares)
    span, ahead = max(seasons.cycle, 7), steps + unsettled
    stride = int(np.ceil(2 * span / COMPARED))
    weights = 0.5 ** (np.arange(0, 2 * span, stride) / (0.3 * span))
    cycles = np.arange(1, min(MOST_CYCLES, (memory - unsettled - 4 * span) // seasons.cycle) + 1)
    z = baseline.scaled(window)
    calendar = window.calendar * seasons.daily
    shock = (0.8 if seasons.cycle > 1 else 0.4) * 0.5 ** (ahead / max(1, seasons.cycle / 10))
    shared = (
        *(ahead, z, seasonal.levels(z, stride), calendar[KIND], calendar[OFFSET]),
        *(np.rint(cycles * seasons.cycle).astype(int), 1 / (1 + cycles * seasons.cycle / (40 * span))),
        *(stride, weights / weights.sum(), LIKENESS, np.array([0.5 ** (ahead / (2 * span)), shock])),
    )
    found, cost = np.empty((len(origins), len(steps), 2)), len(cycles) * (len(weights) + 4 * len(steps)) + 1
    threads.over_rows(similar_days.continuations, origins - unsettled - window.first, found, cost, *shared)
    value = baseline.restored(window, origins[:, None] + steps, found[..., 0], np.zeros(1))
    return np.array([value, found[..., 1] * baseline.slope(value)])
