"""Predictions over HTTP. Each side is one process, and only one of them runs at a time."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import polars as pl

from benchmarks import data
from benchmarks.harness import DATABASES, Bench, free_port, program
from benchmarks.results import Measure, Row, median_seconds, rmse
from benchmarks.service import Service, error_of

FASTAPI = "FastAPI + scikit-learn"
OPTIONS = {"svr": {"weights": False}, "gpr": {"kernel": "matern52", "warp": False}}
CONNECTIONS = {16: "16 connections", 1: "1 connection"}
FRESH = data.table(500, 8, seed=1)
ONE_ROW = {"rows": FRESH.drop("y").head(1).to_dicts()}


def model_rows(bench: Bench) -> int:
    return bench.size(1000, 200)


def tuned(service: Service, method: str, rows: int) -> Any:
    """A version that scikit-learn can match, served under the method's name."""
    fields = {"method": method, "options": OPTIONS[method], "inputs": {"scaling": "min_max"}}
    return service.tune(service.upload(data.table(rows, 8)), model=method, **fields)[1]


def twins(bench: Bench, versions: list[Any], environment: str | None = None) -> Path:
    """A folder with scikit-learn's twin of each version, fitted on the same rows."""
    folder = bench.folder()
    np.save(rows := folder / "rows.npy", data.table(model_rows(bench), 8).to_numpy())
    for version in versions:
        method, parameters, path = version["method"], version["parameters"], folder / f"{version['model']}.joblib"
        bench.call("peers.twins:save", environment, rows=rows, method=method, parameters=parameters, path=path)
    return folder


def _rates(bench: Bench, client: httpx.Client, path: str, body: object, error: float | None = None) -> list[Measure]:
    return [replace(bench.load(client, path, count, body).rate, error=error) for count in CONNECTIONS]


def one_row_rates(bench: Bench, client: httpx.Client, path: str) -> list[Measure]:
    error = error_of(client.post(path, json={"rows": FRESH.drop("y").to_dicts()}), FRESH["y"])
    return _rates(bench, client, path, ONE_ROW, error)


def _fastapi_rates(bench: Bench, version: Any) -> list[Measure]:
    with bench.fastapi("predictor", MODELS=twins(bench, [version])) as (client, _):
        return one_row_rates(bench, client, "/svr/json")


def _mlserver_rates(bench: Bench, version: Any) -> list[Measure]:
    """With inference in its own process, and no metrics or access log, which is its fastest for a small model."""

    def request(x: np.ndarray) -> object:
        return {"inputs": [{"name": "x", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}]}

    folder, port, x = twins(bench, [version], "mlserver"), free_port(), FRESH.drop("y").to_numpy()
    model = {"name": "svr", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "svr.joblib"}}
    server = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    server |= {"parallel_workers": 0, "debug": False, "metrics_dir": str(folder), "environments_dir": str(folder)}
    (folder / "model-settings.json").write_text(json.dumps(model))
    (folder / "settings.json").write_text(json.dumps(server))
    command, path = [program("mlserver", "mlserver"), "start", folder], "/v2/models/svr/infer"
    with bench.peer_server(command, port, "/v2/models/svr/ready") as (client, _):
        values = client.post(path, json=request(x)).raise_for_status().json()["outputs"][0]["data"]
        return _rates(bench, client, path, request(x[:1]), rmse(values, FRESH["y"].to_numpy()))


def one_row(bench: Bench) -> Iterator[Row]:
    with bench.service() as service:
        version = tuned(service, "svr", model_rows(bench))
        ours = one_row_rates(bench, service.client, "/v1/models/svr/predict")
    for peer, rates, targets in (("MLServer", _mlserver_rates, (12, 6)), (FASTAPI, _fastapi_rates, (10, 4))):
        for load, mine, theirs, target in zip(CONNECTIONS.values(), ours, rates(bench, version), targets, strict=True):
            work = f"One-row `predict` of a {model_rows(bench):,} × 8 SVR, {load}"
            yield Row(work, mine, peer, theirs, f"{target}×")


def predict_rows(bench: Bench, client: httpx.Client, path: str, rows: pl.DataFrame, form: str) -> Measure:
    """From the first byte sent to the last received."""
    body = rows.drop("y").write_csv().encode() if form == "csv" else orjson.dumps({"rows": rows.drop("y").to_dicts()})

    def send() -> httpx.Response:
        kind = "text/csv" if form == "csv" else "application/json"
        return client.post(path, content=body, headers={"Content-Type": kind}).raise_for_status()

    return Measure(median_seconds(send, bench.seconds), error=error_of(send(), rows["y"]))


def batch(bench: Bench) -> Iterator[Row]:
    rows = data.table(bench.size(10_000, 300), 8, seed=1)
    cases = [(method, form) for method in OPTIONS for form in ("json", "csv")]
    with bench.service() as service:
        versions = [tuned(service, method, model_rows(bench)) for method in OPTIONS]
        ours = [predict_rows(bench, service.client, f"/v1/models/{m}/predict?format={f}", rows, f) for m, f in cases]
    with bench.fastapi("predictor", MODELS=twins(bench, versions)) as (client, _):
        for (method, form), mine in zip(cases, ours, strict=True):
            model, target = {"svr": ("that SVR", "5×"), "gpr": ("a GPR with intervals", "3×")}[method]
            theirs = predict_rows(bench, client, f"/{method}/{form}", rows, form)
            yield Row(f"{len(rows):,}-row `predict` of {model}, {form.upper()}", mine, FASTAPI, theirs, target)


def live(bench: Bench) -> Iterator[Row]:
    """The models that follow a dataset, from `auto`, while no new rows arrive."""
    with bench.service() as service:
        version = tuned(service, "svr", model_rows(bench))
    theirs = [replace(rate, error=None) for rate in _fastapi_rates(bench, version)]
    plant, users = data.plant(bench.size(10_000, 2000), 8, 60), data.users(bench.size(8, 4) * 168)
    row = plant.drop("y").tail(1).with_columns(pl.col("time").dt.epoch("s") + 60).to_dicts()
    requests = {
        "A sensor's `predict`": ("/v1/models/sensor/predict", {"rows": row}, (3, 1.5)),
        "A sensor's `current`": ("/v1/models/sensor/current", None, (8, 3)),
        "A 24-step `forecast`": ("/v1/models/users/forecast?steps=24", None, (8, 3)),
    }
    for database in DATABASES:
        with bench.service(database) as service:
            budget = {"budget_seconds": bench.size(30, 3)}
            service.tune(service.upload(plant), model="sensor", **budget)
            service.tune(service.upload(users), model="users", task={"kind": "forecast", "steps": 24}, **budget)
            for name, (path, body, targets) in requests.items():
                service.call("POST" if body else "GET", path, json=body)
                ours = _rates(bench, service.client, path, body)
                for load, mine, peers, target in zip(CONNECTIONS.values(), ours, theirs, targets, strict=True):
                    yield Row(f"{name}, {database}, {load}", mine, f"{FASTAPI}, one row", peers, f"{target}×")
