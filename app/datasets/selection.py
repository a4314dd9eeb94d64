"""The rows that a request names: a page of them to show, or their numbers to withdraw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from app.core.data.arrays import Floats, Ints
from app.core.data.frame import wall_clock
from app.datasets.schemas import MAX_ROWS, RowsQuery, Selection, WithdrawalQuery
from app.datasets.snapshot.raw_rows import FIRST, LAST, UNTIMED
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.storage.chunks import ID
from app.datasets.storage.records import Withdrawal
from app.errors import Invalid, NotFound

MAX_PAGE_CELLS = 10_000_000


@dataclass(frozen=True)
class Shown:
    """A page of rows, with their ids and the cursor of the next page."""

    table: pl.DataFrame
    ids: list[int]
    next: str | None

    def in_zone(self, zone: str | None) -> pl.DataFrame:
        """Return the table with its times as a clock in the zone shows them, which spreadsheets read as times."""

        def local(cells: pl.Series) -> pl.Series:
            shifted = pl.Series(cells.name, wall_clock(cells.to_physical().fill_null(0).to_numpy(), zone or "UTC"))
            return shifted.set(cells.is_null(), None).cast(pl.Datetime("us"))

        return pl.DataFrame([local(cells) if cells.dtype.is_temporal() else cells for cells in self.table])

    def records(self) -> list[dict[str, Any]]:
        columns = [
            cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ") if cells.dtype.is_temporal() else cells
            for cells in self.table.get_columns()
        ]
        names = self.table.columns
        return [dict(zip(names, row, strict=True)) for row in zip(*(c.to_list() for c in columns), strict=True)]


def show(snapshot: Snapshot, query: RowsQuery) -> Shown:
    """Return a page of rows by time and then by arrival. The time and the key come with any choice of columns."""
    schema, (start, end) = snapshot.schema, positions_named(snapshot, query)
    chosen = columns_named(snapshot, query) or list(snapshot.types)
    identifying = [name for name in (schema.time_column, schema.key_column) if name and name in snapshot.types]
    names = list(dict.fromkeys([name for name in identifying if name not in chosen] + chosen))
    limit = query.limit or (MAX_ROWS if query.format == "csv" else 10_000)
    limit = min(limit, MAX_PAGE_CELLS // max(len(names), 1))
    backwards, values = query.order == "newest", [name for name in names if name not in identifying]
    cursor = tuple(map(int, query.after.split("_"))) if query.after else None
    if cursor:
        start, end = (start, min(end, cursor[0] + 1)) if backwards else (max(start, cursor[0]), end)
    keys, parts, count = [np.empty((2, 0), np.int64)], [np.empty((len(names), 0))], 0
    read = [name for name in names if name != schema.time_column]
    skip_empty = query.skip_empty or query.withdrawn
    if query.withdrawn and not snapshot.reader.withdrawals:
        end = start
    for block in snapshot.reader.blocks(read, start, end, not skip_empty, limit + 1, backwards):
        if query.withdrawn and not block.named:
            continue
        rows = block.withdrawn_rows() if query.withdrawn else block.rows()
        wanted = np.isfinite(rows.cells[block.lines(values)]).any(axis=0) if skip_empty else rows.ids > 0
        if cursor:
            wanted &= (rows.positions != cursor[0]) | (rows.ids < cursor[1] if backwards else rows.ids > cursor[1])
        found = np.flatnonzero(wanted)[:: -1 if backwards else 1][: limit + 1 - count]
        keys.append(np.array([rows.positions[found], rows.ids[found]]))
        cells = dict(zip(read, rows.cells[:, found][block.lines(read)], strict=True))
        times = np.where(keys[-1][0] < UNTIMED, keys[-1][0], np.nan)
        parts.append(np.array([cells.get(name, times) for name in names]).reshape(len(names), len(found)))
        if (count := count + len(found)) > limit:
            break
    (positions, ids), page = np.hstack(keys)[:, :limit], np.hstack(parts)[:, :limit]
    table = pl.DataFrame({name: _typed(snapshot, name, line) for name, line in zip(names, page, strict=True)})
    return Shown(table, ids.tolist(), f"{positions[-1]}_{ids[-1]}" if count > limit else None)


def withdrawal(snapshot: Snapshot, query: WithdrawalQuery, restore: bool) -> tuple[Withdrawal, int, Ints]:
    """Return the withdrawal that a request asks for, and the count and the positions of the rows that it names."""
    if query.start is None and query.end is None and not query.ids:
        raise Invalid("no_rows_named", "Name the rows, by `start` and `end` or by `ids`.")
    schema, columns = snapshot.schema, columns_named(snapshot, query)
    for name in {schema.time_column, schema.key_column}.intersection(columns):
        raise Invalid("bad_column", f"{name!r} says which row it is. Leave out `columns` to take whole rows.")
    for name in schema.formulas.keys() & columns:
        raise Invalid("bad_column", f"{name!r} is calculated. Name the columns that it comes from.")
    wanted = np.array([int(number) for text in query.ids for number in text.split(",")], np.int64)
    runs, positions, absent, count = [np.empty((0, 2), np.int64)], [np.empty(0, np.int64)], wanted, 0
    for block in snapshot.reader.as_sent().blocks([], *positions_named(snapshot, query), every_row=True):
        own = block.row_ids(block.raw)
        found = np.isin(own, wanted) if query.ids else slice(None)
        numbers = block.raw.metadata[ID, found]
        positions.append(block.raw.positions[found])
        runs.append(_joined_runs(np.stack([numbers, numbers], axis=1)))
        absent, count = np.setdiff1d(absent, own[found]), count + int(np.count_nonzero(numbers == own[found]))
    if len(absent):
        raise NotFound("row_not_found", f"There is no row {absent[0]} here. Reading the rows gives their `ids`.")
    named = [(first, last) for first, last in _joined_runs(np.concatenate(runs)).tolist()]
    return Withdrawal(named, columns or None, snapshot.revision, restore), count, np.unique(np.concatenate(positions))


def _joined_runs(runs: Ints) -> Ints:
    """Return runs of row numbers, of shape (runs, 2), in order and with those that touch as one."""
    if not len(runs):
        return runs
    firsts, lasts = runs[np.argsort(runs[:, 0])].T
    gaps = firsts[1:] > lasts[:-1] + 1
    return np.stack([firsts[np.append(True, gaps)], lasts[np.append(gaps, True)]], axis=1)


def positions_named(snapshot: Snapshot, selection: Selection) -> tuple[int, int]:
    """Return the range of positions that `start` and `end` name. With neither, it has the rows with no time too."""
    if selection.start is None and selection.end is None:
        return FIRST, LAST
    if snapshot.time_column is None and snapshot.last_row:
        raise Invalid("no_time_column", "The dataset has no time column, so leave out `start` and `end`.")
    start = snapshot.microseconds(selection.start) if selection.start else FIRST
    end = snapshot.microseconds(selection.end) if selection.end else UNTIMED
    if start > end:
        raise Invalid("bad_range", "`start` is after `end`. Swap them.")
    return start, end


def columns_named(snapshot: Snapshot, selection: Selection) -> list[str]:
    """Return the columns that a request lists. Commas part them, unless a column's own name has one."""
    schema = snapshot.schema
    parts = ([text] if schema.has_column(text) else text.split(",") for text in selection.columns)
    return list(dict.fromkeys(schema.column_named(name) for names in parts for name in names))


def _typed(snapshot: Snapshot, name: str, values: Floats) -> pl.Series:
    if snapshot.types[name] == "text":
        return pl.Series(snapshot.dictionary.decode(values), dtype=pl.String)
    cells = pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
    return cells.cast(pl.Int64).cast(pl.Datetime("us", "UTC")) if snapshot.types[name] == "time" else cells
