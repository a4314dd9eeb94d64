"""Work out the present answers of many models at once, where their task can share that work."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from app.core import tasks
from app.errors import ApiError
from app.models.loaded import LoadedVersion

log = logging.getLogger(__name__)

AT_ONCE = 32
"""So many models are locked together, and a request for any of them waits for all."""


def prepare_together(versions: Iterable[LoadedVersion], now: int) -> None:
    """Fill the caches of live models, so that asking each costs little. What fails here is left for that question."""
    # Always locked in one order, so that two callers cannot wait for each other.
    ordered = sorted(set(versions), key=lambda loaded: (loaded.name, id(loaded)))
    for kind in tasks.TASKS.values():
        own = [loaded for loaded in ordered if loaded.task is kind]
        for start in range(0, len(own), AT_ONCE):
            with ExitStack() as locks:
                live = []
                for loaded in own[start : start + AT_ONCE]:
                    with suppress(ApiError):
                        live.append(locks.enter_context(loaded.attached())[0])
                try:
                    kind.fleet.prepare(live, now)
                except Exception:
                    log.exception("The answers of %d models could not be prepared together", len(live))
