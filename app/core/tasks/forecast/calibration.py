"""What the errors of replayed forecasts say of those to come: their quantiles, and how the steps err together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from app.core.data.arrays import Floats, Ints
from app.core.evaluation.explanations import spaced
from app.core.tasks.forecast.series import SeriesWindow
from app.core.uncertainty.conformal import SCORES, TAIL_FREEDOM, ConformalQuantiles

MAX_PATHS, PRIOR_FORECASTS = 400, 30
"""The paths that are kept; and the forecasts that do not overlap that the usual law of errors counts for."""
_USUAL_LAW = stdtrit(TAIL_FREEDOM, ndtr(SCORES)) / 0.949
"""Student's, with a mean absolute error of 1 as a spread implies."""


@dataclass(frozen=True)
class ReplayedErrors:
    origins: Ints
    errors: Floats
    """(origins, steps), in spreads; NaN where unknown or spoiled by an incident."""
    spread: Floats

    @classmethod
    def of(cls, window: SeriesWindow, origins: Ints, value: Floats, spread: Floats, now: int) -> "ReplayedErrors":
        """Return those of forecasts (origins, steps), with the incidents as they were known at period `now`."""
        periods = origins[:, None] + 1 + np.arange(value.shape[1])
        errors = (window.at(periods) - value) / spread
        return cls(origins, np.where(window.unfair(origins[:, None], periods, now), np.nan, errors), spread)

    def joined(self, later: "ReplayedErrors") -> "ReplayedErrors":
        parts = (np.concatenate([getattr(own, name) for own in (self, later)]) for name in self.__dataclass_fields__)
        return ReplayedErrors(*parts)

    @cached_property
    def quantiles(self) -> ConformalQuantiles:
        """Conformal quantiles, drawn toward the usual law as far as the replay spans few forecasts' lengths."""
        own = ConformalQuantiles.of(self.errors[~np.isnan(self.errors)]).quantiles
        apart = (np.ptp(self.origins) + 1) / self.errors.shape[1]
        return ConformalQuantiles(own + (_USUAL_LAW - own) * PRIOR_FORECASTS / (PRIOR_FORECASTS + apart))

    @property
    def widest(self) -> float:
        """The largest error, in the mean spread of its origin."""
        return float(np.nanmax(np.abs(self.errors) * self.spread / self.spread.mean(axis=1, keepdims=True)))

    @property
    def paths(self) -> Floats:
        """The fullest rows of errors. One that ends early goes on as it began."""
        known = (~np.isnan(self.errors)).sum(axis=1)
        full = self.errors[known >= max(1, min(0.8 * known.max(), np.median(known)))]
        full = full[spaced(len(full), MAX_PATHS)]
        lengths = full.shape[1] - np.argmax(~np.isnan(full[:, ::-1]), axis=1)
        return np.take_along_axis(np.nan_to_num(full), np.arange(full.shape[1]) % lengths[:, None], 1).astype(
            np.float32
        )
