"""Prediction by several Gaussian processes at once, from a leading part of the training points that they share.

A sensor uses them to correct its experts from the lab results that were known at a row's time.
"""

import numpy as np

from app.core.compiled.jit import njit_fastmath
from app.core.compiled.kernels import FADE, FIRST, KIND, LAST, LINEAR, VARIANCE, evaluate
from app.core.data.arrays import Floats, Ints, Mask


@njit_fastmath
def predict(
    rows: Floats,
    out: Floats,
    wanted: Mask,
    sources: Ints,
    factors: Floats,
    columns: Floats,
    terms: Floats,
    owners: Ints,
    weights: Floats,
    slopes: Floats,
    counts: Ints,
    spread_gp: int,
    factor: Floats,
    noise: float,
) -> None:
    """Add each `wanted` GP's posterior mean to its column of `out`, and put one's standard deviation in the last.

    A row's coordinates are `row[sources] * factors`, and `columns` (coordinates, n) has those of the training
    points. Its last cell is an index p: it is predicted from the first `counts[p]` points, with the dual weights
    `weights[p]` (GPs, n). Kernel `terms[t]` belongs to GP `owners[t]`. A linear term's mean is a plane, with the slopes
    `slopes[p]` (coordinates,), which spares a pass over the training points.

    The standard deviation is that of GP `spread_gp`, whose Cholesky factor is `factor` (n, n), and includes the
    variance `noise`. It is left out if `spread_gp` is negative. See Rasmussen and Williams (2006), algorithm 2.1.
    """
    point, scratch = np.empty(len(sources)), np.empty((3, columns.shape[1]))
    for i in range(len(rows)):
        pick = int(rows[i, -1])
        value, cross, posterior_variance = scratch[0, : counts[pick]], scratch[2, : counts[pick]], 0.0
        for k in range(len(sources)):
            point[k] = rows[i, sources[k]] * factors[k]
        cross[:] = 0
        for t in range(len(terms)):
            if not (wanted[owners[t]] or owners[t] == spread_gp):
                continue
            if terms[t, KIND] == LINEAR and terms[t, FADE] < 0 and owners[t] != spread_gp:
                for k in range(int(terms[t, FIRST]), int(terms[t, LAST])):
                    out[i, owners[t]] += terms[t, VARIANCE] * slopes[pick, k] * point[k]
                continue
            evaluate(terms[t], point, columns, 0, value, scratch[1])
            variance, own, total = terms[t, VARIANCE], weights[pick, owners[t]], 0.0
            for j in range(len(value)):
                total += own[j] * value[j]
            out[i, owners[t]] += variance * total
            if owners[t] == spread_gp:
                for j in range(len(value)):
                    cross[j] += variance * value[j]
                if terms[t, KIND] == LINEAR:
                    for k in range(int(terms[t, FIRST]), int(terms[t, LAST])):
                        posterior_variance += variance * point[k] * point[k]
                else:
                    posterior_variance += variance
        if spread_gp >= 0:
            for j in range(len(cross)):
                row, total = factor[j], 0.0
                for k in range(j):
                    total += row[k] * cross[k]
                cross[j] = (cross[j] - total) / row[j]
                posterior_variance -= cross[j] * cross[j]
            out[i, -1] = np.sqrt(max(posterior_variance, 0.0) + noise)
