"""Answer predictions and live writes without ASGI, whose task and messages cost more than they do.

It takes a request that is small, plain and from a known key. FastAPI has the same routes, for all the others.
"""

import logging
import time
from collections.abc import Callable, Sequence
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

from fastapi import Request
from starlette.types import Scope

from app.infra.logs import Origin, origin
from app.web import metrics, problems, tracing
from app.web.access import KeyRing, KeyScope, secret_in, secret_in_query
from app.web.calls import Call, Declined, FastRoute, Outcome
from app.web.incoming import IncomingRequest
from app.web.middleware import route_path

STATE_NAME = "fast_path"
"""Its name in the application's state, where connections find it."""
_NEEDS_ASGI = frozenset([b"content-encoding", b"transfer-encoding", b"expect"])
_ANSWER = b"HTTP/1.1 %s\r\ndate: %s\r\n%s" + tracing.HEADER + b": %s\r\n%s\r\n%s"
_CONTENT = b"content-type: %s\r\ncontent-length: %d\r\n"
_STATUS = {status.value: b"%d %s" % (status, status.phrase.encode()) for status in HTTPStatus}


class Target(NamedTuple):
    """What a request's method and URL ask of the fast path."""

    route: FastRoute
    name: str
    path: str
    query: bytes
    secret: bytes
    """The key in the query, if any."""


class FastPath:
    """Checks a request's key, starts its route, and then writes, counts and logs the answer."""

    def __init__(self, keys: KeyRing, routes: Sequence[FastRoute], prefix: str, has_cors: bool) -> None:
        self._keys, self._routes, self._prefix = keys, routes, prefix
        self._needs_asgi = _NEEDS_ASGI | {b"origin"} if has_cors else _NEEDS_ASGI
        self._last_send: object = None
        self._find = lru_cache(maxsize=4096)(self._target)

    def target_of(self, request: IncomingRequest) -> Target | None:
        """Return what a request asks for, if by its head it may take the fast path."""
        headers = request.named
        if len(request.url) > 2048 or (target := self._find(request.method, request.url)) is None:
            return None
        if int(headers.get(b"content-length", 0)) > target.route.most_bytes or not self._needs_asgi.isdisjoint(headers):
            return None
        return None if headers.get(b"content-type", b"")[:9].lower() == b"multipart" else target

    def start(self, target: Target, request: IncomingRequest, address: str, send: Callable[[bytes], None]) -> bool:
        """Start on a complete request, whose answer goes to `send`. Or return False, having changed nothing."""
        started, headers = time.perf_counter(), request.named
        # Behind a proxy, only uvicorn knows the caller's address.
        known_address = None if b"x-forwarded-for" in headers else address
        in_header = secret_in(headers)
        caller = self._keys.recognise(in_header or target.secret, known_address)
        if caller is None or not (in_header or caller.scope is KeyScope.READ):
            return False
        is_alone, self._last_send = send == self._last_send, send
        request_id = tracing.request_id(headers)
        origin.set(source := Origin(caller.name, caller.id, request_id.decode()))

        def reply(answer: Outcome) -> None:
            scope: Scope = {}
            if isinstance(answer, Exception) or tracing.log.isEnabledFor(logging.DEBUG):
                origin.set(source)  # The reply may come in another request's turn.
                scope = {"type": "http", "method": target.route.method, "path": target.path, "headers": request.headers}
                scope["client"] = known_address and (known_address, 0)
            status, head, content = _parts(answer, scope)
            connection = b"" if request.keeps_alive else b"connection: close\r\n"
            send(_ANSWER % (_STATUS[status], _date(int(time.time())), head, request_id, connection, content))
            seconds = time.perf_counter() - started
            metrics.requests(target.route.operation, status).observe(seconds)
            if scope:
                tracing.log_request(scope, target.route.operation, status, seconds)

        try:
            target.route.start(
                Call(target.name, target.query, headers, b"".join(request.body), caller, reply, True, is_alone)
            )
        except Declined:
            return False
        except Exception as error:
            reply(error)
        return True

    def _target(self, method: bytes, url: bytes) -> Target | None:
        sent, _, query = url.partition(b"?")
        path = route_path(sent.decode("latin-1"), self._prefix)
        for route in self._routes:
            if method == route.method.encode() and b"#" not in query and (match := route.path.fullmatch(path)):
                return Target(route, match[1], self._prefix + path, query, secret_in_query(query))
        return None


def _parts(answer: Outcome, scope: Scope) -> tuple[int, bytes, bytes]:
    """Return an answer's status, the lines of its own headers, and its content."""
    if isinstance(answer, Exception):
        problem = problems.response(Request(scope), answer)
        return problem.status_code, _lines(problem.raw_headers), bytes(problem.body)
    assert isinstance(answer, tuple), "A route declines a request whose answer may be a stream."
    content, more = answer[1], _lines(answer[2:]) if len(answer) > 2 else b""
    return (200, _CONTENT % (answer[0], len(content)) + more, content) if content else (204, more, b"")


def _lines(headers: Sequence[tuple[bytes, bytes]]) -> bytes:
    return b"".join([b"%s: %s\r\n" % header for header in headers])


@lru_cache(maxsize=1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()
