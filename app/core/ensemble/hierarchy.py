"""Series that add up to others: how to find them, and how to make their forecasts add up too."""

from collections.abc import Mapping, Sequence

import numpy as np

from app.core.data.arrays import Floats, Mask

FEWEST_ROWS = 24
TOLERANCE = 0.01
"""How far a total may typically be from the sum of its parts, in its own standard deviations. This allows rounding."""


def find_totals(values: Floats) -> dict[int, list[int]]:
    """Return, for each of the series (series, times) that is the sum of two or more others, those others.

    The sum of all the rest is always found. Subtotals are found where there are at least twice as many times as
    series, and each total is then given by the smallest parts.
    """
    values = np.where(np.isfinite(values).cumsum(axis=1) == 0, 0, values)  # A part adds nothing before it begins.
    usable = np.flatnonzero((np.isfinite(values).mean(axis=1) > 0.5) & (np.nan_to_num(values) != 0).any(axis=1))
    whole = values[usable][:, np.isfinite(values[usable]).all(axis=0)]
    if len(usable) < 3 or whole.shape[1] < FEWEST_ROWS:
        return {}
    found = _sums_of_smaller(whole) if whole.shape[1] >= 2 * len(whole) else {}
    if not found and len(rest := np.flatnonzero(_agree(whole, whole.sum(axis=0) - whole))) == 1:
        found = {int(rest[0]): [k for k in range(len(whole)) if k != rest[0]]}
    return {int(usable[total]): usable[parts].tolist() for total, parts in found.items()}


def _agree(total: Floats, summed: Floats) -> Mask:
    return np.asarray(np.quantile(np.abs(total - summed), 0.95, axis=-1) < TOLERANCE * total.std(axis=-1))


def _sums_of_smaller(values: Floats) -> dict[int, list[int]]:
    """Regress each series that the smaller ones explain on those, and keep the fits whose weights are all 0 or 1."""
    order = np.argsort(np.abs(values).mean(axis=1), kind="stable")
    unexplained = np.abs(np.diag(np.linalg.qr(values[order].T, mode="r"))) / np.sqrt(values.shape[1])
    explained, found = unexplained < TOLERANCE * values[order].std(axis=1), {}
    for place in np.flatnonzero(explained):
        total, smaller = int(order[place]), [k for k in order[:place].tolist() if k not in found]
        weights = np.linalg.lstsq(values[smaller].T, values[total])[0]
        parts = sorted(k for k, weight in zip(smaller, weights, strict=True) if weight > 0.5)
        if len(parts) > 1 and _agree(values[total], values[parts].sum(axis=0)):
            found[total] = parts
    return found


def reconciled(
    values: Floats, spreads: Floats, totals: Mapping[int, Sequence[int]], low: Floats, high: Floats
) -> Floats:
    """Return the nearest forecasts (series, steps) at which each total is the sum of its parts.

    This is weighted least squares (Hyndman, Lee and Wang, 2016), so a forecast moves with the square of its spread.
    One that would leave its bounds `low` and `high` is held there, and the others make up for it.
    At a step where a total or one of its parts is NaN, that sum is not enforced.
    """
    sums = np.zeros((len(totals), len(values)))
    for row, (total, parts) in enumerate(totals.items()):
        sums[row, list(parts)], sums[row, total] = 1, -1
    result = values.copy()
    for step in range(values.shape[1]):
        known = np.isfinite(values[:, step])
        if len(rules := sums[~sums[:, ~known].any(axis=1)][:, known]):
            at = known, step
            result[at] = _projected(values[at], spreads[at], rules, low[at], high[at])
    return result


def _projected(value: Floats, spread: Floats, rules: Floats, low: Floats, high: Floats) -> Floats:
    """Return the nearest point within the bounds at which `rules @ point` is zero."""
    value, spread = value.copy(), np.maximum(spread, 1e-3 * spread.max() or 1.0)
    while True:
        moved = value - spread * np.linalg.lstsq(rules * spread, rules @ value)[0]
        if not (outside := ((moved < low) | (moved > high)) & (spread > 0)).any():
            return np.asarray(moved)
        value[outside], spread[outside] = np.clip(moved, low, high)[outside], 0
