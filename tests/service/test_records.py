"""The log, the audit record, and what expires."""

import json
from datetime import timedelta

import sqlalchemy as sa

from app.audit.tables import audit
from app.engine.retention import Retention
from app.infra.database import now
from app.jobs.tables import jobs, trials
from app.models.tables import models, prediction_log
from app.settings import Settings
from tests.harness import eventually
from tests.service.calls import tune, upload


def entries(client, subject):
    return client.get("/v1/audit", params={"subject": subject}).raise_for_status().json()["items"][::-1]


def test_a_log_line_has_the_request_and_its_caller_but_no_key(server, client):
    key = client.post("/v1/keys", json={"name": "panel"}).json()
    response = client.get(f"/v1/jobs/{key['key']}?key={key['key']}", headers={"Authorization": ""})
    request = response.headers["x-request-id"]
    line = eventually(lambda: [line for line in server.output.splitlines() if f'"{request}"' in line])[0]
    expected = {"who": "panel", "key": key["id"], "operation": "get_job", "status": 422, "code": "invalid_request"}
    assert json.loads(line).items() >= expected.items()
    assert key["key"] not in server.output + client.get("/metrics").text
    assert client.get("/v1/models", headers={"X-Request-ID": "proxy-7"}).headers["x-request-id"] == "proxy-7"
    assert client.get("/v1/models", headers={"X-Request-ID": "a b"}).headers["x-request-id"] not in ("a b", request)


def test_who_promoted_and_deleted_is_recorded_and_outlives_the_model(client):
    name, key = upload(client), client.post("/v1/keys", json={"name": "Ann", "scope": "admin"}).json()
    first, ann = tune(client, name), {"X-API-Key": key["key"]}
    tune(client, name, promote="never")
    assert client.put(f"/v1/models/{name}/live", json={"version": 9}, headers=ann).status_code == 404
    promotion = client.put(f"/v1/models/{name}/live", json={"version": 2}, headers=ann)
    client.patch(f"/v1/models/{name}", json={"limit": 15}, headers=ann)
    client.delete(f"/v1/models/{name}", headers=ann)
    client.delete(f"/v1/datasets/{name}")
    found = [entry for entry in entries(client, name) if entry["action"] != "submit_job"]
    assert [(entry["who"], entry["action"], entry["details"]) for entry in found] == [
        (f"job {first['id']}", "promote_version", {"version": 1, "previous": None}),
        ("Ann", "promote_version", {"version": 2, "previous": 1}),
        ("Ann", "configure_model", {"limit": 15}),
        ("Ann", "delete_model", {}),
        ("SOFTGAUGE_API_KEY", "delete_dataset", {}),
    ]
    assert (found[1]["key"], found[1]["request"]) == (key["id"], promotion.headers["x-request-id"])


def test_a_correction_is_recorded_and_a_feed_is_not(client):
    lab = {"X-API-Key": client.post("/v1/keys", json={"name": "lab", "scope": "write"}).json()["key"]}
    client.post("/v1/datasets?name=audited&timezone=Asia/Shanghai").raise_for_status()

    def write(time, **cells):
        rows = {"rows": [{"time": f"2024-05-01T{time}"} | cells]}
        client.post("/v1/datasets/audited/rows", json=rows, headers=lab).raise_for_status()

    for hour in (1, 2, 3):
        write(f"0{hour}:00:00Z", flow=hour)
    write("02:00:00Z", TN=91)  # Late, but new.
    assert entries(client, "audited") == []
    write("10:00:00", TN=9.1)
    client.delete("/v1/datasets/audited/rows?start=2024-05-01T03:00:00Z&columns=flow").raise_for_status()
    correction, withdrawal = entries(client, "audited")
    cell = {"row": "2024-05-01T02:00:00Z", "column": "TN", "old": 91, "value": 9.1}
    assert (correction["who"], correction["details"]) == ("lab", {"revision": 5, "cells": 1, "first_cells": [cell]})
    assert (withdrawal["action"], withdrawal["details"]["columns"]) == ("withdraw_rows", ["flow"])


def test_only_what_is_past_its_time_expires(database):
    def fill(transaction, table, *rows):
        blanks = {sa.String: "", sa.JSON: [], sa.LargeBinary: b"", sa.Integer: 0}
        blank = {c.name: value for c in table.c for kind, value in blanks.items() if isinstance(c.type, kind)}
        transaction.execute(table.insert(), [blank | row for row in rows])

    def left():
        with database.reading() as connection:
            return [
                sorted(connection.scalars(sa.select(c))) for c in (prediction_log.c.time, trials.c.job_id, audit.c.id)
            ]

    ages = {"old": now() - timedelta(days=11), "new": now() - timedelta(days=9)}
    with database.writing() as transaction:
        fill(transaction, models, {"created": now()})
        fill(transaction, prediction_log, *({"time": t, "logged": ages["old" if t else "new"]} for t in range(4500)))
        ends = ages | {"running": None}
        fill(transaction, jobs, *({"id": id, "created": ages["old"], "finished": end} for id, end in ends.items()))
        fill(transaction, trials, *({"job_id": id} for id in ends))
        fill(transaction, audit, *({"id": id, "time": time} for id, time in ages.items()))
    before = left()
    for days, expected in ((0, before), (10, [[0], ["new", "running"], ["new"]])):
        Retention(database, Settings(keep_predictions_days=days, keep_trials_days=days, keep_audit_days=days)).sweep()
        assert left() == expected
