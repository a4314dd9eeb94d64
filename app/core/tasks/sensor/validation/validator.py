"""Learn from the training rows how each tag follows the others, and how far it may rightly step or rest."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.evaluation.explanations import spaced
from app.core.screening.running import is_learned_from
from app.core.serialization.codec import serializable
from app.core.tasks.sensor.features import Features
from app.core.tasks.sensor.samples import Samples
from app.core.tasks.sensor.tags import Tag
from app.core.tasks.sensor.validation import columns as c
from app.core.tasks.sensor.validation import scan
from app.core.tasks.sensor.validation.statistics import BAND, SLOW

MOST_PARTNERS, LEAST_GAIN = 6, 0.08
"""A further partner has to explain this share of what is left."""
STRETCHES, STRETCH_PERIODS = 12, 4000
"""Of a long history, this many evenly spread stretches are learned from."""
FEWEST_SAMPLES = 20
FALSE_ALARMS = 0.01
"""A false alarm lasts until the lab clears it, so a limit is set by what the tag reaches once in a hundred results."""
ROOM, REST_ROOM = 1.3, 2.0
"""A limit is this multiple of that, and for the length of a rest the second."""
LEAST_LIMITS, LEAST_MULTIPLES = np.array([0.5, 0.5, 1.0, 0.1]), np.array([6.0, 5.5, 4.5, 2.5])
"""The least limits of JUMP, SHIFT, DRIFT and NOISE: in standard deviations of the tag, and in their own usual sizes."""
BASELINE_GAPS = 30
"""A drift is measured against the mean over about this many gaps between results."""


@serializable("tag_validator")
@dataclass(frozen=True)
class TagValidator:
    """The rules by which `scan` judges the samples of a sensor's tags."""

    tags: list[Tag]
    partners: Ints
    """Of shape (tags, partners): the tags that each is regressed on."""
    slopes: Floats
    """In the same shape; 0 for a place that is not used."""
    learned: Floats
    """Of shape (tags, columns): the columns of the rules from `REPAIRS` on."""

    @cached_property
    def rules(self) -> Floats:
        """Each tag's rules, as `columns` names them."""
        fixed = [
            (t.due, t.hold, t.frozen, t.standardised(t.low) - t.margin, t.standardised(t.high) + t.margin)
            for t in self.tags
        ]
        return np.hstack([fixed, self.learned])

    @classmethod
    def untrained(cls, tags: list[Tag]) -> "TagValidator":
        """Return a validator that finds only frozen tags, and reconstructs nothing."""
        learned = [(0, t.standardised(t.resting), SLOW, 0, 0.9, 1, 1, *[np.inf] * (c.QUIET + 1)) for t in tags]
        return cls(tags, np.zeros((len(tags), 0), np.int64), np.zeros((len(tags), 0)), np.array(learned, float))

    @classmethod
    def learn(cls, features: Features, dataset: DatasetView, start: int, end: int) -> "TagValidator":
        """Learn from the samples in [start, end)."""
        tags, untrained = features.tags, cls.untrained(features.tags)
        samples = _training_samples(features, dataset, start, end)
        measured = ~np.isnan(samples.values)
        tested = [k for k, tag in enumerate(tags) if tag.label is None and measured[k].sum() >= FEWEST_SAMPLES]
        if not tested:
            return untrained
        held = _held(samples.values)
        partners, slopes = _regressions(held[:, spaced(held.shape[1], 20_000)], tested)
        validator = cls(tags, partners, slopes, untrained.learned.copy())
        rules = validator.rules.copy()
        for k in tested:
            residuals = (held[k] - slopes[k] @ held[partners[k]])[measured[k]]
            rate = min(SLOW, tags[k].due / features.timing.gap / BASELINE_GAPS)
            rules[k, c.REPAIRS : c.LIMITS] = 1, _resting(held[k, measured[k]]), rate, *_autoregression(residuals)
        statistics = validator._statistics(samples, rules)
        for k in tested:
            own, few = np.abs(statistics[:, k, measured[k]]), 1 + FEWEST_SAMPLES / measured[k].sum()
            *moves, rest = few * np.quantile(
                own, 1 - FALSE_ALARMS / max(1.0, features.timing.gap / tags[k].due), axis=1
            )
            usual = np.sqrt(np.square(own[: c.QUIET]).mean(axis=1))
            rules[k, c.LIMITS : -1] = np.max([ROOM * np.array(moves), LEAST_MULTIPLES * usual, LEAST_LIMITS], axis=0)
            rules[k, -1] = REST_ROOM * (rest + tags[k].due)
            if not tags[k].frozen:  # a set-point or a state, which rests and steps by design
                rules[k, c.LIMITS :] = np.inf
        return replace(validator, learned=np.ascontiguousarray(rules[:, c.REPAIRS :]))

    def _statistics(self, samples: Samples, rules: Floats) -> Floats:
        """Return the scan's test statistics for samples that are all taken to be sound."""
        statistics, size = np.zeros((c.QUIET + 1, *samples.values.shape)), len(samples.times)
        arrays = samples.times, samples.values.copy(), samples.faults, samples.doubts, np.empty_like(samples.values)
        state, room = scan.initial_state(rules), np.empty(len(rules))
        scan.scan(*arrays, 0, size, True, state, rules, self.partners, self.slopes, statistics, room)
        return statistics

    def trusting(self, tags: list[int]) -> "TagValidator":
        """Return a validator that lets these tags step freely, as operators step the inputs that they set."""
        learned = self.learned.copy()
        learned[tags, c.LIMITS - c.REPAIRS : -1] = np.inf
        return replace(self, learned=learned)


