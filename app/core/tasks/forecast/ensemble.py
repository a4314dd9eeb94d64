"""The experts that a forecast is blended from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.compiled import threads
from app.core.compiled.seasonal import SCATTER, VALUE
from app.core.data.arrays import Floats, Ints
from app.core.ensemble.static import Ensemble
from app.core.evaluation.explanations import spaced
from app.core.evaluation.scores import Metric
from app.core.screening.incidents import Kind
from app.core.serialization.codec import Fields, renamed, serializable
from app.core.tasks.forecast import inputs, similar_days
from app.core.tasks.forecast.kernel_ridge import MultiStepKernelRidge
from app.core.tasks.forecast.regression import Regression
from app.core.tasks.forecast.seasonal_baseline import BaselineForecast, SeasonalBaseline
from app.core.tasks.forecast.series import SeriesSpec, SeriesWindow
from app.core.tuning.selection import TrainingData

MAX_EXAMPLES, MAX_PUBLISHED_EXAMPLES, MAX_CONTEXTS, MAX_CELLS = 2000, 8000, 8000, 1_000_000


def tracked_steps_of(steps: int) -> Ints:
    """Return the steps whose errors are followed: the powers of two, and the last. Those between err much alike."""
    return np.unique(np.append(2 ** np.arange(steps.bit_length()), steps))


def _name_the_experts(fields: Fields) -> Fields:
    experts = ["method"] if fields.pop("published") else ["pattern", "method", "analogue_correction", "analogues"]
    return renamed(pattern="baseline", ensemble="method")(fields) | {"experts": experts}


@serializable(
    "forecast_panel", _name_the_experts, lambda fields: fields | {"regression": None, "most_examples": MAX_EXAMPLES}
)
@dataclass(frozen=True)
class ForecastEnsemble:
    """Our own experts for one series."""

    series: SeriesSpec
    baseline: SeasonalBaseline
    steps: int
    experts: list[str]
    """Their names, in the order of their predictions."""
    method: Ensemble | None = None
    """The job's method, fitted."""
    analogues: MultiStepKernelRidge | None = None
    regression: Regression | None = None
    most_examples: int = MAX_EXAMPLES
    """How many the job's method learns from."""

    @cached_property
    def tracked_steps(self) -> Ints:
        return tracked_steps_of(self.steps)

    @cached_property
    def every_step(self) -> Ints:
        return np.arange(1, self.steps + 1)

    @property
    def columns(self) -> int:
        """The length of the last axis of `expert_predictions`."""
        return len(self.experts) + ("similar_days" in self.experts)

    @property
    def method_only(self) -> bool:
        """Whether the job's method stands alone, on plain lags. Otherwise it corrects the seasonal baseline."""
        return self.experts == ["method"]

    @property
    def memory(self) -> int:
        """The periods before an origin that the experts' predictions depend on."""
        return max(self.baseline.memory, self.regression.memory if self.regression else 0)

    def expert_predictions(self, window: SeriesWindow, origins: Ints, steps: Ints) -> Floats:
        """Return predictions (origins, steps, experts) for an ordinary day, in the target's unit.

        Where `similar_days` is among them, their scatter follows as one more column.
        The origins rise and have values, and the steps rise and include the tracked ones.
        """
        if self.method_only:
            return self._predict(window, origins, steps)
        window = window.between(origins[0] - self.memory, origins[-1] + steps[-1] + 1)
        # Each origin sees the series mended as far as its incidents were understood by then.
        mending = [own for own in window.incidents if any(stage.kind is not Kind.UNEXPLAINED for stage in own.stages)]
        turns = sorted(stage.known for incident in mending for stage in incident.stages)
        groups = [own for own in np.split(origins, origins.searchsorted(turns)) if len(own)]
        return np.concatenate([self._predict(window.mended(int(own[0])), own, steps) for own in groups])

    def _predict(self, window: SeriesWindow, origins: Ints, steps: Ints) -> Floats:
        spans = threads.spans(len(origins), max(64 if len(steps) <= 1000 else 8, 20_000 // len(steps)))
        parts = threads.each(lambda span: self._on_baseline(window, origins[span], steps), spans)
        said = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if self.regression:
            found = self.regression.predict(window, origins, steps)
            said["regression"] = np.where(np.isfinite(found), found, said["pattern"])
        if "similar_days" not in self.experts:
            return np.dstack([said[name] for name in self.experts])
        value, scatter = similar_days.predict(self.baseline, window, origins, steps, self.memory)
        said["similar_days"] = np.where(np.isfinite(value), value, said["pattern"])
        return np.dstack([*(said[name] for name in self.experts), np.nan_to_num(scatter)])

    def _on_baseline(self, window: SeriesWindow, origins: Ints, steps: Ints) -> dict[str, Floats]:
        """Return, by name, the predictions (origins, steps) of the seasonal baseline and the experts built on it."""
        baseline = self.baseline
        projection = baseline.project(window, origins, steps[None].repeat(len(origins), 0))
        value, slope = projection.value, baseline.slope(projection.value)
        said = {"pattern": value}
        if "quick_pattern" in self.experts:
            said["quick_pattern"] = baseline.quick.project(window, origins, projection.steps).value
        if "method" in self.experts:
            assert self.method is not None
            learned = self.method.predict(inputs.matrix(self._inputs(window, projection), value.shape))
            learned = learned.reshape(value.shape)
            said["method"] = learned if self.method_only else value + slope * learned
        if self.analogues is not None:
            found = self.analogues.predict(self._context_features(window, projection), steps)
            outright = found[..., 1] + projection.level[:, None]
            said["analogue_correction"] = value + slope * found[..., 0]
            said["analogues"] = baseline.restored(
                window, origins[:, None] + steps, outright, projection.parts[..., SCATTER]
            )
        return said

    def _inputs(self, window: SeriesWindow, projection: BaselineForecast) -> dict[str, Floats]:
        found = (inputs.window_rows if self.method_only else inputs.rows)(
            self.series, self.baseline, window, projection
        )
        return {name: column for name, column in found.items() if name != "step" or self.steps > 1}

    def _context_features(self, window: SeriesWindow, projection: BaselineForecast) -> Floats:
        return inputs.context_features(
            self.baseline, window, projection, projection.steps[0].searchsorted(self.tracked_steps[-4:])
        )

    def _origins(self, window: SeriesWindow, most: int) -> Ints:
        """Return the origins to learn from: all but the first, which have too little behind them."""
        valued = window.valued(window.first, window.stop)
        wanted = (
            self.baseline.lags - 1 if self.method_only else max(self.baseline.lags, 3 * self.baseline.seasons.cycle)
        )
        origins = valued[min(int(wanted), len(valued) // 3) : -1]
        return origins[spaced(len(origins), most)]

    def examples(self, window: SeriesWindow, metric: Metric) -> TrainingData:
        """Return pairs of an origin and a step that has a value, in time order, for the job's method to learn from."""
        origins = self._origins(window, MAX_PUBLISHED_EXAMPLES if self.method_only else self.most_examples)
        each = min(self.steps, max(1, self.most_examples // len(origins)))
        valued = window.valued(window.first, window.stop)
        after = valued.searchsorted(origins, "right")[:, None]
        choices = valued.searchsorted(origins + self.steps, "right")[:, None] - after
        draws = (np.arange(each) + np.random.default_rng(0).random((len(origins), 1))) / each
        steps = np.minimum(valued[after + (draws * choices).astype(int)] - origins[:, None], self.steps)
        projection, truth = self.baseline.project(window, origins, steps), window.at(origins[:, None] + steps)
        y = truth if self.method_only else (truth - projection.value) / self.baseline.slope(projection.value)
        named, known = self._inputs(window, projection), ~np.isnan(y.ravel())
        gap = int(np.ceil((self.steps + self.baseline.lags) * y.size / len(valued)))
        return TrainingData(inputs.matrix(named, y.shape)[known], y.ravel()[known], list(named), metric, gap)

    def with_analogues(self, window: SeriesWindow) -> "ForecastEnsemble":
        """Fit the analogues, to the baseline's error and to the value itself, which makes for an unlike expert."""
        if "analogues" not in self.experts:
            return self
        baseline, origins = self.baseline, self._origins(window, min(MAX_CONTEXTS, MAX_CELLS // self.steps))
        projection = baseline.project(window, origins, np.tile(self.every_step, (len(origins), 1)))
        periods = origins[:, None] + self.every_step
        errors = (window.at(periods) - projection.value) / baseline.slope(projection.value)
        z, missing = baseline.scaled(window)[periods - window.first], np.isnan(errors)
        outputs = [
            np.where(missing, 0, errors),
            np.where(missing, projection.parts[..., VALUE], z) - projection.level[:, None],
        ]
        # An error in a root costs more where the value is high.
        importance = np.ones(len(origins)) * baseline.slope(projection.value.mean(axis=1))
        analogues = MultiStepKernelRidge.fit(self._context_features(window, projection), np.dstack(outputs), importance)
        return replace(self, analogues=analogues)

    def refitted(self, window: SeriesWindow) -> "ForecastEnsemble":
        """Return the experts fitted with the same settings to the values of this window."""
        if self.method is None or "method" not in self.experts:
            return self.with_analogues(window)
        examples = self.examples(window, "rmse")
        return replace(self.with_analogues(window), method=self.method.refit(examples.x, examples.y))
