"""From a session log to counts and their forecast, over HTTP."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from app.demo import sessions
from tests.core.cases import causes
from tests.harness import eventually
from tests.service.calls import tune, upload

LOG = """id,login,logout,region
1,2024-03-01 00:10,2024-03-01 00:40,north
2,2024-03-01 00:10,2024-03-01 01:30,south
3,2024-03-01 00:50,2024-03-01 01:10,north
4,2024-03-01 01:45,2024-03-01 01:45,north
5,2024-03-01 02:15,,south
"""


def count(client, log, **fields):
    request = {"name": f"{log}-{len(client.get('/v1/datasets?limit=10000').json()['items'])}", "start": "login"}
    request |= {"end": "logout"} if "duration" not in fields else {}
    return client.post(f"/v1/datasets/{log}/concurrency", json=request | fields)


def column(client, name, which="users"):
    return [row[which] for row in client.get(f"/v1/datasets/{name}/rows").raise_for_status().json()["rows"]]


@pytest.fixture
def log(client):
    name = upload(client, pl.read_csv(LOG.encode()))
    client.patch(f"/v1/datasets/{name}", json={"key_column": "id"}).raise_for_status()
    return name


@pytest.mark.parametrize(
    ("measure", "expected"), [("peak", [2, 2, 1]), ("overlap", [3, 2, 1]), ("mean", [1.5, 2 / 3, 0.75])]
)
def test_each_measure(client, log, measure, expected):
    summary = count(client, log, period_seconds=3600, measure=measure).raise_for_status().json()
    assert (summary["rows"], summary["start"]) == (3, "2024-03-01T00:00:00Z")
    assert [c["name"] for c in summary["columns"]] == ["time", "users"]
    assert "1 sessions do not end after they start" in " ".join(summary["reading"]["notes"])
    assert column(client, summary["name"]) == pytest.approx(expected)


def test_counts_follow_new_closed_late_and_withdrawn_sessions(client, log):
    name = count(client, log, period_seconds=3600, measure="overlap", by="region").json()["name"]
    assert column(client, name, "north") == [2, 1, 0]
    rows = [{"id": 6, "login": "2024-03-01 04:05", "logout": "2024-03-01 04:10", "region": "west"}]
    client.post(f"/v1/datasets/{log}/rows", json={"rows": rows}).raise_for_status()
    assert column(client, name) == [3, 2, 1, 1, 2], "the open session goes on"
    rows = [
        {"id": 5, "logout": "2024-03-01 02:30"},
        {"id": 7, "login": "2024-03-01 00:00", "logout": "2024-03-01 00:05"},
    ]
    client.post(f"/v1/datasets/{log}/rows", json={"rows": rows}).raise_for_status()
    assert (column(client, name), column(client, name, "west")) == ([4, 2, 1, 0, 1], [0, 0, 0, 0, 1])
    client.delete(f"/v1/datasets/{log}/rows", params={"start": "2024-03-01 00:50", "end": "2024-03-01 00:51"})
    assert column(client, name) == [3, 1, 1, 0, 1]
    client.patch(f"/v1/datasets/{log}", json={"timezone": "Asia/Shanghai"}).raise_for_status()
    assert column(client, name, "time")[0] == "2024-02-29T16:00:00Z"


@pytest.mark.parametrize("field", ["duration", "end"])
def test_sessions_with_a_duration_are_never_merged_by_their_start(client, field):
    log = upload(client, pl.DataFrame({"login": ["2024-03-01 00:10", "2024-03-01 01:20"], "seconds": [3600, 60]}))
    name = count(client, log, period_seconds=3600, **{field: "seconds"}).raise_for_status().json()["name"]
    client.post(f"/v1/datasets/{log}/rows", json={"rows": [{"login": "2024-03-01 00:10", "seconds": 60}]})
    assert column(client, name) == [2, 1]


def test_durations_written_as_times_of_day(client):
    log = upload(
        client, pl.DataFrame({"login": ["2024-03-01 00:10", "2024-03-01 01:20"], "for": ["01:30:00", "00:01:00"]})
    )
    assert column(client, count(client, log, period_seconds=3600, duration="for").json()["name"]) == [1, 2]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"start": "begin"}, "unknown_column"),
        ({"start": "region"}, "bad_column"),
        ({"end": "region"}, "bad_column"),
        ({"end": None}, "bad_column"),
        ({"period_seconds": 1, "max_session_seconds": 3e7}, "too_many_periods"),
    ],
)
def test_refusals(client, log, fields, code):
    refused = count(client, log, **fields)
    assert (refused.status_code, refused.json()["code"]) == (422, code)


def test_counts_are_read_only_and_need_their_log(client, log):
    name = count(client, log).json()["name"]
    attempts = [
        client.post(f"/v1/datasets/{name}/rows", json={"rows": [{"time": "2024-03-02", "users": 1}]}),
        client.delete(f"/v1/datasets/{name}/rows", params={"start": "2024-03-01"}),
        client.patch(f"/v1/datasets/{name}", json={"timezone": "Europe/Berlin"}),
    ]
    assert [(answer.status_code, answer.json()["code"]) for answer in attempts] == [(409, "read_only")] * 3
    assert count(client, log, name=name).status_code == 409
    client.delete(f"/v1/datasets/{log}?force=true").raise_for_status()
    assert client.get(f"/v1/datasets/{name}").json()["code"] == "log_gone"
    assert client.delete(f"/v1/datasets/{name}").status_code == 204


def test_a_forecast_follows_a_growing_log(client):
    now = datetime.now(UTC).replace(microsecond=0)
    earlier = now - timedelta(days=1)
    log = upload(client, sessions.ended(now - timedelta(days=22), earlier))
    name = count(client, log, period_seconds=3600).json()["name"]
    tune(client, name, target="users", task={"kind": "forecast", "steps": 6})

    def forecast(**query):
        return client.get(f"/v1/models/{name}/forecast", params=query)

    old = forecast().json()["predictions"]
    assert [causes(p["reasons"]) for p in old] == [[{"code": "stale"}]] * 6
    assert old[0]["time"] == column(client, name, "time")[-1], "the period under way is not complete"
    client.post(f"/v1/datasets/{log}/rows", content=sessions.ended(earlier, now).write_csv()).raise_for_status()
    new = forecast(steps=4, peak=True, limit=30).json()
    # Early in an hour, no session that began in it has ended yet. Then the first step is the past hour.
    first, *later = new["predictions"]
    ends = datetime.fromisoformat(first["time"]) + timedelta(hours=1)
    assert first["quality"] == ("uncertain" if ends <= now else "good") or now < ends <= datetime.now(UTC)
    assert [p["quality"] for p in later] == ["good"] * 3
    assert new["peak"]["exceedance"] >= max(p["exceedance"] for p in new["predictions"])
    assert float(forecast(steps=4, peak=True, format="number", accept="uncertain").text) == pytest.approx(
        new["peak"]["value"], rel=1e-6
    )
    assert (forecast(steps=7).status_code, forecast(steps=7).json()["code"]) == (422, "too_many_steps")
    assert client.post(f"/v1/models/{name}/predict", json={"rows": []}).json()["code"] == "other_task"
    # One forecast can be far off at any time of day, so its accuracy is judged over the whole day.
    running = client.get(f"/v1/models/{name}/health").json()["running"]
    assert running["rows"] >= 15
    assert running["rmse"] < 0.6 * np.std(column(client, name))
    assert client.get(f"/v1/models/{name}/history", params={"rows": 5}).json()["rows"][0]["source"] == "replay"
    eventually(lambda: f'softgauge_model_value{{model="{name}"}}' in client.get("/metrics").text, pause=0.2)
    profiles = client.get(f"/v1/datasets/{name}/profiles", params={"column": "users"}).json()
    assert np.argmax(profiles["daily"]["means"]) in (18, 19, 20)
    assert profiles["autocorrelation"][24] > 0.7


def test_what_a_planner_asks_for(client):
    days = pl.date_range(date(2024, 1, 1), date(2024, 6, 30), eager=True)
    launches = ["2024-02-01", "2024-04-09", "2024-07-02"]
    y = np.random.default_rng(0).normal(100, 3, len(days)) + 80 * days.cast(str).is_in(launches).to_numpy()
    name = upload(client, pl.DataFrame({"time": days, "y": y}))
    tune(
        client, name, target="y", method="linear", task={"kind": "forecast", "steps": 3, "events": {"launch": launches}}
    )

    def forecast(**query):
        return client.get(f"/v1/models/{name}/forecast", params=query)

    answer = forecast(quantiles="0.05,0.5", total="sum", origin="2024-06-30T12:00").json()
    steps = answer["predictions"]
    assert [step["value"] for step in steps] == pytest.approx([100, 180, 100], abs=8)
    assert {step["quality"] for step in steps} == {"good"}
    assert steps[1]["quantiles"] == pytest.approx({"0.05": steps[1]["lower"], "0.5": steps[1]["value"]})
    assert answer["total"]["value"] == pytest.approx(sum(step["value"] for step in steps))
    mean = forecast(total="mean", format="number", accept="uncertain")
    assert float(mean.text) == pytest.approx(answer["total"]["value"] / 3, rel=1e-6)
    assert forecast(origin="2024-05-01").json()["predictions"][0]["time"] == "2024-05-02T00:00:00Z"
    assert forecast(origin="2001-01-01", peak=True, total="sum").json()["total"]["quality"] == "bad"
    for query in ({"quantiles": "1.5"}, {"quantiles": "x"}, {"total": "max"}, {"quantiles": "0.5", "format": "csv"}):
        assert forecast(**query).status_code == 422


def test_too_short_a_history_says_what_is_needed(client):
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 2), "1h", eager=True)
    name = upload(client, pl.DataFrame({"time": times, "y": np.arange(25.0) % 5}))
    job = {"model": name, "dataset": name, "target": "y", "task": {"kind": "forecast", "steps": 48}}
    refused = client.post("/v1/jobs", json=job)
    assert (refused.status_code, refused.json()["code"]) == (422, "too_short_history")
