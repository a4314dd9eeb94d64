"""A sensor's experts, fitted once on a window of lab results and asked after any number of its newest ones."""

from dataclasses import dataclass

import numpy as np

from app.core.compiled import kernels
from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats, Ints, Mask
from app.core.tasks.sensor.dynamics import TUNED
from app.core.tasks.sensor.ensemble import SensorEnsemble
from app.core.tasks.sensor.experts import ResidualGPs
from app.core.tasks.sensor.features import Features
from app.core.tasks.sensor.residual_kernels import wandering
from app.core.tasks.sensor.row_layout import FEATURES, FITTED_VALUE, LAST, LAST_CHANGE, ONE, REFITTED_VALUE
from app.core.tasks.sensor.timing import LabResults

WINDOW = 512
"""How many earlier results the experts are fitted on."""
FEWEST_TO_REFIT = 12
STEP_ROOM, RESET_ROOM = 10.0, 3.0
"""In standard deviations: how far a step may have moved the target, and a new instrument its own reading."""
RESULTS_TO_RELEARN = 4
"""After a step or a reset, this many results are needed before the sensor is trusted again."""


@dataclass(frozen=True)
class Reset:
    """The declared replacement of an instrument."""

    time: int
    tag: int | None
    """None for the target's own instrument."""

    def share(self, features: Features, origins: Ints) -> Floats:
        """Return the new instrument's share in the estimates at these times. It grows as the tag's lags pass."""
        if self.tag is None:
            return (origins >= self.time).astype(float)
        reached = features.grid.edges[:-1].searchsorted(origins - self.time, side="right")
        return np.append(0, np.cumsum(features.weights[self.tag, :, TUNED]))[reached]

    def first_results(self, features: Features, origins: Ints) -> Mask:
        """Return which results, with these origins, are the first few that show the new instrument."""
        after = self.share(features, origins) > 0.5
        return after & (np.cumsum(after) <= RESULTS_TO_RELEARN)


def newest_two(times: Ints, values: Floats) -> Floats:
    """Return, after each count of results from 0 on, the value sampled last and its change from the one before."""
    newest = np.maximum.accumulate(np.where(times == np.maximum.accumulate(times), np.arange(len(times)), 0))
    last = values[newest]
    return np.vstack([np.zeros(2), np.column_stack([last, last - last[np.maximum(newest - 1, 0)]])])


@compiled
def _widen(rows: Floats, counts: Ints, start: int, newest: Floats, out: Floats) -> None:
    """Copy the rows into `out`, with the `newest` two results for their counts, and each count's place last."""
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            out[i, k] = rows[i, k]
        out[i, LAST], out[i, LAST_CHANGE], out[i, -1] = newest[counts[i], 0], newest[counts[i], 1], counts[i] - start


class RefitWindow:
    """The experts as they stand after each count of results from `start` on. Counts are of the results it is given."""

    def __init__(
        self,
        ensemble: SensorEnsemble,
        results: LabResults,
        rows: Floats,
        start: int,
        trusted: Mask,
        resets: list[Reset],
    ) -> None:
        self.ensemble, self.start, self.resets, self._width = ensemble, start, resets, rows.shape[1]
        self._base_columns = np.array([*(expert.base for expert in ensemble.experts), ONE])
        y = ensemble.scale(results.values)
        self.outliers = outliers = ensemble.lab_filter.judge(rows, results.values, trusted)
        kept = np.flatnonzero(~outliers.discounted)
        self.steps = np.flatnonzero(outliers.starts_step)
        self._steps_count_from = outliers.counts_from[self.steps].tolist()
        self.usable = outliers.counts_from[kept].searchsorted(np.arange(len(y) + 1), side="right")
        """For each count of known results, how many of them the experts may use."""
        self._newest_by_count = newest_two(results.times[kept], y[kept])[self.usable]
        origins = results.times[kept] - ensemble.features.timing.horizon
        counts = results.known_by(ensemble.judged_from(origins))
        rows = self._completed(rows[kept], origins, counts, [kept >= step for step in self.steps])
        rows[:, LAST] = np.where(self.usable[counts], rows[:, LAST], y[kept])
        self._refitted, known = None, self.usable[start]
        if known >= FEWEST_TO_REFIT and any(expert.base == REFITTED_VALUE for expert in ensemble.experts):
            self._refitted = ensemble.fitted.refit(rows[:known, ensemble.model_columns], y[kept[:known]])
        breaks = list(range(self._width, rows.shape[1] - 1))
        own = {k: expert.kernel for k, expert in enumerate(ensemble.experts) if expert.kernel}
        if breaks:
            if len(ensemble.experts) > 1:  # in a blend, even the expert that learns nothing has to take a break in
                still = (k for k, expert in enumerate(ensemble.experts) if expert.base == FITTED_VALUE)
                own = dict.fromkeys(still, wandering(0, ensemble.static_mse + 1e-8)) | own
            own = {k: kernel.plus(kernels.LINEAR, breaks, 1.0) for k, kernel in own.items()}
        errors = y[kept] - self._bases(rows)[:, :-1].T
        self._gps = ResidualGPs(own, rows, errors, self.usable[start:], ensemble.spread_expert) if own else None

    def _completed(self, rows: Floats, origins: Ints, counts: Ints, after_steps: list[Mask]) -> Floats:
        """Return the rows with the newest results filled in, then the breaks, then each count's place from `start`.

        A break is an input that is zero until some change in the plant, with a slope still to be learned.
        """
        breaks: list[Floats] = [STEP_ROOM * after for after in after_steps]
        for reset in self.resets:
            after = reset.share(self.ensemble.features, origins)
            if reset.tag is None:
                breaks.append(RESET_ROOM * after)
            else:
                room = RESET_ROOM * self.ensemble.linear_effect(reset.tag) * after
                breaks += [room, room / 3 * rows[:, FEATURES + self.ensemble.tag_starts[reset.tag] + TUNED]]
        out = np.empty((len(rows), self._width + len(breaks) + 1))
        _widen(rows, counts, self.start, self._newest_by_count, out)
        for k, column in enumerate(breaks):
            out[:, self._width + k] = column
        return out

    def _bases(self, rows: Floats) -> Floats:
        """Return each expert's base prediction, and a spread of 1."""
        if self._refitted:
            rows[:, REFITTED_VALUE] = self._refitted.predict(rows[:, self.ensemble.model_columns])
        return rows.take(self._base_columns, axis=1)

    def predict(self, rows: Floats, origins: Ints, counts: Ints, wanted: Mask) -> Floats:
        """Return, as (rows, experts + 1), each `wanted` expert's standardised prediction and then the spread."""
        rows = self._completed(rows, origins, counts, [counts >= count for count in self._steps_count_from])
        out = self._bases(rows)
        if self._gps:
            self._gps.add_to(out, rows, wanted)
        return out
