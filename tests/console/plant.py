"""A small plant whose rows end now, and models of it that are tuned once and imported by each test."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

ROWS, TUNED_ON = 800, 700
HOUR = timedelta(hours=1)
END = datetime.now(UTC).replace(second=0, microsecond=0)
JOBS = {
    "tn": {"target": "TN", "task": {"kind": "sensor", "label_delay_seconds": 0}, "features": ["flow", "air", "pump"]},
    "tn-by-air": {"target": "TN", "task": {"kind": "sensor", "label_delay_seconds": 0}, "features": ["air"]},
    "inflow": {"target": "cycle", "task": {"kind": "forecast", "steps": 12, "pretrained": False}, "features": []},
    "pumping": {"target": "pump", "task": {"kind": "table"}, "features": ["flow", "air"]},
}


def simulate():
    """Hourly rows. TN is a tenth of the flow, which the air and the pump follow. The `cycle` peaks 6 hours from now."""
    steps, noise = np.arange(1 - ROWS, 1), np.random.default_rng(0).normal(size=(5, ROWS))
    flow = 100 + 20 * np.sin(steps / 17) + 8 * np.sin(steps / 5)
    columns = {
        "flow": flow + 0.3 * noise[0],
        "air": 2 * flow + 3 * noise[1],
        "pump": flow / 2 + 0.8 * noise[2],
        "cycle": 50 + 20 * np.sin(2 * np.pi * steps / 24) + noise[3],
        "TN": np.where(steps % 5 == 0, flow / 10 + 0.05 * noise[4], np.nan),
    }
    times = pl.datetime_range(END - (ROWS - 1) * HOUR, END, HOUR, eager=True)
    return pl.DataFrame({"time": times} | {name: own.round(2) for name, own in columns.items()}).fill_nan(None)


PLANT = simulate()


def with_last(rows, **values):
    """The plant, with its newest rows of some columns set to these values or expressions."""
    recent = pl.int_range(ROWS) >= ROWS - rows
    return PLANT.with_columns(pl.when(recent).then(new).otherwise(name).alias(name) for name, new in values.items())


class Plant:
    def __init__(self, client):
        self._client, self._files = client, {}

    def upload(self, rows=PLANT, name="plant"):
        header, body = rows.write_csv().split("\n", 1)
        units = ",".join({"TN": "mg/l", "flow": "m3/h"}.get(column, "") for column in rows.columns)
        query = {"name": name, "units_row": 2, "timezone": "Europe/Berlin"}
        self._client.post("/v1/datasets", params=query, content=f"{header}\n{units}\n{body}").raise_for_status()

    def add(self, job, name=None, dataset="plant", **settings):
        """Gives the model `name` one more version, which is live only if it is the first."""
        path = f"/v1/models/{name or job}"
        self._client.post(f"{path}/versions", params={"dataset": dataset}, content=self._file(job)).raise_for_status()
        if settings:
            self._client.patch(path, json=settings).raise_for_status()

    def _file(self, name):
        if name not in self._files:
            client = self._client
            self.upload(PLANT.head(TUNED_ON), "past")
            job = client.post("/v1/jobs", json={"model": "past", "dataset": "past", "method": "linear"} | JOBS[name])
            job = job.raise_for_status().json()
            while job["status"] in ("queued", "running"):
                job = client.get(f"/v1/jobs/{job['id']}", params={"wait": 30}).json()
            assert job["status"] == "succeeded", job
            self._files[name] = client.get("/v1/models/past/versions/1/file").raise_for_status().content
            client.delete("/v1/models/past").raise_for_status()
            client.delete("/v1/datasets/past").raise_for_status()
        return self._files[name]
