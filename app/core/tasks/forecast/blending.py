"""From the experts' predictions to a value and a spread for each step, by how they did on the newest periods."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats, Ints
from app.core.ensemble.blending import ERROR_WINDOW, expert_weights, recent_maes
from app.core.serialization.codec import renamed, serializable
from app.core.tasks.forecast.series import SeriesWindow

PRIOR_TRUST, PULL = 8.0, 0.05
"""How many errors the calibration counts for, and how far the experts' covariance is pulled toward its diagonal."""
UNTESTED_GROWTH = 0.25
"""Midway between a series that keeps its level, whose errors do not grow, and a random walk."""
NEWEST, FAR_WORSE = 6, 4.0
"""The blend is unreliable while it has missed so many of the newest values by so many times its usual error."""
DISAGREEMENT_SHARE, SCATTER_SHARES = 0.25, (0.1, 0.25, 0.45, 0.65)
"""The shares of the spread that follow two warnings: the experts' disagreement, and the scatter of like moments."""
POWERS = np.linspace(0, 1, 5)


@compiled
def _growth(value: Any, offset: float, power: float) -> Any:
    """Return (1 + value / offset) to a power in quarters, for which two square roots are far the quickest way."""
    return np.sqrt(np.sqrt(1 + np.maximum(value, 0) / offset)) ** round(4 * power)


@compiled
def _warnings(said: Floats) -> tuple[float, float]:
    """Return the standard deviation of the experts' predictions for one step, and the scatter that follows them."""
    mean = square = 0.0
    for prediction in said[:-1]:
        mean, square = mean + prediction - said[0], square + (prediction - said[0]) ** 2
    return np.sqrt(max(square / (len(said) - 1) - (mean / (len(said) - 1)) ** 2, 0.0)), said[-1]


@compiled
def _unrest(said: Floats, unit: float, heed: Floats) -> float:
    """Return the factor by which one step's warnings change its usual error `unit`. On average it is 1."""
    if not len(heed):
        return 1.0
    disagreement, scatter = _warnings(said)
    return float(heed[0] + (heed[1] * disagreement + heed[2] * scatter) / unit)


@compiled
def _unrests(said: Floats, units: Floats, heed: Floats) -> Floats:
    return np.array([_unrest(said[k], units[k], heed) for k in range(len(said))])


@compiled
def _errors(
    truth: Floats, said: Floats, tracked_steps: Ints, usual: Floats, offset: float, power: float, heed: Floats
) -> tuple[Floats, Floats]:
    """Return the errors (tracked steps, experts, periods) in usual sizes, and the `_unrest` (tracked steps, periods).

    Both are 0 where an error is unknown. The predictions `said` begin the farthest tracked step before the truth does.
    """
    experts = said.shape[2] - (len(heed) > 0)
    errors, unrest = np.zeros((len(tracked_steps), experts, len(truth))), np.zeros((len(tracked_steps), len(truth)))
    for a in range(len(tracked_steps)):
        for t in range(len(truth)):
            own = said[t + tracked_steps[-1] - tracked_steps[a], a]
            if not np.isnan(truth[t] - own[0]):
                unit = usual[a] * _growth(own[0], offset, power)
                unrest[a, t] = _unrest(own, unit, heed)
                for expert in range(experts):
                    errors[a, expert, t] = (truth[t] - own[expert]) / unit
    return errors, unrest


def _heed(sizes: Floats, units: Floats, warnings: Floats) -> Floats:
    """Return `Blender.heed`, with the scatter's share under which errors of these sizes were likeliest.

    `sizes` and their usual `units` are (errors,), and `warnings` (2, errors).
    """

    def heed(scatter_share: float) -> Floats:
        # A warning that was hardly ever heard would be made too much of.
        gains = [DISAGREEMENT_SHARE, scatter_share] / np.maximum(warnings.mean(axis=1) / units.mean(), 0.2)
        return np.append(1 - gains @ warnings.mean(axis=1) / units.mean(), gains)

    def surprise(own: Floats) -> float:
        spreads = own[0] * units + own[1:] @ warnings
        return float(np.log(spreads).mean() + np.log(np.mean(sizes / spreads)))

    return min(map(heed, SCATTER_SHARES), key=surprise)


