"""Scoring a forecast from rolling origins in the test periods, beside the baselines and the live version."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.chronos import weights
from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.evaluation.scores import Scores, score, score_columns
from app.core.evaluation.significance import compare
from app.core.spec.recipe import Recipe
from app.core.tasks import outcome
from app.core.tasks.forecast import pretrained, screening
from app.core.tasks.forecast.blending import ExpertHistory
from app.core.tasks.forecast.calibration import ReplayedErrors
from app.core.tasks.forecast.distribution import ForecastDistribution
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.preparation import PreparedForecast, Split
from app.core.tasks.forecast.pretrained import PretrainedExpert
from app.core.tasks.forecast.replay import history_of, on_actual_days, replay, with_pretrained
from app.core.tasks.forecast.series import SeriesWindow
from app.core.tasks.forecast.training import TrainedForecast, replayed, rolling_origins, thrift_of
from app.core.tasks.outcome import Challenge
from app.core.tuning.search import Searcher
from app.core.uncertainty.conformal import ConformalQuantiles

PRETRAINED_SECONDS, FEWEST_SAMPLED, AT_ONCE = 12.0, 4, 4
"""The work that the pretrained forecaster gets, on a nominal core; and the fewest origins worth judging it on."""
NO_WEIGHTS = (
    "The pretrained forecaster Chronos-2 was not used, since its weights are missing. On real series it takes about a "
    "tenth off the error. Run `softgauge weights fetch`, then tune again."
)


@dataclass(frozen=True)
class Backtest:
    """Forecasts and what came, each (origins, steps). The truth is NaN where there is none, or only a fault."""

    origins: Ints
    value: Floats
    lower: Floats
    upper: Floats
    truth: Floats

    @classmethod
    def of(cls, window: SeriesWindow, origins: Ints, forecasts: ForecastDistribution) -> "Backtest":
        periods = origins[:, None] + 1 + np.arange(forecasts.value.shape[1])
        truth = np.where(window.faulty(periods, window.stop), np.nan, window.actual(periods, window.at(periods)))
        return cls(origins, forecasts.expected, *forecasts.interval(0.9), truth)

    @property
    def steps(self) -> list[int]:
        """The steps that have something to be scored on."""
        return [int(k) + 1 for k in np.flatnonzero(~np.isnan(self.truth).all(axis=0))]

    @property
    def errors(self) -> Floats:
        """Those of the origins that have any."""
        return np.asarray((self.value - self.truth)[~np.isnan(self.truth).all(axis=1)])

    def scores(self, tolerance: float | None) -> Scores:
        """Return the scores over all steps."""
        value, lower, upper, truth = (own.ravel() for own in (self.value, self.lower, self.upper, self.truth))
        return score(value, lower, upper, truth, tolerance)

    def by_step(self, steps: list[int], tolerance: float | None) -> list[Scores]:
        """Return the scores of each of some of its `steps`."""
        columns = np.array(steps) - 1
        value, lower, upper, truth = (own[:, columns] for own in (self.value, self.lower, self.upper, self.truth))
        return score_columns(value, lower, upper, truth, tolerance)


@dataclass(frozen=True)
class TestedForecast:
    """How the experts did in the test periods."""

    served: Backtest
    """Of the blend that is served."""
    own: Backtest
    """Of our own experts alone."""
    history: ExpertHistory
    errors: ReplayedErrors
    """Of our own experts."""
    weights: dict[str, float]
    """Each expert's mean weight."""
    pretrained: PretrainedExpert | None = None
    quantiles: Floats | None = None
    """The pretrained forecaster's, from the origins of `served`."""
    note: str = ""
    """Why the pretrained forecaster is not among the experts, if it was tried."""


def backtest(trained: TrainedForecast, prepared: PreparedForecast, split: Split, thrift: float) -> TestedForecast:
    """Replay our own experts through the test periods."""
    ensemble, window = trained.ensemble, prepared.window
    origins = rolling_origins(window, split.test, split.stop, ensemble.steps, thrift)
    history = trained.history.between(origins[0] - trained.blender.reach, split.stop - 1)
    history.overlaid(history_of(ensemble, window, max(history.first, split.test - 1), history.stop))
    value, spread, shares = replay(ensemble, trained.blender, window, history, origins)
    own = _served(
        prepared, origins, ForecastDistribution(value, spread, trained.errors.quantiles, floor=prepared.floor)
    )
    errors = ReplayedErrors.of(window, origins, value, spread, split.stop - 1)
    return TestedForecast(own, own, history, errors, dict(zip(ensemble.experts, shares.tolist(), strict=True)))


