"""From a model and a window to the distribution of each step, in one way for calibration, backtest and service."""

from dataclasses import replace

import numpy as np

from app.core.compiled.seasonal import KIND
from app.core.data.arrays import Floats, Ints
from app.core.tasks.forecast import pretrained
from app.core.tasks.forecast.blending import Blender, ExpertHistory
from app.core.tasks.forecast.calendar import HOLIDAY
from app.core.tasks.forecast.distribution import ForecastDistribution
from app.core.tasks.forecast.ensemble import ForecastEnsemble
from app.core.tasks.forecast.pretrained import PretrainedExpert, PretrainedRecord
from app.core.tasks.forecast.series import SeriesWindow

DISSENT = 0.3
"""The standard deviation that the blend gains, as a share of the gap between our value and the pretrained one."""
HANDOVER = 128
"""The pretrained forecaster's weight fades over so many steps, where a forecast goes on past its reach."""


def rounded(ensemble: ForecastEnsemble, expert_predictions: Floats) -> Floats:
    """Return predictions without their last digits, which depend on how many origins were worked out at once."""
    unit = 1e-5 * ensemble.baseline.scale.scale ** (1 + ensemble.baseline.scale.root)
    return np.asarray(np.rint(expert_predictions / unit) * unit)


def history_of(ensemble: ForecastEnsemble, window: SeriesWindow, first: int, stop: int) -> ExpertHistory:
    """Return what the experts say of the tracked steps from the origins in [first, stop)."""
    said = np.full((stop - first, len(ensemble.tracked_steps), ensemble.columns), np.nan)
    if len(origins := window.valued(first, stop)):
        said[origins - first] = rounded(ensemble, ensemble.expert_predictions(window, origins, ensemble.tracked_steps))
    return ExpertHistory(first, said)


def replay(
    ensemble: ForecastEnsemble, blender: Blender, window: SeriesWindow, history: ExpertHistory, origins: Ints
) -> tuple[Floats, Floats, Floats]:
    """Return our own blend's value and spread (origins, steps) for an ordinary day, and the experts' mean weights."""
    history = history.between(origins[0] - blender.reach, origins[-1] + 1)
    standings = [blender.current_weights(window, history, origin) for origin in origins.tolist()]
    said = ensemble.expert_predictions(window, origins, ensemble.every_step)
    blends = [blender.blend(own, ensemble.every_step, *standing) for own, standing in zip(said, standings, strict=True)]
    value, spread = np.array(blends).transpose(1, 0, 2)
    return value, spread, np.mean([weights for weights, _ in standings], axis=0)


def with_pretrained(
    own: ForecastDistribution,
    quantiles: Floats,
    expert: PretrainedExpert,
    record: PretrainedRecord,
    window: SeriesWindow,
    origins: Ints,
    unsettled: int,
) -> tuple[ForecastDistribution, float]:
    """Blend our own forecasts (origins, steps) with the pretrained quantiles, by the record up to each origin.

    Also return the pretrained forecaster's mean weight.
    """
    records = [expert.as_known(record, window, origin - unsettled) for origin in origins.tolist()]
    weights = np.array([pretrained.weight_by(known) for known in records])
    widening = np.array([pretrained.widening_by(*pair) for pair in zip(records, weights, strict=True)])[:, None]
    said = expert.entries(origins, own, quantiles).said
    weights = 1 - (1 - weights) / [pretrained.unrest_by(*pair) for pair in zip(records, said, strict=True)]
    steps, reach = np.arange(1, own.value.shape[1] + 1), quantiles.shape[1]
    quantiles = np.pad(quantiles, ((0, 0), (0, len(steps) - reach), (0, 0)))
    say = np.clip((reach + 1 - steps) / HANDOVER, 0, 1) if reach < len(steps) else np.ones(len(steps))
    # Only our own experts are told of holidays.
    say = say * (window.calendar[KIND, origins[:, None] + steps - window.first] != HOLIDAY)
    centre, share, widening = pretrained.centre_of(quantiles), weights[:, None] * say, widening**say
    shape = np.array([pretrained.shape_weight(weight) for weight in weights])[:, None] * say
    blended = replace(
        own,
        value=own.value + share * (centre - own.value),
        spread=own.spread * (1 - shape) * widening,
        pretrained=(quantiles - centre[..., None]) * (shape * widening)[..., None],
    )
    # Where the two disagree, either may be far off.
    return widened(blended, DISSENT * say * (centre - own.value)), float(weights.mean())


def on_actual_days(
    ordinary: ForecastDistribution, window: SeriesWindow, periods: Ints, whole: bool
) -> ForecastDistribution:
    """Turn forecasts for ordinary days into those for the days that these periods really are."""
    factor, _, doubt = window.special[:, periods - window.first]
    return widened(
        replace(
            ordinary,
            value=window.actual(periods, ordinary.value),
            spread=ordinary.spread * factor,
            pretrained=None if ordinary.pretrained is None else ordinary.pretrained * factor[..., None],
            whole=whole,
        ),
        np.nan_to_num(doubt),
    )


def widened(forecast: ForecastDistribution, deviation: Floats | float) -> ForecastDistribution:
    """Return the forecast with a further, independent error that has this standard deviation."""
    if not np.any(deviation):
        return forecast
    theirs = 0.0 if forecast.pretrained is None else (forecast.pretrained[..., -2] - forecast.pretrained[..., 1]) / 3.29
    unit = forecast.errors.unit
    return replace(forecast, spread=(np.hypot(forecast.spread * unit + theirs, deviation) - theirs) / unit)
