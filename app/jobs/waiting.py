"""Requests that wait for the end of a job or a fleet."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Protocol, TypeVar

from anyio.to_thread import run_sync
from fastapi import Query

from app.jobs.tables import UNFINISHED
from app.web.routing import service

MAX_WAIT_SECONDS = 60

Stopping = Annotated[asyncio.Event, service("stopping")]
Wait = Annotated[float, Query(ge=0, description="Seconds to wait for its end; more than 60 count as 60.")]


class Work(Protocol):
    @property
    def status(self) -> str: ...


W = TypeVar("W", bound=Work)


async def states(look: Callable[[], W], stopping: asyncio.Event, seconds: float) -> AsyncIterator[W]:
    """Yield each new state that `look` finds, until the work ends, the time is up or the process stops."""
    yield (state := await run_sync(look))
    began = time.monotonic()
    while state.status in UNFINISHED and not stopping.is_set() and (waited := time.monotonic() - began) < seconds:
        # The delay stays a small share of the wait, and a long wait stays cheap.
        await asyncio.sleep(min(max(0.008, waited / 50), 0.2, seconds - waited))
        if (latest := await run_sync(look)) != state:
            yield (state := latest)


async def last_state(look: Callable[[], W], stopping: asyncio.Event, wait: float) -> W:
    """Return the state at the work's end, or after the wait."""
    return [state async for state in states(look, stopping, min(wait, MAX_WAIT_SECONDS))][-1]
