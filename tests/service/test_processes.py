"""Kills, freezes and restarts, on servers that each test starts for itself."""

import http.client
import json
import os
import re
import signal
import subprocess
import time
from contextlib import closing
from functools import partial

import httpx
from prometheus_client.parser import text_string_to_metric_families

from app.infra.database import Database
from tests.harness import ADMIN_KEY, eventually, require
from tests.service.calls import LONG, ended, once, predict, state, submit, table, trials, tune, upload

RESUMABLE = {"method": "grnn", "optimizer": "ngo", "search": {"population": 20, "iterations": 400}}


def started(process, role):
    """The ids of the children that the process has started for a role, in order."""
    return [int(pid) for pid in re.findall(rf"{role}-\d+ runs as process (\d+)", process.output)]


def is_running(pid):
    status = subprocess.run([require("ps"), "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return status.strip()[:1] not in ("", "Z")


def test_a_killed_job_resumes_to_the_result_of_an_undisturbed_one(installation):
    server = installation.serve(workers=1)
    client = server.client
    name = upload(client, table(1500))
    job = submit(client, name, **RESUMABLE)
    seen = once(client, job, lambda job: job["evaluations"])
    os.kill(started(server, "worker")[0], signal.SIGKILL)
    resumed = ended(client, job)
    assert (resumed["status"], resumed["attempt"], resumed["version"]) == ("succeeded", 2, 1)
    assert resumed["seconds"] > seen["seconds"]

    undisturbed = tune(client, name, **RESUMABLE)
    assert undisturbed["version"] == 2
    assert trials(client, resumed) == trials(client, undisturbed)
    assert predict(client, name, version=1)["predictions"] == predict(client, name, version=2)["predictions"]


def test_a_job_that_keeps_killing_its_worker_fails_with_the_reason(installation):
    server = installation.serve(workers=1)
    job = submit(server.client, upload(server.client), **LONG)
    for attempt in (1, 2, 3):
        once(
            server.client,
            job,
            lambda job, attempt=attempt: (job["status"], job["attempt"]) == ("running", attempt),
        )
        os.kill(started(server, "worker")[-1], signal.SIGKILL)
    failed = ended(server.client, job)
    assert failed["status"] == "failed"
    assert "3 times" in failed["error"]


def test_a_worker_frozen_in_mid_write_is_replaced(installation):
    server = installation.serve(workers=1, worker_timeout_seconds=3)
    client, name = server.client, upload(server.client)
    job = submit(client, name, **LONG, budget_seconds=3)
    once(client, job, lambda job: job["evaluations"])
    # It waits for this lock when it is frozen. Postgres then hands the lock to it.
    with closing(Database(installation.database_url)) as database, database.writing() as transaction:
        transaction.exec_driver_sql("UPDATE jobs SET heartbeat = heartbeat + 1")
        time.sleep(0.3)
        os.kill(started(server, "worker")[0], signal.SIGSTOP)
    assert ended(client, job)["version"] == 1
    assert not is_running(started(server, "worker")[0])
    assert tune(client, name)["version"] == 2


def test_a_restart_loses_nothing_and_leaves_no_process_behind(installation):
    server = installation.serve(workers=1)
    name = upload(server.client)
    tune(server.client, name, method="svr")
    before, job = predict(server.client, name), submit(server.client, name, **LONG)
    for attempt, how in enumerate((signal.SIGTERM, signal.SIGKILL), start=1):
        running = once(server.client, job, lambda job, n=attempt: job["attempt"] == n and job["status"] == "running")
        (worker,) = started(server, "worker")
        assert server.stop(how) == (0 if how == signal.SIGTERM else -how)
        eventually(lambda worker=worker: not is_running(worker))
        server = installation.serve(workers=1, worker_timeout_seconds=3)
        assert predict(server.client, name) == before
    once(server.client, job, lambda job: job["evaluations"] > running["evaluations"] and job["attempt"] > 2)
    assert state(server.client, job)["status"] == "running"


def test_a_request_under_way_outlasts_sigterm(installation):
    server = installation.serve()
    name = upload(server.client)
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        body = b'{"rows": [{"a": 1}]}'
        headers = {"X-API-Key": ADMIN_KEY, "Expect": "100-continue", "Content-Length": len(body)}
        connection.request("POST", f"/v1/datasets/{name}/rows", headers=headers)
        assert b"Continue" in connection.sock.recv(100)
        server.terminate()
        time.sleep(0.5)
        connection.send(body)
        assert json.load(connection.getresponse())["written"] == 1
    assert server.wait() == 0


def test_two_services_on_one_database_follow_each_other(installation):
    first, second = installation.serve(workers=1).client, installation.serve().client
    name = upload(first)
    tune(first, name)
    assert predict(second, name)["version"] == 1
    job = tune(first, name, promote="always")
    assert state(second, job)["version"] == predict(second, name)["version"] == 2
    first.put(f"/v1/models/{name}/live", json={"version": 1})
    eventually(lambda: predict(second, name)["version"] == 1)


def test_api_processes_share_the_port_and_the_metrics(installation):
    server = installation.serve("--processes", "2")
    (other,) = started(server, "api")

    def call(path):
        return httpx.get(server.url + path, auth=("", ADMIN_KEY), timeout=120, trust_env=False)

    # Each is held in turn, so that the other has to answer.
    for held in (server.pid, other):
        os.kill(held, signal.SIGSTOP)
        try:
            assert [call("/v1/models/none").status_code for _ in range(3)] == [404] * 3
        finally:
            os.kill(held, signal.SIGCONT)
    counts = [
        sample.value
        for family in text_string_to_metric_families(call("/metrics").text)
        for sample in family.samples
        if sample.name == "softgauge_request_seconds_count"
        and sample.labels == {"operation": "get_model", "status": "404"}
    ]
    assert counts == [6]


def test_a_port_in_use_is_named(installation, server):
    result = installation.run("serve", "--port", server.url.rpartition(":")[2])
    assert result.returncode == 1
    assert "--port" in result.stderr


def plant_is_read(client):
    connector = client.get("/v1/connectors/demo-plc").json()
    return connector.get("state") == "connected" and {tag["quality"] for tag in connector["tags"].values()} == {"good"}


def test_the_demo_prints_a_request_that_works_also_after_a_restart(installation):
    for _ in range(2):
        server = installation.serve("--demo", workers=1, engine=True, api_key="")
        line = server.wait_for(r"curl .*/predict.*\n|job is failed|Traceback")[0]
        assert line.startswith("curl"), server.output
        answer = subprocess.run(line, shell=True, capture_output=True, env=os.environ | {"no_proxy": "*"}).stdout
        assert b'"version":1' in answer
        assert b'"quality":"good"' in answer
        server.client.headers["Authorization"] = f"Bearer {(installation.home / 'admin.key').read_text().strip()}"
        eventually(partial(plant_is_read, server.client), pause=0.2)
        assert "The permit nitrogen" in server.wait_for(r"An alert was raised.*|Ctrl-C|Traceback")[0]
        server.stop()