def _served(prepared: PreparedForecast, origins: Ints, ordinary: ForecastDistribution) -> Backtest:
    periods = origins[:, None] + 1 + np.arange(ordinary.value.shape[1])
    return Backtest.of(
        prepared.window, origins, on_actual_days(ordinary, prepared.window, periods, prepared.series.whole)
    )


def add_pretrained(
    tested: TestedForecast,
    trained: TrainedForecast,
    prepared: PreparedForecast,
    split: Split,
    searcher: Searcher,
) -> TestedForecast:
    """Judge the pretrained forecaster on the calibration periods, and unless it earns nothing, test it in the blend."""
    ensemble, window, blender, thrift = trained.ensemble, prepared.window, trained.blender, thrift_of(searcher.budget)
    parts = (split.calibration, split.test), (split.test, split.stop)
    early, late = (replayed(window, *part, ensemble.steps, thrift) for part in parts)
    seconds = min(PRETRAINED_SECONDS, 0.3 * searcher.budget)
    expert = PretrainedExpert.planned(ensemble, len(early) + len(late), int(early[0]) - split.first, seconds)
    # A short test is scored from every origin, though only the sample goes on the record.
    cheap = len(late) * expert.seconds(split.stop - split.first) <= seconds / 4
    early, late = expert.sampled(early), late if cheap else expert.sampled(late)
    too_few = replace(tested, note="The budget or the test periods were too short to try the pretrained forecaster.")
    if len(late) < FEWEST_SAMPLED:
        return too_few
    if (network := weights.load()) is None:
        return replace(tested, note=NO_WEIGHTS)

    def predicted(origins: Ints, done: float) -> Floats | None:
        found = []
        for first in range(0, len(origins), AT_ONCE):
            if searcher.trial_log.seconds_left() < 0.1 * searcher.budget:
                return None
            found.append(expert.predict(network, ensemble, window, origins[first : first + AT_ONCE]))
            searcher.report(done + first / len(origins) / 2)
        return np.concatenate(found)

    record = expert.record
    if len(early):
        if (quantiles := predicted(early, 0)) is None:
            return too_few
        value, spread, _ = replay(trained.early, blender, window, trained.history, early)
        record = expert.entries(
            early, ForecastDistribution(value, spread, trained.errors.quantiles, floor=prepared.floor), quantiles
        )
    if pretrained.earns_nothing(expert.as_known(record, window, split.test - 1)):
        return replace(tested, note="The pretrained forecaster was tried, and is left out: it added nothing here.")
    if (quantiles := predicted(late, 0.5)) is None:
        return too_few
    value, spread, _ = replay(ensemble, blender, window, tested.history, late)
    own = ForecastDistribution(value, spread, trained.errors.quantiles, floor=prepared.floor)
    record = record.joined(expert.entries(late, own, quantiles))
    record = record.take(record.origins % expert.stride == 0)
    expert = replace(expert, record=expert.as_known(record, window, split.stop - 1))
    blended, weight = with_pretrained(own, quantiles, expert, expert.record, window, late, blender.unsettled)
    shares = {name: (1 - weight) * share for name, share in tested.weights.items()} | {pretrained.NAME: weight}
    served = _served(prepared, late, blended)
    return replace(tested, served=served, weights=shares, pretrained=expert, quantiles=quantiles)


