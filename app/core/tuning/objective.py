"""What a method gives to a hyperparameter search: a loss function and a search space."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.core.data.arrays import Floats

Parameters = dict[str, Any]
"""A method's hyperparameters by name, as JSON values."""


@dataclass(frozen=True)
class Dimension:
    """One hyperparameter's bounds, and a first guess if there is one. Equal bounds hold it fixed."""

    name: str
    low: float
    high: float
    start: float | None = None
    log: bool = False
    """Whether to search over the logarithm."""
    integer: bool = False


@dataclass(frozen=True)
class Objective:
    """A loss to minimise over `space`. Its functions take values in the parameters' own units, in that order."""

    space: list[Dimension]
    losses: Callable[[Floats, Floats], Floats]
    """Scores candidates (candidates, parameters), given the loss that each has to beat (candidates,).

    It may stop early and return infinity for a candidate that will not beat it.
    """
    seconds: float
    """The cost of one candidate on a nominal core, estimated from sizes alone.

    Searches are planned by this and never by the clock, so that a result does not depend on the machine's speed.
    """
    enough: int = 1_000_000
    """The number of candidates past which a search gains nothing more."""
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]] | None = None
    rough: Callable[[Floats], tuple[float, Floats]] | None = None
    """A far cheaper stand-in for `loss_and_gradient`, on which a descent can do most of its way."""
    forget: Callable[[], None] | None = None
    """Clears the warm starts, for an objective whose losses depend on the candidates that came before."""
