"""The forecast task: the target's own future, from its past, the calendar and features that are known in advance."""

from dataclasses import replace

import numpy as np

from app.core.data.dataset import DatasetView
from app.core.evaluation.scores import Scores
from app.core.spec.design import Design
from app.core.spec.forecast import ForecastTask
from app.core.spec.recipe import Recipe
from app.core.tasks import columns, outcome
from app.core.tasks.forecast import final_fit, preparation, scoring
from app.core.tasks.forecast.calendar import holidays_in
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.scoring import TestedForecast
from app.core.tasks.forecast.training import TrainedForecast, thrift_of, train
from app.core.tasks.outcome import Tuned
from app.core.tuning.search import Searcher
from app.core.tuning.selection import effort
from app.core.tuning.trial_log import TrialLog
from app.errors import Invalid


def check(recipe: Recipe, task: ForecastTask, dataset: DatasetView) -> Recipe:
    """Return the recipe with its features filled in, or refuse a job that cannot succeed."""
    if task.events and recipe.preset:
        raise Invalid("bad_events", "A preset is the published system alone, which knows no `events`. Leave one out.")
    if task.holidays:
        holidays_in(task.holidays, 2000)
    (series, split), features = preparation.plan(recipe, task, dataset), recipe.features or []
    if features:
        columns.check_features(columns.each_alone(dataset, features), recipe.target, features)
    training = series.read(dataset, split.first, split.test).values
    if np.nanmin(training) == np.nanmax(training):
        raise Invalid(
            "constant_target", f"The target {recipe.target!r} is constant outside the test rows. Send more rows."
        )
    return recipe.model_copy(update={"features": features})


def tune(
    recipe: Recipe, task: ForecastTask, dataset: DatasetView, trial_log: TrialLog, live: ForecastModel | None
) -> Tuned[ForecastModel]:
    """Tune the experts, test their blend from rolling origins, and fit them to all periods."""
    trial_log.report(0, "finding seasons")
    series, split = preparation.plan(recipe, task, dataset)
    prepared = preparation.prepare(recipe, task, dataset, series, split)

    def attempt(design: Design, searcher: Searcher) -> tuple[tuple[TrainedForecast, TestedForecast], Scores]:
        trained = train(design, task, recipe.metric, prepared, split, searcher.part("", 0, 0.6))
        tested = scoring.backtest(trained, prepared, split, thrift_of(searcher.budget))
        if task.pretrained and not design.preset:
            tested = scoring.add_pretrained(tested, trained, prepared, split, searcher.part("pretrained", 0.65, 1))
        return (trained, tested), tested.served.scores(recipe.tolerance)

    rows = len(prepared.window.valued(split.first, split.test))
    searcher = outcome.searcher_for(recipe, trial_log, effort(rows, recipe.budget_seconds), rows).part("", 0.02, 0.9)
    # The replays that follow the searches cannot be cut short.
    searcher = replace(searcher, reserve=max(searcher.reserve, min(0.55 * recipe.budget_seconds, 15)))
    (trained, tested), comparison, notes = outcome.run_all(recipe, searcher, attempt)
    trial_log.report(0.9, "fitting on all rows")

    tuned = final_fit.finish(recipe, dataset, prepared, split, trained, tested, live)
    return replace(
        tuned, report=tuned.report.model_copy(update={"comparison": comparison, "notes": tuned.report.notes + notes})
    )
