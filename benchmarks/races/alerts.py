"""The engine with 200 live models: from a write to its webhook, the stored answers, and what idle models cost."""

import operator
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import CORES, Bench
from benchmarks.results import Measure, Row, median_seconds
from benchmarks.service import Service
from tests.alerts.steps import Hook
from tests.harness import eventually

ROWS, PERIOD, LIMIT = 400, 600, 10


def _make_models(service: Service, each: int) -> list[str]:
    """Tune a fleet of sensors, whose values follow the tag `level`, and one of forecasts. Return the sensors' names."""
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    level, wave = np.append(rng.uniform(6, 14, ROWS - 1), 8), 50 + 20 * np.sin(2 * np.pi * rows / 24)
    columns = {"time": int(time.time()) - 5 - PERIOD * rows[::-1], "level": level, "flow": rng.normal(size=ROWS)}
    columns |= {f"lab{k}": np.where(rows % 2, np.nan, level + rng.normal(0, 0.1, ROWS)) for k in range(each)}
    columns |= {f"site{k}": wave + rng.normal(0, 3, ROWS) for k in range(each)}
    service.call("POST", "/v1/datasets?name=plant", content=pl.DataFrame(columns, nan_to_null=True).write_csv())
    sensor = {"kind": "sensor", "max_lag_seconds": 0, "dynamics": {"level": {}, "flow": {}}}
    fleets = {
        "lab": {"task": sensor, "features": ["level", "flow"], "method": "linear"},
        "site": {"task": {"kind": "forecast", "steps": 24, "pretrained": False}, "totals": {}},
    }
    for name, fields in fleets.items():
        fleet = service.call(
            "POST", "/v1/fleets", json={"name": name, "dataset": "plant", "targets": [f"{name}*"]} | fields
        )
        while not fleet["finished"]:
            fleet = service.call("GET", f"/v1/fleets/{name}?wait=60")
        for member in fleet["members"]:
            service.call("PATCH", f"/v1/models/{member['model']}", json={"limit": LIMIT if name == "lab" else 75})
    return [member["model"] for member in service.call("GET", "/v1/fleets/lab")["members"]]


def _settled(service: Service) -> bool:
    items = service.call("GET", "/v1/current?limit=10000")["items"]
    return all(item["limit"] and item["drifted"] is not None for item in items)


def _engine_seconds(service: Service) -> float:
    """The processor time that the engine has used."""
    (engine,) = service.process.children("engine")
    return sum(map(int, Path(f"/proc/{engine}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100


def _delays(service: Service, hook: Hook, each: int, alerts: int, tries: int) -> list[float]:
    """The seconds from each write, which has a value for every model, until the last of its events has come."""
    delays = []
    for k in range(tries):
        time.sleep(2)
        row = {"time": time.time(), "level": 8 if k % 2 else 12, "flow": 0} | {f"site{n}": 50 for n in range(each)}
        expected, start = len(hook.requests) + alerts, time.perf_counter()
        service.call("POST", "/v1/datasets/plant/rows", json={"rows": [row]})
        eventually(lambda expected=expected: len(hook.requests) >= expected, pause=0.005)
        delays.append(time.perf_counter() - start)
    return delays


def _until_all_forecasts_moved(service: Service, each: int) -> float:
    """The seconds from a write until every forecast has been evaluated, and with it any alert on it."""

    def values() -> list[float]:
        return [
            item["predictions"][0]["value"]
            for item in service.call("GET", "/v1/current?fleet=site&limit=1000")["items"]
        ]

    time.sleep(2)
    before, start = values(), time.perf_counter()
    row = {"time": time.time(), "level": 8, "flow": 0} | {f"site{n}": 56 for n in range(each)}
    service.call("POST", "/v1/datasets/plant/rows", json={"rows": [row]})
    eventually(lambda: all(map(operator.ne, before, values())), pause=0.1)
    return time.perf_counter() - start


def alerts(bench: Bench) -> Iterator[Row]:
    each = bench.size(100, 2)
    with bench.service(workers=CORES) as service:
        yield from measured(bench, service, _make_models(service, each))


def measured(bench: Bench, service: Service, sensors: list[str]) -> Iterator[Row]:
    each, live = len(sensors), f"{2 * len(sensors)} models"
    eventually(partial(_settled, service), seconds=300, pause=1)
    with closing(Hook()) as hook:
        channel = hook.channel(service.client)["name"]

        def watch(model: str, **settings: object) -> None:
            alert = {"name": model, "model": model, "when": "limit", "channels": [channel]}
            service.call("POST", "/v1/alerts", json=alert | settings)

        watch(sensors[-1])
        for item in service.call("GET", "/v1/current?limit=10000")["items"]:
            if item["model"] != sensors[-1]:
                watch(item["model"], for_seconds=3600)
        delays = _delays(service, hook, each, 1, bench.size(10, 2))
        work = f"From a row to its webhook, while {live} with an alert each get new data"
        yield Row(f"{work}: the median", Measure(statistics.median(delays)))
        yield Row(f"{work}: the slowest of {len(delays)}", Measure(max(delays)), target="2 s")
        for model in sensors[:-1]:
            service.call("PATCH", f"/v1/alerts/{model}", json={"for_seconds": 0})
        delays = _delays(service, hook, each, each, 2)
        yield Row(f"From a row to the last of the {each} webhooks that it causes", Measure(max(delays)))
    seconds = _until_all_forecasts_moved(service, each)
    yield Row(f"From a row until the last of the {each} forecasts has been judged", Measure(seconds), target="2 s")

    for path in ("/v1/current?limit=1000", "/metrics"):
        seconds = median_seconds(lambda path=path: service.client.get(path).raise_for_status(), bench.seconds)
        yield Row(f"`GET {path.partition('?')[0]}`, {live}", Measure(seconds), target="20 ms")
    time.sleep(bench.size(20, 0))  # The timers slow down.
    used, span = _engine_seconds(service), bench.size(50, 1)
    time.sleep(span)
    yield Row(
        f"The engine's processor time in a second, with {live} idle", Measure((_engine_seconds(service) - used) / span)
    )
