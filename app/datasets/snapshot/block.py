"""The rules that turn the writes in a stretch of a dataset into its rows, and into its series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.data.arrays import Array, Floats, Ints, Mask
from app.core.data.formula import formula
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import withdrawals
from app.datasets.snapshot.groups import last_present, mean_present, starts_of
from app.datasets.snapshot.raw_rows import BAD_CELL, POSITION, UNTIMED, RawRows, positions_of
from app.datasets.storage.chunks import ID, RECEIVED, REVISION
from app.datasets.storage.records import Withdrawal


@dataclass(frozen=True)
class MergedRows:
    """Rows as users see them, after those that share a key have become one."""

    positions: Ints
    ids: Ints
    cells: Floats

    def at(self, ids: Ints) -> Floats:
        """Return the cells (columns, ids) of the rows with these distinct ids; NaN for one that is not here."""
        cells = np.full((len(self.cells), len(ids)), np.nan)
        _, wanted, own = np.intersect1d(ids, self.ids, assume_unique=True, return_indices=True)
        cells[:, wanted] = self.cells[:, own]
        return cells


class Block:
    """All that was sent for some columns at some positions, sorted by position and then by arrival.

    `columns` must include the sources of any calculated ones, and a key that is not the time.
    """

    def __init__(
        self, raw: RawRows, columns: Sequence[str], schema: DatasetSchema, withdrawn: Sequence[Withdrawal]
    ) -> None:
        self.raw, self.columns, self._schema = raw, columns, schema
        self.named = withdrawals.naming(withdrawn, raw)
        """The withdrawals that name any of its rows."""

    def lines(self, names: Sequence[str]) -> list[int]:
        """Return where these columns lie in the matrices of cells."""
        index = {name: line for line, name in enumerate(self.columns)}
        return [index[name] for name in names]

    @cached_property
    def visible(self) -> RawRows:
        """The rows as they were sent, less what is withdrawn, and in each column's own unit."""
        rows, schema = self.raw, self._schema
        if self.named:
            rows = withdrawals.remainder(rows, self.columns, self._keys(rows), self.named, schema)
        if converted := [name for name in schema.conversions if name in self.columns]:
            cells = rows.cells.copy()
            for name, line in zip(converted, self.lines(converted), strict=True):
                usable = (rows.positions < UNTIMED) & np.isfinite(cells[line])
                np.copyto(cells[line], schema.convert(name, cells[line], rows.positions), where=usable)
            rows = replace(rows, cells=cells)
        return rows

    def row_ids(self, rows: RawRows) -> Ints:
        """Return, for some of the rows that were sent, the id that users know: that of the first with its key."""
        ids: Ints = rows.metadata[ID]
        if self.raw.rises or (keys := self._keys(self.raw)) is None or (own := self._keys(rows)) is None:
            return ids
        distinct, first = np.unique(keys, return_index=True)
        return np.where(own == own, self.raw.metadata[ID, first[np.searchsorted(distinct, own)]], ids)

    def rows(self) -> MergedRows:
        """Return the visible rows, merged by key, with the calculated columns."""
        merged = self.merge(self.visible)
        return replace(merged, cells=self._calculated(merged.cells, None)[0])

    def as_sent(self) -> "Block":
        """Return the block with nothing withdrawn."""
        return Block(self.raw, self.columns, self._schema, ())

    def withdrawn_rows(self) -> MergedRows:
        """Return the rows with only their time, their key, and the cells that a withdrawal has left empty."""
        sent = self.as_sent().rows()
        is_value = np.array([name in self._schema.value_ranks for name in self.columns], bool)
        shown = ~np.isnan(self.rows().at(sent.ids)) & is_value[:, None]
        return replace(sent, cells=np.where(shown, np.nan, sent.cells))

    def merge(self, rows: RawRows) -> MergedRows:
        """Return some of the visible rows with those that share a key as one, which has each cell's last value."""
        if self.raw.rises or self._schema.key_column is None:
            return MergedRows(rows.positions, rows.metadata[ID], rows.cells)
        ids = self.row_ids(rows)
        if self._schema.has_own_key:
            order = np.lexsort((ids, rows.positions))
            rows, ids = rows.take(order), ids[order]
        starts = starts_of(ids)
        positions, cells = rows.positions[starts], last_present(rows.cells, starts)
        if self._schema.has_own_key and (time := self._schema.time_column) in self.columns:
            # The row that brought the key its time may have been withdrawn.
            cells[self.columns.index(time)] = np.where(positions < UNTIMED, positions, np.nan)
        return MergedRows(positions, ids[starts], cells)

    def series(self) -> tuple[Ints, Floats, Mask | None]:
        """Return the times, for each the cells of the newest write that has them, and which are uncertain."""
        rows = self._timed
        if rows.rises:
            return rows.positions, *self._calculated(rows.cells, rows.uncertain)
        metadata, cells = self._writes
        starts = starts_of(metadata[POSITION])
        cells, width = last_present(cells, starts), len(self.columns)
        uncertain = None if rows.uncertain is None else cells[width:] > 0
        return metadata[POSITION, starts], *self._calculated(cells[:width], uncertain)

    def received(self, name: str) -> Ints:
        """Return, for each time of the series, the receipt of the first write since which the cell is as it is."""
        if sources := self._schema.calculated.get(name):
            return np.max([self.received(source) for source in sources], axis=0)  # type: ignore[no-any-return]
        if self._timed.rises:
            return self._timed.metadata[RECEIVED]  # type: ignore[no-any-return]
        metadata, cells = self._writes
        values, starts = cells[self.columns.index(name)], starts_of(metadata[POSITION])
        present = np.flatnonzero(~np.isnan(values))
        changes = present[starts_of(metadata[POSITION, present], values[present])]
        rows = starts.copy()
        np.maximum.at(rows, np.searchsorted(starts, changes, "right") - 1, changes)
        return np.take(metadata[RECEIVED], rows)

    def _keys(self, rows: RawRows) -> Array | None:
        if self._schema.has_own_key:
            return rows.cells[self.columns.index(self._schema.key_column)]  # type: ignore[no-any-return]
        return rows.positions if self._schema.key_column else None

    @cached_property
    def _timed(self) -> RawRows:
        rows = self.visible
        timed = int(rows.positions.searchsorted(UNTIMED))
        return rows if timed == len(rows) else rows.take(slice(timed))

    @cached_property
    def _writes(self) -> tuple[Ints, Floats]:
        """The metadata and cells of one row for each time and write. If any cell is uncertain, a second
        set of lines follows the first, and is positive for those."""
        rows = self._timed
        metadata, cells = rows.metadata, rows.cells
        if rows.uncertain is not None:
            cells = np.vstack([cells, np.where(np.isnan(cells), np.nan, rows.uncertain)])
        starts = starts_of(metadata[POSITION], metadata[REVISION])
        if len(starts) == len(rows):
            return metadata, cells
        if self._schema.has_own_key:
            ids = self.row_ids(rows)
            order = np.lexsort((ids, metadata[REVISION], metadata[POSITION]))
            merged = starts_of(metadata[REVISION, order], ids[order])
            metadata, cells = metadata[:, order[merged]], last_present(cells.take(order, axis=1), merged)
            starts = starts_of(metadata[POSITION], metadata[REVISION])
        elif self._schema.key_column:
            return metadata[:, starts], last_present(cells, starts)
        numbers = np.resize([self._schema.types[name] == "number" for name in self.columns], len(cells))
        return metadata[:, starts], mean_present(cells, starts, numbers.astype(bool))

    def _calculated(self, cells: Floats, uncertain: Mask | None) -> tuple[Floats, Mask | None]:
        """Fill in the calculated columns, each of which is as bad or as uncertain as the worst of its sources."""
        schema = self._schema
        if not (names := [name for name in schema.formulas if name in self.columns]):
            return cells, uncertain
        cells, uncertain = cells.copy(), None if uncertain is None else uncertain.copy()
        for name, line in zip(names, self.lines(names), strict=True):
            compute = formula(schema.formulas[name])
            sources = self.lines([schema.own_name(source) for source in compute.sources])
            cells[line] = compute(dict(zip(compute.sources, cells[sources], strict=True)))
            cells[line, (cells[sources] == BAD_CELL).any(axis=0)] = BAD_CELL
            if uncertain is not None:
                uncertain[line] = uncertain[sources].any(axis=0)
        return cells, uncertain


def position_by_key(rows: RawRows, key: int) -> RawRows:
    """Move the rows that share a value in the line `key`, all of which must be here, to the last time sent for it."""
    rows = rows.take(np.lexsort((rows.metadata[ID], rows.cells[key])))
    starts = starts_of(rows.cells[key])
    times = last_present(np.where(rows.positions < UNTIMED, rows.positions, np.nan)[None], starts)[0]
    rows.metadata[POSITION] = np.repeat(
        positions_of(times, rows.metadata[ID, starts]), np.diff(starts, append=len(rows))
    )
    return rows.in_order()
