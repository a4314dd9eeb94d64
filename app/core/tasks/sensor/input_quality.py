"""Weigh each fault of a sensor's inputs by what it does to one estimate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.compiled.jit import compiled
from app.core.compiled.lags import last_at
from app.core.data.arrays import Floats, Ints, Mask
from app.core.serialization.codec import Fields, renamed, serializable
from app.core.tasks.sensor.dynamics import TUNED
from app.core.tasks.sensor.features import Features
from app.core.tasks.sensor.samples import Samples
from app.core.tasks.sensor.tags import Tag
from app.core.uncertainty.findings import MATTERS, Reason

MISSING, STALE, BAD_QUALITY = int(Reason.MISSING), int(Reason.STALE), int(Reason.BAD_QUALITY)
OUT_OF_RANGE, NOVEL, INCONSISTENT = int(Reason.OUT_OF_RANGE), int(Reason.NOVEL), int(Reason.INCONSISTENT)
NOVEL_MARGIN = 3.0
LEAST_SHARE, LEAST_DOUBT = 0.02, 0.5
"""Faulty samples are named once they have this share in a tag's effect. However well one is reconstructed, it counts
for the quality as if it were off by this many standard deviations, or twice that if its source has marked it."""
WINDOW_POINTS = 8

# What is known of a tag at one time: of the samples that the estimate uses, as it weighs them, and of the newest.
DOUBT, FAULTY_SHARE, FAULTS, WHEN, NEWEST, NEWEST_FAULTS, NEWEST_WHEN = range(7)


@compiled
def trace(
    times: Ints,
    values: Floats,
    faults: Ints,
    doubts: Floats,
    origins: Ints,
    known: Floats,
    slack: int,
    lags: Ints,
    shares: Floats,
    rules: Floats,
) -> Floats:
    """Return, by origin and tag, the columns from DOUBT on, for tags that act at these `lags` with these `shares`."""
    out = np.zeros((len(origins), len(values), NEWEST_WHEN + 1))
    valid, marked = np.empty(len(times) + 1, np.int64), np.empty(len(times) + 1, np.int64)
    density = (len(times) - 1) / max(1, times[-1] - times[0]) if len(times) else 0.0
    for k in range(len(values)):
        due, hold, change, margin = rules[k, 0], rules[k, 1], rules[k, 2], rules[k, 3]
        valid[0] = marked[0] = -1  # before each row: the last one with a value, and with a fault
        for i in range(len(times)):
            valid[i + 1], marked[i + 1] = valid[i] if np.isnan(values[k, i]) else i, i if faults[k, i] else marked[i]
        for q, origin in enumerate(origins):
            own, row, worst, bits = out[q, k], np.searchsorted(times, origin, side="right") - 1, 0.0, 0
            for point in range(lags.shape[1]):  # the first is the present, whatever its share
                share, moment = shares[k, point], origin - lags[k, point]
                if point and not share:
                    break
                if row >= 0:
                    reach = min(origin, moment + slack)
                    row = last_at(times, reach, row - int((times[row] - reach) * density))
                i, j = valid[row + 1], marked[row + 1]
                age = moment - times[i] if i >= 0 else hold
                value, doubt, found, when = own[NEWEST], 1.0, MISSING | STALE, moment
                if age < hold:
                    value, doubt, found, when = values[k, i], doubts[k, i], int(faults[k, i]), times[i]
                    if age >= due or j > i:
                        doubt, found = np.hypot(doubt, min(1.0, change * max(1.0, age / due)) ** 0.5), found or MISSING
                elif point and not int(own[NEWEST_FAULTS]) & STALE:  # a newer sample stands in for it
                    doubt, found = min(1.0, change * lags[k, point] / due) ** 0.5, MISSING
                if j > i and moment - times[j] < hold:
                    found, when = int(faults[k, j]) | (found & STALE), times[j]
                if found == BAD_QUALITY and not doubt:
                    doubt = LEAST_DOUBT
                beyond = max(known[q, k] - value, value - known[q, len(values) + k])
                if beyond > margin and not found & STALE:  # the model is trusted for half of an extrapolation
                    doubt, found = np.hypot(doubt, beyond / 2), found or OUT_OF_RANGE
                if not point:
                    own[NEWEST], own[NEWEST_FAULTS], own[NEWEST_WHEN] = value, found, when
                own[DOUBT] += share * doubt
                if found and share:
                    own[FAULTY_SHARE] += share
                    if share * doubt > worst:
                        worst, bits, own[WHEN] = share * doubt, found, when
            own[FAULTS] = bits
    return out


@compiled
def _effect(doubt: float, gain: float, loss: float) -> float:
    """Return how far an estimate may be off for a tag that is in such doubt.

    A reconstruction is no worse than the tag's usual value, so its effect is at most that of losing the tag.
    """
    return min(gain * doubt, loss * max(1.0, doubt / 1.5))


@compiled
def _weigh(
    traced: Floats, error: Floats, known: Floats, gains: Floats, losses: Floats, mean: Floats, precision: Floats
) -> tuple[Ints, Mask, Ints, Floats] | None:
    rows, tags = traced.shape[0], traced.shape[1]
    flags, doubts = np.zeros((rows, tags + 1), np.uint32), np.zeros((rows, tags + 1), np.bool_)
    times, out, pull = np.zeros((rows, tags + 1), np.int64), np.zeros((rows, 2)), np.empty(tags)
    effects = np.empty(tags)
    for i in range(rows):
        dead, dead_variance, enough, sound = 0, 0.0, MATTERS * error[i], True
        for k in range(tags):
            own = traced[i, k]
            flags[i, k], times[i, k] = int(own[NEWEST_FAULTS]), own[NEWEST_WHEN]
            sound &= not flags[i, k]
            if int(own[NEWEST_FAULTS]) & STALE:
                dead, dead_variance = dead + 1, dead_variance + gains[k] ** 2
            used = int(own[FAULTS]) if own[FAULTY_SHARE] >= LEAST_SHARE else 0
            least = 2 * LEAST_DOUBT if used & BAD_QUALITY else LEAST_DOUBT if used & ~MISSING else 0.0
            weight = max(own[DOUBT], least * own[FAULTY_SHARE])
            effects[k] = _effect(own[DOUBT], gains[k], losses[k])
            out[i, 0] += effects[k] ** 2
            doubts[i, k] = used and _effect(weight, gains[k], losses[k]) > enough
            if doubts[i, k] or not flags[i, k]:
                flags[i, k], times[i, k] = used, own[WHEN] if own[WHEN] else own[NEWEST_WHEN]
            if flags[i, k] & ~(MISSING | STALE):  # samples do come, but they are of no use
                flags[i, k] &= ~(MISSING | STALE)
        if out[i, 0] > enough**2 and not doubts[i].any():  # many small faults together
            doubts[i, :tags] = effects > enough / tags**0.5
        out[i, 1] = dead == tags or (2 * dead > tags and dead_variance > 0.9 * np.square(gains).sum())
        distance, suspect = 0.0, 0
        for k in range(tags):
            pull[k] = 0
            for j in range(tags):
                pull[k] += precision[k, j] * (traced[i, j, NEWEST] - mean[j])
            distance += pull[k] * (traced[i, k, NEWEST] - mean[k])
            suspect = (
                k if pull[k] ** 2 / precision[k, k] > pull[suspect] ** 2 / precision[suspect, suspect] else suspect
            )
        if sound and distance > NOVEL_MARGIN * known[i, 2 * tags]:
            # If the others look usual without one tag, that one is to blame (Alcala and Qin, 2009).
            alone = distance - pull[suspect] ** 2 / precision[suspect, suspect] < known[i, 2 * tags]
            effects[:] = losses * np.abs(pull) / np.diag(precision)
            k, effect = (suspect, effects[suspect]) if alone else (tags, effects.max())
            flags[i, k] |= INCONSISTENT if alone else NOVEL
            doubts[i, k] |= effect > enough
            times[i, k] = traced[i, suspect, NEWEST_WHEN]
            out[i, 0] += (0.5 * effect) ** 2
    return (flags, doubts, times, out) if flags.any() else None


@dataclass(frozen=True, slots=True)
class InputFaults:
    """The faults at each of some times. Matrices have a column for each tag, then one for the inputs as a whole."""

    flags: Ints
    doubts: Mask
    """Whether the fault is large enough to doubt the value."""
    times: Ints
    """Of the sample that is meant."""
    variance: Floats
    """What the faults add to the variance of each estimate's error."""
    unusable: Mask
    """Whether too few inputs are left to go by."""


