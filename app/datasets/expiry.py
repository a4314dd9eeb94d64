"""Deletes the rows that are older than a dataset's `keep_days`."""

from contextlib import suppress
from dataclasses import replace

from app.core.data.arrays import Mask
from app.datasets import clock
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot import raw_rows
from app.datasets.snapshot.layout import LocatedTail, spans_of
from app.datasets.storage import queries, tables
from app.datasets.storage.chunks import Chunk, StringDictionary
from app.datasets.storage.compaction import Compactor
from app.datasets.storage.queries import SegmentGone
from app.datasets.storage.segments import Segment
from app.datasets.storage.transaction import DatasetTransaction
from app.infra.database import Database


def cutoff(keep_days: float | None) -> int | None:
    """Return the time before which rows are too old now."""
    return None if keep_days is None else clock.now() - round(keep_days * clock.DAY)


def expire(database: Database, dataset_id: int) -> None:
    """Move a dataset's cutoff if it is a day behind, and delete what is stored before it.

    Each move is a revision, after which live models read their history again, so it is not done more often.
    """
    with database.snapshot() as connection:
        head = queries.head(connection, dataset_id)
        schema, commits = queries.schema(connection, head.id, head.revision), queries.tail(connection, head.id, 0)
    if _is_due(schema):
        with database.writing() as connection:
            transaction = DatasetTransaction(connection, dataset_id)
            if _is_due(transaction.schema):
                transaction.append_revision(replace(transaction.schema, kept_from=cutoff(transaction.schema.keep_days)))
                transaction.flush()
        schema = transaction.schema
    if (kept_from := schema.kept_from) is None:
        return

    def may_hold(segment: Segment) -> bool:
        return any(low < kept_from for low, _, _ in spans_of(segment, schema))

    def expired(chunk: Chunk) -> Mask:
        return raw_rows.read(chunk, [], schema, StringDictionary()).positions < kept_from

    with database.writing() as connection:
        own = tables.corrections.c
        connection.execute(tables.corrections.delete().where(own.dataset_id == dataset_id, own.last < kept_from))
    compactor = Compactor(database)
    if (LocatedTail().extended(commits, schema).positions < kept_from).any():
        compactor.compact(dataset_id, whole_tail=True)
    with suppress(SegmentGone):  # Another process is at work on them.
        compactor.expire(dataset_id, may_hold, expired)


def _is_due(schema: DatasetSchema) -> bool:
    due = cutoff(schema.keep_days)
    return due is not None and due - (schema.kept_from or 0) >= clock.DAY