def baselines(prepared: PreparedForecast, split: Split, tested: Backtest) -> dict[str, Backtest]:
    """Score the last value, and the value a season before, from the same origins. A season of days is a week."""
    baseline, steps = prepared.baseline, tested.value.shape[1]
    periods, ahead = np.arange(prepared.window.first, prepared.window.stop), np.arange(1, steps + 1)
    window = replace(prepared.window, values=prepared.window.actual(periods, prepared.window.values))
    # A glitch would make any baseline easy to beat.
    window.values[window.faulty(periods, window.stop)] = np.nan
    newest = np.maximum.accumulate(np.where(np.isnan(window.values), window.first, periods))
    seasons = baseline.seasons
    season = round(seasons.longest if 2 * seasons.longest <= split.test - split.first else seasons.cycle)
    lags = {
        "naive": None,
        "seasonal_naive": -((ahead + len(baseline.shares)) // -season) * season if season > 1 else None,
    }

    def predict(origins: Ints, lag: Ints | None) -> Floats:
        valued = newest[origins - window.first]
        last = np.column_stack([window.at(valued), baseline.newest(window, valued)])[:, -1:].repeat(steps, axis=1)
        if lag is None:
            return last
        found = last
        for further in range(4, -1, -1):  # across a gap, the newest season that has a value
            earlier = window.at(np.maximum(origins[:, None] + ahead - lag - further * season, window.first))
            found = np.where(np.isnan(earlier), found, earlier)
        return found

    past, found = rolling_origins(window, split.calibration, split.test, steps, 0.5), {}
    truth = window.before(split.test).at(past[:, None] + ahead)
    for name, lag in lags.items():
        errors = truth - predict(past, lag)
        known = ~np.isnan(errors)
        sizes = (np.nansum(np.abs(errors), axis=0) + 1e-9 * baseline.typical) / np.maximum(known.sum(axis=0), 1)
        quantiles = ConformalQuantiles.of((errors / sizes)[known])
        forecasts = ForecastDistribution(predict(tested.origins, lag), sizes, quantiles, floor=prepared.floor)
        found[name] = Backtest.of(prepared.window, tested.origins, forecasts)
    return found


def is_below(served: Backtest, baselines: dict[str, Backtest], split: Split, negligible: float) -> bool:
    """Return whether the blend is worse than a baseline by more than a short and unlucky test explains."""
    ours = served.scores(None).rmse
    theirs, best = min(((own.scores(None).rmse, own) for own in baselines.values()), key=lambda pair: pair[0])
    margin = 1.05 + np.sqrt(served.value.shape[1] / (split.stop - split.test))
    return bool(ours > margin * theirs + negligible) and compare(served.errors, best.errors) == "worse"


def meet(
    recipe: Recipe, live: ForecastModel, ours: ForecastModel, dataset: DatasetView, split: Split, tested: TestedForecast
) -> Challenge:
    """Compare the new version with the live one, refitted to the same periods, on those that neither search saw."""
    theirs, grid, origins = live.ensemble.series, ours.ensemble.series.grid, tested.served.origins
    if gone := [f for f in live.features if dataset.types.get(f) != ("text" if f in live.categories else "number")]:
        return outcome.incomparable(f"it needs the column {gone[0]!r}")
    if live.steps != ours.steps or abs(theirs.grid.period / grid.period - 1) > 0.02:
        return outcome.incomparable("it forecasts other steps or another period")
    rival, floor = replace(live.ensemble, series=replace(theirs, grid=grid)), live.blender.floor
    window = screening.screened(
        rival.series, rival.baseline.seasons, floor, split.read(rival.series, dataset, rival.steps)
    )
    rival = rival.refitted(window.before(split.test) if rival.method_only else window.for_learning(split.test))
    history = history_of(rival, window, max(int(origins[0]) - live.blender.reach, split.test - 1), split.stop)
    forecasts = ForecastDistribution(
        *replay(rival, live.blender, window, history, origins)[:2], live.quantiles, floor=floor
    )
    if (expert := live.pretrained) and tested.quantiles is not None:  # both would have been told much the same by it
        forecasts, _ = with_pretrained(
            forecasts, tested.quantiles, expert, expert.record, window, origins, live.blender.unsettled
        )
    value, served = window.actual(origins[:, None] + rival.every_step, forecasts.expected), tested.served
    fresh = ~np.isnan(served.truth) & (origins[:, None] >= grid.index_of(live.searched_until))
    return outcome.challenge(recipe.metric, served.value[fresh], value[fresh], served.truth[fresh])
