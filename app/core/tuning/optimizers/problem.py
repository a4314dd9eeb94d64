"""The interface between an optimizer and what it minimises: bounds, and a way to score points within them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.core.data.arrays import Floats


class SearchProblem(ABC):
    """A loss over the box from `low` to `high`, each (parameters,).

    It remembers the best point that it has scored, so an optimizer returns nothing.
    """

    low: Floats
    high: Floats
    start: Floats | None
    """A first guess, where the method has one."""
    rough: Callable[[Floats], tuple[float, Floats]] | None = None
    """A far cheaper loss of about the same shape, with its gradient. The points that it scores are not remembered."""

    @abstractmethod
    def losses(self, points: Floats, to_beat: Floats | None = None) -> Floats:
        """Score `points` (n, parameters). A point that will not reach its loss in `to_beat` (n,) may get infinity."""

    @abstractmethod
    def loss_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        """Compute the loss at one point, and its gradient (parameters,)."""

    def scatter(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw a first population (count, parameters), uniform in the box. Its first member is the guess, if any."""
        points = rng.uniform(self.low, self.high, (count, len(self.low)))
        if self.start is not None:
            points[0] = self.start
        return points

    def keep_better(self, points: Floats, losses: Floats, moved: Floats) -> None:
        """Score `moved`, clipped to the box, and update `points` and `losses` in place wherever it is no worse."""
        moved = np.clip(moved, self.low, self.high)
        new = self.losses(moved, losses)
        accepted = new <= losses
        points[accepted], losses[accepted] = moved[accepted], new[accepted]


@dataclass(frozen=True)
class Optimizer:
    """An optimizer's function, with the largest population and iteration count that are planned for it."""

    run: Callable[[SearchProblem, np.random.Generator, int, int], None]
    """The function, which takes the problem, a random generator, the population and the iterations."""
    population: int
    iterations: int
    moves: int = 1
    """How many candidates it scores for each member of the population in each iteration."""
    needs_gradient: bool = False
