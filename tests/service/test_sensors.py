"""Soft sensors and what follows a live dataset, over HTTP."""

import io
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.core.plants import CUT, DELAY, EVERY, FRAME, INPUTS, TRUTH
from tests.harness import eventually
from tests.service.calls import ended, predict, table, truth, tune, upload

STEP = timedelta(minutes=10)
TASK = {"kind": "sensor", "label_delay_seconds": DELAY * 600}


class Plant:
    """Its row `newest` is dated a minute ago. The sensor is tuned on the rows before CUT."""

    def __init__(self, client, newest=CUT + 100, **job):
        self.client = client
        start = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=1) - newest * STEP
        self.times = [start + row * STEP for row in range(len(FRAME))]
        self.data = pl.DataFrame({"time": self.times} | FRAME.columns).fill_nan(None)
        self.name = upload(client, self.data[:CUT])
        self.job = tune(client, self.name, task=TASK, **job)

    def time(self, row):
        return self.times[row].strftime("%Y-%m-%dT%H:%M:%SZ")

    def row(self, row, **cells):
        return {"time": self.time(row)} | {name: FRAME.columns[name][row] for name in INPUTS} | cells

    def write(self, rows):
        body = {"content": rows.write_csv()} if isinstance(rows, pl.DataFrame) else {"json": {"rows": rows}}
        self.client.post(f"/v1/datasets/{self.name}/rows", **body).raise_for_status()

    def predict(self, *rows, **query):
        return predict(self.client, self.name, rows, **query)["predictions"]

    def get(self, what, **query):
        return self.client.get(f"/v1/models/{self.name}/{what}", params=query).raise_for_status()

    def current(self, **query):
        return self.get("current", **query).json()["predictions"][0]

    def configure(self, **settings):
        return self.client.patch(f"/v1/models/{self.name}", json=settings).raise_for_status().json()


@pytest.fixture
def plant(client):
    return Plant(client)


def codes(prediction):
    return {reason["code"] for reason in prediction["reasons"]}


def test_rows_are_laid_over_the_stored_ones_and_not_kept(plant, client):
    rows = [plant.row(row, y=999) for row in range(CUT, CUT + 20)]
    found = plant.predict(*rows)
    assert [p["time"] for p in found] == [row["time"] for row in rows]
    assert [p["value"] for p in found] == pytest.approx(TRUTH[CUT : CUT + 20], abs=0.2)
    assert {p["quality"] for p in found} == {"good"}
    assert client.get(f"/v1/datasets/{plant.name}").json()["rows"] == CUT
    body = plant.data[CUT : CUT + 20].write_csv()
    as_csv = pl.read_csv(client.post(f"/v1/models/{plant.name}/predict?format=csv", content=body).content)
    assert as_csv["value"].to_list() == [p["value"] for p in found]
    assert as_csv["time"].to_list() == [p["time"] for p in found]


def test_current_is_stale_until_new_inputs_come_and_ignores_the_future(plant):
    old = plant.current()
    assert (old["time"], old["quality"], old["value"]) == (
        plant.time(CUT - 1),
        "uncertain",
        pytest.approx(TRUTH[CUT - 1], abs=0.2),
    )
    assert "stale" in codes(old)
    assert plant.get("current", format="number").status_code == 204
    plant.write(plant.data[CUT : CUT + 101])
    new = plant.current(limit=0)
    assert (new["time"], new["quality"], new["exceedance"]) == (plant.time(CUT + 100), "good", pytest.approx(1))
    assert plant.client.head(f"/v1/models/{plant.name}/current").status_code == 200
    assert float(plant.get("current", format="number").text) == pytest.approx(new["value"], rel=1e-6)
    plant.write(plant.data[CUT + 101 : CUT + 110])
    ahead = plant.current()
    assert (ahead["time"], ahead["value"], codes(ahead)) == (new["time"], pytest.approx(new["value"]), {"clock"})


def test_a_plc_gets_only_good_numbers_unless_it_accepts_others(plant):
    def number(**query):
        answer = plant.get("current", format="number", **query)
        return answer.status_code, answer.headers["Softgauge-Quality"], answer.text and float(answer.text)

    plant.write(plant.data[CUT : CUT + 100])
    plant.write([plant.row(CUT + 100, idle=-9999)])
    assert number() == (200, "good", pytest.approx(TRUTH[CUT + 100], abs=0.2))
    (remark,) = plant.current()["remarks"]
    assert (remark["code"], remark["column"], remark["time"]) == ("out_of_range", "idle", plant.time(CUT + 100))
    sample = {"column": "air", "time": plant.time(CUT + 100), "value": 0, "quality": "bad"}
    plant.client.post(f"/v1/datasets/{plant.name}/samples", json={"samples": [sample]}).raise_for_status()
    assert (number(), codes(plant.current())) == ((204, "uncertain", ""), {"bad_quality"})
    assert number(accept="uncertain") == (200, "uncertain", pytest.approx(TRUTH[CUT + 100], abs=0.6))
    plant.client.patch(f"/v1/datasets/{plant.name}", json={"running": {"column": "flow", "above": 500}})
    assert (number(accept="uncertain"), "plant_off" in codes(plant.current())) == ((204, "bad", ""), True)


