"""The sequential test of each sample against its tag's own past and the other tags.

A tag fails when a statistic passes the limit that its training set, and no other tag's does. It may step or drift away,
turn noisy, or stick. Throughout, `own` is one tag's row of the state, and `rule` its row of the rules.
"""

import numpy as np

from app.core.compiled.jit import compiled_no_alloc
from app.core.data.arrays import Floats, Ints
from app.core.tasks.sensor.validation import columns as c
from app.core.tasks.sensor.validation.statistics import (
    BAND,
    SLOW,
    departures,
    expected_residual,
    follow,
    reconstruct,
    residual_of,
    trust,
)
from app.core.uncertainty.findings import Reason

SURE = 4.0
"""The greatest log odds that a tag has failed."""
WIDER = 1.15
"""A tag whose step came to nothing is allowed to step this much further from then on."""
WILDLY_OFF = 6.0
NEVER = -(2.0**60)

MISSING, STALE, FROZEN = int(Reason.MISSING), int(Reason.STALE), int(Reason.FROZEN)
INCONSISTENT, OUT_OF_RANGE = int(Reason.INCONSISTENT), int(Reason.OUT_OF_RANGE)


def initial_state(rules: Floats) -> Floats:
    """Return the state of tags that have had no sample."""
    state = np.zeros((len(rules), c.LAB_LEVEL + 1))
    state[:, [c.SEEN, c.TRUSTED_AT]], state[:, c.LEVEL], state[:, c.WIDENING] = NEVER, rules[:, c.MEAN], 1
    return state


def clear(own: Floats, rule: Floats) -> None:
    """End a tag's fault, and take what it reads now for its new normal."""
    own[c.EXCUSED], own[c.FAULT] = own[c.FAULT] == c.STUCK, c.SOUND
    own[c.WIDENING] = WIDER**2 * max(own[c.WIDENING], np.sqrt(own[c.OWN_ROUGHNESS]) / rule[c.LIMITS + c.NOISE])
    own[[c.RECENT, c.QUIET_LEVEL]], own[[c.OWN_RECENT, c.ESTIMATE]] = own[c.RESIDUAL], own[c.VALUE]
    trust(own, rule, True)


@compiled_no_alloc
def _most_suspect(
    row: Floats, time: float, state: Floats, rules: Floats, partners: Ints, slopes: Floats, spared: int
) -> tuple[int, int, float]:
    """Return the sound tag other than `spared` that departs furthest, the statistic, and the multiple of its limit."""
    suspect, statistic, worst = -1, -1, 0.0
    for k in range(len(row)):
        if k == spared or np.isnan(row[k]) or state[k, c.FAULT] or time - state[k, c.SEEN] >= rules[k, c.HOLD]:
            continue
        found = departures(state[k], rules[k], time, row[k], residual_of(k, row[k], state, partners, slopes))
        unclear = 0.0  # what a failed partner would explain if it were right, or a resting one if it were stuck
        for place, j in enumerate(partners[k]):
            if state[j, c.FAULT] and not np.isnan(row[j]):
                unclear += abs(slopes[k, place] * (row[j] - state[j, c.ESTIMATE]))
            elif 2 * (time - state[j, c.QUIET_SINCE]) > rules[j, c.LIMITS + c.QUIET]:
                unclear += abs(slopes[k, place])
        for test in range(c.QUIET):
            ratio = abs(found[test]) / (rules[k, c.LIMITS + test] * state[k, c.WIDENING] + unclear)
            if ratio > worst:
                suspect, statistic, worst = k, test, ratio
    return suspect, statistic, worst


@compiled_no_alloc
def _fail(own: Floats, fault: int, onset: float, size: float, odds: float) -> None:
    own[c.FAULT], own[c.ONSET], own[c.SIZE], own[c.OFFSET] = fault, onset, size, size
    own[c.EVIDENCE], own[c.LAB_LEVEL] = -min(odds, SURE), np.nan


