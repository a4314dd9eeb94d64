"""A sensor at work on a live dataset."""

from typing import Any

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, FOREVER, SECOND, Frame, present
from app.core.evaluation import explanations, monitoring
from app.core.evaluation.monitoring import Health, PredictedVsMeasured
from app.core.preprocessing.encoding import raw_matrix
from app.core.screening.newest import newest_sample
from app.core.tasks.sensor.estimates import Estimates
from app.core.tasks.sensor.explanation import explain
from app.core.tasks.sensor.input_quality import InputJudge
from app.core.tasks.sensor.input_trend import InputTrend, input_trend
from app.core.tasks.sensor.model import SensorModel
from app.core.tasks.sensor.next_rows import NextRows
from app.core.tasks.sensor.scenarios import MAX_ALTERNATIVES, Rows, associations, scenarios, unseen_labels
from app.core.tasks.sensor.state import SensorState
from app.core.uncertainty.findings import Finding, Reason
from app.core.uncertainty.limits import Limit
from app.core.uncertainty.predictions import Predictions
from app.errors import Invalid

MAX_TRACK = 10_000
DRIFT_GAPS = 20
"""Input drift is judged over this many gaps between results."""
STALE_PERIODS, MINUTE = 3, 60 * SECOND
WIDEST_ZONE = 15 * DAY // 24
_ONLY_ROW = np.zeros(1, int)


