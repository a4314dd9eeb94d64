"""What a write does to the values that are there: which cells it adds, which it replaces, and which stay hidden."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.datasets import clock
from app.datasets.corrections import ChangedCells, shown
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import raw_rows
from app.datasets.snapshot.block import Block, MergedRows
from app.datasets.snapshot.groups import last_present, starts_of
from app.datasets.snapshot.raw_rows import UNTIMED
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.storage import segments
from app.datasets.storage.chunks import REVISION, Chunk, Field, StringDictionary
from app.datasets.storage.records import Head
from app.datasets.storage.segments import Segment
from app.datasets.storage.tail import CellList
from app.datasets.writing.validation import ValidatedWrite
from app.errors import Conflict
from app.files.context import listing

SHOWN_CELLS = 20
LEAST_REPLACED = 10
_NEVER = np.array(-np.inf, "<f8").tobytes()


class NewestTimes:
    """For each column, a time after which it has no value. A write that lies after them needs no look at the past."""

    def __init__(self, schema: DatasetSchema, stored: bytes | None) -> None:
        self.times = np.frombuffer(bytearray(stored or b"") + _NEVER * len(schema.columns), "<f8", len(schema.columns))

    def encode(self) -> bytes:
        return self.times.tobytes()

    @classmethod
    def carried_over(cls, stored: bytes | None, before: DatasetSchema, after: DatasetSchema) -> bytes:
        """Return the times for a schema with other aliases, other calculated columns or another zone."""
        old, new = dict(zip(before.columns, cls(before, stored).times.tolist(), strict=True)), cls(after, None)
        for name in old:
            if after.own_name(name) in after.ranks:
                rank = after.ranks[after.own_name(name)]
                new.times[rank] = max(new.times[rank], old[name], old[before.own_name(name)])
        if before.timezone != after.timezone and any(column.wall_clock for column in after.columns.values()):
            for rank in np.flatnonzero(np.isfinite(new.times)).tolist():
                moment = clock.to_local(int(new.times[rank]), before.timezone)
                new.times[rank] = max(new.times[rank], after.microseconds(moment))
        return new.encode()


@dataclass
class Effects:
    """The counts are of cells, not counting the time and the key. A cell that is sent again as it was is in none."""

    newest: bytes = b""
    added: int = 0
    hidden: int = 0
    replaced: int = 0
    late: int = 0
    """The cells that it added before their column's newest, or to a row that was there."""
    doubled: int = 0
    """With no key, the rows at times that already had one."""
    expired: int = 0
    """The rows that are too old to be kept."""
    met: Counter[str] = field(default_factory=Counter)
    """For each column, the past values that it came upon."""
    differing: Counter[str] = field(default_factory=Counter)
    """How many of those it replaced."""
    first_cells: list[dict[str, Any]] = field(default_factory=list)
    """The first that are late or replaced, for the audit trail."""
    changes: ChangedCells = field(default_factory=ChangedCells)

    @property
    def mostly_replaced(self) -> list[str]:
        """The columns in which so much differs that the write is more likely another quantity than a correction."""
        return [
            name for name, count in self.differing.items() if count >= LEAST_REPLACED and 2 * count > self.met[name]
        ]

    def refuse_replacing(self) -> None:
        if names := self.mostly_replaced:
            raise Conflict(
                "would_replace",
                f"The file would replace most of the values that it meets in {listing(names, 20)}: "
                f"{self.differing[names[0]]:,} of {self.met[names[0]]:,} in {names[0]!r}. Nothing was stored. If it "
                "holds other quantities under the same names, set `prefix`. To correct them, set `replace` to true.",
            )

    @property
    def notes(self) -> list[str]:
        notes = {
            "Values that stay hidden, since the same were withdrawn and have not been restored": self.hidden,
            "Rows at times that already had one. With no `key_column`, both stay": self.doubled,
            "Rows that are older than `keep_days`, and are not kept": self.expired,
        }
        return [f"{note}: {count:,}" for note, count in notes.items() if count]