def _with_profiles(fields: Fields) -> Fields:
    """Release 0.1.0 did not measure which lags matter, nor whether the plant follows the clock."""
    return renamed(harm="sensitivity")(fields) | {"profiles": None, "cycles": [False, False]}


@serializable("inspector", _with_profiles)
@dataclass(frozen=True)
class InputQualityCheck:
    """How much each tag matters to a sensor, at which lags, and which combinations of values are usual."""

    tags: list[Tag]
    sensitivity: Floats
    """For each tag, the mean squared change of a prediction when its usual value stands in for it."""
    profiles: Floats | None
    """Of shape (tags, lag bins): how far a prediction moves with each bin. None for the tuned response."""
    mean: Floats
    whiten: Floats
    """With `mean`, turns the tags' values into uncorrelated ones of unit variance."""
    usual: float
    """The Hotelling's T² that 99.5% of the training rows stay under."""
    cycles: list[bool]
    """Whether some tag follows the time of day, and whether some follows the day of the week."""

    @classmethod
    def learn(
        cls, tags: list[Tag], sensitivity: Floats, profiles: Floats | None, values: Floats, cycles: list[bool]
    ) -> "InputQualityCheck":
        """`values` (times, tags) has the tags' standardised values over the training."""
        centred = values - values.mean(axis=0)
        spectrum, axes = np.linalg.eigh(centred.T @ centred / len(values))
        whiten = np.ascontiguousarray((axes / np.sqrt(np.maximum(spectrum, 0) + 0.01)).T)
        usual = max(float(np.quantile(np.square(centred @ whiten.T).sum(axis=1), 0.995)), len(tags) + 6.0)
        return cls(tags, sensitivity, profiles, values.mean(axis=0), whiten, usual, cycles)

    @cached_property
    def gains(self) -> Floats:
        """About how far a prediction moves with one standard deviation of each tag, held for long."""
        usual = np.sqrt(self.sensitivity)  # less than that where a filter smooths the tag's usual moves
        return usual if self.profiles is None else np.clip(self.profiles.sum(axis=1), usual, 2 * usual)

    def known_region(self, present: Floats, filtered: Floats) -> Floats:
        """Return each tag's lowest value, then each one's highest, then the largest T², that are known to be sound.

        Those are of the training, and of further rows (rows, tags) at which the lab has borne the sensor out.
        """
        ranges = [(t.standardised(t.low), t.standardised(t.high)) for t in self.tags]
        seen = np.vstack([np.transpose(ranges), present, filtered])
        distances = np.square((present - self.mean) @ self.whiten.T).sum(axis=1)
        return np.concatenate([seen.min(axis=0), seen.max(axis=0), [distances.max(initial=self.usual)]])


