"""Answer small requests to a model in rounds. Those that wait together share their work, and none waits for company.

What a model has at hand is answered on the event loop. Whatever may block or take long goes to a thread.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Protocol

from app.models.cache import ModelCache
from app.models.loaded import LoadedVersion
from app.web.calls import Call, Outcome

log = logging.getLogger(__name__)


class Question(Protocol):
    """What some requests with one query ask of a model. Their bodies may differ."""

    def at_once(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome | None]:
        """Return each request's answer if that needs no waiting and little work, and else None."""

    def in_thread(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome]: ...


_Asked = dict[Question, list[Call]]


class Rounds:
    """The requests that wait for each model. It is used from the event loop only.

    A round looks at the database after all its requests have come, so each sees every write before it.
    """

    def __init__(self, cache: ModelCache, threads: Executor) -> None:
        self._cache, self._threads = cache, threads
        self._waiting: dict[LoadedVersion, _Asked] = {}
        """A model is listed from its first request until a round of its finds none."""

    def with_version(self, call: Call, version: int | None, proceed: Callable[[LoadedVersion], None]) -> None:
        """Go on with the version that a call names, once it is in memory."""
        if loaded := self._cache.get_cached(call.name, version):
            proceed(loaded)
        else:
            call.after(self._threads.submit(self._cache.look_up, call.name, version), proceed)

    def ask(self, loaded: LoadedVersion, question: Question, call: Call) -> None:
        if (asked := self._waiting.get(loaded)) is not None:
            return asked.setdefault(question, []).append(call)
        self._waiting[loaded] = {question: [call]}
        if call.is_alone:
            self._start(loaded)
        else:
            asyncio.get_running_loop().call_soon(self._start, loaded)

    def _start(self, loaded: LoadedVersion) -> None:
        left: _Asked
        asked, self._waiting[loaded], left = self._waiting[loaded], {}, {}
        for question, calls in asked.items():
            for call, outcome in zip(calls, _outcomes(question.at_once, loaded, calls), strict=True):
                if outcome is None:
                    left.setdefault(question, []).append(call)
                else:
                    _reply(call, outcome)
        if left:
            self._threads.submit(self._work, loaded, left, asyncio.get_running_loop())
        else:
            self._end(loaded)

    def _work(self, loaded: LoadedVersion, asked: _Asked, loop: asyncio.AbstractEventLoop) -> None:
        replies = [
            partial(_reply, call, outcome)
            for question, calls in asked.items()
            for call, outcome in zip(calls, _outcomes(question.in_thread, loaded, calls), strict=True)
            if outcome
        ]
        loop.call_soon_threadsafe(self._end, loaded, replies)

    def _end(self, loaded: LoadedVersion, replies: Sequence[Callable[[], None]] = ()) -> None:
        if self._waiting[loaded]:
            asyncio.get_running_loop().call_soon(self._start, loaded)
        else:
            del self._waiting[loaded]
        for reply in replies:
            reply()


def _reply(call: Call, outcome: Outcome) -> None:
    try:
        call.reply(outcome)
    except Exception:  # The round has to end, or the model would never answer again.
        log.exception("An answer of '%s' could not be sent or counted", call.name)


def _outcomes(
    answer: Callable[[LoadedVersion, list[bytes]], Sequence[Outcome | None]], loaded: LoadedVersion, calls: list[Call]
) -> Sequence[Outcome | None]:
    try:
        return answer(loaded, [call.body for call in calls])
    except Exception as error:
        return [error] * len(calls)
