"""Lower limits and permits, over HTTP."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.permits.steps import AT_THE_LAB, DailyPlant, iso
from tests.service.calls import predict, tune, upload

ROLLING = {"statistic": "mean", "period": "day", "rolling": 30, "ahead": 10, "limit": 9}


@pytest.fixture(scope="module")
def plant(client):
    return DailyPlant(client)


def test_the_period_under_way_is_todays_month(plant):
    found, own = plant.outlook(statistic="mean", period="month", limit=10), plant.in_month_of(-1)
    assert found["start"] == iso(plant.today.replace(day=1))
    assert found["end"] == iso((plant.today.replace(day=1) + timedelta(days=32)).replace(day=1))
    assert found["description"] == "Monthly mean of y at most 10 mg/l"
    assert found["results"] == np.isfinite(plant.y[own]).sum()
    assert found["lower"] < found["value"] < found["upper"]
    assert (found["quality"], found["state"]) == ("good", "open")


def test_an_outlook_joins_results_estimates_and_the_rest(plant):
    found, known = plant.outlook(**ROLLING), plant.y[-20:-AT_THE_LAB]
    assert (found["results"], found["pending"], found["remaining"]) == (18, AT_THE_LAB, 10)
    assert found["so_far"] == pytest.approx(known.mean())
    assert found["remaining_limit"] == pytest.approx((30 * 9 - known.sum()) / 12)
    assert plant.outlook(**ROLLING | {"limit": found["upper"]})["exceedance"] == pytest.approx(0.05, abs=0.01)
    both = plant.outlook(**ROLLING | {"limit": found["upper"], "lower_limit": found["lower"]})
    assert both["exceedance"] == pytest.approx(0.1, abs=0.01)
    assert plant.outlook({"level": 0.5}, **ROLLING)["upper"] < found["upper"]


def test_a_sample_at_the_lab_has_the_sensors_estimate(plant):
    found, current = (
        plant.outlook(statistic="max", period="day", limit=9),
        plant.get("current").json()["predictions"][0],
    )
    assert [found[name] for name in ("value", "lower", "upper")] == pytest.approx(
        [current[name] for name in ("value", "lower", "upper")], abs=0.02
    )
    assert (found["previous"]["start"], found["previous"]["value"]) == (iso(plant.times[-3]), plant.y[-3])


def test_a_past_period_has_its_final_figure(plant):
    own, at = plant.in_month_of(-90), {"at": iso(plant.times[-90])}
    loads = plant.y[own] * plant.flow[own] / 1000
    found = plant.outlook(at, statistic="total", period="month", flow="flow", factor=0.001, unit="kg", limit=100)
    assert found["value"] == found["lower"] == found["upper"] == found["so_far"] == pytest.approx(loads.sum())
    assert (found["state"], found["exceedance"], found["unit"]) == ("broken", 1, "kg")
    tomorrow = {"at": iso(plant.today + timedelta(days=2))}
    assert plant.client.get(f"{plant.model}/permits", params=tomorrow).json()["code"] == "not_yet"


def test_a_withdrawn_result_does_not_count_until_it_is_restored(plant, client):
    before = plant.outlook(**ROLLING)
    client.delete(f"{plant.dataset}/rows", params=plant.day(-6)).raise_for_status()
    assert plant.outlook(**ROLLING)["so_far"] == pytest.approx(np.delete(plant.y[-20:-AT_THE_LAB], 14).mean())
    client.post(f"{plant.dataset}/rows/restore", params=plant.day(-6)).raise_for_status()
    assert plant.outlook(**ROLLING) == before


def test_permits_are_merged_by_name_and_change_the_etag(plant, client):
    plant.patch(permits={"one": ROLLING})
    tag = client.get(plant.model).headers["etag"]
    answer = client.patch(plant.model, json={"permits": {"two": ROLLING}}, headers={"If-Match": tag})
    assert answer.json()["permits"].keys() >= {"one", "two"}
    assert tag != answer.headers["etag"] == client.get(plant.model).headers["etag"]
    assert client.patch(plant.model, json={"limit": 3}, headers={"If-Match": tag}).status_code == 412
    assert plant.patch(permits={"one": None, "two": None}).json()["permits"].keys() <= {"it"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"limit": 5, "lower_limit": 6}, "must be below"),
        ({"permits": {"a": ROLLING | {"limit": None}}}, "needs a `limit`"),
        ({"permits": {"a": ROLLING | {"statistic": "percentile"}}}, "needs the field `percentile`"),
        ({"permits": {"a": ROLLING | {"allowed": 2}}}, "needs the field `allowed`"),
        ({"permits": {"a": ROLLING | {"flow": "time"}}}, "no number column"),
        ({"permits": {"a": ROLLING | {"period": "year"}}}, "at most 5 years"),
        ({"permits": dict.fromkeys(map(str, range(21)), ROLLING)}, "at most 20"),
    ],
)
def test_settings_that_make_no_sense_are_refused(plant, settings, words):
    answer = plant.patch(**settings)
    assert answer.status_code == 422
    assert words in answer.text


def test_a_sensors_exceedance_is_of_either_limit(plant):
    plain = plant.get("current").json()["predictions"][0]
    plant.patch(lower_limit=plain["lower"])
    chances = [
        plant.get("current", **query).json()["predictions"][0]["exceedance"]
        for query in ({}, {"limit": plain["upper"]})
    ]
    plant.patch(lower_limit=None)
    assert chances == pytest.approx([0.05, 0.1], abs=0.002)


def test_a_table_has_a_lower_limit_and_no_permits(client):
    tune(client, name := upload(client))
    (plain,) = predict(client, name)["predictions"]
    (both,) = predict(client, name, limit=plain["upper"], lower_limit=plain["lower"])["predictions"]
    assert both["exceedance"] == pytest.approx(0.1, abs=0.002)
    assert client.patch(f"/v1/models/{name}", json={"permits": {"a": ROLLING}}).json()["code"] == "permits_need_time"
    assert client.get(f"/v1/models/{name}/permits").json() == {}


def test_a_forecast_has_a_lower_limit_and_a_quota(client):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    hours = np.arange(-600, 0)
    y = 100 + 30 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(0, 3, len(hours))
    name = upload(client, pl.DataFrame({"time": [now + timedelta(hours=int(hour)) for hour in hours], "y": y}))
    tune(client, name, task={"kind": "forecast", "steps": 24, "pretrained": False})
    quota = {"statistic": "sum", "period": "hour", "rolling": 72, "ahead": 47, "limit": 8000}
    client.patch(f"/v1/models/{name}", json={"lower_limit": 80, "limit": 200, "permits": {"quota": quota}})
    forecast = client.get(f"/v1/models/{name}/forecast?peak=true").json()
    assert [step["exceedance"] > 0.5 for step in forecast["predictions"]] == [
        s["value"] < 80 for s in forecast["predictions"]
    ]
    assert forecast["peak"]["exceedance"] > 0.99
    found = client.get(f"/v1/models/{name}/permits").json()["quota"]
    assert found["results"] + found["pending"] + found["remaining"] == 72
    assert found["so_far"] == pytest.approx(y[-found["results"] :].sum())
    assert 7000 < found["lower"] < 7200 < found["upper"] < 7400


def test_history_has_each_answers_reasons_and_exceedance(plant, client):
    plant.patch(limit=8.5)
    rows = {"rows": [{"time": iso(plant.times[-1] + timedelta(seconds=1)), "load": 1e3}]}
    (answer,) = client.post(f"{plant.model}/predict?record=true", json=rows).json()["predictions"]
    history = plant.get("history").json()["rows"]
    as_csv = pl.read_csv(plant.get("history", format="csv", rows=1).content)
    client.delete(f"{plant.dataset}/rows", params={"start": rows["rows"][0]["time"]}).raise_for_status()
    (logged,) = [row for row in history if row["time"] == answer["time"]]
    assert logged["reasons"][0]["column"] == answer["reasons"][0]["column"] == "load"
    assert logged["exceedance"] == pytest.approx(answer["exceedance"], abs=0.05)
    assert as_csv["reasons"][0]
    replayed = [row for row in history if row["source"] == "replay"]
    assert {row["exceedance"] > 0.5 for row in replayed} == {True, False}
    assert all((row["exceedance"] > 0.05) == (row["upper"] > 8.5) for row in replayed)
