"""One input's recent readings, beside what the sensor expected of it wherever it doubted them."""

from dataclasses import dataclass

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.evaluation.explanations import spaced
from app.core.tasks.sensor.state import SensorState
from app.errors import Invalid

LONGEST, LEAST_BEFORE = 5000, 60
"""In periods: how far back it looks, and the least that it shows before a fault began."""
SOUND_SPELL = 20
"""Faults with fewer sound rows between them are shown as one."""


@dataclass(frozen=True, slots=True)
class InputTrend:
    """Arrays have one entry for each time, in the input's own unit."""

    times: Ints
    measured: Floats
    """As stored, error codes included; NaN where it sent nothing."""
    expected: Floats
    """From the other inputs and its own past; NaN where the reading was trusted."""
    since: int | None
    """When the newest fault began, or None if that lies too far back or there is none."""
    usual: tuple[float, float]


def input_trend(state: SensorState, column: str, end: int, points: int) -> InputTrend:
    """Return up to about `points` rows before `end`: the newest fault, and as long a time before it."""
    features = state.ensemble.features
    k = next((k for k, tag in enumerate(features.tags) if tag.column == column and tag.label is None), None)
    if k is None:
        raise Invalid("unknown_column", f"The sensor has no number input {column!r}. Its version lists the inputs.")
    tag, period = features.tags[k], features.timing.period
    samples = state.replacements(end - LONGEST * period, end)
    rows = np.flatnonzero(samples.doubts[k] > 0)
    doubted, expected = samples.times[rows], tag.centre + tag.scale * samples.values[k, rows]
    first = int(rows[np.diff(rows, prepend=-SOUND_SPELL - 1) > SOUND_SPELL][-1]) if len(rows) else None
    onset = end if first is None else int(samples.times[first])
    start = onset - max(end - onset, LEAST_BEFORE * max(period, tag.due))
    frame = state.dataset.series([column], start, end)
    assert frame.times is not None
    recent = doubted >= start
    times = np.union1d(frame.times, doubted[recent])
    values = np.full((2, len(times)), np.nan)
    values[0, times.searchsorted(frame.times)] = frame.columns[column]
    values[1, times.searchsorted(doubted[recent])] = expected[recent]
    # Thinning must lose neither the moment of the failure nor the newest row.
    kept = np.union1d(spaced(len(times), points), np.flatnonzero((times == onset) | (times == times.max(initial=0))))
    return InputTrend(times[kept], values[0, kept], values[1, kept], onset if first else None, (tag.low, tag.high))
