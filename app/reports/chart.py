"""Lay out the report's chart: results and estimates over time, above a strip of the answers' quality."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
import polars as pl

from app.core.data.frame import DAY
from app.core.permits.windows import calendar
from app.models.answers import QUALITIES
from app.reports.answers import SLICES
from app.reports.periods import microseconds_of
from app.reports.record import PeriodRecord

LEFT, RIGHT, TOP, BOTTOM = 52, 712, 14, 214
MOST_DOTS = 800


@dataclass(frozen=True)
class Chart:
    """Coordinates and SVG paths, in the units of the template's view box."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    band: str
    line: str
    dots: list[tuple[float, float]]
    radius: float
    unused: list[tuple[float, float]]
    """The results that do not count, as far as they fit the scale."""
    limits: list[tuple[float, str]]
    strip: list[tuple[float, float, str]]
    raised: list[float]


def chart_of(record: PeriodRecord) -> Chart | None:
    """Return the chart, or None if the period has neither results nor estimates."""
    period, results, model = record.period, _thinned(record.results.filter("counts")), record.model
    estimates, limits = _estimates(record), {"limit": model.limit, "lower limit": model.lower_limit}
    shown = np.append(results["measured"].to_numpy(), estimates["value"].to_numpy())
    if not len(shown):
        return None
    lines = [limit for limit in limits.values() if limit is not None]
    bounds = [estimates[name].quantile(share) for name, share in (("lower", 0.03), ("upper", 0.97)) if len(estimates)]
    ticks = _round_steps(*(pick([pick(shown), *lines, *bounds]) for pick in (np.min, np.max)))

    def x(time: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(1, max(0, (time - period.start) / (period.end - period.start))), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * min(1, max(0, (value - ticks[0]) / (ticks[-1] - ticks[0]))), 1)

    def path(part: pl.DataFrame, column: str) -> str:
        return " ".join(f"{x(time)},{y(value)}" for time, value in part["time", column].rows())

    unused = record.results.filter(~pl.col("counts"), pl.col("measured").is_between(ticks[0], ticks[-1]))
    # No line is drawn across a time with no estimate.
    gap = pl.col("time").diff()
    runs = estimates.with_columns(run=(gap > 3.5 * gap.median()).fill_null(False).cum_sum()).partition_by("run")
    return Chart(
        [(x(time), label) for time, label in _time_ticks(record)],
        [(y(tick), f"{tick:,.12g}") for tick in ticks],
        " ".join(f"M{path(run, 'upper')} {path(run.reverse(), 'lower')}Z" for run in runs),
        " ".join(f"M{path(run, 'value')}h0" for run in runs),
        [(x(time), y(value)) for time, value in results["time", "measured"].rows()],
        2.4 if len(results) <= 100 else 1.2,
        [(x(time), y(value)) for time, value in unused["time", "measured"].head(MOST_DOTS).rows()],
        [(y(limit), f"{name} {limit:,.12g}") for name, limit in limits.items() if limit is not None],
        [(x(start), round(max(0.5, x(end) - x(start)), 1), quality) for start, end, quality in _spells(record)],
        sorted({x(microseconds_of(event.time)) for event in record.events if event.state == "raised"}),
    )


def _estimates(record: PeriodRecord) -> pl.DataFrame:
    """Return the answers, and the results' own estimates for the times before and after those."""
    columns, period = ("time", "value", "lower", "upper"), record.period
    answers, own = (rows.select(columns).drop_nulls() for rows in (record.answers.slices, record.results))
    if len(answers):
        own = own.filter(~pl.col("time").is_between(answers["time"].min(), answers["time"].max()))
    number = (pl.col("time") - period.start) // -((period.start - period.end) // SLICES)
    sliced = pl.concat([answers, own]).group_by(number.alias("slice"))
    return sliced.agg(pl.col("time", "lower").min(), pl.col("value").mean(), pl.col("upper").max()).sort("time")


def _thinned(results: pl.DataFrame) -> pl.DataFrame:
    """Of very many results keep the highest and the lowest of each run, so that no peak is hidden."""
    if len(results) <= MOST_DOTS:
        return results
    run, value = pl.int_range(pl.len()) * (MOST_DOTS // 2) // pl.len(), pl.col("measured")
    extreme = results.with_columns(run=run).filter(
        (value == value.max().over("run")) | (value == value.min().over("run"))
    )
    return extreme.unique(["run", "measured"], maintain_order=True)


def _spells(record: PeriodRecord) -> list[tuple[float, float, str]]:
    """Return the spells of one quality. The worse come later, and so are drawn on top."""
    found: list[tuple[float, float, str]] = []
    for time, code, lasted in record.answers.slices.sort(-pl.col("quality_code"), "time")[
        "time", "quality_code", "lasted"
    ].rows():
        start, end = time, time + lasted
        if found and found[-1][2] == QUALITIES[code] and start <= found[-1][1] + 1:
            start = found.pop()[0]
        found.append((start, end, QUALITIES[code]))
    return found


def _round_steps(low: float, high: float) -> list[float]:
    """Return four to eight round numbers, from one below `low` to one above `high`."""
    width = high - low if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1.0
    unit = 10.0 ** floor(log10(width / 6))
    step = next(size * unit for size in (1, 2, 5, 10) if width / (size * unit) <= 6)
    first = floor((low - 0.02 * width * (low != 0)) / step)
    return [k * step for k in range(max(first, 0) if low >= 0 else first, ceil((high + 0.02 * width) / step) + 1)]


def _time_ticks(record: PeriodRecord) -> list[tuple[int, str]]:
    period, days = record.period, (record.period.end - record.period.start) / DAY
    kind, every, shape = (
        ("hour", 3, "%H:%M")
        if days < 2
        else ("day", 1, "%a %d")
        if days < 8
        else ("day", 3, "%d %b")
        if days < 32
        else ("month", 1, "%b")
    )
    grid = calendar(kind, period.zone)
    times = grid.times(np.arange(grid.index_of(period.start), grid.index_of(period.end), every)).tolist()
    return [(time, period.local(time).strftime(shape)) for time in times]
