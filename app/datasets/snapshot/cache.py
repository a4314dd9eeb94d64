"""The newest snapshot of each dataset in use, and the segments that were read last, within a limit on memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock

from app.datasets.counting import CountsView
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.snapshot.layout import Catalogue, Layout, LocatedTail
from app.datasets.snapshot.lru import SizedCache
from app.datasets.snapshot.reader import Decoded, RowReader
from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.snapshot.totals import RunningTotals
from app.datasets.storage import queries
from app.datasets.storage.chunks import StringDictionary
from app.datasets.storage.records import Head
from app.datasets.storage.segments import Segment
from app.errors import Conflict, NotFound
from app.infra.database import Database

_ENTRY_BYTES = 200_000
"""A rough allowance for a dataset's schema, totals and latest short reads."""
_BYTES_PER_SESSION = 40


@dataclass
class _Entry:
    """All that a process holds of one dataset, but for its decoded segments."""

    snapshot: Snapshot | None = None
    counts: CountsView | None = None
    totals: RunningTotals = field(default_factory=RunningTotals)
    catching_up: Lock = field(default_factory=Lock)

    @property
    def nbytes(self) -> int:
        if self.counts:
            return _ENTRY_BYTES + _BYTES_PER_SESSION * self.counts.log.last_row
        if self.snapshot is None:
            return _ENTRY_BYTES
        layout = self.snapshot.reader.layout
        return _ENTRY_BYTES + layout.tail.nbytes + layout.catalogue.nbytes + self.snapshot.dictionary.nbytes


