"""The rows of one segment, or of the tail, in the columns that a read asks for and sorted by position."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import raw_rows
from app.datasets.snapshot.layout import LocatedTail
from app.datasets.snapshot.raw_rows import RawRows
from app.datasets.storage import segments
from app.datasets.storage.chunks import Chunk, StringDictionary
from app.datasets.storage.segments import Segment


@dataclass(frozen=True)
class Projection:
    """What a read takes of each row."""

    columns: tuple[str, ...]
    every_row: bool
    """Whether it also takes the rows that have none of these columns."""


class Source(Protocol):
    """Rows that can be picked by position before any matrix is built for them."""

    positions: Ints
    lines: Ints | None
    """Which of the projection's columns `take` gives, or None for all."""

    def take(self, rows: Ints | slice) -> RawRows: ...

    def with_keys(self, keys: Floats) -> Ints:
        """Return the indices of the rows whose key, the projection's last column, is among these sorted ones."""


class SegmentSource:
    """A decoded segment. This is what the cache holds."""

    def __init__(
        self,
        segment: Segment,
        content: Chunk | bytes,
        projection: Projection,
        schema: DatasetSchema,
        dictionary: StringDictionary,
    ) -> None:
        wanted = {*projection.columns, schema.time_column}
        sent_as = (wanted - schema.aliases.keys()) | {alias for alias, own in schema.aliases.items() if own in wanted}
        fields = [field for field in segment.extents if field[0] in sent_as]
        held = {schema.own_name(name) for name, _ in fields}
        lines = [line for line, name in enumerate(projection.columns) if name in held]
        rows = raw_rows.read(
            segments.decode(content, fields), [projection.columns[k] for k in lines], schema, dictionary
        )
        if not projection.every_row and (empty := np.isnan(rows.cells).all(axis=0)).any():
            rows = rows.take(np.flatnonzero(~empty))
        self._rows = rows.in_order()
        self._has_key = bool(lines) and lines[-1] == len(projection.columns) - 1
        self.lines: Ints | None = None if len(lines) == len(projection.columns) else np.array(lines, np.intp)
        self.positions, self.take = self._rows.positions, self._rows.take
        self.nbytes = 1000 + 9 * self._rows.cells.size + self._rows.metadata.nbytes

    @cached_property
    def _key_range(self) -> tuple[float, float]:
        keys = self._rows.cells[-1] if self._has_key else np.empty(0)
        return float(np.fmin.reduce(keys, initial=np.inf)), float(np.fmax.reduce(keys, initial=-np.inf))

    def with_keys(self, keys: Floats) -> Ints:
        low, high = self._key_range
        if keys.searchsorted(low) >= keys.searchsorted(high, "right"):
            return np.empty(0, np.intp)
        return among(self._rows.cells[-1], keys)


class TailSource:
    """The tail. Tags with their own times would make a large and empty matrix, so only picked rows become one."""

    lines: Ints | None = None

    def __init__(
        self, tail: LocatedTail, projection: Projection, schema: DatasetSchema, dictionary: StringDictionary
    ) -> None:
        self._tail, self._columns, self._schema, self._dictionary = tail, projection.columns, schema, dictionary
        columns = set(projection.columns)
        wanted = [schema.aliases.get(name, name) in columns for name, _ in tail.cells.fields]
        self._cells = tail.cells if all(wanted) else tail.cells.only(np.flatnonzero(tail.cells.in_fields(wanted)))
        taken = np.full(tail.cells.size, projection.every_row)
        taken[self._cells.rows] = True
        rows = np.flatnonzero(taken)
        self._offsets = rows[np.argsort(tail.positions[rows], kind="stable")]
        self.positions = tail.positions[self._offsets]

    def take(self, rows: Ints | slice) -> RawRows:
        return self._read(np.sort(self._offsets[rows]), self._columns)

    def with_keys(self, keys: Floats) -> Ints:
        return among(self._keys, keys)

    @cached_property
    def _keys(self) -> Floats:
        order = np.argsort(self._offsets)
        keys = np.empty(len(order))
        keys[order] = self._read(self._offsets[order], self._columns[-1:]).cells[0]
        return keys

    def _read(self, offsets: Ints, columns: tuple[str, ...]) -> RawRows:
        positions, clocks = self._tail.positions[offsets], self._tail.clocks[offsets]
        return raw_rows.typed(self._cells.to_chunk(offsets), positions, clocks, columns, self._schema, self._dictionary)


def among(values: Floats | Ints, ordered: Floats | Ints) -> Ints:
    """Return the indices of the values that are in a sorted array, which must not be empty."""
    return np.flatnonzero(ordered.take(ordered.searchsorted(values), mode="clip") == values)
