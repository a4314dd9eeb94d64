import json
from itertools import accumulate

import polars as pl
import pytest

from tests.service.calls import LONG, ended, once, predict, state, submit, table, trials, tune, upload

SHORT = {"method": "grnn", "optimizer": "ngo", "search": {"population": 10, "iterations": 60}}


def test_a_job_makes_a_live_version_that_beats_the_baselines(client):
    name = upload(client)
    job = tune(client, name, method="gpr")
    assert (job["progress"], job["version"], job["promoted"], job["error"]) == (1, 1, True, None)
    assert job["recipe"]["features"] == ["a", "b"]
    version = client.get(f"/v1/models/{name}/versions/1").json()
    assert (version["method"], version["job"]) == ("gpr", job["id"])
    assert version["scores"]["rmse"] < 0.15 < version["baselines"]["linear"]["rmse"]
    assert client.get(f"/v1/models/{name}/versions").json()["items"] == [version]
    assert client.get("/v1/jobs", params={"model": name, "status": "succeeded"}).json()["items"] == [job]


def test_trials_give_the_convergence_curve_and_follow_the_seed(client):
    name = upload(client)
    job = tune(client, name, **SHORT)
    found = trials(client, job)
    assert [trial["number"] for trial in found] == list(range(job["evaluations"]))
    assert job["evaluations"] == 10 * (1 + 2 * 60)
    losses = [float("inf") if trial["loss"] is None else trial["loss"] for trial in found]
    assert [trial["best"] for trial in found] == list(accumulate(losses, min))
    assert trials(client, tune(client, name, **SHORT)) == found
    assert trials(client, tune(client, name, **SHORT, seed=1)) != found


def test_events_follow_a_job_to_its_end(client):
    job = submit(client, upload(client), **LONG, budget_seconds=1)
    response = client.get(f"/v1/jobs/{job['id']}/events")
    events = [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]
    assert response.headers["content-type"].startswith("text/event-stream")
    assert "running" in [event["status"] for event in events]
    assert [event["progress"] for event in events] == sorted(event["progress"] for event in events)
    assert events[-1] == state(client, job)
    assert client.get("/v1/jobs/none/events").status_code == 404


def test_the_budget_ends_a_job_with_its_best_so_far(client):
    job = tune(client, upload(client), **LONG, budget_seconds=0.5)
    assert 0 < job["evaluations"] < 2_000_000
    assert any("budget" in note for note in job["notes"])


def test_cancelling_frees_the_worker_and_makes_no_version(client):
    name = upload(client)
    running, queued = submit(client, name, **LONG), submit(client, name, **LONG)
    once(client, running, lambda job: job["evaluations"])
    other_target = client.post("/v1/jobs", json={"model": name, "dataset": name, "target": "a"})
    assert other_target.status_code == 409
    for job in (queued, running, running):
        assert client.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    assert client.get(f"/v1/models/{name}").status_code == 404
    after = tune(client, name)
    assert after["version"] == 1
    assert state(client, queued)["evaluations"] == 0
    assert len(trials(client, running)) == state(client, running)["evaluations"]
    assert client.post(f"/v1/jobs/{after['id']}/cancel").json()["code"] == "job_ended"


