"""From a job and its dataset to periods, their split, and a seasonal baseline."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, SECOND, is_text, present, usual_gap
from app.core.data.periods import PeriodGrid
from app.core.data.sessions.source import is_counted
from app.core.evaluation.explanations import spaced
from app.core.methods.linear import Ridge
from app.core.preprocessing.encoding import Encoder, labels_of, raw_matrix
from app.core.preprocessing.scaling import TargetMap
from app.core.screening.error_codes import is_error_code, usual_range
from app.core.screening.incidents import Kind
from app.core.screening.spikes import spikes
from app.core.spec.forecast import MAX_WINDOW, ForecastTask
from app.core.spec.recipe import Recipe
from app.core.tasks import columns
from app.core.tasks.forecast import screening, seasons, special_days
from app.core.tasks.forecast.seasonal_baseline import SeasonalBaseline, settings_for
from app.core.tasks.forecast.series import MARGIN, SeriesSpec, SeriesWindow, measurements
from app.core.tasks.forecast.special_days import SpecialDay
from app.errors import Invalid

MAX_PERIODS, SPARE = 200_000, 16
STRAY_ROWS, STRAY_GAP = 10, 200
"""So few first or last rows, so many empty periods from the rest, are taken to be misdated."""
CALIBRATION = 0.3
ALWAYS_TESTED = 1000
"""A history has to be long enough to test so many steps. Further ones are tested as far as it goes."""
PUBLISHED_WINDOW = 15


@dataclass(frozen=True)
class Split:
    """Period numbers. Training is all before `test`; its last part calibrates a fit on the rest."""

    first: int
    calibration: int
    test: int
    stop: int

    def read(self, series: SeriesSpec, dataset: DatasetView, steps: int) -> SeriesWindow:
        """Return the series with empty periods on both sides, as far as anything looks."""
        window = series.read(dataset, self.first - MARGIN, self.stop + steps).before(self.stop)
        window.values[: self.first - window.first] = np.nan
        return window


@dataclass(frozen=True)
class PreparedForecast:
    """What every attempt of a job starts from."""

    series: SeriesSpec
    window: SeriesWindow
    baseline: SeasonalBaseline
    floor: float


def periods_of(dataset: DatasetView, target: str, period_seconds: float | None) -> tuple[PeriodGrid, str, Ints]:
    """Return the target's grid, its zone and the newest periods that have a value, or refuse."""
    if dataset.time_column is None:
        raise Invalid("no_time_column", "This takes a dataset with a time column. Name it in `time_column`.")
    columns.check_target(columns.each_alone(dataset, [target]), target)
    zone = dataset.series([target], last=1).timezone
    times, period = measurements(dataset, target)[0], round((period_seconds or 0) * SECOND) or None
    if len(times) < 3:
        raise Invalid("too_short_history", f"Nearly all values of {target!r} are left out. Send more rows.")
    grid = dataset.grid if is_counted(dataset) else PeriodGrid.find(times[-MAX_PERIODS:], zone, period)
    if is_counted(dataset) and period not in (None, grid.period):
        raise Invalid(
            "counted_period",
            f"These counts are for periods of {grid.period / SECOND:g} s. "
            "Leave `period_seconds` out, or count the log again with that period.",
        )
    periods = np.unique(grid.index(times))
    if len(periods) > 2 * STRAY_ROWS:
        gaps = np.flatnonzero(np.diff(periods) > STRAY_GAP) + 1
        periods = periods[
            gaps[gaps < STRAY_ROWS].max(initial=0) : gaps[gaps > len(periods) - STRAY_ROWS].min(initial=len(periods))
        ]
    return grid, zone, periods[periods > periods[-1] - MAX_PERIODS]


def plan(recipe: Recipe, task: ForecastTask, dataset: DatasetView) -> tuple[SeriesSpec, Split]:
    """Return how to read the target and where to split it, or refuse a history that cannot be learned from."""
    grid, zone, periods = periods_of(dataset, recipe.target, task.period_seconds)
    if task.events and DAY % grid.period:
        raise Invalid("bad_events", "`events` are days, so a day has to be a whole number of periods. Leave them out.")
    series = SeriesSpec(
        recipe.target, grid, zone, task.holidays, list(usual_range(measurements(dataset, recipe.target)[1]))
    )
    periods = series.read(dataset, int(periods[0]), int(periods[-1]) + 1).valued(periods[0], periods[-1] + 1)
    return series, _split(recipe, task, periods, grid)


