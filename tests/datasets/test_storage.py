"""Random histories, against a reference that keeps every row in a list and reads it the plain way."""

import copy
import itertools
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from statistics import fmean

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa

from app.datasets import clock, saved_totals
from app.datasets.schemas import CorrectionsQuery, CreateOptions, DatasetPatch, WithdrawalQuery, WriteOptions
from app.datasets.service import Datasets
from app.datasets.snapshot import reader, totals
from app.datasets.storage import chunks, compaction, queries, segments, tables
from app.datasets.writing import validation
from app.files import Table

START = datetime(2024, 1, 1, tzinfo=UTC)
TYPES = {"time": pl.Datetime("us", "UTC"), "lot": pl.Float64, "a": pl.Float64, "b": pl.Float64, "s": pl.String}


def moment(minute):
    return START + timedelta(minutes=minute)


def microseconds(minute):
    return int(moment(minute).timestamp()) * 1_000_000


class Reference:
    def __init__(self, key):
        self.key, self.log, self.revision, self.columns = key, [], 0, []
        self.scaled_from = None

    def write(self, rows, received):
        self.revision += 1
        for row in rows:
            self.columns += [name for name in row if name not in self.columns]
            cells = {name: value for name, value in row.items() if value is not None}
            facts = {"id": len(self.log) + 1, "revision": self.revision, "received": received}
            self.log.append({"cells": cells, "withdrawn": {}, **facts})

    def groups(self):
        """(time, id, rows) for the rows that share a key, in order."""
        groups = {}
        for row in self.log:
            groups.setdefault(row["cells"].get(self.key, ("own", row["id"])), []).append(row)
        times = [[r["cells"]["time"] for r in rows if "time" in r["cells"]] or [None] for rows in groups.values()]
        found = [(t[-1], rows[0]["id"], rows) for t, rows in zip(times, groups.values(), strict=True)]
        return sorted(found, key=lambda group: (group[0] is None, group[0] or 0, group[1]))

    def withdraw(self, wanted, columns, restore):
        rows = [row for time, row_id, rows in self.groups() if wanted(time, row_id) for row in rows]
        for row in rows:
            names = set(columns or [*TYPES, "whole row"])
            marked = dict.fromkeys(names, self.revision) | row["withdrawn"]
            row["withdrawn"] = {name: since for name, since in marked.items() if not (restore and name in names)}
        self.revision += bool(rows)

    def visible(self):
        """(time, id, row, its visible cells)."""
        for time, row_id, rows in self.groups():
            for row in rows:
                same = rows if self.key else [r for r in self.log if r["cells"] == row["cells"]]
                same = [r for r in same if r["withdrawn"] and time is not None] if not self.key else same
                hidden = {*row["withdrawn"]} | {
                    name
                    for r in same
                    for name, since in r["withdrawn"].items()
                    if row["revision"] > since and r["cells"].get(name) == row["cells"].get(name)
                }
                cells = {
                    name: value * 2 + 1 if name == "a" and self.is_scaled(time) else value
                    for name, value in row["cells"].items()
                    if name not in ("time", self.key, *hidden)
                }
                if cells or "whole row" not in hidden:
                    yield time, row_id, row, cells | {n: v for n, v in row["cells"].items() if n == self.key}

    def is_scaled(self, time):
        return None not in (time, self.scaled_from) and time >= self.scaled_from

    def rows(self):
        merged = {}
        for time, row_id, _, cells in self.visible():
            merged.setdefault((time, row_id), {}).update(cells)
        return sorted(merged.items(), key=lambda item: item[0][0] is not None)

    def cells(self):
        """The visible values by row id and column, as they were sent."""
        unscaled = copy.copy(self)
        unscaled.scaled_from = None
        return {(i, n): value for (_, i), cells in unscaled.rows() for n, value in cells.items() if n != self.key}

    def series(self, name):
        """For each time, the value and when it was received."""
        writes = {}
        for time, row_id, row, cells in sorted(self.visible(), key=lambda found: found[2]["revision"]):
            if time is not None:
                by_row = writes.setdefault(time, {}).setdefault(row["received"], {})
                by_row.update({row_id: cells[name]} if name in cells else {})
        series = dict.fromkeys(sorted(writes), (None, None))
        for time, history in writes.items():
            for received, by_row in history.items():
                values = [by_row[row_id] for row_id in sorted(by_row)]
                if values and (value := values[-1] if name == "s" else fmean(values)) != series[time][0]:
                    series[time] = value, received
        return series


def plain(values):
    return [None if value != value else value for value in values.tolist()]