@compiled_no_alloc
def _isolate(
    row: Floats, time: float, state: Floats, rules: Floats, partners: Ints, slopes: Floats
) -> tuple[int, bool]:
    """Fail the tag that departs furthest, if any does. Return it or −1, and whether the plant itself has moved.

    Instruments fail one at a time. If others still depart once that one is mended, no instrument is to blame.
    """
    k, statistic, ratio = _most_suspect(row, time, state, rules, partners, slopes, -1)
    if ratio <= 1:
        return -1, False
    own = state[k]
    mended = reconstruct(k, row, time, state, rules, partners, slopes)[0]
    if statistic == c.DRIFT:  # what it has read of late has drifted too
        mended += own[c.BASELINE] - expected_residual(own, rules[k], time)[0]
    own[c.ESTIMATE] = mended
    if _most_suspect(row, time, state, rules, partners, slopes, k)[2] > 1:
        own[c.ESTIMATE] = row[k]
        return -1, True
    if statistic == c.DRIFT:
        own[c.LEVEL] = own[c.TRUSTED_RESIDUAL] = own[c.BASELINE]
    onset = own[c.AT_BASELINE] if statistic == c.DRIFT else time
    # Plants drift and turn lively by themselves. Only a clear step counts against a tag before the lab speaks.
    odds = SURE * (ratio - 1) if statistic <= c.SHIFT else SURE / 4 if statistic == c.NOISE else 0.0
    _fail(own, c.NOISY if statistic == c.NOISE else c.STEPPED, onset, row[k] - mended, odds)
    return k, False


@compiled_no_alloc
def _sticks(own: Floats, rule: Floats, time: float, value: float) -> bool:
    """Return whether a tag has rested for too long, and mark it as stuck if so."""
    frozen = 0 < rule[c.FLAT_LIMIT] < time - own[c.FLAT_SINCE]
    quiet = time - own[c.QUIET_SINCE] > rule[c.LIMITS + c.QUIET] and own[c.QUIET_COUNT] > 4
    if not (frozen or quiet) or own[c.EXCUSED] or abs(value - rule[c.RESTING]) < BAND:
        return False
    if own[c.FAULT] == c.SOUND:  # what it has read since it stuck is forgotten
        own[c.TRUSTED_AT], own[c.TRUSTED_RESIDUAL] = own[c.QUIET_SINCE], own[c.QUIET_RESIDUAL]
        own[c.LEVEL] = own[c.QUIET_LEVEL]
        _fail(own, c.STUCK, own[c.QUIET_SINCE], 0.0, SURE if frozen else SURE / 2)
    elif own[c.FAULT] != c.STUCK:
        own[c.FAULT], own[c.EVIDENCE] = c.STUCK, max(own[c.EVIDENCE] - SURE / 2, -SURE)
    return True


@compiled_no_alloc
def _recovers(own: Floats, rule: Floats, time: float, residual: float) -> bool:
    """Return whether a failed tag's new sample shows it to be sound again, and follow its fault if not."""
    expected, error = expected_residual(own, rule, time)
    off, size = residual - expected, abs(own[c.SIZE])
    noise = np.sqrt(own[c.OWN_ROUGHNESS]) / rule[c.LIMITS + c.NOISE] / own[c.WIDENING]
    if own[c.FAULT] == c.STUCK:  # it moves again, though perhaps at another level
        own[c.OWN_ROUGHNESS], own[c.RECENT] = 0.0, residual
        if abs(off) < max(rule[c.LIMITS + c.JUMP], 3 * error):
            return True
        _fail(own, c.STEPPED, time, off, SURE / 4)
        return False
    if own[c.FAULT] == c.NOISY or noise > 1:
        own[c.FAULT] = c.NOISY
        return bool(noise < 0.7)
    back = (own[c.RESIDUAL] - residual) * np.sign(own[c.SIZE])
    stepped_back = back > 0.6 * max(size, rule[c.LIMITS + c.JUMP]) and abs(off) < max(0.5 * size, 2 * error)
    if stepped_back or abs(own[c.RECENT] - expected) < 0.3 * size:
        own[c.WIDENING] *= WIDER if own[c.EVIDENCE] > -SURE / 2 else 1.0
        return True
    own[c.OFFSET] += min(SLOW, (1 - rule[c.CARRY]) / 3) * (off - own[c.OFFSET])
    return False


@compiled_no_alloc
def _reason(own: Floats, rule: Floats) -> int:
    frozen = own[c.FAULT] == c.STUCK and own[c.FLAT_SINCE] <= own[c.ONSET]
    return OUT_OF_RANGE if not rule[c.LOW] <= own[c.VALUE] <= rule[c.HIGH] else FROZEN if frozen else INCONSISTENT


