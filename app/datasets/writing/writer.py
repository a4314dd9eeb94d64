"""Durable writes. Those that arrive while one commit is under way share the next."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock

import sqlalchemy as sa

from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot.cache import SnapshotCache
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.storage.compaction import Compactor, tail_load
from app.datasets.storage.records import Head, Receipt
from app.datasets.storage.transaction import DatasetTransaction, Idempotency
from app.datasets.writing.effects import effects_of
from app.datasets.writing.validation import ValidatedWrite
from app.errors import ApiError
from app.infra.database import Database
from app.infra.logs import Origin, origin

log = logging.getLogger(__name__)

MAX_TAIL_LOAD = 3
"""Past this many times its usual size, a tail holds up further writes until it is compacted."""


@dataclass(frozen=True)
class Write:
    """One request's rows or samples, on their way to a commit."""

    name: str
    validate: Callable[[DatasetSchema, Head], ValidatedWrite]
    """Called under the dataset's lock, so it must be quick."""
    request: Idempotency | None = None
    reason: str | None = None
    answer: Future[Receipt] = field(default_factory=Future)
    by: Origin | None = field(default_factory=origin.get)

    def enter(self, transaction: DatasetTransaction, committed: Callable[[int], Snapshot]) -> Receipt:
        """Add it to a transaction. It raises an `ApiError` only before it has changed anything."""
        if self.request and (earlier := transaction.find_receipt(self.request)):
            return earlier
        head = transaction.head
        transaction.schema.check_writable(head.name)
        write = self.validate(transaction.schema, head)
        receipt = Receipt(head.revision, 0, write.report.notes, rejected=write.rejected)
        if write.size:
            cells = [*transaction.unsaved, *write.cells]
            effects = effects_of(
                write,
                head,
                lambda: committed(head.id).with_write(write.schema, cells, write.segments),
                bool(self.reason),
            )
            if write.is_file and not write.may_replace:
                effects.refuse_replacing()
            transaction.append_revision(write.schema, write.cells, write.segments, newest=effects.newest)
            # A machine's samples come late as a matter of course.
            if corrected := effects.replaced + effects.late * (not write.is_samples):
                why = {"reason": self.reason} if self.reason else {}
                transaction.audit("correct_rows", self.by, cells=corrected, first_cells=effects.first_cells, **why)
            effects.changes.store(transaction, self.reason, self.by)
            # A live feed's notes would soon crowd out those on the files.
            if not head.last_row or write.report.choices.get("format") not in (None, "json"):
                transaction.note(write.report)
            notes = write.report.notes + write.warnings + effects.notes
            counts = effects.added, effects.replaced, effects.hidden
            receipt = Receipt(transaction.head.revision, write.size, notes, *counts, write.rejected)
        if self.request:
            transaction.save_receipt(self.request, receipt)
        return receipt


class Writer:
    """Commits writes on one thread, and compacts the tails that they fill on another."""

    def __init__(self, database: Database, cache: SnapshotCache) -> None:
        self._database, self._cache, self._compactor = database, cache, Compactor(database)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="dataset-writer")
        self._compacting = ThreadPoolExecutor(1, thread_name_prefix="dataset-compactor")
        self._lock = Lock()
        self._waiting: list[Write] = []
        self._compactions: dict[int, Future[None]] = {}

    def submit(self, write: Write) -> Future[Receipt]:
        with self._lock:
            if not self._waiting:
                self._thread.submit(self._commit_waiting)
            self._waiting.append(write)
        return write.answer

    def commit_alone(self, write: Write) -> Receipt:
        """Commit a large write on the caller's thread, so that it does not hold up the others."""
        self._commit([write])
        return write.answer.result()

    def close(self) -> None:
        self._thread.shutdown()
        self._compacting.shutdown()

    def _commit_waiting(self) -> None:
        with self._lock:
            writes, self._waiting = self._waiting, []
        self._commit([write for write in writes if write.answer.set_running_or_notify_cancel()])

    def _commit(self, writes: list[Write]) -> None:
        transactions: dict[str, DatasetTransaction] = {}
        outcomes: list[Receipt | Exception] = []
        writes.sort(key=lambda write: write.name)  # Every process takes its locks in one order.
        try:
            with self._database.writing() as connection:
                outcomes = [self._attempt(write, transactions, connection) for write in writes]
                for transaction in transactions.values():
                    transaction.flush()
        except Exception as error:
            outcomes, transactions = [error] * len(writes), {}
        for write, outcome in zip(writes, outcomes, strict=True):
            if isinstance(outcome, Exception):
                write.answer.set_exception(outcome)
            else:
                write.answer.set_result(outcome)
        for transaction in transactions.values():
            if (load := tail_load(transaction.head)) >= 1:
                compaction = self._start_compaction(transaction.head.id)
                if load >= MAX_TAIL_LOAD:
                    compaction.result()

    def _attempt(
        self, write: Write, transactions: dict[str, DatasetTransaction], connection: sa.Connection
    ) -> Receipt | Exception:
        """Enter a write. One that fails by itself does not fail those that share its commit."""
        try:
            if write.name not in transactions:
                transactions[write.name] = DatasetTransaction(connection, write.name)
            before = transactions[write.name].head
        except ApiError as problem:
            return problem
        try:
            return write.enter(transactions[write.name], self._cache.snapshot)
        except Exception as error:
            if isinstance(error, sa.exc.SQLAlchemyError) or transactions[write.name].head is not before:
                raise
            return error

    def _start_compaction(self, dataset_id: int) -> Future[None]:
        with self._lock:
            self._compactions = {key: future for key, future in self._compactions.items() if not future.done()}
            if dataset_id not in self._compactions:
                self._compactions[dataset_id] = self._compacting.submit(self._compact, dataset_id)
            return self._compactions[dataset_id]

    def _compact(self, dataset_id: int) -> None:
        try:
            self._compactor.compact(dataset_id)
        except (ApiError, sa.exc.SQLAlchemyError) as error:
            log.warning("The tail of dataset %d will be compacted later: %s", dataset_id, error.args[0])
        except Exception:
            log.exception("The tail of dataset %d could not be compacted", dataset_id)
