"""Fleets, through the API of a running service."""

import io
import os
import signal
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.harness import eventually
from tests.service.calls import LONG, ended, outputs, sites, submit, upload

FORECAST = {"task": {"kind": "forecast", "steps": 6}, "budget_seconds": 2}


def start(client, name, **fields):
    response = client.post("/v1/fleets", json={"name": name, "dataset": name} | fields)
    assert response.status_code == 202, response.text
    return response.json()


def of_tables(client, name, **fields):
    return start(client, name, **{"targets": ["y-*"], "features": ["a", "b"], "method": "linear"} | fields)


def look(client, name, **options):
    return client.get(f"/v1/fleets/{name}", params=options).raise_for_status().json()


def done(client, name):
    return eventually(lambda: (fleet := look(client, name, wait=60))["finished"] and fleet, seconds=280)


def by_target(fleet, field):
    return {member["target"]: member[field] for member in fleet["members"]}


def forecast(client, name, **options):
    return client.get(f"/v1/fleets/{name}/forecast", params=options).raise_for_status().json()


@pytest.fixture(scope="module")
def visits(client):
    """A fleet of three sites, their total, and a site that cannot be forecast."""
    data = sites().with_columns(pl.sum_horizontal("^site-.*$").alias("all"), pl.lit(7.0).alias("site-shut"), other=1)
    name = upload(client, data)
    started = start(client, name, targets=["site-*", "all"], **FORECAST)
    assert (started["status"], started["progress"], started["counts"]["queued"]) == ("queued", 0, 5)
    return done(client, name)


def test_each_member_is_an_ordinary_model_and_a_bad_series_fails_alone(client, visits):
    name = visits["name"]
    assert (visits["status"], visits["progress"], visits["error"]) == ("succeeded", 1, None)
    assert (visits["counts"]["succeeded"], visits["counts"]["failed"]) == (4, 1)
    assert by_target(visits, "model") == {t: f"{name}.{t}" for t in ("site-0", "site-1", "site-2", "all")} | {
        "site-shut": None
    }
    assert "constant" in by_target(visits, "error")["site-shut"]
    model = client.get(f"/v1/models/{name}.site-1").json()
    assert (model["fleet"], model["target"], model["task"]) == (name, "site-1", "forecast")
    version = client.get(f"/v1/models/{name}.site-1/versions/1").json()
    assert by_target(visits, "rmse")["site-1"] == version["scores"]["rmse"] < 4
    assert name in [fleet["name"] for fleet in client.get("/v1/fleets").json()["items"]]
    assert client.get("/v1/jobs", params={"model": name}).json()["items"] == []


def test_a_fleet_answers_as_its_models_do(client, visits):
    name, options = visits["name"], {"steps": 3, "level": 0.8, "limit": 100, "quantiles": "0.1,0.9", "peak": True}
    answer = forecast(client, name, reconcile=False, **options)
    assert answer["members"] == {
        target: client.get(f"/v1/models/{model}/forecast", params=options).json()
        for target, model in by_target(visits, "model").items()
        if model
    }
    assert list(answer["errors"]) == ["site-shut"]
    assert list(forecast(client, name, target=["site-?", "nothing*"])["members"]) == ["site-0", "site-1", "site-2"]

    text = client.get(f"/v1/fleets/{name}/forecast", params={"format": "csv", "steps": 3, "reconcile": False}).text
    rows = pl.read_csv(io.StringIO(text))
    assert rows.filter(target="all")["value"].to_list() == [p["value"] for p in answer["members"]["all"]["predictions"]]
    assert rows.filter(target="site-shut")["quality"].to_list() == ["bad"]


def steps_of(answer, field="value"):
    return {target: np.array([p[field] for p in own["predictions"]]) for target, own in answer["members"].items()}


def gap(values):
    return np.abs(values["all"] - sum(values[f"site-{k}"] for k in range(3))).max()


