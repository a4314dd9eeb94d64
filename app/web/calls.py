"""The routes that are too hot for FastAPI, and a call to one of them."""

import asyncio
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeVar

from app.web.access import Caller

T = TypeVar("T")

SMALL_BODY = 16_384

Body = tuple[bytes, bytes, *tuple[tuple[bytes, bytes], ...]]
"""An answer: its media type, its content, and any further headers. With no content, it is a 204."""


@dataclass(frozen=True)
class Stream:
    """A long answer, which is made in a thread as fast as the caller reads it. Only FastAPI sends one."""

    media_type: bytes
    parts: Iterator[bytes]


Outcome = Body | Stream | Exception


class Declined(Exception):
    """Raised by a route, before it has changed anything, to leave the request to FastAPI."""


@dataclass(slots=True)
class Call:
    """One request from a known caller. It is replied to once, on the event loop."""

    name: str
    """Of the model or the dataset."""
    query: bytes
    headers: dict[bytes, bytes]
    body: bytes
    caller: Caller
    reply: Callable[[Outcome], None]
    is_fast: bool
    """Whether it came by the fast path, and so may be `Declined`."""
    is_alone: bool = False
    """Whether its connection also made the call before it, so that no other is likely to come in this turn."""

    def after(self, work: Future[T], proceed: Callable[[T], None]) -> None:
        """Go on with the result of another thread's work, on the event loop. An error of either is the reply."""

        def resume() -> None:
            try:
                proceed(work.result())
            except Exception as error:
                self.reply(error)

        loop, context = asyncio.get_running_loop(), copy_context()
        work.add_done_callback(lambda _: loop.call_soon_threadsafe(resume, context=context))


@dataclass(frozen=True)
class FastRoute:
    """A route of the fast path. It checks any scope that it needs itself."""

    operation: str
    method: str
    path: re.Pattern[str]
    """Its one group is the name of the resource."""
    start: Callable[[Call], None]
    """Replies, now or later, or raises a refusal. It must not block."""
    most_bytes: int = SMALL_BODY
    """A longer body goes through FastAPI."""