def test_current_says_why_it_moved(plant):
    plant.write(plant.data[CUT : CUT + 101])
    why = plant.current(explain=True, since=plant.time(CUT + 70))
    flow = 0.3 * (FRAME.columns["flow"][CUT + 93] - FRAME.columns["flow"][CUT + 63])
    assert (why["base"], why["contributions"]["flow"]) == pytest.approx((TRUTH[CUT + 70], flow), abs=0.15)
    assert list(plant.current(explain=True)["contributions"]) == INPUTS
    path = f"/v1/models/{plant.name}/current"
    assert plant.client.get(path, params={"explain": True, "format": "csv"}).json()["code"] == "explain_needs_json"
    assert plant.client.get(path, params={"since": "2001-01-01T00:00:00Z"}).json()["code"] == "no_estimate_then"


def test_a_table_model_obeys_ranges_as_soon_as_they_are_declared(client):
    name = upload(client)
    tune(client, name, method="linear")
    free = predict(client, name)["predictions"][0]
    client.patch(f"/v1/datasets/{name}", json={"ranges": {"y": [0, free["value"]]}}).raise_for_status()
    assert predict(client, name)["predictions"][0] == free | {"upper": free["value"]}
    assert client.delete(f"/v1/datasets/{name}").json()["code"] == "in_use"
    tag = client.get(f"/v1/models/{name}").headers["ETag"]
    changes = [client.patch(f"/v1/models/{name}", json={"limit": n}, headers={"If-Match": tag}) for n in (1, 2)]
    assert [change.status_code for change in changes] == [200, 412]
    assert client.get(f"/v1/models/{name}").json()["limit"] == 1


def test_a_wild_result_is_flagged_until_it_is_corrected_withdrawn_or_confirmed(plant, client):
    def remarked():
        return [(remark["code"], remark["time"]) for remark in plant.current()["remarks"] if "column" not in remark]

    plant.write(plant.data[CUT : CUT + 101])
    plant.configure(limit=25)
    clean, row = plant.current(), CUT + 5 * EVERY
    right, span = FRAME.columns["y"][row], {"start": plant.time(row), "end": plant.time(row + 1), "columns": "y"}
    plant.write([{"time": plant.time(row), "y": 10 * right}])
    assert (remarked(), plant.current()["value"]) == (
        [("lab_disagrees", plant.time(row))],
        pytest.approx(clean["value"], abs=0.05),
    )
    assert [r["measured"] for r in plant.get("history").json()["rows"] if r["discounted"]] == [10 * right]
    client.delete(f"/v1/datasets/{plant.name}/rows", params=span).raise_for_status()
    assert remarked() == []
    client.post(f"/v1/datasets/{plant.name}/rows/restore", params=span).raise_for_status()
    assert remarked() == [("lab_disagrees", plant.time(row))]
    assert plant.configure(confirmed=[plant.time(row)])["limit"] == 25
    assert remarked() == []
    plant.write([{"time": plant.time(row), "y": right}])
    assert plant.current()["value"] == pytest.approx(clean["value"], abs=1e-3)


def test_a_restart_changes_no_answer(installation):
    first = installation.serve(workers=1)
    plant = Plant(first.client, method="svr")
    for start in range(CUT, CUT + 100, 10):
        plant.write(plant.data[start : start + 10])
        before = plant.current()
    first.stop()
    plant.client = installation.serve().client
    assert plant.current() == before | {
        name: pytest.approx(before[name], rel=1e-9) for name in ("value", "lower", "upper")
    }


def test_recorded_rows_are_stored_and_their_answers_logged(plant, client):
    found = plant.predict(*map(plant.row, range(CUT, CUT + 14)), record=True)
    plant.write([{"time": plant.time(CUT + EVERY), "y": 11.5}])
    assert client.get(f"/v1/datasets/{plant.name}").json()["rows"] == CUT + 14
    rows = plant.get("history", start=plant.time(CUT - EVERY)).json()["rows"]
    assert [row["source"] for row in rows] == ["replay"] + ["log"] * 14
    assert [(row["time"], row["value"]) for row in rows[1:]] == [(p["time"], p["value"]) for p in found]
    assert [row["measured"] for row in rows[1:] if row["measured"]] == [11.5]
    as_csv = pl.read_csv(io.BytesIO(plant.get("history", start=plant.time(CUT - EVERY), format="csv").content))
    assert as_csv["upper"].to_list() == [row["upper"] for row in rows]


def test_recording_needs_a_write_key(plant, client):
    key = client.post("/v1/keys", json={"name": plant.name, "scope": "read"}).json()["key"]
    refused = client.post(f"/v1/models/{plant.name}/predict?record=true", json={"rows": []}, headers={"X-API-Key": key})
    assert (refused.status_code, refused.json()["code"]) == (403, "insufficient_scope")


