"""The engine's process, which `serve` and `engine` supervise."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from uuid import uuid4

import sqlalchemy as sa

from app.core.chronos import weights
from app.engine.lease import FRESH_SECONDS, RENEW_SECONDS, VALID_SECONDS, Lease, release
from app.infra import malloc
from app.infra.database import Database
from app.infra.logs import start_logging
from app.infra.periodic import periodic
from app.runtime.supervisor import supervising
from app.settings import Settings

_NICENESS = 5
"""Requests come first, and jobs last."""


@contextmanager
def running_engine(settings: Settings, database: Database) -> Iterator[None]:
    """Keep an engine running until the block ends."""
    family = f"{socket.gethostname()}-{uuid4().hex[:8]}"  # A container's process ids repeat at each start.

    def release_lease(engine: BaseProcess) -> None:
        with suppress(sa.exc.OperationalError):  # Then it runs out by itself.
            release(database, f"{family}-{engine.pid}")

    with supervising({"engine-1": partial(_run, settings, family)}, release_lease, patience_seconds=FRESH_SECONDS):
        yield


def _run(settings: Settings, family: str) -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    malloc.limit_malloc_arenas()
    start_logging(settings.log_level)
    name = f"{family}-{os.getpid()}"
    database = Database(settings.url, idle_seconds=VALID_SECONDS)
    lease = Lease(database, name)
    # Before the heavy imports, so that their time counts towards that of a dead holder's lease.
    with periodic(lease.keep, RENEW_SECONDS):
        _work(settings, database, lease, name)
    os._exit(0)  # Python would wait for the deliveries that sleep between attempts. The next engine takes them up.


def _work(settings: Settings, database: Database, lease: Lease, name: str) -> None:
    with malloc.gc_frozen():
        from app.alerts.channels.courier import Courier
        from app.alerts.channels.service import Channels
        from app.connectors.service import Connectors
        from app.connectors.vault import Vault
        from app.core.compiled import threads
        from app.datasets.service import Datasets
        from app.engine.engine import Engine
        from app.engine.maintenance import maintain
        from app.models.cache import ModelCache
        from app.models.service import Models
        from app.runtime.kernels import compiling, ensure_compiled

    with compiling(settings):
        ensure_compiled()
    weights.use_folder(settings.weights)
    threads.give_way()
    lease.wanted = True

    async def run(engine: Engine) -> None:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        # Hosts that cannot be reached each hold a thread, which must leave some for the database.
        loop.set_default_executor(ThreadPoolExecutor(128))
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stopping.set))
        await engine.run(stopping)

    with closing(Datasets(database, settings.cache_mb << 20)) as datasets, periodic(malloc.trim_heap, 60):
        models = ModelCache(Models(database), datasets)
        courier = Courier(database, Channels(database, Vault(settings)), lambda: lease.valid)
        maintain(settings, database, datasets, models, name)
        connectors = Connectors(database, datasets, Vault(settings))
        asyncio.run(run(Engine(database, lease, connectors, datasets, models, courier)))
