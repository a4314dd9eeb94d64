"""A backup is a SQLite file with the service's own tables, from whichever database.

So the migrations bring an old backup up to date, and restoring one is also the move to Postgres.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from app.errors import Conflict, Invalid
from app.infra.database import Database
from app.jobs.queue import Queue
from app.jobs.tables import UNFINISHED, jobs
from app.runtime.migrate import migrate

_REVISION = "alembic_version"
_DATASET_IDS = "pg_get_serial_sequence('datasets', 'id')"


def back_up(database: Database, file: Path) -> None:
    """Copy the database at one moment, while the service goes on. The file appears only once it is whole."""
    if file.exists():
        raise Conflict("file_exists", f"{file} exists, and was left as it is. Choose another name.")
    with _scratch(file.parent) as (path, tables):
        with closing(_opened(path)) as backup, database.snapshot() as source, backup.writing() as target:
            for table in tables:
                _copy(table, source, target, backup)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode=DELETE")  # Leaves all of it in the one file.
        path.chmod(0o600)
        path.rename(file)


def restore(database: Database, file: Path, home: Path) -> None:
    """Restore a backup whole or not at all, into an installation with no data. Its own keys stay valid."""
    with _scratch(home) as (path, tables), closing(_opened(path)) as backup:
        _read(file, path)
        migrate(backup)
        with backup.reading() as source, database.writing() as target:
            _check_unused(database, target)
            target.exec_driver_sql("DELETE FROM signer")
            for table in tables:
                _copy(table, source, target, database)
            _pass_used_ids(database, target)
            queue, unfinished = Queue(database), jobs.update().where(jobs.c.status.in_(UNFINISHED))
            for job in target.execute(unfinished.values(status="queued").returning(jobs.c.id, jobs.c.attempt)).all():
                queue.add(target, job.id, job.attempt)


@contextmanager
def _scratch(folder: Path) -> Iterator[tuple[Path, list[sa.Table]]]:
    """Give the path of an empty backup, and its tables."""
    with TemporaryDirectory(prefix="unfinished-backup-", dir=folder) as scratch:
        path = Path(scratch) / "backup.db"
        with closing(_opened(path)) as empty:
            migrate(empty)
            tables = _tables(empty)
        yield path, tables


def _opened(path: Path) -> Database:
    return Database(sa.URL.create("sqlite", database=str(path)))


def _tables(backup: Database) -> list[sa.Table]:
    """Return the tables that the migrations made, so that none is forgotten, each after those it refers to."""
    found = sa.MetaData()

    def for_any_database(_: object, __: object, column: dict[str, Any]) -> None:
        column["type"] = column["type"].as_generic()
        if isinstance(column["type"], sa.JSON):  # Else a missing value would be stored as JSON's null.
            column["type"] = sa.JSON(none_as_null=column["nullable"])

    sa.event.listen(found, "column_reflect", for_any_database)
    found.reflect(backup.engine)
    return [table for table in found.sorted_tables if table.name != _REVISION]


def _copy(table: sa.Table, source: sa.Connection, target: sa.Connection, into: Database) -> None:
    has_blobs = any(isinstance(column.type, sa.LargeBinary) for column in table.c)
    rows = source.execute(table.select().execution_options(yield_per=4 if has_blobs else 2000))
    for batch in rows.mappings().partitions():
        target.execute(into.insert(table).on_conflict_do_nothing(), [dict(row) for row in batch])


def _read(file: Path, into: Path) -> None:
    """Copy a backup through SQLite, so that an installation's own file and its log will do as well."""
    address = f"{file.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as source, closing(sqlite3.connect(into)) as copy:
            source.execute(f"SELECT version_num FROM {_REVISION}").fetchall()
            whole = source.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            source.backup(copy)
    except sqlite3.DatabaseError as error:
        raise Invalid("bad_backup", f"{file} cannot be restored: {error}. Is it from `softgauge backup`?") from error
    if not whole:
        raise Invalid("bad_backup", f"{file} is damaged. Restore another backup.")


def _check_unused(database: Database, target: sa.Connection) -> None:
    """Refuse a database that ever had a dataset: a process may still hold it, under an id of the backup."""
    if database.is_sqlite:
        last_id = "SELECT seq FROM sqlite_sequence WHERE name = 'datasets'"
    else:
        target.exec_driver_sql("LOCK datasets, models IN EXCLUSIVE MODE")
        last_id = f"SELECT pg_sequence_last_value({_DATASET_IDS})"
    if any(target.scalar(sa.text(query)) for query in (last_id, "SELECT 1 FROM models", "SELECT 1 FROM channels")):
        raise Conflict(
            "database_in_use",
            "This installation has had datasets, models or channels, and was left as it is. "
            "Restore into a new database, or a new SOFTGAUGE_HOME.",
        )


def _pass_used_ids(database: Database, target: sa.Connection) -> None:
    """Move the datasets' ids past all that were used, since a job may still name a deleted one."""
    used = "SELECT max(id) FROM (SELECT id FROM datasets UNION SELECT dataset_id FROM jobs) AS used"
    if not (last := target.scalar(sa.text(used))):
        return
    if database.is_sqlite:
        target.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = 'datasets'")
        target.execute(sa.text("INSERT INTO sqlite_sequence VALUES ('datasets', :last)"), {"last": last})
    else:
        target.execute(sa.text(f"SELECT setval({_DATASET_IDS}, :last)"), {"last": last})