@pytest.mark.parametrize("hours_ago", [0, 30])
def test_parts_add_up_to_their_total(client, visits, hours_ago):
    name, options = visits["name"], {"total": "sum", "quantiles": "0.05"}
    options |= {"origin": (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()} if hours_ago else {}
    assert visits["totals"] == {"all": ["site-0", "site-1", "site-2"]}
    own, moved = forecast(client, name, reconcile=False, **options), forecast(client, name, **options)
    assert gap(steps_of(moved)) < 1e-9 < 1e-3 < gap(steps_of(own))
    assert gap({target: answer["total"]["value"] for target, answer in moved["members"].items()}) < 1e-9
    for target, values in steps_of(moved).items():
        shift = values - steps_of(own)[target]
        assert steps_of(moved, "lower")[target] == pytest.approx(steps_of(own, "lower")[target] + shift)
        assert (steps_of(moved, "quality")[target] == steps_of(own, "quality")[target]).all()
    assert forecast(client, name, target="site-1", **options)["members"] == {"site-1": moved["members"]["site-1"]}


def test_a_total_that_the_data_does_not_bear_out_is_not_enforced(client):
    name = upload(client, sites())
    start(client, name, targets=["site-0", "site-1"], totals={"site-2": ["site-*"]}, **FORECAST)
    assert done(client, name)["totals"] == {"site-2": ["site-0", "site-1"]}
    answer = forecast(client, name)
    np.testing.assert_equal(steps_of(answer), steps_of(forecast(client, name, reconcile=False)))
    assert "newest rows miss it" in answer["members"]["site-2"]["predictions"][0]["remarks"][-1]["detail"]
    longer = {"kind": "forecast", "steps": 6, "period_seconds": 7200}
    ended(client, submit(client, name, model=f"{name}.site-2", target="site-2", task=longer, promote="always"))
    assert "another length" in forecast(client, name)["members"]["site-2"]["predictions"][0]["remarks"][-1]["detail"]


def test_a_new_column_joins_once_it_has_enough_rows_and_is_tuned_again_as_it_grows(client):
    name, later = upload(client, outputs(2).with_row_index("row")), outputs(3).with_row_index("row")
    client.patch(f"/v1/datasets/{name}", json={"key_column": "row"}).raise_for_status()
    of_tables(client, name)
    done(client, name)
    client.delete(f"/v1/models/{name}.y-1").raise_for_status()

    def after(rows, field, expected):
        client.post(f"/v1/datasets/{name}/rows", content=rows.write_csv()).raise_for_status()
        eventually(lambda: by_target(look(client, name), field).get("y-2") == expected, pause=0.1)

    after(later.head(3).with_columns(unrelated=1.0), "status", "failed")
    after(later.slice(3, 20), "version", 1)
    after(later.slice(23), "version", 2)
    assert by_target(done(client, name), "version") == {"y-0": 1, "y-1": None, "y-2": 2}
    assert client.get(f"/v1/models/{name}.y-2").json()["live"] == 2


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        ("current", "other_task"),
        ("forecast?steps=7", "too_many_steps"),
        ("forecast?format=number", "needs_json"),
        ("forecast?target=absent", "no_targets"),
    ],
)
def test_a_question_that_no_member_can_answer_is_refused(client, visits, request_, code):
    assert client.get(f"/v1/fleets/{visits['name']}/{request_}").json()["code"] == code


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"dataset": "absent"}, 404, "absent"),
        ({"targets": ["site-0", "site_1"]}, 422, "Did you mean 'site-1'"),
        ({"targets": ["shop-*"]}, 422, "matches no"),
        ({"targets": ["site-shut"]}, 422, "constant"),
        ({"features": ["absent"]}, 422, "absent"),
        ({"totals": {"all": ["other"]}}, 422, "no member"),
        ({"totals": {"all": ["site-0"], "site-0": ["all"]}}, 422, "itself"),
        ({"totals": {"all": ["shop-*"]}}, 422, "with parts"),
        ({"totals": {"all": ["site-*"]}, "task": {"kind": "sensor"}}, 422, "Only forecasts"),
    ],
)
def test_a_faulty_fleet_is_refused_at_submission(client, visits, fields, status, cause):
    request = {"name": "faulty", "dataset": visits["name"], "targets": ["site-*"], **FORECAST}
    response = client.post("/v1/fleets", json=request | fields)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert client.get("/v1/fleets/faulty").status_code == 404


