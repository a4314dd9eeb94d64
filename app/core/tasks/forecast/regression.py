"""An expert that keeps learning: a regression on the calendar and the features, and a forecast of its residuals.

It is fitted anew every few periods on the values up to then, so it needs no retraining to learn a first weekend or a
first heat wave. How far each group of columns is shrunk follows from the evidence (MacKay, 1992), which switches off
those that a series has no use for. The residuals are forecast directly, with weights of their own for each step.
"""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from app.core.compiled import threads
from app.core.data.arrays import Floats, Ints
from app.core.data.frame import DAY
from app.core.data.periods import YEAR
from app.core.evaluation.explanations import spaced
from app.core.serialization.codec import serializable
from app.core.tasks.forecast.regression_inputs import RegressionInputs
from app.core.tasks.forecast.residual_terms import YEAR_LAGS, YEAR_MARGIN, ResidualTerms, trailing_mean
from app.core.tasks.forecast.series import SeriesWindow

FEWEST, MOST_PAIRS, REMEMBERED_FITS = 12, 2000, 256
OVERLAP = 1.5
"""Neighbouring residuals are alike, so it takes this many to be worth one."""
PRIOR_PAIRS, LEAST_YEARS = 10, 1.3


@serializable("regression_fit")
@dataclass(frozen=True)
class _Fit:
    yearly: bool
    coefficients: Floats
    intercept: float
    scale: float
    """The size of a usual residual."""
    bounds: Floats
    """The lowest and the highest of the transformed values that it saw."""
    weights: Floats
    """(tracked steps, terms), with the spread of the errors as one more column."""


