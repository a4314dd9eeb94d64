"""Evaluate one model: its answer for the plant and for `/v1/current`, and the next turn of each of its alerts."""

import logging
import random
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.alerts.anomalies import NewValues
from app.alerts.judge import Judgement, judge
from app.alerts.service import Alerts
from app.alerts.signs import Look, as_plain_row, worst_period
from app.core import tasks
from app.core.data.frame import BAD, SECOND
from app.core.evaluation.monitoring import FEWEST_TO_JUDGE, SHIFTED, WORSE, Health
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.sensor.live import MINUTE, STALE_PERIODS
from app.core.uncertainty.limits import Limit, Limits
from app.core.uncertainty.predictions import Described, Predictions
from app.current.stored import StoredAnswer, no_number
from app.datasets.counting import CountsView
from app.datasets.snapshot.snapshot import Snapshot
from app.engine.lookout import WatchedModel
from app.errors import ApiError
from app.infra.database import now as wall_time
from app.infra.times import microseconds, moment
from app.models.loaded import LoadedVersion, clock
from app.permits.service import outlooks

log = logging.getLogger(__name__)

HEALTH_PAUSES, WATCHED_HEALTH_PAUSES, LONGEST_HEALTH_SECONDS = 5000, 10, 60
"""Health replays many results. So it waits for many times as long as it takes, or a few if an alert watches it."""
_NUMBERS = ("value", "lower", "upper", "exceedance")
_OUTAGE = (sa.exc.OperationalError, sa.exc.TimeoutError)


@dataclass(frozen=True)
class Answer:
    """What is published for a model. One that is bad or stale has no numbers, and no time."""

    quality: int = BAD
    numbers: dict[str, float] = field(default_factory=dict)
    time: int | None = None
    codes: frozenset[str] = frozenset()
    reasons: Described = field(default_factory=list, compare=False)
    problem: str | None = None
    """Why the model could not be asked."""


@dataclass(frozen=True)
class SeenData:
    """The data that an evaluation saw. It keeps no rows in memory."""

    dataset_id: int
    revision: int
    schema: object
    names: tuple[str, ...]
    """The dataset's, and for counts that of their log."""

    @classmethod
    def of(cls, view: Snapshot) -> "SeenData":
        names = (view.name, view.log.name) if isinstance(view, CountsView) else (view.name,)
        return cls(view.id, view.revision, view.schema, names)


@dataclass(frozen=True)
class Evaluation:
    answer: Answer
    stored: StoredAnswer
    judgements: list[Judgement]
    source: SeenData | None
    """None if the dataset could not be read."""
    holds_seconds: float
    """How soon the passing of time alone is known to change something."""
    alerts_wait: bool
    """An alert waits for the end of a delay or a silence, or has values left to judge."""