def assert_same(view, reference):
    assert view.revision == reference.revision
    assert list(view.types) == reference.columns
    names = [name for name in reference.columns if name != "time"]
    rows, series = view.rows(names), view.series(names, received=names)
    all_times = view.series([]).times
    assert all_times.tolist() == list(map(microseconds, reference.series("time")))
    for name in names:
        assert plain(rows.columns[name]) == [cells.get(name) for _, cells in reference.rows()]
        expected = {time: cell for time, cell in reference.series(name).items() if cell[0] is not None}
        alone = view.series([name], received=[name])
        assert alone.times.tolist() == list(map(microseconds, expected))
        assert plain(alone.columns[name]) == pytest.approx([value for value, _ in expected.values()])
        assert alone.received[name].tolist() == [receipt for _, receipt in expected.values()]
        assert view.series([name], last=3).times.tolist() == alone.times[-3:].tolist()
        expected = {time: cell for time, cell in reference.series(name).items() if microseconds(time) in series.times}
        assert series.times.tolist() == list(map(microseconds, expected))
        assert plain(series.columns[name]) == pytest.approx([value for value, _ in expected.values()])
        known = [receipt is not None for _, receipt in expected.values()]
        assert series.received[name][known].tolist() == [r for _, r in expected.values() if r is not None]
    part = view.series(names, microseconds(10), microseconds(30), last=12)
    inside = np.flatnonzero((series.times >= microseconds(10)) & (series.times < microseconds(30)))[-12:]
    assert part.times.tolist() == series.times[inside].tolist()
    assert all(plain(part.columns[name]) == plain(series.columns[name][inside]) for name in names)


def assert_summary(summary, reference):
    assert summary.rows == len(reference.rows())
    for column in (column for column in summary.columns if column.name != "time"):
        values = [cells[column.name] for _, cells in reference.rows() if column.name in cells]
        assert column.missing == summary.rows - len(values)
        if values and column.type == "number":
            assert (column.min, column.max, column.mean) == pytest.approx((min(values), max(values), fmean(values)))


def assert_changes_are_told(earlier, later):
    spans = later.changed_since(earlier.revision)
    for name in earlier.types:
        before, after = (
            dict(zip(frame.times.tolist(), plain(frame.columns[name]), strict=True))
            for frame in (earlier.series([name]), later.series([name]))
        )
        for time in before.keys() | after.keys():
            if (time in before) != (time in after) if name == "time" else before.get(time) != after.get(time):
                assert spans[name][0] <= time <= spans[name][1]


def random_rows(rng, with_lot):
    names = ["time", "lot", *rng.sample(["a", "b", "s"], rng.randint(1, 3))]
    word = rng.choice("xyz")  # A write's rows may not differ in text where they share a key.
    choices = {"time": [*range(40), None], "lot": [*range(40), None], "s": [word, None]}
    rows = [
        {name: rng.choice(choices.get(name, [1.0, 2.0, 4.0, None])) for name in names}
        for _ in range(rng.choice([1, 1, 2, 5, 20]))
    ]
    rows[0] |= {"time": rng.randrange(40), "lot": rng.randrange(40), names[2]: word if names[2] == "s" else 8.0}
    return [{name: cell for name, cell in row.items() if name != "lot" or with_lot} for row in rows]


def table_of(rows):
    dated = [row | {"time": None if row["time"] is None else moment(row["time"])} for row in rows]
    return Table(pl.DataFrame(dated, schema={name: TYPES[name] for name in rows[0]}))


@pytest.fixture
def small_pieces(monkeypatch):
    """So that a few rows span many segments, merges, blocks and stretches."""
    monkeypatch.setattr(chunks, "SEGMENT_ROWS", 64)
    monkeypatch.setattr(compaction, "TAIL_COMMITS", 4)
    monkeypatch.setattr(compaction, "MERGED_AT_ONCE", 3)
    monkeypatch.setattr(reader, "BLOCK_CELLS", 1200)
    monkeypatch.setattr(totals, "STRETCH_ROWS", 100)
    monkeypatch.setattr(totals, "_SMALL_STRETCH", 10)
    monkeypatch.setattr(validation, "LARGE_WRITE_CELLS", 70)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("seed", [0, 1, 2, 9, 10])