def test_history_gives_the_versions_scores_and_a_trend(plant):
    plant.write(plant.data[CUT : CUT + 101])
    tested = [r for r in plant.get("history", end=plant.time(CUT)).json()["rows"] if r["value"] is not None]
    rmse = np.sqrt(np.mean([(row["value"] - row["measured"]) ** 2 for row in tested]))
    assert rmse == pytest.approx(plant.get("versions/1").json()["scores"]["rmse"])
    trend = plant.get("history", start=plant.time(CUT), trend=500).json()["rows"]
    assert [row["value"] for row in trend] == pytest.approx(TRUTH[CUT : CUT + 101], abs=0.2)


def test_a_renamed_tag_in_a_new_unit_predicts_the_same(plant, client):
    expected = plant.predict(plant.row(CUT))[0]["value"]
    changes = {"aliases": {"AIR_NEW": "air"}, "conversions": {"air": [{"start": plant.time(CUT), "scale": 0.001}]}}
    client.patch(f"/v1/datasets/{plant.name}", json=changes).raise_for_status()
    row = plant.row(CUT)
    row["AIR_NEW"] = 1000 * row.pop("air")
    assert plant.predict(row)[0]["value"] == pytest.approx(expected)


def test_metrics_hold_the_present_answer_and_the_health(plant, client):
    plant.write(plant.data[CUT : CUT + 101])
    plant.configure(limit=10)
    health = plant.get("health").json()

    def gauges():
        samples = (s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples)
        own = {s.name.removeprefix("softgauge_model_"): s.value for s in samples if s.labels.get("model") == plant.name}
        return own.get("limit") == 10 and own.get("running_rmse") == health["running"]["rmse"] and own

    found = eventually(gauges, seconds=120, pause=0.2)
    current = plant.current()
    assert [found[name] for name in ("value", "lower", "upper", "exceedance")] == [
        current[name] for name in ("value", "lower", "upper", "exceedance")
    ]
    assert found["quality"] == 192
    assert (health["running"]["rows"], health["drifted"]) == (9, False)


def test_retraining_on_request_and_on_a_schedule(plant, client):
    job = ended(client, client.post(f"/v1/models/{plant.name}/retrain").json())
    assert (job["version"], job["promoted"], job["recipe"]) == (2, False, plant.job["recipe"])
    plant.configure(retrain={"every_seconds": 1})
    plant.write(plant.data[CUT : CUT + 100])
    eventually(lambda: client.get(f"/v1/models/{plant.name}").json()["latest"] == 3)
    time.sleep(7)
    assert len(client.get("/v1/jobs", params={"model": plant.name}).json()["items"]) == 3, "no new rows, no new job"


def test_retraining_on_drift_promotes_what_beats_the_live_version(client):
    plant = Plant(client, newest=len(FRAME) - 1)
    plant.configure(retrain={"on_drift": True, "pause_seconds": 1})
    # The pipe is shortened: flow now acts at once.
    later = plant.data[CUT:].with_columns(y=pl.col("y") + 0.3 * (pl.col("flow") - pl.col("flow").shift(7)))
    plant.write(later)
    eventually(lambda: client.get(f"/v1/models/{plant.name}").json()["latest"] >= 2)
    job = client.get("/v1/jobs", params={"model": plant.name}).json()["items"][0]
    assert "test rows that neither search saw" in job["notes"][0]


def test_clear_refusals(plant, client):
    bad_time = client.post(f"/v1/models/{plant.name}/predict", json={"rows": [{"time": "soon"}]})
    assert (bad_time.status_code, bad_time.json()["code"]) == (422, "bad_time")
    assert plant.predict() == []
    assert client.get(f"/v1/models/{tune(client, upload(client))['model']}/current").json()["code"] == "other_task"
    client.delete(f"/v1/datasets/{plant.name}?force=true").raise_for_status()
    assert client.get(f"/v1/models/{plant.name}/current").json()["code"] == "dataset_gone"


def test_a_case_base_retains_a_new_case_at_once(client):
    name = upload(client)
    tune(client, name, method="cbr")
    client.post(f"/v1/datasets/{name}/rows", json={"rows": [{"a": 0.5, "b": -0.5, "y": 99}]}).raise_for_status()
    (found,) = predict(client, name, explain=True)["predictions"]
    assert (found["value"], found["similar"][0]["row"]) == (pytest.approx(99, abs=0.01), {"a": 0.5, "b": -0.5, "y": 99})


def test_a_table_has_a_saved_limit_a_history_and_a_health(client):
    name = upload(client)
    tune(client, name, method="gpr")
    client.patch(f"/v1/models/{name}", json={"limit": truth(0.5, -0.5)}).raise_for_status()
    assert 0.1 < predict(client, name)["predictions"][0]["exceedance"] < 0.9
    assert len(client.get(f"/v1/models/{name}/history").json()["rows"]) == 60
    assert client.get(f"/v1/models/{name}/health").json()["running"] is None
    client.post(f"/v1/datasets/{name}/rows", content=table(30, seed=1).with_columns(pl.col("y") + 1).write_csv())
    health = client.get(f"/v1/models/{name}/health").json()
    assert (health["running"]["mbe"], health["drifted"]) == (pytest.approx(-1, abs=0.1), True)
