"""Train a sensor's ensemble on the results before the test."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.data.arrays import Floats
from app.core.data.dataset import DatasetView
from app.core.ensemble import blending
from app.core.evaluation import explanations
from app.core.evaluation.scores import Metric
from app.core.methods.gpr import likelihood
from app.core.preprocessing.scaling import TargetMap
from app.core.spec.design import Design
from app.core.tasks.sensor import preparation, residual_kernels, row_layout
from app.core.tasks.sensor.ensemble import BacktestPredictions, SensorEnsemble, SignedRootMap
from app.core.tasks.sensor.experts import Expert
from app.core.tasks.sensor.preparation import PreparedSensor
from app.core.tasks.sensor.refit_window import WINDOW, newest_two
from app.core.tasks.sensor.state import SensorState
from app.core.tasks.sensor.timing import LabResults
from app.core.tasks.sensor.walk_forward import warm_up
from app.core.tuning.search import Searcher
from app.core.tuning.selection import SelectedModel, TrainingData, optimism, select_model

MAX_REPLAYED = 1500
LEAST_SHARE = 0.04
PRIOR_WIDTH = 2.0

ADAPTATIONS: dict[str, tuple[int, tuple[str, ...]]] = {
    "none": (row_layout.FITTED_VALUE, ()),
    "bias": (row_layout.FITTED_VALUE, ("bias", "trend", "day")),
    "gains": (row_layout.FITTED_VALUE, ("bias", "day", "gains")),
    "cases": (row_layout.FITTED_VALUE, ("bias", "day", "cases")),
    "refit": (row_layout.REFITTED_VALUE, ("bias", "day")),
}
"""How any method learns from new results: its base, and the parts of the GP on its errors."""
OWN_EXPERTS: dict[str, tuple[int, tuple[str, ...]]] = {
    "linear-dynamics": (row_layout.SIGNED, ("level", "bias", "trend", "day", "slopes", "lags")),
    "nonlinear-dynamics": (row_layout.SIGNED, ("level", "bias", "trend", "day", "slopes", "lags", "gains", "cases")),
    "local": (row_layout.SIGNED, ("level", "bias", "day", "present")),
    "autoregression": (row_layout.LAST, ("level", "recent", "day", "slopes", "lags")),
}
"""What `auto` adds: GPs that are the whole model, fitted anew on the newest results."""
POOLED_EXPERTS: dict[str, tuple[int, tuple[str, ...]]] = {
    "pooled-linear": (row_layout.SIGNED, ("level", "bias", "day", "pooled_slopes", "pooled_lags")),
    "pooled-autoregression": (row_layout.LAST, ("level", "recent", "day", "pooled_slopes", "pooled_lags")),
    "pooled-local": (row_layout.SIGNED, ("level", "bias", "day", "pooled_cases")),
}
"""And GPs that choose no tags or lags, and weigh all alike. With few results they have little to overfit."""
FEW_RESULTS = 400
"""With fewer, the pooled experts take part, and the replay is too short to drop any expert by."""
PARAMETERS_A_CHOICE = 3
"""Picking the best of many lags or tags fits the results about as closely as this many parameters do."""


@dataclass(frozen=True)
class TrainedSensor:
    """A trained ensemble, with its `value` and `spread` for each of the `replayed` training results."""

    ensemble: SensorEnsemble
    learned: SelectedModel
    shares: dict[str, float]
    """Each expert's mean weight in the replay of the training results."""
    replayed: LabResults
    value: Floats
    spread: Floats
    state: SensorState
    """Of the training. It has validated the inputs."""


