"""Finding totals, and making forecasts add up."""

import numpy as np
import pytest

from app.core.ensemble.hierarchy import find_totals, reconciled


def alike(count, times=300, seed=0):
    """Positive series that share a daily cycle, as those of one fleet do."""
    rng = np.random.default_rng(seed)
    cycle = 2 + np.sin(2 * np.pi * np.arange(times) / 24)
    return rng.uniform(10, 100, (count, 1)) * (cycle + 0.05 * rng.standard_normal((count, times)))


def test_subtotals_are_found_through_rounding_and_gaps():
    parts = alike(6)
    values = np.vstack([parts[:5].sum(axis=0), parts, parts[:2].sum(axis=0), np.zeros(300)]).round(1)
    values[2, 50:60] = np.nan
    assert find_totals(values) == {0: [1, 2, 3, 4, 5], 7: [1, 2]}


def test_the_total_of_more_series_than_times_is_found():
    parts = alike(400, times=100)
    assert find_totals(np.vstack([parts, parts.sum(axis=0)])) == {400: list(range(400))}


def test_a_part_that_began_late_counts():
    parts = alike(4)
    parts[3, :-10] = np.nan
    assert find_totals(np.vstack([parts, np.nansum(parts, axis=0)])) == {4: [0, 1, 2, 3]}


@pytest.mark.parametrize("count", [3, 40, 400])
def test_series_that_are_only_alike_have_no_total(count):
    values = alike(count)
    assert find_totals(np.vstack([values, values[0], 2.5 * values[1], values[:2].mean(axis=0)])) == {}


def test_reconciling_is_weighted_least_squares():
    rng, totals = np.random.default_rng(0), {4: [0, 1], 5: [4, 2, 3]}
    values, spreads = rng.uniform(10, 20, (6, 3)), rng.uniform(1, 3, (6, 3))
    found = reconciled(values, spreads, totals, np.full((6, 3), -np.inf), np.full((6, 3), np.inf))
    summing = np.vstack([np.eye(4), [1, 1, 0, 0], [1, 1, 1, 1]])
    for step in range(3):
        parts = np.linalg.lstsq(summing / spreads[:, [step]], values[:, step] / spreads[:, step])[0]
        assert found[:, step] == pytest.approx(summing @ parts)


def test_a_part_stays_in_its_range_and_a_gap_frees_its_sum():
    values, ones = np.array([[1.0, 1.0], [20.0, np.nan], [9.0, 9.0]]), np.ones((3, 2))
    found = reconciled(values, ones, {2: [0, 1]}, 0 * ones, np.inf * ones)
    assert found[:, 0] == pytest.approx([0, 14.5, 14.5])
    np.testing.assert_array_equal(found[:, 1], values[:, 1])
