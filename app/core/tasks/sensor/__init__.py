"""The sensor task: inputs arrive over time, and the target is measured late or seldom."""

import numpy as np

from app.core.data.arrays import Floats
from app.core.data.dataset import DatasetView
from app.core.evaluation.report import Report
from app.core.evaluation.scores import Scores
from app.core.evaluation.significance import Verdict
from app.core.screening.error_codes import cannot_be_results, usual_range
from app.core.spec.design import Design
from app.core.spec.recipe import Recipe
from app.core.spec.sensor import SensorTask
from app.core.tasks import columns, outcome
from app.core.tasks.outcome import Tuned
from app.core.tasks.sensor import preparation
from app.core.tasks.sensor.ensemble import BacktestPredictions
from app.core.tasks.sensor.final_fit import append_backtest_predictions, fit_quality_checks, refit_on
from app.core.tasks.sensor.inputs import InputSurvey
from app.core.tasks.sensor.model import SensorModel
from app.core.tasks.sensor.report import notes_on_inputs, notes_on_results, notes_on_timing, sensor_report
from app.core.tasks.sensor.scoring import baselines_of, compare_with_live, credible_results, quantiles_of, scores_of
from app.core.tasks.sensor.state import SensorState
from app.core.tasks.sensor.timing import LabResults, Timing
from app.core.tasks.sensor.training import TrainedSensor, train
from app.core.tuning.search import Searcher
from app.core.tuning.selection import effort
from app.core.tuning.trial_log import TrialLog
from app.errors import Invalid

MAX_SCORED, FEWEST_TO_TRAIN = 4000, 5
MAX_SURVEYED = 50
"""The notes say why columns are not used, unless there are more than this, of which the job must have picked a few."""
GRAB_EVIDENCE = 10.0
"""How much better results at midnight have to fit as grab samples, to be taken for such."""


def check(recipe: Recipe, task: SensorTask, dataset: DatasetView) -> Recipe:
    """Return the recipe with its features filled in, or raise a refusal that names what is wrong."""
    if dataset.time_column is None:
        raise Invalid(
            "no_time_column",
            "A sensor needs a dataset with a time column. Use the `table` task, or name `time_column`.",
        )
    columns.check_target(columns.each_alone(dataset, [recipe.target]), recipe.target)
    features = recipe.features
    if features is None:
        named = [*task.input_delays, *task.dynamics, *recipe.signs]
        features = list(dict.fromkeys([*InputSurvey(dataset, recipe.target, dataset.types).defaults, *named]))
    columns.check_features(columns.each_alone(dataset, features), recipe.target, features)
    for field, given in (("input_delays", task.input_delays), ("dynamics", task.dynamics)):
        if strays := given.keys() - set(features):
            raise Invalid("unknown_column", f"`{field}` names {min(strays)!r}, which is not one of the features.")
    timing = Timing.find(task, dataset, recipe.target, features)[0]
    training = _split(recipe, timing, dataset)[0]
    if len(training) < FEWEST_TO_TRAIN:
        raise Invalid(
            "too_few_rows",
            f"Only {len(training)} results are known before the test begins, and it takes {FEWEST_TO_TRAIN}. "
            "Send more, or shorten `label_delay_seconds`, `horizon_seconds` or `test_fraction`.",
        )
    if np.ptp(training.values) == 0:
        raise Invalid(
            "constant_target", f"The target {recipe.target!r} is constant outside the test rows. Send more rows."
        )
    return recipe.model_copy(update={"features": features})


def _measurements(recipe: Recipe, timing: Timing, dataset: DatasetView) -> tuple[LabResults, LabResults]:
    """Return the results that can be measurements, and those that cannot."""
    results = timing.results(dataset, recipe.target)
    if len(results) < columns.MIN_ROWS:
        raise Invalid(
            "too_few_rows",
            f"Only {len(results)} results of {recipe.target!r} lie outside the times that are left out or at which the "
            f"plant is off. Send at least {columns.MIN_ROWS}.",
        )
    before_test = results.values[: max(FEWEST_TO_TRAIN, round((1 - recipe.test_fraction) * len(results)))]
    impossible = cannot_be_results(results.values, usual_range(before_test), dataset.ranges.get(recipe.target))
    if (~impossible).sum() < 2:
        raise Invalid(
            "too_few_rows", f"The results of {recipe.target!r} lie outside its declared range. Correct `ranges`."
        )
    return results.take(~impossible), results.take(impossible)


