"""Elect the one active engine among those that share a database. The others stand by.

The holder renews its lease every second. When it cannot, it first marks its outputs bad, then stops writing to
the plant, and only after that may another engine take over.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from app.current.tables import engine_reports
from app.engine.tables import engine_lease
from app.infra.database import Database

log = logging.getLogger(__name__)

RENEW_SECONDS = 1
FRESH_SECONDS, VALID_SECONDS, TAKEOVER_SECONDS = 5, 7, 8


class NotHolder(Exception):
    """Another engine has taken over."""


class Lease:
    """One engine's claim. Call `keep` every `RENEW_SECONDS`."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        self.wanted = False
        """Whether this engine is ready to take over. Until then, it only watches the holder."""
        self.ours = False
        """Whether the lease was ours when the database last answered."""
        self._renewed = self._fresh_since = self._looked = float("-inf")
        self._seen: sa.Row[Any] | None = None
        self._still_seconds = 0.0

    @property
    def valid(self) -> bool:
        """Whether no other engine can have taken over, so that this one may write to the plant."""
        return self.ours and time.monotonic() - self._renewed < VALID_SECONDS

    def fresh_since(self, moment: float) -> bool:
        """Return whether the lease has been renewed in good time ever since a moment of the monotonic clock."""
        return self.ours and time.monotonic() - self._renewed < FRESH_SECONDS and moment >= self._fresh_since

    def keep(self) -> None:
        """Renew the lease, or take it if it is free or its holder has fallen silent."""
        began, (still, self._still_seconds) = time.monotonic(), (self._still_seconds, 0)
        # On SQLite this waits for the lock, as the holder does, so a long write does not count as its silence.
        with self._database.writing() as transaction:
            row = transaction.execute(engine_lease.select()).first()
            now = time.monotonic()
            still = still + min(now - self._looked, 2 * RENEW_SECONDS) if row == self._seen else 0
            claim = {"holder": self._name, "heartbeat": row.heartbeat + 1 if row else 0}
            if row is None:
                insert = self._database.insert(engine_lease).values(id=1, **claim).on_conflict_do_nothing()
                ours = self.wanted and bool(transaction.scalar(insert.returning(engine_lease.c.id)))
            elif row.holder == self._name or (self.wanted and still >= TAKEOVER_SECONDS):
                ours = bool(transaction.execute(engine_lease.update().filter_by(**row._mapping).values(claim)).rowcount)
            else:
                ours = False
        self._seen, self._looked, self._still_seconds = row, now, still
        if ours != self.ours:
            log.info("This engine is now active" if ours else "Another engine has taken over")
        if ours:
            if time.monotonic() - self._renewed >= FRESH_SECONDS:
                self._fresh_since = time.monotonic()
            self._renewed = began
        self.ours = ours

    @contextmanager
    def fenced(self) -> Iterator[sa.Connection]:
        """Open a transaction that can commit only while the lease is ours."""
        ours = sa.select(engine_lease.c.id).filter_by(holder=self._name).with_for_update(read=True)
        with self._database.writing() as transaction:
            if not transaction.scalar(ours):
                raise NotHolder
            yield transaction


def release(database: Database, name: str) -> None:
    """Free the lease of an engine that has ended, so that another need not wait."""
    with database.writing() as transaction:
        if transaction.execute(engine_lease.delete().filter_by(holder=name)).rowcount:
            transaction.execute(engine_reports.delete())  # Nobody keeps the stored answers up any more.
