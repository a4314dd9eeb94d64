"""The similar-day expert against a plain reference, and what it adds to a forecast."""

from dataclasses import replace

import numpy as np
import pytest

from app.core.compiled import similar_days
from app.core.data.frame import DAY
from app.core.data.periods import HOUR
from tests.core.series import ahead, noisy, traffic, tune


def test_the_loop_is_a_weighted_mean_of_what_followed_like_moments():
    rng, steps, distances = np.random.default_rng(0), np.array([1, 5, 14]), 12 * np.arange(1, 9)
    z, kinds = 5 * np.sin(np.arange(170) * np.pi / 6) + rng.normal(size=170), rng.integers(0, 2, 170)
    z[[100, 137]] = np.nan
    weights, likeness, fading = np.full(10, 0.1), np.array([[1, 0.2], [0.2, 1]]), rng.random((2, 3))
    recency, now, found = 1 / np.arange(1, 9), 150, np.empty((1, 3, 2))
    shared = z, z, kinds, np.zeros(170, int), distances, recency, 1, weights, likeness, fading
    similar_days.continuations(np.array([now]), found, steps, *shared)

    gaps = z[now - np.arange(10)] - z[now - distances[:, None] - np.arange(10)]
    level = np.nanmean(gaps, axis=1)
    says = recency / (np.nanvar(gaps, axis=1) + similar_days.LEVEL_SHARE * level**2) ** 2
    for k, step in enumerate(steps):
        then = now + step - distances
        values = z[then] + level * fading[0, k] + np.nan_to_num(gaps[:, 0] - level) * fading[1, k]
        usable = (then <= now) & ~np.isnan(values)
        own = (says * likeness[kinds[now + step], kinds[then]])[usable]
        expected = np.average(values[usable], weights=own), np.cov(values[usable], aweights=own) ** 0.5
        assert found[0, k] == pytest.approx(expected)


def test_intervals_are_wide_only_at_the_hours_that_are_hard_to_foresee():
    frame = noisy(traffic, 6 * 168, noise=1.0)
    unsteady = lambda times: np.isin(times % DAY // HOUR, [11, 12, 13])  # noqa: E731
    shocks = np.random.default_rng(3).normal(0, 8, len(frame)) * unsteady(frame.times)
    frame = replace(frame, columns={"y": frame.columns["y"] + shocks})
    answer = ahead(tune(frame).model, frame)
    widths = answer.upper - answer.lower
    assert widths[unsteady(answer.times)].mean() > 1.7 * widths[~unsteady(answer.times)].mean()


def test_a_gradual_collapse_is_followed_better_than_by_repeating_last_week():
    def course(times):
        days = (times - times[0]) / DAY
        return 40 * traffic(times) * np.interp(days, [500, 515, 560, 600], [1, 0.2, 0.25, 0.5])

    frame = noisy(course, 600, DAY, noise=40.0)
    model, y, errors = tune(frame.take(slice(480)), 7).model, frame.columns["y"], []
    for rows in range(500, 590, 3):
        truth = y[rows : rows + 7]
        errors.append([ahead(model, frame.take(slice(rows))).value - truth, y[rows - 7 : rows] - truth])
    ours, last_week = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert ours < 0.9 * last_week