def train(
    target: str,
    metric: Metric,
    design: Design,
    adaptation: str,
    prepared: PreparedSensor,
    dataset: DatasetView,
    results: LabResults,
    searcher: Searcher,
) -> TrainedSensor:
    """Fit the job's method, tune the experts' GPs, and weigh the experts by a replay of the training results."""
    features, layout, timing = prepared.features, prepared.layout, prepared.features.timing
    newest = results.take(slice(-MAX_REPLAYED, None))
    rows, informed = preparation.rows_for(features, dataset, newest)
    outliers = prepared.lab_filter.judge(rows, newest.values)

    x, fitted_on = preparation.examples(prepared, dataset, results)
    scale = (SignedRootMap if prepared.root else TargetMap).learn(fitted_on.values, prepared.root)
    names = [layout.names[c] for c in prepared.model_columns]
    gap = (timing.delay + timing.horizon) // timing.gap + 1
    data = TrainingData(x, scale(fitted_on.values), names, metric, gap, prepared.signs)
    learned = select_model(design, data, searcher.part("", 0, 0.45))
    held_out = BacktestPredictions.of(fitted_on.times[learned.held] - timing.horizon, learned.held_out)

    bare = SensorEnsemble(
        target,
        features,
        prepared.validator,
        scale,
        prepared.model_columns,
        learned.ensemble,
        prepared.lab_filter,
        block=int(np.clip(len(results) // 8, 4, 64)),
        static_mse=float(np.mean(np.square(data.y[learned.held] - learned.held_out))),
        handicap=timing.handicap(newest),
    )
    state = SensorState(bare, dataset, held_out=held_out)
    tuned_on = newest.take(np.flatnonzero(informed & outliers.credible)[-2 * WINDOW :])
    wanted = _wanted(adaptation, design, len(results))
    experts = _tuned(wanted, prepared, state, tuned_on, searcher.part("adaptation", 0.45, 0.95))

    counts = newest.known_by(bare.judged_from(newest.times - timing.horizon))
    fair = outliers.fair(counts) & (counts + len(results) - len(newest) >= warm_up(bare.block))
    replayed = newest.take(fair if fair.sum() > 1 else slice(-2, None))
    origins, y = replayed.times - timing.horizon, scale(replayed.values)

    def replay(candidate: SensorEnsemble) -> tuple[Floats, Floats, Floats]:
        """Return the experts' errors as new results would show them, by how much that is more, and the spread."""
        predicted = state.for_ensemble(candidate).expert_predictions(origins, bare.judged_from(origins))
        more = np.array([optimism(expert.tuned, len(tuned_on)) for expert in candidate.experts])
        return (y - predicted[:, :-1].T) * more[:, None], more, predicted[:, -1]

    selected = _select_experts(bare, experts, replay(bare.with_experts(experts))[0], len(results) < FEW_RESULTS)
    errors, more, spread = replay(selected)
    products = errors @ errors.T / len(y)
    final = replace(
        selected,
        prior_error_moments=products,
        prior_mae=float(np.abs(blending.expert_weights(errors[:, :0], products) @ errors / spread).mean()) + 1e-9,
        record=BacktestPredictions.of(origins, np.column_stack([(y - errors).T, spread])),
    )
    shares, (value, spread) = _shares(errors), state.for_ensemble(final).replay(origins, bare.judged_from(origins))
    value = replayed.values + (value - replayed.values) * (shares @ more)
    named = {expert.name: float(share) for expert, share in zip(final.experts, shares, strict=True)}
    return TrainedSensor(final, learned, named, replayed, value, spread, state)


def _wanted(adaptation: str, design: Design, results: int) -> dict[str, tuple[int, tuple[str, ...]]]:
    if adaptation != "auto":
        return {adaptation: ADAPTATIONS[adaptation]}
    if design.method != "auto":
        return ADAPTATIONS
    adapting = {name: ADAPTATIONS[name] for name in ("none", "bias", "cases")}
    return adapting | OWN_EXPERTS | (POOLED_EXPERTS if results < FEW_RESULTS else {})


def _tuned(
    wanted: dict[str, tuple[int, tuple[str, ...]]],
    prepared: PreparedSensor,
    state: SensorState,
    results: LabResults,
    searcher: Searcher,
) -> list[Expert]:
    """Return the wanted experts, each with the kernel that makes these results likeliest."""
    origins, y = results.times - state.ensemble.features.timing.horizon, state.ensemble.scale(results.values)
    rows, counts = state.rows_at(origins), results.known_by(state.ensemble.judged_from(origins))
    rows[:, [row_layout.LAST, row_layout.LAST_CHANGE]] = newest_two(results.times, y)[counts]
    rows[counts == 0, row_layout.LAST] = y[counts == 0]
    blocks = np.array_split(np.arange(len(y)), -(-len(y) // WINDOW))

    def tuned(parts: tuple[str, ...], errors: Floats, searcher: Searcher) -> residual_kernels.ResidualKernel:
        untuned, space = residual_kernels.KernelBuilder(prepared.layout).build(parts)
        objective = likelihood.objective(
            space,
            lambda values: replace(untuned, values=values),
            [(rows[block], errors[block]) for block in blocks],
            sum(likelihood.block_seconds(len(block), len(untuned.sources), len(parts)) for block in blocks),
            PRIOR_WIDTH,
        )
        return replace(untuned, values=np.array([*searcher.using("lbfgs", 1, 60).minimise(objective).values()]))

    experts = []
    for k, (name, (base, parts)) in enumerate(wanted.items()):
        own = searcher.part(name, k / len(wanted), (k + 1) / len(wanted))
        found = tuned(parts, y - rows[:, base], own) if parts else None
        chosen = PARAMETERS_A_CHOICE * prepared.choices * (name not in POOLED_EXPERTS)
        experts.append(Expert(name, base, found, chosen + (len(found.values) if found else 0)))
    return experts


def _shares(errors: Floats) -> Floats:
    """Return each expert's mean weight over a replay in which they made these errors (experts, results)."""
    products, stops = errors @ errors.T / errors.shape[1], explanations.spaced(errors.shape[1], 60) + 1
    return np.asarray(
        np.mean(
            [blending.expert_weights(errors[:, :stop][:, -blending.ERROR_WINDOW :], products) for stop in stops], axis=0
        )
    )


def _select_experts(bare: SensorEnsemble, experts: list[Expert], errors: Floats, keep_all: bool) -> SensorEnsemble:
    """Keep the experts that the replay trusted now and then, and add reserves for days unlike any in it."""
    if len(experts) == 1:
        return bare.with_experts(experts, 0 if experts[0].kernel else -1)
    squares = np.square(errors).mean(axis=1)
    best = min((k for k, expert in enumerate(experts) if expert.kernel), key=lambda k: squares[k])
    kept = [k for k, share in enumerate(_shares(errors)) if share >= LEAST_SHARE or k == best or keep_all]
    spread_expert, square = experts[best], float(squares[best]) + 1e-8
    assert spread_expert.kernel
    reserves = [
        Expert("quick", spread_expert.base, spread_expert.kernel.restless(0.3 * square, 0), spread_expert.tuned),
        Expert(
            "steady", spread_expert.base, spread_expert.kernel.restless(0.05 * square, 2 * square), spread_expert.tuned
        ),
        Expert("average", row_layout.SIGNED, residual_kernels.wandering(0.02 * square, square)),
        Expert("hold", row_layout.LAST, None),
    ]
    return bare.with_experts([*(experts[k] for k in kept), *reserves], kept.index(best))
