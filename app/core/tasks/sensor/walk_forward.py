"""Walk forward through the lab results: what each expert, and their blend, predicts after any number of them.

All of it is a pure function of the version and the results, and reads a bounded number of those.
So a late, corrected or withdrawn result needs no undoing, and any process gets the same numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.frame import FOREVER
from app.core.ensemble.blending import ERROR_WINDOW, expert_weights, recent_mae
from app.core.tasks.sensor.ensemble import SensorEnsemble
from app.core.tasks.sensor.refit_window import WINDOW, RefitWindow, Reset
from app.core.tasks.sensor.row_layout import FEATURES, LAST
from app.core.tasks.sensor.timing import LabResults


@dataclass(frozen=True)
class BlendState:
    """The blend after some number of results."""

    weights: Floats
    recent_mae: float
    """The blend's recent mean absolute error, as a multiple of the spread expert's standard deviation."""
    last_sampled: int
    judged: Ints
    """The results that these rest on, oldest first."""
    errors: Floats
    """The blend's standardised error on each of those."""
    deviations: Floats
    """The spread expert's standard deviation for each of those."""

    @cached_property
    def wanted(self) -> Mask:
        """The experts that have a weight. At any one time most have none, and need not be asked."""
        return self.weights > 0

    @cached_property
    def as_rows(self) -> tuple[Floats, Floats]:
        """The weights (1, experts), and the recent error (1,)."""
        return self.weights[None].copy(), np.array([self.recent_mae])


@compiled
def _weigh(
    predicted: Floats, weights: Floats, sizes: Floats, unit: float, shift: float, mean: Floats, spread: Floats
) -> None:
    """Fill in each row's weighted mean, and its spread times its size, in a unit. One weighting may serve all rows."""
    for i in range(len(predicted)):
        total = 0.0
        for k in range(weights.shape[1]):
            total += weights[i % len(weights), k] * predicted[i, k]
        mean[i], spread[i] = total * unit + shift, predicted[i, -1] * sizes[i % len(sizes)] * unit


