"""Running an optimizer on an objective: sizing the search, recording its trials, and stopping at the time budget."""

import contextlib
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from app.core.compiled import threads
from app.core.data.arrays import Floats
from app.core.tuning.objective import Objective, Parameters
from app.core.tuning.optimizers import OPTIMIZERS
from app.core.tuning.optimizers.problem import Optimizer, SearchProblem
from app.core.tuning.trial_log import Batch, TrialLog

MAX_CANDIDATES = 2_000_000
"""A search ends after this many candidates, whatever its budget, because each is stored as a trial."""
BATCH_SECONDS = 1.0
"""Candidates are scored in batches of about this much work, so that a cancel or the budget's end is soon noticed."""
WARM_START_SECONDS = 6.0
"""Warm starts are cleared after this much work, at the same batches in every run of a job.

A job that resumes goes back to the last such batch, and so gets the numbers that it would have got.
"""


@dataclass(frozen=True)
class Outcome:
    """The losses (candidates,) of one search, in the order in which they were scored."""

    name: str
    losses: Floats


@dataclass(frozen=True)
class Searcher:
    """The settings under which one part of a job runs its searches: optimizer, seed, time and trial log.

    It is immutable. `part`, `attempt` and `using` derive the searchers of smaller parts.
    """

    trial_log: TrialLog
    seed: int
    seconds: float
    """The seconds of work to plan for, on a nominal core."""
    name: str = ""
    budget: float = 300.0
    """The whole job's time limit in seconds, by which a method decides whether it can afford an exact fit."""
    progress: tuple[float, float] = (0.0, 1.0)
    """The range of the job's progress, from 0 to 1, that this part covers."""
    reserve: float = 0.0
    """The seconds of the budget to leave for what follows the searches."""
    optimizer: str = "random"
    population: int | None = None
    iterations: int | None = None
    fixed: Parameters = field(default_factory=dict)
    """Parameters that the user has set, and that are not searched."""
    outcomes: list[Outcome] = field(default_factory=list)

    def part(self, name: str, start: float = 0.0, stop: float = 1.0) -> "Searcher":
        """Return a searcher for the share of this one's work from `start` to `stop`, both between 0 and 1."""
        first, last = self.progress
        return replace(
            self,
            name=f"{self.name}/{name}".strip("/"),
            seconds=self.seconds * (stop - start),
            progress=(first + (last - first) * start, first + (last - first) * stop),
        )

    def attempt(self, name: str, seed: int, position: int, count: int) -> "Searcher":
        """Return a searcher for run `position` of the `count` that a job compares.

        Each run plans for all the work, so that it gives the result that a job of its own would.
        """
        part = self.part(name, position / count, (position + 1) / count)
        return replace(part, seconds=self.seconds, seed=seed, outcomes=[])

    def using(self, optimizer: str, population: int | None = None, iterations: int | None = None) -> "Searcher":
        """Return a searcher with this optimizer. A size that is left out is planned from the time."""
        return replace(self, optimizer=optimizer, population=population, iterations=iterations)

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a random generator that depends only on the seed and on `purpose`."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def report(self, done: float) -> None:
        """Report that the share `done` of this part is finished."""
        first, last = self.progress
        self.trial_log.report(first + (last - first) * min(done, 1.0), self.name)

    @property
    def out_of_time(self) -> bool:
        """Whether no more than the reserve is left of the job's budget."""
        return self.trial_log.seconds_left() <= self.reserve

    def minimise(self, objective: Objective) -> Parameters:
        """Run the optimizer on `objective`, and return the best parameters found, with the fixed ones."""
        optimizer = OPTIMIZERS[self.optimizer]
        population, iterations = self._size(optimizer, objective)
        search = _Search(self, objective, population * (1 + iterations * optimizer.moves))
        if search.free.any():
            with contextlib.suppress(_OutOfTime):
                optimizer.run(search, self.rng("search"), population, iterations)
            self.outcomes.append(Outcome(self.name, np.concatenate(search.history)))
        return {d.name: int(v) if d.integer else float(v) for d, v in zip(objective.space, search.best, strict=True)}

    def _size(self, optimizer: Optimizer, objective: Objective) -> tuple[int, int]:
        """Choose the population and iterations that the planned seconds allow, unless the job has set them."""
        affordable = min(objective.enough, self.seconds / objective.seconds)
        balanced = round(math.sqrt(affordable / optimizer.moves / 1.5))
        population = self.population or min(optimizer.population, max(4, balanced))
        iterations = int(affordable / (population * optimizer.moves)) - 1
        fewest = 15 if optimizer.needs_gradient else 1
        return population, self.iterations or min(optimizer.iterations, max(fewest, iterations))


class _OutOfTime(Exception):
    pass


