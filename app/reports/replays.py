"""Which version was live when, and a copy of it that can be asked about the past."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from app.core.data.frame import FOREVER
from app.core.tasks import LiveModel
from app.errors import ApiError
from app.models.loaded import LoadedVersion

MOST_SPELLS = 32
"""Only the newest so many of a period are replayed."""

Spell = tuple[int, int]
"""The time from which a version was live, and its number."""


class Replay(NamedTuple):
    """A version, and the times [start, end) for which it stands."""

    start: int
    end: int
    version: int
    live: LiveModel


def replays(load: Callable[[int], LoadedVersion], spells: list[Spell], start: int, end: int) -> list[Replay]:
    """Return the versions that were live in [start, end). The first also stands for the time before it.

    Each has a live model of its own, since a long replay would hold up the callers of the one that serves.
    """
    edges, found = [-FOREVER, *(time for time, _ in spells[1:]), FOREVER], []
    spans = [(max(start, edges[k]), min(end, edges[k + 1]), version) for k, (_, version) in enumerate(spells)]
    for first, stop, version in [span for span in spans if span[0] < span[1]][-MOST_SPELLS:]:
        with suppress(ApiError):  # A version whose dataset is gone cannot be replayed.
            with (loaded := load(version)).attached() as (_, view):
                confirmed = tuple(map(view.microseconds, loaded.settings.confirmed))
            live = loaded.task.attach(loaded.model, view, confirmed)
            live.sync(view)
            found.append(Replay(first, stop, version, live))
    return found
