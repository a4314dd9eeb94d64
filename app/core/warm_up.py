"""Compiling the loops, or loading them from numba's cache, by using each on a few rows."""

import numpy as np

from app.core import tasks
from app.core.chronos.layers import Dense, Rectified
from app.core.compiled.jit import compiled
from app.core.data.dataset import InMemory
from app.core.data.frame import SECOND, Frame
from app.core.data.sessions import Rule, SessionCounts, Sessions
from app.core.methods import METHODS
from app.core.permits.process import ResultProcess
from app.core.serialization.codec import dump, load
from app.core.spec.recipe import Recipe
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.sensor.live import LiveSensor
from app.core.tuning.trial_log import TrialLog

ROWS = 56
"""Enough for `cbr` to look for two clusters."""


def warm_up() -> None:
    x = np.random.default_rng(0).random((3, ROWS))
    frame = Frame({"a": x[0], "b": x[1], "y": x[0] + x[2]}, np.arange(ROWS) * SECOND)
    dataset = InMemory(frame)

    def tuned(method: str, kind: str, **task: str) -> object:
        job = {
            "target": "y",
            "method": method,
            "task": {"kind": kind, **task},
            "search": {"population": 2, "iterations": 1},
        }
        recipe = tasks.check(Recipe.model_validate(job), dataset)
        return load(dump(tasks.tune(recipe, dataset, TrialLog()).model))

    for method in METHODS:
        table = tuned(method, "table")
        assert isinstance(table, tasks.TableModel)
        table.predict(x[:2].T)
    sensor = tuned("linear", "sensor", adaptation="bias")
    assert isinstance(sensor, tasks.SensorModel)
    LiveSensor(sensor, dataset).predict(frame.take(slice(1)))
    LiveSensor(sensor, InMemory(frame.take(slice(-1)))).predict(frame.take(np.array([-1, -1])))
    forecast = tuned("linear", "forecast")
    assert isinstance(forecast, tasks.ForecastModel)
    LiveForecast(forecast, dataset).forecast(ROWS * SECOND)
    ResultProcess.fit(np.arange(ROWS), x[0], "UTC", 0, 1).paths(np.array([ROWS]))
    SessionCounts.of(Sessions(x[0], x[0] + SECOND), Rule(SECOND, longest=2 * SECOND))
    for layer in (Dense, Rectified):
        layer.of(weights := np.ones((32, 2), np.float32))(weights)
    warmed_up()


@compiled
def warmed_up() -> None:
    """It is compiled last, so its place in the cache shows that the others have theirs."""
