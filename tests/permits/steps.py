"""A plant with a daily log, whose newest inputs are today's and whose lab takes two days."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from tests.service.calls import tune, upload

DAYS, AT_THE_LAB = 400, 2


def iso(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class DailyPlant:
    def __init__(self, client, days_old=0):
        rng = np.random.default_rng(0)
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self.client, self.today = client, today - timedelta(days=days_old)
        self.times = [self.today - timedelta(days=DAYS - 1 - day) for day in range(DAYS)]
        self.load = lfilter([0.6], [1, -0.8], rng.normal(size=DAYS)).round(3)
        self.flow = (1000 + 100 * rng.normal(size=DAYS)).round()
        self.y = (8 + self.load + 0.2 * rng.normal(size=DAYS)).round(2)
        self.y[-AT_THE_LAB:] = np.nan
        data = pl.DataFrame({"time": self.times, "load": self.load, "flow": self.flow, "y": self.y})
        self.name = upload(client, data.fill_nan(None))
        first = {"rows": [{"time": iso(self.times[0]), "y": self.y[0]}], "units": {"y": "mg/l"}}
        client.post(f"/v1/datasets/{self.name}/rows", json=first).raise_for_status()
        tune(client, self.name, features=["load"], task={"kind": "sensor", "label_delay_seconds": AT_THE_LAB * 86_400})
        self.model, self.dataset = f"/v1/models/{self.name}", f"/v1/datasets/{self.name}"

    def patch(self, **settings):
        return self.client.patch(self.model, json=settings)

    def get(self, what, **query):
        return self.client.get(f"{self.model}/{what}", params=query).raise_for_status()

    def outlook(self, query=None, **permit):
        self.patch(permits={"it": permit}).raise_for_status()
        return self.get("permits", **query or {}).json()["it"]

    def write(self, day, reason=None, **cells):
        rows, query = [{"time": iso(self.times[day])} | cells], {"reason": reason} if reason else {}
        return self.client.post(f"{self.dataset}/rows", json={"rows": rows}, params=query).raise_for_status()

    def day(self, day, **more):
        """The query that names one day's result."""
        return {"start": iso(self.times[day]), "end": iso(self.times[day] + timedelta(days=1)), "columns": "y"} | more

    def in_month_of(self, day):
        return np.array(
            [(time.year, time.month) == (self.times[day].year, self.times[day].month) for time in self.times]
        )
