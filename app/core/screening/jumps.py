"""Jumps in how a series deviates from earlier seasons. Each row of an array is set against one such season."""

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats
from app.core.screening.levels import LevelChange


def row_means(rows: Floats) -> Floats:
    """Return the mean (rows, 1) of the known values in each row; NaN for none."""
    counts = np.count_nonzero(~np.isnan(rows), axis=1)
    return np.asarray(np.nansum(rows, axis=1) / np.where(counts > 0, counts, np.nan))[:, None]


def row_medians(rows: Floats) -> Floats:
    """Return the median (rows, 1) of the known values in each row; NaN for none."""
    ranked, counts = np.sort(rows, axis=1), np.count_nonzero(~np.isnan(rows), axis=1)[:, None]
    if not rows.shape[1]:
        return np.full((len(rows), 1), np.nan)
    return np.asarray(np.take_along_axis(ranked, np.hstack([(counts - 1) // 2, counts // 2]), 1).mean(1, keepdims=True))


@compiled
def jumps_of(deviations: Floats, run: int) -> Floats:
    """Return, for deviations (rows, values), the mean of the `run` up to each less that of 3 × `run` before those.

    It is NaN where half the values of either part are.
    """
    size = deviations.shape[1]
    jumps, sums, counts = np.empty(deviations.shape), np.zeros(size + 4 * run), np.zeros(size + 4 * run)
    for row in range(len(deviations)):
        for t in range(size):
            known, middle, end = not np.isnan(deviations[row, t]), t + 3 * run, t + 4 * run
            sums[end], counts[end] = sums[end - 1] + (deviations[row, t] if known else 0.0), counts[end - 1] + known
            newer, older = counts[end] - counts[middle], counts[middle] - counts[t]
            jump = (sums[end] - sums[middle]) / newer - (sums[middle] - sums[t]) / older
            jumps[row, t] = jump if 2 * newer > run and 2 * older > 3 * run else np.nan
    return jumps


@compiled
def _middle(a: float, b: float, c: float, neutral: float) -> float:
    """Return the median of three, with `neutral` for one that is missing; failing that, the first that is known."""
    missing = np.isnan(a) + np.isnan(b) + np.isnan(c)
    if missing > 1 or (missing and np.isnan(neutral)):
        return a if not np.isnan(a) else b if not np.isnan(b) else c
    a, b, c = neutral if np.isnan(a) else a, neutral if np.isnan(b) else b, neutral if np.isnan(c) else c
    return max(min(a, b), min(max(a, b), c))


@compiled
def agreed(rows: Floats, neutral: float) -> Floats:
    """Return the median of the first three rows, so that no one season misleads; where they have none, of the next.

    `neutral` stands in for one of three that is missing. Failing that, the first that is known counts.
    """
    found = rows[0].copy()
    for first in range(0, len(rows) - 2, 3):
        for t in range(len(found)):
            if first == 0 or np.isnan(found[t]):
                found[t] = _middle(rows[first, t], rows[first + 1, t], rows[first + 2, t], neutral)
    return np.asarray(found)


def way_back(expected: Floats, actual: Floats, change: LevelChange, noise: float) -> tuple[int, int] | None:
    """Return where values go back to the expected ones, and where that becomes clear, by Page's CUSUM (1954)."""
    evidence = np.cumsum(np.square(actual - change(expected)) - np.square(actual - expected))
    evidence = np.append(0, evidence)
    if not len(clear := np.flatnonzero(evidence - np.minimum.accumulate(evidence) > 16 * noise**2)):
        return None
    return int(evidence[: clear[0]].argmin()), int(clear[0]) - 1
