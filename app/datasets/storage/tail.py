"""The tail: the newest small writes, kept as a list of cells until there are enough to make segments of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import orjson

from app.core.data.arrays import Floats, Ints, Mask
from app.datasets.clock import to_microseconds
from app.datasets.storage.chunks import ID, Chunk, Field, StringDictionary

OFFSET = 3
"""The line of `CellList.writes` that follows ID, REVISION and RECEIVED."""


@dataclass(frozen=True, eq=False)
class CellList:
    """Whole writes, with one entry for each cell that is not empty. A tag with its own times costs no empty cells.

    Each write's cells follow those of the write before, and a field's cells are in the order of their rows.
    """

    fields: list[Field] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    size: int = 0
    """How many rows it has."""
    writes: Ints = field(default_factory=lambda: np.empty((4, 0), np.int64))
    """Shape (4, writes): the ID of its first row, its REVISION, its time RECEIVED, and that row's OFFSET here."""
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    """For each cell, the offset of its row."""
    lines: Ints = field(default_factory=lambda: np.empty(0, np.uint16))
    """For each cell, the index of its field."""
    values: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of_chunk(cls, chunk: Chunk) -> "CellList":
        """Return the cells of a chunk that holds one write."""
        lines, rows = np.nonzero(~np.isnan(chunk.cells))
        write = np.append(chunk.stamps[:, 0], 0)[:, None]
        cells = rows.astype(np.int32), lines.astype(np.uint16), chunk.cells[lines, rows]
        return cls(chunk.fields, chunk.texts, len(chunk), write, *cells)

    @classmethod
    def of_row(cls, row: dict[str, float | str | datetime], row_id: int, revision: int, received: int) -> "CellList":
        """Return a write of one row, in a tenth of the time that a table would take."""
        fields: list[Field] = []
        values, texts = list[float](), list[str]()
        for name, value in row.items():
            if isinstance(value, datetime):
                fields.append((name, "instant" if value.tzinfo else "wall_clock"))
                values.append(to_microseconds(value, None))
            elif isinstance(value, str):
                fields.append((name, "text"))
                values.append(len(texts))
                texts.append(value)
            else:
                fields.append((name, "number"))
                values.append(value + 0.0)
        write = np.array([[row_id], [revision], [received], [0]])
        cells = np.zeros(len(fields), np.int32), np.arange(len(fields), dtype=np.uint16), np.array(values, float)
        return cls(fields, texts, 1, write, *cells)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.lines.nbytes + self.values.nbytes + sum(map(len, self.texts))

    @property
    def last_row(self) -> int:
        return int(self.writes[ID, -1] + self.size - 1 - self.writes[OFFSET, -1])

    def stamps(self, rows: Ints) -> Ints:
        """Return the ID, REVISION and time RECEIVED of the rows at these offsets, with shape (3, rows)."""
        stamps = self.writes.take(self.writes[OFFSET].searchsorted(rows, "right") - 1, axis=1)
        stamps[ID] += rows - stamps[OFFSET]
        return np.asarray(stamps[:OFFSET])

    def in_fields(self, wanted: Sequence[bool]) -> Mask:
        """Return which cells belong to the fields that are `wanted`."""
        return np.array(wanted, bool).take(self.lines)

    def only(self, cells: Ints | slice) -> "CellList":
        """Return the same rows with only these cells."""
        return replace(self, rows=self.rows[cells], lines=self.lines[cells], values=self.values[cells])

    def cells_before(self, offset: int) -> int:
        """Return how many cells belong to the writes before the one that starts at this offset."""
        return int(self.rows.searchsorted(self.rows.dtype.type(offset)))  # Another type would convert all the rows.

    def from_write(self, write: int) -> "CellList":
        """Return the writes from this index on."""
        writes = self.writes[:, write:].copy()
        offset = int(writes[OFFSET, 0])
        writes[OFFSET] -= offset
        own = slice(self.cells_before(offset), None)
        cells = self.rows[own] - offset, self.lines[own], self.values[own]
        return CellList(self.fields, self.texts, self.size - offset, writes, *cells)

    def to_chunk(self, rows: Ints) -> Chunk:
        """Return the rows at these rising offsets, with the fields in which they have cells."""
        places = np.full(self.size, -1)
        places[rows] = np.arange(len(rows))
        positions = places.take(self.rows)
        inside = np.flatnonzero(positions >= 0)
        lines = self.lines[inside]
        used = np.flatnonzero(np.bincount(lines))
        cells = np.full((len(used), len(rows)), np.nan)
        cells[used.searchsorted(lines), positions[inside]] = self.values[inside]
        return Chunk([self.fields[line] for line in used.tolist()], cells, self.texts, self.stamps(rows))

    def encode(self) -> bytes:
        """Return the stored form: a line of JSON, and then the cells' values, rows and lines, little-endian."""
        header = orjson.dumps([self.fields, self.texts, self.size, self.writes.tolist()])
        arrays = self.values.astype("<f8"), self.rows.astype("<i4"), self.lines.astype("<u2")
        return b"".join((header, b"\n", *(array.data for array in arrays)))


def decode(data: bytes) -> CellList:
    """Return the cell list that `CellList.encode` stored. Its arrays are read-only."""
    start = data.index(b"\n") + 1
    fields, texts, size, writes = orjson.loads(data[:start])
    count = (len(data) - start) // 14
    values = np.frombuffer(data, "<f8", count, start)
    rows, lines = (
        np.frombuffer(data, "<i4", count, start + 8 * count),
        np.frombuffer(data, "<u2", count, start + 12 * count),
    )
    return CellList(list(map(tuple, fields)), texts, size, np.array(writes), rows, lines, values)


def join(parts: Sequence[CellList]) -> CellList:
    """Return consecutive lists as one. The first one's fields and texts keep their indices."""
    first, *later = [part for part in parts if part.size] or [CellList()]
    if not later:
        return first
    index, size = {field: line for line, field in enumerate(first.fields)}, first.size
    texts, writes, rows, lines, values = first.texts, [first.writes], [first.rows], [first.lines], [first.values]
    added = StringDictionary()
    for part in later:
        same = part.fields == first.fields
        moved = None if same else np.array([index.setdefault(field, len(index)) for field in part.fields], np.uint16)
        lines.append(part.lines if moved is None else moved.take(part.lines))
        values.append(part.values.copy() if part.texts else part.values)
        if part.texts:
            is_text = part.in_fields([kind == "text" for _, kind in part.fields])
            values[-1][is_text] = len(texts) + added.encode(part.texts)[part.values[is_text].astype(np.intp)]
        writes.append(part.writes.copy())
        writes[-1][OFFSET] += size
        rows.append(part.rows + size)
        size += part.size
    cells = np.concatenate(rows), np.concatenate(lines), np.concatenate(values)
    return CellList(list(index), texts + added.texts, size, np.concatenate(writes, axis=1), *cells)
