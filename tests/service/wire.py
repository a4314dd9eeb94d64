"""An API inside the test's own process, and HTTP on bare sockets."""

import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx

from app.infra.database import Database
from app.runtime.api import ApiServer
from app.settings import Settings
from tests.harness import ADMIN_KEY


@contextmanager
def api_in_process(database_url, home):
    """Another API on a server's database, whose code a test can patch."""
    ready = threading.Event()
    with closing(Database(database_url)) as database, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        api = ApiServer(Settings(home=home, api_key=ADMIN_KEY), database, ready.set)
        (thread := threading.Thread(target=api.run, args=([listener],))).start()
        try:
            assert ready.wait(60)
            with httpx.Client(base_url=url, headers={"X-API-Key": ADMIN_KEY}, timeout=60, trust_env=False) as client:
                client.get("/v1/keys")  # The configured key is known to the fast path from its first use on.
                yield SimpleNamespace(url=url, client=client, is_sqlite=database.is_sqlite)
        finally:
            api.should_exit = True
            thread.join()


def connect(server):
    host, port = server.url.removeprefix("http://").split(":")
    return socket.create_connection((host, int(port)), timeout=60)


def answers(connection, count=1):
    """The status, headers and JSON of each."""
    with connection.makefile("rb") as stream:
        for _ in range(count):
            status, headers = int(stream.readline().split()[1]), http.client.parse_headers(stream)
            yield status, headers, json.loads(stream.read(int(headers["content-length"])))
