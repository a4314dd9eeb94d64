"""The pretrained forecaster as one more expert: what it is shown, its record, and its weight in the blend.

A forecast of it takes a thousand times as long as one of our own experts'. So it is judged on a sample of origins,
every `stride` periods, against the blend of all the others.
"""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock

import numpy as np

from app.core.chronos import weights
from app.core.chronos.network import LEVELS, MAX_STEPS, PATCH, Chronos
from app.core.compiled import threads
from app.core.data.arrays import Array, Floats, Ints
from app.core.ensemble.blending import ERROR_WINDOW
from app.core.evaluation.significance import compare
from app.core.screening.incidents import Incident, Kind
from app.core.serialization.codec import serializable
from app.core.tasks.forecast.distribution import ForecastDistribution
from app.core.tasks.forecast.ensemble import ForecastEnsemble
from app.core.tasks.forecast.series import SeriesWindow

NAME = "chronos-2"
CONTEXT, JUDGED_STEPS, NEWEST = 2048, 24, 12
"""The periods that it is shown, the steps in its record, and the origins added to that since tuning."""
PRIOR_WEIGHT, PRIOR_ORIGINS, HALF_LIFE = 0.5, 12.0, 50
"""Its weight before any evidence, the origins that this belief counts for, and those after which one counts half."""
SHAPE, PRIOR_CALIBRATION = 0.6, 16.0
"""The share of the others' say in the distribution's shape that it takes over, since it sizes each step by its context
and they only by recent errors; and the origins that the belief in that shape counts for."""
FAR_WORSE = 1.2
OWN, THEIRS = range(2)
VALUE, LOWER, UPPER = range(3)
REMEMBERED_BYTES, BATCH_VALUES = 16 * 2**20, 4000
"""The second is about as many as keep a batch within the processor's cache."""

_remembered: OrderedDict[str, Floats] = OrderedDict()
_remembering = Lock()


@dataclass(frozen=True)
class NetworkInput:
    """What a network is given for one forecast, shaped as for `Chronos.quantiles`."""

    network: Chronos
    past: Floats
    future: Floats
    stored: Mapping[str, Floats]

    @cached_property
    def key(self) -> str:
        shapes = repr((self.past.shape, self.future.shape)).encode()
        return hashlib.sha256(shapes + self.past.tobytes() + self.future.tobytes()).hexdigest()