class SnapshotCache:
    """Holds each dataset's catalogue and tail, and catches them up with the database by revision.

    They share `max_bytes` with the decoded segments. A long read gives up segments, but never crowds out a dataset.
    """

    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database, self._max_bytes = database, max_bytes
        self._entries, self._segments = SizedCache(max_bytes * 3 // 4), SizedCache(max_bytes)
        self._adding = Lock()

    @property
    def nbytes(self) -> int:
        return self._entries.nbytes + self._segments.nbytes

    def snapshot(self, which: str | int, revision: int | None = None) -> Snapshot:
        """Return a dataset, by name or by id, with all that is committed or else as it read at a revision."""
        with self._database.reading() as connection:
            head = queries.head(connection, which)
        entry = self._entry(head.id)
        newest = self._newest(head, entry)
        if newest.schema.counting:
            return self._counted(newest, newest.schema.counting.log_id, entry, revision)
        return newest if revision in (None, newest.revision) else self._earlier(newest, revision or 0)

    def totals(self, dataset_id: int) -> RunningTotals:
        return self._entry(dataset_id).totals

    def remember(self, dataset_id: int, totals: RunningTotals | None = None, counts: CountsView | None = None) -> None:
        """Keep what the maker of a new dataset has worked out already."""
        entry = self._entry(dataset_id)
        entry.totals, entry.counts = totals or entry.totals, counts
        self._resize(dataset_id, entry)

    def forget(self, dataset_id: int) -> None:
        self._entries.remove(dataset_id)

    def _entry(self, dataset_id: int) -> _Entry:
        with self._adding:
            if (entry := self._entries.get(dataset_id)) is None:
                self._resize(dataset_id, entry := _Entry())
        return entry  # type: ignore[no-any-return]

    def _resize(self, dataset_id: int, entry: _Entry) -> None:
        self._entries.put(dataset_id, entry, entry.nbytes)
        self._segments.resize(self._max_bytes - self._entries.nbytes)

    def _counted(self, own: Snapshot, log_id: int, entry: _Entry, revision: int | None) -> Snapshot:
        with entry.catching_up:
            try:
                sessions = self.snapshot(log_id, revision)
            except NotFound as error:
                raise Conflict("log_gone", f"The log that {own.name!r} counts was deleted. Delete this too.") from error
            if entry.counts and entry.counts.revision == sessions.revision:
                return entry.counts
            if revision is not None:
                return CountsView.of(own, sessions, None)
            counts = entry.counts = CountsView.of(own, sessions, entry.counts)
        self._resize(own.id, entry)
        return counts

    def _newest(self, head: Head, entry: _Entry) -> Snapshot:
        if (snapshot := entry.snapshot) and _has_reached(snapshot, head):
            return snapshot
        with entry.catching_up:
            if not ((snapshot := entry.snapshot) and _has_reached(snapshot, head)):
                snapshot = entry.snapshot = (snapshot and self._appended(snapshot, head)) or self._loaded(
                    head.id, snapshot
                )
        self._resize(head.id, entry)
        return snapshot

    def _appended(self, earlier: Snapshot, head: Head) -> Snapshot | None:
        """Catch up by one query, if nothing has happened but small writes to known columns."""
        reader = earlier.reader
        if (
            head.last_segment != reader.layout.last_segment
            or max(head.defined_at, head.withdrawn_at) > earlier.revision
        ):
            return None
        with self._database.reading() as connection:
            commits = [
                each for each in queries.tail(connection, head.id, earlier.last_row) if each.last_row <= head.last_row
            ]
        if sum(commit.size for commit in commits) != head.last_row - earlier.last_row:
            return None  # Compaction came in between.
        return earlier.with_commits(commits, head.revision)

    def _loaded(self, dataset_id: int, earlier: Snapshot | None) -> Snapshot:
        """Read the catalogue and the tail at one moment, and keep what still holds of an earlier snapshot."""
        before = earlier.reader if earlier else None
        with self._database.snapshot() as connection:
            head = queries.head(connection, dataset_id)
            schema = queries.schema(connection, head.id, head.revision)
            withdrawals = list(before.withdrawals if before else [])
            withdrawals += queries.withdrawals(connection, head.id, before.revision if before else 0)
            segments = queries.catalogue(connection, head.id, before.layout.catalogue.segments if before else [])
            commits = queries.tail(connection, head.id, 0)
        layout = Layout(Catalogue(segments, schema), LocatedTail().extended(commits, schema), head.last_segment)
        dictionary = before.dictionary if before else StringDictionary()
        reader = RowReader(schema, head.revision, layout, withdrawals, _Store(self, head.id), dictionary)
        if earlier and before and schema.reads_like(earlier.schema):
            reader.rules, since = before.rules, earlier.rules_since
        else:
            since = head.defined_at
        return Snapshot(head.id, head.name, schema, head.revision, head.last_row, reader, since)

    def _earlier(self, newest: Snapshot, revision: int) -> Snapshot:
        if not 0 <= revision <= newest.revision:
            raise NotFound("revision_not_found", f"{newest.name!r} has revisions 0 to {newest.revision}.")
        with self._database.reading() as connection:
            schema = queries.schema(connection, newest.id, revision)
        now = newest.reader
        withdrawals = [withdrawal for withdrawal in now.withdrawals if withdrawal.revision <= revision]
        reader = RowReader(schema, revision, now.layout.read_by(schema), withdrawals, now.store, now.dictionary)
        return Snapshot(newest.id, newest.name, schema, revision, newest.last_row, reader, revision)


def _has_reached(snapshot: Snapshot, head: Head) -> bool:
    return snapshot.revision >= head.revision and snapshot.reader.layout.last_segment >= head.last_segment


@dataclass(frozen=True)
class _Store:
    """The `SegmentStore` of one dataset."""

    cache: SnapshotCache
    dataset_id: int

    def contents(self, segments: Sequence[Segment]) -> list[bytes]:
        with self.cache._database.reading() as connection:
            return queries.segment_contents(connection, self.dataset_id, [segment.id for segment in segments])

    def cached(self, key: object, load: Callable[[], Decoded], keep: bool) -> Decoded:
        if (source := self.cache._segments.get(key)) is None:
            source = load()
            if keep:
                self.cache._segments.put(key, source, source.nbytes)
        return source  # type: ignore[no-any-return]

    def newest_layout(self, schema: DatasetSchema) -> Layout:
        newest = self.cache.snapshot(self.dataset_id)
        return newest.reader.layout if newest.schema is schema else newest.reader.layout.read_by(schema)
