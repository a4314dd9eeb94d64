"""The outlook on a permit: where its figure stands, and where it will end."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.permits import quality
from app.core.permits.figures import Figure
from app.core.permits.flows import Flows
from app.core.permits.futures import Simulator
from app.core.permits.ledger import Ledger, Window
from app.core.permits.permit import Permit
from app.core.permits.process import FEWEST_RESULTS
from app.core.permits.quality import Note, note
from app.core.permits.sources import PLANT_OFF, Results, ResultSource
from app.core.permits.windows import calendar
from app.core.uncertainty.predictions import BAD, GOOD, UNCERTAIN, Described, Predictions

PermitState = Literal["open", "met", "broken"]
_HUGE = 1e200


@dataclass(frozen=True)
class Outlook:
    """One window of a permit. A number that there is none of is NaN."""

    window: Window
    so_far: float
    results: int
    pending: int
    remaining: int
    value: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    exceedance: float = np.nan
    state: PermitState = "open"
    remaining_limit: float = np.nan
    remaining_lower_limit: float = np.nan
    notes: list[Note] = field(default_factory=list)

    @property
    def reasons(self) -> Described:
        return [finding for finding, doubts in self.notes if doubts]

    @property
    def remarks(self) -> Described:
        return [finding for finding, doubts in self.notes if not doubts]

    @property
    def quality(self) -> int:
        return BAD if np.isnan(self.exceedance) else UNCERTAIN if self.reasons else GOOD


class LivePermit:
    """A permit of a live model. It holds only caches, and is not safe for two threads at once."""

    def __init__(self, permit: Permit, source: ResultSource, zone: str, aliases: Mapping[str, str] = {}) -> None:
        self.permit, self._source, self._zone = permit, source, zone
        self.flow = permit.flow and aliases.get(permit.flow, permit.flow)
        self._flows, self._simulator = Flows(self.flow) if self.flow else None, Simulator()

    def ledger(self, dataset: DatasetView, now: int, present: Predictions, since: int | None = None) -> Ledger:
        """Return the results as they stand, for the windows from `since` on. `present` is the model's own answer."""
        return Ledger(self.permit, self._source, dataset, self._zone, now, present, self._flows, since)

    def outlook(self, ledger: Ledger, window: Window, level: float = 0.9) -> Outlook:
        """Return the outlook on a window, whose interval holds this share of final figures."""
        permit, known, (times, weights) = self.permit, ledger.known(window), ledger.unknown(window)
        days = ledger.running_days(window) if permit.statistic == "total" else 1.0
        figure = Figure(permit, known.values, weights, self._groups(known, times), days)
        pending = int(weights[times <= ledger.moment].sum())
        found = Outlook(window, figure.so_far, len(known), pending, int(weights.sum()) - pending)
        is_over = not len(times) and window[1] <= ledger.now + 1
        if not len(known) + len(times):
            return _without_samples(ledger, found, is_over)
        paths: Floats
        if not len(times):
            paths, notes = np.empty((0, 1)), []
        elif len(ledger.past) < FEWEST_RESULTS:
            lacking = permit.flow if len(ledger.measured) >= FEWEST_RESULTS else None
            detail = f"An outlook takes {FEWEST_RESULTS} results or more{', each with its flow' if lacking else ''}."
            return replace(found, notes=[note("missing", detail, True, lacking or self._source.target)])
        else:
            futures = self._simulator.futures(ledger, times, int(weights.max()))
            paths, notes = futures.paths, [*quality.of_futures(ledger, window, figure, futures)]
        notes += [*quality.of_the_clock(ledger, window), *quality.of_results(ledger, window, known, figure, paths)]
        finals = figure.of(paths)
        lower, value, upper = _quantiles(finals, level, whole=permit.statistic == "count")
        passed = permit.figure_limits.passed_by(finals)
        broken = passed[0] if is_over else _is_beyond_mending(figure, *ledger.bounds)
        # No count of paths shows that something cannot happen.
        chance = passed.mean() if broken or not len(times) else (passed.sum() + 0.5) / (len(passed) + 1)
        return replace(
            _with_what_is_left(found, figure),
            value=value,
            lower=lower,
            upper=upper,
            exceedance=float(chance),
            state="broken" if broken else "met" if is_over else "open",
            notes=notes,
        )

    def _groups(self, known: Results, unknown: Ints) -> Ints | None:
        if self.permit.averaged is None:
            return None
        return calendar(self.permit.averaged, self._zone, self.permit.starts).index(np.append(known.times, unknown))


def _quantiles(finals: Floats, level: float, whole: bool) -> list[float]:
    shares = [0.5 - level / 2, 0.5, 0.5 + level / 2]
    found: list[float] = np.quantile(finals, shares, method="inverted_cdf" if whole else "linear").tolist()
    return found


def _without_samples(ledger: Ledger, found: Outlook, is_over: bool) -> Outlook:
    """A window in which no sample is due cannot be broken. One whose samples were missed cannot be judged."""
    window = found.window
    notes = [*quality.of_the_clock(ledger, window), *quality.of_unused(ledger, window)]
    if ledger.expected(window) or (ledger.reported(window).standing != PLANT_OFF).any() or not len(ledger.results):
        flow = ledger.permit.flow if len(ledger.measured) and not len(ledger.results) else None
        detail = f"No result has a value of {flow}, its flow." if flow else "The period has no result that can be used."
        lacking = note("missing", detail, True, flow or ledger.source.target)
        return replace(found, notes=[lacking, *notes])
    detail = "No sample is due in this period, by the usual schedule, the permit's months and the plant's running."
    notes.append(note("unsampled", detail, False))
    return replace(found, exceedance=0.0, state="met" if is_over else "open", notes=notes)


def _is_beyond_mending(figure: Figure, floor: float, ceiling: float) -> bool:
    """Return whether the permit is broken whatever comes. More samples could still dilute a mean or a percentile."""
    permit = figure.permit
    if permit.allowed is not None:
        return figure.settled_outside > permit.allowed
    too_high = permit.statistic in ("max", "sum") and figure.at(max(floor, -_HUGE)) > permit.limits.upper
    return too_high or (permit.statistic == "min" and figure.at(min(ceiling, _HUGE)) < permit.limits.lower)


def _with_what_is_left(found: Outlook, figure: Figure) -> Outlook:
    permit = figure.permit
    if permit.allowed is not None:
        return replace(found, remaining_limit=permit.allowed - figure.settled_outside) if len(figure.weights) else found
    lower, upper = (figure.needed_for(limit) if np.isfinite(limit) else np.nan for limit in permit.limits)
    return replace(found, remaining_limit=upper, remaining_lower_limit=lower)
