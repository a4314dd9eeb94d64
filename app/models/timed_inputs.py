"""A request's rows as a sensor takes them: dated, under their columns' own names and in their units."""

import numpy as np
import polars as pl

from app.core.data.arrays import Floats, Ints
from app.core.data.frame import Frame
from app.datasets.clock import to_microseconds
from app.datasets.snapshot.snapshot import Snapshot
from app.files import Table, to_time
from app.models.inputs import Records, WithSources, cells_of, spellings_in

_UNSEEN = "\0"
"""Stands for any label that training never saw."""


def times_of_records(rows: Records, snapshot: Snapshot, now: int) -> list[int]:
    """Return each JSON row's time, or `now` for one that has none."""
    name = snapshot.time_column or ""
    cells, zone = [row.get(name) for row in rows], snapshot.timezone
    if None in cells:
        cells = cells_of(name, rows, spellings_in(rows, snapshot.aliases))
    return [now if cell in (None, "") else to_microseconds(to_time(cell), zone) for cell in cells]


def times_of_table(table: Table, snapshot: Snapshot, now: int) -> Ints:
    """Return each row's time in a file, or `now` for one that has none."""
    cells = table.data.get_column(snapshot.time_column or "", default=pl.Series([None] * table.data.height))
    zone = table.timezone or snapshot.timezone
    return np.array([now if cell is None else to_microseconds(cell, zone) for cell in cells.to_list()], np.int64)


def in_own_units(model: WithSources, x: Floats, times: Ints, snapshot: Snapshot) -> Floats:
    """Return the model's own inputs, converted and calculated, from the matrix `x` (rows by `model.features`)."""
    for k, name in enumerate(model.features if snapshot.schema.conversions else ()):
        x[:, k] = np.where(np.isinf(x[:, k]), x[:, k], snapshot.convert(name, x[:, k], times))
    return model.calculate(x)


def frame_of(model: WithSources, x: Floats, times: Ints, snapshot: Snapshot) -> Frame:
    """Return what `in_own_units` does as a frame."""
    x = in_own_units(model, x, times, snapshot)
    columns, categories = {}, model.categories
    for name, values in zip(model.features, np.ascontiguousarray(x.T), strict=False):
        if name in categories:
            labels = np.array([*categories[name], None, _UNSEEN], object)
            columns[name] = labels[np.nan_to_num(values, nan=-2).astype(int)]
        else:
            columns[name] = values
    return Frame(columns, times)