@compiled_no_alloc
def _mended(own: Floats, rule: Floats, reconstructed: float, error: float) -> tuple[float, float, float]:
    """Return the value to use for a failed tag's newest sample, its error, and its value if it has surely failed."""
    value = own[c.VALUE]
    if not rule[c.REPAIRS]:
        return value, max(1.0, min(abs(value - reconstructed), 2.0)), reconstructed
    if own[c.FAULT] == c.STEPPED:
        # An instrument that has only been shifted still shows each move, unless it now moves unlike its partners.
        usual = 2 * rule[c.STEP_ERROR] ** 2
        reconstructed += (value - own[c.OFFSET] - reconstructed) * (usual / max(usual, own[c.ROUGHNESS])) ** 2
    # The reading is used in full until the odds are against it, or it is wildly off.
    off = value - reconstructed
    chance = 1 / (1 + np.exp(-own[c.EVIDENCE]) * (1 + (off / WILDLY_OFF) ** 4))
    doubt = np.hypot(error, np.sqrt(chance * (1 - chance)) * off)
    return reconstructed + min(1.0, 2 * chance) * off, doubt, reconstructed


@compiled_no_alloc
def scan(
    times: Ints,
    values: Floats,
    faults: Ints,
    doubts: Floats,
    replacements: Floats,
    first: int,
    stop: int,
    hypothetical: bool,
    state: Floats,
    rules: Floats,
    partners: Ints,
    slopes: Floats,
    statistics: Floats,
    row: Floats,
) -> tuple[int, bool]:
    """Validate rows [first, stop) of some `Samples` in place. Return the row to go on from, and if any was mended.

    A failed or missing sample gets the value to use, its `Reason` bits and its doubt, and in `replacements` the value
    if it has surely failed. The scan pauses after a row at which a tag fails. `hypothetical` rows, as of a what-if,
    make no tag fail. Unless `statistics` is empty, it receives the test statistics, as (statistics, tags, rows).
    `row` (tags,) is room to work in.
    """
    tags, mended = len(state), False
    for i in range(first, stop):
        time, sampled = float(times[i]), False
        for k in range(tags):
            row[k] = values[k, i]
            sampled |= not np.isnan(row[k]) or faults[k, i] != 0
        if not sampled:
            continue
        for k in range(tags):
            if state[k, c.FAULT] or (np.isnan(row[k]) and time - state[k, c.SEEN] >= rules[k, c.DUE]):
                state[k, c.ESTIMATE] = reconstruct(k, row, time, state, rules, partners, slopes)[0]
            elif not np.isnan(row[k]):
                state[k, c.ESTIMATE] = row[k]
        suspect, upset = (-1, False) if hypothetical else _isolate(row, time, state, rules, partners, slopes)
        failed = suspect >= 0
        for k in range(tags):
            if np.isnan(row[k]):
                continue
            own, rule, value = state[k], rules[k], row[k]
            residual = residual_of(k, value, state, partners, slopes)
            after_gap, was_sound = time - own[c.SEEN] >= rule[c.HOLD], own[c.FAULT] == c.SOUND
            if statistics.size and not after_gap:
                for test, found in enumerate(departures(own, rule, time, value, residual)):
                    statistics[test, k, i] = found
            follow(own, rule, time, value, residual, upset or k == suspect)
            if statistics.size and not abs(value - rule[c.RESTING]) < BAND:
                statistics[c.QUIET, k, i] = time - own[c.QUIET_SINCE]
            if k != suspect and not (was_sound and hypothetical):
                if _sticks(own, rule, time, value):
                    failed |= was_sound
                elif not was_sound and _recovers(own, rule, time, residual):
                    own[c.FAULT], own[c.RECENT], own[c.OWN_RECENT] = c.SOUND, residual, value
            own[c.SEEN], own[c.VALUE], own[c.RESIDUAL] = time, value, residual
            if own[c.FAULT] == c.SOUND:
                trust(own, rule, upset or after_gap)
        for k in range(tags):
            age = time - state[k, c.SEEN]
            if np.isnan(row[k]):
                if rules[k, c.REPAIRS] and (age >= rules[k, c.DUE] or faults[k, i]):
                    values[k, i], doubts[k, i] = reconstruct(k, row, time, state, rules, partners, slopes)
                    replacements[k, i] = values[k, i]
                    faults[k, i] = (faults[k, i] or MISSING) | STALE * (age >= rules[k, c.HOLD])
            elif state[k, c.FAULT] == c.SOUND:
                state[k, c.ESTIMATE] = row[k]
            else:
                reconstructed, error = reconstruct(k, row, time, state, rules, partners, slopes)
                values[k, i], doubts[k, i], replacements[k, i] = _mended(state[k], rules[k], reconstructed, error)
                faults[k, i] |= _reason(state[k], rules[k])
            mended |= doubts[k, i] > 0
        if failed:
            return i + 1, True
    return stop, mended
