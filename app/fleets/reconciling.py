"""Move the forecasts of a fleet's members so that parts add up to their totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.ensemble.hierarchy import reconciled
from app.core.tasks.forecast.live import LiveForecast
from app.core.uncertainty.findings import MATTERS, Finding, Reason
from app.core.uncertainty.predictions import GOOD

DOUBTED = 10.0
"""A step that is not good counts as this many times less certain, so that it gives way to those that are."""
RECENT_ROWS = 12
"""A total is enforced while it holds on this many of the newest rows."""
_WIDTH = 3.29
"""A 90% interval, in standard deviations."""


@dataclass(frozen=True)
class OwnForecast:
    """What a member forecasts by itself. Each array is (steps,), and its period is in microseconds."""

    times: Ints
    value: Floats
    spread: Floats
    good: Mask
    low: Floats
    high: Floats
    period: int

    @classmethod
    def of(cls, live: LiveForecast, now: int) -> "OwnForecast":
        own = live.forecast(now)
        assert own.times is not None
        low, high = (np.broadcast_to(bound, len(own.value)) for bound in live.bounds(now))
        return cls(
            own.times,
            own.value,
            (own.upper - own.lower) / _WIDTH,
            own.quality == GOOD,
            low,
            high,
            live.model.ensemble.series.grid.period,
        )


@dataclass
class Reconciliation:
    """The values at which members add up. Times are those of any member's steps."""

    times: Ints
    values: dict[str, Floats]
    unmet: dict[str, list[tuple[Mask, str]]] = field(default_factory=dict)
    """For a total, the times at which its parts do not add up to it, and why."""

    @classmethod
    def of(
        cls, own: Mapping[str, OwnForecast], totals: Mapping[str, Sequence[str]], dataset: DatasetView, now: int
    ) -> "Reconciliation":
        times = np.unique(np.concatenate([np.empty(0, np.int64), *(each.times for each in own.values())]))
        place = {target: k for k, target in enumerate(own)}
        value, spread, low, high = np.full((4, len(own), len(times)), np.nan)
        for k, each in enumerate(own.values()):
            at = k, times.searchsorted(each.times)
            value[at], low[at], high[at] = each.value, each.low, each.high
            spread[at] = each.spread * np.where(each.good, 1, DOUBTED)
        totals = {total: parts for total, parts in totals.items() if total in own}
        obstacles = {total: _obstacle(total, parts, own, dataset, now) for total, parts in totals.items()}
        rules = {place[total]: [place[part] for part in totals[total]] for total in totals if not obstacles[total]}
        moved = reconciled(value, spread, rules, low, high)
        found = cls(times, dict(zip(own, moved, strict=True)))
        for total, obstacle in obstacles.items():
            if obstacle:
                found.unmet[total] = [(np.ones(len(times), bool), obstacle)]
            else:
                summed = moved[rules[place[total]]].sum(axis=0)
                apart = np.abs(summed - moved[place[total]]) > 1e-6 * np.abs(moved[rules[place[total]]]).sum(axis=0)
                found.unmet[total] = [
                    (np.isnan(summed), "a part has no forecast for this period"),
                    (apart, "their ranges do not allow it"),
                ]
        return found

    def applied(self, target: str, live: LiveForecast, now: int) -> LiveForecast:
        """Return a member's forecast, moved to its reconciled values. It goes by time, since rows may have come."""
        if target not in self.values:
            return live
        own = OwnForecast.of(live, now)
        at = np.minimum(self.times.searchsorted(own.times), len(self.times) - 1)
        met = self.times[at] == own.times
        shift = np.nan_to_num(self.values[target][at] - own.value) * met
        findings = [
            Finding(Reason.INCONSISTENT, target, rows, doubts=False, detail=f"Its parts do not add up to it: {why}.")
            for times, why in self.unmet.get(target, ())
            if (rows := times[at] & met).any()
        ]
        # At a quiet hour, a count's interval may have no width.
        if (far := np.abs(shift) > _WIDTH / 2 * np.maximum(own.spread, np.nan_to_num(own.spread).mean() / 4)).any():
            detail = f"To add up with the other members, {target} was moved out of its own interval."
            findings.append(Finding(Reason.INCONSISTENT, target, far, detail=detail))
        return live.moved(now, shift, findings)


def _obstacle(
    total: str, parts: Sequence[str], own: Mapping[str, OwnForecast], dataset: DatasetView, now: int
) -> str | None:
    """Return why a total cannot be enforced at any step, if so."""
    if lacking := [part for part in parts if part not in own]:
        return f"{lacking[0]} has no forecast on the fleet's dataset"
    if unlike := [part for part in parts if own[part].period != own[total].period]:
        return f"{unlike[0]} has periods of another length"
    recent = dataset.series([total, *parts], end=now + 1, last=RECENT_ROWS).columns
    gaps = np.abs(recent[total] - np.sum([recent[part] for part in parts], axis=0))
    spreads = own[total].spread[np.isfinite(own[total].spread)]
    if len(gaps := gaps[np.isfinite(gaps)]) and len(spreads) and np.median(gaps) > MATTERS * spreads.mean():
        return f"the newest rows miss it by about {np.median(gaps):.3g}"
    return None