def effects_of(write: ValidatedWrite, head: Head, after: Callable[[], Snapshot], explained: bool = False) -> Effects:
    """Work out a write's effects. `after` gives the dataset with the write, and is called only if that is needed.

    A write is `explained` if it comes with a reason.
    """
    schema, survey = write.schema, _Survey(write, head)
    for cells in write.cells:
        survey.add_cells(cells)
    for segment in write.segments:
        survey.add_segment(segment)
    effects = Effects(survey.newest.encode(), survey.added, expired=survey.expired)
    if survey.doubtful:
        snapshot = after()
        names = [name for name in dict.fromkeys(map(schema.own_name, write.columns)) if name != schema.time_column]
        for block in snapshot.reader.blocks_at(names, np.unique(np.concatenate(survey.doubtful))):
            _compare(block, snapshot, survey.before, effects, explained)
    return effects


class _Survey:
    """Sorts a write's rows into those that plainly add to the dataset, and the doubtful that may meet earlier ones."""

    def __init__(self, write: ValidatedWrite, head: Head) -> None:
        self._schema = schema = write.schema
        self.newest = NewestTimes(schema, head.newest)
        self.before = self.newest.times.copy()
        self.added, self.expired, self.doubtful = 0, 0, list[Ints]()
        self._all_doubtful = write.repeats_keys or (schema.has_own_key and head.last_row > 0)

    def add_cells(self, cells: CellList) -> None:
        if cells.size == 1 and self._add_next_row(cells):
            return
        ranks, width = self._ranks(cells.fields).take(cells.lines), len(self._schema.columns)
        rows, ranks = cells.rows[valued := ranks >= 0], ranks[valued]
        if len({name for name, _ in cells.fields}) < len(cells.fields):  # A cell may have a text and a quality too.
            rows, ranks = np.divmod(np.unique(rows * np.int64(width) + ranks), width)
        positions = raw_rows.locate(cells, self._schema)[1]
        times = np.where(positions < UNTIMED, positions, -np.inf)[rows]
        np.maximum.at(self.newest.times, ranks, times)
        is_past = np.zeros(cells.size, bool)
        is_past[rows[times <= self.before[ranks]]] = True
        plain = self._plain(positions, is_past)
        self.added += int(np.count_nonzero(plain[rows]))

    def _add_next_row(self, cells: CellList) -> bool:
        """Add a live feed's row of numbers and return True, if it follows all that its columns have."""
        schema, clocked = self._schema, (self._schema.time_column, "instant")
        if self._all_doubtful or clocked not in cells.fields or len(cells.values) != len(cells.fields):
            return False
        time = cells.values[cells.lines.tolist().index(cells.fields.index(clocked))].item()
        ranks = [schema.value_ranks.get(name, -1) for name, kind in cells.fields if kind == "number"]
        if not ranks or len(ranks) + 1 < len(cells.fields) or -1 in ranks or time < (schema.kept_from or -np.inf):
            return False
        if time <= max(self.newest.times.take(ranks).tolist()):
            return False
        self.newest.times.put(ranks, time)
        self.added += len(ranks)
        return True

    def add_segment(self, segment: Segment) -> None:
        chunk = segment.content
        assert isinstance(chunk, Chunk)
        ranks = self._ranks(chunk.fields)
        own = [field for field in chunk.fields if self._schema.own_name(field[0]) == self._schema.time_column]
        positions = raw_rows.read(segments.decode(chunk, own), [], self._schema, StringDictionary()).positions
        times = np.where(positions < UNTIMED, positions, -np.inf)
        # Most columns of a large file have no empty cell, and need no look at their cells.
        has_all = [extent.cells == len(chunk) for extent in segment.extents.values()]
        full = np.unique(ranks[(ranks >= 0) & has_all])
        is_past, present = times <= self.before[full].max(initial=-np.inf), []
        self.newest.times[full] = np.maximum(self.newest.times[full], times.max())
        for rank in np.setdiff1d(ranks[ranks >= 0], full):
            present.append(sent := ~np.isnan(chunk.cells[ranks == rank]).all(axis=0))
            is_past |= sent & (times <= self.before[rank])
            self.newest.times[rank] = max(self.newest.times[rank], times[sent].max())
        plain = self._plain(positions, is_past)
        self.added += len(full) * int(np.count_nonzero(plain)) + sum(
            int(np.count_nonzero(sent & plain)) for sent in present
        )

    def _ranks(self, fields: list[Field]) -> Ints:
        ranks = self._schema.value_ranks
        return np.array([ranks.get(name, -1) for name, _ in fields])

    def _plain(self, positions: Ints, is_past: Mask) -> Mask:
        """Return which rows plainly add their cells, and note the positions of the others."""
        plain = np.ones(len(positions), bool)
        if self._schema.kept_from is not None:
            plain = positions >= self._schema.kept_from
            self.expired += len(positions) - int(np.count_nonzero(plain))
        if self._all_doubtful or is_past.any():
            doubtful = positions if self._all_doubtful else positions[is_past & (positions < UNTIMED)]
            if len(doubtful):
                self.doubtful.append(doubtful)
                plain &= ~np.isin(positions, doubtful)
        return plain


