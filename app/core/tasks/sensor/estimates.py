"""Turn a sensor's state into estimates, each with its spread and the findings on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.screening.running import is_off
from app.core.tasks.sensor.input_quality import InputJudge
from app.core.tasks.sensor.lab_quality import LabRecord
from app.core.tasks.sensor.model import SensorModel
from app.core.tasks.sensor.next_rows import NextRows
from app.core.tasks.sensor.state import OriginBatch, SensorState
from app.core.uncertainty.findings import Finding, Reason, findings_in
from app.core.uncertainty.limits import Limit
from app.core.uncertainty.predictions import Predictions

WIDE = 2.0
"""An interval hides no more faults once it is this many times as wide as usual, or as in the test. At the square of
that times its usual width, it is a reason itself."""


class Estimates:
    """Estimates for some times, filled in by one state or by several."""

    def __init__(self, model: SensorModel, judge: InputJudge, origins: Ints, limit: Limit) -> None:
        self._model, self._judge, self.origins, self._limit = model, judge, origins, limit
        self._value: Floats = np.empty(len(origins))
        self._spread: Floats = np.empty(len(origins))
        self._floors = [0.0] * len(origins)
        self._range = -np.inf, np.inf
        self._inputs: _InputFlags | None = None
        self._rows: dict[Finding, list[int]] = {}
        """The rows that each finding on the lab or the plant concerns."""

    def fill(self, state: SensorState, which: Ints, now: int | None = None) -> "Estimates":
        """Estimate at the origins `which`, from the results known at each, or from all that have come by `now`."""
        for batch in state.batches(self.origins[which]):
            self._fill_batch(batch, which[batch.which], now)
        if state.dataset.running and len(off := which[is_off(state.dataset, self.origins[which])]):
            self._spread[off] = np.nan
            self._rows.setdefault(Finding(Reason.PLANT_OFF, state.dataset.running.column), []).extend(off.tolist())
            if self._inputs:  # a plant that is off has no inputs to find fault with
                self._inputs.flags[off] = 0
        self._range = state.dataset.ranges.get(self._model.target, self._range)
        return self

    def fill_next(self, next_rows: NextRows, values: Floats, hypothetical_at: int) -> "Estimates":
        """Estimate at all origins, each of which has its own row of `values` after the stored ones.

        Those at the time `hypothetical_at` are no measurements.
        """
        origins, record = self.origins, next_rows.record
        rows, traced, known = next_rows.rows(values, origins, hypothetical_at)
        self._value, spread = next_rows.walk.blend_after(record.count, rows, origins)
        records, which = [record] * len(origins), range(len(origins))
        self._spread = self._judged(which, origins, self._value, spread, records, traced, known, None)
        self._range, self._floors = next_rows.target_range, [record.floor] * len(origins)
        return self

    def _fill_batch(self, batch: OriginBatch, rows: Ints, now: int | None) -> None:
        walk, origins = batch.walk, batch.origins
        counts = walk.results.known_by(origins) if now is None else walk.sampled_before(origins)
        value, spread = walk.blend(batch.rows, origins, counts)
        records = [LabRecord.after(self._model, walk, count) for count in counts.tolist()]
        known = np.array([record.known_region for record in records])
        traced = self._judge.trace(batch.samples, origins, known)
        self._spread[rows] = self._judged(rows.tolist(), origins, value, spread, records, traced, known, now)
        self._value[rows] = value
        for row, record in zip(rows.tolist(), records, strict=True):
            self._floors[row] = record.floor

    def _judged(
        self,
        rows: Sequence[int],
        origins: Ints,
        value: Floats,
        spread: Floats,
        records: list[LabRecord],
        traced: Floats,
        known: Floats,
        now: int | None,
    ) -> Floats:
        """Note the findings on the blend's estimates at these rows. Return their spread, widened by faulty inputs."""
        model, unit = self._model, self._model.quantiles.unit
        slope = model.ensemble.relative_slope(value)
        yardsticks, widest = spread * (unit / slope), WIDE * model.tested_rmse
        for k, error in enumerate(errors := yardsticks.tolist()):
            if error > widest or error > WIDE * records[k].usual_error:
                yardsticks[k] = min(widest, WIDE * records[k].usual_error)
        if faults := self._judge.weigh(traced, yardsticks, known):
            spread = np.sqrt(spread**2 + faults.variance * (slope / unit) ** 2)
            inputs = self._inputs = self._inputs or _InputFlags.blank(len(self.origins), faults.flags.shape[1])
            inputs.flags[rows], inputs.doubts[rows], inputs.times[rows] = faults.flags, faults.doubts, faults.times
        for k, time in enumerate(origins.tolist()):
            record = records[k]
            found = record.findings(time, time if now is None else now, self._limit)
            if faults and faults.doubts[k].any():  # a failed input is cause enough for any misses
                found = [finding for finding in found if finding.reason != Reason.UNRELIABLE]
            elif errors[k] > WIDE**2 * record.usual_error and not any(finding.doubts for finding in found):
                found.append(Finding(Reason.NOVEL))
            for finding in found:
                self._rows.setdefault(finding, []).append(rows[k])
                # With the inputs gone, a recent result is still something to go by.
                if finding.reason == Reason.LAB_OVERDUE and faults and faults.unusable[k]:
                    spread[k] = np.nan
        return spread

    def predictions(self, level: float, more: list[Finding]) -> Predictions:
        """Return the estimates with their bounds and qualities, given these further findings."""
        model, size, findings = self._model, len(self.origins), list(more)
        if inputs := self._inputs:
            columns = [tag.column for tag in model.ensemble.features.tags]
            findings += findings_in(inputs.flags, columns, inputs.doubts, inputs.times)
        for finding, rows in self._rows.items():
            findings.append(
                finding if len(rows) == size else replace(finding, rows=np.bincount(rows, minlength=size) > 0)
            )
        low, high = self._range
        floor = max(low, min(self._floors, default=0.0))
        answer = Predictions.of(self._value, self._spread, model.quantiles, findings, level, self._limit, floor, high)
        if (
            floor < 0 and max(self._floors, default=floor) > floor
        ):  # only some of the rows come after the first negative result
            for numbers in (answer.value, answer.lower, answer.upper):
                np.maximum(numbers, self._floors, out=numbers)
        answer.doubt_outside(model.target, low, high)
        lead = model.ensemble.features.timing.lead
        answer.times, answer.origins = self.origins + lead if lead else self.origins, self.origins
        return answer


@dataclass(frozen=True)
class _InputFlags:
    flags: Ints
    doubts: Mask
    times: Ints

    @classmethod
    def blank(cls, *shape: int) -> "_InputFlags":
        return cls(*(np.zeros(shape, kind) for kind in (np.uint32, bool, np.int64)))