class Examiner:
    """Evaluates one version again and again, and remembers what need not be worked out each time."""

    def __init__(self, loaded: LoadedVersion, alerts: Alerts) -> None:
        self.loaded, self._alerts, self._new_values = loaded, alerts, NewValues(loaded)
        self._health: Health | None = None
        self._health_of: object = None
        self._health_due, self._health_began, self._health_seconds = inf, -inf, 0.0
        self._peak: tuple[int, dict[str, Any]] | None = None
        self._logged: set[str] = set()

    def evaluate(self, wanted: WatchedModel) -> Evaluation:
        loaded, settings, now = self.loaded, wanted.settings, clock()
        rows = self._alerts.of_model(loaded.id) if wanted.alerts else []
        stored = StoredAnswer(loaded.version, loaded.dataset, limit=settings.limit, lower_limit=settings.lower_limit)
        look = Look(wall_time(), loaded.version, loaded.model.target, limits=Limits.of(settings.limits()))
        source, changes_at = None, list[int]()
        newest: int | None
        try:
            with loaded.attached() as (live, view):
                source, unit = SeenData.of(view), view.units.get(view.schema.own_name(look.target))
                present = live.present(now, settings.limits())
                look = replace(look, unit=unit, present=as_plain_row(present) if present else None)
                if isinstance(live, LiveForecast):
                    look, newest, changes_at = self._of_forecast(look, live, now, settings.limits())
                else:
                    newest, changes_at = _of_sensor(loaded.model, present)
                drift_is_watched = any(row.settings["when"] == "drift" for row in rows)
                look = self._with_health(look, live, (view.id, view.revision, settings), drift_is_watched)
            look, answer = self._with_permits(look, now), _published(present)
            stored = replace(stored, newest=newest, time=int(_times(present)[0]) if present else None)
        except _OUTAGE:
            raise
        except Exception as error:  # One model's fault must not stop the others.
            problem = error if isinstance(error, ApiError) else self._failure("evaluated", error)
            present_row = None if loaded.task is tasks.TABLE else no_number(problem.detail)
            look = Look(look.time, look.version, look.target, None, look.limits, present_row, error=problem.detail)
            stored = replace(stored, error={"code": problem.code, "detail": problem.detail})
            answer, self._health_due = Answer(problem=problem.detail), inf
        stored = replace(
            stored,
            unit=look.unit,
            prediction=look.present,
            peak_exceedance=look.peak["exceedance"] if look.peak else None,
            health=look.health.model_dump() if look.health else None,
            permits={name: worst_period(outlook).exceedance for name, outlook in (look.permits or {}).items()},
        )
        judgements = [judge(row, look, self._new_values) for row in rows]
        waits = [microseconds(due) for each in judgements if (due := each.due) and due >= look.time]
        holds = min(((at - clock()) / SECOND for at in changes_at + waits if at >= now), default=inf)
        return Evaluation(
            answer, stored, judgements, source, min(holds, self._health_due - time.monotonic()), bool(waits)
        )

    def _of_forecast(self, look: Look, live: LiveForecast, now: int, limits: Limit) -> tuple[Look, int, list[int]]:
        """Return the look with the horizon's figures, the newest period's time, and when the next periods begin."""
        grid, steps = live.model.ensemble.series.grid, live.forecast(now, limit=limits)
        times, period = _times(steps), grid.index_of(now)
        newest = grid.time_of(grid.index_of(int(times[0])) - 1)
        missed = np.count_nonzero(steps.quality[:-1][times[1:] <= now] != BAD)
        if missed >= STALE_PERIODS and now - newest > MINUTE:
            look = replace(look, silent_since=moment(newest))
        if limits is not None:
            # The peak takes a simulation, which is worth it only if a step has changed.
            numbers = b"".join(getattr(steps, name).tobytes() for name in (*_NUMBERS, "quality", "times"))
            shape = hash((limits, numbers, *((finding.reason, finding.column) for finding in steps.findings)))
            if self._peak is None or self._peak[0] != shape:
                self._peak = shape, as_plain_row(live.peak(now, limit=limits))
            look = replace(look, peak=self._peak[1])
        starts = [grid.time_of(period), following := grid.time_of(period + 1), following - grid.slack]
        return look, newest, starts if period <= grid.index_of(int(times[-1])) else []

    def _with_health(self, look: Look, live: tasks.LiveModel, data: object, watched: bool) -> Look:
        began = time.monotonic()
        if data != self._health_of:
            # At random, so that the models of one dataset do not all fall due together.
            pause = min(max(1, HEALTH_PAUSES * self._health_seconds), LONGEST_HEALTH_SECONDS) * random.uniform(0.5, 1)
            soonest = self._health_began + WATCHED_HEALTH_PAUSES * self._health_seconds
            self._health_due = min(self._health_due, soonest if watched else began + pause)
        if began >= self._health_due:
            self._health_began = began
            self._health, self._health_of, self._health_due, used = None, data, inf, time.thread_time()
            try:
                self._health = live.health(clock())
            except _OUTAGE:
                self._health_of = None
                raise
            except Exception as error:  # The answer does not depend on it.
                self._failure("checked for drift", error)
            self._health_seconds = time.thread_time() - used
        return replace(look, health=self._health, drift=_drift(self._health, self.loaded.model) if self._health else 0)

    def _with_permits(self, look: Look, now: int) -> Look:
        try:
            return replace(look, permits=outlooks(self.loaded, now))
        except _OUTAGE:
            raise
        except Exception as error:  # The answer does not depend on them.
            problem = error if isinstance(error, ApiError) else self._failure("held against its permits", error)
            return replace(look, error=problem.detail)

    def _failure(self, what: str, error: Exception) -> ApiError:
        """Log a fault of the product, once, and return it in the words that users get."""
        if (key := f"{what} {type(error).__name__}") not in self._logged:
            self._logged.add(key)
            log.error("The model '%s' cannot be %s", self.loaded.name, what, exc_info=error)
        return ApiError("internal_error", f"It failed with {type(error).__name__}. The log has the cause.")


def _of_sensor(model: tasks.Model, present: Predictions | None) -> tuple[int | None, list[int]]:
    """Return the time of the newest inputs, and when they go stale."""
    if not isinstance(model, tasks.SensorModel) or present is None or present.origins is None:
        return None, []
    newest = int(present.origins[0])
    return newest, [newest + max(STALE_PERIODS * model.period, MINUTE) + 1]


def _drift(health: Health, model: Any) -> float:
    """Return how near a model is to having drifted, where 1 is the threshold."""
    drift = max(health.input_drift.values(), default=0) / SHIFTED
    with suppress(ZeroDivisionError):
        if health.running and health.running.rows >= FEWEST_TO_JUDGE:
            drift = max(drift, health.running.rmse / (WORSE * float(model.tested_rmse)))
    return drift


def _times(predictions: Predictions) -> Any:
    return predictions.times


def _published(present: Predictions | None) -> Answer:
    if present is None:
        return Answer()
    quality, reasons = int(present.quality[0]), present.reasons(0)
    codes = frozenset(reason["code"] for reason in reasons)
    if quality == BAD or any(reason["code"] == "stale" and "column" not in reason for reason in reasons):
        return Answer(quality, codes=codes, reasons=reasons)
    numbers = {name: number for name in _NUMBERS if isfinite(number := float(getattr(present, name)[0]))}
    return Answer(quality, numbers, int(_times(present)[0]), codes, reasons)
