"""The record of values that were replaced, withdrawn or restored: the old, the new, who did it and why."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from app.core.data.arrays import Floats, Ints, Mask
from app.datasets import clock
from app.datasets.schemas import Correction, CorrectionAction
from app.datasets.snapshot.block import Block, MergedRows
from app.datasets.snapshot.raw_rows import UNTIMED
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.storage.records import Withdrawal
from app.datasets.storage.tables import corrections as table
from app.datasets.storage.transaction import DatasetTransaction
from app.infra.database import now
from app.infra.logs import Origin, origin

LISTED_CELLS, LISTED_IN_A_COLUMN = 500_000, 1000
"""One change lists the first number of cells, shared among its columns, but at least the second in each."""


@dataclass
class ChangedCells:
    """Collects what one revision does to values that were there."""

    _cells: dict[tuple[str, CorrectionAction], list[list[Any]]] = field(default_factory=dict)
    """The lists of positions, row ids, old values and new ones."""
    _unlisted: Counter[tuple[str, CorrectionAction]] = field(default_factory=Counter)
    _last: dict[tuple[str, CorrectionAction], int] = field(default_factory=dict)

    def add(
        self,
        snapshot: Snapshot,
        action: CorrectionAction,
        names: Sequence[str],
        new: MergedRows,
        old: Floats,
        changed: Mask,
    ) -> None:
        """Note the `changed` cells. That mask, `old` and the cells of `new` have the shape (names, rows)."""
        most = max(LISTED_IN_A_COLUMN, LISTED_CELLS // len(snapshot.types))
        for line in np.flatnonzero(changed.any(axis=1)).tolist():
            key, every = (names[line], action), np.flatnonzero(changed[line])
            lists = self._cells.setdefault(key, [[], [], [], []])
            rows = every[: most - len(lists[0])]
            self._unlisted[key] += len(every) - len(rows)
            self._last[key] = int(new.positions[every[-1]])
            values = (shown(snapshot, names[line], cells[line, rows]) for cells in (old, new.cells))
            for own, more in zip(lists, (new.positions[rows].tolist(), new.ids[rows].tolist(), *values), strict=True):
                own += more

    def store(self, transaction: DatasetTransaction, reason: str | None, by: Origin | None = None) -> None:
        """Keep them under the transaction's newest revision."""
        if not self._cells:
            return
        by, schema = by or origin.get() or Origin(), transaction.schema
        is_local = (time := schema.columns.get(schema.time_column or "")) is not None and time.wall_clock
        common = {"changed": now(), "zone": (schema.timezone or "UTC") if is_local else None, "reason": reason or None}
        rows = [
            common
            | {"who": by.who or "softgauge", "column_name": _quoted(key[0]), "action": key[1]}
            | {"first": min(lists[0]), "last": self._last[key], "unlisted": self._unlisted[key]}
            | {"cells": orjson.dumps(lists).decode()}
            for key, lists in self._cells.items()
        ]
        transaction.add_corrections(rows)


def _quoted(name: str) -> str:
    """A name may have any character, which Postgres's strings do not hold."""
    return orjson.dumps(name).decode()


def shown(snapshot: Snapshot, name: str, values: Floats) -> list[float | str | None]:
    """Return a column's cells as JSON has them. One that is empty, or marked as bad, is None."""
    kind, given = snapshot.types[name], np.where(np.isfinite(values), values, np.nan)
    if kind == "text":
        return [text and text[:200] for text in snapshot.dictionary.decode(given)]
    return [
        None if np.isnan(value) else value if kind == "number" else clock.to_text(value) for value in given.tolist()
    ]


def of_withdrawal(snapshot: Snapshot, withdrawal: Withdrawal, positions: Ints) -> ChangedCells:
    """Return the cells that a withdrawal, or its undoing, would change in the rows at these sorted positions."""
    schema, before, found = snapshot.schema, snapshot.reader.withdrawals, ChangedCells()
    names = [
        name
        for name in withdrawal.columns or snapshot.types
        if name in schema.value_ranks and name not in schema.formulas
    ]
    for after in replace(snapshot.reader, withdrawals=[*before, withdrawal]).blocks_at(names, positions):
        blocks = Block(after.raw, after.columns, schema, before), after
        fuller, emptier = (block.merge(block.visible) for block in (blocks[::-1] if withdrawal.restore else blocks))
        more, less = fuller.cells[after.lines(names)], emptier.at(fuller.ids)[after.lines(names)]
        old, new = (less, more) if withdrawal.restore else (more, less)
        action: CorrectionAction = "restored" if withdrawal.restore else "withdrawn"
        found.add(snapshot, action, names, replace(fuller, cells=new), old, np.isfinite(more) & (more != less))
    return found


def listed(
    connection: sa.Connection, snapshot: Snapshot, columns: Sequence[str], start: int, end: int
) -> Generator[Correction, None, None]:
    """Yield the corrections of these columns, or of all, in the rows at [start, end). The newest change comes first.

    They are read as they are asked for, which on Postgres takes a connection that is in a transaction.
    """
    schema, start = snapshot.schema, max(start, snapshot.schema.kept_from or start)
    near = table.c.last >= start - 2 * clock.DAY, table.c.first < end + 2 * clock.DAY
    query = table.select().where(table.c.dataset_id == snapshot.id, *near)
    if columns:
        names = [_quoted(name) for name in schema.columns if schema.own_name(name) in columns]
        query = query.where(table.c.column_name.in_(names))
    query = query.order_by(table.c.revision.desc(), table.c.column_name, table.c.action)
    with connection.execute(query.execution_options(yield_per=50)) as changes:
        for change in changes:
            common = {name: getattr(change, name) for name in ("changed", "who", "reason", "action", "revision")}
            common["column"] = schema.own_name(orjson.loads(change.column_name))
            moved = change.zone not in (None, schema.timezone or "UTC")  # Local times follow the dataset's zone.
            for then, row, old, new in zip(*orjson.loads(change.cells), strict=True):
                position = schema.microseconds(clock.to_local(then, change.zone)) if moved and then < UNTIMED else then
                if start <= position < end:
                    time = clock.to_text(position) if position < UNTIMED else None
                    yield Correction(time=time, row=row, old=old, new=new, **common)
            if change.unlisted and change.last >= start and change.first < end:
                yield Correction(time=None, row=None, old=None, new=None, unlisted=change.unlisted, **common)
