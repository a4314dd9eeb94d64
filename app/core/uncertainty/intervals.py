"""Get from an interval back to the distribution that it came from."""

import numpy as np

from app.core.data.arrays import Floats
from app.core.uncertainty.conformal import ConformalQuantiles


def spread_of(value: Floats, lower: Floats, upper: Floats, quantiles: ConformalQuantiles, level: float) -> Floats:
    """Return the spreads that gave these intervals. The wider side counts, since the other may have been cut off."""
    low, high = quantiles.bounds(level)
    return np.maximum(np.maximum((upper - value) / high, (lower - value) / low), 1e-300)
