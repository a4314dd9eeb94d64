"""Run the validation over a dataset as it grows, and let the lab overrule it.

What a monitor finds is a function of the dataset from its start on. It keeps checkpoints, so that a new row costs one
step, and a late or corrected one a rewind.
"""

from bisect import bisect_left
from copy import copy
from dataclasses import replace

import numpy as np

from app.core.data.arrays import Array, Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.data.frame import FOREVER
from app.core.tasks.sensor.ensemble import SensorEnsemble
from app.core.tasks.sensor.row_layout import FEATURES
from app.core.tasks.sensor.samples import Samples
from app.core.tasks.sensor.timing import LabResults
from app.core.tasks.sensor.validation import columns as c
from app.core.tasks.sensor.validation import scan

CLEARED, MOST_EVIDENCE = 2.0, 1.5
"""A tag is cleared at these log odds, of which one result gives at most so much."""
PATIENCE = 0.25
"""Each result adds these log odds, so a change that the lab cannot fault becomes normal. A tag that is frozen
or out of range needs real evidence."""
RECENT_CHECKPOINTS, CHECKPOINT_GAPS, REPAIRS_A_BLOCK = 8, 8, 4096
FORK_PERIODS = 4
"""A fork scans up to so many periods itself, to save its parent a reading."""

_REPAIR = np.dtype(
    [
        ("time", np.int64),
        ("tag", np.int32),
        ("faults", np.uint16),
        ("value", float),
        ("doubt", float),
        ("replacement", float),
    ]
)
_NO_STATISTICS = np.empty((0, 0, 0))


