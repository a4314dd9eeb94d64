"""Trade a key for a cookie that the page's scripts cannot read."""

from typing import Annotated, Any

from anyio.to_thread import run_sync
from fastapi import APIRouter, Body, Cookie, Depends, Request, Response

from app.keys.service import Keys
from app.keys.sessions import LIFETIME, LoginSessions
from app.web.access import SESSION_COOKIE, Caller, check_own_page, identified
from app.web.routing import JsonRoute, service


async def _from_own_page(request: Request) -> None:
    check_own_page(request.method, dict(request.scope["headers"]))


router = APIRouter(
    prefix="/console/session", route_class=JsonRoute, include_in_schema=False, dependencies=[Depends(_from_own_page)]
)
Service = Annotated[LoginSessions, service("sessions")]
Token = Annotated[str, Cookie(alias=SESSION_COOKIE)]


def _cookie(request: Request) -> dict[str, Any]:
    # A proxy ends TLS, so only the browser knows whether it is in use. It tells in a POST, and not in a GET.
    secure = request.headers.get("origin", "").startswith("https:")
    path = request.scope["root_path"] or "/"
    return {"key": SESSION_COOKIE, "path": path, "secure": secure, "httponly": True, "samesite": "strict"}


@router.get("")
def who_is_signed_in(sessions: Service, response: Response, token: Token = "") -> Caller | None:
    response.headers["Cache-Control"] = "no-store"
    return sessions.resume(token)


@router.post("")
async def sign_in(
    key: Annotated[str, Body(embed=True, max_length=1000)],
    keys: Annotated[Keys, service("keys")],
    sessions: Service,
    request: Request,
    response: Response,
) -> Caller:
    secret = key.strip().encode()
    caller = await identified(keys, secret, request.scope)
    token = await run_sync(sessions.open, secret)
    response.set_cookie(value=token, max_age=int(LIFETIME.total_seconds()), **_cookie(request))
    return caller


@router.post("/renewal", status_code=204)
def stay_signed_in(sessions: Service, request: Request, response: Response, token: Token = "") -> None:
    if sessions.renew(token):
        response.set_cookie(value=token, max_age=int(LIFETIME.total_seconds()), **_cookie(request))


@router.delete("", status_code=204)
def sign_out(sessions: Service, request: Request, response: Response, token: Token = "") -> None:
    sessions.close(token)
    response.delete_cookie(**_cookie(request))