def _training_samples(features: Features, dataset: DatasetView, start: int, end: int) -> Samples:
    length = min(STRETCH_PERIODS, 200_000 // len(features.tags)) * features.timing.period
    stride, parts = max(length, (end - start) // STRETCHES + 1), []
    for first in range(start, end, stride):
        part = features.reader.read(dataset, first, min(first + length, end))
        kept = (first <= part.times) & (part.times < min(first + length, end)) & is_learned_from(dataset, part.times)
        parts.append((part.times[kept], part.values[:, kept]))
    times, values = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    return Samples(times, np.ascontiguousarray(values), np.zeros(values.shape, np.uint16), np.zeros(values.shape))


def _held(values: Floats) -> Floats:
    """Fill each NaN with the value before it in its row, or with 0."""
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[1])), axis=1)
    return np.nan_to_num(np.take_along_axis(values, last, 1))


def _regressions(values: Floats, tested: list[int]) -> tuple[Ints, Floats]:
    """Choose each tested tag's partners by forward selection, and return them with their slopes.

    The regression is on departures from a moving mean. Tags that merely drifted alike in training are no partners.
    """
    span = max(2, values.shape[1] // 8)
    sums = np.cumsum(values, axis=1)
    moves = values[:, span:] - (sums[:, span:] - sums[:, :-span]) / span
    products = moves @ moves.T / moves.shape[1] + 1e-3 * np.eye(len(values))
    partners, slopes = np.zeros((len(values), MOST_PARTNERS), np.int64), np.zeros((len(values), MOST_PARTNERS))
    for k in tested:
        left = products.copy()
        chosen: list[int] = []
        while len(chosen) < MOST_PARTNERS:
            gains = np.square(left[k]) / np.maximum(left.diagonal(), 1e-3) / left[k, k]
            gains[[k, *chosen]] = 0
            if gains.max() < LEAST_GAIN + 10 / moves.shape[1]:
                break
            chosen.append(best := int(gains.argmax()))
            left -= np.outer(left[best], left[best] / left[best, best])
        partners[k, : len(chosen)] = chosen
        slopes[k, : len(chosen)] = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, k])
    return partners, slopes


def _resting(values: Floats) -> float:
    """Return a value near which a fifth of these lie, as at a detection limit or with a pump off; NaN for none."""
    ordered = np.sort(values)
    near = ordered.searchsorted(ordered + BAND) - ordered.searchsorted(ordered - BAND)
    return float(ordered[near.argmax()]) if near.max() > 0.2 * len(values) else np.nan


def _autoregression(residuals: Floats) -> tuple[float, float, float, float]:
    """Return the mean, the carry from one sample to the next, and the errors after one sample and after many."""
    centred = residuals - residuals.mean()
    carry = float(np.clip(centred[1:] @ centred[:-1] / (centred @ centred + 1e-300), 0, 0.9999))
    step = float(np.std(centred[1:] - carry * centred[:-1])) + 1e-3
    return float(residuals.mean()), carry, step, 1.2 * float(centred.std()) + step
