"""Forecasts for many series at once. Each gets the experts that need no search, and a shorter replay.

Whether the pretrained forecaster earns its time is settled once, on a sample of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.core.chronos import weights
from app.core.chronos.network import Chronos
from app.core.data.arrays import Floats
from app.core.data.dataset import DatasetView
from app.core.evaluation.explanations import spaced
from app.core.spec.forecast import ForecastTask
from app.core.spec.recipe import Recipe
from app.core.tasks.forecast import final_fit, preparation, pretrained, scoring, training
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.preparation import PreparedForecast, Split
from app.core.tasks.forecast.pretrained import NetworkInput, PretrainedExpert
from app.core.tasks.forecast.replay import replay
from app.core.tasks.forecast.training import TrainedForecast
from app.core.tasks.outcome import Tuned
from app.core.tuning.trial_log import TrialLog

THRIFT = 0.05
JUDGED_ORIGINS, LEAST_GAIN = 3, 0.01
"""The pretrained forecaster is tried from so many origins of each sampled series, and must save this share of error."""
LEAST_CONTEXT, LEFT_TO_EXPLAIN = 512, 0.002
"""It is shown three seasons, and at least so many periods; and not a series of whose variance we miss under this."""
NOTES = {
    "used": "The pretrained forecaster is blended in, since it lowered the error on a sample of the fleet. "
    "These scores, and the experts' weights, are from before that.",
    "idle": "The pretrained forecaster is left out: on a sample of the fleet it added too little for its time.",
    "needless": "The pretrained forecaster is left out: the other experts leave it next to nothing to explain.",
    "missing": scoring.NO_WEIGHTS,
}


def share(recipes: Sequence[Recipe], dataset: DatasetView, trial_log: TrialLog) -> dict[str, Any] | None:
    """Return whether the members use the pretrained forecaster; or None if the job asks for a search of its own."""
    first = recipes[0]
    if first.preset or first.method != "auto" or first.compare or first.repeats > 1:
        return None
    if not _task(first).pretrained:
        return {}
    if (network := weights.load()) is None:
        return {"pretrained": "missing"}
    ratios = []
    for done, recipe in enumerate(recipes):
        trial_log.report(done / len(recipes), "pretrained")
        ratios += _error_ratio(network, *_calibrated(recipe, dataset))
    return {"pretrained": "used" if ratios and np.mean(np.log(ratios)) < np.log(1 - LEAST_GAIN) else "idle"}


def train(
    shared: dict[str, Any],
    recipes: Sequence[Recipe],
    dataset: DatasetView,
    trial_log: TrialLog,
    live: Sequence[ForecastModel | None],
) -> list[Tuned[ForecastModel]]:
    """Return a version for each recipe, whose first forecast is all but worked out."""
    versions: list[Tuned[ForecastModel]] = []
    firsts: dict[int, NetworkInput] = {}
    for recipe, rival in zip(recipes, live, strict=True):
        trial_log.report(len(versions) / len(recipes) / 2, "fitting")
        prepared, split, trained = _calibrated(recipe, dataset)
        tested, use = scoring.backtest(trained, prepared, split, THRIFT), shared.get("pretrained", "")
        if use == "used" and (expert := _expert_for(prepared, split, trained)) is None:
            use = "needless"
        elif use == "used" and expert:
            tested = replace(tested, pretrained=expert)
            if network := weights.load():
                firsts[len(versions)] = expert.shown(network, trained.ensemble, prepared.window, split.stop - 1)
        tested = replace(tested, note=NOTES.get(use, ""))
        versions.append(final_fit.finish(recipe, dataset, prepared, split, trained, tested, rival))
    trial_log.report(0.5, "pretrained")
    for (k, shown), quantiles in zip(firsts.items(), pretrained.run_together([*firsts.values()]), strict=True):
        versions[k] = _storing(versions[k], {shown.key: quantiles})
    return versions


def _expert_for(prepared: PreparedForecast, split: Split, trained: TrainedForecast) -> PretrainedExpert | None:
    """Return the pretrained forecaster for a member, unless its calibration left too little to explain."""
    missed = np.nanmean(np.square(trained.errors.errors * trained.errors.spread))
    if missed < LEFT_TO_EXPLAIN * np.nanvar(prepared.window.between(trained.history.first, split.test).values):
        return None
    context = np.clip(round(3 * trained.ensemble.baseline.seasons.longest), LEAST_CONTEXT, pretrained.CONTEXT)
    return PretrainedExpert.unjudged(trained.ensemble, int(context))


def _storing(version: Tuned[ForecastModel], forecasts: dict[str, Floats]) -> Tuned[ForecastModel]:
    assert version.model.pretrained is not None
    expert = replace(version.model.pretrained, stored_forecasts=forecasts)
    return replace(version, model=replace(version.model, pretrained=expert))


def prepare(forecasts: Sequence[LiveForecast], now: int) -> None:
    """Run the pretrained forecaster in batches for all that are about to ask it."""
    pretrained.run_together([shown for forecast in forecasts if (shown := forecast.to_be_shown(now))])


def _task(recipe: Recipe) -> ForecastTask:
    assert isinstance(recipe.task, ForecastTask)
    return recipe.task


def _calibrated(recipe: Recipe, dataset: DatasetView) -> tuple[PreparedForecast, Split, TrainedForecast]:
    task = _task(recipe)
    series, split = preparation.plan(recipe, task, dataset)
    prepared = preparation.prepare(recipe, task, dataset, series, split)
    ensemble = training.unfitted_experts(prepared, split, task.steps, refits=1)
    return prepared, split, training.calibrated(ensemble, prepared, split, THRIFT)


def _error_ratio(network: Chronos, prepared: PreparedForecast, split: Split, trained: TrainedForecast) -> list[float]:
    """Return the RMSE with the pretrained forecaster over that without it, before the test; or none, with no truth."""
    ensemble, window, known = trained.ensemble, prepared.window.before(split.test), trained.errors.origins
    if (expert := _expert_for(prepared, split, trained)) is None:
        return []
    origins = known[spaced(len(known) * 3 // 4 + 1, JUDGED_ORIGINS)]
    theirs = pretrained.centre_of(expert.predict(network, ensemble, window, origins))
    ours = replay(ensemble, trained.blender, window, trained.history, origins)[0][:, : theirs.shape[1]]
    truth = window.for_learning(split.test).at(origins[:, None] + 1 + np.arange(theirs.shape[1]))
    alone, blended = (np.nansum((own - truth) ** 2) for own in (ours, ours + pretrained.PRIOR_WEIGHT * (theirs - ours)))
    return [float(np.sqrt(blended / alone))] if alone and blended else []
