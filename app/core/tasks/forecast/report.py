"""What a forecast's version tells of itself: its scores, its experts, and notes on what was found in its series."""

from collections import Counter

import numpy as np

from app.core.data.frame import SECOND
from app.core.evaluation.explanations import spaced
from app.core.evaluation.forecast_report import ForecastReport, StepScores
from app.core.evaluation.report import Report
from app.core.evaluation.significance import Verdict
from app.core.screening.incidents import Kind
from app.core.spec.recipe import Recipe
from app.core.tasks import outcome
from app.core.tasks.forecast.ensemble import ForecastEnsemble
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.preparation import Split
from app.core.tasks.forecast.scoring import Backtest, TestedForecast
from app.core.tasks.forecast.seasonal_baseline import settings_for
from app.core.tasks.forecast.series import SeriesWindow
from app.core.tasks.forecast.training import TrainedForecast
from app.core.uncertainty.predictions import iso_time

MOST_STEPS, SAMPLED_STEPS = 1000, 100


def of(
    recipe: Recipe,
    trained: TrainedForecast,
    tested: TestedForecast,
    baselines: dict[str, Backtest],
    model: ForecastModel,
    window: SeriesWindow,
    split: Split,
) -> Report:
    """Return the report of a version whose experts were fitted to this window."""
    ensemble, served, tolerance = model.ensemble, tested.served, recipe.tolerance
    grid, steps = ensemble.series.grid, served.steps
    steps = [steps[k] for k in spaced(len(steps), MOST_STEPS if len(steps) <= MOST_STEPS else SAMPLED_STEPS)]
    ours, *others = (own.by_step(steps, tolerance) for own in (served, *baselines.values()))
    by_step = [
        StepScores(step=step, scores=scores, baselines=dict(zip(baselines, theirs, strict=True)))
        for step, scores, *theirs in zip(steps, ours, *others, strict=True)
    ]
    verdict = Verdict.of(served.errors, {name: other.errors for name, other in baselines.items()})
    return Report(
        method=recipe.name,
        parameters=outcome.parameters_of(recipe, method) if (method := trained.ensemble.method) else {},
        scores=served.scores(tolerance),
        baselines={name: other.scores(tolerance) for name, other in baselines.items()},
        **verdict.fields,
        notes=[*_notes(ensemble, window, split), *filter(None, [tested.note]), *verdict.notes],
        training_rows=len(window.valued(split.first, split.test)),
        importance=_importance(ensemble, window.for_learning(split.stop)),
        leaderboard=trained.leaderboard,
        comparison=[],
        forecast=ForecastReport(
            period_seconds=grid.period / SECOND,
            period_months=grid.months or None,
            window=ensemble.baseline.lags,
            seasons=ensemble.baseline.seasons.lengths,
            provisional_periods=len(ensemble.baseline.shares),
            pattern=dict(
                zip(settings_for(ensemble.baseline.seasons, True), ensemble.baseline.parameters.tolist(), strict=True)
            ),
            experts=tested.weights,
            special_days={kind.name: kind.seen for kind in ensemble.series.special_days},
            by_step=by_step,
        ),
    )


def _importance(ensemble: ForecastEnsemble, window: SeriesWindow) -> dict[str, float]:
    """Return each feature's share of the variance. The target's own past stands under its name."""
    series, own = ensemble.series, np.nanvar(ensemble.baseline.scaled(window))
    harm = series.encoder.harm if series.encoder else np.empty(0)
    return outcome.shares([series.target, *series.features], np.append(own, harm))


def _notes(ensemble: ForecastEnsemble, window: SeriesWindow, split: Split) -> list[str]:
    notes, size, shares = [], split.stop - split.first, ensemble.baseline.shares
    if (valued := len(window.valued(split.first, split.stop))) < size:
        notes.append(
            f"{size - valued:,} of {size:,} periods have no value or only an error code, and count as missing."
        )
    if len(shares):
        notes.append(
            f"Sessions are reported when they end, so a period that has just ended shows {shares[-1]:.0%} of its "
            "count. Forecasts allow for the rest, and the scores see each session only once it has ended."
        )
    if split.stop - split.test < ensemble.steps:
        notes.append(
            f"The history was long enough to test only the first {split.stop - split.test:,} steps. The intervals of "
            "later ones are extrapolated."
        )
    counts = Counter(incident.stages[-1].kind for incident in window.incidents)
    newest = {i.stages[-1].kind: iso_time(ensemble.series.grid.time_of(i.start)) for i in window.incidents}
    sentences = {
        Kind.FAULT: "Glitches and outages are neither learned from nor scored",
        Kind.NEW_LEVEL: "Where the level changed or a counter was reset, the past is moved to the new level",
    }
    notes += [
        f"{sentence}: {counts[kind]:,} found, the newest at {newest[kind]}."
        for kind, sentence in sentences.items()
        if counts[kind] and not ensemble.method_only
    ]
    return notes + [
        f"The event {kind.name!r} has no past day to learn its effect from, so forecasts for its days are uncertain."
        for kind in ensemble.series.special_days
        if not kind.seen
    ]
