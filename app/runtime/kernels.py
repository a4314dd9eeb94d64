"""Compile the numba kernels, or load them from their cache, before they are needed."""

from collections.abc import Callable
from functools import cache

from filelock import FileLock
from numba.core import event

from app.core.warm_up import warm_up, warmed_up
from app.infra import malloc
from app.runtime.supervisor import run_to_end
from app.settings import Settings


def compiling(settings: Settings) -> FileLock:
    """Return the lock to hold around `load_kernels`, so that one process compiles and the others load its result."""
    return FileLock(settings.home / "kernels.lock")


class _OnCompile(event.Listener):  # type: ignore[misc]
    """Call `action` whenever numba finds no cached code and is about to compile."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_start(self, _: event.Event) -> None:
        self._action()

    def on_end(self, _: event.Event) -> None:
        pass


class _NotCached(Exception):
    pass


def _refuse() -> None:
    raise _NotCached


@cache
def _announce() -> None:
    print("Compiling the numerical kernels for this machine. It takes a minute or two, once.", flush=True)


def load_kernels() -> None:
    """Load every kernel, and compile those that are not cached."""
    with event.install_listener("numba:compile", _OnCompile(_announce)):
        warm_up()


def ensure_compiled() -> None:
    """Compile the kernels unless they are cached. An API process loads the few that it needs at their first use.

    A process of its own compiles them, since the compiler never gives its memory back.
    """
    if not _are_cached():
        run_to_end("compiler", load_kernels)
        if not _are_cached():  # No folder can be written.
            load_kernels()


def _are_cached() -> bool:
    try:
        # numba imports much of itself only now.
        with malloc.gc_frozen(), event.install_listener("numba:compile", _OnCompile(_refuse)):
            warmed_up()
    except _NotCached:
        return False
    return True