class LiveSensor:
    """Answers a sensor's requests. It is not safe for two threads at once. Times are in microseconds."""

    def __init__(self, model: SensorModel, dataset: DatasetView, confirmed: tuple[int, ...] = ()) -> None:
        """`confirmed` has the stamps of the results that a person vouches for."""
        self.model, self._state = model, SensorState(model.ensemble, dataset, confirmed)
        self._features, self._timing = model.ensemble.features, model.ensemble.features.timing
        self._judge = InputJudge(model.input_check, self._features)
        reader = self._features.reader
        self._prompt = [column for column in reader.columns if column not in reader.delayed] or reader.columns
        # Tags that are sent only when they change may rightly be silent for longer.
        self._stale_after = max(STALE_PERIODS * self._timing.period, MINUTE, min(tag.due for tag in reader.tags))
        self._next_rows: NextRows | None = None
        self._current: tuple[object, Estimates] | None = None

    def sync(self, dataset: DatasetView) -> None:
        """Move on to the dataset's newest revision. Call it before each use."""
        if dataset.revision != self._state.dataset.revision:
            self._next_rows = None
        self._state.sync(dataset)

    def predict(self, rows: Frame, level: float = 0.9, limit: Limit = None, kind: Rows = Rows.MEASURED) -> Predictions:
        """Estimate at rows in any order, each with a time and a cell for each feature; +inf is "not a number"."""
        assert rows.times is not None
        estimates = Estimates(self.model, self._judge, rows.times, limit)
        if not self._fill_alternatives(estimates, rows):
            for state, own in scenarios(self._state, rows, kind):
                estimates.fill(state, own)
        return estimates.predictions(level, unseen_labels(self.model, rows) + associations(self.model, rows, kind))

    def _fill_alternatives(self, estimates: Estimates, rows: Frame) -> bool:
        """Fill in all estimates and return True, if the rows are plain alternatives for what comes next."""
        times, count = estimates.origins, len(rows)
        if not 1 < count <= MAX_ALTERNATIVES or rows.quality or np.ptp(times):
            return False
        self.prepare_next(int(times[0]))
        if self._next_rows is None:
            return False
        x = raw_matrix(rows, self.model.features, self.model.categories)
        values, _, taken = self._next_rows.plain(x, times)
        if len(taken) == count:
            estimates.fill_next(self._next_rows, values, int(times[0]))
        return len(taken) == count

    def prepare_next(self, time: int) -> None:
        """Get ready for `predict_next` at this time, if a row there would come next after the stored ones."""
        if not (self._next_rows and self._next_rows.start <= time < self._next_rows.end):
            self._next_rows = NextRows.around(self.model, self._judge, self._state, time) or self._next_rows

    @property
    def next_cells(self) -> int:
        """How many samples `predict_next` goes through for each row."""
        return self._next_rows.cells if self._next_rows else 0

    def predict_next(
        self, x: Floats, times: Ints, undated: int, level: float = 0.9, limit: Limit = None
    ) -> tuple[list[int], Predictions] | None:
        """Give for each row of `x` (rows, features) what `predict` gives for it alone, with no look at the dataset.

        Return the rows that it has taken and their predictions, or None for no row. It leaves those at times for which
        it is not prepared, and those with an unusual value. A label is its index in the model's `categories`. Rows at
        the time `undated` count as `Rows.UNDATED`, and the others as measured.
        """
        if self._next_rows is None:
            return None
        values, origins, taken = self._next_rows.plain(x, times)
        if not len(taken):
            return None
        estimates = Estimates(self.model, self._judge, origins, limit).fill_next(self._next_rows, values, undated)
        return taken.tolist(), estimates.predictions(level, [])

    def current(self, now: int, level: float = 0.9, limit: Limit = None) -> Predictions:
        """Estimate at the newest inputs that are not dated after `now`, with every result received since."""
        origin, findings = self._newest_inputs(now)
        origins, passed = np.array([origin]), [time for time in self._lab_events(origin) if time <= now]
        # Pollers ask far more often than rows arrive.
        key = self._state.dataset.revision, origin, passed, limit
        if self._current is None or self._current[0] != key:
            self._current = key, Estimates(self.model, self._judge, origins, limit).fill(self._state, _ONLY_ROW, now)
        if now - origin > self._stale_after:
            findings.append(Finding(Reason.STALE, times=origin))
        return self._current[1].predictions(level, findings)

    def holds_until(self, now: int) -> int:
        """Return the first time from `now` on at which the clock alone may change what `current` gives."""
        origin = self._newest_input()
        if origin is None or origin > now:
            return now
        changes = origin + self._stale_after + 1, *self._lab_events(origin)
        return min((time for time in changes if time > now), default=FOREVER)

    def _lab_events(self, origin: int) -> list[int]:
        """Return when the next result becomes overdue, and when each that cannot be a measurement becomes known."""
        ((walk, _),) = self._state.walks(origins := np.array([origin]))
        last = walk.blend_state(int(walk.sampled_before(origins)[0])).last_sampled
        return [last + self._timing.overdue + 1, *walk.rejected.known.tolist()]

    def present(self, now: int, limit: Limit) -> Predictions:
        return self.current(now, limit=limit)

    def peak_exceedance(self, now: int, limit: Limit) -> None:
        return None

    def _newest_input(self, end: int | None = None) -> int | None:
        dataset = self._state.dataset
        # A plant that has stopped may send nothing but the tag that says so.
        columns = list({*self._prompt, dataset.running.column}) if dataset.running else self._prompt
        return newest_sample(dataset, columns, end, bad_too=True)

    def _newest_inputs(self, now: int) -> tuple[int, list[Finding]]:
        """Return the time of the newest inputs up to `now`, or `now` if there are none; and a finding on later ones."""
        dataset, newest = self._state.dataset, self._newest_input()
        if newest is None or newest <= now:
            return now if newest is None else newest, []
        origin = self._newest_input(now + 1)
        if newest <= now + MINUTE:
            return now if origin is None else origin, []
        # Local times that were read as UTC fill the hours ahead. One stray date, or one planned input, does not.
        ahead = dataset.series(self._prompt, now + MINUTE, now + WIDEST_ZONE, last=256)
        filled = 2 * sum(present(cells).any() for cells in ahead.columns.values()) > len(self._prompt)
        return now if origin is None else origin, [Finding(Reason.CLOCK, doubts=bool(filled), times=newest)]

    def explain(self, rows: Frame, values: list[float], kind: Rows = Rows.MEASURED) -> list[dict[str, Any]]:
        """Explain the `values` that `predict` gave for these rows."""
        assert rows.times is not None
        found: list[dict[str, Any]] = [{}] * len(rows.times)
        for state, own in scenarios(self._state, rows, kind):
            for i in own.tolist():
                found[i] = explain(self.model, state, int(rows.times[i]), values[i], all_results=False)
        return found

    def explain_current(self, current: Predictions, since: int | None) -> dict[str, Any]:
        """Explain what `current` gave, or its move from what the sensor would have said at `since`."""
        assert current.origins is not None
        origin, start = int(current.origins[0]), None
        if since is not None:
            then = newest_sample(self._state.dataset, self._prompt, min(since, origin) + 1)
            value = np.nan if then is None else self.replayed(np.array([then]), 0.9).value[0]
            if then is None or np.isnan(value):
                raise Invalid(
                    "no_estimate_then", "The sensor has no estimate for the time in `since`. Name a later one."
                )
            start = then, float(value)
        return explain(self.model, self._state, origin, float(current.value[0]), True, start)

    def replayed(self, origins: Ints, level: float) -> Predictions:
        """Return what the sensor would have said at these times, from the results that were known at each."""
        estimates = Estimates(self.model, self._judge, origins, None)
        return estimates.fill(self._state, np.arange(len(origins))).predictions(level, [])

    def track(
        self, start: int | None = None, end: int | None = None, level: float = 0.9, most: int = MAX_TRACK
    ) -> PredictedVsMeasured:
        """Return the newest results in [start, end), each beside what was said before it was known."""
        state, model = self._state, self.model
        first, last = (None if stamp is None else stamp + self._timing.shift for stamp in (start, end))
        results = self._timing.results(state.dataset, model.target, first, last)
        results = results.take(results.times.argsort()[-most:])
        origins, numbers = results.times - self._timing.horizon, np.full((3, len(results)), np.nan)
        tested, replayed = model.replay.find(origins)
        later, discounted = results.times > model.fitted_until, np.zeros(len(results), bool)
        floor = 0.0 if model.ensemble.lab_filter.low >= 0 and results.values.min(initial=0) >= 0 else -np.inf
        value, spread = np.ascontiguousarray(replayed.T)
        for own, found in (
            (tested, Predictions.of(value, spread, model.quantiles, [], level, None, floor)),
            (later, self.replayed(origins[later], level)),
        ):
            numbers[:, own] = found.value, found.lower, found.upper
        judged = np.flatnonzero(later | tested)
        for walk, which in state.walks(results.times[judged]):
            discounted[judged[which]] = np.isin(results.times[judged[which]], walk.discounted())
        return PredictedVsMeasured(results.stamps, results.values, numbers[0], numbers[1], numbers[2], discounted)

    def trend(self, start: int | None, end: int | None, now: int, points: int, level: float = 0.9) -> Predictions:
        """Return what the sensor would have said at up to `points` input times in [start, end) since it was tuned."""
        first = max(self.model.fitted_until + 1, (start or 0) - self._timing.lead)
        last = now + 1 if end is None else min(now + 1, end - self._timing.lead)
        times = (
            self._state.dataset.series(self._prompt, first, max(first, last)).times if points else np.empty(0, np.int64)
        )
        assert times is not None
        origins = times[len(times) - 1 - explanations.spaced(len(times), points)[::-1]] if len(times) else times
        return self.replayed(origins, level)

    def input_trend(self, column: str, now: int, points: int) -> InputTrend:
        """Return an input's newest readings, beside what was expected of it."""
        return input_trend(self._state, column, self._newest_inputs(now)[0] + 1, points)

    def health(self, now: int) -> Health:
        """Return the running scores since tuning, and how far each input's recent mean has moved."""
        end, tags = self._newest_inputs(now)[0] + 1, self._features.tags
        samples = self._features.reader.read(self._state.dataset, end - DRIFT_GAPS * self._timing.gap, end)
        drift = {
            tag.name: abs(float(np.nanmean(values)))
            for tag, values in zip(tags, samples.values, strict=True)
            if tag.label is None and present(values).any()
        }
        start = max(self.model.fitted_until + 1, end - 20 * monitoring.RUNNING * self._timing.gap)
        track = self.track(start - self._timing.shift, now + 1, most=2 * monitoring.RUNNING)
        return monitoring.health(track, drift, self.model.tested_rmse)
