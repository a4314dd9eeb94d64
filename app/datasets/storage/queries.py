"""Reading what is stored. Outside a transaction, writes and compaction may come between any two statements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import sqlalchemy as sa

from app.datasets.dataset_schema import DatasetSchema
from app.datasets.storage import tables
from app.datasets.storage.records import PARSE_REPORT, SCHEMA, WITHDRAWAL, Head, ParseReport, Withdrawal
from app.datasets.storage.segments import Segment
from app.datasets.storage.tail import CellList, decode
from app.errors import NotFound
from app.infra.database import Database, RawStatement

_Listing = sa.Select[int, str, int, str]
_datasets, _schemas, _segments, _tail = tables.datasets.c, tables.schemas.c, tables.segments.c, tables.tail.c
_HEADS = sa.select(*(_datasets[name] for name in Head._fields))
_HEAD = {
    (kind, lock): RawStatement(heads.where(column == sa.bindparam("which")))
    for kind, column in ((str, _datasets.name), (int, _datasets.id))
    for lock, heads in ((False, _HEADS), (True, _HEADS.with_for_update(key_share=True)))
}
_REVISION = {
    kind: RawStatement(sa.select(_datasets.id, _datasets.revision).where(column == sa.bindparam("which")))
    for kind, column in ((str, _datasets.name), (int, _datasets.id))
}
_SCHEMA = RawStatement(
    sa.select(_schemas.body)
    .where(_schemas.dataset_id == sa.bindparam("id"), _schemas.revision <= sa.bindparam("revision"))
    .order_by(_schemas.revision.desc())
    .limit(1)
)
_TAIL = RawStatement(
    sa.select(_tail.data)
    .where(_tail.dataset_id == sa.bindparam("id"), _tail.last_row > sa.bindparam("after"))
    .order_by(_tail.last_row)
)
_OWN_SEGMENT = _segments.dataset_id == sa.bindparam("id")
_SEGMENT_IDS = RawStatement(sa.select(_segments.id).where(_OWN_SEGMENT))
_ENTRIES = sa.select(_segments.id, _segments.entry).where(_OWN_SEGMENT).order_by(_segments.id)
_ENTRIES_AFTER = RawStatement(_ENTRIES.where(_segments.id > sa.bindparam("after")))
_SMALL_ENTRIES = RawStatement(_ENTRIES.where(~_segments.is_full))
_CONTENT = RawStatement(sa.select(_segments.data).where(_OWN_SEGMENT, _segments.id == sa.bindparam("segment")))


class SegmentGone(Exception):
    """A segment was merged, expired or deleted after the catalogue that names it was read."""


def missing(which: str | int) -> NotFound:
    if isinstance(which, int):
        return NotFound("dataset_not_found", "The dataset has been deleted.")
    return NotFound("dataset_not_found", f"There is no dataset {which!r}. GET /v1/datasets lists them.")


def head(connection: sa.Connection, which: str | int, lock: bool = False) -> Head:
    """Return the head of a dataset, by name or by id."""
    if not (found := _HEAD[type(which), lock](connection, which=which)):
        raise missing(which)
    return Head(*found[0])


def glance_at_head(database: Database, which: str | int) -> tuple[int, int] | None:
    """Return a dataset's id and revision, or None if it is gone or they cannot be had without waiting."""
    return found[0] if (found := database.glance(_REVISION[type(which)], which=which)) else None


def listed(
    connection: sa.Connection, paged: Callable[[_Listing], _Listing] = lambda query: query
) -> list[tuple[Head, DatasetSchema]]:
    """Return each dataset's id, name and revision, with its schema, in order of name."""
    current = (_schemas.dataset_id == _datasets.id) & (_schemas.revision == _datasets.defined_at)
    query = sa.select(_datasets.id, _datasets.name, _datasets.revision, _schemas.body).where(current)
    found = connection.execute(paged(query.order_by(_datasets.name)))
    return [(Head(dataset_id, name, revision), _parse_schema(body)) for dataset_id, name, revision, body in found]


@lru_cache(maxsize=256)
def _parse_schema(body: str) -> DatasetSchema:
    return SCHEMA.validate_json(body)


def schema(connection: sa.Connection, dataset_id: int, revision: int) -> DatasetSchema:
    if not (found := _SCHEMA(connection, id=dataset_id, revision=revision)):
        raise missing(dataset_id)
    return _parse_schema(*found[0])


def parse_report(connection: sa.Connection, dataset_id: int) -> ParseReport:
    body = connection.scalar(sa.select(_datasets.reading).where(_datasets.id == dataset_id))
    return PARSE_REPORT.validate_json(body or "{}")


def withdrawals(connection: sa.Connection, dataset_id: int, after: int) -> list[Withdrawal]:
    """Return the withdrawals that are newer than the revision `after`, in order."""
    columns = tables.withdrawals.c
    query = sa.select(columns.revision, columns.body).where(columns.dataset_id == dataset_id, columns.revision > after)
    found = connection.execute(query.order_by(columns.revision))
    return [replace(WITHDRAWAL.validate_json(body), revision=revision) for revision, body in found]


def tail(connection: sa.Connection, dataset_id: int, after: int) -> list[CellList]:
    """Return the tail's commits that follow row number `after`, in order."""
    return [decode(data) for (data,) in _TAIL(connection, id=dataset_id, after=after)]


def catalogue(connection: sa.Connection, dataset_id: int, known: Sequence[Segment] = ()) -> list[Segment]:
    """Return all segments, by id. Those of an earlier catalogue that is `known` are not read again."""
    left = {segment_id for (segment_id,) in _SEGMENT_IDS(connection, id=dataset_id)} if known else set()
    new = _ENTRIES_AFTER(connection, id=dataset_id, after=known[-1].id if known else 0)
    return [segment for segment in known if segment.id in left] + [Segment.parse(*row) for row in new]


def small_segments(connection: sa.Connection, dataset_id: int) -> list[Segment]:
    return [Segment.parse(*row) for row in _SMALL_ENTRIES(connection, id=dataset_id)]


def segment_contents(connection: sa.Connection, dataset_id: int, segment_ids: Sequence[int]) -> list[bytes]:
    """Return the Parquet files of these segments."""
    found = [_CONTENT(connection, id=dataset_id, segment=segment_id) for segment_id in segment_ids]
    if not all(found):
        raise SegmentGone
    return [rows[0][0] for rows in found]
