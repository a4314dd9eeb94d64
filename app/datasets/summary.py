"""A dataset at a glance: its columns, its span, its settings and how it was read."""

from typing import Any

import numpy as np

from app.datasets.clock import to_text
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.schemas import ColumnSummary, Dataset, ReadingSummary
from app.datasets.snapshot.groups import mean_within
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.snapshot.totals import Totals
from app.datasets.storage.records import ParseReport
from app.datasets.writing.checks import clock_notes


def summarize(snapshot: Snapshot, totals: Totals, report: ParseReport) -> Dataset:
    """Return the summary of a snapshot with these totals, whose files were read as `report` says."""
    schema, columns = snapshot.schema, []
    notes = clock_notes(totals.guessed_times, totals.skipped_times)
    for name, kind in snapshot.types.items():
        count, total, low, high = totals.columns.get(name, (0, 0, 0, 0))
        missing = totals.untimed if name == schema.time_column else totals.rows - int(count)
        column = ColumnSummary(name=name, type=kind, unit=schema.columns[name].unit, missing=missing)
        if kind == "number" and count:
            column.min, column.max, column.mean = low, high, float(mean_within(*np.array([total, count, low, high])))
        if missing and name in (schema.time_column, schema.key_column):
            notes.append(f"Rows with no {name!r}, which are kept each on its own: {missing:,}")
        columns.append(column)
    for name, sources in schema.calculated.items():
        count, *others = (int(totals.columns.get(each, (0,))[0]) for each in (name, *sources))
        if 2 * count < min(others):
            notes.append(
                f"The calculated column {name!r} has only {count:,} values, though each of its sources has at least "
                f"{min(others):,}. It has one only where they share a time exactly, and the result is finite"
            )
    if merged := totals.sent - totals.rows:
        notes.append(
            f"Rows merged into an earlier one with the same {schema.key_column!r}: {merged:,}. "
            "Setting `key_column` to null shows them all"
        )
    if utc_assumed := schema.timezone is None and any(column.wall_clock for column in schema.columns.values()):
        notes.append("Times with no offset are taken as UTC. Set `timezone` if they are local")
    has_span = totals.start <= totals.end
    return Dataset(
        name=snapshot.name,
        revision=snapshot.revision,
        read_only=schema.counting is not None,
        rows=totals.rows,
        time_column=schema.time_column,
        utc_assumed=utc_assumed,
        local_times=schema.time_column in schema.columns and schema.columns[schema.time_column or ""].wall_clock,
        start=to_text(totals.start) if has_span else None,
        end=to_text(totals.end) if has_span else None,
        columns=columns,
        reading=ReadingSummary(notes=report.notes + notes, choices=report.choices),
        **settings_of(schema),
    )


def settings_of(schema: DatasetSchema) -> dict[str, Any]:
    """Return what a PATCH sets, as the summary shows it. The ETag is made of this, so that writes leave it alone."""

    def shown(moment: Any) -> str:
        return to_text(schema.microseconds(moment))

    return {
        "key_column": schema.key_column,
        "timezone": schema.timezone,
        "aliases": schema.aliases,
        "conversions": {
            name: [vars(step) | {"start": shown(step.start)} for step in steps]
            for name, steps in schema.conversions.items()
        },
        "resets": {name: list(map(shown, dates)) for name, dates in schema.resets.items()},
        "left_out": [{"start": shown(start), "end": shown(end)} for start, end in schema.left_out],
        "ranges": {name: list(ends) for name, ends in schema.ranges.items()},
        "running": schema.running and vars(schema.running),
        "calculated": schema.formulas,
        "types": {name: column.type for name, column in schema.columns.items() if column.type_chosen},
        "keep_days": schema.keep_days,
    }
