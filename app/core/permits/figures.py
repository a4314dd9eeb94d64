"""A permit's figure: of the results so far, and of those together with each possible rest of the period."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.permits.permit import Permit

LINEAR = ("mean", "geometric_mean", "sum", "total")
"""The statistics to which each result adds its own part."""
DIGITS = 12
"""Figures are rounded to so many, or a mean that equals its limit could pass it by the error of a sum."""


@dataclass(frozen=True)
class Figure:
    """The statistic of one window. Its samples are the `known` ones, and then those that are still unknown."""

    permit: Permit
    known: Floats
    weights: Floats
    """For each unknown sample, how many it stands for."""
    groups: Ints | None = None
    """For all samples, a rising number of the hour, day or week over which they are averaged first."""
    days: float = 1.0
    """For a `total`, how long the plant runs."""

    def of(self, unknown: Floats) -> Floats:
        """Return the figure (paths,) with these values of the unknown samples (samples, paths). NaN with no sample."""
        statistic, paths = self.permit.statistic, unknown.shape[1]
        if not len(self.known) + len(unknown):
            return np.full(paths, np.nan)
        fixed, values, weights = self._averaged(unknown)
        if statistic == "geometric_mean":
            fixed, values = _logarithm(fixed), _logarithm(values)
        if statistic in LINEAR:
            found = (fixed.sum() + weights @ values) / (1 if statistic == "sum" else len(fixed) + weights.sum())
            found = np.exp(found) if statistic == "geometric_mean" else found * self.days
        elif statistic == "count":
            found = np.rint(self.settled_outside + weights @ self.permit.limits.passed_by(values))
        elif statistic == "max":
            found = values.max(axis=0, initial=fixed.max(initial=-np.inf))
        elif statistic == "min":
            found = values.min(axis=0, initial=fixed.min(initial=np.inf))
        else:
            found = self._percentile(fixed, values, weights)
        return _rounded(found)

    def at(self, value: float) -> float:
        """Return the figure if every unknown sample has this value."""
        return float(self.of(np.full((len(self.weights), 1), value, float))[0])

    @cached_property
    def so_far(self) -> float:
        """The figure of the known samples alone."""
        groups = None if self.groups is None else self.groups[: len(self.known)]
        share = (
            len(self.known) / max(1, len(self.known) + self.weights.sum()) if self.permit.statistic == "total" else 1
        )
        return Figure(self.permit, self.known, np.empty(0), groups, self.days * share).at(0)

    @cached_property
    def settled_outside(self) -> int:
        """How many of the values that no further result can change are outside the limits."""
        return int(self.permit.limits.passed_by(_rounded(self._averaged(np.empty((len(self.weights), 0)))[0])).sum())

    def needed_for(self, limit: float) -> float:
        """Return the value at which the unknown samples would bring a mean, a sum or a total just to the limit.

        It is NaN for other statistics, and with no unknown sample.
        """
        if self.permit.statistic not in LINEAR or not len(self.weights):
            return np.nan
        if self.permit.statistic != "geometric_mean":
            unit = abs(limit) or 1.0
            return unit * (limit - self.at(0)) / (self.at(unit) - self.at(0))
        if limit <= 0:
            return np.nan
        low, high = np.log(limit) + np.array([-30.0, 30.0])  # After averaging, it is not even linear in logarithms.
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (middle, high) if self.at(np.exp(middle)) < limit else (low, middle)
        return float(np.exp(middle))

    def _averaged(self, unknown: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values that are settled, those that are not (values, paths), and the weights of those."""
        if self.groups is None:
            return self.known, unknown, self.weights
        labels, groups = np.unique(self.groups, return_inverse=True)
        own, later = groups[: len(self.known)], groups[len(self.known) :]
        counts = np.bincount(groups, np.append(np.ones(len(own)), self.weights))
        sums = np.bincount(own, self.known, len(labels))
        unsettled, starts = np.unique(later, return_index=True)
        added = np.add.reduceat(unknown * self.weights[:, None], starts) if len(starts) else unknown
        means = (sums[unsettled, None] + added) / counts[unsettled, None]
        return np.delete(sums / counts, unsettled), means, np.ones(len(unsettled))

    def _percentile(self, fixed: Floats, values: Floats, weights: Floats) -> Floats:
        """Return the percentile by nearest rank: the least value that at least this share does not exceed."""
        assert self.permit.percentile is not None
        fixed, weight = np.sort(fixed), float(weights.mean()) if len(weights) else 0.0
        rank = max(1, ceil(round(self.permit.percentile / 100 * (len(fixed) + weights.sum()), 6)))
        # If the `j` least of the unknown lie up to the rank, the known ones must fill the rest of it.
        lacking = np.clip(rank - np.rint(np.arange(len(values) + 1) * weight).astype(int), 0, len(fixed) + 1)
        known = np.concatenate([[-np.inf], fixed, [np.inf]])[lacking]
        least = np.vstack([np.full(values.shape[1], -np.inf), np.sort(values, axis=0)])
        return np.asarray(np.maximum(least, known[:, None]).min(axis=0))


def _logarithm(values: Floats) -> Floats:
    """A count of zero is taken as 1, as labs are told to for the geometric mean of bacteria."""
    return np.log(np.where(values > 0, values, 1.0))


def _rounded(values: Floats) -> Floats:
    scale = 10.0 ** (DIGITS - np.ceil(np.log10(np.clip(np.abs(values), 1e-10, 1e250))))
    return np.asarray(np.rint(values * scale) / scale)
