"""A stretch of a sensor's inputs as one matrix, with what cannot be a measurement taken out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Array, Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.data.frame import BAD, GOOD, Frame, present
from app.core.screening.error_codes import MARGIN, is_error_code, width_of
from app.core.screening.running import is_off
from app.core.tasks.sensor.tags import Tag, numbers
from app.core.uncertainty.findings import Reason

UNREADABLE = float(np.finfo(float).max)
"""Stands for a request's cell that is not a number."""


@dataclass(frozen=True, slots=True)
class Samples:
    """The tags' samples, each at the time from which it may be used. Matrices are (tags, rows)."""

    times: Ints
    values: Floats
    """In standard deviations from each tag's centre; NaN where it has no usable sample."""
    faults: Ints
    """The `Reason` bits of each sample."""
    doubts: Floats
    """The standard deviation of each value's error, where it has a fault."""


@compiled
def _any_unusual(values: Floats, scaling: Floats) -> bool:
    found = False
    for k in range(len(values)):
        for value in values[k]:
            found |= (value < scaling[k, 2]) | (value > scaling[k, 3])
    return found


@compiled
def _standardise(values: Floats, scaling: Floats) -> None:
    for k in range(len(values)):
        for i in range(values.shape[1]):
            values[k, i] = (values[k, i] - scaling[k, 0]) / scaling[k, 1]


class SampleReader:
    """Reads the samples of some tags from a dataset."""

    def __init__(self, tags: list[Tag]) -> None:
        self.tags = tags
        self.columns = list(dict.fromkeys(tag.column for tag in tags))
        self.delayed = list(dict.fromkeys(tag.column for tag in tags if tag.delay))
        self._longest_delay = max(tag.delay for tag in tags)

    @cached_property
    def scaling(self) -> Floats:
        """By tag: its centre, its scale, and the bounds within which no value can be an error code."""
        rooms = [MARGIN * width_of(tag.low, tag.high) for tag in self.tags]
        rows = [(t.centre, t.scale, t.low - room, t.high + room) for t, room in zip(self.tags, rooms, strict=True)]
        return np.array(rows)

    def read(self, dataset: DatasetView, start: int, end: int) -> Samples:
        """Return at least the samples that became known in [start, end).

        Error codes, values outside a declared range and samples of bad quality are taken out and marked. Samples of a
        plant that is off are taken out too.
        """
        frame = dataset.series(self.columns, start - self._longest_delay, end, self.delayed)
        assert frame.times is not None
        values = np.array([numbers(frame.columns[tag.column], tag.label) for tag in self.tags])
        faults = np.zeros(values.shape, np.uint16)
        if frame.quality or dataset.ranges or _any_unusual(values, self.scaling):
            self._screen(values, faults, frame, dataset)
        if dataset.running:
            off = is_off(dataset, frame.times)
            values[:, off], faults[:, off] = np.nan, 0
        _standardise(values, self.scaling)
        times = frame.times
        if self.delayed:
            times, values, faults = self._when_known(frame, values, faults)
        return Samples(times, values, faults, np.zeros(values.shape))

    def _screen(self, values: Floats, faults: Ints, frame: Frame, dataset: DatasetView) -> None:
        """Blank the values that are no measurements, and set each sample's faults."""
        for k, (tag, own) in enumerate(zip(self.tags, values, strict=True)):
            if tag.column in frame.quality:
                faults[k, frame.quality[tag.column] != GOOD] = Reason.BAD_QUALITY
                own[frame.quality[tag.column] == BAD] = np.nan
            if tag.label is None:
                unreadable = own == UNREADABLE
                own[unreadable], faults[k, unreadable] = np.nan, Reason.NOT_A_NUMBER
                low, high = dataset.ranges.get(tag.column, (-np.inf, np.inf))
                impossible = (own < low) | (own > high) | is_error_code(own, tag.low, tag.high)
                own[impossible], faults[k, impossible] = np.nan, Reason.OUT_OF_RANGE

    def _when_known(self, frame: Frame, values: Floats, faults: Ints) -> tuple[Ints, Floats, Ints]:
        """Move the samples of tags that come from a lab to the times at which they became known."""
        assert frame.times is not None
        moves: list[tuple[Array, Ints]] = []
        for tag, own, marks in zip(self.tags, values, faults, strict=True):
            rows = np.flatnonzero(present(own) | (marks > 0))
            known = frame.times[rows]
            if tag.delay:
                known = np.clip(frame.received[tag.column][rows], known, known + tag.delay)
            in_turn = (
                known < np.append(np.minimum.accumulate(known[::-1])[::-1][1:], np.iinfo(np.int64).max)[: len(known)]
            )
            moves.append((rows[in_turn], known[in_turn]))  # but for those that a newer sample overtook
        times = np.unique(np.concatenate([known for _, known in moves]))
        moved, moved_faults = np.full((len(values), len(times)), np.nan), np.zeros((len(values), len(times)), np.uint16)
        for k, (rows, known) in enumerate(moves):
            places = times.searchsorted(known)
            moved[k, places], moved_faults[k, places] = values[k, rows], faults[k, rows]
        return times, moved, moved_faults
