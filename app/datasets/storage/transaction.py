"""Adding revisions to one dataset, inside a transaction that holds its lock."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from app.audit import service as audit
from app.audit.schemas import Action
from app.datasets import clock
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.storage import queries, segments, tables, tail
from app.datasets.storage.records import (
    PARSE_REPORT,
    RECEIPT,
    SCHEMA,
    WITHDRAWAL,
    Head,
    ParseReport,
    Receipt,
    Withdrawal,
)
from app.datasets.storage.segments import Segment
from app.datasets.storage.tail import CellList
from app.errors import Conflict
from app.infra.database import RawStatement
from app.infra.logs import Origin

KEPT_NOTES = 50
RECEIPT_DAYS = 30

_UPDATE = tables.datasets.update().where(tables.datasets.c.id == sa.bindparam("which"))
_MOVE_HEAD = RawStatement(_UPDATE)
_ADD_TO_TAIL, _ADD_SEGMENT = RawStatement(tables.tail.insert()), RawStatement(tables.segments.insert())


@dataclass(frozen=True)
class Idempotency:
    """A write's Idempotency-Key, under which a resend stores nothing."""

    key: str
    digest: str
    """Of the request, to tell a resend from another write under the same key."""


class DatasetTransaction:
    """Changes one dataset under its lock. `flush` must be the last call."""

    def __init__(self, connection: sa.Connection, which: str | int) -> None:
        self._connection = connection
        self.head = self._stored = queries.head(connection, which, lock=True)
        self.schema = queries.schema(connection, self.head.id, self.head.revision)
        self.unsaved: list[CellList] = []
        """Its small writes, which `flush` adds to the tail as one commit."""

    @classmethod
    def create(cls, connection: sa.Connection, name: str, schema: DatasetSchema) -> "DatasetTransaction":
        values = Head(name=name)._asdict() | {"reading": "{}"}
        del values["id"]
        added = connection.execute(tables.datasets.insert().returning(tables.datasets.c.id), values)
        dataset_id, body = added.scalar_one(), SCHEMA.dump_json(schema).decode()
        connection.execute(tables.schemas.insert(), {"dataset_id": dataset_id, "revision": 0, "body": body})
        return cls(connection, dataset_id)

    def append_revision(
        self, schema: DatasetSchema, cells: Sequence[CellList] = (), new: Sequence[Segment] = (), **head: Any
    ) -> None:
        """Add a revision from which on this schema holds, with a small write's `cells` or a large one's segments."""
        self.schema.check_writable(self.head.name)
        revision, rows = self.head.revision + 1, sum(part.size for part in cells) + sum(part.rows for part in new)
        self.head = self.head._replace(revision=revision, last_row=self.head.last_row + rows, **head)
        if schema is not self.schema and schema != self.schema:
            self._insert(tables.schemas, SCHEMA.dump_json(schema), revision=revision)
            self.head, self.schema = self.head._replace(defined_at=revision), schema
        self.unsaved += cells
        self._add_segments(new)

    def replace_stored(self, old: Sequence[Segment], commits: Sequence[CellList], new: Sequence[Segment]) -> None:
        """Put new segments in the place of old ones, and of the first commits of the tail."""
        stored, rest, head = tables.segments.c, tables.tail.c, self.head
        for begin in range(0, len(old), 1000):
            ids = [segment.id for segment in old[begin : begin + 1000]]
            self._connection.execute(tables.segments.delete().where(stored.dataset_id == head.id, stored.id.in_(ids)))
        if commits:
            moved = rest.last_row <= commits[-1].last_row
            self._connection.execute(tables.tail.delete().where(rest.dataset_id == head.id, moved))
        self.head = head._replace(
            last_segment=head.last_segment + 1,
            tail_commits=head.tail_commits - len(commits),
            tail_cells=head.tail_cells - sum(len(commit.values) for commit in commits),
        )
        self._add_segments(new)

    def audit(self, action: Action, by: Origin | None = None, **details: Any) -> None:
        """Record who made the newest revision."""
        audit.record(self._connection, action, self.head.name, by, revision=self.head.revision, **details)

    def add_corrections(self, rows: Sequence[dict[str, Any]]) -> None:
        """Keep what the newest revision did to values that were there."""
        own = {"dataset_id": self.head.id, "revision": self.head.revision}
        self._connection.execute(tables.corrections.insert(), [row | own for row in rows])

    def withdraw(self, withdrawal: Withdrawal) -> None:
        revision = self.head.revision + 1
        self._insert(tables.withdrawals, WITHDRAWAL.dump_json(withdrawal, exclude={"revision"}), revision=revision)
        self.head = self.head._replace(revision=revision, withdrawn_at=revision)

    def note(self, report: ParseReport) -> None:
        """Add how a file was read to what the summary says."""
        earlier = queries.parse_report(self._connection, self.head.id)
        notes = list(dict.fromkeys(earlier.notes + report.notes))[-max(KEPT_NOTES, len(report.notes)) :]
        body = PARSE_REPORT.dump_json(ParseReport(report.choices, notes)).decode()
        self._connection.execute(_UPDATE, {"which": self.head.id, "reading": body})

    def find_receipt(self, request: Idempotency) -> Receipt | None:
        """Return the answer that an earlier write under this Idempotency-Key got."""
        columns = tables.receipts.c
        query = sa.select(columns.digest, columns.body).where(
            columns.dataset_id == self.head.id, columns.idempotency_key == request.key
        )
        if (found := self._connection.execute(query).first()) is None:
            return None
        if found.digest != request.digest:
            raise Conflict(
                "idempotency_key_reused",
                f"The Idempotency-Key {request.key!r} came before with other rows. Give each write its own.",
            )
        return RECEIPT.validate_json(found.body)

    def save_receipt(self, request: Idempotency, receipt: Receipt) -> None:
        body, received = RECEIPT.dump_json(receipt), clock.now()
        self._insert(tables.receipts, body, idempotency_key=request.key, digest=request.digest, received=received)

    def forget_old_receipts(self) -> None:
        receipts = tables.receipts.c
        old = receipts.received < clock.now() - RECEIPT_DAYS * clock.DAY
        self._connection.execute(tables.receipts.delete().where(receipts.dataset_id == self.head.id, old))

    def flush(self) -> None:
        """Store the small writes and the new head."""
        if self.unsaved:
            cells, head = tail.join(self.unsaved), self.head
            _ADD_TO_TAIL(self._connection, dataset_id=head.id, last_row=cells.last_row, data=cells.encode())
            self.head = head._replace(
                tail_commits=head.tail_commits + 1, tail_cells=head.tail_cells + len(cells.values)
            )
        if self.head != self._stored:
            moved = {name: getattr(self.head, name) for name in Head._fields[2:]}
            _MOVE_HEAD(self._connection, which=self.head.id, **moved)

    def _insert(self, table: sa.Table, body: bytes, **values: str | int) -> None:
        self._connection.execute(table.insert(), {"dataset_id": self.head.id, "body": body.decode(), **values})

    def _add_segments(self, new: Sequence[Segment]) -> None:
        if not new:
            return
        with ThreadPoolExecutor(2) as encoders:  # An upload's later segments are encoded while the first are stored.
            ready = all(isinstance(segment.content, bytes) for segment in new)
            for segment in new if ready else encoders.map(partial(segments.packed, quickly=True), new):
                self.head = self.head._replace(last_segment=self.head.last_segment + 1)
                row = {"id": self.head.last_segment, "is_full": segment.is_full, "entry": segment.entry()}
                _ADD_SEGMENT(self._connection, dataset_id=self.head.id, data=segment.content, **row)
