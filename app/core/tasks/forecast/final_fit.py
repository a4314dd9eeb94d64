"""From tested experts to a version: fitted to all periods, with its report and its verdict against the live one."""

from dataclasses import replace

import numpy as np

from app.core.data.dataset import DatasetView
from app.core.spec.forecast import ForecastTask
from app.core.spec.recipe import Recipe
from app.core.tasks.forecast import preparation, report, scoring, screening, special_days
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.preparation import PreparedForecast, Split
from app.core.tasks.forecast.scoring import TestedForecast
from app.core.tasks.forecast.training import TrainedForecast
from app.core.tasks.outcome import Tuned


def finish(
    recipe: Recipe,
    dataset: DatasetView,
    prepared: PreparedForecast,
    split: Split,
    trained: TrainedForecast,
    tested: TestedForecast,
    live: ForecastModel | None,
) -> Tuned[ForecastModel]:
    """Fit the experts to all periods, and size the errors by those of the calibration and the test together."""
    ensemble, window, task = trained.ensemble, prepared.window, recipe.task
    assert isinstance(task, ForecastTask)
    if not ensemble.method_only:
        series = preparation.with_special_days(ensemble.series, special_days.events_of(task.events), window, split.stop)
        if series.special_days or ensemble.series.special_days:
            unscreened = split.read(series, dataset, task.steps)
            window = screening.screened(series, ensemble.baseline.seasons, prepared.floor, unscreened)
            ensemble = replace(ensemble, series=series)
    baselines, errors = scoring.baselines(prepared, split, tested.served), trained.errors.joined(tested.errors)
    ensemble = ensemble.refitted(window if ensemble.method_only else window.for_learning(split.stop))
    if regression := ensemble.regression:
        ensemble = replace(ensemble, regression=regression.ready_for(window.mended(split.stop - 1), split.stop - 1))
    model = ForecastModel(
        ensemble,
        trained.blender,
        errors.quantiles,
        errors.paths,
        errors.widest,
        tested.history,
        tested.pretrained,
        searched_until=ensemble.series.grid.time_of(split.test - 1),
        tested_rmse=tested.own.by_step(tested.own.steps[:1], None)[0].rmse,
        below_baseline=scoring.is_below(tested.served, baselines, split, 1e-3 * np.nanstd(window.values)),
    )
    found = report.of(recipe, trained, tested, baselines, model, window, split)
    return Tuned(model, found, scoring.meet(recipe, live, model, dataset, split, tested) if live else None)
