"""Generated series, and the shortest ways to tune a forecast on one and to ask it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from app.core import tasks
from app.core.data.dataset import InMemory
from app.core.data.frame import DAY, Frame, wall_clock
from app.core.data.periods import HOUR
from app.core.spec.recipe import Recipe
from app.core.tasks.forecast.live import LiveForecast
from app.core.tuning.trial_log import TrialLog
from tests.core import cases


def at(text):
    return int(np.datetime64(text, "us").astype(np.int64))


MONDAY, KNOWN = at("2024-01-01"), 35 * 24


@dataclass(frozen=True)
class Edited(InMemory):
    since: int = 0

    def changed_since(self, revision):
        return dict.fromkeys(self.frame.columns, (self.since, 2**61))


def rate(times, zone="UTC"):
    """A working day has a morning peak, and a weekend has not."""
    wall = wall_clock(times, zone)
    hour, working = wall % DAY / HOUR, (wall // DAY + 3) % 7 < 5
    return 1 + 100 * np.exp(-(((hour - 15) / 3) ** 2)) + 200 * working * np.exp(-(((hour - 8) / 1.2) ** 2))


def visits(days=56, start=MONDAY, zone="UTC", gain=1.0):
    times = start + np.arange(days * 24) * HOUR
    return Frame({"y": np.random.default_rng(1).poisson(gain * rate(times, zone)) * 1.0}, times, timezone=zone)


def tune(frame, steps=24, task=None, **job):
    job = {"method": "linear", "search": {"population": 4, "iterations": 3}} | job
    return cases.tune(frame, task={"kind": "forecast", "steps": steps} | (task or {}), **job)


@cache
def usual():
    return tune(visits().take(slice(KNOWN)))


def ahead(model, frame, **query):
    return LiveForecast(model, InMemory(frame)).forecast(int(frame.times[-1]), **query)


def rolling(model, frame, origins):
    """With the rows arriving as time goes by."""
    live, sent = LiveForecast(model, InMemory(frame.take(slice(0)))), 0
    for rows in origins:
        live.sync(Edited(frame.take(slice(rows)), revision=rows, since=int(frame.times[sent])))
        sent = rows
        yield live, int(frame.times[rows - 1]), frame.take(slice(rows, rows + model.steps))


def traffic(times):
    """A daily wave, lower at the weekend."""
    return 100 + 40 * np.sin(2 * np.pi * (times % DAY) / DAY) - 25 * ((times // DAY + 3) % 7 > 4)


def noisy(course, count, period=HOUR, noise=2.0, seed=0):
    times = MONDAY + np.arange(count) * period
    return Frame({"y": course(times) + np.random.default_rng(seed).normal(0, noise, count)}, times)


def codes(findings):
    return {finding["code"] for finding in findings}


def members(frame, shared=None, steps=24):
    """Every column as a member of one fleet. With no `shared` settings, they are searched."""
    dataset, fleet = InMemory(frame), tasks.FORECAST.fleet
    task = {"kind": "forecast", "steps": steps}
    recipes = [tasks.check(Recipe(target=name, task=task), dataset) for name in frame.columns]
    shared = fleet.share(recipes, dataset, TrialLog()) if shared is None else shared
    return fleet.train(shared, recipes, dataset, TrialLog(), [None] * len(recipes))


def member(frame):
    return members(frame, {})[0]
