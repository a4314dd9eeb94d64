"""A sensor's state on a dataset. It holds nothing but caches, so a restart changes no answer."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.data.frame import EVERYTHING, FOREVER
from app.core.ensemble.blending import ERROR_WINDOW
from app.core.screening.error_codes import cannot_be_results
from app.core.screening.newest import newest_sample
from app.core.tasks.sensor.ensemble import BacktestPredictions, SensorEnsemble
from app.core.tasks.sensor.refit_window import WINDOW, RefitWindow, Reset
from app.core.tasks.sensor.row_layout import FEATURES, FITTED_VALUE, REFITTED_VALUE
from app.core.tasks.sensor.samples import Samples
from app.core.tasks.sensor.timing import LabResults
from app.core.tasks.sensor.validation.monitor import InputMonitor
from app.core.tasks.sensor.walk_forward import WalkForward

EPOCH_GAPS = 1024
"""Time is cut into epochs of this many gaps between results, and each is worked out from a fixed number of results
before it. So no answer reads, or depends on, the dataset's whole history."""
EARLIER_RESULTS = WINDOW + ERROR_WINDOW
KEPT_EPOCHS = 2
LEAD_IN = 1000
"""The validation of the inputs begins this many periods before any is needed."""

Changes = Mapping[str, tuple[int, int]]
"""For each column, the earliest and the latest time at which it has changed."""
_rules = attrgetter("resets", "left_out", "ranges", "running")


@dataclass
class _Epoch:
    monitor: InputMonitor
    rejected: LabResults | None
    """The results that cannot be measurements. None once the results have changed, and have to be read again."""
    rows: dict[int, Floats] = field(default_factory=dict)
    """The row of each result, by its origin."""
    latest: int = -FOREVER
    """The newest origin among those."""
    walk: WalkForward | None = None
    newest_result: int = FOREVER
    """The time of the newest result, even if the plant was off then."""

    def forget(self, inputs_from: int, results_from: int) -> None:
        """Drop what depends on the inputs and on the results from these times on."""
        # A result changes the inputs only where it judges a failed tag.
        judges = results_from < inputs_from and self.monitor.has_repairs_from(results_from)
        start = results_from if judges else inputs_from
        if start <= self.latest:
            self.rows = {origin: row for origin, row in self.rows.items() if origin < start}
            self.latest, self.walk = max(self.rows, default=-FOREVER), None
        if results_from < FOREVER:
            self.rejected = self.walk = None
        self.monitor.rewind(start)


@dataclass(frozen=True, slots=True)
class OriginBatch:
    """Some of the times that were asked about, and what it takes to predict at them."""

    which: Ints | slice
    origins: Ints
    rows: Floats
    samples: Samples
    walk: WalkForward


