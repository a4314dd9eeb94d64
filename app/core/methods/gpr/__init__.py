"""Gaussian process regression, with a sum of kernels whose parameters maximise the marginal likelihood."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from app.core.compiled import linalg, threads
from app.core.data.arrays import Floats, Ints
from app.core.methods import expansion, kd_tree
from app.core.methods.base import CrossFit, Method, columns_of
from app.core.methods.gpr import likelihood
from app.core.methods.gpr.covariance import Covariance, Kernel, space
from app.core.serialization.codec import serializable
from app.core.tuning.cross_validation import CrossValidationSet
from app.core.tuning.objective import Dimension, Objective, Parameters
from app.core.tuning.search import Searcher

MAX_EXACT_ROWS = 10_000
BLOCK_ROWS, SEARCH_ROWS = 1000, 8000
NOISE_SEARCH_ROWS = 1500
ROUGH_ROWS, ROUGH_FROM_ROWS, ROUGH_PARAMETERS = 250, 700, 64
"""One large block's likelihood is first maximised over small ones, unless too many parameters make that no quicker."""


@serializable("gpr")
@dataclass(frozen=True)
class Posterior:
    """A fitted GP's posterior mean. It keeps no variance, because intervals are calibrated on held-out errors."""

    covariance: Covariance
    mean: expansion.Expansion

    def predict(self, x: Floats) -> Floats:
        """Predict (rows,) from `x` (rows, inputs)."""
        return self.mean.predict(self.covariance.coordinates(x))


class Gpr(Method):
    """The Gaussian process method."""

    optimizer = "lbfgs"
    has_gradient = True
    settable = r"noise|bend:.*|\w+\.(variance|alpha|period|length(:.*)?)"

    kernel: list[Kernel] = Field(
        ["squared_exponential", "laplace"], min_length=1, description="One kernel, or several to add up."
    )
    ard: bool = Field(True, description="A length scale for each input.")
    warp: bool = Field(True, description="Let each input be bent toward a logarithmic scale.")
    noise: Literal["likelihood", "cross_validated"] = Field(
        "likelihood", description="`cross_validated` searches it again, at random, once the kernel is settled."
    )

    @field_validator("kernel", mode="before")
    @classmethod
    def _as_list(cls, kernel: object) -> object:
        return [kernel] if isinstance(kernel, str) else kernel

    @field_validator("kernel")
    @classmethod
    def _each_once(cls, kernel: list[Kernel]) -> list[Kernel]:
        return list(dict.fromkeys(kernel))

    def covariance(self, parameters: Parameters) -> Covariance:
        """Build the covariance function that tuned `parameters` describe."""
        values = np.array([value for name, value in parameters.items() if re.fullmatch(self.settable, name, re.S)])
        return Covariance(
            list(self.kernel), self.ard, np.array(parameters["input_low"]), np.array(parameters["input_span"]), values
        )

    def tune(self, sample: CrossValidationSet, searcher: Searcher) -> Parameters:
        """Maximise the marginal likelihood, then search the noise again by cross-validation if that is asked for.

        A metric other than RMSE asks for it too. The result also says how many rows the budget can fit exactly.
        """
        span = np.ptp(sample.x, axis=0)
        extent = {"input_low": sample.x.min(axis=0).tolist(), "input_span": np.where(span > 0, span, 1).tolist()}
        searches_noise = self.noise == "cross_validated" or sample.metric != "rmse"
        first = searcher.part("kernel", 0, 0.8) if searches_noise else searcher
        parameters = first.minimise(self._likelihood(sample, extent, first.seconds)) | extent
        if searches_noise:
            objective = _noise_objective(sample.at_most(NOISE_SEARCH_ROWS), self.covariance(parameters))
            parameters |= searcher.part("noise", 0.8, 1).using("random").minimise(objective)
        exact = int(np.clip(2200 * searcher.budget ** (1 / 3), 2 * expansion.MAX_INDUCING, MAX_EXACT_ROWS))
        inducing = expansion.affordable_inducing(len(sample), searcher.seconds / 2)
        return parameters | {"max_exact_rows": exact, "inducing_points": inducing}

    def _likelihood(self, sample: CrossValidationSet, extent: Parameters, seconds: float) -> Objective:
        """Build the likelihood objective. On many rows it is a product over compact blocks, whose cost is linear."""
        dimensions = space(sample.x, sample.names, self.kernel, self.ard, self.warp)
        untuned = self.covariance({d.name: d.start for d in dimensions} | extent)
        cost = partial(
            likelihood.block_seconds, coordinates=sample.x.shape[1] * len(self.kernel), terms=len(self.kernel)
        )

        def over(regions: list[Ints]) -> Objective:
            blocks = [(sample.x[rows], sample.y[rows]) for rows in regions]
            seconds = sum(cost(len(rows)) for rows in regions)
            return likelihood.objective(dimensions, lambda values: replace(untuned, values=values), blocks, seconds)

        blocks = _blocks(sample, seconds / 60, cost)
        if len(blocks) > 1 or len(sample) < ROUGH_FROM_ROWS or len(dimensions) > ROUGH_PARAMETERS:
            return over(blocks)
        return replace(over(blocks), rough=over(kd_tree.regions(sample.x, ROUGH_ROWS)).loss_and_gradient)

    def exact(self, covariance: Covariance, x: Floats, y: Floats) -> tuple[Posterior, Floats]:
        """Fit the exact GP. Return its posterior, and the Cholesky factor (rows, rows) of K + noise · I."""
        points = covariance.coordinates(x)
        factor = expansion.factorise(points, covariance.terms, covariance.noise)
        mean = expansion.Expansion(columns_of(points), linalg.solve(factor, y), covariance.terms)
        return Posterior(covariance, mean), factor

    def fit(self, x: Floats, y: Floats, parameters: Parameters) -> Posterior:
        """Fit exactly on up to `parameters["max_exact_rows"]` rows, and on inducing points past that."""
        covariance = self.covariance(parameters)
        if len(y) <= parameters["max_exact_rows"]:
            return self.exact(covariance, x, y)[0]
        points = covariance.coordinates(x)
        inducing = expansion.inducing_points(points, parameters["inducing_points"])
        return Posterior(covariance, expansion.fit_on_inducing(points, y, inducing, covariance.terms, covariance.noise))

    def approximation(self, rows: int, parameters: Parameters) -> str | None:
        return f"{parameters['inducing_points']:,} inducing points" if rows > parameters["max_exact_rows"] else None

    def cross_fit(self, sample: CrossValidationSet, parameters: Parameters) -> CrossFit:
        """Fit, with closed-form leave-one-out predictions where they apply; otherwise use the folds.

        Left out, row i has the error αᵢ / (K⁻¹)ᵢᵢ, with α = K⁻¹y (Rasmussen and Williams, 2006, equation 5.12).
        """
        if not sample.leaves_one_out or len(sample) > parameters["max_exact_rows"]:
            return super().cross_fit(sample, parameters)
        posterior, factor = self.exact(self.covariance(parameters), sample.x, sample.y)
        inverse_factor = linalg.invert_factor(factor)
        errors = posterior.mean.weights / np.einsum("ij,ij->j", inverse_factor, inverse_factor)
        return CrossFit(posterior, (sample.y - errors)[sample.held], parameters)


