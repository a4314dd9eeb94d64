"""Schemathesis's hook. A made-up name only ever gets a 404, so most are swapped for names that exist.

Each operation's first request is made a plain, valid one, so that its success is always checked against the schema.
"""

import os
import re
from functools import cache
from random import Random

import httpx
import polars as pl
import schemathesis

from tests.callers.plant import HOUR, log
from tests.harness import ADMIN_KEY, eventually
from tests.service.calls import tune

TASKS = ("table", "sensor", "forecast")
SESSIONS = {"start": "login", "end": "logout"}
SUITED = {"current": "sensor", "input": "sensor", "forecast": "forecast", "concurrency": "sessions"}
COLUMNS = ("flow", "oxygen", "TN", "time")


def connector(name, url=None):
    """No made-up URL may ever be called, so every connector gets that of the test's own server."""
    return {"name": name, "kind": "opcua", "url": url or os.environ["PLANT_URL"], "security": "none"}


def channel(name, base_url):
    """No made-up URL may ever be called, so every channel leads back to the service under test."""
    return {"name": name, "url": f"{str(base_url).rstrip('/')}/health/live"}


def alert(name):
    return {"name": name, "model": "intact", "when": "limit"}


def fleet(name):
    return {"name": name, "dataset": "intact", "targets": ["TN"], "method": "linear"}


def make_targets(client, plant_url):
    """A dataset and a model named after each kind of task, a session log, and a spare pair to delete."""

    def post(path, **request):
        client.post(f"/v1/datasets{path}", **request).raise_for_status()

    login = pl.from_epoch("time")
    sessions = log().select(login=login, logout=login + pl.duration(seconds=pl.col("flow").cast(int) * 20))
    datasets = {"table": log().drop("time"), "spare": log().drop("time"), "sensor": log(), "sessions": sessions}
    datasets["intact"] = log()
    for name, rows in datasets.items():
        post(f"?name={name}", content=rows.write_csv())
    post("/sessions/concurrency", json={"name": "forecast", "period_seconds": HOUR} | SESSIONS)
    for name in ("table", "sensor", "spare", "intact"):
        tune(client, name, target="TN")
    for name in ("intact", "spare"):
        client.post("/v1/connectors", json=connector(name, plant_url)).raise_for_status()
        client.post("/v1/channels", json=channel(name, client.base_url)).raise_for_status()
        client.post("/v1/alerts", json=alert(name)).raise_for_status()
    client.patch("/v1/models/intact", json={"limit": 0}).raise_for_status()
    eventually(lambda: client.get("/v1/events").json()["items"])
    tune(client, "forecast", target="users", task={"kind": "forecast", "steps": 3})
    ahead = {"method": "auto", "targets": ["flow", "oxygen"], "task": {"kind": "forecast", "steps": 3}}
    for request in (fleet("intact"), fleet("spare"), fleet("forecast") | ahead):
        client.post("/v1/fleets", json=request).raise_for_status()
    eventually(lambda: all(each["finished"] for each in client.get("/v1/fleets").json()["items"]))


@cache
def finished_jobs(url):
    answer = httpx.get(f"{url}/v1/jobs?status=succeeded", auth=("", ADMIN_KEY), trust_env=False)
    return [job["id"] for job in answer.json()["items"]]


