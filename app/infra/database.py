"""One engine and one schema, for SQLite and Postgres alike."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Conflict

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


_LOG_BYTES = 8 << 20
_STARTUP_LOCK = int.from_bytes(b"softgaug")
# A host that vanishes closes no connection. Left to the system, that would be noticed after hours.
_NETWORK = {"connect_timeout": 3, "keepalives_idle": 2, "keepalives_interval": 1, "tcp_user_timeout": 10_000}


class UtcDateTime(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so neither database is given one."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


class Database:
    """The connections to SQLite or Postgres, with the three kinds of transaction that the service uses."""

    def __init__(self, url: str | sa.URL, idle_seconds: float = 600) -> None:
        """Connect lazily. Postgres ends a transaction that is idle for `idle_seconds`, to free a frozen one's locks."""
        parsed = sa.make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self._glancing: sa.Connection | None = None
        if self.is_sqlite:
            _check_sqlite()
            self._log, self._checkpointing, self._checkpointed = Path(f"{parsed.database}-wal"), threading.Lock(), 0
            self.engine = self._reader = sa.create_engine(
                parsed, connect_args={"timeout": 60}, pool_size=10, max_overflow=-1, hide_parameters=True
            )
            sa.event.listen(self.engine, "connect", _configure_sqlite)
            sa.event.listen(self.engine, "checkin", self._watch_log)
        else:
            self.engine = sa.create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                connect_args={name: value for name, value in _NETWORK.items() if name not in parsed.query},
                pool_timeout=10,
                hide_parameters=True,
            )
            sa.event.listen(self.engine, "connect", partial(_configure_postgres, idle_seconds))
            sa.event.listen(self.engine, "handle_error", _as_outage)
            self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    def close(self) -> None:
        if self._glancing:
            self._glancing.close()
            self._glancing = None
        if self.is_sqlite:
            with self._checkpointing:
                return self.engine.dispose()
        self.engine.dispose()

    def insert(self, table: sa.Table) -> Any:
        """Return an insert that has the `on_conflict` clauses, which both databases know."""
        return (sqlite.insert if self.is_sqlite else postgresql.insert)(table)

    def reading(self) -> sa.Connection:
        """Return a connection on which each statement sees what was committed before it."""
        return self._reader.connect()

    def glance(self, statement: "RawStatement", **values: object) -> Sequence[Any] | None:
        """Return the rows of a short read, or None if it might have to wait. It is for the event loop's thread alone.

        SQLite's readers wait for no writer. Postgres is across a network, so it always gives None.
        """
        if not self.is_sqlite:
            return None
        try:
            if self._glancing is None:
                connection = self.engine.connect()
                connection.detach()  # So that nobody else gets its impatience.
                connection.exec_driver_sql("PRAGMA busy_timeout=0")
                self._glancing = connection
            return statement(self._glancing, **values)
        except sa.exc.SQLAlchemyError:
            return None

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Give a connection on which all statements see one moment. It holds up no writer."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Give a transaction, which is committed durably at the end of the block."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                # A reader that turns writer fails at once with "database is locked"; this one waits.
                try:
                    _BEGIN_IMMEDIATE(connection)
                except sa.exc.OperationalError as error:
                    error.statement = None  # As in an outage: the caller's own statements are not to blame.
                    raise
            yield connection

    def reclaim(self, *tables: sa.Table) -> None:
        """Let Postgres reuse the space of deleted rows now. A fast feed deletes far more than autovacuum expects."""
        if not self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(t.name for t in tables)}")

    def _watch_log(self, *_: object) -> None:
        """Start a checkpoint if SQLite's log has grown. It is cut back to `_LOG_BYTES` when it starts over."""
        with suppress(OSError):
            log = self._log.stat()
            is_due = log.st_size > _LOG_BYTES and log.st_mtime_ns != self._checkpointed
            if is_due and self._checkpointing.acquire(blocking=False):
                threading.Thread(target=self._checkpoint, name="checkpoint").start()

    def _checkpoint(self) -> None:
        """Copy SQLite's log into its main file, while holding the lock that writers need.

        Up to 3.51.2, SQLite can corrupt the file if a commit restarts the log just as a checkpoint begins
        (its "WAL-reset bug"). Its own checkpoints hold no such lock, so they are switched off.
        """
        try:
            with suppress(sa.exc.OperationalError, OSError):  # A later commit tries again.
                with self.writing(), self.reading() as connection:
                    written = self._log.stat().st_mtime_ns
                    _, frames, copied = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
                if frames == copied:
                    self._checkpointed = written
                else:
                    time.sleep(0.2)  # A reader is in the way.
        finally:
            self._checkpointing.release()

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Let one starting process at a time, on any host, set the database up."""
        if self.is_sqlite:
            with FileLock(f"{self.engine.url.database}.lock"):
                yield
            return
        # No transaction stays open meanwhile: building an index concurrently would wait for it.
        with self.reading() as connection:
            while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_STARTUP_LOCK))):
                time.sleep(0.05)
            try:
                yield
            finally:
                connection.execute(sa.select(sa.func.pg_advisory_unlock(_STARTUP_LOCK)))


class RawStatement:
    """A statement that runs many times a second. It goes straight to the driver, in a fifth of the time.

    It always takes the same names. Its values and results are of the driver's own types: numbers, text and bytes.
    """

    def __init__(self, statement: sa.Select[*tuple[Any, ...]] | sa.Insert | sa.Update | sa.TextClause) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, dict[str, Any], list[str] | None]] = {}

    def __call__(self, connection: sa.Connection, **values: object) -> Sequence[Any]:
        dialect, driver = connection.dialect, connection.connection.dbapi_connection
        if dialect.name not in self._compiled:
            compiled = self._statement.compile(dialect=dialect, column_keys=list(values))
            self._compiled[dialect.name] = compiled.string, dict(compiled.params), compiled.positiontup
        text, constants, order = self._compiled[dialect.name]
        values = constants | values
        assert driver
        try:
            cursor = driver.cursor()
            cursor.execute(text, values if order is None else [values[name] for name in order])
            return cursor.fetchall() if self._statement.is_select else []
        except dialect.loaded_dbapi.Error as error:
            if dialect.is_disconnect(error, connection.connection, None):
                connection.exec_driver_sql("SELECT 1")  # It fails too, and so the pool drops its connections.
            raise sa.exc.DBAPIError.instance(text, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from error


_BEGIN_IMMEDIATE = RawStatement(sa.text("BEGIN IMMEDIATE"))


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < (3, 35):  # The first with RETURNING.
        raise Conflict(
            "old_sqlite",
            f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed. "
            "Use a newer Python, or set SOFTGAUGE_DATABASE_URL to a Postgres database.",
        )


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Each connection has a cache of its own, of blobs that are read once. The system caches the file anyway.
    sizes = f"journal_size_limit={_LOG_BYTES}", "wal_autocheckpoint=0", "cache_size=-256"
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", *sizes):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(idle_seconds: float, connection: Any, _: object) -> None:
    connection.execute(
        f"SET idle_in_transaction_session_timeout = {round(1000 * idle_seconds)};"
        "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
    )
    connection.commit()


def _as_outage(context: sa.engine.ExceptionContext) -> Exception | None:
    """Make a lost connection an `OperationalError`, whatever Postgres said as it hung up."""
    if context.is_disconnect and isinstance(context.sqlalchemy_exception, sa.exc.DBAPIError):
        return sa.exc.OperationalError(None, None, context.original_exception, connection_invalidated=True)
    return None
