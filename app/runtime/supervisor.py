"""Child processes that are restarted when they die or freeze, and that never outlive their parent."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess

from app.infra.periodic import periodic

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10
_TICK_SECONDS = 0.25


@contextmanager
def supervising(
    programs: Mapping[str, Callable[[], None]],
    on_end: Callable[[BaseProcess], None] = lambda _: None,
    patience_seconds: float = float("inf"),
) -> Iterator[None]:
    """Keep a process running for each named program until the block ends. Replace one that is frozen for too long."""
    children = {name: _start(name, program) for name, program in programs.items()}
    frozen_seconds = dict.fromkeys(children, 0.0)

    def kill_the_frozen() -> None:
        for name, child in children.items():
            frozen_seconds[name] = frozen_seconds[name] + _TICK_SECONDS if _is_stopped(child) else 0
            if frozen_seconds[name] > patience_seconds:
                log.warning("%s is frozen and is killed", name)
                child.kill()

    def restart_the_dead() -> None:
        for name, child in children.items():
            if not child.is_alive():
                log.warning("%s ended with code %s and is started again", name, child.exitcode)
                children[name] = _start(name, programs[name])
                on_end(child)

    try:
        # Two threads, because `on_end` may wait for a lock that a frozen child holds.
        with periodic(kill_the_frozen, _TICK_SECONDS), periodic(restart_the_dead, _TICK_SECONDS):
            yield
    finally:
        for child in children.values():
            child.terminate()
        for child in children.values():
            child.join(DRAIN_SECONDS)
            child.kill()
        for child in children.values():
            on_end(child)


def run_to_end(name: str, program: Callable[[], None]) -> None:
    """Run a program once in a child process, and wait for it. If the wait is cut short, the child is killed."""
    child = _start(name, program)
    try:
        child.join()
    finally:
        child.kill()


def _is_stopped(child: BaseProcess) -> bool:
    """Return whether a signal has stopped the child. Silence is no sign: at low priority it may rarely run."""
    with suppress(ChildProcessError):
        if hasattr(os, "waitid") and child.pid:
            return os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
    return False


def _start(name: str, program: Callable[[], None]) -> BaseProcess:
    # Not forked: the parent has threads and open database connections.
    child = multiprocessing.get_context("spawn").Process(target=_run, args=(program,), name=name)
    child.start()
    log.info("%s runs as process %s", name, child.pid)
    return child


def _run(program: Callable[[], None]) -> None:
    # Ctrl-C reaches the whole process group; the parent decides who stops when.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    program()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
