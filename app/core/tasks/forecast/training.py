"""Tuning the experts on the training periods, and calibrating their blend."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.data.arrays import Ints
from app.core.data.frame import DAY
from app.core.evaluation.explanations import spaced
from app.core.evaluation.report import Entrant
from app.core.evaluation.scores import Metric
from app.core.spec.design import Design
from app.core.spec.forecast import ForecastTask
from app.core.tasks.forecast.blending import Blender, ExpertHistory
from app.core.tasks.forecast.calibration import ReplayedErrors
from app.core.tasks.forecast.ensemble import ForecastEnsemble, tracked_steps_of
from app.core.tasks.forecast.preparation import PUBLISHED_WINDOW, PreparedForecast, Split
from app.core.tasks.forecast.regression import Regression
from app.core.tasks.forecast.regression_inputs import RegressionInputs
from app.core.tasks.forecast.replay import history_of, replay
from app.core.tasks.forecast.series import SeriesWindow
from app.core.tuning.search import Searcher
from app.core.tuning.selection import select_model

MAX_REPLAYED, MAX_ORIGINS, MAX_PAIRS, FEWEST_ORIGINS = 2000, 500, 25_000, 24
EXAMPLES, REFITS, MOST_ANALOGUE_STEPS, FEWEST_TO_FIT = 1200, 12, 1000, 600
RESERVED = 0.25
"""The regression's least weight. It alone is fitted anew, so a record from calm times would underrate it."""
AMPLE_BUDGET = 10.0
"""With fewer seconds than this, every part of tuning works on a sample that is as much smaller."""


@dataclass(frozen=True)
class TrainedForecast:
    """Our own experts, fitted to the training periods, and what their calibration showed."""

    ensemble: ForecastEnsemble
    early: ForecastEnsemble
    """The same, fitted only to the periods before the calibration."""
    blender: Blender
    errors: ReplayedErrors
    history: ExpertHistory
    leaderboard: list[Entrant]


def thrift_of(budget: float) -> float:
    """Return the share of the usual work that a budget of so many seconds affords."""
    return float(np.clip(budget / AMPLE_BUDGET, 0.05, 1))


def replayed(window: SeriesWindow, first: int, stop: int, steps: int, thrift: float) -> Ints:
    """Return the newest origins from which a step lands in [first, stop), as far back as is worth replaying."""
    origins = window.valued(window.first, stop)
    return origins[max(0, origins.searchsorted(first) - 1) : -1][-round(MAX_REPLAYED * thrift) - steps :]


def rolling_origins(window: SeriesWindow, first: int, stop: int, steps: int, thrift: float) -> Ints:
    """Return those of the `replayed` origins that all steps are forecast from."""
    origins = replayed(window, first, stop, steps, thrift)
    return origins[spaced(len(origins), max(FEWEST_ORIGINS, round(min(MAX_ORIGINS, MAX_PAIRS // steps) * thrift)))]


def train(
    design: Design, task: ForecastTask, metric: Metric, prepared: PreparedForecast, split: Split, searcher: Searcher
) -> TrainedForecast:
    """Tune our own experts on the periods before the test, and calibrate their blend on the last of those."""
    window, steps, thrift = prepared.window.before(split.test), task.steps, thrift_of(searcher.budget)
    if design.preset:
        baseline = replace(prepared.baseline, lags=task.window or PUBLISHED_WINDOW)
        ensemble = ForecastEnsemble(prepared.series, baseline, steps, ["method"])
    else:
        ensemble = unfitted_experts(prepared, split, steps, max(1, REFITS * thrift))
        seasons, size = ensemble.baseline.seasons, split.test - split.first
        # What is fitted once to a few cycles or rows has learned their accidents, and goes far astray later.
        mature = size >= max(2 * seasons.longest, 8 * seasons.cycle, FEWEST_TO_FIT)
        fitted = ["method"] * (mature or design.method != "auto")
        fitted += ["analogue_correction", "analogues"] * (mature and steps <= MOST_ANALOGUE_STEPS and thrift == 1)
        examples = min(round(EXAMPLES * max(thrift, 0.25)), 3 * (split.stop - split.first))
        ensemble = replace(ensemble, experts=ensemble.experts + fitted, most_examples=examples)
        window = window.for_learning(split.test)
    # The method learns errors, of which a share or a mean says little.
    data = ensemble.examples(window, metric if design.preset or metric == "mae" else "rmse")
    # Beside the other experts, no method has repaid its search.
    design = design.model_copy(update={"method": "linear"}) if design.method == "auto" else design
    learned = select_model(design, data, searcher.part("", 0, 0.7))
    ensemble = replace(ensemble.with_analogues(window), method=learned.ensemble)
    return replace(calibrated(ensemble, prepared, split, thrift), leaderboard=learned.leaderboard)


def calibrated(ensemble: ForecastEnsemble, prepared: PreparedForecast, split: Split, thrift: float) -> TrainedForecast:
    """Replay the experts through the last periods before the test, fitted to those before them, and blend them."""
    window, baseline, series = prepared.window.before(split.test), ensemble.baseline, prepared.series
    origins = rolling_origins(window, split.calibration, split.test, ensemble.steps, thrift)
    early = ensemble.refitted((window.before if ensemble.method_only else window.for_learning)(int(origins[0]) + 1))
    history = history_of(early, window, int(origins[0]), split.test - 1)
    # A count of 1 is no large error, however near zero the forecast was.
    offset = max(0.1 * baseline.typical, series.whole)
    reserved = RESERVED * (np.array(ensemble.experts) == "regression")
    blender = Blender(ensemble.tracked_steps, len(baseline.shares), prepared.floor, offset, reserved=reserved)
    may_grow = prepared.floor == 0 and not series.counter
    blender = blender.calibrated(window, history, may_grow, "similar_days" in ensemble.experts, series.whole)
    value, spread, _ = replay(early, blender, window, history, origins)
    errors = ReplayedErrors.of(window, origins, value, spread, split.test - 1)
    return TrainedForecast(ensemble, early, blender, errors, history, [])


def unfitted_experts(prepared: PreparedForecast, split: Split, steps: int, refits: float) -> ForecastEnsemble:
    """Return the experts that learn as they go. A replay fits the regression about `refits` times."""
    series, baseline, size = prepared.series, prepared.baseline, split.stop - split.first
    period, seasons = series.grid.period, baseline.seasons
    # A day that shows no cycle yet may come to.
    cycle = (
        DAY / period if seasons.daily or (seasons.cycle == 1 and DAY % period == 0 and period > 6e7) else seasons.cycle
    )
    regression = Regression(
        RegressionInputs.learn(prepared.window.before(split.test), period, cycle, baseline.effects),
        root=prepared.floor == 0 and not series.counter,
        shift=max(0.05 * baseline.typical, series.whole),
        half_life=max(int(np.clip(56 * cycle, 1200, 6000)), steps),
        interval=round(max(7, min(cycle / 2, size / 10), min(size / 2, 2 * (MAX_REPLAYED + steps)) / (refits + 1))),
        tracked_steps=tracked_steps_of(steps),
        unsettled=len(baseline.shares),
        anchor=split.stop - 1 - len(baseline.shares),
    )
    names = ["pattern", "quick_pattern", "regression", "similar_days"]
    return ForecastEnsemble(series, baseline, steps, names, regression=regression)