def _blocks(sample: CrossValidationSet, seconds: float, cost: Callable[[int], float]) -> list[Ints]:
    """Choose the blocks of rows whose likelihoods are multiplied: as many and as large as `seconds` allows."""
    size = BLOCK_ROWS
    while size > 250 and cost(min(size, len(sample))) > seconds:
        size //= 2
    if len(sample) <= size:
        return [np.arange(len(sample))]
    size = min(size, 500)
    count = max(2, int(seconds / cost(size)))
    rows = np.arange(min(len(sample), SEARCH_ROWS, count * size))
    rows = rows * len(sample) // len(rows)
    return [rows[region] for region in kd_tree.regions(sample.x[rows], size)]


def _noise_objective(sample: CrossValidationSet, covariance: Covariance) -> Objective:
    """Build the objective for the noise: its cross-validated loss, from one eigendecomposition for each fold."""
    points, terms = covariance.coordinates(sample.x), covariance.terms

    def decompose(split: tuple[Ints, Ints]) -> tuple[Floats, Floats]:
        known, held = split
        spectrum, axes = np.linalg.eigh(expansion.covariance(points[known], terms, 0))
        across = expansion.between(points[held], columns_of(points[known]), terms) @ axes
        return np.maximum(spectrum, 0), (across * (sample.y[known] @ axes)).T

    folds = threads.each(decompose, sample.splits)

    def losses(values: Floats, _: Floats) -> Floats:
        return sample.loss(np.hstack([1 / (spectrum + values) @ parts for spectrum, parts in folds]), sample.held)

    noise = Dimension("noise", 1e-6, 2, start=covariance.noise, log=True)
    return Objective([noise], losses, seconds=1e-5 + 1e-9 * len(sample) ** 2, enough=200)
