"""A dataset as it read at one revision. This is the `DatasetView` that jobs and live models get."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from app.core.data.arrays import Array, Floats, Ints
from app.core.data.dataset import Running
from app.core.data.frame import BAD, EVERYTHING, GOOD, UNCERTAIN, Frame
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import extents, series
from app.datasets.snapshot.block import MergedRows
from app.datasets.snapshot.layout import ROWS, SEGMENT, Catalogue, Layout
from app.datasets.snapshot.raw_rows import BAD_CELL, FIRST, LAST, UNTIMED
from app.datasets.snapshot.reader import RowReader
from app.datasets.storage.chunks import StringDictionary
from app.datasets.storage.segments import Segment
from app.datasets.storage.tail import CellList
from app.files import Kind

GROUP_CELLS = 8_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """What it reads never changes, so any thread may use it. Times are microseconds; ranges are [start, end)."""

    id: int
    name: str
    schema: DatasetSchema
    revision: int = 0
    last_row: int = 0
    stored: RowReader | None = None
    """None for a dataset with no rows."""
    rules_since: int = 0
    """The revision since which the schema has read rows as it does now."""
    _recent: series.RecentSeries = field(default_factory=series.RecentSeries, init=False)
    _changes: dict[int, dict[str, tuple[int, int]]] = field(default_factory=dict, init=False)

    @cached_property
    def reader(self) -> RowReader:
        return self.stored or RowReader(self.schema, self.revision, Layout(Catalogue([], self.schema)))

    @property
    def dictionary(self) -> StringDictionary:
        return self.reader.dictionary

    @property
    def timezone(self) -> str | None:
        return self.schema.timezone

    @property
    def time_column(self) -> str | None:
        return self.schema.time_column

    @property
    def types(self) -> dict[str, Kind]:
        return self.schema.types

    @property
    def units(self) -> dict[str, str]:
        return {name: unit for name in self.types if (unit := self.schema.columns[name].unit)}

    @property
    def aliases(self) -> dict[str, str]:
        return self.schema.aliases

    @property
    def resets(self) -> dict[str, list[int]]:
        return {name: list(map(self.microseconds, dates)) for name, dates in self.schema.resets.items()}

    @property
    def left_out(self) -> list[tuple[int, int]]:
        return [(self.microseconds(start), self.microseconds(end)) for start, end in self.schema.left_out]

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {
            name: (-np.inf if low is None else low, np.inf if high is None else high)
            for name, (low, high) in self.schema.ranges.items()
        }

    @property
    def running(self) -> Running | None:
        return self.schema.running

    @property
    def calculated(self) -> dict[str, list[str]]:
        return self.schema.calculated

    @property
    def formulas(self) -> dict[str, str]:
        return self.schema.formulas

    @cached_property
    def statistics(self) -> dict[str, extents.ColumnExtent]:
        """For each measured column that has a value, what the catalogue and the tail say of it. No segment is read."""
        return extents.of_columns(self.materialized.reader)

    @property
    def notes(self) -> list[str]:
        """What its summary should say besides how its files were read."""
        return []

    @property
    def materialized(self) -> "Snapshot":
        """Itself, or for a dataset that is worked out from another, a snapshot whose `reader` has its rows."""
        return self

    def microseconds(self, moment: datetime) -> int:
        """Return a caller's time. One with no offset is in the dataset's zone."""
        return self.schema.microseconds(moment)

    def convert(self, column: str, values: Floats, times: Ints) -> Floats:
        """Return a caller's raw values at these times, in the column's own unit."""
        return self.schema.convert(self.schema.own_name(column), values, times)

    def rows(self, columns: Sequence[str]) -> Frame:
        """Return every row after the key rules: in time order where there is time, else in order of arrival.

        Rows that lack a time, where others have one, come first and are given the earliest.
        """
        parts = list(self.merged_rows(list(map(self.schema.column_named, columns))))
        times = np.concatenate([np.empty(0, np.int64), *(part.positions for part in parts)])
        cells = np.concatenate([np.empty((len(columns), 0)), *(part.cells for part in parts)], axis=1)
        untimed = len(times) - int(times.searchsorted(UNTIMED))
        if self.time_column is None or 0 < untimed == len(times):
            return self._frame(columns, cells, None)
        if untimed:
            times[-untimed:] = times[0]
            times, cells = np.roll(times, untimed), np.roll(cells, untimed, axis=1)
        return self._frame(columns, cells, times)

    def merged_rows(
        self, columns: Sequence[str], start: int = FIRST, end: int = LAST, first: int | None = None
    ) -> Iterator[MergedRows]:
        """Yield every row at these positions, a block at a time. Texts are codes, and bad samples infinite."""
        for block in self.reader.blocks(columns, start, end, every_row=True, first=first):
            rows = block.rows()
            yield replace(rows, cells=rows.cells[block.lines(columns)])

    def series(
        self,
        columns: Sequence[str],
        start: int | None = None,
        end: int | None = None,
        received: Sequence[str] = (),
        last: int | None = None,
    ) -> Frame:
        """Return one row for each time at which any of the columns has a sample, or only the `last` so many.

        Each cell is from the newest write that has it, averaged within that write. For the columns in
        `received`, the frame also says when each value first arrived. With no columns it has all times.
        """
        wanted = series.Wanted(
            tuple(map(self.schema.column_named, columns)), tuple(map(self.schema.column_named, received))
        )
        start, end = FIRST if start is None else start, UNTIMED if end is None else end
        found = self._recent.read(self.reader, wanted, start, end, last)
        frame = self._frame(columns, found.cells, found.times, found.uncertain)
        frame.received.update(zip(received, found.received, strict=True))
        return frame

    def groups(self, columns: Sequence[str]) -> list[list[str]]:
        """Return the columns in groups that lie in the same segments, each of at most about `GROUP_CELLS`."""
        layout, alike = self.reader.layout, defaultdict(list)
        for name in columns:
            spans = layout.catalogue.spans(tuple(self.schema.with_sources([self.schema.column_named(name)])))
            alike[spans[SEGMENT].tobytes(), int(spans[ROWS].sum()) + layout.tail.cells.size].append(name)
        sizes = {key: max(1, GROUP_CELLS // max(1, key[1])) for key in alike}
        return [names[k : k + sizes[key]] for key, names in alike.items() for k in range(0, len(names), sizes[key])]

    def changed_since(self, revision: int) -> dict[str, tuple[int, int]]:
        """Return, for each column, the earliest and latest time whose cell may differ from that revision's.

        A time that came or went counts for the time column, and for those that have a value at it.
        """
        if not self.rules_since <= revision <= self.revision:
            return dict.fromkeys(self.types, EVERYTHING)
        if revision not in self._changes:  # Many models ask, and for the same one or two revisions.
            self._changes[revision] = extents.changed_times(self.reader, revision) if revision < self.revision else {}
        return self._changes[revision]

    def changed_positions(self, revision: int) -> list[tuple[int, int]]:
        """Return ranges of positions outside which all rows read as they did at that revision."""
        if not self.rules_since <= revision <= self.revision:
            return [(FIRST, LAST)]
        return extents.changed_positions(self.reader, revision) if revision < self.revision else []

    def with_commits(self, commits: Sequence[CellList], revision: int) -> "Snapshot":
        """Return the dataset after small writes that leave its schema as it is. It keeps the reads that still hold."""
        layout = self.reader.layout.extended(commits, [], self.schema)
        stored = replace(self.reader, revision=revision, layout=layout)
        last_row = self.last_row + sum(commit.size for commit in commits)
        later = Snapshot(self.id, self.name, self.schema, revision, last_row, stored, self.rules_since)
        if not self.schema.has_own_key:  # A row with a key of its own may move one from anywhere.
            new = layout.tail.positions[self.reader.layout.tail.cells.size :]
            later._recent.inherit(self._recent, int(new.min(initial=UNTIMED)))
        return later

    def with_write(self, schema: DatasetSchema, cells: Sequence[CellList], segments: Sequence[Segment]) -> "Snapshot":
        """Return the dataset as it would read after writes that are not stored, and with their schema."""
        reader, alike = self.reader, schema.reads_like(self.schema)

        def extended(layout: Layout) -> Layout:
            return layout.extended(cells, segments, schema)

        revisions = [int(part.writes[1, -1]) for part in cells] + [part.last_revision for part in segments]
        revision = max([self.revision, *revisions])
        layout = extended(reader.layout if alike else reader.layout.read_by(schema))
        rules = reader.rules if alike else object()
        stored = replace(reader, schema=schema, revision=revision, layout=layout, rules=rules, unsaved=extended)
        last_row = self.last_row + sum(part.size for part in cells) + sum(part.rows for part in segments)
        return Snapshot(self.id, self.name, schema, revision, last_row, stored, self.rules_since if alike else revision)

    def _frame(self, names: Sequence[str], cells: Floats, times: Ints | None, uncertain: Array | None = None) -> Frame:
        """Return a frame that owns `cells`, with texts decoded and each sample's quality."""
        quality, bad = {}, cells == BAD_CELL
        if uncertain is not None or bad.any():
            cells[bad] = np.nan
            for line in np.flatnonzero(
                bad.any(axis=1) if uncertain is None else (bad | uncertain).any(axis=1)
            ).tolist():
                codes = quality[names[line]] = np.full(cells.shape[1], GOOD, np.uint8)
                if uncertain is not None:
                    codes[uncertain[line]] = UNCERTAIN
                codes[bad[line]] = BAD
        columns: dict[str, Array] = dict(zip(names, cells, strict=True))
        known = self.schema.known
        for name in columns:
            if known.get(name) == "text":
                columns[name] = np.array(self.dictionary.decode(columns[name]), object)
        return Frame(columns, times, {}, self.timezone or "UTC", quality)
