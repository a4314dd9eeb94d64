"""What the regression's recent residuals say of its residual some steps ahead."""

import numpy as np
import scipy

from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats, Ints

YEAR_LAGS, YEAR_MARGIN = (364, 365, 728, 730), 28
"""In days: the same weekday and the same date, one and two years before; and half the span of their level."""


@compiled
def _trailing_means(rows: Floats, span: int) -> Floats:
    means, sums = np.empty(rows.shape), np.zeros(rows.shape[1])
    for t in range(len(rows)):
        old, leaves, share = max(t - span, 0), t >= span, 1 / min(t + 1, span)
        for k in range(len(sums)):
            sums[k] += rows[t, k] - leaves * rows[old, k]
            means[t, k] = sums[k] * share
    return means


def trailing_mean(values: Floats, span: int) -> Floats:
    """Return the mean of the `span` rows up to each, or of as many as there are."""
    return _trailing_means(np.ascontiguousarray(values).reshape(len(values), -1), span).reshape(values.shape)


class ResidualTerms:
    """Terms that each rest only on the residuals up to an origin. Origins count from the first residual."""

    def __init__(
        self, residuals: Floats, course: Floats, cycle: int, weekly: bool, scale: float, by_year: bool
    ) -> None:
        """`course` is the regression's own value, and reaches past the residuals as far as any step will.

        `weekly` says that seven cycles make a longer one, and `scale` is a usual residual's size.
        """
        known = ~np.isnan(residuals)
        self.held = np.nan_to_num(residuals[np.maximum.accumulate(known * np.arange(len(known)))])
        self.cycle, self.weekly, self.scale, self.by_year = cycle, weekly, scale, by_year
        spans = max(3, cycle // 6), cycle, (7 if weekly else 4) * cycle, 2 * cycle
        self.levels = [self.held, *(trailing_mean(self.held, span) for span in spans)]
        self.departures = [np.where(known, self.held - level, 0) for level in self.levels[2:4]]
        self.shape = course - trailing_mean(course, cycle)
        past = self.shape[: len(residuals)]
        energies = [np.maximum(trailing_mean(past**2, span), 0) for span in (cycle, 4 * cycle)]
        self.unit = np.sqrt(energies[1]) + 1e-3 * scale
        self.gains = [
            trailing_mean(self.held * past, span) / (energy + 0.1 * self.unit**2)
            for span, energy in zip((cycle, 4 * cycle), energies, strict=True)
        ]
        if by_year:
            odd = self.held - scipy.ndimage.uniform_filter1d(self.held, 2 * YEAR_MARGIN + 1)
            self.odd_days, self.odd_weeks = odd, scipy.ndimage.uniform_filter1d(odd, 7)

    @staticmethod
    def prior(steps: Ints, count: int) -> Floats:
        """Return weights (steps, count) before any evidence: residuals last, and the newest fades fastest."""
        weights = np.zeros((len(steps), count))
        weights[:, 0], weights[:, 1:4] = 0.5 / np.sqrt(steps.ravel()), (0.1, 0.3, 0.2)
        return weights

    def __call__(self, origins: Ints, steps: Ints) -> Floats:
        """Return the terms (..., terms) for origins and steps that broadcast to one shape."""
        targets, cycle, last = origins + steps, self.cycle, self.held[origins]

        def at(values: Floats, places: Ints, margin: int = 0) -> Floats:
            return np.where((places >= 0) & (places <= origins - margin), values.take(places, mode="clip"), 0)

        same_moment, shock = targets + steps // -cycle * cycle, last - self.levels[4][origins]
        shape, unit = self.shape[targets], self.unit[origins]
        terms = [
            *(level[origins] for level in self.levels[:4]),
            # A large shock fades at another rate than a small one, and a rise at another than a fall.
            np.clip(shock, -self.scale, self.scale),
            np.maximum(shock - self.scale, 0),
            at(self.departures[0], same_moment),
            sum(at(self.departures[0], same_moment - k * cycle) for k in range(1, 5)) / 4,
            at(self.departures[0], origins - cycle),
            # The cycle may swing more or less than usual, and do so with the level.
            *(gain[origins] * shape for gain in self.gains),
            self.levels[2][origins] * shape / unit,
            last * (shape - self.shape[origins]) / unit,
        ]
        if self.weekly:
            terms.append(at(self.departures[1], targets + steps // (-7 * cycle) * 7 * cycle))
        if self.by_year:
            terms += [at(self.odd_days, targets - lag, YEAR_MARGIN) for lag in YEAR_LAGS]
            terms.append(at(self.odd_weeks, targets - YEAR_LAGS[0], YEAR_MARGIN + 3))
        return np.stack(np.broadcast_arrays(*terms), axis=-1)
