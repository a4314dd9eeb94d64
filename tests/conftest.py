"""Fixtures on real parts. They use SQLite, or a Postgres server of their own with `pytest --postgres`."""

import importlib
import pkgutil
from contextlib import closing

import pytest
from hypothesis import is_hypothesis_test

import app
from app.infra.resources import choose_polars_build
from app.runtime.startup import open_database
from app.settings import Settings
from tests.harness import Installation, running_postgres

choose_polars_build()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run the tests that use a database, on Postgres")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        items[:] = [item for item in items if "install" in item.fixturenames]


def pytest_collection_finish(session):
    # Hypothesis draws on the constants of the loaded modules, so a seed gives the same examples only if all are.
    if any(is_hypothesis_test(item.obj) for item in session.items):
        for module in pkgutil.walk_packages(app.__path__, "app."):
            importlib.import_module(module.name)


@pytest.fixture(scope="session")
def install(request, tmp_path_factory):
    """Makes empty installations."""

    def on(database_url):
        home = tmp_path_factory.mktemp("home")
        return closing(Installation(home, database_url or f"sqlite:///{home / 'softgauge.db'}"))

    if request.config.getoption("--postgres"):
        with running_postgres() as postgres:
            yield lambda: on(postgres.new_database())
    else:
        yield lambda: on(None)


@pytest.fixture
def installation(install):
    """For a test that starts and stops servers of its own."""
    with install() as installation:
        yield installation


@pytest.fixture
def database(installation):
    """Migrated and empty."""
    database = open_database(Settings(home=installation.home, database_url=installation.database_url))
    yield database
    database.close()


@pytest.fixture(scope="session")
def server(install):
    """One `softgauge serve` that tests share, so each takes names of its own."""
    with install() as installation:
        yield installation.serve(workers=1, engine=True)


@pytest.fixture(scope="session")
def client(server):
    """Calls the shared server with an admin key."""
    return server.client