class SensorState:
    """Gives the validated rows and the walk through the results for any time of a dataset."""

    def __init__(
        self,
        ensemble: SensorEnsemble,
        dataset: DatasetView,
        confirmed: tuple[int, ...] = (),
        held_out: BacktestPredictions | None = None,
    ) -> None:
        """`confirmed` has the stamps of results that a person vouches for. `held_out` stands in for the
        fitted model on the rows that it was fitted on."""
        self.ensemble, self.dataset, self.confirmed, self._held_out = ensemble, dataset, confirmed, held_out
        self._span = EPOCH_GAPS * ensemble.features.timing.gap
        self._epochs: OrderedDict[int, _Epoch] = OrderedDict()
        self._windows: OrderedDict[int, RefitWindow] = OrderedDict()
        self._hypothetical_from = FOREVER

    def for_ensemble(self, ensemble: SensorEnsemble) -> "SensorState":
        """Return the state of an ensemble that has other experts, without validating the inputs again."""
        other = SensorState(ensemble, self.dataset, self.confirmed, self._held_out)
        other._epochs.update((number, replace(epoch, walk=None)) for number, epoch in self._epochs.items())
        return other

    def validated_like(self, other: "SensorState") -> "SensorState":
        """Take over what another state has found in the same inputs of the same dataset, and return this one."""
        for number, epoch in other._epochs.items():
            self._epochs[number] = _Epoch(epoch.monitor, epoch.rejected, newest_result=epoch.newest_result)
        return self

    def sync(self, dataset: DatasetView) -> None:
        """Move on to a later revision."""
        old, self.dataset = self.dataset, dataset
        if dataset.revision == old.revision:
            return
        changes = dataset.changed_since(old.revision)
        if _rules(dataset) != _rules(old):
            changes = dict.fromkeys([self.ensemble.target, *self.ensemble.features.columns], EVERYTHING)
        for epoch in self._epochs.values():
            epoch.forget(*self._changed_from(changes, epoch))

    def _changed_from(self, changes: Changes, epoch: _Epoch) -> tuple[int, int]:
        """Return the times from which the inputs and the results may differ."""
        inputs = min((changes[name][0] for name in self.ensemble.features.columns if name in changes), default=FOREVER)
        results = changes.get(self.ensemble.target, (FOREVER,))[0]
        results += self.ensemble.features.timing.shift * (abs(results) < FOREVER)
        if self.dataset.running and self.dataset.running.column in changes:
            switched = changes[self.dataset.running.column][0]
            inputs = min(inputs, switched)
            if switched <= epoch.newest_result:
                results = min(results, switched)
        return inputs, results

    def with_overlay(self, dataset: DatasetView, changes: Changes, hypothetical: bool) -> "SensorState":
        """Return a passing state for a dataset that differs from this one's by these changes of its inputs."""
        first, last = next(iter(changes.values()))
        other = copy(self)
        other.dataset, other._epochs = dataset, OrderedDict()
        other._hypothetical_from = first if hypothetical else FOREVER
        if (number := first // self._span) == last // self._span:
            self._walk(number)
            epoch = self._epochs[number]
            monitor = epoch.monitor.fork(self.dataset, first, hypothetical)
            own = _Epoch(monitor, epoch.rejected, epoch.rows, epoch.latest, epoch.walk, epoch.newest_result)
            if first <= epoch.latest or self.dataset.running:
                own.forget(*self._changed_from(changes, epoch))
            other._epochs[number] = own
        return other

    def events_around(self, time: int) -> tuple[int, int, Ints]:
        """Return the part [start, end) of this time's epoch in which a new row changes the row of no result.

        Also return the times at which a result becomes known or an instrument is replaced.
        """
        walk, start = self._walk(number := time // self._span), number * self._span
        epoch = self._epochs[number]
        after = max(epoch.latest, epoch.newest_result if self.dataset.running else -FOREVER)
        resets = np.array([reset.time for reset in walk.resets], np.int64)
        return max(start, epoch.monitor.start, after + 1), start + self._span, np.append(walk.results.known, resets)

    def pause_at(self, time: int) -> tuple[WalkForward, Samples, Floats]:
        """Return the walk that answers for this time, and `InputMonitor.pause_at`."""
        walk = self._walk(number := time // self._span)
        return walk, *self._epochs[number].monitor.pause_at(self.dataset, time)

    def batches(self, origins: Ints) -> Iterator[OriginBatch]:
        """Yield the times in groups, each with its validated samples, its rows and the walk that answers for it."""
        for number, in_epoch in self._by_epoch(origins):
            walk, times = self._walk(number), origins[in_epoch]
            for own, samples, rows in self._rows(self._epochs[number], times):
                which = in_epoch if isinstance(own, slice) else np.arange(len(origins))[in_epoch][own]
                yield OriginBatch(which, times[own], rows, samples, walk)

    def walks(self, origins: Ints) -> Iterator[tuple[WalkForward, Ints | slice]]:
        """Yield each walk that answers for some of these times, with the indices of those."""
        return ((self._walk(number), own) for number, own in self._by_epoch(origins))

    def rows_at(self, origins: Ints) -> Floats:
        """Return the experts' rows at these times."""
        rows = np.empty((len(origins), FEATURES + self.ensemble.tag_starts[-1]))
        for batch in self.batches(origins):
            rows[batch.which] = batch.rows
        return rows

    def replacements(self, start: int, end: int) -> Samples:
        """Return the samples of [start, end), with what was expected of each that is doubted."""
        self._walk(number := (end - 1) // self._span)
        return self._epochs[number].monitor.replacements(self.dataset, start, end)

    def replay(self, origins: Ints, known_at: Ints | None = None) -> tuple[Floats, Floats]:
        """Return the value and the spread at each time, from the results that were known then, or at `known_at`."""
        out, known_at = np.empty((2, len(origins))), origins if known_at is None else known_at
        for batch in self.batches(origins):
            counts = batch.walk.results.known_by(known_at[batch.which])
            out[:, batch.which] = batch.walk.blend(batch.rows, batch.origins, counts)
        return out[0], out[1]

    def expert_predictions(self, origins: Ints, known_at: Ints | None = None) -> Floats:
        """Return, as `replay` does, each expert's standardised prediction and then the spread."""
        out, known_at = (
            np.empty((len(origins), len(self.ensemble.experts) + 1)),
            origins if known_at is None else known_at,
        )
        for batch in self.batches(origins):
            counts = batch.walk.results.known_by(known_at[batch.which])
            out[batch.which] = batch.walk.expert_predictions(batch.rows, batch.origins, counts)
        return out

    def _by_epoch(self, origins: Ints) -> list[tuple[int, Ints | slice]]:
        if len(origins) == 1:
            return [(int(origins[0]) // self._span, slice(None))]
        numbers = origins // self._span
        return [(number, np.flatnonzero(numbers == number)) for number in np.unique(numbers).tolist()]

    def _rows(self, epoch: _Epoch, origins: Ints) -> Iterator[tuple[Mask | slice, Samples, Floats]]:
        features = self.ensemble.features
        for own, start, end in features.chunks(origins):
            samples, times = epoch.monitor.read(self.dataset, start, end), origins[own]
            rows = self.ensemble.rows(features.of(samples, times)[0], times)
            if self._held_out:
                found, held_out = self._held_out.find(times)
                rows[found, FITTED_VALUE] = rows[found, REFITTED_VALUE] = held_out
            yield own, samples, rows

    def _walk(self, number: int) -> WalkForward:
        epoch = self._epochs.get(number)
        if epoch is None or epoch.rejected is None:
            epoch = self._epochs[number] = self._with_results(number, epoch)
            if len(self._epochs) > KEPT_EPOCHS:
                self._epochs.popitem(last=False)
        if epoch.walk is None:
            ensemble, results = self.ensemble, epoch.monitor.results
            origins = (results.times - ensemble.features.timing.horizon).tolist()
            if new := [origin for origin in origins if origin not in epoch.rows]:
                times, epoch.rows = np.array(new), dict(epoch.rows)  # an overlay's state shares the old one
                for own, _, found in self._rows(epoch, times):
                    epoch.rows.update(zip(times[own].tolist(), found, strict=True))
                epoch.latest = max(epoch.latest, *new)
            rows = np.array([epoch.rows[origin] for origin in origins]).reshape(-1, FEATURES + ensemble.tag_starts[-1])
            resets = [Reset(time, None) for time in self.dataset.resets.get(ensemble.target, ())]
            resets += [Reset(*reset) for reset in ensemble.tag_resets(self.dataset)]
            trusted = np.isin(results.stamps, self.confirmed)
            for reset in resets:  # whatever the first results show, the new instrument explains it
                trusted |= reset.first_results(ensemble.features, np.array(origins, np.int64))
            assert epoch.rejected is not None
            epoch.walk = WalkForward(ensemble, results, epoch.rejected, rows, trusted, resets, self._remember)
        return epoch.walk

    def _with_results(self, number: int, epoch: _Epoch | None) -> _Epoch:
        """Return the epoch, new or as it was, with its results read again."""
        ensemble, timing, start = self.ensemble, self.ensemble.features.timing, number * self._span
        found = timing.results_around(self.dataset, ensemble.target, start, start + self._span, EARLIER_RESULTS)
        declared = self.dataset.ranges.get(ensemble.target)
        impossible = cannot_be_results(found.values, ensemble.lab_filter.usual, declared)
        impossible &= ~np.isin(found.stamps, self.confirmed)
        results = found.take(~impossible)
        # Inputs from long before the first result have no say.
        first = int(results.times.min()) - timing.horizon if len(results) else start
        first = max(start - EARLIER_RESULTS * timing.gap, first - ensemble.features.memory - LEAD_IN * timing.period)
        if epoch is None or epoch.monitor.start != first:
            epoch = _Epoch(InputMonitor(ensemble, first, results, self._hypothetical_from), None)
        epoch.monitor.results, epoch.rejected = results, found.take(impossible)
        if self.dataset.running:
            epoch.newest_result = (newest_sample(self.dataset, [ensemble.target], None) or 0) + timing.shift
        return epoch

    def _remember(self, key: int, build: Callable[[], RefitWindow]) -> RefitWindow:
        window = self._windows.pop(key, None) or build()
        self._windows[key] = window
        if len(self._windows) > ERROR_WINDOW // self.ensemble.block + 3:
            self._windows.popitem(last=False)
        return window
