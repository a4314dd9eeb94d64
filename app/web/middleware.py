"""The first stop of a request to FastAPI: tidies it, checks its key, hands it on, and counts and logs it."""

import re
from time import perf_counter

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import Invalid
from app.infra.logs import Origin, origin
from app.settings import Settings
from app.web import metrics, problems, tracing
from app.web.access import KeyRing, SignIns, authenticate
from app.web.bodies import MEGABYTE, bounded, check_size, gunzipped

_PUBLIC = re.compile(r"/|/console/.*|/health/\w+|/openapi\.json|/docs(/.*)?")


class RequestMiddleware:
    """Authenticates, bounds, times and logs every request that does not take the fast path."""

    def __init__(self, app: ASGIApp, keys: KeyRing, sign_ins: SignIns, settings: Settings) -> None:
        self._app = app
        self._keys = keys
        self._sign_ins = sign_ins
        self._prefix = settings.path_prefix
        self._body_limit = settings.max_upload_mb * MEGABYTE

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 0
        headers = dict(scope["headers"])
        id_header = tracing.HEADER, tracing.request_id(headers)
        origin.set(source := Origin(request=id_header[1].decode()))

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status, message["headers"] = message["status"], [*message["headers"], id_header]
            await send(message)

        try:
            path = route_path(scope["path"], self._prefix)
            scope["root_path"], scope["path"] = self._prefix, self._prefix + path
            if not _PUBLIC.fullmatch(path):
                caller = scope["caller"] = await authenticate(self._keys, self._sign_ins, scope, headers)
                source.who, source.key = caller.name, caller.id
            if b"content-encoding" in headers:
                receive = _decoded(receive, headers[b"content-encoding"])
            check_size(int(headers.get(b"content-length", 0)), self._body_limit)
            await self._app(scope, bounded(receive, self._body_limit), send_noting_status)
        except Exception as error:
            if status:
                raise
            response = problems.response(Request(scope), error)
            await response(scope, receive, send_noting_status)
        finally:
            operation = getattr(scope.get("route"), "name", "none")
            seconds = perf_counter() - started
            metrics.requests(operation, status).observe(seconds)
            tracing.log_request(scope, operation, status, seconds)


def route_path(path: str, prefix: str) -> str:
    """Return the path without the proxy's prefix, if it has it, and without a trailing slash."""
    if prefix and f"{path}/".startswith(f"{prefix}/"):
        path = path.removeprefix(prefix)
    return path.rstrip("/") or "/"


def _decoded(receive: Receive, encoding: bytes) -> Receive:
    if encoding.lower() in (b"gzip", b"x-gzip"):
        return gunzipped(receive)
    if encoding.lower() in (b"identity", b""):
        return receive
    raise Invalid("unknown_encoding", "Send the body as it is, or with 'Content-Encoding: gzip'.")
