"""The router that every resource builds its routes on."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders

from app.web.bodies import MEGABYTE, bounded, file_in_form, read_body
from app.web.calls import Call, FastRoute, Outcome, Stream
from app.web.names import NAME_PATTERN, Name


class JsonRoute(APIRoute):
    """A route that reads its body as JSON whatever the label: curl calls it a form, and Telegraf text."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            request = Request(request.scope, bounded(request.receive, MEGABYTE))
            await request.body()  # FastAPI would hide the cause of a refusal.
            return await handle(request)

        return handle_as_json


def resource_router(resource: str) -> APIRouter:
    """Return a router for /v1/`resource`. The name of a route's function becomes its operation id."""
    return APIRouter(prefix=f"/v1/{resource}", tags=[resource], route_class=JsonRoute)


def fast_route(
    router: APIRouter,
    method: str,
    path: str,
    start: Callable[[Call], None],
    query: type[BaseModel],
    body_limit: int = MEGABYTE,
    **openapi: Any,
) -> FastRoute:
    """Return a route for the fast path, and declare on `router` its twin for what that path does not take.

    `path` has one parameter, {name}. The operation id and the description are the name and docstring of `start`, which
    parses the query itself. A form is replaced by its file.
    """

    async def documented(name: Name, options: Annotated[query, Query()]) -> None:  # type: ignore[valid-type]
        """Tells FastAPI the parameters, for the OpenAPI document and to refuse a malformed name."""

    class Twin(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            refuse = super().get_route_handler()

            async def handle(request: Request) -> Response:
                if not re.fullmatch(NAME_PATTERN, request.path_params["name"]):
                    return await refuse(request)
                return await _answer(request, start, body_limit)

            return handle

    named: dict[str, Any] = {"name": start.__name__, "description": start.__doc__, "route_class_override": Twin}
    router.add_api_route(path, documented, methods=[method], **named, **openapi)
    return FastRoute(start.__name__, method, named_path(router, path), start)


def named_path(router: APIRouter, path: str) -> re.Pattern[str]:
    """Return the pattern of a route's path, with a group for its {name}."""
    return re.compile(router.prefix + path.format(name=f"({NAME_PATTERN})"))


async def _answer(request: Request, start: Callable[[Call], None], body_limit: int) -> Response:
    scope, headers = request.scope, dict(request.scope["headers"])
    body = await read_body(request.receive, body_limit)
    if body and headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
        body = await file_in_form(headers[b"content-type"], body)
    replies: asyncio.Queue[Outcome] = asyncio.Queue()
    name, query = request.path_params["name"], scope["query_string"]
    start(Call(name, query, headers, body, scope["caller"], replies.put_nowait, is_fast=False))
    if isinstance(answer := await replies.get(), Exception):
        raise answer
    if isinstance(answer, Stream):
        return StreamingResponse(answer.parts, media_type=answer.media_type.decode())
    media_type, content, *more = answer
    own = {key.decode(): value.decode() for key, value in more}
    return Response(content, 200, own, media_type.decode()) if content else Response(None, 204, own)


def service(name: str) -> Any:
    """Return a dependency on the service that `app.main` keeps under this name."""

    async def find(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(find)
