"""Steps that the tests of jobs and predictions share."""

import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from tests.harness import eventually

LONG = {"method": "grnn", "optimizer": "ngo", "search": {"population": 100, "iterations": 10_000}}
"""A job that does not end within a test."""


def truth(a, b):
    return 10 + 3 * np.sin(3 * a) + 4 * b**2


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, rows))
    return pl.DataFrame({"a": a, "b": b, "y": truth(a, b) + rng.normal(0, 0.1, rows)})


def sites(count=3, hours=288, seed=0):
    """Hourly visits up to the last whole hour."""
    rng, last = np.random.default_rng(seed), datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    day = 2 * np.pi * np.arange(hours) / 24
    visits = {f"site-{k}": 50 * (k + 1) + 20 * np.sin(day + k) + rng.normal(0, 1 + k, hours) for k in range(count)}
    return pl.DataFrame({"time": [last - timedelta(hours=hours - k) for k in range(hours)], **visits})


def outputs(count):
    """A table whose columns y-0, y-1, … are quick to learn from `a` and `b`."""
    return table(80).with_columns((pl.col("y") + k).alias(f"y-{k}") for k in range(count)).drop("y")


def upload(client, data=None):
    """The name of a new dataset, which `submit` also gives to its model."""
    name = f"t-{uuid.uuid4().hex[:8]}"
    client.post(f"/v1/datasets?name={name}", content=(table() if data is None else data).write_csv()).raise_for_status()
    return name


def submit(client, name, **fields):
    response = client.post(
        "/v1/jobs", json={"model": name, "dataset": name, "target": "y", "method": "linear"} | fields
    )
    assert response.status_code == 202, response.text
    return response.json()


def state(client, job, wait=0):
    return client.get(f"/v1/jobs/{job['id']}", params={"wait": wait}).raise_for_status().json()


def once(client, job, condition):
    return eventually(lambda: condition(latest := state(client, job)) and latest, seconds=200)


def ended(client, job):
    return eventually(lambda: (latest := state(client, job, wait=60))["finished"] and latest, seconds=200)


def tune(client, name, **fields):
    job = ended(client, submit(client, name, **fields))
    assert job["status"] == "succeeded", job["error"]
    return job


def predict(client, name, rows=({"a": 0.5, "b": -0.5},), **options):
    return client.post(f"/v1/models/{name}/predict", json={"rows": rows}, params=options).raise_for_status().json()


def trials(client, job):
    found, offset = [], 0
    while offset is not None:
        page = client.get(f"/v1/jobs/{job['id']}/trials", params={"offset": offset, "limit": 997}).json()
        found, offset = found + page["items"], page["next"]
    return found
