"""A Kalman filter for results at any times: a constant, a slow and a fast swing, and noise.

A hypothesis is a row of four numbers: the time constants of the two swings, and their shares of the variance. The rest
of a variance of 1 is noise. A state is a (4, 3) array: the covariance of the three parts, and then their means.
"""

import numpy as np

from app.core.compiled.jit import njit_fastmath, njit_no_alloc
from app.core.data.arrays import Floats

MEAN = 3
CONSTANT_VARIANCE = 4.0


@njit_no_alloc
def _advance(state: Floats, hypothesis: Floats, kept: Floats, gain: Floats) -> float:
    """Move the covariance on to the next result and past it. Fill `gain`, and return that result's variance."""
    for i in range(3):
        for j in range(3):
            state[i, j] *= kept[i] * kept[j]
    for i in (1, 2):
        state[i, i] += hypothesis[1 + i] * (1 - kept[i] ** 2)
    for i in range(3):
        gain[i] = state[i, 0] + state[i, 1] + state[i, 2]
    variance = gain[0] + gain[1] + gain[2] + 1 - hypothesis[2] - hypothesis[3]
    gain /= variance
    for i in range(3):
        for j in range(3):
            state[i, j] -= gain[i] * gain[j] * variance
    return variance  # type: ignore[no-any-return]


@njit_no_alloc
def _fade(hypothesis: Floats, gap: float, kept: Floats) -> None:
    kept[0], kept[1], kept[2] = 1.0, np.exp(-gap / hypothesis[0]), np.exp(-gap / hypothesis[1])


@njit_fastmath
def filtered(hypotheses: Floats, gaps: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Run the filter of each hypothesis over results, each `gaps` after the one before.

    Return the last states (hypotheses, 4, 3), and each result's surprise and its variance (hypotheses, results).
    """
    states, kept, gain = np.zeros((len(hypotheses), 4, 3)), np.ones(3), np.ones(3)
    surprises, variances = np.empty((len(hypotheses), len(gaps))), np.empty((len(hypotheses), len(gaps)))
    for h in range(len(hypotheses)):
        state, hypothesis = states[h], hypotheses[h]
        state[0, 0], state[1, 1], state[2, 2] = CONSTANT_VARIANCE, hypothesis[2], hypothesis[3]
        for t in range(len(gaps)):
            if t == 0 or gaps[t] != gaps[t - 1]:
                _fade(hypothesis, gaps[t], kept)
            variances[h, t] = _advance(state, hypothesis, kept, gain)
            surprise = values[t] - state[MEAN, 0] - kept[1] * state[MEAN, 1] - kept[2] * state[MEAN, 2]
            for i in range(3):
                state[MEAN, i] = kept[i] * state[MEAN, i] + gain[i] * surprise
            surprises[h, t] = surprise
    return states, surprises, variances


@njit_fastmath
def continued(hypotheses: Floats, states: Floats, gaps: Floats, shocks: Floats, given: Floats) -> Floats:
    """Return paths (steps, paths) that go on from the states, an equal number under each hypothesis.

    The first steps take the values in `given` (those steps, paths). At the others the surprise is `shocks` (steps,
    paths) times its standard deviation.
    """
    each, out = shocks.shape[1] // len(hypotheses), np.empty_like(shocks)
    kept, gain = np.ones(3), np.ones(3)
    for h in range(len(hypotheses)):
        state, first = states[h].copy(), h * each
        constant, slow, fast = (
            np.full(each, state[MEAN, 0]),
            np.full(each, state[MEAN, 1]),
            np.full(each, state[MEAN, 2]),
        )
        for t in range(len(gaps)):
            _fade(hypotheses[h], gaps[t], kept)
            deviation = np.sqrt(_advance(state, hypotheses[h], kept, gain))
            for p in range(each):
                expected = constant[p] + kept[1] * slow[p] + kept[2] * fast[p]
                surprise = given[t, first + p] - expected if t < len(given) else deviation * shocks[t, first + p]
                constant[p] += gain[0] * surprise
                slow[p] = kept[1] * slow[p] + gain[1] * surprise
                fast[p] = kept[2] * fast[p] + gain[2] * surprise
                out[t, first + p] = expected + surprise
    return out
