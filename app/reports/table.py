"""A period's record as one table, for a spreadsheet. The column `section` says what each row is."""

from datetime import datetime
from typing import Any

import polars as pl

from app.files import write_csv
from app.reports.periods import moment_of
from app.reports.record import PeriodRecord

_TIME = pl.Datetime("us", "UTC")
_COLUMNS: dict[str, Any] = {
    "section": pl.String,
    "time": _TIME,
    "end": _TIME,
    "name": pl.String,
    **dict.fromkeys(("measured", "value", "lower", "upper", "limit", "lower_limit", "exceedance"), pl.Float64),
    **dict.fromkeys(("state", "quality", "old", "new", "who"), pl.String),
    "changed": _TIME,
    "version": pl.Int64,
    "detail": pl.String,
}


def as_csv(record: PeriodRecord) -> bytes:
    results = record.results.select(
        pl.lit("result").alias("section"),
        pl.col("time").cast(_TIME),
        pl.lit(record.model.target).alias("name"),
        "measured",
        "value",
        "lower",
        "upper",
        pl.col("source").alias("state"),
        "version",
        pl.col("note").alias("detail"),
    )
    return write_csv(pl.concat([pl.DataFrame(_rows(record), _COLUMNS), results], how="diagonal"))


def _rows(record: PeriodRecord) -> list[dict[str, Any]]:
    model, span = record.model, {"time": moment_of(record.period.start), "end": moment_of(record.period.end)}
    about = f"{model.target}, from revision {record.revision} of the dataset {model.dataset}, in {record.period.zone}"
    head = {"name": model.name, "limit": model.limit, "lower_limit": model.lower_limit, "detail": about}
    rows = [
        {"section": "report", "changed": moment_of(record.made), "state": "over" if record.is_over else "open"}
        | span
        | head
    ]
    for name, outlooks in record.permits.items():
        for each in outlooks:
            numbers = each.model_dump(include={"value", "lower", "upper", "exceedance", "state", "quality", "end"})
            limits = each.permit.model_dump(include={"limit", "lower_limit"})
            detail = " ".join([f"{each.description}.", *(found["detail"] for found in each.reasons + each.remarks)])
            rows.append(
                {"section": "permit", "name": name, "time": each.start, "measured": each.so_far, "detail": detail}
                | numbers
                | limits
            )
    if len(record.answers.slices):
        shares = record.answers.shares | {"replayed": record.answers.replayed}
        rows += [{"section": "time", "name": name, "value": share} | span for name, share in shares.items()]
    if scores := record.scores:
        named = scores.model_dump(include={"rows", "rmse", "mae", "mbe", "max_error", "coverage"})
        rows += [{"section": "accuracy", "name": name, "value": float(value)} | span for name, value in named.items()]
    for event in record.events:
        row = {
            "section": "event",
            "time": event.time,
            "name": event.alert,
            "state": event.state,
            "version": event.version,
        }
        seen = event.acknowledged
        detail = f"{event.detail} {seen.note}" if seen and seen.note else event.detail
        rows.append(row | {"detail": detail, "who": seen and seen.who, "changed": seen and seen.time})
    for fix in record.corrections:
        old, new = (None if value is None else str(value) for value in (fix.old, fix.new))
        why = f"And {fix.unlisted} more. {fix.reason or ''}" if fix.unlisted else fix.reason
        row = {
            "section": "correction",
            "time": fix.time and datetime.fromisoformat(fix.time),
            "name": fix.column,
            "state": fix.action,
        }
        rows.append(row | {"old": old, "new": new, "who": fix.who, "changed": fix.changed, "detail": why})
    return rows + [
        {"section": "change", "time": each.time, "who": each.who, "detail": each.what} for each in record.changes
    ]
