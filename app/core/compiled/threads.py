"""The one thread pool that all the numerics share.

Work is cut into tasks by its size alone, and BLAS is held to one thread inside each task. So a result never depends
on the number of threads, and no second pool competes with this one.
"""

import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that the limit below reaches it)
from threadpoolctl import threadpool_limits

from app.core.cores import CORES as CORES
from app.core.data.arrays import Array

T = TypeVar("T")
R = TypeVar("R")

TASK_OPERATIONS = 2_000_000
"""Less work than this, in multiply-adds, is not worth waking a thread for."""
TURN_SECONDS = 0.0005

threadpool_limits(1, "blas")
_pool = ThreadPoolExecutor(CORES, "numerics")
_in_task = threading.local()
_count = CORES
_gives_way = False


def use(count: int) -> None:
    """Set how many threads this process computes with, from 1 to the number of cores."""
    global _count
    _count = max(1, min(count, CORES))


def give_way() -> None:
    """Make this process yield its core between tasks from now on, so that a job does not delay requests.

    A low priority is not enough: a thread that has a core keeps it until the scheduler's next tick, some 4 ms on.
    """
    global _gives_way
    _gives_way = hasattr(os, "sched_yield")


def _run(task: Callable[[T], R], item: T) -> R:
    result = task(item)
    if _gives_way and time.monotonic() > getattr(_in_task, "turn_ends", 0):
        os.sched_yield()
        _in_task.turn_ends = time.monotonic() + TURN_SECONDS
    return result


def each(task: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `[task(item) for item in items]`, computed in parallel. A call from inside a task runs serially."""
    helpers = min(_count, len(items)) - 1
    if helpers < 1 or getattr(_in_task, "now", False):
        return [_run(task, item) for item in items]
    results: list[Any] = [None] * len(items)
    tickets = itertools.count()

    def work() -> None:
        _in_task.now = True
        try:
            while (ticket := next(tickets)) < len(items):
                results[ticket] = _run(task, items[ticket])
        finally:
            _in_task.now = False

    futures = [_pool.submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        for future in futures:
            if not future.cancel():
                future.result()
    return results


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def over_rows(loop: Callable[..., None], rows: Array, out: Array, cost: int, *shared: Any) -> Array:
    """Fill and return `out` by calling `loop(rows, out, *shared)` on slices of the rows, in parallel if it pays.

    `cost` is the number of multiply-adds for one row.
    """
    if len(rows) * cost <= TASK_OPERATIONS:
        loop(rows, out, *shared)
    else:
        size = max(16, TASK_OPERATIONS // cost)
        each(lambda span: loop(rows[span], out[span], *shared), spans(len(rows), size))
    return out