def _split(recipe: Recipe, timing: Timing, dataset: DatasetView) -> tuple[LabResults, LabResults]:
    """Return the training and the test results. The test is the newest; training has those known when it began."""
    results = _measurements(recipe, timing, dataset)[0]
    count = int(np.clip(round(recipe.test_fraction * len(results)), 1, len(results) - 1))
    first = np.sort(results.times)[-count]
    return results.take(results.known <= first - timing.horizon), results.take(results.times >= first)


def tune(
    recipe: Recipe, task: SensorTask, dataset: DatasetView, trial_log: TrialLog, live: SensorModel | None
) -> Tuned[SensorModel]:
    """Tune a sensor, score it on its newest results, and then fit it on all."""
    inputs = recipe.features or []
    timings = Timing.find(task, dataset, recipe.target, inputs)
    trial_log.report(0, "finding dead times")
    readings = [
        preparation.prepare(task, inputs, recipe.signs, dataset, t, _split(recipe, t, dataset)[0], bool(recipe.preset))
        for t in timings
    ]
    misfits = [reading.lags.misfit + GRAB_EVIDENCE * k for k, reading in enumerate(readings)]
    prepared = readings[int(np.argmin(misfits))]
    timing = prepared.features.timing
    training, test = _split(recipe, timing, dataset)
    test = test.take(slice(-MAX_SCORED, None))
    origins, (everything, rejected) = test.times - timing.horizon, _measurements(recipe, timing, dataset)
    credible = credible_results(prepared, dataset, everything, test)

    def attempt(design: Design, searcher: Searcher) -> tuple[tuple[TrainedSensor, SensorState, Floats, Floats], Scores]:
        own = prepared
        if bool(design.preset) != bool(recipe.preset):
            own = preparation.prepare(task, inputs, recipe.signs, dataset, timing, training, bool(design.preset))
        adaptation = task.adaptation or ("none" if design.preset else "auto")
        trained = train(recipe.target, recipe.metric, design, adaptation, own, dataset, training, searcher)
        state = SensorState(trained.ensemble, dataset).validated_like(trained.state)
        value, spread = state.replay(origins)
        return (trained, state, value, spread), scores_of(recipe, quantiles_of(trained), value, spread, test, credible)

    seconds = effort(len(training) * len(inputs), recipe.budget_seconds)
    searcher = outcome.searcher_for(recipe, trial_log, seconds, len(training)).part("", 0.05, 0.9)
    (trained, state, value, spread), comparison, notes = outcome.run_all(recipe, searcher, attempt)
    trial_log.report(0.9, "replaying the test")
    ensemble, quantiles = trained.ensemble, quantiles_of(trained)
    scores = scores_of(recipe, quantiles, value, spread, test, credible)
    baselines, errors, held = baselines_of(recipe, trained, state, training, test, credible)
    verdict = Verdict.of((value - test.values)[credible], errors)
    challenge = (
        compare_with_live(recipe, live, ensemble, dataset, training, test.take(credible), value[credible])
        if live
        else None
    )
    input_check, background = fit_quality_checks(state, trained.replayed)
    model = SensorModel(
        refit_on(append_backtest_predictions(state, origins), dataset, everything),
        quantiles,
        input_check,
        background,
        BacktestPredictions.of(origins, np.column_stack([value, spread])),
        searched_until=int(training.times.max()),
        fitted_until=int(everything.times.max()),
        tested_rmse=scores.rmse,
        # A handful of test results can be unlucky, so the replay of the training has to agree.
        below_baseline=bool(
            scores.rmse > 1.05 * baselines["hold_last"].rmse and np.std(trained.replayed.values - trained.value) > held
        ),
        signs=dict(recipe.signs),
    )
    others = [name for name in dataset.types if name not in inputs]
    survey = InputSurvey(dataset, recipe.target, model.features + (others if len(others) <= MAX_SURVEYED else []))
    report = Report(
        method=recipe.name,
        parameters=outcome.parameters_of(recipe, ensemble.fitted),
        scores=scores,
        baselines=baselines,
        **verdict.fields,
        notes=[
            *notes_on_timing(task, timings, timing),
            *notes_on_inputs(task, inputs, model.features, survey),
            *notes_on_results(rejected, test.take(~credible)),
            *notes,
            *verdict.notes,
        ],
        training_rows=len(training),
        importance=outcome.shares([tag.name for tag in ensemble.features.tags], input_check.sensitivity)
        | {name: 0.0 for name in inputs if name not in model.features},
        leaderboard=trained.learned.leaderboard,
        comparison=comparison,
        sensor=sensor_report(prepared, trained),
    )
    return Tuned(model, report, challenge)