def run_together(forecasts: Sequence[NetworkInput]) -> list[Floats]:
    """Return each one's quantiles in order. What was shown before costs no second run, and like shapes share one."""
    found = {shown.key: shown.stored.get(shown.key, _remembered.get(shown.key)) for shown in forecasts}
    alike = defaultdict(list)
    for shown in {shown.key: shown for shown in forecasts if found[shown.key] is None}.values():
        alike[id(shown.network), shown.past.shape, shown.future.shape].append(shown)
    batches = []
    for own in alike.values():
        size = int(np.clip(BATCH_VALUES // (own[0].past.size + own[0].future.size), 1, -(len(own) // -threads.CORES)))
        batches += [own[span] for span in threads.spans(len(own), size)]

    def run(batch: list[NetworkInput]) -> None:
        past, future = np.array([shown.past for shown in batch]), np.array([shown.future for shown in batch])
        for shown, quantiles in zip(batch, batch[0].network.quantiles(past, future), strict=True):
            found[shown.key] = np.sort(quantiles, axis=1)

    threads.each(run, batches)
    with _remembering:
        _remembered.update((key, own) for key, own in found.items() if own is not None)
        size = max((own.nbytes for own in found.values() if own is not None), default=0)
        while len(_remembered) * max(size, 8192) > REMEMBERED_BYTES:
            _remembered.popitem(last=False)
    return [np.asarray(found[shown.key]) for shown in forecasts]


def _is_level(incident: Incident, origin: int) -> bool:
    return (stage := incident.stage_at(origin)) is not None and stage.kind is Kind.NEW_LEVEL


def centre_of(quantiles: Floats) -> Floats:
    """Return the value of quantiles (..., 21): the mean of the middle ones, which no long tail drags along."""
    return np.asarray(quantiles[..., 2:-2].mean(axis=-1))


@serializable("pretrained_record")
@dataclass(frozen=True)
class PretrainedRecord:
    """What our own blend and the pretrained forecaster said from some origins, and what came."""

    origins: Ints
    said: Floats
    """(origins, judged steps, 2, 3): for each of the two, its value and the bounds of its 90% interval."""
    truth: Floats
    """(origins, judged steps); NaN where it is not known, or where an incident spoiled the forecast."""

    @classmethod
    def empty(cls, steps: int) -> "PretrainedRecord":
        return cls(np.empty(0, np.int64), np.empty((0, steps, 2, 3)), np.empty((0, steps)))

    def take(self, which: Array) -> "PretrainedRecord":
        return PretrainedRecord(self.origins[which], self.said[which], self.truth[which])

    def joined(self, other: "PretrainedRecord") -> "PretrainedRecord":
        """Return both, in order of time. Where they share an origin, this one counts."""
        parts = (np.concatenate([getattr(own, name) for own in (self, other)]) for name in self.__dataclass_fields__)
        both = PretrainedRecord(*parts)
        return both.take(np.unique(both.origins, return_index=True)[1])


@serializable("pretrained_expert", lambda fields: fields | {"stored_forecasts": {}})
@dataclass(frozen=True)
class PretrainedExpert:
    sha256: str
    """Of its weights."""
    context: int
    covariates: list[int]
    """The encoded features that it is shown."""
    judged_steps: Ints
    stride: int
    """The periods between the origins of its record. With 0 it keeps none, and has its prior weight."""
    record: PretrainedRecord
    stored_forecasts: dict[str, Floats] = field(default_factory=dict)
    """Its quantiles from the newest period at tuning, by `NetworkInput.key`. They only spare work."""

    @classmethod
    def unjudged(cls, ensemble: ForecastEnsemble, context: int) -> "PretrainedExpert":
        """Return one that keeps no record, and so runs only when a forecast is asked for."""
        covariates = ensemble.regression.inputs.curved if ensemble.regression else []
        judged = np.unique(np.rint(np.linspace(1, min(ensemble.steps, MAX_STEPS), JUDGED_STEPS)).astype(int))
        return cls(
            weights.SHA256,
            context // (2 if covariates else 1),
            covariates,
            judged,
            0,
            PretrainedRecord.empty(len(judged)),
        )

    @classmethod
    def planned(cls, ensemble: ForecastEnsemble, span: int, known: int, seconds: float) -> "PretrainedExpert":
        """Return one whose origins in `span` periods, after `known` others, take `seconds` on a nominal core."""
        longest = ensemble.baseline.seasons.longest
        expert = cls.unjudged(ensemble, CONTEXT * (2 if CONTEXT < 2 * longest <= 2 * CONTEXT else 1))
        steps = int(expert.judged_steps[-1])
        stride = max(int(np.ceil(span * expert.seconds(known + span // 2) / seconds)), min(steps // 4, span // 8), 4)
        # Origins should fall on every time of day and every day of the week.
        while np.gcd(stride, round(longest)) > 1:
            stride += 1
        return replace(expert, stride=stride)

    def seconds(self, known: int) -> float:
        """Return how long one forecast takes on a nominal core, after so many periods."""
        patches = (min(self.context, known) + self.judged_steps[-1]) / PATCH + 8
        return float(1.4e-3 * patches * (1 + len(self.covariates)))

    def sampled(self, origins: Ints) -> Ints:
        """Return those of the origins at which it is judged."""
        return np.asarray(origins[origins % self.stride == 0])

    def predict(self, network: Chronos, ensemble: ForecastEnsemble, window: SeriesWindow, origins: Ints) -> Floats:
        """Return its quantiles (origins, steps, 21). It reaches no further than 1,024 steps."""
        found = run_together([self.shown(network, ensemble, window, origin) for origin in origins.tolist()])
        return np.array(found).reshape(len(origins), self.judged_steps[-1], len(LEVELS))

    def shown(self, network: Chronos, ensemble: ForecastEnsemble, window: SeriesWindow, origin: int) -> NetworkInput:
        """Return the series as it was known and mended at an origin, with its covariates."""
        first, baseline = int(window.valued(origin + 1 - self.context, origin + 1)[0]), ensemble.baseline
        own = window.between(first, origin + int(self.judged_steps[-1]) + 1)
        # It follows a new level by itself, and better than our reading of one. Only a known reset is undone for it.
        sure = [
            i for i in own.incidents if ensemble.series.counter or i.start in own.resets or not _is_level(i, origin)
        ]
        own = replace(own, incidents=sure).mended(origin)
        rows, now = np.vstack([own.values, own.known[:, self.covariates].T]), origin + 1 - first
        rows[0, now:] = np.nan
        if size := min(len(baseline.shares), now):
            newest = np.where(baseline.shares < 0.5, np.nan, baseline.newest(window, np.array([origin]))[0])
            rows[0, now - size : now] = newest[-size:]
        return NetworkInput(network, rows[:, :now], rows[:, now:], self.stored_forecasts)

    def entries(self, origins: Ints, own: ForecastDistribution, quantiles: Floats) -> PretrainedRecord:
        """Return the record of our own forecasts (origins, steps) and of its quantiles, with no truth as yet."""
        ours = np.stack([own.expected, *own.interval(0.9)], axis=-1)[:, self.judged_steps - 1]
        quantiles = quantiles[:, self.judged_steps - 1]
        theirs = np.stack([centre_of(quantiles), quantiles[..., 1], quantiles[..., -2]], axis=-1)
        return PretrainedRecord(origins, np.stack([ours, theirs], axis=2), np.full(ours.shape[:2], np.nan))

    def as_known(self, record: PretrainedRecord, window: SeriesWindow, now: int) -> PretrainedRecord:
        """Return the record with the truth up to period `now`, and none after it."""
        record = record.take(record.origins < now)
        origins = record.origins[:, None]
        periods = origins + self.judged_steps
        truth = np.where(periods >= window.first, window.values.take(periods - window.first, mode="clip"), record.truth)
        return replace(record, truth=np.where((periods > now) | window.unfair(origins, periods, now), np.nan, truth))


def _errors(record: PretrainedRecord) -> Floats:
    """Return the errors (steps, 2, origins) of the origins that have any, in about their own size; NaN for none."""
    record = record.take(np.flatnonzero(~np.isnan(record.truth).all(axis=1))[-ERROR_WINDOW:])
    errors = record.truth[..., None] - record.said[..., VALUE]
    if not len(errors):
        return errors.transpose(1, 2, 0)
    # One wild day would otherwise decide alone. The root leaves it more say than a calm one.
    sizes = np.sqrt(np.nanmean(errors**2, axis=(1, 2), keepdims=True))
    return np.asarray((errors / np.sqrt(sizes * np.mean(sizes) + 1e-300)).transpose(1, 2, 0))


def weight_by(record: PretrainedRecord) -> float:
    """Return the pretrained forecaster's weight: that which would have served best, drawn toward the prior one."""
    if not (errors := _errors(record)).size:
        return PRIOR_WEIGHT
    gaps, recency = errors[:, OWN] - errors[:, THEIRS], 0.5 ** (np.arange(errors.shape[2])[::-1] / HALF_LIFE)
    gain, cost = (np.nansum(gaps * other, axis=0) @ recency for other in (errors[:, OWN], gaps))
    prior = PRIOR_ORIGINS * len(gaps) * np.nanmean(gaps**2) + 1e-300
    return float(np.clip((gain + prior * PRIOR_WEIGHT) / (cost + prior), 0, 1))


def unrest_by(record: PretrainedRecord, said: Floats) -> float:
    """Return how far from usual a forecast is, from 1 up. `said` is shaped as one origin of the record.

    That is by how much our own intervals are wider than of late, or the gap between the two is past twice the usual.
    Our experts rest on how the series used to go, so they have less to say while it goes otherwise.
    """
    newest = np.concatenate([record.said[-HALF_LIFE:], said[None]])
    widths = np.mean(newest[..., OWN, UPPER] - newest[..., OWN, LOWER], axis=1)
    gaps = np.sqrt(np.mean(np.square(newest[..., OWN, VALUE] - newest[..., THEIRS, VALUE]), axis=1))
    return float(max(1, widths[-1] / (np.median(widths) + 1e-300), gaps[-1] / (2 * np.median(gaps) + 1e-300)))


def shape_weight(weight: float) -> float:
    """Return its weight in the blend's quantiles about their value, from its weight in that value."""
    return weight + SHAPE * (1 - weight) * min(1, 4 * weight)


def widening_by(record: PretrainedRecord, weight: float) -> float:
    """Return the factor by which the blend's 90% intervals would have held 90% of the record, drawn toward 1."""
    known = ~np.isnan(record.truth)
    said, shape = record.said[known], shape_weight(weight)
    errors = record.truth[known] - said[..., VALUE] @ [1 - weight, weight]
    below, above = (np.abs(said[..., end] - said[..., VALUE]) @ [1 - shape, shape] for end in (LOWER, UPPER))
    if not len(errors):
        return 1.0
    ratios = np.abs(errors) / np.maximum(np.where(errors > 0, above, below), 1e-300)
    origins = known.any(axis=1).sum()
    return float(
        np.clip(np.quantile(ratios, 0.9, method="higher"), 0.6, 2) ** (origins / (origins + PRIOR_CALIBRATION))
    )


def earns_nothing(record: PretrainedRecord) -> bool:
    """Return whether it is proven far worse than our own blend, and would have added nothing to it either."""
    errors = _errors(record).transpose(1, 2, 0)
    if not errors.size:
        return False
    own, theirs, blended = (np.nanmean(np.square((1 - w) * errors[OWN] + w * errors[THEIRS])) for w in (0, 1, 0.2))
    return bool(theirs > FAR_WORSE**2 * own and blended >= own) and compare(errors[THEIRS], errors[OWN]) == "worse"
