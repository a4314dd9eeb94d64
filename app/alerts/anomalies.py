"""Find the values that an anomaly alert has not yet judged, and turn their surprise into signs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from app.alerts.signs import Look, as_plain_row
from app.alerts.transitions import AlertStatus, Sign, Turn
from app.core.anomalies.series import SeriesJudge
from app.core.anomalies.surprise import Surprises
from app.core.data.arrays import Ints
from app.core.data.frame import GOOD
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.sensor.live import LiveSensor
from app.datasets.snapshot.snapshot import Snapshot
from app.infra.times import moment
from app.models.loaded import LoadedVersion, clock

AT_ONCE = 400
"""The most periods or results of one turn, so that a long upload holds up no other alert."""
REMEMBERED = 100
"""A value that comes late is judged unless so many later ones have been."""


class NewValues:
    """Judges the observations of one version, for any of its alerts."""

    def __init__(self, loaded: LoadedVersion) -> None:
        self._loaded = loaded
        self._series: SeriesJudge | None = None

    def signs(self, look: Look, turn: Turn) -> list[Sign]:
        """Return a sign for each new value, by time, and note in the turn's status that it has been judged."""
        status = turn.status
        with self._loaded.attached() as (live, view):
            if isinstance(live, LiveForecast):
                found, more = self._of_series(live, view, status)
            else:
                found, more = _of_results(cast(LiveSensor, live), view, status)
            if found is None:
                return []
            signs = list(self._signs_of(found, live, look, turn))
        judged = sorted([*status.judged, *found.times.tolist()])
        status.judged = judged[-REMEMBERED:]
        if len(judged) > REMEMBERED:
            status.judge_from = status.judged[0]
        if more:
            turn.due = look.time
        return signs

    def _signs_of(self, found: Surprises, live: object, look: Look, turn: Turn) -> Iterator[Sign]:
        status, thresholds = turn.status, turn.thresholds
        newest, may_be_raised = max(status.judged, default=status.judge_from), status.state != "normal"
        for k, chance in enumerate(np.fmax(found.single, found.lasting).tolist()):
            time, holds, unknown = int(found.times[k]), chance >= thresholds.chance, bool(np.isnan(chance))
            if time < newest and not holds:  # A value from the past does not show that all is well now.
                continue
            status.struck = max(time, newest) if holds else status.struck
            # Else a spell of slightly odd days would join two anomalies, and nobody be told of the second.
            lulled = self._series is not None and time - status.struck > self._series.span and not unknown
            sign = Sign(moment(time), "", holds, chance < thresholds.clear_chance or lulled, unknown)
            may_be_raised |= holds
            if may_be_raised and (sign.holds or sign.gone):  # Only these can become events.
                figures = {"prediction": _prediction(live, found, k), "observed": float(found.observed[k])}
                figures |= {"chance": chance, "version": look.version}
                sign = replace(sign, detail=self._detail(look, found, k, sign, thresholds.chance), figures=figures)
            yield sign

    def _of_series(self, live: LiveForecast, view: Snapshot, status: AlertStatus) -> tuple[Surprises | None, bool]:
        if self._series is None or self._series.live is not live:
            self._series = SeriesJudge(live)
        times, values = self._series.observed(view, status.judge_from, clock())
        if not len(new := _unjudged(times, status)):
            return None, False
        taken = new[times[new] - times[new[0]] < AT_ONCE * live.model.ensemble.series.grid.period]
        return self._series.surprises(view, times[taken], values[taken]), len(taken) < len(new)

    def _detail(self, look: Look, found: Surprises, k: int, sign: Sign, chance: float) -> str:
        observed = f"{look.target} was {look.amount(found.observed[k])}"
        if not np.isnan(found.value[k]):
            bounds = f"{look.amount(found.lower[k])} to {look.amount(found.upper[k])}"
            observed += f" where {look.amount(found.value[k])} was expected (90% interval: {bounds})"
        if sign.gone:
            return f"The anomaly is over. {observed}."
        if found.single[k] >= chance or self._series is None:
            return f"{observed}."
        return (
            f"Over its last {self._series.length} periods, {look.target} was {found.times_usual[k]:.1f} times as far "
            f"from its expected course as it usually is. On average it was {look.amount(abs(found.offset[k]))} "
            f"{'above' if found.offset[k] > 0 else 'below'} it."
        )


def _of_results(live: LiveSensor, view: Snapshot, status: AlertStatus) -> tuple[Surprises | None, bool]:
    timing = live.model.ensemble.features.timing
    results = timing.results(view, live.model.target, status.judge_from + timing.shift, clock() + timing.shift + 1)
    stamps = np.sort(results.stamps)
    if not len(new := stamps[_unjudged(stamps, status)]):
        return None, False
    track = live.track(int(new[0]), int(new[:AT_ONCE][-1]) + 1, most=AT_ONCE + REMEMBERED)
    return Surprises.of(track.take(np.isin(track.times, new)), timing.gap), len(new) > AT_ONCE


def _unjudged(times: Ints, status: AlertStatus) -> Ints:
    """Return the places of the times that are new."""
    return np.flatnonzero(~np.isin(times, status.judged))


def _prediction(live: object, found: Surprises, k: int) -> dict[str, Any] | None:
    """Return what was predicted for a value. A sensor's has the quality that its answer had at the time."""
    if np.isnan(found.value[k]):
        return None
    time, row = int(found.times[k]), {"quality": "good", "quality_code": GOOD, "reasons": []}
    if isinstance(live, LiveSensor):
        timing = live.model.ensemble.features.timing
        then = live.trend(time - timing.gap, time + timing.shift + 1, clock(), 1)
        row = as_plain_row(then) if len(then.value) and not np.isnan(then.value[0]) else row
    numbers = {name: float(getattr(found, name)[k]) for name in ("value", "lower", "upper")}
    return row | numbers | {"time": moment(time), "exceedance": None}
