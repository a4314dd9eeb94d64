"""Run attempts at jobs, one at a time: from a pinned dataset to a stored version."""

import logging
import socket
import time
from contextlib import closing, suppress
from typing import Any

import sqlalchemy as sa

from app.core import tasks
from app.core.compiled import threads
from app.core.spec.recipe import Recipe
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import ApiError, NotFound
from app.infra import malloc
from app.infra.database import Database, RawStatement, now
from app.infra.logs import Origin, origin
from app.infra.periodic import periodic
from app.jobs import queue
from app.jobs.recovery import Recovery
from app.jobs.schemas import JobResult
from app.jobs.tables import current, jobs
from app.jobs.trial_log import LeaseLost, StoredTrialLog
from app.jobs.versions import NewVersion, rival_of
from app.models.service import Models, purpose_of

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.25

_ANY_QUEUED = RawStatement(sa.select(jobs.c.id).where(jobs.c.status == "queued").limit(1))


INTERRUPTIONS = (LeaseLost, sa.exc.OperationalError)
"""What ends an attempt, and is no fault of the job's."""


class Worker:
    """One worker process."""

    def __init__(self, database: Database, name: str, timeout_seconds: float) -> None:
        self._database, self._name = database, name
        self._models = Models(database)
        self._host = socket.gethostname()
        self._recovery = Recovery(database, timeout_seconds)
        self._has_job = False
        self._cut_off: list[queue.Attempt] = []

    def work(self, poll_seconds: float) -> None:
        """Take jobs for ever. A worker needs no orderly end, because its job survives a kill."""
        threads.give_way()
        queue.consume(self._database, self._name, self.run)
        with periodic(self._look_for_job, poll_seconds):
            while True:
                time.sleep(3600)

    def _look_for_job(self) -> None:
        while self._cut_off:  # By an outage, which is not the job's fault. Until that ends, this fails.
            self._recovery.retry(*self._cut_off[0], crash=None)
            del self._cut_off[0]
        if not self._has_job:
            with self._database.reading() as connection:
                waiting = _ANY_QUEUED(connection)
            if waiting:
                queue.wake()
            else:
                self._rest()

    def _rest(self) -> None:
        """Let go of whatever was kept for the next job."""

    def run(self, job_id: str, attempt: int) -> None:
        self._has_job = True
        try:
            self._attempt(job_id, attempt)
        except sa.exc.OperationalError as error:
            if error.statement:  # It may fail again and again, so it is left for `Recovery` to count as a crash.
                raise
            self._cut_off.append((job_id, attempt))
        finally:
            self._has_job = False
            malloc.trim_heap()

    def _attempt(self, job_id: str, attempt: int) -> None:
        claim = jobs.update().where(current(job_id, attempt), jobs.c.status == "queued")
        claim = claim.values(status="running", host=self._host, heartbeat=jobs.c.heartbeat + 1)
        with self._database.writing() as transaction:
            job = transaction.execute(claim.returning(jobs)).first()
        if job is None:
            return
        origin.set(Origin(f"job {job.id}"))
        log.info(
            "Working on job %s for the %s '%s', attempt %d",
            job.id,
            "fleet" if job.fleet else "model",
            job.model,
            attempt,
        )
        trial_log = self._trial_log(job)

        def beat() -> None:
            with suppress(LeaseLost):
                trial_log.save()
            self._share_cores()

        with suppress(LeaseLost), periodic(beat, HEARTBEAT_SECONDS):
            self._share_cores()
            self._finish(job, trial_log)

    def _share_cores(self) -> None:
        busy = sa.select(sa.func.count()).where(jobs.c.status == "running", jobs.c.host == self._host)
        with self._database.reading() as connection:
            threads.use(threads.CORES // max(1, connection.execute(busy).scalar_one()))

    def _trial_log(self, job: sa.Row[Any]) -> StoredTrialLog:
        return StoredTrialLog(self._database, job)

    def _finish(self, job: sa.Row[Any], trial_log: StoredTrialLog) -> None:
        try:
            return self._work_on(job, self._pinned(job), trial_log)
        except INTERRUPTIONS:
            raise
        except Exception as fault:
            error = cause_of(fault, job)
        with trial_log.saving() as transaction:
            end(transaction, job, status="failed", error=error)

    def _pinned(self, job: sa.Row[Any]) -> Snapshot:
        with closing(Datasets(self._database)) as datasets:
            try:
                return datasets.view(job.dataset_id, job.revision)
            except NotFound as error:
                raise NotFound(error.code, f"The dataset '{job.dataset}' was deleted while the job waited.") from error

    def _work_on(self, job: sa.Row[Any], view: Snapshot, trial_log: StoredTrialLog) -> None:
        recipe = Recipe.model_validate(job.recipe)
        # Again if another version went live meanwhile. That is quick: the trial log answers the searches.
        while True:
            rival = rival_of(self._models, job.model, job.promote)
            new = NewVersion.of(recipe, tasks.tune(recipe, view, trial_log, rival.model if rival else None), rival)
            # One transaction ends the job and adds its version, so no job yields two.
            with trial_log.saving() as transaction:
                model = self._models.hold(transaction, job.model, purpose_of(recipe))
                if promotion := new.promotion(model, job.promote):
                    promoted, reason = promotion
                    return end(
                        transaction,
                        job,
                        status="succeeded",
                        progress=1,
                        version=new.add(transaction, self._models, model, promoted, job, job.id),
                        promoted=promoted,
                        notes=[reason, *new.report["notes"]],
                        result={name: new.report[name] for name in JobResult.model_fields},
                    )


def cause_of(fault: Exception, job: sa.Row[Any]) -> str:
    """Return a sentence on why tuning failed. A fault that is no refusal also goes to the log."""
    if isinstance(fault, ApiError):
        return fault.detail.replace("\0", "")
    log.error("Tuning failed in job %s", job.id, exc_info=fault)
    return f"Tuning failed with {fault!r}. The worker's log has the details.".replace("\0", "")


def end(transaction: sa.Connection, job: sa.Row[Any], **outcome: Any) -> None:
    """Record a job's end, in a transaction that holds it."""
    transaction.execute(jobs.update().where(jobs.c.id == job.id).values(finished=now(), stage=None, **outcome))
