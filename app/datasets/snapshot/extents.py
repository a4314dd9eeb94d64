"""What the catalogue and the tail tell with no segment read: where columns have values, and what has changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from app.core.data.arrays import Ints
from app.core.data.frame import EVERYTHING, FOREVER
from app.datasets.snapshot.layout import LocatedTail, spans_of
from app.datasets.snapshot.raw_rows import FIRST, LAST, UNTIMED
from app.datasets.snapshot.reader import RowReader
from app.datasets.storage.chunks import REVISION, Field
from app.datasets.storage.segments import Segment
from app.datasets.storage.tail import OFFSET


class ColumnExtent(NamedTuple):
    """Bounds on a column's cells as they were sent, so resent and withdrawn ones count too."""

    cells: int
    first: int
    last: int
    """No value lies outside the times from `first` to `last`."""
    low: float
    high: float
    """Only for a number column, and before any conversion."""


def of_columns(reader: RowReader) -> dict[str, ColumnExtent]:
    """Return the extent of each measured column that has a value."""
    schema, tail, parts = reader.schema, reader.layout.tail, []
    for segment in reader.layout.catalogue.segments:
        first, last = _hull(_timed(spans_of(segment, schema))) or (FOREVER, -FOREVER)
        parts += [(field, count, first, last, low, high) for field, (count, low, high) in segment.extents.items()]
    cells, size = tail.cells, len(tail.cells.fields)
    firsts, lasts = _times_by_field(tail, slice(None))
    lows, highs = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(lows, cells.lines, cells.values)
    np.maximum.at(highs, cells.lines, cells.values)
    counts = np.bincount(cells.lines, minlength=size)
    parts += zip(cells.fields, counts.tolist(), firsts, lasts, lows.tolist(), highs.tolist(), strict=True)
    found: dict[str, ColumnExtent] = {}
    for (name, kind), count, first, last, low, high in parts:
        own = schema.own_name(name)
        if own in schema.types and kind != "quality" and (kind != "text" or schema.known.get(own) is not None):
            was = found.get(own, ColumnExtent(0, FOREVER, -FOREVER, np.inf, -np.inf))
            low, high = (min(was.low, low), max(was.high, high)) if kind == "number" else (was.low, was.high)
            found[own] = ColumnExtent(was.cells + count, min(was.first, first), max(was.last, last), low, high)
    return found


def local_times(reader: RowReader) -> tuple[int, int] | None:
    """Return the earliest and the latest wall-clock time that was sent in the time column with no offset."""
    schema, cells = reader.schema, reader.layout.tail.sent

    def is_local(field: Field) -> bool:
        return field[1] == "wall_clock" and schema.own_name(field[0]) == schema.time_column

    segments = reader.layout.catalogue.segments
    spans = [(int(e.low), int(e.high)) for each in segments for field, e in each.extents.items() if is_local(field)]
    if len(times := cells.values[cells.in_fields(list(map(is_local, cells.fields)))]):
        spans.append((int(times.min()), int(times.max())))
    return _hull(spans)


def changed_times(reader: RowReader, revision: int) -> dict[str, tuple[int, int]]:
    """Return, for each column, the earliest and the latest time that later revisions may have changed."""
    schema, tail = reader.schema, reader.layout.tail
    withdrawn = [withdrawal.columns for withdrawal in reader.withdrawals if withdrawal.revision > revision]
    if None in withdrawn or (withdrawn and schema.has_own_key):
        return dict.fromkeys(schema.types, EVERYTHING)
    if schema.has_own_key:
        span = _hull(_timed((start, end - 1) for start, end in changed_positions(reader, revision)))
        return dict.fromkeys(schema.types, (max(span[0], -FOREVER), min(span[1], FOREVER))) if span else {}
    identifying = [name for name in (schema.time_column, schema.key_column) if name]
    changes = [(name, EVERYTHING) for names in withdrawn for name in (*(names or ()), *identifying)]
    for segment in _segments_after(reader, revision):
        if span := _hull(_timed(spans_of(segment, schema))):
            changes += [(name, span) for name, _ in segment.extents]
    # Each write's cells follow those of the write before, so a search by row finds where the later ones start.
    later = slice(tail.cells.cells_before(_offset_after(tail, revision)), None)
    spans = zip(*_times_by_field(tail, later), strict=True)
    changes += [(name, span) for (name, _), span in zip(tail.cells.fields, spans, strict=True) if span[0] <= span[1]]
    found: dict[str, tuple[int, int]] = {}
    for name, (low, high) in changes:
        if (own := schema.own_name(name)) in schema.types:
            found[own] = (min(found[own][0], low), max(found[own][1], high)) if own in found else (low, high)
    for name, sources in schema.calculated.items():
        if span := _hull(found[source] for source in sources if source in found):
            found[name] = span
    return found


def changed_positions(reader: RowReader, revision: int) -> list[tuple[int, int]]:
    """Return a range of times, and one of untimed positions, outside which later revisions changed no row."""
    tail, segments = reader.layout.tail, _segments_after(reader, revision)
    if any(withdrawal.revision > revision for withdrawal in reader.withdrawals) or (
        segments and reader.schema.has_own_key
    ):
        return [(FIRST, LAST)]
    positions = np.unique(tail.positions[_offset_after(tail, revision) :])
    if reader.schema.has_own_key:  # A row takes all those that share its key from where they were.
        positions = np.unique(np.concatenate([positions[:0], *reader.sent_positions(positions)]))
    parts = np.split(positions, [positions.searchsorted(UNTIMED)])
    spans = [(int(part[0]), int(part[-1])) for part in parts if len(part)]
    spans += [span[:2] for segment in segments for span in spans_of(segment, reader.schema)]
    hulls = _hull(_timed(spans)), _hull(span for span in spans if span[0] >= UNTIMED)
    return [(hull[0], hull[1] + 1) for hull in hulls if hull]


def _segments_after(reader: RowReader, revision: int) -> list[Segment]:
    catalogue = reader.layout.catalogue
    return (
        [each for each in catalogue.segments if each.last_revision > revision]
        if catalogue.last_revision > revision
        else []
    )


def _offset_after(tail: LocatedTail, revision: int) -> int:
    """Return the offset of the tail's first row that is newer than this revision."""
    writes = tail.cells.writes
    later = int(writes[REVISION].searchsorted(revision, "right"))
    return int(writes[OFFSET, later]) if later < writes.shape[1] else tail.cells.size


def _times_by_field(tail: LocatedTail, cells: slice) -> tuple[list[int], list[int]]:
    """Return the earliest and the latest time among these cells of each field."""
    times: Ints = tail.positions[tail.cells.rows[cells]]
    timed, size = times < UNTIMED, len(tail.cells.fields)
    firsts, lasts, lines = np.full(size, FOREVER), np.full(size, -FOREVER), tail.cells.lines[cells][timed]
    np.minimum.at(firsts, lines, times[timed])
    np.maximum.at(lasts, lines, times[timed])
    return firsts.tolist(), lasts.tolist()


def _timed(spans: Iterable[tuple[int, ...]]) -> Iterator[tuple[int, int]]:
    return ((span[0], span[1]) for span in spans if span[0] < UNTIMED)


def _hull(spans: Iterable[tuple[int, int]]) -> tuple[int, int] | None:
    listed = list(spans)
    return (min(low for low, _ in listed), max(high for _, high in listed)) if listed else None