class InputMonitor:
    """The faults of a sensor's inputs from one time on."""

    def __init__(self, ensemble: SensorEnsemble, start: int, results: LabResults, hypothetical_from: int) -> None:
        self._ensemble, self._features, self._validator = ensemble, ensemble.features, ensemble.validator
        self.start, self.results = start, results
        """The lab's results. Whoever changes them rewinds to the earliest change."""
        self._checkpoints = [(start, scan.initial_state(self._validator.rules))]
        """Each holds a time, and the state after all that came before it."""
        self._repairs: list[Array] = []
        self._hypothetical_from = hypothetical_from
        """From this time on the rows are a what-if."""

    @property
    def _reached(self) -> int:
        return self._checkpoints[-1][0]

    def has_repairs_from(self, time: int) -> bool:
        """Return whether a tag has been failed or missing at any time from this one on."""
        failed_now = np.count_nonzero(self._checkpoints[-1][1][:, c.FAULT])
        return bool(failed_now or (self._repairs and self._repairs[-1]["time"][-1] >= time))

    def rewind(self, time: int) -> None:
        """Forget all that depends on the dataset from this time on."""
        while len(self._checkpoints) > 1 and self._reached > time:
            self._checkpoints.pop()
        while self._repairs and self._repairs[-1]["time"][-1] >= self._reached:
            last = self._repairs.pop()
            if (kept := last[last["time"] < self._reached]).size:
                self._repairs.append(kept)

    def fork(self, dataset: DatasetView, time: int, hypothetical: bool) -> "InputMonitor":
        """Return a monitor for a dataset that differs from this one from `time` on."""
        if time - self._reached > FORK_PERIODS * self._features.timing.period:
            self._catch_up(dataset, time)
        other = copy(self)
        other._checkpoints, other._repairs = self._checkpoints.copy(), self._repairs.copy()
        other._hypothetical_from = time if hypothetical else FOREVER
        other.rewind(time)
        return other

    def read(self, dataset: DatasetView, start: int, end: int) -> Samples:
        """Return the samples of [start, end), with failed and missing ones reconstructed."""
        self._catch_up(dataset, start)
        samples, reached = self._features.reader.read(dataset, start, end), self._reached
        self._repair(samples, reached)
        if end > reached:
            self._advance(dataset, samples, end)
        return samples

    def replacements(self, dataset: DatasetView, start: int, end: int) -> Samples:
        """Return what `read` does, but with each doubted sample as it would be if its tag had surely failed."""
        samples = self.read(dataset, max(start, min(self.start, end)), end)
        self._repair(samples, FOREVER, "replacement")
        return samples

    def pause_at(self, dataset: DatasetView, time: int) -> tuple[Samples, Floats]:
        """Return the samples that rows from `time` on may use, and the state of the scan after them."""
        fork = self.fork(dataset, time, False)
        samples = fork.read(dataset, time - self._features.memory, time)
        before = int(samples.times.searchsorted(time))
        arrays = samples.times, samples.values, samples.faults, samples.doubts
        return Samples(*(np.ascontiguousarray(each[..., :before]) for each in arrays)), fork._checkpoints[-1][1]

    def _catch_up(self, dataset: DatasetView, end: int) -> None:
        while self._reached < end:
            stop = min(end, self._reached + self._features.chunk)
            self._advance(dataset, self._features.reader.read(dataset, self._reached, stop), stop)

    def _repair(self, samples: Samples, end: int, field: str = "value") -> None:
        """Apply to the samples before `end` what earlier scans found."""
        if not self._repairs or not len(samples.times) or self._repairs[-1]["time"][-1] < samples.times[0]:
            return
        first, last = samples.times[0], min(samples.times[-1] + 1, end)
        for block in self._repairs[bisect_left(self._repairs, first, key=lambda block: block["time"][-1]) :]:
            found = block[slice(*block["time"].searchsorted([first, last]))]
            rows = samples.times.searchsorted(found["time"])
            there = samples.times[rows] == found["time"]  # a delayed tag's earliest may lie before the reading
            found, cells = found[there], (found["tag"][there], rows[there])
            samples.values[cells], samples.faults[cells], samples.doubts[cells] = (
                found[field],
                found["faults"],
                found["doubt"],
            )
            if block["time"][-1] >= last:
                break

    def _advance(self, dataset: DatasetView, samples: Samples, end: int) -> None:
        """Scan the samples from the last checkpoint to `end`, pausing wherever a result or a reset has a say."""
        validator, gap, times = self._validator, self._features.timing.gap, samples.times
        replacements = np.empty_like(samples.values)
        arrays = times, samples.values, samples.faults, samples.doubts, replacements
        resets = self._ensemble.tag_resets(dataset)
        # Data is mostly corrected near its end, so a long scan leaves checkpoints there.
        pauses = [end - 64 * gap, end - 4 * gap, self._hypothetical_from, *(time for time, _ in resets)]
        while (start := self._reached) < end:
            state = self._checkpoints[-1][1].copy()
            stop = min([end, *(time for time in pauses if time > start)])
            if np.count_nonzero(state[:, c.FAULT]):
                known = self.results.known
                first_new, next_later = known.searchsorted([start, start + 1])
                for result in range(first_new, next_later):
                    self._hear_lab(dataset, state, result)
                stop = min(stop, int(known[next_later])) if next_later < len(known) else stop
            for time, k in resets:
                if time == start:  # whatever the new instrument reads is right
                    state[k] = scan.initial_state(validator.rules)[k]
            first, last = times.searchsorted([start, stop]).tolist()
            hypothetical = start >= self._hypothetical_from
            rules = validator.rules, validator.partners, validator.slopes, _NO_STATISTICS
            done, mended = scan.scan(*arrays, first, last, hypothetical, state, *rules, np.empty(len(state)))
            if mended:  # it may have paused at a new fault, on which the next result has a say
                stop = int(times[done - 1]) + 1
                self._note(samples, replacements, first, done)
            self._checkpoint(stop, state)

    def _note(self, samples: Samples, replacements: Floats, first: int, stop: int) -> None:
        rows, tags = np.nonzero(samples.doubts[:, first:stop].T)
        found, cells = np.empty(len(rows), _REPAIR), (tags, rows + first)
        found["time"], found["tag"], found["faults"] = samples.times[rows + first], tags, samples.faults[cells]
        found["value"], found["doubt"] = samples.values[cells], samples.doubts[cells]
        found["replacement"] = replacements[cells]
        if self._repairs and len(self._repairs[-1]) < REPAIRS_A_BLOCK:
            found = np.concatenate([self._repairs.pop(), found])
        self._repairs.append(found)

    def _checkpoint(self, time: int, state: Floats) -> None:
        """Keep the newest few checkpoints, and older ones at longer intervals."""
        points = self._checkpoints
        points.append((time, state))
        oldest_recent = len(points) - RECENT_CHECKPOINTS - 1
        if (
            oldest_recent > 0
            and points[oldest_recent][0] - points[oldest_recent - 1][0] < CHECKPOINT_GAPS * self._features.timing.gap
        ):
            del points[oldest_recent]

    def _hear_lab(self, dataset: DatasetView, state: Floats, result: int) -> None:
        """Weigh, for each failed tag, whether a result fits its readings better than its reconstruction."""
        ensemble, origins = self._ensemble, self.results.times - self._features.timing.horizon
        failed = np.flatnonzero((state[:, c.FAULT] > 0) & (state[:, c.ONSET] <= origins[result]))
        if not len(failed):
            return
        residual, moves, doubts = self._residuals(dataset, np.array([result]))
        for k in failed.tolist():
            if np.isnan(state[k, c.LAB_LEVEL]):
                before = np.flatnonzero(origins[:result] < state[k, c.ONSET])[-3:]
                state[k, c.LAB_LEVEL] = np.median(self._residuals(dataset, before)[0]) if len(before) else 0.0
            without, spread = residual[0] - state[k, c.LAB_LEVEL], np.hypot(ensemble.lab_filter.noise, doubts[0, k])
            # Student's law with four degrees of freedom, so that a wild result proves little.
            surprise = 2.5 * np.log1p(np.square([without - moves[0, k], without] / spread) / 4)
            rule, frozen = (
                self._validator.rules[k],
                state[k, c.FAULT] == c.STUCK and state[k, c.FLAT_SINCE] <= state[k, c.ONSET],
            )
            patience = PATIENCE * (not frozen and rule[c.LOW] <= state[k, c.VALUE] <= rule[c.HIGH])
            evidence = state[k, c.EVIDENCE] + np.clip(surprise[1] - surprise[0], -MOST_EVIDENCE, MOST_EVIDENCE)
            state[k, c.EVIDENCE] = max(evidence + patience, -scan.SURE)
            if state[k, c.EVIDENCE] >= CLEARED:
                scan.clear(state[k], rule)

    def _residuals(self, dataset: DatasetView, results: Ints) -> tuple[Floats, Floats, Floats]:
        """Return what a linear model of the repaired inputs leaves of these results.

        Also return, by result and tag, how far the tag's own readings would move that model, and how far the errors
        of its reconstruction might.
        """
        features, lab_filter = self._features, self._ensemble.lab_filter
        origins = self.results.times[results] - features.timing.horizon
        samples = features.reader.read(dataset, int(origins.min()) - features.memory, int(origins.max()) + 1)
        measured = features.of(samples, origins)[0]
        self._repair(samples, FOREVER, "replacement")
        repaired, doubts = (features.of(own, origins)[0] for own in (samples, replace(samples, values=samples.doubts)))
        slopes = np.zeros(repaired[0].size)
        slopes[lab_filter.columns - FEATURES] = lab_filter.plane.slopes
        slopes = slopes.reshape(repaired[0].shape)
        predicted = (repaired * slopes).sum(axis=(1, 2)) + lab_filter.plane.intercept
        moves = ((measured - repaired) * slopes).sum(axis=2)
        return self.results.values[results] - predicted, moves, np.abs((doubts * slopes).sum(axis=2))
