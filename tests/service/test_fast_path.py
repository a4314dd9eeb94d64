"""The fast path, which skips ASGI, and the connections that feed it."""

import json
import re
import time
from contextlib import ExitStack, suppress

import polars as pl
import pytest

from app.core.tasks import TableModel
from app.web import connection as http
from app.web.middleware import RequestMiddleware
from tests.harness import ADMIN_KEY, eventually
from tests.service.calls import LONG, submit, table, tune, upload
from tests.service.wire import answers, api_in_process, connect


@pytest.fixture(scope="module")
def name(client):
    tune(client, name := upload(client), method="svr")
    return name


@pytest.fixture
def watched(server, name, tmp_path, monkeypatch):
    """An API in this process, with the paths that have reached its `middleware`."""
    paths, handle = [], RequestMiddleware.__call__

    async def note(middleware, scope, *channels):
        paths.append(scope.get("path"))
        await handle(middleware, scope, *channels)

    monkeypatch.setattr(RequestMiddleware, "__call__", note)
    with api_in_process(server.database_url, tmp_path) as api:
        paths.clear()
        api.middleware = paths
        yield api


def request(name, rows, query="", key=ADMIN_KEY, extra=""):
    body = json.dumps({"rows": rows})
    head = f"POST /v1/models/{name}/predict{query} HTTP/1.1\r\nX-API-Key: {key}\r\nContent-Length: {len(body)}\r\n"
    return f"{head}{extra}\r\n{body}".encode()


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


@pytest.mark.parametrize("query", ["", "?format=csv", "?format=number", "?level=0.5&lower_limit=11", "?version=9"])
@pytest.mark.parametrize("row", [{"a": 0.1, "b": 0.2}, {"a": 50, "b": "Bad"}])
def test_both_ways_give_the_same_answer(watched, name, query, row):
    def ask(**headers):
        response = watched.client.post(f"/v1/models/{name}/predict{query}", json={"rows": [row]}, headers=headers)
        own = {key: value for key, value in response.headers.items() if key not in ("date", "x-request-id")}
        return response.status_code, own | {"content-type": own.get("content-type", "").split(";")[0]}, response.content

    assert ask() == ask(**{"Content-Encoding": "identity"})
    assert len(watched.middleware) == 1


def test_live_writes_take_it_and_keep_their_scope_receipts_and_audit(watched, client):
    name = upload(client, table(20).with_columns(time=pl.datetime(2024, 1, pl.int_range(1, 21), time_zone="UTC")))
    reader, feed = (client.post("/v1/keys", json={"name": s, "scope": s}).json()["key"] for s in ("read", "write"))
    rows = {"rows": [{"time": "2024-01-05T00:00:00Z", "a": 7.0}]}
    samples = {"samples": [{"column": "a", "time": "2024-02-01T00:00:00Z", "value": 1.5}]}

    def write(key, what, body, **headers):
        return watched.client.post(f"/v1/datasets/{name}/{what}", json=body, headers={"X-API-Key": key} | headers)

    def is_fast(key):
        watched.middleware.clear()
        return write(key, "rows", {"rows": []}) and not watched.middleware

    eventually(lambda: is_fast(reader) and is_fast(feed))
    assert [write(reader, *each).status_code for each in (("rows", rows), ("samples", samples))] == [403, 403]
    assert write(feed, "samples", samples).json()["accepted"] == 1
    first = write(feed, "rows", rows, **{"Idempotency-Key": "once"}).json()
    assert (first["replaced"], watched.middleware) == (1, [])
    assert write(feed, "rows", rows, **{"Idempotency-Key": "once", "Content-Encoding": "identity"}).json() == first
    assert [entry["who"] for entry in client.get("/v1/audit", params={"subject": name}).json()["items"]] == ["write"]


