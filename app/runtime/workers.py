"""The job workers of one `serve` or `worker` command, and the rescue of their jobs."""

import gc
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from uuid import uuid4

from app.core.chronos import weights
from app.infra import malloc
from app.infra.database import Database
from app.infra.logs import start_logging
from app.infra.periodic import periodic
from app.jobs.recovery import SWEEP_SECONDS, Recovery
from app.runtime.supervisor import supervising
from app.settings import Settings

_NICENESS = 10


@contextmanager
def working(settings: Settings, database: Database, count: int) -> Iterator[None]:
    """Run `count` workers, and rescue the jobs of dead ones, until the block ends."""
    family = f"{socket.gethostname()}-{uuid4().hex[:8]}"  # A container's process ids repeat at each start.
    recovery = Recovery(database, settings.worker_timeout_seconds)

    def release_job(worker: BaseProcess) -> None:
        stopped = worker.exitcode == -signal.SIGTERM
        recovery.release(f"{family}-{worker.pid}", None if stopped else f"ended with code {worker.exitcode}")

    # Together they look for work every 10 ms, however many they are.
    program = partial(_run_worker, settings, family, poll_seconds=0.01 * count)
    programs = {f"worker-{number}": program for number in range(1, count + 1)}
    # A frozen worker may hold SQLite's one lock for writing, which only its end frees.
    with periodic(recovery.sweep, SWEEP_SECONDS), supervising(programs, release_job, settings.worker_timeout_seconds):
        yield


def _run_worker(settings: Settings, family: str, poll_seconds: float) -> None:
    # Before the heavy imports: threads keep the priority that they were started with.
    if sys.platform != "win32":
        os.nice(_NICENESS)
    with suppress(OSError):  # When memory runs out, Linux should end a worker and not the API.
        Path("/proc/self/oom_score_adj").write_text("900")
    with malloc.gc_frozen():
        from app.fleets.worker import FleetWorker
        from app.runtime.kernels import compiling, ensure_compiled, load_kernels

    start_logging(settings.log_level)
    with compiling(settings):
        ensure_compiled()
        load_kernels()
    weights.use_folder(settings.weights)
    gc.freeze()  # So that a collection after each job costs little.
    timeout = settings.worker_timeout_seconds
    FleetWorker(Database(settings.url, idle_seconds=timeout), f"{family}-{os.getpid()}", timeout).work(poll_seconds)
