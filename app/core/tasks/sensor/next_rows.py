"""Estimate at rows that each come next after the stored ones, which is what callers of `predict` mostly send.

All that such rows share is worked out once for a revision: the validated past, and the validation's state after it.
One compiled loop then lays each row after that past, and takes it through the steps that any row goes through.
"""

import numpy as np

from app.core.compiled.jit import compiled
from app.core.compiled.lags import lagged
from app.core.data.arrays import Floats, Ints
from app.core.data.frame import FOREVER, wall_clock
from app.core.screening.newest import newest_sample
from app.core.screening.running import is_off
from app.core.tasks.sensor.input_quality import NEWEST_WHEN, InputJudge, trace
from app.core.tasks.sensor.lab_quality import LabRecord
from app.core.tasks.sensor.model import SensorModel
from app.core.tasks.sensor.row_layout import lay_out
from app.core.tasks.sensor.state import SensorState
from app.core.tasks.sensor.validation.scan import scan

# How a tag is read from a request: its column there, its label's code or −1, its scaling, and its plain values.
COLUMN, LABEL, CENTRE, SCALE, LOWEST, HIGHEST = range(6)


@compiled
def _pick_plain(x: Floats, times: Ints, start: int, end: int, reading: Floats, values: Floats, taken: Ints) -> int:
    count = 0
    for i in range(len(x)):
        taken[count], is_plain = i, start <= times[i] < end
        for k in range(len(reading)):
            value = x[i, int(reading[k, COLUMN])]
            is_plain &= not (value < reading[k, LOWEST] or value > reading[k, HIGHEST])
            if reading[k, LABEL] >= 0 and not np.isnan(value):
                value = 1.0 if value == reading[k, LABEL] else 0.0
            values[count, k] = (value - reading[k, CENTRE]) / reading[k, SCALE]
        count += is_plain
    return count


@compiled
def _followed_by(past: Floats, first: int) -> Floats:
    """Return the columns of `past` from `first` on, and one more of zeros."""
    size = past.shape[1] - first
    out = np.empty((len(past), size + 1), past.dtype)
    for k in range(len(past)):
        source, target = past[k, first:], out[k]
        for i in range(size):
            target[i] = source[i]
        target[size] = 0
    return out


@compiled
def _step(
    values: Floats,
    origins: Ints,
    hypothetical_at: int,
    local_times: Ints,
    rows: Floats,
    traced: Floats,
    sizes: tuple[int, int, int, int],
    past: tuple[Ints, Floats, Ints, Floats],
    validation: tuple[Floats, Floats, Ints, Floats],
    lagging: tuple[Ints, int, int, Ints, Ints, Ints, Floats],
    tracing: tuple[Floats, int, Ints, Floats, Floats],
) -> None:
    """Fill `rows` by `lay_out` and `traced` by `trace`, for each row of `values` alone after the `past` samples."""
    (count, tags), (memory, width, horizon, gap) = values.shape, sizes
    features, fresh, no_statistics = np.empty((count, tags, width)), np.empty((1, tags), np.bool_), np.empty((0, 0, 0))
    for i in range(count):
        origin, first = origins[i : i + 1], np.searchsorted(past[0], origins[i] - memory)
        times, cells = np.concatenate((past[0][first:], origin)), _followed_by(past[1], first)
        faults, doubts, last = _followed_by(past[2], first), _followed_by(past[3], first), len(times) - 1
        for k in range(tags):
            cells[k, last] = values[i, k]
        samples, state = (times, cells, faults, doubts, np.empty_like(cells)), validation[0].copy()
        scan(
            *samples,
            last,
            last + 1,
            origins[i] == hypothetical_at,
            state,
            *validation[1:],
            no_statistics,
            np.empty(tags),
        )
        lagged(times, cells, origin, *lagging, features[i : i + 1], fresh)
        own = trace(times, cells, faults, doubts, origin, *tracing)
        for k in range(tags):
            for column in range(traced.shape[2]):
                traced[i, k, column] = own[0, k, column]
    lay_out(features, origins + horizon, local_times, gap, rows)


