"""Nearest neighbours in time: how a series went on from the earlier moments that were most like this one."""

import numpy as np

from app.core.compiled.jit import compiled, njit_no_alloc
from app.core.data.arrays import Floats, Ints

LEVEL_SHARE, NEGLIGIBLE = 0.3, 0.003
"""How much a difference of level counts beside one of shape; and the weight, beside the best's, not worth a look."""


@njit_no_alloc
def _compare(past: Floats, known: Floats, now: int, then: int, stride: int, weights: Floats) -> tuple[float, float]:
    """Return the squared distance between the stretches up to two times, and the difference of their levels."""
    total = mean = square = 0.0
    for lag in range(len(weights)):
        a, b = np.uint64(now - lag * stride), np.uint64(then - lag * stride)
        weight, gap = weights[lag] * known[a] * known[b], past[a] - past[b]
        total, mean, square = total + weight, mean + weight * gap, square + weight * gap * gap
    if total < 0.5:
        return -1.0, 0.0
    mean /= total
    return max(square / total - (1 - LEVEL_SHARE) * mean * mean, 0.0) + 1e-12, mean


@compiled
def continuations(
    origins: Ints,
    out: Floats,
    steps: Ints,
    z: Floats,
    past: Floats,
    kinds: Ints,
    offsets: Ints,
    distances: Ints,
    recency: Floats,
    stride: int,
    weights: Floats,
    likeness: Floats,
    fading: Floats,
) -> None:
    """Fill `out` (origins, steps, 2) with the weighted mean and standard deviation of what followed like moments.

    Those lie `distances` before an origin, by the local clock, and are compared on every `stride`th value of `past`
    with `weights` that sum to 1. `likeness` is between kinds of day. `fading` (2, steps) says how much is left at each
    step of the difference in level, and of the further difference in the newest value. Unknown is NaN.
    """
    known, filled = np.where(np.isnan(past), 0.0, 1.0), np.where(np.isnan(past), 0.0, past)
    back, (says, levels, shocks) = np.empty(len(distances), np.int64), np.empty((3, len(distances)))
    for i, now in enumerate(origins):
        count, most = 0, 0.0
        for k, distance in enumerate(distances):
            then = now - distance + offsets[now] - offsets[max(now - distance, 0)]
            if then < (len(weights) - 1) * stride or then >= now:
                continue
            gap, level = _compare(filled, known, now, then, stride, weights)
            say = recency[k] / gap**2
            if gap > 0 and say > NEGLIGIBLE * most:
                shock = z[now] - z[then] - level
                back[count], says[count], levels[count] = distance, say, level
                shocks[count], most, count = 0.0 if np.isnan(shock) else shock, max(most, say), count + 1
        for s, step in enumerate(steps):
            target, total, squares, mean, square = now + step, 0.0, 0.0, 0.0, 0.0
            for k in range(count):
                then = target - back[k] + offsets[target] - offsets[max(target - back[k], 0)]
                if not 0 <= then <= now or np.isnan(z[then]):
                    continue
                weight = says[k] / most * likeness[kinds[target], kinds[then]]
                value = z[then] + levels[k] * fading[0, s] + shocks[k] * fading[1, s]
                total, squares = total + weight, squares + weight * weight
                mean, square = mean + weight * value, square + weight * value * value
            out[i, s, 0] = mean / total
            out[i, s, 1] = np.sqrt(max(square / total - (mean / total) ** 2, 0.0) / max(1 - squares / total**2, 0.05))
