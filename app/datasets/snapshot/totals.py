"""The counts, means and extremes of a dataset's summary, kept by stretch of time so that a write costs only its own."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from threading import Lock

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.datasets.snapshot.block import Block
from app.datasets.snapshot.groups import SHRINK
from app.datasets.snapshot.layout import HIGH, LOW, ROWS, SEGMENT, Catalogue, Layout
from app.datasets.snapshot.raw_rows import CLOCK, FIRST, GUESSED_TIME, LAST, SKIPPED_TIME, UNTIMED
from app.datasets.snapshot.reader import RowReader, overlapping
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.storage import grouping
from app.datasets.storage.queries import SegmentGone
from app.datasets.storage.segments import Segment

STRETCH_ROWS = 8_000_000
"""A stretch's times are held in memory, to count those that differ."""
_SMALL_STRETCH = 50_000


@dataclass
class Totals:
    """Statistics of the visible rows at some positions. Those of two stretches add up."""

    rows: int = 0
    untimed: int = 0
    sent: int = 0
    """How many rows there were before those that share a key were merged."""
    guessed_times: int = 0
    skipped_times: int = 0
    start: int = LAST
    end: int = FIRST
    """The first and the last time of a row that has a value."""
    columns: dict[str, tuple[float, float, float, float]] = field(default_factory=dict)
    """For each column with a value: how many, their sum times `SHRINK`, the least and the greatest."""

    def add(self, other: "Totals") -> "Totals":
        for name in ("rows", "untimed", "sent", "guessed_times", "skipped_times"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        for name, new in other.columns.items():
            old = self.columns.get(name, (0, 0, np.inf, -np.inf))
            self.columns[name] = old[0] + new[0], old[1] + new[1], min(old[2], new[2]), max(old[3], new[3])
        return self


@dataclass(frozen=True)
class Checkpoint:
    """The totals at one revision, for consecutive ranges of positions."""

    revision: int
    stretches: list[tuple[int, int, Totals]]


class RunningTotals:
    """The totals of one dataset, of which only the stretches that a later revision has changed are read again."""

    def __init__(self) -> None:
        self.checkpoint, self._lock = Checkpoint(-1, [(FIRST, LAST, Totals())]), Lock()
        self.rows_read = 0

    def of(self, snapshot: Snapshot) -> Totals:
        with self._lock:
            # A request that was overtaken by a later one gets the later totals.
            known = self.checkpoint
            if snapshot.revision > known.revision and (changed := snapshot.changed_positions(known.revision)):
                known = self.checkpoint = Checkpoint(snapshot.revision, self._renewed(known, snapshot.reader, changed))
            totals = Totals()
            for _, _, part in known.stretches:
                totals.add(part)
            return totals

    def _renewed(
        self, known: Checkpoint, reader: RowReader, changed: list[tuple[int, int]]
    ) -> list[tuple[int, int, Totals]]:
        found, scan = list[tuple[int, int, Totals]](), _Scan(reader)
        for start, end, totals in known.stretches:
            if not any(low < end and high > start for low, high in changed):
                if found and found[-1][2].sent + totals.sent < _SMALL_STRETCH:
                    start, _, before = found.pop()
                    totals = Totals().add(before).add(totals)
                found.append((start, end, totals))
                continue
            # A live feed's next change will lie after the start of this one, and so spare what is before it.
            for low, high in pairwise([start, *(low for low, _ in changed if start < low < end), end]):
                found += (read := [*scan.stretches(low, high)])
                self.rows_read += sum(part.sent for _, _, part in read)
        return found


class _Scan:
    """Reads each group of segments that share columns on its own, since together they would be mostly empty cells."""

    def __init__(self, reader: RowReader) -> None:
        self._reader, schema = reader, reader.schema
        self._is_entangled = schema.has_own_key or (schema.key_column is None and bool(reader.withdrawals))
        """Whether any row may move or hide those of any other segment."""
        self._index()

    def _index(self) -> None:
        layout, schema = self._reader.layout, self._reader.schema
        groups = grouping.by_columns(layout.tail.sent, schema.time_column)
        self._catalogue = Catalogue([*layout.catalogue.segments, *(Segment.of(c) for g in groups for c in g)], schema)

    def stretches(self, start: int, end: int) -> Iterator[tuple[int, int, Totals]]:
        spans = overlapping(self._catalogue.all_spans, start, end)
        groups = self._groups([self._catalogue.segments[k] for k in np.unique(spans[SEGMENT])])
        cells = sum(extent.cells for group, _ in groups for segment in group for extent in segment.extents.values())
        matrix = sum(segment.rows * len(columns) for group, columns in groups for segment in group)
        rows, middle = int(spans[ROWS].sum()), _middle(spans, start, end)
        # A few wide rows join all columns into one group, so they are set apart from the tags' own samples.
        if middle is not None and (rows > STRETCH_ROWS or (matrix > 8 * cells and matrix > 10 * STRETCH_ROWS)):
            yield from self.stretches(start, middle)
            yield from self.stretches(middle, end)
            return
        try:
            yield start, end, self._totals(groups, start, end)
        except SegmentGone:
            self._reader.catch_up()
            self._index()
            yield from self.stretches(start, end)

    def _groups(self, segments: list[Segment]) -> list[tuple[list[Segment], list[str]]]:
        """Return the segments that share columns, or whose columns meet in a formula, with all those columns."""
        schema = self._reader.schema
        sets = [{schema.own_name(name) for name, _ in each.extents} - {schema.time_column or ""} for each in segments]
        sets += [{name, *sources} for name, sources in schema.calculated.items()]
        # A row with no value counts unless a row at its time was withdrawn, in whichever columns.
        if self._is_entangled or (self._reader.withdrawals and not all(sets)):
            return [(segments, list(schema.types))]
        members, columns = defaultdict[int, list[Segment]](list), defaultdict[int, set[str]](set)
        for k, label in enumerate(grouping.connected(sets)):
            members[label] += segments[k : k + 1]
            columns[label] |= sets[k] & schema.types.keys()
        return [
            (group, sorted(columns[label], key=schema.ranks.__getitem__)) for label, group in members.items() if group
        ]

    def _totals(self, groups: list[tuple[list[Segment], list[str]]], start: int, end: int) -> Totals:
        reader, totals, times = self._reader, Totals(), list[Ints]()
        # Compaction may merge small segments away at any moment, so they are all fetched first.
        small = [each for group, _ in groups for each in group if each.content is None and not each.is_full]
        fetched = dict(zip(small, reader.store.contents(small), strict=True)) if small and reader.store else {}
        share_times = len(groups) > 1 and reader.schema.key_column is not None and not reader.schema.has_own_key
        for group, columns in groups:
            held = [replace(each, content=fetched[each]) if each in fetched else each for each in group]
            own = reader.over(Layout(Catalogue(held, reader.schema))) if not self._is_entangled else reader
            for block in own.blocks(columns, start, end, every_row=True, keep=False):
                part, positions = _of_block(block, reader.schema.time_column)
                totals.add(part)
                times += [positions.copy()] if share_times else []
        if times:
            joined, times = np.concatenate(times), []
            joined.sort()
            totals.rows = int(np.count_nonzero(joined[1:] != joined[:-1])) + bool(len(joined))
        return totals


def _middle(spans: Ints, start: int, end: int) -> int | None:
    """Return a position with about half of the rows on either side, unless most segments would lie across it."""
    if not spans.shape[1]:
        return None
    order = np.argsort(spans[HIGH])
    passed = np.cumsum(spans[ROWS, order])
    middle = int(spans[HIGH, order[max(int(passed.searchsorted(passed[-1] / 2)) - 1, 0)]]) + 1
    return middle if start < middle < end and (spans[LOW] >= middle).any() else None


def _of_block(block: Block, time_column: str | None) -> tuple[Totals, Ints]:
    rows, clocks = block.rows(), block.visible.metadata[CLOCK]
    timed, has_value = int(rows.positions.searchsorted(UNTIMED)), np.zeros(len(rows.positions), bool)
    guessed, skipped = (int(np.count_nonzero(clocks == kind)) for kind in (GUESSED_TIME, SKIPPED_TIME))
    totals = Totals(len(has_value), len(has_value) - timed, len(block.visible), guessed, skipped)
    for name, cells in zip(block.columns, rows.cells, strict=True):
        if name != time_column and len(cells):
            values, high = cells, float(cells.max())
            if not np.isfinite(high):
                high = float((values := cells[np.isfinite(cells)]).max(initial=-np.inf))
            if len(values):
                totals.columns[name] = len(values), _shrunk_sum(values), float(values.min()), high
            if block.named:
                has_value |= np.isfinite(cells)
    # A row that a withdrawal has emptied does not lengthen the span.
    if len(times := rows.positions[:timed][has_value[:timed]] if block.named else rows.positions[:timed]):
        totals.start, totals.end = int(times[0]), int(times[-1])
    return totals, rows.positions


def _shrunk_sum(values: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(values.sum())
    return total * SHRINK if np.isfinite(total) else float((values * SHRINK).sum())