class NextRows:
    """What rows at the times [start, end) share. Those follow all stored inputs, with no result or reset among them."""

    def __init__(self, model: SensorModel, judge: InputJudge, state: SensorState, start: int, end: int) -> None:
        self.start, self.end = start, end
        self.target_range = state.dataset.ranges.get(model.target, (-np.inf, np.inf))
        self._ensemble, features, validator = model.ensemble, model.ensemble.features, model.ensemble.validator
        self.walk, samples, tags = state.pause_at(start)
        self.record = LabRecord.after(model, self.walk, int(self.walk.results.known_by(np.array([start]))[0]))
        self.cells = samples.values.size
        """How many samples each row goes through."""
        self._reading, self._known = _reading(model, state), self.record.known_region[None].copy()
        self._shared = (
            (features.memory, features.width, features.timing.horizon, features.timing.gap),
            (samples.times, samples.values, samples.faults, samples.doubts),
            (tags, validator.rules, validator.partners, validator.slopes),
            features.lagging,
            (self._known, *judge.tracing),
        )

    @classmethod
    def around(cls, model: SensorModel, judge: InputJudge, state: SensorState, time: int) -> "NextRows | None":
        """Return what rows near this time share, or None if one at this time would not simply come next."""
        dataset, reader = state.dataset, model.ensemble.features.reader
        switch = [dataset.running.column] if dataset.running and dataset.running.column in dataset.types else []
        newest = newest_sample(dataset, list(dict.fromkeys([*reader.columns, *switch])), None, bad_too=True)
        if newest is None or newest >= time or is_off(dataset, np.array([time]))[0]:
            return None
        start, end, events = state.events_around(time)
        if reader.delayed:  # Their samples become known after their own times.
            events = np.append(events, reader.read(dataset, newest + 1, FOREVER).times)
        start = max(start, newest + 1, int(events.max(initial=-FOREVER, where=events <= time)) + 1)
        end = int(events.min(initial=end, where=events > time))
        return cls(model, judge, state, start, end) if start <= time else None

    def plain(self, x: Floats, times: Ints) -> tuple[Floats, Ints, Ints]:
        """Pick the rows of `x` (rows, features) that lie in [start, end), and have only plain values or none.

        Return their tags' standardised values (picked, tags), their times, and their indices.
        """
        values, taken = np.empty((len(x), len(self._reading))), np.empty(len(x), np.int64)
        count = _pick_plain(x, times, self.start, self.end, self._reading, values, taken)
        return (values, times, taken) if count == len(x) else (values[:count], times[taken[:count]], taken[:count])

    def rows(self, values: Floats, origins: Ints, hypothetical_at: int) -> tuple[Floats, Floats, Floats]:
        """Return the experts' rows for such values, their `trace`, and the region in which each is known to hold.

        A row at the time `hypothetical_at` is no measurement, so a step in it is not taken for a failed instrument.
        """
        timing = self._ensemble.features.timing
        local = wall_clock(origins + timing.horizon if timing.horizon else origins, timing.timezone)
        rows, traced = np.zeros((len(values), self.walk.rows.shape[1])), np.empty((*values.shape, NEWEST_WHEN + 1))
        _step(values, origins, hypothetical_at, local, rows, traced, *self._shared)
        known = self._known if len(values) == 1 else self._known.repeat(len(values), axis=0)
        return self._ensemble.with_fitted(rows), traced, known


def _reading(model: SensorModel, state: SensorState) -> Floats:
    """Return the matrix from COLUMN on. A value is plain if it cannot be an error code, or mean a shutdown."""
    reader, running, rows = model.ensemble.features.reader, state.dataset.running, []
    for tag, (centre, scale, low, high) in zip(reader.tags, reader.scaling.tolist(), strict=True):
        least, most = state.dataset.ranges.get(tag.column, (low, high))
        if running and running.column == tag.column:
            least = max(least, np.nextafter(running.above, np.inf))
        label, plain = -1, (max(low, least), min(high, most))
        if tag.label is not None:
            label, plain = model.categories[tag.column].index(tag.label), (0, np.inf)
        rows.append((reader.columns.index(tag.column), label, centre, scale, *plain))
    return np.array(rows, float)
