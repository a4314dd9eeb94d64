"""Reads some columns as a series: one row for each time at which any of them has a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.datasets.snapshot.block import Block
from app.datasets.snapshot.raw_rows import UNTIMED
from app.datasets.snapshot.reader import RowReader

_RECENT_CELLS, _RECENT_READS = 20_000, 8


class Wanted(NamedTuple):
    """The columns that a read of a series asks for."""

    columns: tuple[str, ...]
    received: tuple[str, ...]
    """The columns whose times of receipt are wanted."""


@dataclass(frozen=True)
class SeriesCells:
    """A series as matrices, with one column for each time."""

    times: Ints
    cells: Floats
    received: Ints
    uncertain: Mask | None

    @property
    def size(self) -> int:
        return self.cells.size + len(self.times)

    def copy(self, rows: Ints | slice) -> "SeriesCells":
        uncertain = None if self.uncertain is None else self.uncertain[:, rows].copy()
        return SeriesCells(
            self.times[rows].copy(), self.cells[:, rows].copy(), self.received[:, rows].copy(), uncertain
        )


class _Kept(NamedTuple):
    """All rows of a series in [low, high)."""

    low: int
    high: int
    rows: SeriesCells
    is_inherited: bool = False
    """Whether it reached the end in an earlier revision, and `high` is where later writes begin."""


class RecentSeries:
    """Keeps a snapshot's latest short reads, since a live model asks for much the same at every request."""

    def __init__(self) -> None:
        self._kept: dict[Wanted, _Kept] = {}

    def inherit(self, earlier: "RecentSeries", unchanged_before: int) -> None:
        """Take over the reads of an earlier revision, whose rows before this position are still the same."""
        self._kept = {
            wanted: _Kept(kept.low, min(kept.high, unchanged_before), kept.rows, True)
            for wanted, kept in earlier._kept.items()
            if (kept.high == UNTIMED or kept.is_inherited) and kept.low < unchanged_before
        }

    def read(self, reader: RowReader, wanted: Wanted, start: int, end: int, last: int | None) -> SeriesCells:
        """Return the series in [start, end), or its `last` rows, in arrays that the caller may change."""
        if kept := self._kept.get(wanted):
            low, high, found, _ = self._caught_up(reader, wanted, kept) if kept.is_inherited else kept
            begin, stop = found.times.searchsorted((start, end)).tolist()
            if end <= high and (low <= start or (last is not None and stop - begin >= last)):
                return found.copy(slice(begin if last is None else max(begin, stop - last), max(begin, stop)))
        found = _read(reader, wanted, start, end, last)
        begin = 0 if last is None else max(len(found.times) - last, 0)
        if found.size > _RECENT_CELLS:
            return found.copy(slice(begin, None)) if begin else found
        low = int(found.times[0]) if last and len(found.times) >= last else start
        if last != 0:
            self._keep(wanted, _Kept(low, UNTIMED if end > reader.layout.latest else end, found))
        return found.copy(slice(begin, None))

    def _caught_up(self, reader: RowReader, wanted: Wanted, kept: _Kept) -> _Kept:
        """Read only what later writes may have changed, and drop the oldest rows if there are too many then."""
        old = kept.rows.copy(slice(int(kept.rows.times.searchsorted(kept.high))))
        rows, low = _joined([old, _read(reader, wanted, kept.high, UNTIMED, None)], wanted), kept.low
        if rows.size > _RECENT_CELLS:
            rows = rows.copy(slice(-max(1, len(rows.times) * _RECENT_CELLS // rows.size), None))
            low = int(rows.times[0])
        self._keep(wanted, kept := _Kept(low, UNTIMED, rows))
        return kept

    def _keep(self, wanted: Wanted, kept: _Kept) -> None:
        others = [(key, each) for key, each in self._kept.items() if key != wanted]
        self._kept = dict([*others[1 - _RECENT_READS :], (wanted, kept)])


def _read(reader: RowReader, wanted: Wanted, start: int, end: int, last: int | None) -> SeriesCells:
    parts, count, names = list[SeriesCells](), 0, [*wanted.columns, *wanted.received]
    for block in reader.blocks(names, start, end, not wanted.columns, first=last, backwards=last is not None):
        parts.append(_of_block(block, wanted))
        if last is not None and (count := count + len(parts[-1].times)) >= last:
            break
    return parts[0] if len(parts) == 1 else _joined(parts if last is None else parts[::-1], wanted)


def _of_block(block: Block, wanted: Wanted) -> SeriesCells:
    times, cells, uncertain = block.series()
    lines = block.lines(wanted.columns)
    received = np.array([block.received(name) for name in wanted.received], np.int64).reshape(
        len(wanted.received), len(times)
    )
    found = SeriesCells(times.copy(), cells[lines], received, None if uncertain is None else uncertain[lines])
    if lines and (empty := np.isnan(found.cells).all(axis=0)).any():
        return found.copy(np.flatnonzero(~empty))
    return found


def _joined(parts: Sequence[SeriesCells], wanted: Wanted) -> SeriesCells:
    uncertain = None
    if any(part.uncertain is not None for part in parts):
        uncertain = np.hstack([np.zeros(p.cells.shape, bool) if p.uncertain is None else p.uncertain for p in parts])
    return SeriesCells(
        np.concatenate([np.empty(0, np.int64), *(part.times for part in parts)]),
        np.concatenate([np.empty((len(wanted.columns), 0)), *(part.cells for part in parts)], axis=1),
        np.concatenate([np.empty((len(wanted.received), 0), np.int64), *(part.received for part in parts)], axis=1),
        uncertain,
    )
