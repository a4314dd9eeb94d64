"""A sensor's shortcuts against its plain way: rows that come next, and how long `current` holds."""

from dataclasses import replace

import numpy as np
import pytest

from app.core.data.dataset import InMemory, Running
from app.core.data.frame import BAD, FOREVER, GOOD, Frame
from app.core.preprocessing.encoding import raw_matrix
from app.core.tasks.sensor.live import LiveSensor
from app.core.tasks.sensor.scenarios import Rows
from tests.core.plants import CUT, FRAME, INPUTS, STEP, edited, sensor

END = CUT + 200
NEWEST = int(FRAME.times[END - 1])
LINES = np.array(["a", "b", "c"], object)[np.arange(len(FRAME)) // 50 % 3]
LOCAL = replace(FRAME, columns=FRAME.columns | {"line": LINES}, timezone="Europe/Berlin")
STORED = LOCAL.take(slice(END))
MARKED = np.where(np.arange(END) < END - 3, GOOD, BAD)
DATASETS = {
    "healthy": InMemory(STORED),
    "stepped tag": InMemory(edited(STORED, flow=(slice(-30, None), STORED.columns["flow"][-30:] + 14))),
    "frozen tag": InMemory(edited(STORED, air=(slice(-60, None), 0.3))),
    "bad samples": InMemory(replace(edited(STORED, air=(slice(-3, None), np.nan)), quality={"air": MARKED})),
    "late lab": InMemory(edited(STORED, y=(slice(CUT, None), np.nan))),
    "wild result": InMemory(edited(STORED, y=(CUT + 120, 40))),
    "resets": InMemory(STORED, resets={"flow": [NEWEST + 3 * STEP // 2], "y": [NEWEST - 20 * STEP]}),
    "ranges": InMemory(STORED, ranges={"flow": (45, 60), "y": (9, 11)}),
    "running": InMemory(STORED, running=Running("flow", STORED.columns["flow"][-1] - 1)),
}


@pytest.fixture(scope="module", params=["plain", "delayed"])
def model(request):
    if request.param == "plain":
        return sensor(LOCAL, job={"features": [*INPUTS, "line"]}).model
    return sensor(LOCAL, input_delays={"air": 1500}, horizon_seconds=1200, adaptation="refit").model


def requests(model, count=40):
    """Rows near the next stored one: some with a step, a gap or an error code, and some long after it."""
    rng = np.random.default_rng(0)
    columns = {name: np.repeat(LOCAL.columns[name][END], count) for name in model.features if name != "line"}
    for cells in columns.values():
        cells += rng.normal(size=count) * rng.choice([0.05, 0.05, 3], count)
        cells[rng.random(count) < 0.1] = np.nan
    columns["flow"][::13] = -9999
    if "line" in model.features:
        columns["line"] = rng.choice(np.array(["a", "b", "c", None, "new"], object), count)
    times = NEWEST + (STEP * rng.choice([-2, 0, 0.01, 1, 1, 1, 1.1, 2, 7, 30, 400], count)).astype(int)
    return Frame(columns, times)


def same(found, row, alone):
    for name in ("value", "lower", "upper", "exceedance", "quality", "times", "origins"):
        np.testing.assert_allclose(getattr(found, name)[row], getattr(alone, name)[0], rtol=1e-9, err_msg=name)
    assert (found.reasons(row), found.remarks(row)) == (alone.reasons(0), alone.remarks(0))


@pytest.mark.parametrize("case", DATASETS)
def test_rows_that_come_next_get_together_what_each_gets_alone(model, case):
    quick, plain, rows = LiveSensor(model, DATASETS[case]), LiveSensor(model, DATASETS[case]), requests(model)
    x, undated, answered = raw_matrix(rows, model.features, model.categories), NEWEST + 2 * STEP, set()
    for time in np.unique(rows.times).tolist():
        quick.prepare_next(time)
        taken, found = quick.predict_next(x, rows.times, undated, 0.8, 10.5) or ([], None)
        for place, row in enumerate(taken):
            kind = Rows.UNDATED if rows.times[row] == undated else Rows.MEASURED
            same(found, place, plain.predict(rows.take([row]), 0.8, 10.5, kind))
        answered |= set(taken)
    assert len(answered) >= 5
    assert not answered & set(np.flatnonzero((rows.times <= NEWEST) | (rows.columns["flow"] == -9999)))


def test_alternatives_for_the_next_row_get_what_each_gets_alone(model):
    live, rows = LiveSensor(model, DATASETS["stepped tag"]), InMemory(LOCAL).rows(model.features).take([END] * 5)
    rows.columns["flow"] += np.arange(5)
    found = live.predict(rows)
    assert live.next_cells
    alone = [live.predict(rows.take([row]), kind=Rows.UNDATED) for row in range(5)]
    np.testing.assert_allclose(found.upper, [each.upper[0] for each in alone], rtol=1e-9)


def test_a_new_revision_ends_what_was_prepared(model):
    live, rows = LiveSensor(model, DATASETS["healthy"]), InMemory(LOCAL).rows(model.features).take([END])
    x = raw_matrix(rows, model.features, model.categories)
    live.prepare_next(int(rows.times[0]))
    assert live.predict_next(x, rows.times, 0)
    live.sync(replace(DATASETS["frozen tag"], revision=1))
    assert live.predict_next(x, rows.times, 0) is None


def test_current_holds_until_the_clock_changes_it(model):
    def said(now):
        found = LiveSensor(model, dataset).current(now)
        return found.value.tolist(), found.upper.tolist(), found.times.tolist(), found.reasons(0), found.remarks(0)

    dataset = InMemory(edited(STORED, y=(END - 1, -9999)))
    live, now, changes = LiveSensor(model, dataset), NEWEST, 0
    assert live.holds_until(NEWEST - 1) == NEWEST - 1  # The newest row is still to come.
    while (end := live.holds_until(now)) < FOREVER:
        assert said(now) == said(end - 1) != said(end)
        assert live.current(end).remarks(0) == said(end)[-1]
        now, changes = end, changes + 1
    assert changes == 3  # Stale, the error code is known, and the lab is overdue.
    assert said(now) == said(now + 10_000 * STEP)
