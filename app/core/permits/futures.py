"""Possible values of the samples that have no result yet."""

from dataclasses import dataclass

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.permits.ledger import Ledger
from app.core.permits.permit import Permit
from app.core.permits.process import ResultProcess
from app.core.uncertainty.predictions import Described

FEWEST_RUNS = 10


@dataclass(frozen=True)
class Futures:
    """Paths (samples, paths) in the permit's unit."""

    paths: Floats
    reasons: Described
    """What casts doubt on the estimates that they rest on."""
    doubted: int
    """How many of the samples have such an estimate."""
    unaided: Floats | None
    """Where there is doubt, the paths from the results alone."""


class Simulator:
    """Draws futures. It keeps the process that it fitted last, since inputs come more often than results."""

    def __init__(self) -> None:
        self._fitted: tuple[object, ResultProcess] | None = None

    def futures(self, ledger: Ledger, times: Ints, stride: int) -> Futures:
        """Return paths through the samples at these times, each of which stands for a run of `stride`."""
        process = self._process(ledger, stride)
        if stride > 1:  # A model estimates single samples, and its reach is as nothing beside so many.
            return Futures(process.paths(times), [], 0, None)
        # The present estimate is no sample, but it tells where the next ones start from.
        assert ledger.present.times is not None
        present = ledger.present.times
        steps = np.union1d(times, present[(present > process.newest) & (present < times[-1])])
        own, estimates = steps.searchsorted(times), ledger.source.estimates(steps, ledger.present, ledger.now)
        quantiles = estimates.quantiles * ledger.scale_at(steps[: len(estimates.quantiles)])[:, None]
        paths = process.paths(steps, quantiles.clip(*ledger.bounds))[own]
        doubts = {step: found for step, found in estimates.reasons.items() if step < len(quantiles)}
        reasons = {(each["code"], each.get("column")): each for found in doubts.values() for each in found}
        unaided = process.paths(steps)[own] if reasons else None
        return Futures(paths, [*reasons.values()], int(np.isin(own, [*doubts]).sum()), unaided)

    def _process(self, ledger: Ledger, stride: int) -> ResultProcess:
        past = ledger.past
        key = hash(past.times.tobytes()), hash(past.values.tobytes()), stride, ledger.bounds
        if self._fitted is None or self._fitted[0] != key:
            times, values = _in_runs(ledger.permit, past.times, past.values, min(stride, len(past) // FEWEST_RUNS))
            self._fitted = key, ResultProcess.fit(times, values, ledger.zone, *ledger.bounds)
        return self._fitted[1]


def _in_runs(permit: Permit, times: Ints, values: Floats, stride: int) -> tuple[Ints, Floats]:
    """Return one value for each run of `stride` results: what the run adds to the permit's figure."""
    if stride <= 1:
        return times, values
    times, runs = (own[len(own) % stride :].reshape(-1, stride) for own in (times, values))
    if permit.averaged or permit.statistic in ("mean", "sum", "total"):
        return times[:, stride // 2], runs.mean(axis=1)
    if permit.statistic in ("max", "min"):
        return times[:, stride // 2], runs.max(axis=1) if permit.statistic == "max" else runs.min(axis=1)
    return times[:, stride // 2], runs[:, stride // 2]
