"""The one scale on which errors count as surprising: the chance that an ordinary day has none so large."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from app.core.data.arrays import Floats, Ints
from app.core.data.frame import DAY
from app.core.evaluation.monitoring import PredictedVsMeasured
from app.core.uncertainty.conformal import TAIL_FREEDOM

MOST_TRIES = 100
"""A day counts as at most so many values. The errors of a faster series go together."""
INTERVAL_REACH = float(stdtrit(TAIL_FREEDOM, 0.95))
"""From the middle to a bound of the 90% interval, in Student's units."""


@dataclass(frozen=True)
class Surprises:
    """Observed values by rising time, each beside a prediction with its 90% interval. NaN where there is none."""

    times: Ints
    observed: Floats
    value: Floats
    lower: Floats
    upper: Floats
    single: Floats
    """The surprise of the value alone, from 0 to 1."""
    lasting: Floats
    """The surprise of the stretch that ends with it, from 0 to 1."""
    times_usual: Floats
    """That stretch's error, as a multiple of the usual one."""
    offset: Floats
    """How far that stretch lay above what was expected, on average."""

    @classmethod
    def of(cls, track: PredictedVsMeasured, gap: int, resolution: float = 0.0) -> "Surprises":
        """Judge each value alone. `gap` is the usual one between values, and `resolution` the least error that counts.

        An error is measured against the interval's bound on its side, and taken to have Student's tails. The model's
        own far quantiles would not do: one anomaly in its past would blind it.
        """
        error = track.measured - track.value
        reach = np.where(error > 0, track.upper - track.value, track.value - track.lower)
        # A bound that was cut off at a floor says nothing of how far below the floor a value may be.
        reach = np.where(reach > 0, reach, (track.upper - track.lower) / 2)
        scale = reach + resolution + 1e-9 * np.abs(track.value) + 1e-100
        within = 1 - 2 * stdtr(TAIL_FREEDOM, -np.abs(error) / scale * INTERVAL_REACH)
        single, blank = within ** np.clip(DAY / gap, 1, MOST_TRIES), np.full(len(error), np.nan)
        return cls(track.times, track.measured, track.value, track.lower, track.upper, single, blank, blank, blank)
