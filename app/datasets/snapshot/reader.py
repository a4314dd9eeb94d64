"""Reads a dataset by column and position, a block at a time, so that it need not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Protocol, TypeVar

import numpy as np

from app.core.data.arrays import Ints
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import raw_rows
from app.datasets.snapshot.block import Block, position_by_key
from app.datasets.snapshot.layout import HIGH, LOW, ROWS, SEGMENT, Layout
from app.datasets.snapshot.raw_rows import FIRST, LAST, RawRows
from app.datasets.snapshot.sources import Projection, SegmentSource, Source, TailSource, among
from app.datasets.storage import grouping
from app.datasets.storage.chunks import ID, REVISION, Chunk, StringDictionary
from app.datasets.storage.queries import SegmentGone
from app.datasets.storage.records import Withdrawal
from app.datasets.storage.segments import Segment, decode

BLOCK_CELLS = 2_000_000
WIDE_FIELDS, SHORT_CELLS = 32, 8_000_000
"""Reading a wide Parquet file's list of columns takes longer than reading one of them. So a dataset of at most
`SHORT_CELLS` keeps its wide segments whole in the cache, for jobs that read each column on its own."""
Decoded = TypeVar("Decoded", SegmentSource, Chunk)


class SegmentStore(Protocol):
    """Where a reader gets the segments that are not at hand."""

    def contents(self, segments: Sequence[Segment]) -> list[bytes]: ...

    def cached(self, key: object, load: Callable[[], Decoded], keep: bool) -> Decoded: ...

    def newest_layout(self, schema: DatasetSchema) -> Layout: ...


@dataclass(eq=False)
class RowReader:
    """Reads the rows of one revision. Ranges of positions are [start, end)."""

    schema: DatasetSchema
    revision: int
    layout: Layout
    """It is replaced if compaction has removed one of its segments."""
    withdrawals: Sequence[Withdrawal] = ()
    store: SegmentStore | None = None
    dictionary: StringDictionary = field(default_factory=StringDictionary)
    rules: object = field(default_factory=object)
    """Shared by the readers that decode a segment alike, so that they find each other's in the cache."""
    unsaved: Callable[[Layout], Layout] | None = None
    """Adds to a stored layout the writes that are not committed yet."""
    _tails: dict[tuple[int, Projection, int], TailSource] = field(default_factory=dict, init=False)

    def blocks(
        self,
        columns: Sequence[str],
        start: int = FIRST,
        end: int = LAST,
        every_row: bool = False,
        first: int | None = None,
        backwards: bool = False,
        keep: bool = True,
    ) -> Iterator[Block]:
        """Yield the range in consecutive blocks, from its start or else `backwards` from its end.

        A reader that may stop early asks for about `first` rows in the first block, and later ones grow.
        Segments stay in the cache only if it may `keep` them, and they are not part of a long scan.
        """
        start = max(start, self.schema.kept_from or FIRST)
        while start < end:
            layout = self.layout
            projection = self._projection(layout, columns, every_row, start, end)
            most = max(BLOCK_CELLS // (len(projection.columns) + 5), 1)
            spans = overlapping(self._spans(layout, projection), start, end)
            # First by the catalogue, to bound what is decoded. Then by the rows themselves, to bound each matrix.
            ranges = list(_ranges(spans[LOW if backwards else HIGH], spans[ROWS], start, end, first, most, backwards))
            try:
                for low, high in ranges:
                    cached = keep and (first is not None or len(ranges) == 1)
                    sources = self._sources(layout, projection, overlapping(spans, low, high), cached, low)
                    for part in _ranges_by_rows(sources, low, high, first, most, backwards):
                        if len((block := self._block(layout, projection, sources, *part)).raw):
                            yield block
                        start, end = (start, part[0]) if backwards else (part[1], end)
            except SegmentGone:
                self.catch_up()

    def blocks_at(self, columns: Sequence[str], positions: Ints) -> Iterator[Block]:
        """Yield the rows that were sent for these sorted positions, and all others that share a key with them."""
        positions = positions[positions.searchsorted(self.schema.kept_from or FIRST) :]
        while len(positions):
            layout = self.layout
            projection = self._projection(layout, columns, False, int(positions[0]), int(positions[-1]) + 1)
            wanted = positions[: max(BLOCK_CELLS // (len(projection.columns) + 5), 1)]
            spans = self._spans(layout, projection)
            spans = spans[:, wanted.searchsorted(spans[HIGH], "right") > wanted.searchsorted(spans[LOW])]
            try:
                sources = self._sources(layout, projection, spans, len(wanted) == len(positions), int(wanted[0]))
                picks = [(source, _rows_at(source.positions, wanted)) for source in sources]
                yield self._as_block(self._gather(layout, projection, picks), projection)
                positions = positions[len(wanted) :]
            except SegmentGone:
                self.catch_up()

    def sent_positions(self, positions: Ints) -> Iterator[Ints]:
        """Yield the positions that were sent with the rows at these, and with all that share a key with them."""
        time = [self.schema.time_column] if self.schema.time_column in self.schema.types else []
        yield positions
        for block in self.as_sent().blocks_at(list(filter(None, time)), positions):
            times = block.raw.cells[0] if time else np.full(len(block.raw), np.nan)
            yield raw_rows.positions_of(times, block.raw.metadata[ID])

    def chunks(self) -> Iterator[Chunk]:
        """Yield all stored rows with all their fields. If compaction comes between, some are yielded twice."""
        done = set[int]()
        while True:
            layout = self.layout
            try:
                for segment in (each for each in layout.catalogue.segments if each.id not in done):
                    yield decode(self._content(segment), list(segment.extents))
                    done.add(segment.id)
            except SegmentGone:
                self.catch_up()
            else:
                yield from chain.from_iterable(grouping.by_columns(layout.tail.sent, self.schema.time_column))
                return

    def as_sent(self) -> "RowReader":
        """Return a reader from which nothing is withdrawn."""
        return replace(self, withdrawals=())

    def catch_up(self) -> None:
        """Take up the newest layout, which has the same rows in other segments."""
        if self.store is None:
            raise SegmentGone
        layout = self.store.newest_layout(self.schema)
        self.layout, self._tails = self.unsaved(layout) if self.unsaved else layout, {}

    def _projection(self, layout: Layout, columns: Sequence[str], every_row: bool, start: int, end: int) -> Projection:
        """Return what has to be read for these columns. A key that is not the time comes last."""
        schema, names = self.schema, self.schema.with_sources(columns)
        # Whether a withdrawn row is left, and without a key whether it is resent, depends on its other cells.
        whole = every_row or schema.key_column in names or schema.time_column in names
        if any(schema.key_column is None or (whole and each.columns is None) for each in self.withdrawals):
            spans = overlapping(self._spans(layout, Projection(tuple(names), every_row)), start, end)
            fields = [f for k in np.unique(spans[SEGMENT]) for f in layout.catalogue.segments[k].extents]
            held = {schema.own_name(name) for name, _ in [*fields, *layout.tail.cells.fields]}
            names += [name for name in schema.types if (schema.has_own_key or name in held) and name not in names]
            names = schema.with_sources(names)
        if schema.has_own_key and (key := schema.key_column):
            names = [name for name in names if name != key] + [key]
        return Projection(tuple(names), every_row)

    def _spans(self, layout: Layout, projection: Projection) -> Ints:
        return layout.catalogue.all_spans if projection.every_row else layout.catalogue.spans(projection.columns)

    def _sources(
        self, layout: Layout, projection: Projection, spans: Ints, keep: bool, start: int = FIRST
    ) -> list[Source]:
        """Return the segments of these spans, and the tail's writes but for the first ones that lie before `start`."""
        segments = layout.catalogue.segments
        found: list[Source] = [
            self._decoded(segments[k], projection, keep) for k in dict.fromkeys(spans[SEGMENT].tolist())
        ]
        if layout.tail.sent.size and (write := layout.tail.first_write_from(start)) < layout.tail.cells.writes.shape[1]:
            if (source := self._tails.get(key := (id(layout), projection, write))) is None:
                source = TailSource(layout.tail.from_write(write), projection, self.schema, self.dictionary)
                self._tails = dict(list(self._tails.items())[-3:]) | {key: source}
            found.append(source)
        return found

    def _content(self, segment: Segment) -> Chunk | bytes:
        if segment.content is not None:
            return segment.content
        assert self.store
        return self.store.contents([segment])[0]

    def _decoded(self, segment: Segment, projection: Projection, keep: bool) -> SegmentSource:
        def whole() -> Chunk:
            return decode(self._content(segment), list(segment.extents))

        def load() -> SegmentSource:
            if (
                self.store
                and not segment.content
                and len(segment.extents) > WIDE_FIELDS
                and self.layout.catalogue.cells <= SHORT_CELLS
            ):
                content: Chunk | bytes = self.store.cached((self.rules, segment.id), whole, keep)
            else:
                content = self._content(segment)
            return SegmentSource(segment, content, projection, self.schema, self.dictionary)

        if self.store is None or isinstance(segment.content, Chunk):
            return load()
        return self.store.cached((self.rules, segment.id, projection), load, keep)

    def _block(self, layout: Layout, projection: Projection, sources: list[Source], start: int, end: int) -> Block:
        picks = [(source, slice(*source.positions.searchsorted((start, end)).tolist())) for source in sources]
        rows = self._gather(layout, projection, picks)
        if self.schema.has_own_key:
            rows = rows.take(slice(*rows.positions.searchsorted((start, end)).tolist()))
        return self._as_block(rows, projection)

    def _as_block(self, rows: RawRows, projection: Projection) -> Block:
        return Block(rows, projection.columns, self.schema, self.withdrawals)

    def _gather(self, layout: Layout, projection: Projection, picks: Sequence[tuple[Source, Ints | slice]]) -> RawRows:
        """Return the picked rows. Where the key is not the time, they come with all that share a key with them."""
        rows = self._combine(picks, projection)
        if not self.schema.has_own_key or not len(keys := np.unique(rows.cells[-1][~np.isnan(rows.cells[-1])])):
            return rows
        everywhere = self._sources(layout, projection, self._spans(layout, projection), keep=True)
        keyed = self._combine([(source, source.with_keys(keys)) for source in everywhere], projection)
        keyless = rows.take(np.flatnonzero(np.isnan(rows.cells[-1])))
        return position_by_key(raw_rows.combine([(None, keyed), (None, keyless)], len(rows.cells)), -1)

    def _combine(self, picks: Sequence[tuple[Source, Ints | slice]], projection: Projection) -> RawRows:
        parts = [(source.lines, source.take(rows)) for source, rows in picks if len(source.positions[rows])]
        rows = raw_rows.combine(parts, len(projection.columns))
        newer = rows.metadata[REVISION] > self.revision
        return rows.take(np.flatnonzero(~newer)) if newer.any() else rows

    def over(self, layout: Layout) -> "RowReader":
        """Return a reader of only the rows in this layout, none of whose segments may be replaced meanwhile."""
        return replace(self, layout=layout, unsaved=_refuse)


def _refuse(_: Layout) -> Layout:
    raise SegmentGone


def overlapping(spans: Ints, start: int, end: int) -> Ints:
    """Return the spans that reach into [start, end)."""
    return spans[:, (spans[HIGH] >= start) & (spans[LOW] < end)]


def _rows_at(positions: Ints, wanted: Ints) -> Ints:
    begin, end = positions.searchsorted((wanted[0], wanted[-1] + 1)).tolist()
    return begin + among(positions[begin:end], wanted)  # type: ignore[no-any-return]


def _ranges_by_rows(
    sources: list[Source], start: int, end: int, first: int | None, most: int, backwards: bool
) -> Iterator[tuple[int, int]]:
    parts = [source.positions[slice(*source.positions.searchsorted((start, end)).tolist())] for source in sources]
    total, size = sum(map(len, parts)), min(first or most, most)
    if total <= size:
        return iter([(start, end)])
    step = max(size // (4 * len(parts)), 1)
    marks = np.concatenate([part[::step] for part in parts])
    return _ranges(marks, np.full(len(marks), step), start, end, first, most, backwards)


def _ranges(
    marks: Ints, weights: Ints, start: int, end: int, first: int | None, most: int, backwards: bool
) -> Iterator[tuple[int, int]]:
    """Cut [start, end) at some of the `marks`, each of which stands for so many rows, into ranges of about `most`.

    The first range has about `first` rows, and each later one four times as many as the one before.
    """
    order = np.argsort(-marks if backwards else marks, kind="stable")
    passed, size, done = np.cumsum(weights[order]), min(first or most, most), 0
    while (k := int(passed.searchsorted(done + size))) < len(passed) - (first is None):
        cut = int(marks[order[k]]) + (not backwards)
        if start < cut < end:
            yield (cut, end) if backwards else (start, cut)
            start, end = (start, cut) if backwards else (cut, end)
        done, size = int(passed[k]), min(4 * size, most)
    yield start, end