@serializable("regression", lambda fields: fields | {"anchor": 0, "stored_fits": {}})
@dataclass(frozen=True)
class Regression:
    inputs: RegressionInputs
    root: bool
    """Whether it works on the square root of the target plus `shift`."""
    shift: float
    half_life: int
    """In periods: the age at which a value counts half."""
    interval: int
    """The periods from one fit to the next."""
    tracked_steps: Ints
    unsettled: int
    """The newest periods, whose values are not final. It forecasts from before them."""
    anchor: int
    """A period at which it is fitted: the newest at tuning, so that the first forecasts rest on all the values."""
    stored_fits: dict[str, _Fit] = field(default_factory=dict)
    """By the hash of the values that they saw. They only spare work."""

    @property
    def memory(self) -> int:
        """The periods before an origin that its forecast depends on."""
        return 3 * self.half_life + self.interval + self.unsettled

    @property
    def _span(self) -> int:
        return round(self.inputs.cycle) if self.inputs.cycle >= 2 else 7

    @cached_property
    def _fits(self) -> dict[str, _Fit]:
        return dict(self.stored_fits)

    def ready_for(self, window: SeriesWindow, origin: int) -> "Regression":
        """Return this one with the fit that a forecast from this origin takes."""
        fresh = replace(self, stored_fits={})
        fresh._fitted(window, origin - self.unsettled)
        return replace(self, stored_fits=fresh._fits)

    def predict(self, window: SeriesWindow, origins: Ints, steps: Ints) -> Floats:
        """Return the forecasts (origins, steps) from rising origins. They are NaN where there is too little past."""
        origins, steps = origins - self.unsettled, steps + self.unsettled
        groups = np.split(origins, np.flatnonzero(np.diff((origins - self.anchor) // self.interval)) + 1)
        return np.concatenate(threads.each(lambda own: self._predict(window, own, steps), groups))

    def _predict(self, window: SeriesWindow, origins: Ints, steps: Ints) -> Floats:
        """Predict from origins that share a fit."""
        if (found_fit := self._fitted(window, int(origins[0]))) is None:
            return np.full((len(origins), len(steps)), np.nan)
        fit, first, end = found_fit
        back = YEAR_LAGS[-1] + YEAR_MARGIN if self._by_year(fit.yearly) else 16 * self._span
        own = window.between(max(first, end - back), int(origins[-1] + steps[-1]) + 1)
        course = self.inputs.columns(own, end, fit.yearly)[0] @ fit.coefficients + fit.intercept
        z, at = self._transformed(own.values[: origins[-1] + 1 - own.first]), origins[:, None] - own.first
        terms = self._terms(z - course[: len(z)], course, fit.scale, fit.yearly)(at, steps)
        known_steps = np.log(self.tracked_steps + self.unsettled)
        *weights, spread = (np.interp(np.log(steps), known_steps, column) for column in fit.weights.T)
        found = course[at + steps] + np.einsum("osk,ks->os", terms, weights)
        low = np.fmin.accumulate(np.append(fit.bounds[0], z))[at + 1]
        high = np.fmax.accumulate(np.append(fit.bounds[1], z))[at + 1]
        found = np.clip(found, 2 * low - high, 2 * high - low)
        # The square of a mean root falls short of the mean.
        return np.asarray(np.square(np.maximum(found, 0)) + spread**2 / 2 - self.shift if self.root else found)

    def _fitted(self, window: SeriesWindow, origin: int) -> tuple[_Fit, int, int] | None:
        """Return the fit that stands at an origin, and the first and last period that it saw; None with too few."""
        end = origin - (origin - self.anchor) % self.interval
        if len(valued := window.valued(end + 1 - 3 * self.half_life, end + 1)) < FEWEST:
            return None
        past = window.between(int(valued[0]), end + 1)
        parts = np.array([past.first]), past.values, past.known, past.calendar
        key = hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()
        if (fit := self._fits.get(key)) is None:
            if len(self._fits) >= REMEMBERED_FITS:
                self._fits.clear()
            fit = self._fits[key] = self._fit(past)
        return fit, past.first, end

    def _fit(self, past: SeriesWindow) -> _Fit:
        z, period = self._transformed(past.values), self.inputs.period
        known, recency = ~np.isnan(z), 0.5 ** (np.arange(len(z))[::-1] / self.half_life)
        yearly = len(z) * period >= LEAST_YEARS * YEAR and abs(self.inputs.cycle * period / YEAR - 1) > 0.05
        x, groups = self.inputs.columns(past, past.stop - 1, yearly)
        coefficients = _regress(x[known], z[known], groups, recency[known], max(self._span, 7))
        intercept = float(np.average((z - x @ coefficients)[known], weights=recency[known]))
        course = x @ coefficients + intercept
        residuals = z - course
        changes = residuals[known] - trailing_mean(residuals[known], 2 * self._span)
        scale = 2 * float(np.median(np.abs(changes))) + 1e-9 * (1 + abs(intercept))
        steps, targets = np.minimum(self.tracked_steps + self.unsettled, len(z) // 2)[:, None], np.flatnonzero(known)
        targets = targets[spaced(len(targets), MOST_PAIRS)]
        terms = self._terms(residuals, course, scale, yearly)(np.maximum(targets - steps, 0), steps)
        weights = _weigh(terms, residuals[targets], recency[targets] * (targets >= steps), steps, scale)
        return _Fit(yearly, coefficients, intercept, scale, np.array([np.nanmin(z), np.nanmax(z)]), weights)

    def _by_year(self, yearly: bool) -> bool:
        return yearly and self.inputs.period == DAY

    def _terms(self, residuals: Floats, course: Floats, scale: float, yearly: bool) -> ResidualTerms:
        weekly = self.inputs.cycle > 1 and self.inputs.cycle * self.inputs.period == DAY
        return ResidualTerms(residuals, course, self._span, weekly, scale, self._by_year(yearly))

    def _transformed(self, values: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(values, 0) + self.shift) if self.root else values)


def _huber(residuals: Floats, scale: Floats | float) -> Floats:
    """Return weights under which a residual past `scale` counts by its size, not by its square (Huber, 1964)."""
    return np.asarray(scale / np.maximum(np.abs(residuals), scale))


def _regress(x: Floats, z: Floats, groups: Ints, recency: Floats, span: int) -> Floats:
    """Return the coefficients (columns,) of a robust ridge regression, with a penalty for each group of columns.

    Most of the mean of the `span` rows before each row is taken off both sides, so a level that wanders misleads none.
    """
    if (unit := z.std()) <= 1e-12 * abs(z.mean()):
        return np.zeros(x.shape[1])
    rows = np.column_stack([x, z / unit])
    rows -= recency @ rows / recency.sum()
    rows, recency = rows[1:] - 0.85 * trailing_mean(rows, span)[:-1], recency[1:]
    variances, noise, weights = np.ones(groups[-1] + 1), 0.1, recency
    for _ in range(2):
        weighted = rows * np.sqrt(weights)[:, None]
        products = weighted.T @ weighted
        for _ in range(3):
            precision = products[:-1, :-1] / (OVERLAP * noise)
            np.fill_diagonal(precision, precision.diagonal() + 1 / variances[groups])
            root = lapack.dtrtri(lapack.dpotrf(precision.T, overwrite_a=True)[0], overwrite_c=True)[0]
            coefficients = root @ (products[:-1, -1] @ root) / (OVERLAP * noise)
            determined = np.clip(1 - np.einsum("ij,ij->i", root, root) / variances[groups], 0, 1)
            variances = np.minimum(
                (np.bincount(groups, coefficients**2) + 1e-4) / (np.bincount(groups, determined) + 0.1), 10
            )
            residuals = rows[:, -1] - rows[:, :-1] @ coefficients
            noise = max(weights @ residuals**2 / max(recency.sum() - determined.sum(), 0.2 * recency.sum()), 1e-6)
        weights = recency * _huber(residuals, np.sqrt(noise))
    return np.asarray(coefficients * unit)


def _weigh(terms: Floats, targets: Floats, recency: Floats, steps: Ints, scale: float) -> Floats:
    """Return for each step the weights of its terms, shrunk to their prior, and then the errors' spread.

    `terms` is (steps, pairs, terms), `targets` (pairs,), `recency` (steps, pairs) and `steps` (steps, 1).
    """
    prior, weights, total = ResidualTerms.prior(steps, terms.shape[2]), recency, recency.sum(axis=1, keepdims=True)
    size = PRIOR_PAIRS * np.sqrt(steps) * (recency @ targets[:, None] ** 2 / total + 1e-6 * scale**2)
    penalty, unexplained = size[..., None] * np.eye(terms.shape[2]), targets[:, None] - terms @ prior[..., None]
    for _ in range(2):
        weighted = (terms * weights[..., None]).swapaxes(1, 2)
        change = np.linalg.solve(weighted @ terms + penalty, weighted @ unexplained)
        errors = (unexplained - terms @ change)[..., 0]
        usual = (recency * np.abs(errors)).sum(axis=1, keepdims=True) / total
        weights = recency * _huber(errors, 1.25 * usual + 1e-6 * scale)
    return np.hstack([prior + change[..., 0], np.sqrt((weights * errors**2).sum(axis=1, keepdims=True) / total)])
