"""Where a dataset's rows are stored: which segments hold which columns and times, and what is in the tail."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from app.core.data.arrays import Ints
from app.datasets import clock
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import raw_rows
from app.datasets.snapshot.raw_rows import UNTIMED
from app.datasets.storage import tail
from app.datasets.storage.chunks import TIME_KINDS
from app.datasets.storage.segments import Segment
from app.datasets.storage.tail import CellList

LOW, HIGH, ROWS, SEGMENT = range(4)
"""The lines of a matrix of spans: the first and last position that some rows may have, their count, and the
index of their segment."""
_REMEMBERED_CHOICES = 64


def spans_of(segment: Segment, schema: DatasetSchema) -> list[tuple[int, int, int]]:
    """Return LOW, HIGH and ROWS for a segment's rows that have a time, and for those that may have none."""
    spans, timed = [], 0
    for (name, kind), (count, low, high) in segment.extents.items():
        if kind in TIME_KINDS and schema.own_name(name) == schema.time_column:
            zone = schema.timezone if kind == "wall_clock" else None
            spans.append((*clock.bounds(int(low), int(high), zone), count))
            timed = max(timed, count)
    if timed < segment.rows:
        spans.append((UNTIMED + segment.first_row, UNTIMED + segment.last_row, segment.rows - timed))
    return spans


class Catalogue:
    """A dataset's segments, indexed by column and position for one way of reading them."""

    def __init__(self, segments: Sequence[Segment], schema: DatasetSchema) -> None:
        self.segments, self._schema = segments, schema
        self._chosen: dict[tuple[str, ...], Ints] = {}

    @cached_property
    def all_spans(self) -> Ints:
        found = [(*span, k) for k, segment in enumerate(self.segments) for span in spans_of(segment, self._schema)]
        return np.array(found, np.int64).reshape(-1, 4).T

    @cached_property
    def last_revision(self) -> int:
        return max((segment.last_revision for segment in self.segments), default=0)

    @cached_property
    def cells(self) -> int:
        """How many cells all segments span, empty ones included."""
        return sum(segment.rows * len(segment.extents) for segment in self.segments)

    @cached_property
    def nbytes(self) -> int:
        return sum(400 + 300 * len(segment.extents) for segment in self.segments)

    @cached_property
    def _holding(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for k, segment in enumerate(self.segments):
            for name, _ in segment.extents:
                found[self._schema.own_name(name)].append(k)
        return found

    def spans(self, columns: tuple[str, ...]) -> Ints:
        """Return the spans of the segments that have any of these columns, with shape (4, spans)."""
        if (found := self._chosen.get(columns)) is None:
            wanted = np.zeros(len(self.segments), bool)
            for name in columns:
                wanted[self._holding.get(name, [])] = True
            if len(self._chosen) >= _REMEMBERED_CHOICES:
                self._chosen = {}
            found = self._chosen[columns] = self.all_spans[:, wanted[self.all_spans[SEGMENT]]]
        return found


@dataclass(frozen=True, eq=False)
class LocatedTail:
    """The tail, with each row's position for one way of reading it."""

    sent: CellList = field(default_factory=CellList)
    cells: CellList = field(default_factory=CellList)
    """The same cells, with local times as instants."""
    positions: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    clocks: Ints = field(default_factory=lambda: np.empty(0, np.int8))

    def extended(self, commits: Sequence[CellList], schema: DatasetSchema) -> "LocatedTail":
        """Return it with later writes added."""
        if not (new := tail.join(commits)).size:
            return self
        values, positions, clocks = raw_rows.locate(new, schema)
        sent = cells = tail.join([self.sent, new])
        if values is not new.values or self.cells is not self.sent:
            # Joining renumbers texts, so only the times that moved are taken from `values`.
            joined = np.where(values == new.values, sent.values[len(self.sent.values) :], values)
            cells = replace(sent, values=np.concatenate([self.cells.values, joined]))
        return LocatedTail(
            sent, cells, np.concatenate([self.positions, positions]), np.concatenate([self.clocks, clocks])
        )

    def first_write_from(self, position: int) -> int:
        """Return the index of the first write that has a row at or after a position, or else the number of writes."""
        later, offsets = self.positions >= position, self.cells.writes[tail.OFFSET]
        return int(offsets.searchsorted(first, "right")) - 1 if later[first := later.argmax()] else len(offsets)

    def from_write(self, write: int) -> "LocatedTail":
        """Return only the writes from this index on, to be read."""
        if not write:
            return self
        cells = self.cells.from_write(write)
        first = self.cells.size - cells.size
        return LocatedTail(cells, cells, self.positions[first:], self.clocks[first:])

    @property
    def nbytes(self) -> int:
        return self.sent.nbytes + 9 * self.sent.size + (0 if self.cells is self.sent else self.cells.values.nbytes)


@dataclass(frozen=True, eq=False)
class Layout:
    """All of a dataset's rows at one moment. It may hold rows that are newer than a snapshot which reads it."""

    catalogue: Catalogue
    tail: LocatedTail = field(default_factory=LocatedTail)
    last_segment: int = 0
    """As in the dataset's `Head`, where it changes whenever the segments do."""

    @cached_property
    def latest(self) -> int:
        """No row has a later time."""
        highs = np.concatenate([self.catalogue.all_spans[HIGH], self.tail.positions])
        latest = int(highs.max(initial=-UNTIMED))
        return latest if latest < UNTIMED else int(highs[highs < UNTIMED].max(initial=-UNTIMED))

    def extended(self, commits: Sequence[CellList], segments: Sequence[Segment], schema: DatasetSchema) -> "Layout":
        """Return it with later writes added, for a schema that reads the earlier ones as before."""
        catalogue = Catalogue([*self.catalogue.segments, *segments], schema) if segments else self.catalogue
        return Layout(catalogue, self.tail.extended(commits, schema), self.last_segment)

    def read_by(self, schema: DatasetSchema) -> "Layout":
        """Return the same rows, indexed for another way of reading them."""
        located = LocatedTail().extended([self.tail.sent], schema)
        return Layout(Catalogue(self.catalogue.segments, schema), located, self.last_segment)