class InputJudge:
    """Finds the faults in the samples that estimates use, and weighs them against each estimate's error."""

    def __init__(self, check: InputQualityCheck, features: Features) -> None:
        profiles = np.abs(features.weights[:, :, TUNED]) if check.profiles is None else check.profiles
        offsets = np.linspace(0, features.stretch, WINDOW_POINTS if features.stretch else 1).astype(np.int64)
        edges = features.grid.edges
        lags = np.append(0, ((edges[:-1] + edges[1:] - edges[1]) // 2)[:, None] + offsets)
        shares = np.column_stack([np.zeros(len(profiles)), np.repeat(profiles, len(offsets), axis=1)])
        shares[shares < 0.01 * shares.max(axis=1, keepdims=True)] = 0
        shares[:, 0] += ~shares.any(axis=1)
        # The present comes first, then the lags that count by rising length, then the rest.
        order = np.argsort(np.where(shares > 0, lags + 1, 2**62) * (np.arange(len(lags)) > 0), axis=1, kind="stable")
        shares = np.take_along_axis(shares, order, 1) / shares.sum(axis=1, keepdims=True)
        rules = np.array([(tag.due, tag.hold, tag.change, tag.margin) for tag in check.tags], float)
        self.tracing = features.timing.period // 4, lags[order], shares, rules
        """The last arguments of `trace`."""
        self._weighing = check.gains, np.sqrt(check.sensitivity), check.mean, check.whiten.T @ check.whiten

    def trace(self, samples: Samples, origins: Ints, known: Floats) -> Floats:
        """Return what is known of each tag's samples at `origins`, given each one's known region."""
        return trace(samples.times, samples.values, samples.faults, samples.doubts, origins, known, *self.tracing)

    def weigh(self, traced: Floats, error: Floats, known: Floats) -> InputFaults | None:
        """Judge the estimates that were traced, given the standard deviation of each one's error.

        Return None if none has any fault.
        """
        if (found := _weigh(traced, error, known, *self._weighing)) is None:
            return None
        flags, doubts, times, out = found
        return InputFaults(flags, doubts, times, out[:, 0], out[:, 1] > 0)
