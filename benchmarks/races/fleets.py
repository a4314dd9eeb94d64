"""Fleets, from the upload of a file to the answers of all members.

FLEET_SERIES may name a CSV file of real series: a column `time` of hours, and one column for each series.
"""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from app.infra.periodic import periodic
from app.settings import Settings
from benchmarks import data
from benchmarks.harness import CORES, Bench
from benchmarks.results import Measure, Row, rmse
from benchmarks.service import Service

HOURS, STEPS = 700, 48
Forecasts = dict[str, np.ndarray]
"""By series, (steps, 3): the value and the bounds of its 90% interval."""


def _series(count: int) -> pl.DataFrame:
    """Hourly series with the steps to forecast. Past those of a file come the same again, rescaled."""
    if not (file := os.environ.get("FLEET_SERIES")):
        rng, generated = np.random.default_rng(0), data.users(HOURS + STEPS).select("time")
        own = (data.users(HOURS + STEPS + 168, seed=k)["y"].to_numpy() for k in range(count))
        shifted = {f"s{k}": y[rng.integers(168) :][: HOURS + STEPS] * rng.integers(1, 50) for k, y in enumerate(own)}
        return pl.DataFrame({"time": generated["time"], **shifted})
    real = pl.read_csv(file, try_parse_dates=True, infer_schema_length=None)
    names = real.drop("time").columns
    return real.select("time", **{f"s{k}": pl.col(names[k % len(names)]) * (1 + k // len(names)) for k in range(count)})


def _gigabytes(service: Service) -> float:
    """The memory of all the service's processes, with pages that they share counted once."""
    reports = (
        Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in {service.process.pid, *service.process.children()}
    )
    return sum(int(re.findall(r"Pss:\s*(\d+)", report)[0]) for report in reports) * 1024 / 1e9


def _run(service: Service, file: bytes, answer: str, **fields: Any) -> tuple[Measure, Any, Any]:
    """Upload a file, tune a fleet and ask it. Return the time with the peak memory, the fleet, and its answers."""
    sizes: list[float] = []
    with periodic(lambda: sizes.append(_gigabytes(service)), 2):
        start = time.perf_counter()
        service.call("POST", "/v1/datasets?name=all", content=file)
        fleet = service.call("POST", "/v1/fleets", json={"name": "all", "dataset": "all"} | fields)
        while not fleet["finished"]:
            fleet = service.call("GET", "/v1/fleets/all?wait=60")
        answers = orjson.loads(service.client.get(f"/v1/fleets/all/{answer}").raise_for_status().content)
        seconds = time.perf_counter() - start
    assert not answers["errors"], answers["errors"]
    return Measure(seconds, gigabytes=max([*sizes, _gigabytes(service)])), fleet, answers["members"]


def _ours(bench: Bench, series: pl.DataFrame, pretrained: bool) -> tuple[Measure, Forecasts]:
    task = {"kind": "forecast", "steps": STEPS, "pretrained": pretrained}
    with bench.service(workers=CORES, weights=Settings().weights) as service:
        measure, _, answers = _run(
            service, series.head(-STEPS).write_csv().encode(), "forecast", targets=["*"], task=task
        )
    steps = {name: answer["predictions"] for name, answer in answers.items()}
    return measure, {name: np.array([[p["value"], p["lower"], p["upper"]] for p in own]) for name, own in steps.items()}


def _scores(forecasts: Forecasts, series: pl.DataFrame) -> tuple[float, float]:
    """The geometric mean of the series' RMSE, and the share of values inside their intervals."""
    errors, inside = [], []
    for name, steps in forecasts.items():
        truth, (value, lower, upper) = series[name].tail(STEPS).to_numpy(), np.transpose(steps)
        errors.append(rmse(value, truth))
        inside.append((lower <= truth) & (truth <= upper))
    return float(np.exp(np.mean(np.log(errors)))), float(np.mean(inside))


def _weights() -> list[bool]:
    """Without the pretrained forecaster, and with it if its weights have been fetched."""
    return [False, True] if any(Settings().weights.glob("*.safetensors")) else [False]


def forecasts(bench: Bench) -> Iterator[Row]:
    series = _series(count := bench.size(200, 4))
    series.head(-STEPS).write_csv(file := bench.folder() / "series.csv")
    seconds, found = bench.call("peers.mstl:fleet", "statsforecast", file=file, steps=STEPS, cores=CORES)
    error, coverage = _scores(found, series)
    peer, theirs = f"statsforecast's MSTL, {coverage:.0%} in their intervals", Measure(seconds, error=error)
    for pretrained in _weights():
        ours, found = _ours(bench, series, pretrained)
        error, coverage = _scores(found, series)
        work = f"{count} hourly series, {'with' if pretrained else 'no'} weights, {coverage:.0%} in their intervals"
        yield Row(
            work, Measure(ours.value, error=error, gigabytes=ours.gigabytes), peer, theirs, "1×, at 0.87 of its RMSE"
        )


def tenfold(bench: Bench) -> Iterator[Row]:
    count, pretrained = bench.size(200, 2), _weights()[-1]
    few, many = (_ours(bench, _series(size), pretrained)[0] for size in (count, 10 * count))
    yield Row(f"{10 * count:,} hourly series", many, f"our own {count}", few, "10× as long, under 3 GB", "cost")


def sensors(bench: Bench) -> Iterator[Row]:
    """The peer is a job for each target, all queued at once. The error is the geometric mean on the test rows."""
    count, tags = bench.size(12, 2), [f"tag{k}" for k in range(8)]
    plant, rng = data.plant(bench.size(20_000, 3000), len(tags), 60), np.random.default_rng(0)
    for k in range(count):
        a, b, c = (pl.col(name).shift(int(rng.integers(90)), fill_value=0) for name in rng.permutation(tags)[:3])
        own = rng.normal() * a + b.tanh() + 0.3 * b * c + pl.lit(0.1 * rng.standard_normal(len(plant)))
        plant = plant.with_columns((0.3 * pl.col("y") + own).round(3).alias(f"lab{k}"))
    plant, targets = plant.drop("y"), [f"lab{k}" for k in range(count)]
    with bench.service(workers=CORES) as service:
        ours, fleet, _ = _run(service, plant.write_csv().encode(), "current", targets=targets, features=tags)
        start = time.perf_counter()
        jobs = [service.finish(job) for job in [service.submit("all", target=name, features=tags) for name in targets]]
        seconds = time.perf_counter() - start
    errors = [member["rmse"] for member in fleet["members"]], [job["result"]["scores"]["rmse"] for job in jobs]
    shared, alone = np.exp(np.mean(np.log(errors), axis=1))
    work = f"{count} sensors on {len(tags)} tags, {plant['lab0'].count()} results each"
    yield Row(
        work,
        Measure(ours.value, error=shared, gigabytes=ours.gigabytes),
        "a job for each",
        Measure(seconds, error=alone),
    )
