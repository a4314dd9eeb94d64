"""A sensor's experts, and the Gaussian processes with which they learn from a window of results."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from app.core.compiled import kernels, residual_gp, threads
from app.core.data.arrays import Floats, Ints, Mask
from app.core.methods import expansion
from app.core.methods.base import columns_of
from app.core.serialization.codec import renamed, serializable
from app.core.tasks.sensor.residual_kernels import ResidualKernel


@serializable("expert", renamed(drift="kernel"))
@dataclass(frozen=True)
class Expert:
    """A base prediction, and a GP on what the base got wrong about the newest results."""

    name: str
    base: int
    """The column of its base prediction; see `row_layout`."""
    kernel: ResidualKernel | None
    tuned: int = 0
    """How many parameters, and choices of lags and tags, it owes to the training results."""


class ResidualGPs:
    """The experts' GPs after each number of results in a window.

    With the results in the order in which they came, the Cholesky factor for any first k is the
    corner of the factor for all. So one factorisation gives the whole walk forward.
    """

    def __init__(
        self, gp_kernels: dict[int, ResidualKernel], rows: Floats, errors: Floats, counts: Ints, spread_expert: int
    ) -> None:
        """`gp_kernels` and `errors` are by expert; `counts` has the numbers of results to be asked about."""
        usable = np.arange(len(rows)) < counts[:, None]
        weights = np.zeros((len(counts), *errors.shape))
        factors: dict[int, Floats] = {-1: np.empty((0, 0))}

        def fit(k: int) -> Floats:
            points = gp_kernels[k].coordinates(rows)
            factor = expansion.factorise(points, gp_kernels[k].terms, gp_kernels[k].noise)
            white = solve_triangular(factor, errors[k], lower=True, check_finite=False)
            weights[:, k] = solve_triangular(factor, (usable * white).T, lower=True, trans="T", check_finite=False).T
            if k == spread_expert:
                factors[k] = factor
            return points

        columns = columns_of(np.hstack(threads.each(fit, list(gp_kernels))))
        terms, slopes, first = [], [], 0
        for k, kernel in gp_kernels.items():
            slopes.append(weights[:, k] @ columns[first : first + len(kernel.sources)].T)
            shifted = kernel.terms.copy()
            shifted[:, [kernels.FIRST, kernels.LAST]] += first
            shifted[:, kernels.FADE] += first * (shifted[:, kernels.FADE] >= 0)
            terms.append(shifted)
            first += len(kernel.sources)
        self._cost = columns.size + len(rows) ** 2 + 1
        self._shared = (
            np.concatenate([kernel.sources for kernel in gp_kernels.values()]),
            np.concatenate([kernel.factors for kernel in gp_kernels.values()]),
            columns,
            np.vstack(terms),
            np.repeat(list(gp_kernels), [len(own) for own in terms]),
            weights,
            np.hstack(slopes),
            np.ascontiguousarray(counts),
            spread_expert,
            factors[spread_expert],
            gp_kernels[spread_expert].noise if spread_expert >= 0 else 0.0,
        )

    def add_to(self, out: Floats, rows: Floats, wanted: Mask) -> None:
        """Add the `wanted` experts' corrections. Each row ends in the index, in `counts`, of its number of results."""
        threads.over_rows(residual_gp.predict, rows, out, self._cost, wanted, *self._shared)
