"""One API process."""

import asyncio
import gc
import socket
from collections.abc import Callable

import uvicorn

from app.core.chronos import weights
from app.infra import malloc
from app.infra.database import Database
from app.infra.logs import start_logging
from app.infra.resources import raise_file_limit
from app.main import create_app
from app.runtime.kernels import compiling, ensure_compiled
from app.runtime.supervisor import DRAIN_SECONDS
from app.settings import Settings
from app.web.connection import HttpConnection, reporting_back


class ApiServer(uvicorn.Server):
    """Serves until SIGTERM or SIGINT, then finishes the requests under way."""

    def __init__(self, settings: Settings, database: Database, on_ready: Callable[[], None] = lambda: None) -> None:
        self._on_ready = on_ready
        self._stopping = asyncio.Event()
        config = uvicorn.Config(
            reporting_back(create_app(settings, database, self._stopping)),
            http=HttpConnection,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,  # It would hold the keys that travel in URLs.
            proxy_headers=bool(settings.trusted_proxies),
            forwarded_allow_ips=settings.trusted_proxies,
            server_header=False,
            timeout_keep_alive=10**8,  # It does not see the fast path's requests, so the connection keeps the time.
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        raise_file_limit()
        gc.freeze()  # As `malloc.gc_frozen` does.
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)


def run_api_child(settings: Settings, listener: socket.socket) -> None:
    malloc.limit_malloc_arenas()
    start_logging(settings.log_level)
    with compiling(settings):
        ensure_compiled()
    weights.use_folder(settings.weights)
    ApiServer(settings, Database(settings.url)).run([listener])
