"""Everything that can be done with datasets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import polars as pl
import sqlalchemy as sa

from app.audit import service as audit
from app.datasets import corrections, counting, expiry, selection
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.samples import Samples
from app.datasets.saved_totals import SavedTotals
from app.datasets.schemas import (
    DEFAULT_WRITE_OPTIONS,
    Affected,
    ConcurrencyRequest,
    CorrectionPage,
    CorrectionsQuery,
    CreateOptions,
    Dataset,
    DatasetEntry,
    DatasetPage,
    DatasetPatch,
    Preview,
    RowsQuery,
    WithdrawalQuery,
    WriteOptions,
)
from app.datasets.snapshot.cache import SnapshotCache
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.snapshot.totals import RunningTotals
from app.datasets.storage import queries, tables
from app.datasets.storage.records import Head, Receipt
from app.datasets.storage.transaction import DatasetTransaction, Idempotency
from app.datasets.summary import settings_of, summarize
from app.datasets.writing import changes, parsing
from app.datasets.writing.effects import Effects, NewestTimes, effects_of
from app.datasets.writing.sample_validation import validate_samples
from app.datasets.writing.validation import declared, is_large, validate_records, validate_write
from app.datasets.writing.writer import Write, Writer
from app.errors import Conflict, Forbidden, NotFound
from app.files import Table
from app.infra.database import Database
from app.web.paging import Paging
from app.web.preconditions import check_unchanged, etag_of

CACHE_BYTES = 256 << 20
PREVIEW_ROWS = 20

Body = Callable[[], bytes]
"""Fetches a request's body, which may wait on disk until there is room to read it."""


