"""Observed values that are far from what was forecast."""

import time
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from app.core import tasks
from app.core.anomalies.series import SeriesJudge
from app.core.data.dataset import InMemory
from app.core.data.frame import Frame
from app.core.serialization import codec
from app.core.tasks.forecast.live import LiveForecast
from app.infra.database import Database
from app.models.service import Models
from tests.alerts.steps import new_name, states
from tests.harness import eventually
from tests.service.calls import tune, upload

HOURS, TUNED = 1300, 600
SPIKE, HOLIDAY, CODE, GAP, LAST = 700, 840, 1000, 1100, 1290
TIMES = 1_600_041_600 + 3600 * np.arange(HOURS)


def traffic():
    """Hourly values from long ago, with spikes, three smooth odd days, an error code and a gap."""
    hours = np.arange(HOURS)
    y = 100 - 40 * np.cos(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(0, 4, HOURS)
    y[[SPIKE, GAP + 3, LAST]] += 80
    y[HOLIDAY : HOLIDAY + 72] += 25 * np.sin(np.pi * np.arange(72) / 8)
    y[CODE], y[GAP : GAP + 3] = -9999, np.nan
    return pl.DataFrame({"time": TIMES, "y": y}, nan_to_null=True)


@pytest.fixture(scope="module")
def model(client):
    name = upload(client, traffic()[:TUNED])
    tune(client, name, task={"kind": "forecast", "pretrained": False})
    return name


def test_rows_that_come_at_once_with_old_times_are_each_judged_once(client, model):
    def watch(**settings):
        alert = {"name": new_name(), "model": model, "when": "anomaly"} | settings
        return client.post("/v1/alerts", json=alert).raise_for_status().json()["name"]

    def hours(alert, count):
        def found():
            return client.get("/v1/events", params={"alert": alert}).json()["items"][::-1]

        eventually(lambda: len(found()) >= count, pause=0.2)
        events = found()
        assert states(events) == (["raised", "cleared"] * count)[:count]
        assert all(event["time"] == event["prediction"]["time"] for event in events)
        return [int(datetime.fromisoformat(event["time"]).timestamp() - TIMES[0]) // 3600 for event in events]

    def write(rows):
        client.post(f"/v1/datasets/{model}/rows", content=rows.write_csv()).raise_for_status()

    alert = watch()
    write(traffic()[TUNED:].drop_nulls())
    raised, cleared = np.reshape(found := hours(alert, 10), (5, 2)).T
    assert raised[[0, 2, 3, 4]].tolist() == [SPIKE, CODE, GAP + 3, LAST]
    assert HOLIDAY < raised[1] < HOLIDAY + 24
    assert HOLIDAY + 72 < cleared[1] < HOLIDAY + 96
    assert (cleared - raised)[[0, 2, 3, 4]].max() <= 3
    write(pl.DataFrame({"time": TIMES[-1:] + 3600, "y": [500.0]}))
    assert hours(alert, 11) == [*found, HOURS]
    assert hours(watch(since=int(TIMES[LAST - 5])), 3) == [*found[-2:], HOURS]


def test_no_value_is_judged_by_what_came_after_it(server, model):
    models = Models(database := Database(server.database_url))
    row = models.find(model)
    fitted = codec.load(models.fitted((row.id, row.live)).fitted)
    database.close()
    assert tasks.kind_of(fitted) is tasks.FORECAST

    def judged(start, stop):
        rows = traffic()[:stop]
        dataset = InMemory(Frame({"y": rows["y"].to_numpy()}, rows["time"].to_numpy() * 10**6))
        judge = SeriesJudge(LiveForecast(fitted, dataset))
        found = judge.surprises(dataset, *judge.observed(dataset, int(TIMES[start]) * 10**6, int(time.time() * 1e6)))
        return np.array([found.value, found.single, found.lasting])

    together = judged(SPIKE - 2, HOLIDAY + 60)
    assert not np.isnan(together).any()
    for hour in (SPIKE - 1, SPIKE, SPIKE + 1, HOLIDAY - 1, HOLIDAY + 10, HOLIDAY + 30):
        assert judged(hour, hour + 1)[:, 0] == pytest.approx(together[:, hour - SPIKE + 2], abs=1e-3)


def test_a_lab_result_far_from_the_estimate_is_raised_even_if_it_comes_late(plant):
    alert, now = plant.alert("anomaly"), time.time()
    plant.write("TN", 8.02, at=now - 1)
    plant.set(8)
    plant.write("TN", 13, at=now - 3)
    (event,) = plant.events(alert, 1)
    assert (event["observed"], event["prediction"]["value"]) == (13, pytest.approx(8, abs=0.2))
    assert "TN was 13 where" in event["detail"]
    plant.write("TN", 8)
    assert states(plant.events(alert, 2)) == ["raised", "cleared"]
