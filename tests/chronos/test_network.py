"""Our Chronos-2 against its makers', on the real weights; and its loops against NumPy."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from app.core.chronos.layers import Dense, Rectified
from benchmarks.chronos import published_folder
from benchmarks.harness import Bench


@pytest.mark.parametrize(("rows", "inputs"), [(1, 48), (7, 768), (133, 3072)])
def test_the_layers_multiply_as_numpy_does(rows, inputs):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(rows, inputs)).astype("f"), rng.normal(size=(96, inputs)).astype("f")
    assert Dense.of(weights)(x) == pytest.approx(x @ weights.T, abs=3e-3 * np.sqrt(inputs))
    assert Rectified.of(weights)(x) == pytest.approx(np.maximum(x, 0) @ weights.T, abs=1e-3)


def test_no_sum_overflows_however_alike_or_lopsided_the_rows():
    x = np.vstack([np.ones(3072), -np.ones(3072), 1e5 * np.eye(1, 3072)[0], np.zeros(3072)] * 4).astype("f")
    assert Dense.of(x)(x) == pytest.approx(x @ x.T, rel=2e-3, abs=1e-6)


def examples():
    """Pairs of past and future: short, long with gaps, skewed counts over many steps, flat, and with covariates."""
    rng, hours = np.random.default_rng(0), np.arange(2300)
    wave, heat = 50 + 10 * np.sin(hours * 2 * np.pi / 24) + rng.normal(size=2300), rng.normal(size=2300).cumsum()
    gappy = np.where((hours % 700 < 50) | (hours % 13 == 0), np.nan, wave)
    offer = np.where(hours < 40, np.nan, hours % 90 < 20)
    groups = [([wave], 5, 3), ([gappy], 2100, 24), ([rng.poisson(np.exp(wave / 10 - 4))], 500, 300)]
    groups += [([np.zeros(2300)], 64, 4), ([wave + heat + 9 * np.nan_to_num(offer), heat, offer], 333, 20)]
    for rows, known, steps in groups:
        future = np.array(rows, float)[:, known : known + steps]
        future[0] = np.nan
        yield np.array(rows, float)[:, :known], future


@pytest.mark.timeout(900)
def test_the_quantiles_are_those_of_chronos_forecasting(network, tmp_path):
    if not os.environ.get("CI") and not Path(sys.prefix, "peers", "chronos").exists():
        pytest.skip("installs torch in an environment of its own: set CI=true, or run `make bench NAMES=pretrained`")
    np.savez(file := tmp_path / "examples.npz", *(array for pair in examples() for array in pair))
    found = Bench(True, tmp_path).call(
        "peers.chronos:quantiles", "chronos", folder=published_folder(tmp_path), file=file
    )
    for (past, future), theirs in zip(examples(), map(np.array, found), strict=True):
        # The unit is the width of the 90% interval, or the scale that the network gives a flat series.
        gaps = np.abs(network.quantiles(past, future) - theirs) / np.maximum(theirs[:, [-2]] - theirs[:, [1]], 1e-5)
        assert gaps.max() < 0.01
        assert gaps.mean() < 0.001


@pytest.mark.parametrize("group", [1, 2])
def test_forecasts_that_share_a_batch_have_no_effect_on_each_other(network, group):
    series = np.random.default_rng(0).normal(size=(3, group, 60)).cumsum(axis=2) * [[[1]], [[50]], [[0.1]]]
    series[1, 0, :20] = series[:, 0, 50:] = np.nan
    alone = [network.quantiles(own[:, :50], own[:, 50:]) for own in series]
    assert network.quantiles(series[..., :50], series[..., 50:]) == pytest.approx(np.array(alone), rel=1e-4, abs=1e-5)