class Datasets:
    """The service behind the routes of datasets, and the one way in which models, jobs and connectors reach them."""

    def __init__(self, database: Database, cache_bytes: int = CACHE_BYTES) -> None:
        self._database = database
        self._cache = SnapshotCache(database, cache_bytes)
        self._writer, self._totals = Writer(database, self._cache), SavedTotals(database)
        self.dependents: dict[str, Callable[[str], Iterable[str]]] = {"counts": self._counts_of}
        """For each kind of thing that may need a dataset, a function from its name to the names of those that do."""
        self.listeners: list[Callable[[str], object]] = []
        """Each is called with a dataset's name once this process has changed its settings."""

    def close(self) -> None:
        self._writer.close()
        self._totals.close()

    @property
    def cached_bytes(self) -> int:
        return self._cache.nbytes

    def view(self, which: str | int, revision: int | None = None) -> Snapshot:
        """Return a dataset, by name or by id, with all that is committed or else as it read at a revision."""
        return self._cache.snapshot(which, revision)

    def is_surely_newest(self, view: Snapshot) -> bool:
        """Return whether nothing has been committed to a dataset since this view of it, if that takes no waiting."""
        own = queries.glance_at_head(self._database, view.name)
        if isinstance(view, counting.CountsView):
            log = queries.glance_at_head(self._database, view.log.id)
            return own is not None and own[0] == view.id and log == (view.log.id, view.revision)
        return own == (view.id, view.revision)

    def summary(self, which: str | int) -> Dataset:
        return self.tagged_summary(which)[0]

    def tagged_summary(self, which: str | int) -> tuple[Dataset, str]:
        """Return the summary, and the ETag of the settings that it shows."""
        snapshot = self.view(which)
        with self._database.reading() as connection:
            report = queries.parse_report(connection, snapshot.id)
        if snapshot.schema.counting:
            totals = RunningTotals().of(snapshot.materialized)
        else:
            totals = self._totals.of(snapshot, self._cache.totals(snapshot.id))
        report = replace(report, notes=report.notes + snapshot.notes)
        return summarize(snapshot, totals, report), etag_of(settings_of(snapshot.schema))

    def list(self, paging: Paging) -> DatasetPage:
        with self._database.reading() as connection:
            found = queries.listed(connection, paging.of)
        entries = [
            DatasetEntry(
                name=head.name,
                revision=head.revision,
                read_only=s.counting is not None,
                time_column=s.time_column,
                key_column=s.key_column,
                columns=[*s.types],
            )
            for head, s in found
        ]
        return DatasetPage.of(entries, paging)

    def preview(self, body: Body, options: WriteOptions, name: str | None = None) -> Preview:
        """Return what a write would store in the dataset of this name, or in a new one. Nothing is stored."""
        if name is None:
            head, before = Head(), Snapshot(0, "", declared(options))
        else:
            with self._database.reading() as connection:
                head = queries.head(connection, name)
            before = self.view(head.id)
            before.schema.check_writable(name)
            head = head._replace(revision=before.revision, last_row=before.last_row)
        write = validate_write(_read(body, options, before.schema), options, before.schema, head)
        after = partial(before.with_write, write.schema, write.cells, write.segments)
        effects, alone = effects_of(write, head, after) if write.size else Effects(), write.alone(name or "")
        report = replace(write.report, notes=write.report.notes + effects.notes)
        summary = summarize(alone, RunningTotals().of(alone), report)
        if name is not None:
            sent = {*map(write.schema.own_name, write.columns), *(write.schema.types.keys() - before.types.keys())}
            summary.columns = [column for column in summary.columns if column.name in sent]
        page = RowsQuery(limit=PREVIEW_ROWS, columns=[column.name for column in summary.columns])
        return Preview(
            **dict(summary),
            first_rows=selection.show(alone, page).records(),
            added=effects.added,
            replaced=effects.replaced,
            hidden=effects.hidden,
            would_replace=effects.mostly_replaced if write.is_file and not options.replace else [],
        )

    def create(self, body: Body | None, options: CreateOptions, request: Idempotency | None = None) -> Dataset:
        try:
            with self._database.reading() as connection:
                queries.head(connection, options.name)
        except NotFound:
            if dataset_id := self._create(body, options, request):
                return self.summary(dataset_id)
        with self._database.writing() as connection:
            resent = request and DatasetTransaction(connection, options.name).find_receipt(request)
        if not resent:
            raise _taken(options.name)
        return self.summary(options.name)

    def _create(self, body: Body | None, options: CreateOptions, request: Idempotency | None) -> int | None:
        """Return the new dataset's id, or None if another request took the name first."""
        schema = declared(options)
        table = _read(body, options, schema) if body else Table(pl.DataFrame())
        write, totals = validate_write(table, options, schema, Head()), RunningTotals()
        del table
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(totals.of, write.alone())  # For the summary, while the disk takes the rows.
            try:
                with self._database.writing() as connection:
                    transaction = DatasetTransaction.create(connection, options.name, schema)
                    Write(options.name, lambda *_: write, request).enter(transaction, lambda _: Snapshot(0, "", schema))
                    transaction.flush()
            except sa.exc.IntegrityError:
                return None
        self._cache.remember(transaction.head.id, totals)
        return transaction.head.id

    def count_sessions(self, name: str, request: ConcurrencyRequest, may_change_log: bool = True) -> Dataset:
        """Make a dataset of counts. A key that only defaulted to the log's time is taken away, if that is allowed."""
        log = self.view(name)
        log.schema.check_writable(name)
        schema, counts = counting.counted(log, request)
        try:
            with self._database.writing() as connection:
                dataset_id = DatasetTransaction.create(connection, request.name, schema).head.id
                _keep_every_session(DatasetTransaction(connection, log.id), may_change_log)
        except sa.exc.IntegrityError as error:
            raise _taken(request.name) from error
        self._cache.remember(dataset_id, counts=replace(counts, id=dataset_id))
        return self.summary(request.name)

    def write(
        self, name: str, table: Table, options: WriteOptions = DEFAULT_WRITE_OPTIONS, request: Idempotency | None = None
    ) -> Receipt:
        """Store a table's rows, and return once they are durable."""
        write = Write(name, partial(validate_write, table, options), request, options.reason)
        return self._writer.commit_alone(write) if is_large(table) else self._writer.submit(write).result()

    def write_file(self, name: str, body: Body, options: WriteOptions, request: Idempotency | None) -> Receipt:
        with self._database.reading() as connection:
            head = queries.head(connection, name)
            schema = queries.schema(connection, head.id, head.revision)
        return self.write(name, _read(body, options, schema), options, request)

    def write_records(
        self, name: str, records: parsing.Records, options: WriteOptions, request: Idempotency | None
    ) -> Future[Receipt]:
        """Queue a few JSON rows, which are durable once the future has its result. It does not block."""
        return self._writer.submit(Write(name, partial(validate_records, records, options), request, options.reason))

    def write_samples(
        self,
        name: str,
        samples: Samples,
        faults: Mapping[int, str] = {},
        request: Idempotency | None = None,
        reason: str | None = None,
    ) -> Future[Receipt]:
        """Queue typed samples, but for those with `faults`. It does not block, and the receipt lists the rejected."""
        return self._writer.submit(Write(name, partial(validate_samples, samples, faults), request, reason))

    def change(self, name: str, patch: DatasetPatch, if_match: str | None = None) -> None:
        """Change how a dataset's writes are read, unless its settings no longer have the ETag `if_match`."""
        snapshot = self.view(name)
        snapshot.schema.check_writable(name)
        check_unchanged(if_match, settings_of(before := snapshot.schema))
        after = changes.patched(before, patch, snapshot)
        if (after.timezone, after.key_column) != (before.timezone, before.key_column):
            # Outside the lock: it reads every row, and live writes should not wait for that.
            after = changes.reread(after, snapshot)
        with self._database.writing() as connection:
            transaction = DatasetTransaction(connection, snapshot.id)
            check_unchanged(if_match, settings_of(transaction.schema))
            schema = changes.patched(transaction.schema, patch, snapshot)
            if after.key_column != before.key_column:
                schema = replace(schema, key_column=after.key_column)
            if schema != transaction.schema:
                newest = NewestTimes.carried_over(transaction.head.newest, transaction.schema, schema)
                transaction.append_revision(schema, newest=newest)
                transaction.audit("change_dataset", **patch.model_dump(exclude_unset=True))
                transaction.flush()
        for listener in self.listeners:
            listener(name)
        if patch.keep_days:
            expiry.expire(self._database, snapshot.id)

    def expire_rows(self) -> None:
        """Delete the rows of every dataset that are older than its `keep_days`."""
        with self._database.reading() as connection:
            limited = [head.id for head, schema in queries.listed(connection) if schema.keep_days]
        for dataset_id in limited:
            with suppress(NotFound):
                expiry.expire(self._database, dataset_id)

    def withdraw(self, name: str, query: WithdrawalQuery, restore: bool = False) -> Affected:
        snapshot = self.view(name)
        snapshot.schema.check_writable(name)
        withdrawal, rows, positions = selection.withdrawal(snapshot, query, restore)
        if not rows:
            return Affected(revision=snapshot.revision, rows=0)
        changed = corrections.of_withdrawal(snapshot, withdrawal, positions)
        with self._database.writing() as connection:
            transaction = DatasetTransaction(connection, snapshot.id)
            transaction.withdraw(withdrawal)
            named = query.model_dump(exclude_defaults=True)
            transaction.audit("restore_rows" if restore else "withdraw_rows", rows=rows, **named)
            changed.store(transaction, query.reason)
            transaction.flush()
        return Affected(revision=transaction.head.revision, rows=rows)

    def correction_page(self, name: str, query: CorrectionsQuery) -> CorrectionPage:
        snapshot, paging = self.view(name), Paging(query.limit, query.offset)
        named = selection.columns_named(snapshot, query), *selection.positions_named(snapshot, query)
        with (
            self._database.snapshot() as connection,
            closing(corrections.listed(connection, snapshot, *named)) as found,
        ):
            return CorrectionPage.of([*islice(found, query.offset, query.offset + query.limit + 1)], paging)

    def needed_by(self, name: str) -> dict[str, Sequence[str]]:
        """Return the names of the models, counts, connectors and so on that need a dataset, by kind."""
        return {kind: sorted(find(name)) for kind, find in self.dependents.items()}

    def delete(self, name: str, force: bool = False) -> None:
        """Delete a dataset for good. Unless forced, refuse if a model, counts or a connector needs it."""
        needing = {kind: found for kind, found in self.needed_by(name).items() if found}
        with self._database.writing() as connection:
            dataset_id = queries.head(connection, name, lock=True).id
            if needing and not force:
                users = "; ".join(f"the {kind} {', '.join(map(repr, names))}" for kind, names in needing.items())
                raise Conflict("in_use", f"{name!r} is needed by {users}. Remove those first, or set `force` to true.")
            connection.execute(tables.datasets.delete().where(tables.datasets.c.id == dataset_id))
            audit.record(connection, "delete_dataset", name, None, **({"needed_by": needing} if needing else {}))
        self._cache.forget(dataset_id)

    def _counts_of(self, name: str) -> Iterable[str]:
        with self._database.reading() as connection:
            log_id, everything = queries.head(connection, name).id, queries.listed(connection)
        return [head.name for head, schema in everything if schema.counting and schema.counting.log_id == log_id]


def _keep_every_session(log: DatasetTransaction, may_change: bool) -> None:
    """Take away a key that only defaulted to the time, since it would merge sessions that start together."""
    if log.schema.key_chosen:
        return
    # The key of a log with one row is not settled yet, and its second write could take it away too.
    if log.schema.key_column and log.head.last_row > 1 and not may_change:
        raise Forbidden(
            "log_has_key",
            f"{log.head.name!r} merges rows that share a {log.schema.key_column!r}, and sessions may start together. "
            "Only an admin key may change that. Ask with one, or upload the log with an empty `key_column`.",
        )
    had_key = log.schema.key_column is not None
    log.append_revision(replace(log.schema, key_column=None, key_chosen=True))
    if had_key:
        log.audit("change_dataset", key_column=None)
    log.flush()


def _taken(name: str) -> Conflict:
    return Conflict(
        "dataset_exists", f"There is a dataset {name!r}. Add to it at /v1/datasets/{name}/rows, or take another name."
    )


def _read(body: Body, options: WriteOptions, schema: DatasetSchema) -> Table:
    data = body()
    records = parsing.records_in(data) if options.format in (None, "json") else None
    return parsing.read(records or data, schema, options)