def _compare(block: Block, snapshot: Snapshot, newest: Floats, effects: Effects, explained: bool) -> None:
    """Count the cells of the snapshot's own revision in a block, against what the earlier ones had there."""
    schema, visible = snapshot.schema, block.visible
    lines = [line for line, name in enumerate(block.columns) if name in schema.value_ranks]
    is_new = visible.metadata[REVISION] == snapshot.revision
    new_rows, old_rows = visible.take(np.flatnonzero(is_new)), visible.take(np.flatnonzero(~is_new))
    if block.named:
        sent = block.raw.cells[:, block.raw.metadata[REVISION] == snapshot.revision]
        effects.hidden += int(
            np.count_nonzero(~np.isnan(sent[lines])) - np.count_nonzero(~np.isnan(new_rows.cells[lines]))
        )
    if not len(new_rows):
        return
    new = block.merge(new_rows)
    new, was = replace(new, cells=new.cells[lines]), np.full((len(lines), len(new.ids)), np.nan)
    names = [block.columns[line] for line in lines]
    # Forecast inputs, such as tomorrow's weather, are replaced as a matter of course.
    past = (new.positions <= clock.now()) | (new.positions >= UNTIMED)
    if schema.key_column is None:
        effects.doubled += int(np.count_nonzero(np.isin(new.positions, old_rows.positions)))
        starts = starts_of(old_rows.positions) if len(old_rows) else np.empty(0, int)
        times, which = old_rows.positions[starts], np.unique_inverse(new.positions)
        earlier = MergedRows(times, times, last_present(old_rows.cells[lines], starts)).at(which[0])[:, which[1]]
        repeated = np.isfinite(earlier) & ~np.isnan(new.cells) & (earlier != new.cells) & past
        effects.changes.add(snapshot, "repeated", names, new, earlier, repeated)
    elif len(old_rows):
        was = block.merge(old_rows).at(new.ids)[lines]
    given, had = ~np.isnan(new.cells), np.isfinite(was)
    replaced, added = given & had & (new.cells != was), given & ~had & (new.cells != was)
    effects.met.update(dict(zip(names, (given & had & past).sum(axis=1).tolist(), strict=True)))
    effects.differing.update(dict(zip(names, (replaced & past).sum(axis=1).tolist(), strict=True)))
    late = added & (new.positions <= newest[[schema.ranks[name] for name in names], None])
    effects.added += int(np.count_nonzero(added))
    effects.replaced += int(np.count_nonzero(replaced))
    effects.late += int(np.count_nonzero(late))
    effects.changes.add(snapshot, "replaced", names, new, was, replaced & (past | explained))
    if explained or block.named:
        earlier_rows = block.raw.take(np.flatnonzero(block.raw.metadata[REVISION] != snapshot.revision))
        withdrawn = np.isfinite(block.merge(earlier_rows).at(new.ids)[lines]) if len(earlier_rows) else False
        effects.changes.add(snapshot, "entered", names, new, was, added & past & (withdrawn | (late & explained)))
    for row, line in np.argwhere((late | replaced).T)[: SHOWN_CELLS - len(effects.first_cells)].tolist():
        old, value = shown(snapshot, names[line], np.array([was[line, row], new.cells[line, row]]))
        where = clock.to_text(new.positions[row]) if new.positions[row] < UNTIMED else int(new.ids[row])
        effects.first_cells.append({"row": where, "column": names[line], "old": old, "value": value})
