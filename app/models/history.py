"""A model's predictions beside the measurements, from the log where it has them and else from a replay."""

from typing import cast

import numpy as np
import orjson
import polars as pl

from app.core.evaluation.monitoring import NO_TIME
from app.core.tasks import ForecastModel, SensorModel, TableModel
from app.core.uncertainty.intervals import spread_of
from app.core.uncertainty.predictions import Predictions
from app.files import write_csv
from app.models.answers import CSV, JSON_OPTIONS, QUALITIES, Body, in_words, time_column
from app.models.loaded import LoadedVersion, clock
from app.models.log import PredictionLog
from app.models.schemas import HistoryQuery, HistoryRow

_NUMBERS = ("value", "lower", "upper")
_PREDICTED = {
    "time": pl.Int64,
    **dict.fromkeys(_NUMBERS, pl.Float64),
    "quality_code": pl.Int64,
    "version": pl.Int64,
    "exceedance": pl.Float64,
}


def history(loaded: LoadedVersion, log: PredictionLog, query: HistoryQuery) -> Body:
    """Return the newest rows of the history, as JSON or CSV, and say whether older ones were left out."""
    with loaded.attached() as (live_model, view):
        start, end = (None if moment is None else view.microseconds(moment) for moment in (query.start, query.end))
        track = live_model.track(start, clock() + 1 if end is None else end, query.level, query.rows + 1)
        trend = live_model.trend(start, end, clock(), query.trend, query.level)
    logged = log.newest(loaded, start, end, query.rows + 1, own=query.version is not None)
    others = [
        pl.DataFrame(
            [[getattr(row, name) for name in _PREDICTED] for row in logged], _PREDICTED, orient="row"
        ).with_columns(source=pl.lit("log"))
    ]
    reasons = {"log": {row.time: row.reasons for row in logged}, "trend": {}}
    if trend and trend.times is not None:
        reasons["trend"] = {int(trend.times[row]): found for row, found in trend.described()[0].items()}
        columns = {"time": trend.times, "quality_code": trend.quality} | {
            name: getattr(trend, name) for name in _NUMBERS
        }
        between = pl.DataFrame(columns).filter(~np.isin(trend.times, track.times))
        others.append(between.with_columns(version=pl.lit(loaded.version, pl.Int64), source=pl.lit("trend")))
    predicted = pl.concat(others, how="diagonal").unique("time", keep="first")
    measured = pl.DataFrame(
        {"time": track.times, "measured": track.measured, "discounted": track.discounted}
        | {f"{name}_replayed": getattr(track, name) for name in _NUMBERS}
    )
    rows = measured.join(predicted, "time", "full", coalesce=True, maintain_order="left_right").fill_nan(None)
    replayed = pl.col("source").is_null()
    truncated = rows.height > query.rows
    if truncated and query.trend:  # A chart needs its measurements more than every answer that was logged.
        wanted = pl.col("measured").is_not_null() | pl.col("source").eq_missing("trend")
        rows = rows.sort(wanted, "time", maintain_order=True).tail(query.rows)
    rows = (
        rows.sort("time", maintain_order=True)
        .tail(query.rows)
        .with_columns(
            *(pl.when(replayed).then(f"{name}_replayed").otherwise(name).alias(name) for name in _NUMBERS),
            discounted=pl.col("discounted").fill_null(False),
            quality=pl.col("quality_code").replace_strict(QUALITIES, default=None, return_dtype=pl.String),
            source=pl.when(replayed & pl.col("value_replayed").is_not_null())
            .then(pl.lit("replay"))
            .otherwise("source"),
            version=pl.col("version").fill_null(loaded.version),
        )
    )
    why = [
        reasons[source].get(time, []) if source in reasons else None for source, time in rows["source", "time"].rows()
    ]
    rows = rows.with_columns(
        time_column("time", rows["time"].fill_null(NO_TIME).to_numpy()),
        exceedance=pl.when(pl.col("source") == "log")
        .then("exceedance")
        .otherwise(_exceedance(loaded, rows, query.level)),
        reasons=pl.Series(map(in_words, why) if query.format == "csv" else [None] * len(why), dtype=pl.String),
    ).select(*HistoryRow.model_fields)
    if query.format == "csv":
        return CSV, write_csv(rows), (b"softgauge-truncated", str(truncated).lower().encode())
    records = [row | {"reasons": own} for row, own in zip(rows.to_dicts(), why, strict=True)]
    answer = {"model": loaded.name, "rows": records, "truncated": truncated}
    return b"application/json", orjson.dumps(answer, option=JSON_OPTIONS)


def _exceedance(loaded: LoadedVersion, rows: pl.DataFrame, level: float) -> pl.Series:
    """Return the chance of being outside the model's limits that each row's interval implies."""
    value, lower, upper = (rows[name].to_numpy() for name in _NUMBERS)
    quantiles = cast(TableModel | SensorModel | ForecastModel, loaded.model).quantiles
    floor = 0.0 if np.nanmin(lower, initial=0) >= 0 else -np.inf
    spread = spread_of(value, lower, upper, quantiles, level)
    found = Predictions.of(value.copy(), spread, quantiles, [], level, loaded.settings.limits(), floor)
    return pl.Series(found.exceedance, nan_to_null=True)
