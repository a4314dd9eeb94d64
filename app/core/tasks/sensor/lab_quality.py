"""What the lab's record says of a sensor's present estimates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.frame import DAY, FOREVER, wall_clock
from app.core.ensemble.blending import recent_mae
from app.core.evaluation.monitoring import RUNNING, keeps_missing
from app.core.evaluation.significance import FEWEST_ROWS, compare
from app.core.tasks.sensor.dynamics import NOW, TUNED
from app.core.tasks.sensor.model import SensorModel
from app.core.tasks.sensor.refit_window import RESULTS_TO_RELEARN, Reset
from app.core.tasks.sensor.row_layout import FEATURES
from app.core.tasks.sensor.walk_forward import WalkForward
from app.core.uncertainty.findings import MATTERS, Finding, Reason
from app.core.uncertainty.limits import Limit, Limits

HOUR = DAY // 24
BORNE_OUT = 4.0
"""A result within this many mean absolute errors of its estimate bears the sensor out at its inputs."""
FAR_MISS = 2.5
"""One result is cause for doubt by itself at this many times the distance to its 90% bound."""
FEWEST_TO_MAP, HOURS_COVERED = 20, 4
"""From this many results on, a time of day more than so many hours from all of theirs is unsampled."""


@dataclass(frozen=True)
class LabRecord:
    """The record of a sensor after some count of results."""

    model: SensorModel
    walk: WalkForward
    count: int

    @classmethod
    def after(cls, model: SensorModel, walk: WalkForward, count: int) -> "LabRecord":
        """Return the record for this count, which is worked out once for as long as the results stay the same."""
        if count not in walk.by_count:
            walk.by_count[count] = cls(model, walk, count)
        record: LabRecord = walk.by_count[count]
        return record

    @cached_property
    def known_region(self) -> Floats:
        """The inputs at which the sensor is known to hold; see `InputQualityCheck.known_region`."""
        state, ensemble = self.walk.blend_state(self.count), self.model.ensemble
        size = min(state.recent_mae, 2 * ensemble.prior_mae)  # errors that a fault has inflated bear nothing out
        borne_out = state.judged[np.abs(state.errors) < BORNE_OUT * size * state.deviations]
        starts = FEATURES + ensemble.tag_starts[:-1]
        present, filtered = (self.walk.rows[np.ix_(borne_out, starts + feature)] for feature in (NOW, TUNED))
        return self.model.input_check.known_region(present, filtered)

    @cached_property
    def usual_error(self) -> float:
        """The standard deviation of the recent errors, in the target's unit and at its mean."""
        state, ensemble = self.walk.blend_state(self.count), self.model.ensemble
        if not len(state.deviations):
            return np.inf
        spread = np.median(state.deviations[-RUNNING:], keepdims=True) * state.recent_mae
        value, spread = ensemble.unscaled(np.zeros(1), spread)
        return float((spread / ensemble.relative_slope(value))[0] * self.model.quantiles.unit)

    @cached_property
    def floor(self) -> float:
        """0 for a target that was never negative, and else minus infinity."""
        first, window = self.walk.window(self.count)
        counted = self.walk.results.values[first : self.count][~window.outliers.wild[: self.count - first]]
        return 0.0 if counted.min(initial=self.model.ensemble.lab_filter.low) >= 0 else -np.inf

    def findings(self, time: int, clock: int, limit: Limit) -> list[Finding]:
        """Return the findings for an estimate at `time`, asked for at `clock`."""
        timing, last = self.model.ensemble.features.timing, self.walk.blend_state(self.count).last_sampled
        found = self._lasting.copy()
        if self._unlearned_resets or not self._all_sampled:
            found += [*self._relearning(time), *self._unsampled(time + timing.horizon)]
        if clock - last > timing.overdue:
            found.append(Finding(Reason.LAB_OVERDUE, times=last - timing.shift if last > -FOREVER else None))
        rejected = self.walk.rejected
        if (
            len(rejected)
            and (known := int(rejected.known_by(np.array([clock]))[0]))
            and rejected.times[known - 1] > last
        ):
            detail = f"The result {rejected.values[known - 1]:g} cannot be a measurement, and is not used."
            stamp = int(rejected.stamps[known - 1])
            found.append(Finding(Reason.OUT_OF_RANGE, self.model.target, doubts=False, times=stamp, detail=detail))
        if limit is not None and self._discounted:
            found += [finding for value, finding in self._discounted if Limits.of(limit).passed_by(value)][-1:]
        return found

    @cached_property
    def _lasting(self) -> list[Finding]:
        """The findings that depend on nothing but the results."""
        found = [*self._newest_result(), *self._misses()]
        if found and (blamed := self._blamed_tag()):
            found = [blamed, *(finding for finding in found if finding.reason != Reason.LAB_DISAGREES)]
        return found + list(self._against_baseline())

    def _stamp(self, result: int) -> int:
        return int(self.walk.results.stamps[result])

    def _disagreement(self, result: int) -> Finding:
        value = self.walk.results.values[result]
        detail = (
            f"The result {value:g} is far from what was expected, and is not used. Correct, withdraw or confirm it."
        )
        return Finding(Reason.LAB_DISAGREES, times=self._stamp(result), detail=detail)

    def _newest_result(self) -> Iterator[Finding]:
        first, window = self.walk.window(self.count)
        counts_from, own = window.outliers.counts_from, self.count - first
        if own and counts_from[own - 1] > own:
            yield self._disagreement(self.count - 1)
        for step in window.steps[counts_from[window.steps] <= own][-1:].tolist():
            if own - step < RESULTS_TO_RELEARN:
                detail = f"The level of {self.model.target} has changed, and few results have come since."
                yield Finding(Reason.RELEARNING, self.model.target, times=self._stamp(first + step), detail=detail)

    @cached_property
    def _discounted(self) -> list[tuple[float, Finding]]:
        """The value of each earlier result that is not used, and a remark on it. The notes list older ones."""
        first, window = self.walk.window(self.count)
        results, own = self.walk.results, max(0, self.count - first - 1)
        unused = first + np.flatnonzero(window.outliers.counts_from[:own] > own + 1)
        recent = unused[results.times[unused] > self.model.fitted_until - self.model.ensemble.features.timing.overdue]
        return [(results.values[i], replace(self._disagreement(i), doubts=False)) for i in recent.tolist()]

    def _misses(self) -> Iterator[Finding]:
        """Find whether the newest results fell outside the intervals that were given for them."""
        state, prior = self.walk.blend_state(self.count), self.model.ensemble.prior_mae
        errors = state.errors / state.deviations
        sizes = [recent_mae(errors[:i], prior) for i in range(max(0, len(errors) - FEWEST_ROWS), len(errors))]
        scaled, (low, high) = errors[len(errors) - len(sizes) :] / sizes, self.model.quantiles.bounds(0.9)
        misses = scaled / np.where(scaled < 0, -low, high)
        if keeps_missing(misses):
            yield Finding(Reason.UNRELIABLE, times=self._stamp(state.judged[-1]))
        elif len(misses) and abs(misses[-1]) > FAR_MISS and state.judged[-1] == self.count - 1:
            value = self.walk.results.values[self.count - 1]
            detail = f"The result {value:g} is far from its estimate. The next will tell which of the two was wrong."
            yield Finding(Reason.LAB_DISAGREES, times=self._stamp(self.count - 1), detail=detail)

    def _against_baseline(self) -> Iterator[Finding]:
        """Compare the estimates since tuning with holding the last result. Until there are enough, the test decides."""
        walk, state = self.walk, self.walk.blend_state(self.count)
        live = np.flatnonzero(walk.results.times[state.judged] > self.model.fitted_until)[-RUNNING:]
        judged, y = state.judged[live], self.model.ensemble.scale(walk.results.values)
        held = y[judged] - y[walk.counts[judged] - 1]
        if len(live) < FEWEST_ROWS:
            yield from [Finding(Reason.BELOW_BASELINE)] * self.model.below_baseline
        elif compare(state.errors[live], 1.25 * held) == "worse":
            detail = f"Holding the last result would have come closer to the newest {len(live)} results."
            yield Finding(Reason.UNRELIABLE, times=self._stamp(judged[-1]), detail=detail)

    def _blamed_tag(self) -> Finding | None:
        """Find a tag that has moved of late, and without whose move the newest results would fit."""
        ensemble, (recent, before) = self.model.ensemble, (slice(-2, None), slice(-24, -4))
        if self.count < 10:
            return None
        lab_filter, span = ensemble.lab_filter, slice(max(0, self.count - 24), self.count)
        x = self.walk.rows[span][:, lab_filter.columns]
        left = self.walk.results.values[span] - lab_filter.plane.predict(x)
        miss, moved = left[recent].mean() - np.median(left[before]), x[recent].mean(axis=0) - x[before].mean(axis=0)
        owners = (lab_filter.columns - FEATURES) // ensemble.features.width
        unexplained = np.abs(miss + np.bincount(owners, moved * lab_filter.plane.slopes))
        k = int(unexplained.argmin())
        if unexplained[k] > 0.4 * abs(miss) or np.abs(moved[owners == k]).max(initial=0) < 1.5:
            return None
        column = ensemble.features.tags[k].column
        detail = f"{column} has moved, and the lab's results have not moved with it."
        return Finding(Reason.INCONSISTENT, column, times=self._stamp(self.count - 1), detail=detail)

    @cached_property
    def _unlearned_resets(self) -> list[Reset]:
        features, origins = self.model.ensemble.features, self.walk.origins[: self.count]
        return [
            reset for reset in self.walk.resets if reset.first_results(features, origins).sum() < RESULTS_TO_RELEARN
        ]

    def _relearning(self, time: int) -> Iterator[Finding]:
        for reset in self._unlearned_resets:
            if reset.time <= time:
                column = self.model.target if reset.tag is None else self.model.ensemble.features.tags[reset.tag].column
                matters = reset.tag is None or bool(
                    self.model.input_check.gains[reset.tag] > MATTERS * self.usual_error
                )
                detail = f"The measurement of {column} was reset, and few results have come since."
                yield Finding(Reason.RELEARNING, column, doubts=matters, times=reset.time, detail=detail)

    @cached_property
    def _sampled(self) -> tuple[Mask, Mask]:
        """Which hours of the day, and which days of the week, the results so far speak for."""
        timing, times = self.model.ensemble.features.timing, self.walk.results.times[: self.count]
        hours, days = np.ones(24, bool), np.ones(7, bool)
        if len(times) >= FEWEST_TO_MAP and np.ptp(times) > 7 * DAY:
            hour, day = _hour_and_day(times - timing.window // 2, timing.timezone)
            if timing.period < DAY // 2 and timing.window < DAY // 2:
                apart = np.abs((np.arange(24)[:, None] - np.unique(hour) + 12) % 24 - 12)
                hours = apart.min(axis=1) <= HOURS_COVERED + timing.window // (2 * HOUR)
            if timing.period < 2 * DAY and timing.window < 2 * DAY and np.ptp(times) > 28 * DAY:
                days = np.isin(np.arange(7), day)
        return hours, days

    @cached_property
    def _all_sampled(self) -> bool:
        return all(covered.all() for covered in self._sampled)

    def _unsampled(self, time: int) -> Iterator[Finding]:
        """A plant that follows the clock may behave otherwise at such a time. For any other it is only a remark."""
        timing = self.model.ensemble.features.timing
        slots = _hour_and_day(np.array([time - timing.window // 2]), timing.timezone)
        words = "at this time of day", "on this day of the week"
        for covered, slot, cyclic, when in zip(self._sampled, slots, self.model.input_check.cycles, words, strict=True):
            if not covered[slot[0]]:
                yield Finding(Reason.UNSAMPLED, doubts=cyclic, detail=f"The lab has never sampled {when}.")


def _hour_and_day(times: Ints, zone: str) -> tuple[Ints, Ints]:
    local = wall_clock(times, zone)
    return local // HOUR % 24, local // DAY % 7


def follows_clock(values: Floats, times: Ints, zone: str) -> list[bool]:
    """Return whether some column of `values` (times, tags) follows the time of day, and the day of the week.

    It does if the hour, or the day, explains 15% more of its variance than chance would.
    """
    found = []
    for slots, cycles in zip(_hour_and_day(times, zone), (np.ptp(times) / DAY, np.ptp(times) / DAY / 7), strict=True):
        means = np.array([values[slots == slot].mean(axis=0) for slot in np.unique(slots)])
        chance = 1 / np.clip(cycles, 1, len(times) / len(means))
        found.append(bool((means.var(axis=0) > (0.15 + chance) * values.var(axis=0) + 1e-9).any()))
    return found
