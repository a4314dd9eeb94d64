"""Jumps in how a series deviates from earlier seasons. Each row of an array is set against one such season."""

import numpy as np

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


def jumps_of(deviations: Floats, run: int) -> Floats:
    """Return, for deviations (rows, values), the mean of the `run` up to each less that of 3 × `run` before those.

    It is NaN where half the values of either part are.
    """
    sums, counts = (
        np.cumsum(np.hstack([np.zeros((len(own), 4 * run)), own]), axis=1)
        for own in (np.nan_to_num(deviations), ~np.isnan(deviations))
    )

    def mean(older: int, newer: int) -> Floats:
        ends = (slice(4 * run - back, sums.shape[1] - back) for back in (newer, older))
        (total, count), (earlier, fewer) = ((sums[:, end], counts[:, end]) for end in ends)
        return np.asarray((total - earlier) / np.where(2 * (count - fewer) > older - newer, count - fewer, np.nan))

    return mean(run, 0) - mean(4 * run, run)


def agreed(rows: Floats, neutral: float = np.nan) -> Floats:
    """Return the median of the first three rows, so that no one season misleads; where they have none, of the next.

    `neutral` stands in for one of three that is missing. Failing that, the first that is known counts.
    """
    if len(rows) == 1:
        return np.asarray(rows[0])
    a, b, c = np.where(np.isnan(rows[:3]), np.where(np.isnan(rows[:3]).sum(axis=0) == 1, neutral, np.nan), rows[:3])
    found = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    for fallback in (*rows[:3], *([agreed(rows[3:], neutral)] if len(rows) > 3 else ())):
        found = np.where(np.isnan(found), fallback, found)
    return np.asarray(found)


def way_back(expected: Floats, actual: Floats, change: LevelChange, noise: float) -> tuple[int, int] | None:
    """Return where values go back to the expected ones, and where that becomes clear, by Page's CUSUM (1954)."""
    evidence = np.cumsum(np.square(actual - change(expected)) - np.square(actual - expected))
    evidence = np.append(0, evidence)
    if not len(clear := np.flatnonzero(evidence - np.minimum.accumulate(evidence) > 16 * noise**2)):
        return None
    return int(evidence[: clear[0]].argmin()), int(clear[0]) - 1
