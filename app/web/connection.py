"""One HTTP connection. It gives each request in turn to the fast path, or else to uvicorn.

Uvicorn's protocol is used from the outside, as any `asyncio.Protocol`: it is fed whole, plain requests and writes their
answers. Of its server, this needs what any custom protocol does: the set of connections, on which it calls `shutdown`.
"""

import asyncio
import logging
import time
from typing import Any, cast

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from app.infra.resources import most_connections
from app.web.fast_path import STATE_NAME, FastPath, Target
from app.web.incoming import BadRequest, IncomingRequest, RequestReader

log = logging.getLogger(__name__)

SILENT_SECONDS = 75.0
"""How long a caller may take for a request's head, or pause in its body. Proxies and pollers idle for less."""
_ON_ANSWERED = "on_answered"
_BAD_REQUEST = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\ncontent-length: %d\r\nconnection: close\r\n\r\n%s"
)


def reporting_back(app: ASGIApp) -> ASGIApp:
    """Wrap an application so that it tells the connection when a request is answered."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        finally:
            if scope["type"] == "http":
                asyncio.get_running_loop().call_soon(scope["state"][_ON_ANSWERED])

    return call


class HttpConnection(asyncio.Protocol):
    """Answers a connection's requests in their order, and closes it once it has been silent for too long."""

    _warned_at = -float("inf")

    def __init__(self, config: Config, server_state: ServerState, app_state: dict[str, Any], **_: object) -> None:
        self._config, self._server_state, self._app_state = config, server_state, app_state
        self._all = cast(set[asyncio.Protocol], server_state.connections)
        self._fast_path: FastPath = app_state[STATE_NAME]
        self._reader = RequestReader()
        self._requests = self._reader.requests
        self._uvicorn: HttpToolsProtocol | None = None
        self._passed_on: IncomingRequest | None = None
        """The request that uvicorn has, until it has come in full and is answered."""
        self._last_headers: object = None
        self._last_target: Target | None = None
        self._owes_answer = self._advancing = self._closing = self._has_answered = False
        self._is_congested = self._has_paused = False
        self._active_at, self._unsent = time.monotonic(), 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._address = (transport.get_extra_info("peername") or [""])[0]
        self._watch = asyncio.get_running_loop().call_later(SILENT_SECONDS, self._close_if_silent)
        self._all.add(self)
        if len(self._all) > most_connections():
            self._make_room()

    def connection_lost(self, error: Exception | None) -> None:
        self._all.discard(self)
        self._watch.cancel()
        if self._uvicorn:
            self._uvicorn.connection_lost(error)
            self._uvicorn = None

    def data_received(self, data: bytes) -> None:
        try:
            self._reader.feed(data)
        except BadRequest as problem:
            log.info("A connection from %s is closed: %s", self._address, problem)
            self._transport.write(_BAD_REQUEST % (len(cause := str(problem).encode()), cause))
            return self._transport.close()
        if self._requests:  # A head that trickles in gains no time by it.
            self._active_at = time.monotonic()
            self._advance()

    def pause_writing(self) -> None:
        self._is_congested = True
        if self._uvicorn:
            self._uvicorn.pause_writing()

    def resume_writing(self) -> None:
        self._is_congested = False
        if self._uvicorn:
            self._uvicorn.resume_writing()
        self._advance()

    def shutdown(self) -> None:
        """Close the connection once the request under way is answered."""
        self._closing = True
        if not (self._requests or self._owes_answer):
            self._transport.close()
        elif self._uvicorn and self._passed_on:
            self._uvicorn.shutdown()

    def _advance(self) -> None:
        """Go on with the requests for as long as none has to be waited for."""
        if self._advancing:
            return
        self._advancing, requests = True, self._requests
        while requests and not self._transport.is_closing() and self._step(requests[0]):
            pass
        self._advancing = False
        # A caller that sends requests faster than they are answered has to wait.
        if len(requests) > 1:
            self._transport.pause_reading()
            self._has_paused = True
        elif self._has_paused:
            self._transport.resume_reading()
            self._has_paused = False

    def _step(self, request: IncomingRequest) -> bool:
        """Do what can be done for the oldest request, and return whether to look again."""
        if self._passed_on:
            assert self._uvicorn
            self._uvicorn.data_received(request.take_body())
            if request.is_complete:
                self._requests.popleft()
                self._passed_on = None
                self._close_if_done()
            return request.is_complete
        if self._owes_answer or self._is_congested:
            return False
        if request.headers is not self._last_headers:  # A head that comes again shares them.
            self._last_headers, self._last_target = request.headers, self._fast_path.target_of(request)
        if (target := self._last_target) and not request.is_complete:
            return False
        self._owes_answer = True
        self._closing |= not request.keeps_alive
        if target:
            self._requests.popleft()
            if self._fast_path.start(target, request, self._address, self._send):
                return True
            self._requests.appendleft(request)
        self._passed_on = request
        self._uvicorn = self._uvicorn or self._start_uvicorn()
        self._uvicorn.data_received(request.head())
        return True

    def _start_uvicorn(self) -> HttpToolsProtocol:
        protocol = HttpToolsProtocol(self._config, self._server_state, self._app_state | {_ON_ANSWERED: self._answered})
        protocol.connection_made(self._transport)
        self._all.discard(protocol)  # At a shutdown, it would close under a request of the fast path.
        return protocol

    def _send(self, answer: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(answer)
        self._answered()

    def _answered(self) -> None:
        self._owes_answer, self._has_answered, self._active_at = False, True, time.monotonic()
        self._close_if_done()
        if self._requests:
            self._advance()

    def _close_if_done(self) -> None:
        if self._closing and not self._owes_answer:
            self._transport.close()

    def _close_if_silent(self) -> None:
        """Close the connection if the caller is awaited, and has neither sent nor read anything for too long."""
        now, unsent = time.monotonic(), self._transport.get_write_buffer_size()
        is_awaited = not self._owes_answer or unsent or (self._passed_on and self._transport.is_reading())
        if not is_awaited or (unsent and unsent != self._unsent):
            self._active_at, self._unsent = now, unsent
        if (left := self._active_at + SILENT_SECONDS - now) > 0:
            self._watch = asyncio.get_running_loop().call_later(left, self._close_if_silent)
        else:
            self._transport.abort()

    def _make_room(self) -> None:
        """Close a tenth of the connections: those that have never asked for anything, and then the longest idle."""
        idle = [each for each in self._all if isinstance(each, HttpConnection) and not each._owes_answer]
        idle.sort(key=lambda each: (each is self, each._has_answered, each._active_at))
        if time.monotonic() > HttpConnection._warned_at + 60:
            HttpConnection._warned_at = time.monotonic()
            log.warning("%d connections are open, near the limit on open files. Idle ones are closed", len(self._all))
        for each in idle[: max(1, min(len(self._all) // 10, len(idle) - 1))]:
            self._all.discard(each)
            each._transport.abort()