def _split(recipe: Recipe, task: ForecastTask, periods: Ints, grid: PeriodGrid) -> Split:
    steps, window = task.steps, task.window or PUBLISHED_WINDOW * bool(recipe.preset)
    tested = min(steps, max(ALWAYS_TESTED, len(periods) // 5))
    training = 3 * min(steps, ALWAYS_TESTED) + SPARE + window
    needed = max(training + min(steps, ALWAYS_TESTED), int(np.ceil(training / (1 - recipe.test_fraction))), steps)
    if len(periods) < needed:
        raise Invalid(
            "too_short_history",
            f"Forecasting {steps} steps takes {needed:,} periods with a value of {recipe.target!r}, and there are "
            f"{len(periods):,}, of {grid.period / SECOND:g} s each. Send a longer history, or ask for fewer `steps`.",
        )
    test = len(periods) - max(tested, round(recipe.test_fraction * len(periods)))
    calibration = test - max(tested + 4, round(CALIBRATION * test))
    for part in (periods[:calibration], periods[calibration:test], periods[test - 1 :]):
        if np.mean(np.diff(part) <= steps) < 0.4:
            raise Invalid(
                "too_many_gaps",
                f"Most periods of {grid.period / SECOND:g} s have no value of {recipe.target!r}. "
                "Set a longer `period_seconds`.",
            )
    return Split(int(periods[0]), int(periods[calibration]), int(periods[test - 1]) + 1, int(periods[-1]) + 1)


def prepare(
    recipe: Recipe, task: ForecastTask, dataset: DatasetView, series: SeriesSpec, split: Split
) -> PreparedForecast:
    """Learn from the training periods what a series is like: its seasons, special days, scale and features."""
    series = _with_features(series, recipe.features or [], dataset, series.grid.time_of(split.test))
    raw = split.read(series, dataset, task.steps).between(split.first, split.test)
    given = raw.values[~np.isnan(raw.values)]
    series = replace(series, whole=bool(np.all(given % 1 == 0) and np.median(given) >= 0), counter=_is_counter(given))
    # The seasons help to find the incidents, which in turn would hide the seasons.
    calm = raw.values.copy()
    calm[~np.isnan(calm)] = np.where(spikes(given) | is_error_code(given, *usual_range(given)), np.nan, given)
    found = seasons.Seasons.find(calm, raw.calendar, series.grid)
    floor = 0.0 if np.quantile(given, 0.02) >= 0 else -np.inf

    def screened() -> SeriesWindow:
        return screening.screened(series, found, floor, split.read(series, dataset, task.steps))

    window, screened_by = screened(), (found.cycle, found.daily)
    if not recipe.preset:
        series = with_special_days(series, special_days.events_of(task.events), window, split.test)
        window = screened() if series.special_days else window
    periods = window.valued(split.first, split.stop)
    if (window.actual(periods, window.at(periods))[~window.faulty(periods, split.stop)] < -1e-9).any():
        floor, window = -np.inf, screening.screened(series, found, -np.inf, window)
    training = (window.before if recipe.preset else window.for_learning)(split.test).between(split.first, split.test)
    y = training.values[~np.isnan(training.values)]
    root = bool(y.min() >= 0 and floor == 0 and not series.counter and np.quantile(y, 0.05) < 0.5 * y.mean())
    scale = replace(TargetMap.learn(y, root), shift=0.0)
    z = scale(training.values)
    found = seasons.Seasons.find(z, training.calendar, series.grid)
    effects, shares = _effects(z, training.known, round(found.longest)), _shares(series.target, raw)
    if series.encoder:
        parts = np.add.reduceat(training.known * effects, series.encoder.starts[:-1], axis=1)
        deviations = np.where(np.ptp(training.known, axis=0) > 0, training.known.std(axis=0), 1)
        series = replace(series, encoder=replace(series.encoder, harm=parts.var(axis=0)), deviations=deviations)
    parameters = np.array(list(settings_for(found, floor == 0 and not series.counter).values()), float)
    lags = task.window or seasons.window_of(z)
    baseline = SeasonalBaseline(series.target, found, lags, scale, float(np.abs(y).mean()), effects, shares, parameters)
    same = not series.encoder and screened_by == (found.cycle, found.daily)
    return PreparedForecast(series, window if same else screened(), baseline, floor)


def with_special_days(series: SeriesSpec, events: list[SpecialDay], window: SeriesWindow, stop: int) -> SeriesSpec:
    """Return the series with the special days of a window's periods before `stop`."""
    period = series.grid.period
    if DAY % period or series.counter:
        return replace(series, special_days=events)
    periods = np.arange(window.first, window.stop)
    # What looks like a fault may be such a day, so only changes of level are undone.
    levels = [
        incident for incident in window.incidents if (s := incident.stage_at(stop - 1)) and s.kind is Kind.NEW_LEVEL
    ]
    actual = replace(window, values=window.actual(periods, window.values), incidents=levels).for_learning(stop)
    values, day = actual.values, DAY // period
    if series.encoder:
        values = values - (window.known - window.known.mean(axis=0)) @ _effects(values, window.known, 7 * day)
    return replace(series, special_days=special_days.learn(events, values, window.calendar, day))


def _is_counter(values: Floats) -> bool:
    """Return whether values only rise, but for resets. Resets at regular times are a season."""
    changes = np.diff(values)
    drops = np.flatnonzero(changes < 0)
    regular = len(drops) > 2 and np.std(np.diff(drops)) < 0.2 * np.mean(np.diff(drops))
    return bool(np.mean(changes > 0) > 0.3 and len(drops) <= 1 + 0.02 * len(changes) and not regular)


def _with_features(series: SeriesSpec, features: list[str], dataset: DatasetView, end: int) -> SeriesSpec:
    if not features:
        return series
    frame, grid = dataset.series(features), series.grid
    assert frame.times is not None
    categories = {name: labels_of(cells) for name, cells in frame.columns.items() if is_text(cells)}
    encoder = Encoder.learn(raw_matrix(frame, features, categories)[frame.times < end], features, categories)
    period = grid.period * 11 // 10 if grid.zone != "UTC" or grid.months else grid.period
    holds = [max(period, usual_gap(frame.times[present(frame.columns[name])])) for name in features]
    return replace(series, encoder=encoder, holds=holds)


def _effects(z: Floats, known: Floats, season: int) -> Floats:
    """Return the features' slopes (features,) between changes over a season, so a shared rhythm or trend gets none."""
    lag = season if 3 * season < len(z) else 1
    y, x, units = z[lag:] - z[:-lag], known[lag:] - known[:-lag], known.std(axis=0)
    usable, units = ~np.isnan(y), np.where(np.ptp(known, axis=0) > 0, units, np.inf)
    if not known.shape[1] or not (x[usable] / units).any():
        return np.zeros(known.shape[1])
    return np.asarray(Ridge(x[usable] / units, y[usable]).plane(1 + 0.005 * usable.sum()).slopes / units)


def _shares(target: str, training: SeriesWindow) -> Floats:
    """Return `SeasonalBaseline.shares`. Periods that are as good as final are left out."""
    counts = training.counts
    if counts is None or not (size := min(counts.provisional, MAX_WINDOW, len(training.values) // 4)):
        return np.empty(0)
    origins = np.arange(training.first + size, training.stop)
    origins = origins[spaced(len(origins), 1000)]
    final = np.nan_to_num(training.at(origins[:, None] + np.arange(1 - size, 1)))
    seen = np.minimum([counts.seen(target, origin, size) for origin in origins.tolist()], final)
    shares = (seen.sum(axis=0) + 1e-9) / (final.sum(axis=0) + 1e-9)
    return np.asarray(np.maximum(shares[np.minimum.accumulate(shares) < 0.995], 0.01))
