"""A lower and an upper limit, and the chance of being outside either."""

from collections.abc import Callable
from math import inf, nextafter
from typing import NamedTuple

import numpy as np

from app.core.data.arrays import Floats, Mask


class Limits(NamedTuple):
    """An end with no limit is infinite. A value that equals a limit is within it."""

    lower: float
    upper: float

    @classmethod
    def of(cls, limit: "Limit") -> "Limits":
        return limit if isinstance(limit, Limits) else cls.between(None, limit)

    @classmethod
    def between(cls, lower: float | None, upper: float | None) -> "Limits":
        return cls(-inf if lower is None else lower, inf if upper is None else upper)

    def passed_by(self, values: Floats | float) -> Mask:
        """Return which values lie outside. NaN does not."""
        return np.asarray((values < self.lower) | (values > self.upper))

    def chance(self, above: Callable[[float], Floats]) -> Floats:
        """Return the chance of being outside, from a function that gives the chance of being above a number."""
        if self.lower == -inf:
            return above(self.upper)
        below = 1 - above(nextafter(self.lower, -inf))
        return below if self.upper == inf else np.minimum(below + above(self.upper), 1)


Limit = Limits | float | None
"""What `exceedance` refers to. A bare number is an upper limit."""
