"""A sensor's `current` and a `forecast`, which pollers ask for far more often than they change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from app.datasets.snapshot.snapshot import Snapshot
from app.models.loaded import LoadedVersion, StandingAnswer, clock
from app.web.calls import Body

MOST_KEPT, LONGEST_KEPT = 8, 256 << 10
"""Of one version: how many answers are kept, and the bytes of the longest."""


@dataclass(frozen=True, eq=False)
class StandingQuestion:
    """A question whose answer follows from the version, its settings, its dataset and the clock alone.

    The answer is given again only while all four say that working it out anew would give the same.
    """

    answer: Callable[[LoadedVersion, Any, Snapshot], Body]
    """Takes the task's `LiveModel` second."""
    holds_until: Callable[[Any, Snapshot, int], int]
    """Takes the `LiveModel` and the time now, and returns the first time at which the clock may change the answer."""

    def at_once(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Body | None]:
        kept = synced.answers.get(self) if (synced := loaded.still_synced()) else None
        return [kept.body if kept and kept.start <= clock() < kept.end else None] * len(bodies)

    def in_thread(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Body]:
        while True:
            with loaded.syncing() as synced:
                kept, start = synced.answers.get(self), clock()
                if kept and kept.start <= start < kept.end:
                    return [kept.body] * len(bodies)
                body = self.answer(loaded, synced.live_model, synced.view)
                if loaded.settings is not synced.settings:
                    continue  # It may have the chance of passing one limit, and name another.
                end = self.holds_until(synced.live_model, synced.view, start)
                if len(body[1]) <= LONGEST_KEPT and start <= clock() < end:
                    newest = list(synced.answers.items())[1 - MOST_KEPT :]
                    synced.answers = dict(newest) | {self: StandingAnswer(body, start, end)}
                return [body] * len(bodies)
