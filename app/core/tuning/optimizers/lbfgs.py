"""Bounded quasi-Newton descent (L-BFGS-B), for methods that know their gradient."""

from collections.abc import Callable

import numpy as np
import scipy

from app.core.data.arrays import Floats
from app.core.tuning.optimizers.problem import SearchProblem

PATIENCE, MIN_GAIN = 5, 0.25
"""A descent stops when this many iterations together gain less than this.

The loss is a negative log likelihood, where a quarter of a unit is far too little to tell two models apart.
"""
ROUGH_GAIN, PROMISED_GAIN = 4.0, 0.1
"""The same for a descent on a rough loss; and the least gain that a step on the true loss then has to promise."""
LONGEST_STEP, LEAST_CURVATURE = 2.0, 0.06
"""How far such a step may move any parameter, and the curvature that is assumed where the loss is flat."""

Differentiable = Callable[[Floats], tuple[float, Floats]]


def lbfgs(problem: SearchProblem, rng: np.random.Generator, population: int, iterations: int) -> None:
    """Minimise by `population` descents: one from the first guess, and the others from random points.

    Where the problem has a rough loss, the descent is on that, and only a few last steps are on the true one.
    """
    for start in problem.scatter(rng, population):
        if problem.rough is None:
            _descend(problem, problem.loss_and_gradient, start, iterations, MIN_GAIN)
        else:
            near = _descend(problem, problem.rough, start, iterations, ROUGH_GAIN)
            _refine(problem, near, _curvature(problem.rough, near), iterations)


def _descend(problem: SearchProblem, loss: Differentiable, start: Floats, iterations: int, gain: float) -> Floats:
    losses: list[float] = []

    def stop_when_level(intermediate_result: "scipy.optimize.OptimizeResult") -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > PATIENCE and losses[-PATIENCE - 1] - losses[-1] < gain:
            raise StopIteration

    found = scipy.optimize.minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(problem.low, problem.high),
        callback=stop_when_level,
        options={"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 40},
    )
    return np.asarray(found.x)


def _curvature(loss: Differentiable, point: Floats, step: float = 1e-3) -> Floats:
    """Estimate the Hessian by differences of the gradient, and make it positive definite."""
    gradients = np.array([loss(point + step * axis)[1] for axis in np.eye(len(point))])
    hessian = (gradients - loss(point)[1]) / step
    spectrum, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return np.asarray(axes * np.maximum(np.abs(spectrum), LEAST_CURVATURE) @ axes.T)


def _refine(problem: SearchProblem, point: Floats, hessian: Floats, iterations: int) -> None:
    """Take BFGS steps from this estimate of the Hessian, each the best within the bounds and a trusted reach."""
    (loss, gradient), reach = problem.loss_and_gradient(point), LONGEST_STEP
    for _ in range(iterations):
        spectrum, axes = np.linalg.eigh(hessian)
        roots = np.sqrt(np.maximum(spectrum, LEAST_CURVATURE**2))
        room = np.maximum(problem.low - point, -reach), np.minimum(problem.high - point, reach)
        step = scipy.optimize.lsq_linear((axes * roots).T, -gradient @ axes / roots, room, "bvls").x
        expected = hessian @ step
        if -step @ (gradient + expected / 2) < PROMISED_GAIN:
            return
        new_loss, new_gradient = problem.loss_and_gradient(point + step)
        if step @ (change := new_gradient - gradient) > 0:
            hessian = hessian + np.outer(change, change) / (step @ change)
            hessian -= np.outer(expected, expected) / (step @ expected)
        if new_loss < loss:
            point, loss, gradient, reach = point + step, new_loss, new_gradient, LONGEST_STEP
        else:
            reach = np.abs(step).max() / 2