def test_any_history_reads_as_the_reference_does(database, monkeypatch, seed):
    rng, ticks = random.Random(seed), itertools.count(1)
    reference = Reference(["time", None, "lot"][seed % 3])
    monkeypatch.setattr(saved_totals, "WORTH_SAVING", 1)
    with_lot = seed < 9  # Without it, rows fall into groups that share no column.
    with closing(Datasets(database)) as datasets, closing(Datasets(database)) as other:
        datasets.create(None, CreateOptions(name="d", key_column=reference.key or ""))
        sent, pinned = [], []
        for _ in range(60):
            action = rng.random() if sent else 0
            if action < 0.65:
                sent.append(rng.choice(sent) if action > 0.45 else random_rows(rng, with_lot))
                received = next(ticks)
                monkeypatch.setattr(clock, "now", lambda received=received: received)
                receipt = datasets.write("d", table_of(sent[-1]), WriteOptions(reason="A test"))
                before = reference.cells()
                reference.write(sent[-1], received)
                after = reference.cells()
                assert receipt.added == len(after.keys() - before.keys())
                assert receipt.replaced == sum(after[cell] != before[cell] for cell in before.keys() & after.keys())
                listed = datasets.correction_page("d", CorrectionsQuery(limit=1000)).items
                assert receipt.replaced == sum((c.revision, c.action) == (receipt.revision, "replaced") for c in listed)
            elif action < 0.93:
                names = [name for name in reference.columns if name in ("a", "b", "s")]
                columns, restore = rng.sample(names, rng.randint(0, 1)), action > 0.83
                start, row_id = rng.randrange(40), rng.choice(reference.groups())[1]
                if rng.random() < 0.6:
                    query = {"start": moment(start).isoformat(), "end": moment(start + 6).isoformat()}
                    minutes, ids = range(start, start + 6), []
                else:
                    query, minutes, ids = {"ids": [str(row_id)]}, [], [row_id]
                datasets.withdraw("d", WithdrawalQuery(columns=columns, **query), restore)
                reference.withdraw(lambda t, i, m=minutes, n=ids: t in m or i in n, columns, restore)
            elif action < 0.97:
                reference.key = rng.choice(
                    [key for key in ("time", None, "lot")[: 2 + with_lot] if key != reference.key]
                )
                datasets.change("d", DatasetPatch(key_column=reference.key))
                reference.revision += 1
            elif "a" in reference.columns and reference.scaled_from is None:
                step = {"start": moment(20).isoformat(), "scale": 2, "offset": 1}
                datasets.change("d", DatasetPatch(conversions={"a": [step]}))
                reference.scaled_from, reference.revision = 20, reference.revision + 1
            view = datasets.view("d")
            if pinned:
                assert_changes_are_told(rng.choice(pinned[-3:])[0], view)
            if rng.random() < 0.1:
                assert_same(view, reference)
                assert_same(other.view("d"), reference)
                assert_summary(datasets.summary("d"), reference)
                with closing(Datasets(database)) as restarted:
                    assert_summary(restarted.summary("d"), reference)
                pinned.append((view, copy.deepcopy(reference)))
        for view, then in pinned:
            assert_same(view, then)
        for view, then in pinned[::3]:
            assert_same(other.view(view.id, then.revision), then)
    with database.reading() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(tables.tail)) < len(sent) / 2


@pytest.mark.parametrize("quickly", [False, True])
def test_a_segment_gives_back_every_cell_exactly(quickly):
    rng, names = np.random.default_rng(0), ["*", "^a$", "a\0b", "x:y"]
    lines = [np.round(rng.normal(0, 10.0**size, 300), decimals) for size in (0, 3, 7) for decimals in (0, 2, 7)]
    lines += [np.append(np.ones(299), last) for last in (0.1, 1e308, 5e-324, 2**24 + 1)] + [rng.normal(size=300)]
    fields = [(f"{names[k % 4]}{k // 4 or ''}", "number") for k in range(len(lines))] + [
        ("t", "instant"),
        ("s", "text"),
    ]
    cells = np.array([*lines, rng.integers(-(2**52), 2**52, 300), np.arange(300) % 2]) + 0.0
    cells[1::2, 5:290:7] = cells[-2, 3] = np.nan
    chunk = chunks.Chunk(fields, cells, ["夜", "b"], rng.integers(2**50, size=(3, 300)))
    read = segments.decode(segments.encode(chunk, quickly), fields)
    np.testing.assert_array_equal(read.cells, chunk.cells)
    assert (read.stamps.tolist(), read.texts) == (chunk.stamps.tolist(), chunk.texts)


def test_a_short_wide_dataset_is_fetched_once_for_all_its_columns(database, monkeypatch):
    values, fetched, fetch = np.random.default_rng(0).random((1000, 600)).round(3), [], queries.segment_contents
    monkeypatch.setattr(queries, "segment_contents", lambda *asked: fetched.extend(asked[2]) or fetch(*asked))
    with closing(Datasets(database)) as datasets:
        datasets.create(None, CreateOptions(name="d"))
        datasets.write("d", Table(pl.DataFrame(values).with_columns(time=pl.Series(map(moment, range(1000))))))
        for k in range(0, 600, 50):
            assert datasets.view("d").series([f"column_{k}"]).columns[f"column_{k}"].tolist() == values[:, k].tolist()
    assert sorted(fetched) == [1, 2, 3]


def test_a_summary_after_a_restart_reads_only_what_is_new(database, monkeypatch):
    def rows(first, stop):
        return Table(pl.select(time=pl.from_epoch(pl.int_range(first, stop)), x=pl.int_range(first, stop).cast(float)))

    with closing(Datasets(database)) as datasets:
        datasets.create(None, CreateOptions(name="d"))
        datasets.write("d", rows(0, 60_000))
        datasets.summary("d")
        datasets.write("d", rows(60_000, 60_010))
        datasets.summary("d")
    with closing(Datasets(database)) as restarted:
        summary = restarted.summary("d")
        assert (summary.rows, summary.columns[1].max) == (60_010, 60_009)
        assert restarted._cache.totals(restarted.view("d").id).rows_read < 100
