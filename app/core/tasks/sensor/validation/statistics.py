"""What a tag should read, and the statistics that say how far it departs from that.

A tag's residual is its value less a regression on a few partner tags. The residual is taken to fall back, by the factor
`CARRY` a sample, to a level that moves slowly. That gives an expected value for each sample, and a reconstruction for a
tag that has failed (after Dunia, Qin, Edgar and McAvoy, 1996). Throughout, `own` is one tag's row of the state, and
`rule` its row of the rules.
"""

import numpy as np

from app.core.compiled.jit import compiled_no_alloc
from app.core.data.arrays import Floats, Ints
from app.core.tasks.sensor.validation import columns as c

FAST, SLOW, NOISE_RATE = 1 / 3, 1 / 24, 0.1
"""The weight of a new sample in the recent mean, in the level, and in the roughness."""
BAND = 0.05
"""How far from its own mean the noise of a stuck instrument may reach."""
OWN_SHARE = 0.4
"""A tag answers for a move of its residual only if its own move is this share of it. Else a partner has moved."""


@compiled_no_alloc
def residual_of(k: int, value: float, state: Floats, partners: Ints, slopes: Floats) -> float:
    """Return what the estimates of tag k's partners leave of this value of it."""
    for j in range(partners.shape[1]):
        value -= slopes[k, j] * state[partners[k, j], c.ESTIMATE]
    return value


@compiled_no_alloc
def expected_residual(own: Floats, rule: Floats, time: float) -> tuple[float, float]:
    """Return the residual that a tag should have, from its last trusted one, and the error of that."""
    steps = (time - own[c.TRUSTED_AT]) / rule[c.DUE]
    kept, error = rule[c.CARRY], rule[c.STEP_ERROR]
    if steps > 1:
        kept = kept**steps
        error = max(error, rule[c.LASTING_ERROR] * np.sqrt(1 - kept * kept))
    return own[c.LEVEL] + kept * (own[c.TRUSTED_RESIDUAL] - own[c.LEVEL]), error


@compiled_no_alloc
def reconstruct(
    k: int, row: Floats, time: float, state: Floats, rules: Floats, partners: Ints, slopes: Floats
) -> tuple[float, float]:
    """Return what tag k should read by its own past and by the sound tags of this row, and the error of that."""
    value, error = expected_residual(state[k], rules[k], time)
    variance = error * error
    for place in range(partners.shape[1]):
        j, slope = partners[k, place], slopes[k, place]
        sound = state[j, c.FAULT] == c.SOUND
        value += slope * (row[j] if sound and not np.isnan(row[j]) else state[j, c.TRUSTED])
        if not sound or (np.isnan(row[j]) and time - state[j, c.SEEN] >= rules[j, c.HOLD]):
            variance += slope * slope
    return value, np.sqrt(min(variance, max(error * error, 2.0)))


@compiled_no_alloc
def _own(move: float, own_move: float) -> float:
    return move if own_move * move > OWN_SHARE * move * move else 0.0


@compiled_no_alloc
def _next_roughness(own: Floats, rule: Floats, value: float, residual: float) -> float:
    # One large step is no noise, so each change counts only up to twice the limit.
    change = min(abs(residual - own[c.RESIDUAL]), abs(value - own[c.VALUE]), 2 * rule[c.LIMITS + c.NOISE])
    return float(own[c.OWN_ROUGHNESS] + NOISE_RATE * (change * change - own[c.OWN_ROUGHNESS]))


@compiled_no_alloc
def departures(
    own: Floats, rule: Floats, time: float, value: float, residual: float
) -> tuple[float, float, float, float]:
    """Return the JUMP, SHIFT, DRIFT and NOISE of a tag's new sample."""
    expected, error = expected_residual(own, rule, time)
    recent = own[c.RECENT] + FAST * (residual - own[c.RECENT])
    own_recent = own[c.OWN_RECENT] + FAST * (value - own[c.OWN_RECENT])
    return (
        _own(residual - expected, value - own[c.VALUE]) * rule[c.STEP_ERROR] / error,
        _own(recent - own[c.LEVEL], own_recent - own[c.OWN_LEVEL]),
        _own(recent - own[c.BASELINE], own_recent - own[c.OWN_BASELINE]),
        np.sqrt(_next_roughness(own, rule, value, residual)),
    )


@compiled_no_alloc
def follow(own: Floats, rule: Floats, time: float, value: float, residual: float, stepped: bool) -> None:
    """Take a new sample into a tag's quick means and its runs. They start again if it has `stepped`."""
    after_gap = time - own[c.SEEN] >= rule[c.HOLD]
    if after_gap or stepped:
        own[c.RECENT], own[c.OWN_RECENT] = residual, value
    else:
        own[c.RECENT] += FAST * (residual - own[c.RECENT])
        own[c.OWN_RECENT] += FAST * (value - own[c.OWN_RECENT])
        own[c.ROUGHNESS] += 2 * NOISE_RATE * ((residual - own[c.RESIDUAL]) ** 2 - own[c.ROUGHNESS])
    if not after_gap:
        own[c.OWN_ROUGHNESS] = _next_roughness(own, rule, value, residual)
    if value != own[c.VALUE] or after_gap:
        own[c.FLAT_SINCE] = time
    if abs(value - own[c.QUIET_MEAN]) > BAND or after_gap:
        own[c.QUIET_SINCE], own[c.QUIET_COUNT], own[c.EXCUSED] = time, 0, 0
        own[c.QUIET_RESIDUAL], own[c.QUIET_LEVEL] = own[c.TRUSTED_RESIDUAL], own[c.LEVEL]
    own[c.QUIET_COUNT] += 1
    own[c.QUIET_MEAN] += (value - own[c.QUIET_MEAN]) / own[c.QUIET_COUNT]


@compiled_no_alloc
def trust(own: Floats, rule: Floats, anew: bool) -> None:
    """Take a tag's newest sample into its slow means, or with `anew` as the new normal."""
    value, residual = own[c.VALUE], own[c.RESIDUAL]
    own[c.TRUSTED_AT], own[c.TRUSTED], own[c.TRUSTED_RESIDUAL] = own[c.SEEN], value, residual
    slow, slower = (1.0, 1.0) if anew else (SLOW, rule[c.BASELINE_RATE])
    own[c.LEVEL] += slow * (residual - own[c.LEVEL])
    own[c.OWN_LEVEL] += slow * (value - own[c.OWN_LEVEL])
    own[c.BASELINE] += slower * (residual - own[c.BASELINE])
    own[c.OWN_BASELINE] += slower * (value - own[c.OWN_BASELINE])
    if abs(own[c.RECENT] - own[c.BASELINE]) < 0.5 * rule[c.LASTING_ERROR]:
        own[c.AT_BASELINE] = own[c.SEEN]
