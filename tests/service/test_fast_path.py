"""Small predictions, which skip ASGI and share a pass through their model."""

import http.client
import json
import re
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from app.core.tasks import TableModel
from app.infra.database import Database
from app.runtime.api import ApiServer
from app.settings import Settings
from app.web.middleware import RequestMiddleware
from tests.harness import ADMIN_KEY
from tests.service.calls import tune, upload


@pytest.fixture(scope="module")
def name(client):
    tune(client, name := upload(client), method="svr")
    return name


@pytest.fixture
def watched(server, name, tmp_path, monkeypatch):
    """An API in this process, with the paths that have reached its `middleware`."""
    paths, handle, ready = [], RequestMiddleware.__call__, threading.Event()

    async def note(middleware, scope, *channels):
        paths.append(scope.get("path"))
        await handle(middleware, scope, *channels)

    monkeypatch.setattr(RequestMiddleware, "__call__", note)
    with closing(Database(server.database_url)) as database, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        api = ApiServer(Settings(home=tmp_path, api_key=ADMIN_KEY), database, ready.set)
        (thread := threading.Thread(target=api.run, args=([listener],))).start()
        assert ready.wait(60)
        with httpx.Client(base_url=url, headers={"X-API-Key": ADMIN_KEY}, timeout=60, trust_env=False) as client:
            by_middleware(client, name, [])  # The configured key is known to the fast path from its first use on.
            paths.clear()
            yield SimpleNamespace(url=url, client=client, middleware=paths)
        api.should_exit = True
        thread.join()


def request(name, rows, query="", key=ADMIN_KEY, extra=""):
    body = json.dumps({"rows": rows})
    head = f"POST /v1/models/{name}/predict{query} HTTP/1.1\r\nX-API-Key: {key}\r\nContent-Length: {len(body)}\r\n"
    return f"{head}{extra}\r\n{body}".encode()


def connect(server):
    host, port = server.url.removeprefix("http://").split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def answers(connection, count=1):
    """The status, headers and JSON of each."""
    with connection.makefile("rb") as stream:
        for _ in range(count):
            status, headers = int(stream.readline().split()[1]), http.client.parse_headers(stream)
            yield status, headers, json.loads(stream.read(int(headers["content-length"])))


def by_middleware(client, name, rows, query=""):
    headers = {"Content-Encoding": "identity"}
    return client.post(f"/v1/models/{name}/predict{query}", json={"rows": rows}, headers=headers).json()


def predicted(client, status=200):
    counts = re.findall(rf'_count{{operation="predict",status="{status}"}} (\S+)', client.get("/metrics").text)
    return sum(map(float, counts))


def test_callers_at_once_each_get_their_own_answer_and_are_counted(watched, client, name):
    asked = [([{"a": k / 40, "b": None if k % 5 else 0.3}] * (k % 4), ["", "?limit=11"][k % 2]) for k in range(40)]
    expected = [by_middleware(client, name, *each) for each in asked]
    before, connections = predicted(watched.client), [connect(watched) for _ in asked]
    for k, (connection, each) in enumerate(zip(connections, asked, strict=True)):
        connection.sendall(request(name, *each, extra=f"X-Request-ID: mine-{k}\r\n"))
    for k, connection in enumerate(connections):
        with connection:
            ((status, headers, answer),) = answers(connection)
        assert (status, headers["x-request-id"], answer) == (200, f"mine-{k}", expected[k])
    assert predicted(watched.client) == before + len(asked)
    assert set(watched.middleware) == {"/metrics"}


def test_a_failing_model_gives_a_500_and_the_connection_stays_usable(watched, name, monkeypatch):
    before, rows = predicted(watched.client, 500), [{"a": 0.1, "b": 0.2}]
    with connect(watched) as connection:
        with monkeypatch.context() as patch:
            patch.setattr(TableModel, "predict", lambda *_: 1 / 0)
            connection.sendall(request(name, rows))
            status, headers, problem = next(answers(connection))
        assert (status, headers["content-type"], problem["code"]) == (500, "application/problem+json", "internal_error")
        connection.sendall(request(name, rows))
        assert next(answers(connection))[0] == 200
    assert predicted(watched.client, 500) == before + 1
    assert set(watched.middleware) == {"/metrics"}


def test_pipelined_requests_are_answered_in_order_whichever_way_they_go(watched, client, name):
    rows = [[{"a": k / 10, "b": 0}] for k in range(4)]
    slow = {"extra": "Content-Encoding: identity\r\n"}
    sent = [request(name, rows[0]), request(name, rows[1], **slow), request(name, 7), request(name, rows[2])]
    sent += [request("absent", rows[3]), request(name, rows[3], "?level=2", **slow), request(name, rows[3])]
    with connect(watched) as connection:
        connection.sendall(b"".join(sent))
        found = list(answers(connection, len(sent)))
    assert [status for status, _, _ in found] == [200, 200, 422, 200, 404, 422, 200]
    assert len(watched.middleware) == 2
    assert [body for status, _, body in found if status == 200] == [by_middleware(client, name, r) for r in rows]


def test_a_request_may_come_in_pieces_and_its_key_be_revoked_before_the_next(server, client, name):
    key, rows = client.post("/v1/keys", json={"name": "a poller", "scope": "read"}).json(), [{"a": 0.1, "b": 0.2}]
    whole = request(name, rows, key=key["key"])
    with connect(server) as connection:
        for piece in (whole[:30], whole[30:-9], whole[-9:]):
            connection.sendall(piece)
            time.sleep(0.05)
        assert next(answers(connection))[2] == by_middleware(client, name, rows)
        client.delete(f"/v1/keys/{key['id']}").raise_for_status()
        connection.sendall(whole)
        assert next(answers(connection))[2]["code"] == "invalid_key"


def test_requests_under_way_at_a_shutdown_are_answered(server, installation, name):
    other = installation.serve(database_url=server.database_url)
    sent = [request(name, [{"a": 0.1, "b": 0.2}]), request(name, "faulty")]
    assert other.client.post(f"/v1/models/{name}/predict", json={"rows": []}).is_success
    connections = [connect(other) for _ in sent]
    for connection, whole in zip(connections, sent, strict=True):
        connection.sendall(whole[:-5])
    time.sleep(0.2)
    other.terminate()
    time.sleep(0.5)
    for connection, whole, status in zip(connections, sent, (200, 422), strict=True):
        with connection:
            connection.sendall(whole[-5:])
            assert next(answers(connection))[0] == status
            assert not connection.recv(1)
    other.wait(30)