class _Search(SearchProblem):
    """An objective as an optimizer sees it: only the free parameters, some as logarithms.

    It keeps the best candidate, records every batch, and replays those that an interrupted run recorded.
    """

    def __init__(self, searcher: Searcher, objective: Objective, planned: int) -> None:
        self.searcher, self.objective, self.planned = searcher, objective, planned
        space = objective.space
        self.names = [d.name for d in space]
        self.free = np.array([d.name not in searcher.fixed and d.low < d.high for d in space])
        free = [d for d, is_free in zip(space, self.free, strict=True) if is_free]
        self.log, self.integer = (np.array([d.log for d in free], bool), np.array([d.integer for d in free], bool))
        self.low, self.high = (self._coordinates([d.low for d in free]), self._coordinates([d.high for d in free]))
        starts = [d.start for d in free if d.start is not None]
        self.start = None
        if len(starts) == len(free):
            self.start = np.clip(self._coordinates(starts), self.low, self.high)
        self.best = np.array([searcher.fixed.get(d.name, d.start or d.low) for d in space], float)
        self.best_loss, self.evaluated = math.inf, 0
        self.history: list[Floats] = []
        self.batch_size = max(2, int(BATCH_SECONDS / objective.seconds))
        self.period = max(1, int(WARM_START_SECONDS / objective.seconds))
        self.recorded = self._resumable(searcher.trial_log.load_trials(searcher.name))
        self.rough = objective.rough and partial(self._roughly, objective.rough)

    def _coordinates(self, values: list[float]) -> Floats:
        array = np.array(values, float)
        np.log(array, out=array, where=self.log)
        return array

    def _values(self, points: Floats) -> Floats:
        free = np.exp(points, out=points.copy(), where=self.log)
        values = np.repeat(self.best[None], len(points), axis=0)
        values[:, self.free] = np.rint(free, out=free, where=self.integer)
        return values

    def _forgets(self, evaluated: int, count: int) -> bool:
        """Tell whether warm starts are cleared before the batch of `count` that follows `evaluated` candidates."""
        return self.objective.forget is not None and (evaluated + count) // self.period > evaluated // self.period

    def _resumable(self, batches: list[Batch]) -> list[Batch]:
        """Return the recorded batches that may be replayed: with warm starts, those before the last clearing."""
        if self.objective.forget is None or self.searcher.out_of_time:
            return batches
        evaluated = usable = 0
        for position, batch in enumerate(batches):
            if self._forgets(evaluated, len(batch.losses)):
                usable = position
            evaluated += len(batch.losses)
        return batches[:usable]

    def _evaluate(self, values: Floats, to_beat: Floats | None) -> Batch:
        """Score a batch, or replay it from the trial log. Without `to_beat`, compute its gradient too."""
        searcher, objective, position = self.searcher, self.objective, len(self.history)
        if position < len(self.recorded) and np.array_equal(self.recorded[position].points, values):
            batch = self.recorded[position]
        else:
            if position and (searcher.out_of_time or self.evaluated >= MAX_CANDIDATES):
                raise _OutOfTime
            if objective.forget and self._forgets(self.evaluated, len(values)):
                objective.forget()
            if to_beat is None and objective.loss_and_gradient:
                loss, gradient = objective.loss_and_gradient(values[0])
                batch = Batch(values, np.array([loss]), gradient[None])
            else:
                assert to_beat is not None
                batch = Batch(values, np.asarray(objective.losses(values, to_beat), float))
            searcher.trial_log.record(searcher.name, self.names, position, batch)
        self.history.append(batch.losses)
        self.evaluated += len(values)
        lowest = batch.losses.argmin()
        if batch.losses[lowest] < self.best_loss:
            self.best, self.best_loss = values[lowest], batch.losses[lowest]
        searcher.report(self.evaluated / self.planned)
        return batch

    def losses(self, points: Floats, to_beat: Floats | None = None) -> Floats:
        values, bounds = self._values(points), np.full(len(points), np.inf) if to_beat is None else to_beat
        spans = threads.spans(len(points), self.batch_size)
        return np.concatenate([self._evaluate(values[span], bounds[span]).losses for span in spans])

    def loss_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        values = self._values(point[None])
        batch = self._evaluate(values, None)
        assert batch.gradients is not None
        return float(batch.losses[0]), self._by_coordinate(values[0], batch.gradients[0])

    def _roughly(self, rough: Callable[[Floats], tuple[float, Floats]], point: Floats) -> tuple[float, Floats]:
        self.searcher.report(self.evaluated / self.planned)
        loss, gradient = rough(values := self._values(point[None])[0])
        return loss, self._by_coordinate(values, gradient)

    def _by_coordinate(self, values: Floats, gradient: Floats) -> Floats:
        """Turn a gradient by all the parameters into one by the optimizer's coordinates."""
        return np.asarray(gradient[self.free] * np.where(self.log, values[self.free], 1))
