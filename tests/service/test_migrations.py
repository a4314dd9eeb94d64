import lzma
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import app.engine.tables
import app.fleets.tables
import app.main  # noqa: F401 (these two declare every table)
from app.datasets.schemas import CreateOptions
from app.datasets.service import Datasets
from app.errors import Conflict
from app.files import Table
from app.infra.database import Database, metadata
from app.runtime.backup import back_up
from app.runtime.migrate import migrate
from tests.harness import eventually

KILLED_MIDWAY = """
import os, sys
from app.datasets.storage import segments
from app.infra.database import Database
from app.runtime.migrate import migrate

steps = iter([segments.encode, segments.encode, lambda _: os.kill(os.getpid(), 9)])
segments.encode = lambda chunk: next(steps)(chunk)
migrate(Database(sys.argv[1]))
"""


def test_the_migrations_build_the_declared_tables(installation):
    database = Database(installation.database_url)
    migrate(database)
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_simultaneous_starts_migrate_once(installation):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: installation.run("keys", "create"), range(4)))
    assert [result.returncode for result in results] == [0] * 4, [result.stderr for result in results]
    assert installation.run("keys", "list").stdout.count("unnamed") == 4


def test_a_newer_database_is_refused_untouched(installation, database):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    tables = sa.inspect(database.engine).get_table_names()
    result = installation.run("serve", "--port", "0", api_key="")
    assert result.returncode == 1
    assert "newer release" in result.stderr
    assert sa.inspect(database.engine).get_table_names() == tables
    assert not (installation.home / "admin.key").exists()


def test_a_start_that_is_killed_while_it_moves_rows_into_segments_loses_nothing(tmp_path):
    release, file = Path(__file__).parent / "releases/0.1.0", tmp_path / "softgauge.db"
    file.write_bytes(lzma.decompress((release / "softgauge.db.xz").read_bytes()))

    def dump():
        with closing(sqlite3.connect(file)) as connection:
            return list(connection.iterdump())

    before = dump()
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, f"sqlite:///{file}"]).returncode == -signal.SIGKILL
    assert dump() == before
    with closing(Database(f"sqlite:///{file}")) as database, closing(Datasets(database)) as datasets:
        migrate(database)
        assert [datasets.summary(name).rows for name in ("table", "plant", "log")] == [60, 239, 2]


def test_sqlite_s_log_is_checkpointed_only_by_us_and_stays_small(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path / 'db'}")) as database:
        with database.writing() as connection:
            assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0
            connection.exec_driver_sql("CREATE TABLE t AS SELECT zeroblob(20000000) AS x")
        eventually(lambda: (tmp_path / "db").stat().st_size > 20_000_000)
        with database.writing() as connection:
            connection.exec_driver_sql("INSERT INTO t VALUES (1)")
        assert (tmp_path / "db-wal").stat().st_size < 10_000_000


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Conflict, match=r"3\.35"):
        Database(f"sqlite:///{tmp_path / 'db'}")


def test_a_backup_that_outgrows_sqlite_s_log_is_one_whole_file(database, tmp_path):
    with closing(Datasets(database)) as datasets:
        datasets.create(None, CreateOptions(name="d"))
        datasets.write("d", Table(pl.DataFrame(np.random.default_rng(0).normal(size=(100_000, 15)))))
    back_up(database, file := tmp_path / "backup")
    assert (list(tmp_path.iterdir()), file.stat().st_size > 10_000_000) == ([file], True)
    with closing(Database(f"sqlite:///{file}")) as copy, closing(Datasets(copy)) as datasets:
        assert datasets.summary("d").rows == 100_000