class WalkForward:
    """The predictions of an ensemble along one run of results. A count is a number of results that are known."""

    def __init__(
        self,
        ensemble: SensorEnsemble,
        results: LabResults,
        rejected: LabResults,
        rows: Floats,
        trusted: Mask,
        resets: list[Reset],
        remember: Callable[[int, Callable[[], RefitWindow]], RefitWindow],
    ) -> None:
        """`rejected` are the results that cannot be measurements. `remember` caches windows by a hash of their data."""
        self.ensemble, self.results, self.rejected = ensemble, results, rejected
        self.rows, self.trusted, self.resets = rows, trusted, resets
        self.origins = results.times - ensemble.features.timing.horizon
        self.by_count: dict[int, Any] = {}
        """Where a caller may keep what it works out for a count, for as long as the results stay the same."""
        self._remember = remember
        self._due = ensemble.features.timing.delay + ensemble.features.timing.long_gap
        self._windows: dict[int, tuple[int, RefitWindow]] = {}
        self._blend_states: dict[int, BlendState] = {}
        self._record = np.full((len(results), len(ensemble.experts) + 1), np.nan)
        if ensemble.record:
            found, numbers = ensemble.record.find(self.origins)
            self._record[found] = numbers

    @cached_property
    def counts(self) -> Ints:
        """For each result, the count from which the experts predict it to be judged."""
        return self.results.known_by(self.ensemble.judged_from(self.origins))

    def window(self, count: int) -> tuple[int, RefitWindow]:
        """Return the index of the first result in the window that answers after `count` results, and that window."""
        block = self.ensemble.block
        start = count - count % block
        if start not in self._windows:
            first = max(0, start - WINDOW)
            span = slice(first, start + block - 1)
            results, rows, trusted = self.results.take(span), self.rows[span], self.trusted[span]
            parts = results.times, results.known, results.values, rows, trusted
            key = hash((start - first, tuple(self.resets), *(part.tobytes() for part in parts)))
            found = self._remember(
                key, lambda: RefitWindow(self.ensemble, results, rows, start - first, trusted, self.resets)
            )
            if len(self._windows) > ERROR_WINDOW // block + 2:
                del self._windows[min(self._windows)]
            self._windows[start] = first, found
        return self._windows[start]

    def expert_predictions(self, rows: Floats, origins: Ints, counts: Ints, wanted: Mask | None = None) -> Floats:
        """Return `RefitWindow.predict` for any counts, by default for all experts."""
        wanted = np.ones(len(self.ensemble.experts), bool) if wanted is None else wanted
        if len(counts) == 1:
            first, window = self.window(int(counts[0]))
            return window.predict(rows, origins, counts - first, wanted)
        out, blocks = np.empty((len(rows), len(self.ensemble.experts) + 1)), counts // self.ensemble.block
        for index in sorted(set(blocks.tolist())):
            own = blocks == index
            first, window = self.window(index * self.ensemble.block)
            out[own] = window.predict(rows[own], origins[own], counts[own] - first, wanted)
        return out

    def record(self, which: Ints) -> Floats:
        """Return the experts' predictions of these results, from before each was sampled."""
        unknown = which[np.isnan(self._record[which, 0])]
        if len(unknown):  # the rest of their blocks comes almost free, and will be asked for next
            blocks = self.counts // self.ensemble.block
            unknown = np.flatnonzero(np.isin(blocks, blocks[unknown]) & np.isnan(self._record[:, 0]))
            asked = self.rows[unknown], self.origins[unknown], self.counts[unknown]
            self._record[unknown] = self.expert_predictions(*asked)
        return self._record[which]

    def blend_state(self, count: int) -> BlendState:
        """Return the experts' weights and the blend's recent errors after `count` results."""
        if count not in self._blend_states:
            ensemble, (first, window) = self.ensemble, self.window(count)
            fair = window.outliers.fair(self.counts[first : first + len(window.outliers.wild)] - first)
            judged = first + np.flatnonzero(fair[: count - first])
            judged = judged[(judged >= count - ERROR_WINDOW) & (self.counts[judged] >= warm_up(ensemble.block))]
            predicted = self.record(judged)
            errors = ensemble.scale(self.results.values[judged]) - predicted[:, :-1].T
            weights = expert_weights(errors, ensemble.prior_error_moments)
            errors, deviations = weights @ errors, predicted[:, -1]
            size = recent_mae(errors / deviations, ensemble.prior_mae)
            last = int(self.results.times[first:count].max()) if count else -FOREVER
            self._blend_states[count] = BlendState(weights, size, last, judged, errors, deviations)
        return self._blend_states[count]

    def blend(self, rows: Floats, origins: Ints, counts: Ints) -> tuple[Floats, Floats]:
        """Return the value and its spread, a mean absolute error, in the target's unit."""
        if len(counts) == 1:
            return self.blend_after(int(counts[0]), rows, origins)
        states = [self.blend_state(count) for count in counts.tolist()]
        weights: Floats = np.array([state.weights for state in states]).reshape(len(rows), len(self.ensemble.experts))
        late = origins - np.array([state.last_sampled for state in states], np.int64) - self._due
        predicted = self.expert_predictions(
            rows, origins, counts, None if (late > 0).any() else weights.sum(axis=0) > 0
        )
        sizes = np.array([state.recent_mae for state in states])
        return self._blended(predicted, weights, sizes, late if (late > 0).any() else None)

    def blend_after(self, count: int, rows: Floats, origins: Ints) -> tuple[Floats, Floats]:
        """Return what `blend` does for rows that all have one count."""
        state, (first, window) = self.blend_state(count), self.window(count)
        due, counts = state.last_sampled + self._due, np.array([count - first] * len(rows))
        if max(origins.tolist()) <= due:
            return self._blended(window.predict(rows, origins, counts, state.wanted), *state.as_rows)
        predicted = window.predict(rows, origins, counts, np.ones_like(state.wanted))
        return self._blended(predicted, *state.as_rows, origins - due)

    def _blended(
        self, predicted: Floats, weights: Floats, sizes: Floats, late: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Blend the experts' predictions. `late` has for how long the next result has been due, if any has."""
        mean: Floats = np.empty(len(predicted))
        spread: Floats = np.empty(len(predicted))
        scale = self.ensemble.scale
        if late is None and not scale.root:
            _weigh(predicted, weights, sizes, scale.scale, scale.shift, mean, spread)
            return mean, spread
        _weigh(predicted, weights, sizes, 1.0, 0.0, mean, spread)
        if late is not None:
            weights, spread = self._aged(weights, spread, np.maximum(late, 0) / self.ensemble.features.timing.gap)
            _weigh(predicted, weights, sizes, 1.0, 0.0, mean, np.empty(len(predicted)))
        return self.ensemble.unscaled(mean, spread)

    def _aged(self, weights: Floats, spread: Floats, missed: Floats) -> tuple[Floats, Floats]:
        """Return the weights and the spread after so many results have been missed.

        The record knows only results that came on time. With each that is missed, the last one counts for less, and
        the error grows toward that of the fitted model alone.
        """
        holds = np.array([expert.base == LAST for expert in self.ensemble.experts])
        if not holds.all():
            lost = (weights @ holds) * missed / (missed + 10)
            others = (weights + 1e-6 / (self.ensemble.prior_error_moments.diagonal() + 1e-12)) * ~holds
            weights = weights * np.where(holds, 10 / (missed[:, None] + 10), 1)
            weights += lost[:, None] * others / others.sum(axis=1, keepdims=True)
        # A spread is a mean absolute error, whose square is 2/π of the variance.
        widest = np.maximum(spread**2, 2 / np.pi * self.ensemble.static_mse)
        return weights, np.sqrt(np.minimum(spread**2 * (1 + 0.2 * missed), widest))

    def at_moment(self, row: Floats, origin: int, count: int) -> Callable[[Floats], Floats]:
        """Return the value as a function of the tags' features, with all else as in this row."""

        def predict(features: Floats) -> Floats:
            rows = self.ensemble.with_fitted(np.column_stack([np.tile(row[:FEATURES], (len(features), 1)), features]))
            return self.blend(rows, np.full(len(rows), origin), np.full(len(rows), count))[0]

        return predict

    def sampled_before(self, origins: Ints) -> Ints:
        """Return, for each time, the count that takes in every result sampled before it, however late it came."""
        return self._earliest_from.searchsorted(origins)

    @cached_property
    def _earliest_from(self) -> Ints:
        return np.minimum.accumulate(self.results.times[::-1])[::-1].copy()

    def discounted(self) -> Ints:
        """Return the times of the results that are taken for mistakes, now that all of them are known."""
        outliers = self.ensemble.lab_filter.judge(self.rows, self.results.values, self.trusted)
        return np.append(self.results.times[outliers.discounted], self.rejected.times)


def warm_up(block: int) -> int:
    """Return the count below which predictions say little about an expert, and stay off its record."""
    return max(4, block // 2)
