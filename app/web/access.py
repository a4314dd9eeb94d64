"""Who is calling, and what they may do.

The middleware identifies the caller before any body is read. Each route then names the scope that it
needs, as in `@router.get("", dependencies=[READ])`.
"""

from base64 import b64decode
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol
from urllib.parse import parse_qs

from anyio.to_thread import run_sync
from fastapi import Depends, Request
from starlette.requests import cookie_parser
from starlette.types import Scope

from app.errors import Forbidden, Unauthorized

SESSION_COOKIE = "softgauge_session"
OWN_PAGE_HEADER = "x-requested-with"


class KeyScope(StrEnum):
    """`read` looks and predicts, `write` also sends rows, `admin` does everything."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


@dataclass(frozen=True)
class Caller:
    """The holder of a valid key."""

    name: str
    scope: KeyScope
    id: str | None = None
    """The key's, if it is stored."""


class KeyRing(Protocol):
    """Finds who holds a key."""

    def recognise(self, secret: bytes, address: str | None) -> Caller | None:
        """Return the key's holder if that is known without asking the database."""

    async def identify(self, secret: bytes, address: str) -> Caller | None: ...


class SignIns(Protocol):
    """Finds who is signed in to the console."""

    def resume(self, token: str) -> Caller | None: ...


async def authenticate(keys: KeyRing, sign_ins: SignIns, scope: Scope, headers: dict[bytes, bytes]) -> Caller:
    in_header = secret_in(headers)
    secret = in_header or secret_in_query(scope["query_string"])
    if not secret:
        token = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(SESSION_COOKIE)
        if token and (signed_in := await run_sync(sign_ins.resume, token)):
            check_own_page(scope["method"], headers)
            return signed_in
        raise Unauthorized(
            "missing_key", "Send an API key as 'Authorization: Bearer KEY', 'X-API-Key' or a Basic password."
        )
    caller = await identified(keys, secret, scope)
    if not in_header and caller.scope is not KeyScope.READ:
        raise Forbidden(
            "key_in_url",
            "URLs end up in logs, so only a read key may travel as ?key=. Send this one in a header.",
        )
    return caller


async def identified(keys: KeyRing, secret: bytes, scope: Scope) -> Caller:
    if (caller := await keys.identify(secret, scope["client"][0] if scope["client"] else "")) is None:
        raise Unauthorized("invalid_key", "The API key is unknown or revoked. `softgauge keys create` makes one.")
    return caller


def check_own_page(method: str, headers: dict[bytes, bytes]) -> None:
    """Refuse a change that lacks the console's header. Another site can send the cookie, but not that header."""
    if method not in ("GET", "HEAD") and OWN_PAGE_HEADER.encode() not in headers:
        raise Forbidden("cross_site", "The console's cookie counts only from its own pages. Send an API key.")


def secret_in(headers: dict[bytes, bytes]) -> bytes:
    if secret := headers.get(b"x-api-key"):
        return secret
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic":
        try:
            return b64decode(credentials).partition(b":")[2]
        except ValueError:
            pass
    return b""


def secret_in_query(query: bytes) -> bytes:
    return parse_qs(query.decode("latin-1")).get("key", [""])[-1].encode()


@dataclass(frozen=True)
class Needs:
    """A dependency that refuses callers whose key lacks this scope."""

    scope: KeyScope

    async def __call__(self, request: Request) -> None:
        self.check(request.scope["caller"])

    def check(self, caller: Caller) -> None:
        held = caller.scope
        if self.scope not in (held, KeyScope.READ) and held is not KeyScope.ADMIN:
            raise Forbidden(
                "insufficient_scope",
                f"This needs a key with the scope '{self.scope}', and yours has '{held}'.",
            )


READ: Any = Depends(Needs(KeyScope.READ))
WRITE: Any = Depends(Needs(KeyScope.WRITE))
ADMIN: Any = Depends(Needs(KeyScope.ADMIN))