@serializable("forecast_record", renamed(opinions="expert_predictions"))
@dataclass(frozen=True)
class ExpertHistory:
    """What the experts predicted from consecutive origins."""

    first: int
    expert_predictions: Floats
    """(origins, tracked steps, experts); NaN where they said nothing."""

    @property
    def stop(self) -> int:
        return self.first + len(self.expert_predictions)

    def between(self, first: int, stop: int) -> "ExpertHistory":
        """Return a copy for the origins in [first, stop), blank where this one does not reach."""
        return ExpertHistory(first, np.full((stop - first, *self.expert_predictions.shape[1:]), np.nan)).overlaid(self)

    def overlaid(self, other: "ExpertHistory") -> "ExpertHistory":
        """Copy the other's predictions into this one, where both have the origin, and return it."""
        first, stop = max(self.first, other.first), min(self.stop, other.stop)
        if first < stop:
            self.expert_predictions[first - self.first : stop - self.first] = other.expert_predictions[
                first - other.first : stop - other.first
            ]
        return self


@serializable(
    "blender",
    renamed(anchors="tracked_steps"),
    lambda fields: fields | {"reserved": None},
    lambda fields: fields | {"heed": np.empty(0)},
)
@dataclass(frozen=True)
class Blender:
    """Weighs our own experts, and sizes their blend's error at each step."""

    tracked_steps: Ints
    unsettled: int
    """The newest periods, whose values are not final, and so judge nobody."""
    floor: float
    offset: float
    power: float = 0.0
    """Errors grow as (value + offset) to this power."""
    usual: Floats | None = None
    """The mean size of an error at each tracked step, that growth aside."""
    prior: Floats | None = None
    """The experts' usual covariance, in those sizes."""
    reserved: Floats | None = None
    """(experts,): the weight that each has unless it does far worse than the blend. The rest goes by their errors."""
    heed: Floats = field(default_factory=lambda: np.empty(0))
    """The spread's steady share, then what a unit of each warning adds to it. Empty where there is no scatter."""

    @property
    def reach(self) -> int:
        """The origins before a forecast's own whose predictions it depends on."""
        return ERROR_WINDOW + self.unsettled + int(self.tracked_steps[-1])

    def growth(self, value: Floats) -> Floats:
        return np.asarray(_growth(value.ravel(), self.offset, self.power)).reshape(value.shape)

    def _errors(
        self, window: SeriesWindow, history: ExpertHistory, first: int, stop: int, usual: Floats, now: int
    ) -> tuple[Floats, Floats]:
        """Return the errors on the periods in [first, stop), but for those that incidents known by `now` spoiled."""
        reach = int(self.tracked_steps[-1])
        assert window.first <= first <= stop <= window.stop  # Compiled code checks no bounds.
        assert history.first + reach <= first <= stop <= history.stop + 1
        truth, expert_predictions = (
            window.values[first - window.first : stop - window.first],
            history.expert_predictions,
        )
        errors, unrest = _errors(
            truth,
            expert_predictions[first - reach - history.first :],
            self.tracked_steps,
            usual,
            self.offset,
            self.power,
            self.heed,
        )
        if window.incidents:
            periods = np.arange(first, stop)
            fair = ~window.unfair(periods - self.tracked_steps[:, None], periods, now)
            errors, unrest = errors * fair[:, None], unrest * fair
        return errors, unrest

    def calibrated(
        self, window: SeriesWindow, history: ExpertHistory, may_grow: bool, scatter: bool, whole: bool
    ) -> "Blender":
        """Return the blender with the usual errors of a history of origins that the experts were not fitted on.

        `may_grow` says that errors may grow with the value, `scatter` that the history's last column is that, and
        `whole` that the values are whole numbers.
        """
        said = history.expert_predictions[..., : -1 if scatter else None]
        periods, centre = np.arange(history.first, history.stop)[:, None] + self.tracked_steps, np.median(said, axis=2)
        sizes = np.abs(window.at(periods) - centre) + 1e-6 * self.offset
        known = ~np.isnan(sizes) & ~window.unfair(periods - self.tracked_steps, periods, history.stop)

        def usual(own: Blender) -> Floats:
            scaled = np.where(known, sizes / own.growth(centre), 0)
            return np.asarray((scaled.sum(axis=0) + scaled[known].mean()) / (known.sum(axis=0) + 1))

        def surprise(own: Blender) -> float:
            return float(np.log(usual(own) * own.growth(centre))[known].sum())

        best = min((replace(self, power=float(p)) for p in POWERS[: None if may_grow else 1]), key=surprise)
        # Steps that reach past the calibration are taken to err more than the last that does not.
        last = np.flatnonzero(known.any(axis=0))[-1]
        sizes_by_step = usual(best)
        sizes_by_step[last:] = (
            sizes_by_step[last] * (self.tracked_steps[last:] / self.tracked_steps[last]) ** UNTESTED_GROWTH
        )
        if scatter:
            warnings = np.array([said.std(axis=2)[known], history.expert_predictions[known, -1]])
            # To hit a count exactly is no proof that it was certain.
            best = replace(
                best,
                heed=_heed(
                    np.maximum(sizes[known], 0.5 * whole), (sizes_by_step * best.growth(centre))[known], warnings
                ),
            )
        padded = history.between(history.first - self.tracked_steps[-1], history.stop + self.tracked_steps[-1])
        errors, counted = best._errors(window, padded, history.first, padded.stop, sizes_by_step, history.stop)
        errors = errors.transpose(0, 2, 1)[counted > 0]
        return replace(best, usual=sizes_by_step, prior=errors.T @ errors / len(errors))

    def current_weights(self, window: SeriesWindow, history: ExpertHistory, origin: int) -> tuple[Floats, Floats]:
        """Return the experts' weights at this origin, and the size of the blend's errors at each tracked step."""
        weights, errors, known = self._recent(window, history, origin)
        sizes = recent_maes(errors, known, 1.0)
        # A far step learns late that times have changed, so each is steadied by all.
        return weights, self.usual * np.sqrt(sizes * sizes.mean())

    def is_unreliable(self, window: SeriesWindow, history: ExpertHistory, origin: int) -> bool:
        """Return whether most of the newest values were missed by far more than the intervals then allowed."""
        _, errors, known = self._recent(window, history, origin)
        before = np.maximum(recent_maes(errors[:, :-NEWEST], known[:, :-NEWEST], 1.0), 1.0)
        return bool(np.mean(np.abs(errors[:, -NEWEST:]) > FAR_WORSE * before[:, None]) > 0.5)

    def _recent(self, window: SeriesWindow, history: ExpertHistory, origin: int) -> tuple[Floats, Floats, Floats]:
        """Return the experts' weights, their blend's recent errors (tracked steps, periods), and 1 where known.

        The errors are in usual sizes, as far as the warnings of the time changed those.
        """
        assert self.usual is not None
        assert self.prior is not None
        stop = origin - self.unsettled + 1
        errors, unrest = self._errors(window, history, stop - ERROR_WINDOW, stop, self.usual, origin)
        weights = expert_weights(errors, self.prior, PRIOR_TRUST, PULL)
        if self.reserved is not None:
            squares = np.square(errors).sum(axis=(0, 2)) + 1e-300
            reserved = self.reserved * np.minimum(1, 2 * np.square(weights @ errors).sum() / squares) ** 2
            weights = reserved + (1 - reserved.sum()) * weights
        return weights, weights @ errors / np.where(unrest > 0, unrest, 1), (unrest > 0) * 1.0

    def blend(self, expert_predictions: Floats, steps: Ints, weights: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """Return the value and the spread of each step, from predictions (steps, experts) and `current_weights`."""
        assert self.usual is not None
        value = np.maximum(expert_predictions[:, : len(weights)] @ weights, self.floor)
        growth, tracked = self.growth(value), self.tracked_steps
        unrest = _unrests(expert_predictions, np.interp(steps, tracked, self.usual) * growth, self.heed)
        return value, np.interp(steps, tracked, sizes) * growth * unrest
