"""Predictions with their intervals and qualities, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats, Ints
from app.core.data.frame import BAD as BAD
from app.core.data.frame import GOOD as GOOD
from app.core.data.frame import UNCERTAIN as UNCERTAIN
from app.core.uncertainty.conformal import ConformalQuantiles
from app.core.uncertainty.findings import Finding, Reason
from app.core.uncertainty.limits import Limit, Limits

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Described = list[dict[str, str]]
"""Findings as the API gives them: `code`, `detail`, and where they apply `column` and `time`."""


@compiled
def _bound(
    value: Floats, spread: Floats, low: float, high: float, floor: float, ceiling: float, out: Floats, quality: Ints
) -> None:
    for i in range(len(value)):
        is_known = np.isfinite(value[i]) and np.isfinite(spread[i])
        quality[i], out[3, i] = GOOD if is_known else BAD, np.nan
        for k, offset in enumerate((0.0, low, high)):
            out[k, i] = min(ceiling, max(floor, value[i] + offset * spread[i])) if is_known else np.nan


@dataclass(slots=True)
class Predictions:
    """Values with their bounds and qualities. Numbers are NaN where it is bad, as is exceedance with no limit."""

    value: Floats
    lower: Floats
    upper: Floats
    exceedance: Floats
    quality: Ints
    findings: Sequence[Finding]
    times: Ints | None = None
    """The time that each is for, where the task has time."""
    origins: Ints | None = None
    """When each was made, where that is earlier."""

    @classmethod
    def of(
        cls,
        value: Floats,
        spread: Floats,
        quantiles: ConformalQuantiles,
        findings: Sequence[Finding],
        level: float,
        limit: Limit,
        floor: float = -np.inf,
        ceiling: float = np.inf,
    ) -> "Predictions":
        """Build predictions whose errors, in units of `spread`, have these quantiles.

        A spread of NaN makes a row bad, and a finding that doubts it makes it uncertain. No number leaves
        [floor, ceiling].
        """
        numbers, quality = np.empty((4, len(value))), np.empty(len(value), np.int64)
        _bound(value, spread, *quantiles.bounds(level), floor, ceiling, numbers, quality)
        if limit is not None:

            def above(edge: float) -> Floats:
                inside = floor <= edge < ceiling
                return quantiles.above((edge - value) / spread) if inside else np.array(edge < floor, float)

            numbers[3] = np.where(quality == BAD, np.nan, Limits.of(limit).chance(above))
        for finding in findings:
            quality[(quality == GOOD) & finding.rows & finding.doubts] = UNCERTAIN
        return cls(numbers[0], numbers[1], numbers[2], numbers[3], quality, findings)

    def doubt_outside(self, target: str, low: float, high: float) -> None:
        """Make uncertain the predictions whose whole interval was cut off at an end of the target's declared range."""
        if (low > -np.inf or high < np.inf) and (outside := (self.upper <= low) | (self.lower >= high)).any():
            detail = f"The estimate lies outside the declared range of {target}, and is cut off at its end."
            self.findings = [*self.findings, Finding(Reason.OUT_OF_RANGE, target, outside, detail=detail)]
            self.quality[outside] = UNCERTAIN

    def described(self) -> tuple[dict[int, Described], dict[int, Described]]:
        """Return the reasons and the remarks, each by the index of the predictions that have any."""
        found: tuple[dict[int, Described], dict[int, Described]] = {}, {}
        size = len(self.value)
        for finding in self.findings:
            rows, plain = np.flatnonzero(np.broadcast_to(finding.rows, size)), finding.described()
            doubts = np.broadcast_to(finding.doubts, size)[rows].tolist()
            times = [None] * len(rows) if finding.times is None else np.broadcast_to(finding.times, size)[rows].tolist()
            for row, doubt, time in zip(rows.tolist(), doubts, times, strict=True):
                own = found[not doubt].setdefault(row, [])
                entry = plain if time is None else plain | {"time": iso_time(time)}
                if entry not in own:  # each label of a text column may have raised the same one
                    own.append(entry)
        return found

    def reasons(self, row: int) -> Described:
        """Return why one prediction is not good."""
        return self.described()[0].get(row, [])

    def remarks(self, row: int) -> Described:
        """Return the faults that do not touch one prediction's value."""
        return self.described()[1].get(row, [])


def iso_time(microseconds: int) -> str:
    """Write a time as the API does, such as 2025-03-04T08:00:00Z."""
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat().replace("+00:00", "Z")
