"""A period's record as one HTML page, which needs nothing else and is laid out to be printed."""

from datetime import datetime
from functools import cache
from importlib.metadata import version
from math import floor, log10
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from app.core.data.frame import DAY
from app.core.permits.windows import calendar
from app.permits.schemas import PermitOutlook
from app.reports import chart
from app.reports.record import PeriodRecord

if TYPE_CHECKING:
    from jinja2 import Template

MOST_RESULTS, MOST_PERIODS, MOST_ENTRIES = 400, 14, 300
"""Past these, the page sums up or leaves out, and says so. The CSV has every row."""


@cache
def _template() -> "Template":
    import jinja2  # Only a process that makes a report pays for it.

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": figure, "exact": exact, "reported": reported, "percent": percent}
    return environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))


def as_html(record: PeriodRecord) -> str:
    period = record.period
    summed = len(record.results) > MOST_RESULTS and ("hour" if period.end - period.start < 2 * DAY else "day")
    dates_alone = all(f"{period.local(time):%H%M}" == "0000" for time in record.results["time"].head(MOST_RESULTS))

    def when(time: int | str | datetime, clock: bool = True) -> str:
        local = period.local(datetime.fromisoformat(time) if isinstance(time, str) else time)
        return local.strftime("%Y-%m-%d %H:%M" if clock else "%Y-%m-%d")

    def span(outlook: PermitOutlook) -> str:
        start, last = outlook.start, outlook.end - datetime.resolution
        clock = outlook.permit.period == "hour" or (outlook.permit.period == "sample" and not dates_alone)
        return " to ".join(dict.fromkeys([when(start, clock), when(last, clock)]))

    return _template().render(
        record=record,
        model=record.model,
        period=period,
        software=version("softgauge"),
        when=when,
        span=span,
        dates_alone=dates_alone,
        chart=chart.chart_of(record),
        box=chart,
        counted=record.results.filter("counts")["measured"],
        scores=record.scores,
        permits={name: (outlooks, _listed(outlooks)) for name, outlooks in record.permits.items() if outlooks},
        any_open=any(each.pending + each.remaining for outlooks in record.permits.values() for each in outlooks),
        summed=summed,
        results=(_summed(record, summed) if summed else record.results).to_dicts(),
        most=MOST_ENTRIES,
    )


def _listed(outlooks: list[PermitOutlook]) -> list[PermitOutlook]:
    """Of many periods, keep those that were not plainly met, the closest to the limit, and the last."""
    if len(outlooks) <= MOST_PERIODS:
        return outlooks
    lower, upper = outlooks[0].permit.figure_limits

    def excess(k: int) -> float:
        value = outlooks[k].value
        return -float("inf") if value is None else max(value - upper, lower - value)

    doubtful = sorted(
        (k for k, each in enumerate(outlooks) if each.state != "met" or each.quality != "good"), key=excess
    )
    kept = {*doubtful[-MOST_PERIODS:], max(range(len(outlooks)), key=excess), len(outlooks) - 1}
    return [outlooks[k] for k in sorted(kept)]


def _summed(record: PeriodRecord, by: str) -> pl.DataFrame:
    """Return a row for each hour or day."""
    rows, grid = record.results.filter("counts"), calendar(by, record.period.zone)
    by_period = rows.with_columns(time=grid.times(grid.index(rows["time"].to_numpy()))).group_by(
        "time", maintain_order=True
    )
    measured = pl.col("measured")
    return by_period.agg(pl.col("measured", "value").mean(), count=pl.len(), least=measured.min(), most=measured.max())


def figure(value: float | None, *limits: Any) -> str:
    """Write four significant digits, or as many more as it takes to tell the value from a limit that it is not at."""
    if value is None:
        return "–"
    digits = next(
        (k for k in range(4, 12) if all(value == limit or float(f"{value:.{k}g}") != limit for limit in limits)), 12
    )
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - floor(log10(abs(value))))}f}"
    return text.split(".")[0] if value == round(value) else text


def exact(value: float | str | None) -> str:
    """Write a value as it was reported."""
    return "–" if value is None else value if isinstance(value, str) else f"{value:,.10g}"


def reported(value: float) -> str:
    """Write a result with its own digits, unless an instrument's arithmetic has given it more than six."""
    return exact(value) if float(f"{value:.6g}") == value else figure(value)


def percent(share: float | None) -> str:
    """Write a share so that only all is 100%, and only none is 0%."""
    if share is None:
        return "–"
    return (
        "<0.1%"
        if 1e-9 < share < 0.001
        else ">99.9%"
        if 0.999 < share < 1 - 1e-9
        else f"{100 * share:.1f}%".replace(".0%", "%")
    )