def test_a_job_pins_its_dataset(client):
    name, deleted = upload(client), upload(client)
    blocker = submit(client, name, **LONG)
    job, orphan = submit(client, name), submit(client, deleted)
    client.post(f"/v1/datasets/{name}/rows", content=table(100, seed=1).write_csv()).raise_for_status()
    client.delete(f"/v1/datasets/{deleted}").raise_for_status()
    client.post(f"/v1/datasets?name={deleted}", content=table().write_csv()).raise_for_status()
    client.post(f"/v1/jobs/{blocker['id']}/cancel")
    assert ended(client, job)["version"] == 1
    assert client.get(f"/v1/models/{name}/versions/1").json()["training_rows"] == 240
    assert ended(client, orphan)["status"] == "failed"
    assert f"'{deleted}' was deleted" in state(client, orphan)["error"]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"dataset": "absent"}, 404, "absent"),
        ({"target": "absent"}, 422, "absent"),
        ({"target": "flat"}, 422, "constant"),
        ({"target": "word"}, 422, "text"),
        ({"method": "svr", "optimizer": "lbfgs"}, 422, "lbfgs"),
        ({"budget_seconds": float("nan")}, 422, "budget_seconds"),
        ({"model": "a/b"}, 422, "model"),
        ({"budget": 3}, 422, "budget"),
    ],
)
def test_a_faulty_job_is_refused_at_submission(client, fields, status, cause):
    name = upload(client, table().with_columns(flat=1.0, word=pl.lit("x")))
    response = client.post("/v1/jobs", content=json.dumps({"model": name, "dataset": name, "target": "y"} | fields))
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert client.get("/v1/jobs", params={"model": name}).json()["items"] == []


def test_promotion_rollback_and_deletion(client):
    name = upload(client)
    assert tune(client, name, promote="never")["promoted"]
    first = predict(client, name)
    assert not tune(client, name, method="gpr", promote="never")["promoted"]
    assert tune(client, name, method="gpr")["promoted"]
    assert not tune(client, name)["promoted"]
    assert predict(client, name)["version"] == 3
    assert predict(client, name, version=1) == first
    assert tune(client, name, promote="always")["promoted"]

    assert client.put(f"/v1/models/{name}/live", json={"version": 1}).json()["live"] == 1
    assert predict(client, name) == first
    assert client.put(f"/v1/models/{name}/live", json={"version": 6}).json()["code"] == "unknown_version"
    assert client.post("/v1/jobs", json={"model": name, "dataset": name, "target": "a"}).status_code == 409

    assert client.delete(f"/v1/models/{name}").status_code == 204
    assert client.post(f"/v1/models/{name}/predict", json={"rows": [{}]}).json()["code"] == "unknown_model"
    assert tune(client, name, method="gpr")["version"] == 1
    assert predict(client, name, version=1) != first


def test_a_version_meets_the_one_that_is_live_when_its_job_ends(client):
    name = upload(client)
    tune(client, name)
    tune(client, name, method="gpr", promote="never")
    job = submit(client, name, **LONG, budget_seconds=3)
    once(client, job, lambda job: job["evaluations"])
    client.put(f"/v1/models/{name}/live", json={"version": 2})
    assert (ended(client, job)["version"], predict(client, name)["version"]) == (3, 2)


def test_a_model_that_is_deleted_during_its_job_stays_deleted_and_old_jobs_keep_their_scores(client):
    name = upload(client)
    first = tune(client, name)
    running, queued = submit(client, name, **LONG, budget_seconds=30), submit(client, name)
    once(client, running, lambda job: job["evaluations"])
    client.delete(f"/v1/models/{name}").raise_for_status()
    for job in (running, queued):
        assert (state(client, job)["status"], state(client, job)["notes"]) == ("cancelled", ["Its model was deleted."])
    later = tune(client, name, method="gpr")
    assert (later["version"], state(client, first)) == (1, first)
    assert later["result"]["scores"] == client.get(f"/v1/models/{name}/versions/1").json()["scores"]
    assert first["result"]["scores"]["rmse"] > 5 * later["result"]["scores"]["rmse"]


def test_only_a_preset_with_its_own_settings_is_the_published_system(client):
    name, presets = upload(client), client.get("/v1/presets").json()
    request = {"model": name, "dataset": name, "target": "y", "preset": "hloa-irbf"}
    recipe = client.post("/v1/jobs/check", json=request).json()
    assert recipe == recipe | presets["hloa-irbf"] | {"features": ["a", "b"], "method": "rbf"}
    assert client.get("/v1/jobs", params={"model": name}).json()["items"] == []
    assert tune(client, name, preset="hloa-irbf", method=None)["published_system"] == "hloa-irbf"
    assert tune(client, name, preset="hloa-irbf", method="linear")["published_system"] is None
