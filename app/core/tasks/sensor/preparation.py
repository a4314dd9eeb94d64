"""From a dataset and the training results to a sensor's features, and the rows to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.by_column import each_series
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, Frame, is_text, present
from app.core.evaluation import explanations
from app.core.methods.linear import Ridge
from app.core.screening.running import is_learned_from
from app.core.screening.spikes import spikes
from app.core.spec.sensor import Response, SensorTask
from app.core.tasks.sensor import dynamics, row_layout
from app.core.tasks.sensor.dynamics import NOW, TAPS, TUNED, LagGrid, LagSelection
from app.core.tasks.sensor.ensemble import SensorEnsemble
from app.core.tasks.sensor.features import Features
from app.core.tasks.sensor.lab_outliers import LabOutlierFilter
from app.core.tasks.sensor.residual_kernels import FeatureLayout
from app.core.tasks.sensor.row_layout import COSINE, FEATURES, SINE, timed_rows
from app.core.tasks.sensor.tags import Tag
from app.core.tasks.sensor.timing import LabResults, Timing, micros
from app.core.tasks.sensor.validation.validator import TagValidator

MAX_FITTED, MAX_RESPONSE_RESULTS = 6000, 1500
MAX_TAGS = 48
"""Of more tags than this, a sensor keeps those that tell most about the target."""
ROOT_EVIDENCE = 8.0
"""How much likelier, in log units, the errors must be on the target's square root for that to be modelled."""


@dataclass(frozen=True)
class PreparedSensor:
    """All that is settled before any method is tuned."""

    features: Features
    validator: TagValidator
    lags: LagSelection
    layout: FeatureLayout
    lab_filter: LabOutlierFilter
    signs: dict[int, int]
    """The declared signs, by place among the model's columns."""
    root: bool
    """Whether the target's square root is modelled, as its errors grow with its value."""
    choices: int
    """How many lags and tags were picked by how well they fit the training results."""

    @property
    def model_columns(self) -> Ints:
        return self.lab_filter.columns


def prepare(
    task: SensorTask,
    inputs: list[str],
    signs: Mapping[str, int],
    dataset: DatasetView,
    timing: Timing,
    results: LabResults,
    published: bool,
) -> PreparedSensor:
    """Find the inputs' lags and what is usual for them. A `published` system gets only the lags set by hand."""
    end = int(results.times.max()) + 1
    learned = {name: _tags(task, name, frame, dataset, timing) for name, frame in each_series(dataset, inputs, end)}
    tags = [tag for column in inputs for tag in learned[column]]
    longest = 0 if published else dynamics.reach(timing, int(np.ptp(results.times)))
    if task.max_lag_seconds is not None:
        longest = micros(task.max_lag_seconds)
    set_by_hand = (micros(r.dead_time_seconds + 5 * r.filter_seconds) for r in task.dynamics.values())
    grid = LagGrid.to(max([longest, *set_by_hand]), timing.period)
    newest = results.take(results.times.argsort()[-MAX_RESPONSE_RESULTS:])
    calm = newest.take(~spikes(newest.values))
    every_bin = Features(tags, timing, grid, np.empty((len(tags), len(grid), 0)))
    bins = every_bin.at(dataset, calm.times - timing.horizon)[0].transpose(1, 0, 2)
    given = {k: task.dynamics[tag.column] for k, tag in enumerate(tags) if tag.column in task.dynamics}
    lags = dynamics.find(grid, bins, calm.values, given)
    lags = lags.insisting_on([k for k, tag in enumerate(tags) if k in given or tag.column in signs])
    if len(tags) > MAX_TAGS and not published:
        columns = {tags[k].column for k in lags.ranked()[:MAX_TAGS]} | signs.keys() | task.dynamics.keys()
        kept = [k for k, tag in enumerate(tags) if tag.column in columns]
        tags, lags = [tags[k] for k in kept], lags.take(kept)
    features = Features(tags, timing, grid, dynamics.feature_weights(grid, lags.responses))
    signed = {k: signs[tag.column] for k, tag in enumerate(tags) if tag.column in signs}
    chosen = _chosen_tags(lags, published)
    model_columns = _model_columns(features, lags, chosen, published)
    owners = (model_columns - FEATURES) // features.width
    rows, informed = rows_for(features, dataset, newest)
    rows, y = rows[informed], newest.values[informed]
    lab_filter = LabOutlierFilter.learn(rows, model_columns, y)
    credible = lab_filter.judge(rows, y).credible
    return PreparedSensor(
        features,
        TagValidator.learn(features, dataset, int(results.times.min()) - features.memory, end).trusting([*signed]),
        lags,
        _layout(features, chosen, model_columns, [*signed], results),
        lab_filter,
        signs={place: signed[k] for place, k in enumerate(owners.tolist()) if k in signed},
        root=not published and _suits_root(rows[credible][:, model_columns], y[credible]),
        choices=sum(response != Response() for response in lags.responses) + len(chosen) * (len(chosen) < len(tags)),
    )