def test_tuning_again_deleting_a_member_and_deleting_the_fleet(client):
    name = upload(client, outputs(3))
    of_tables(client, name, promote="always")
    done(client, name)
    client.delete(f"/v1/models/{name}.y-1").raise_for_status()
    assert "deleted" in by_target(look(client, name), "error")["y-1"]

    assert client.post(f"/v1/fleets/{name}/retrain").status_code == 202
    again = done(client, name)
    assert again["promote"] == "always"
    assert by_target(again, "version") == {"y-0": 2, "y-1": 1, "y-2": 2}
    assert by_target(again, "promoted") == {"y-0": False, "y-1": True, "y-2": False}
    assert client.post(f"/v1/fleets/{name}/cancel").json()["code"] == "fleet_ended"

    of_tables(client, name, targets=["y-0", "y-1"], method="gpr")
    assert by_target(done(client, name), "promoted") == {"y-0": True, "y-1": True}
    assert name in client.delete(f"/v1/datasets/{name}").json()["detail"]
    assert client.delete(f"/v1/fleets/{name}").status_code == 204
    assert client.get(f"/v1/models/{name}.y-0").status_code == 404
    assert client.get(f"/v1/models/{name}.y-2").json()["fleet"] is None


def test_a_member_takes_no_name_that_another_model_has(client):
    name = upload(
        client, outputs(1).with_columns(pl.col("y-0").alias(t) for t in ("y-流量", "y-温度", "y-" + "x" * 90))
    )
    mine = ended(client, submit(client, name, model=f"{name}.y-0", target="y-0"))
    of_tables(client, name)
    models = by_target(done(client, name), "model")
    assert len({*models.values(), mine["model"]} - {None}) == 5
    assert client.delete(f"/v1/fleets/{name}?keep_models=true").status_code == 204
    for target, model in models.items():
        kept = client.get(f"/v1/models/{model}").json()
        assert (kept["target"], kept["fleet"]) == (target, None)


def test_a_single_job_passes_a_fleet_and_cancelling_keeps_what_is_done(client):
    name = upload(client, outputs(40))
    of_tables(client, name, **LONG, budget_seconds=0.5)
    eventually(lambda: look(client, name, members=False)["counts"]["succeeded"])
    assert client.post(f"/v1/fleets/{name}/retrain").json()["code"] == "fleet_busy"
    assert ended(client, submit(client, name, target="y-0", features=["a"]))["status"] == "succeeded"
    fleet = client.post(f"/v1/fleets/{name}/cancel").json()
    assert fleet["status"] == "cancelled"
    assert fleet["counts"]["cancelled"] > 20
    ended(client, submit(client, name, target="y-0", features=["a"]))
    assert look(client, name)["members"] == fleet["members"]
    assert all((member["status"] == "succeeded") == bool(member["model"]) for member in fleet["members"])


def test_a_fleet_survives_a_killed_worker_and_goes_on_with_another_host(installation):
    server = installation.serve(workers=1)
    client, name = server.client, upload(server.client, outputs(8))
    of_tables(client, name, **LONG, budget_seconds=0.5)
    eventually(lambda: (counts := look(client, name)["counts"])["succeeded"] and counts["running"])
    os.kill(*server.children("worker"), signal.SIGKILL)
    installation.start("worker", "--workers", "1")
    fleet = done(client, name)
    assert [(member["status"], member["version"]) for member in fleet["members"]] == [("succeeded", 1)] * 8
    assert [model["latest"] for model in client.get("/v1/models").json()["items"]] == [1] * 8


def test_a_fleet_of_sensors_shares_its_race_and_answers_as_its_models_do(client):
    rng, plant = np.random.default_rng(0), sites(2, hours=240)
    a, b, sampled = pl.col("site-0") / 20, pl.col("site-1") / 20, pl.int_range(240) % 3 == 0
    labs = {f"lab-{k}": pl.when(sampled).then(a + k * b + pl.lit(rng.normal(0, 0.05, 240))) for k in range(8)}
    name = upload(client, plant.with_columns(**labs))
    start(client, name, targets=["lab-*"], search={"population": 4, "iterations": 3}, task={"kind": "sensor"})
    fleet = done(client, name)
    assert (fleet["notes"], max(by_target(fleet, "rmse").values()) < 0.15) == ([], True)
    version = client.get(f"/v1/models/{name}.lab-5/versions/1").json()
    assert version["recipe"]["features"] == ["site-0", "site-1"]
    assert {entrant["round"] for entrant in version["leaderboard"]} == {"final"}
    client.patch(f"/v1/models/{name}.lab-5", json={"lower_limit": 100}).raise_for_status()
    answer = client.get(f"/v1/fleets/{name}/current?explain=true").json()
    assert answer["members"] == {t: client.get(f"/v1/models/{name}.{t}/current?explain=true").json() for t in labs}
    assert answer["members"]["lab-5"]["predictions"][0]["exceedance"] > 0.99