def test_a_head_that_comes_again_gets_the_answer_to_its_own_body(watched, client, name):
    rows = [[{"a": a, "b": 0.2}] for a in (0.1, 0.7, 0.25, 0.3)]
    first, second, longer, last = (request(name, each) for each in rows)
    with connect(watched) as connection:
        found = []
        for pieces, count in (([first], 1), ([second], 1), ([longer + first], 2), ([last[:-4], last[-4:]], 1)):
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(0.02)
            found += [answer for _, _, answer in answers(connection, count)]
    assert found == [by_middleware(client, name, rows[k]) for k in (0, 1, 2, 0, 3)]


def test_only_a_read_key_may_travel_in_the_url(watched, client, name):
    reader, writer = (client.post("/v1/keys", json={"scope": scope}).json()["key"] for scope in ("read", "write"))

    def status(key):
        watched.middleware.clear()
        with connect(watched) as connection:
            connection.sendall(request(name, [], f"?key={key}").replace(b"X-API-Key", b"X-Other"))
            return next(answers(connection))[0]

    eventually(lambda: status(reader) == 200 and not watched.middleware)
    assert status(writer) == 403


@pytest.mark.parametrize("closing", [(b"HTTP/1.1", b"HTTP/1.0"), (b"X-API", b"Connection: close\r\nX-API")])
def test_a_caller_that_closes_after_each_answer_takes_it_too(watched, name, closing):
    with connect(watched) as connection:
        connection.sendall(request(name, [{"a": 0.1, "b": 0.2}]).replace(*closing))
        status, headers, _ = next(answers(connection))
        assert (status, headers["connection"], connection.recv(1), watched.middleware) == (200, "close", b"", [])


def test_chunks_trailers_and_an_early_refusal_leave_the_connection_in_step(watched, client, name):
    rows = [{"a": 0.1, "b": 0.2}]
    head, _, body = request(name, rows).partition(b"\r\n\r\n")
    head = re.sub(rb"Content-Length: \d+", b"Transfer-Encoding: chunked", head) + b"\r\n\r\n"
    chunks = b"5\r\n%s\r\n%x\r\n%s\r\n0\r\nX-API-Key: late\r\n\r\n" % (body[:5], len(body) - 5, body[5:])
    with connect(watched) as connection:
        connection.sendall(head.replace(ADMIN_KEY.encode(), b"wrong"))
        assert next(answers(connection))[0] == 401
        connection.sendall(chunks + head + chunks + request(name, rows))
        assert [found for _, _, found in answers(connection, 2)] == [by_middleware(client, name, rows)] * 2


@pytest.mark.parametrize("sent", [b"hello\r\n\r\n", b"GET / HTTP/1.1\r\nX: " + b"x" * 1_000_000], ids=["words", "long"])
def test_what_is_no_request_is_refused(watched, sent):
    with connect(watched) as connection:
        with suppress(ConnectionError):  # The answer does not wait for the rest.
            connection.sendall(sent)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_silent_connections_are_closed_and_busy_ones_are_not(watched, client, name, monkeypatch):
    monkeypatch.setattr(http, "SILENT_SECONDS", 1.0)
    job = submit(client, name, **LONG, promote="never")
    whole = request(name, [{"a": 0.1, "b": 0.2}])
    upload_begun = f"POST /v1/datasets/{name}/rows HTTP/1.1\r\nX-API-Key: {ADMIN_KEY}\r\nContent-Length: 99999\r\n\r\na"
    with ExitStack() as stack:
        stack.callback(client.post, f"/v1/jobs/{job['id']}/cancel")
        waiting, *silent = (stack.enter_context(connect(watched)) for _ in range(6))
        waiting.sendall(f"GET /v1/jobs/{job['id']}?wait=3 HTTP/1.1\r\nX-API-Key: {ADMIN_KEY}\r\n\r\n".encode())
        for connection, sent in zip(silent, (b"", whole[:30], whole[:-5], upload_begun.encode(), whole), strict=True):
            connection.sendall(sent)
        assert next(answers(silent[-1]))[0] == next(answers(waiting))[0] == 200
        assert [connection.recv(1) for connection in silent] == [b""] * 5