def _tags(task: SensorTask, column: str, training: Frame, dataset: DatasetView, timing: Timing) -> list[Tag]:
    low, high = dataset.ranges.get(column, (-np.inf, np.inf))
    for own in (training, None):  # of a new instrument, the scale is known and the worth not yet
        frame = dataset.series([column]) if own is None else own
        assert frame.times is not None
        cells = frame.columns[column]
        usable = present(cells) if is_text(cells) else (low <= cells) & (cells <= high)
        if (usable := usable & is_learned_from(dataset, frame.times)).any():
            frame = frame.take(usable)
            break
    return Tag.learn(frame, column, micros(task.input_delays.get(column, 0)), timing.period)


def _chosen_tags(lags: LagSelection, published: bool) -> list[int]:
    """Return the tags that each get a weight of their own. Of many, those are the most significant."""
    if published or len(lags.responses) <= dynamics.MOST_CHOSEN:
        return list(range(len(lags.responses)))
    count = max(np.clip((lags.significance > dynamics.SIGNIFICANT).sum(), 4, 16), np.isinf(lags.significance).sum())
    return sorted(np.argsort(-lags.significance, kind="stable")[:count].tolist())


def _model_columns(features: Features, lags: LagSelection, chosen: list[int], published: bool) -> Ints:
    """Return the columns that the job's method reads: each chosen tag's response, and of few its value too."""
    lagging = [k for k in chosen if lags.responses[k] != Response()]
    few = len(features.tags) <= dynamics.MOST_CHOSEN and not published
    wanted = [(k, TUNED) for k in lagging] + [(k, NOW) for k in chosen if few or k not in lagging]
    return np.array([FEATURES + k * features.width + feature for k, feature in wanted])


def _layout(
    features: Features, chosen: list[int], model_columns: Ints, signed: list[int], results: LabResults
) -> FeatureLayout:
    """Return the columns that the experts' GPs may use. Tags with a declared sign are not among them."""
    width, tags = features.width, features.tags
    kinds = ["", " (filtered)", *(f" (tap {k})" for k in range(width - TAPS))]
    first = {k: FEATURES + k * width for k in range(len(tags)) if k not in signed}
    own = {tags[k].name: first[k] for k in chosen if k in first}
    clock = timed_rows(np.empty((len(results), 0, 0)), results.times, features.timing)[:, [SINE, COSINE]]
    return FeatureLayout(
        row_layout.NAMES + [tag.name + kind for tag in tags for kind in kinds],
        day=[SINE, COSINE] if clock.var(axis=0).sum() > 0.2 and np.ptp(results.times) > 3 * DAY else [],
        now=list(own.values()),
        model_columns=[column for column in model_columns.tolist() if (column - FEATURES) // width in first],
        tuned={name: column + TUNED for name, column in own.items()},
        taps={name: list(range(column + TAPS, column + width)) for name, column in own.items()},
        every_now=list(first.values()),
        every_taps=[list(range(column + TAPS, column + width)) for column in first.values()],
    )


def _suits_root(x: Floats, y: Floats) -> bool:
    """Return whether a linear model's errors are likelier on the square root of the target (Box and Cox, 1964)."""
    if y.min() < 0 or not y.any():
        return False

    def log_error(target: Floats) -> float:
        left = target - Ridge(x, target).predict(x, np.ones(1), target)[0]
        return float(np.log(np.abs(np.diff(left)).mean() + 1e-300))

    log_slope = np.log(2 * np.sqrt(np.maximum(y, 0.05 * y.mean()))).mean()
    return bool(len(y) * (log_error(y) - log_error(np.sqrt(y)) - log_slope) > ROOT_EVIDENCE)


def rows_for(features: Features, dataset: DatasetView, results: LabResults) -> tuple[Floats, Mask]:
    """Return each result's row, and whether enough inputs were known to learn from it."""
    values, fresh = features.at(dataset, results.times - features.timing.horizon)
    informed = 2 * fresh.sum(axis=1) >= fresh.sum(axis=1).max()
    return timed_rows(values, results.times, features.timing), informed | (informed.sum() < 5)


def examples(
    sensor: PreparedSensor | SensorEnsemble, dataset: DatasetView, results: LabResults
) -> tuple[Floats, LabResults]:
    """Return the inputs and the results that the fitted model learns from, in time order."""
    results = results.take(results.times.argsort()[explanations.spaced(len(results), MAX_FITTED)])
    rows, informed = rows_for(sensor.features, dataset, results)
    kept = informed & sensor.lab_filter.judge(rows, results.values).credible
    return rows[kept][:, sensor.model_columns], results.take(kept)
