"""Give the jobs of dead workers to living ones, which resume from the trials."""

import logging

import sqlalchemy as sa

from app.infra.database import Database, now
from app.jobs.queue import Queue
from app.jobs.tables import UNFINISHED, current, jobs

log = logging.getLogger(__name__)

MAX_CRASHES = 3
SWEEP_SECONDS = 0.5


class Recovery:
    """Queues a new attempt at each job that has lost its worker."""

    def __init__(self, database: Database, timeout_seconds: float) -> None:
        self._database = database
        self._queue = Queue(database)
        self._timeout = timeout_seconds
        self._silent: dict[tuple[str, int, int], float] = {}
        """By job, attempt and heartbeat: for how many seconds that has stood still."""

    def release(self, worker: str, crash: str | None) -> None:
        """Retry the job of a worker that is known to have ended. `crash` says how, unless it was asked to stop."""
        for job_id, attempt in self._queue.taken_by(worker):
            self.retry(job_id, attempt, crash)

    def sweep(self) -> None:
        """Retry the jobs whose heartbeat stands still, because their worker ended or froze unseen.

        Call it every `SWEEP_SECONDS`. Silence is counted in sweeps, each of which could write, and not by the clock.
        So a long write, or a paused machine, is not held against the workers.
        """
        # After an outage, every worker gets its full time again.
        before, self._silent = self._silent, {}
        with self._database.reading() as connection:
            query = sa.select(jobs.c.id, jobs.c.attempt, jobs.c.heartbeat).where(jobs.c.status.in_(UNFINISHED))
            beats = [tuple(row) for row in connection.execute(query)]
        waiting = self._queue.waiting() if beats else set()
        beats = [beat for beat in beats if beat[:2] not in waiting]
        if before.keys() & beats:
            with self._database.writing():  # On SQLite this waits, as the heartbeats do, for any long write.
                pass
        self._silent = {beat: before[beat] + SWEEP_SECONDS if beat in before else 0.0 for beat in beats}
        for (job_id, attempt, heartbeat), seconds in self._silent.items():
            if seconds > self._timeout:
                crash = f"gave no sign of life for {self._timeout:g} s"
                self.retry(job_id, attempt, crash, jobs.c.heartbeat == heartbeat)

    def retry(self, job_id: str, attempt: int, crash: str | None, *still: sa.ColumnElement[bool]) -> None:
        """Queue the next attempt, or fail the job after too many crashes. Only a `crash` counts against it."""
        with self._database.writing() as transaction:
            job = transaction.execute(jobs.select().where(current(job_id, attempt), *still).with_for_update()).first()
            if job is None:
                return
            crashes = job.crashes + (crash is not None)
            update = jobs.update().where(jobs.c.id == job_id).values(crashes=crashes)
            if crashes < MAX_CRASHES:
                transaction.execute(update.values(status="queued", attempt=attempt + 1))
                self._queue.add(transaction, job_id, attempt + 1)
            else:
                error = (
                    f"The job lost its worker {crashes} times; the last one {crash}. "
                    "If memory ran out, give the workers more, or use fewer rows or features."
                )
                transaction.execute(update.values(status="failed", error=error, finished=now()))
        log.warning("The worker of job %s %s", job_id, crash or "was interrupted")
        self._queue.forget(job_id, attempt)
