"""An answer that is given again, or made from what was prepared, must be the one that would be worked out anew."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from app.core.data.frame import SECOND
from app.models import forecasts, loaded, predict, standing
from tests.core.plants import CUT, INPUTS
from tests.harness import eventually
from tests.service.calls import tune, upload
from tests.service.test_sensors import TASK, Plant
from tests.service.wire import api_in_process


@pytest.fixture(scope="module")
def plant(client):
    return Plant(client, newest=CUT + 1)


@pytest.fixture(scope="module")
def other(server, tmp_path_factory):
    """A second API, which makes none of the changes itself."""
    with api_in_process(server.database_url, tmp_path_factory.mktemp("other")) as api:
        yield api.client


def counted(monkeypatch, module, name):
    calls, work = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or work(*arguments))
    return calls


def move_clock(monkeypatch, seconds):
    for module in (standing, predict, forecasts):
        monkeypatch.setattr(module, "clock", lambda: loaded.clock() + seconds * SECOND)


def test_current_is_worked_out_once_and_again_after_each_kind_of_change(plant, client, other, monkeypatch):
    def current(by=other):
        return by.get(f"/v1/models/{plant.name}/current").raise_for_status().json()

    plant.write([plant.row(CUT)])
    first, worked = current(), counted(monkeypatch, predict, "answer_current")
    assert [current(), current(), worked] == [first, first, []]

    plant.write([plant.row(CUT + 1)])
    assert current() == current(client) != first
    before = current()
    plant.write([plant.row(CUT - 6, flow=plant.row(CUT - 6)["flow"] + 1)])
    assert current() == current(client) != before
    client.patch(f"/v1/datasets/{plant.name}", json={"ranges": {"y": [0, 1]}}).raise_for_status()
    assert current()["predictions"][0]["value"] == 1
    client.patch(f"/v1/datasets/{plant.name}", json={"ranges": {"y": [0, 100]}}).raise_for_status()

    assert current()["predictions"][0]["quality"] == "good"
    with monkeypatch.context() as patch:
        move_clock(patch, 1800)
        assert [reason["code"] for reason in current()["predictions"][0]["reasons"]] == ["stale"]
    assert current()["predictions"][0]["quality"] == "good"

    other.patch(f"/v1/models/{plant.name}", json={"limit": 0}).raise_for_status()
    assert (current()["limit"], current()["predictions"][0]["exceedance"]) == (0, pytest.approx(1))
    plant.configure(limit=99)
    eventually(lambda: current()["predictions"][0]["exceedance"] < 0.01)
    tune(client, plant.name, task=TASK, features=INPUTS[:2], promote="always")
    eventually(lambda: current() == current(client) and current()["version"] == 2)


def test_next_rows_from_many_callers_are_each_as_if_alone_and_follow_a_write(plant, client, other):
    def ask(row, way="json"):
        path, table = f"/v1/models/{plant.name}/predict", pl.DataFrame([row])
        body = {"json": {"rows": [row]}} if way == "json" else {"content": table.write_csv()}
        (found,) = other.post(path, **body).raise_for_status().json()["predictions"]
        return found if way == "json" else {k: pytest.approx(v) if type(v) is float else v for k, v in found.items()}

    rows = [plant.row(CUT + 12, air=air) for air in (*np.linspace(-1, 1, 10).tolist(), -9999.0, None)]
    with ThreadPoolExecutor(len(rows)) as callers:
        before = list(callers.map(ask, rows))
        assert before == [ask(row, "csv") for row in rows]
        plant.write([plant.row(row) for row in range(CUT + 2, CUT + 12)])
        after = list(callers.map(ask, rows))
        assert after == [ask(row, "csv") for row in rows]
    assert all(new["value"] != old["value"] for new, old in zip(after, before, strict=True))


def test_a_forecast_of_counts_follows_its_log_the_clock_and_a_deletion(client, other, monkeypatch):
    def forecast(by=other):
        return by.get(f"/v1/models/{name}/forecast").json()

    now = datetime.fromtimestamp(time.time(), UTC).replace(microsecond=0)
    starts = [now - timedelta(minutes=minutes) for minutes in np.random.default_rng(0).integers(0, 9000, 3000).tolist()]
    log = upload(client, pl.DataFrame({"id": range(3000), "login": starts, "seconds": 600}))
    client.patch(f"/v1/datasets/{log}", json={"key_column": "id"}).raise_for_status()
    counts = {"name": (name := f"{log}-users"), "start": "login", "duration": "seconds", "period_seconds": 3600}
    client.post(f"/v1/datasets/{log}/concurrency", json=counts).raise_for_status()
    tune(client, name, target="users", task={"kind": "forecast", "steps": 3}, budget_seconds=1)

    worked = counted(monkeypatch, forecasts, "answer_forecast")
    answers = [forecast() for _ in range(20)]
    assert len(worked) <= 5  # A period may end meanwhile.
    late = [{"id": 5000 + k, "login": (now - timedelta(minutes=70)).isoformat(), "seconds": 3000} for k in range(3)]
    client.post(f"/v1/datasets/{log}/rows", json={"rows": late}).raise_for_status()
    assert forecast() != answers[-1]
    move_clock(monkeypatch, 5 * 3600)
    assert all("stale" in str(step["reasons"]) for step in forecast()["predictions"])
    client.delete(f"/v1/datasets/{name}?force=true").raise_for_status()
    assert forecast()["code"] == "dataset_gone"


def test_an_earlier_version_of_a_table_model_follows_its_dataset_too(client, other):
    def value():
        rows = {"rows": [{"a": 0.5, "b": 0.5}]}
        return other.post(f"/v1/models/{name}/predict?version=1", json=rows).json()["predictions"][0]["value"]

    tune(client, name := upload(client))
    tune(client, name, promote="always")
    eventually(lambda: other.post(f"/v1/models/{name}/predict", json={"rows": []}).json().get("version") == 2)
    assert value() > 11
    client.patch(f"/v1/datasets/{name}", json={"ranges": {"y": [0, 11]}}).raise_for_status()
    assert value() == 11