def make_valid(case, api):
    """Operations that are not named here need only an existing name, and the required parts of their request."""
    operation = case.operation.definition.raw["operationId"]
    name = {"get_forecast": "forecast", "get_fleet_forecast": "forecast", "count_sessions": "sessions"}.get(
        operation, "intact"
    )
    name = "spare" if operation.startswith("delete_") else name
    job = {"model": "intact", "dataset": "intact", "target": "TN"}
    real = {"name": name, "version": 1, "job_id": finished_jobs(str(api.base_url))[0]}
    case.query = {
        "create_dataset": {"name": "made"},
        "delete_dataset": {"force": "true"},
        "get_profiles": {"column": "flow"},
        "get_input_history": {"column": "flow"},
        "get_relations": {"target": "TN"},
        "withdraw_rows": {"ids": "1"},
        "restore_rows": {"ids": "1"},
    }.get(operation, {})
    match operation:
        case "cancel_job":
            real["job_id"] = api.post("/v1/jobs", json=job).json()["id"]
        case "cancel_fleet" | "retrain_fleet":
            real["name"] = api.post("/v1/fleets", json=fleet(operation)).json()["name"]
            if operation == "retrain_fleet":
                api.post(f"/v1/fleets/{operation}/cancel")
        case "revoke_key":
            real["key_id"] = api.post("/v1/keys", json={}).json()["id"]
        case "get_event" | "acknowledge_event":
            real["event_id"], case.body = (
                api.get("/v1/events").json()["items"][0]["id"],
                {} if case.operation.body else case.body,
            )
        case "import_version":
            case.body = api.get("/v1/models/intact/versions/1/file").content
        case "create_dataset" | "preview_dataset" | "write_rows" | "predict":
            case.body, case.media_type = log().tail(3).write_csv().encode(), "application/octet-stream"
        case _ if case.operation.body:
            bodies = {
                "submit_job": job,
                "check_job": job,
                "submit_fleet": fleet("made"),
                "promote_version": {"version": 1},
                "count_sessions": {"name": "counted"} | SESSIONS,
                "write_samples": {"samples": []},
                "create_connector": connector("made"),
                "create_channel": channel("made", api.base_url),
                "change_channel": {"url": channel("intact", api.base_url)["url"]},
                "create_alert": alert("made"),
                "silence_alert": {"seconds": 60},
            }
            case.body = bodies.get(operation, {})
    case.path_parameters = {key: real[key] for key in case.path_parameters or {}}


_called = set()


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.operation.label not in _called:
        _called.add(case.operation.label)
        with httpx.Client(base_url=case.operation.base_url.rstrip("/"), auth=("", ADMIN_KEY), trust_env=False) as api:
            return make_valid(case, api)
    random = Random(repr((case.operation.label, case.path_parameters, case.query, case.body)))
    name = random.choice([*TASKS * 4, "sessions", "unknown"])
    if case.method == "DELETE" and case.path.endswith("}"):
        name = "spare"
    elif random.random() < 0.7:
        name = SUITED.get(case.path.rpartition("/")[2], name)
    # An unfinished job would be waited for.
    real = {"name": name, "job_id": random.choice([*finished_jobs(case.operation.base_url.rstrip("/")), "unknown"])}
    real |= {"version": 1} if random.random() < 0.7 else {}
    if case.path == "/v1/fleets/{name}":
        (case.query or {}).pop("wait", None)
    case.path_parameters = {key: real.get(key, value) for key, value in (case.path_parameters or {}).items()}
    # With all of many options made up, one is nearly always refused.
    share = random.choice([0, 0.2, 0.5, 1])
    case.query = {key: value for key, value in (case.query or {}).items() if key == "name" or random.random() < share}
    if isinstance(case.body, bytes):
        case.body = log().head(random.randrange(5)).write_csv().encode() + random.choice([case.body, b""])
    elif isinstance(case.body, dict):
        case.body = with_columns(case.body, random)
        real = {"dataset": name, "target": "users" if name == "forecast" else "TN"} | SESSIONS
        if case.path.startswith("/v1/connectors"):
            real["url"] = os.environ["PLANT_URL"]
        if case.path.startswith("/v1/channels"):
            real["url"] = channel(name, case.operation.base_url)["url"]
        if case.path == "/v1/fleets":
            real["targets"] = random.choice([["*"], ["TN", "flow"], case.body.get("targets")])
        if case.path.startswith("/v1/alerts"):
            real["model"] = name
        case.body |= {key: real[key] for key in real.keys() & case.body.keys()}


def with_columns(value, random):
    """Keys that are no field's name stand for columns."""
    if isinstance(value, list):
        return [with_columns(item, random) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key if re.fullmatch(r"[a-z_]{3,}", str(key)) else random.choice(COLUMNS): with_columns(item, random)
        for key, item in value.items()
    }
