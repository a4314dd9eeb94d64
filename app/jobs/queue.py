"""All use of DBOS: the queue of jobs, and the schedules of maintenance.

On the queue of jobs, a workflow is one attempt at one job, and its id says which.
"""

import logging
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from app.infra.database import Database, now
from app.jobs.tables import jobs

log = logging.getLogger(__name__)

_APPLICATION = "softgauge"
_VERSION = "1"  # Fixed, or an upgrade would strand the queued jobs.
_QUEUE = "jobs"
_WORKFLOW = "attempt"
_MAINTENANCE = "maintenance"
_SCHEDULES = {"retraining": "*/5 * * * * *", "joining": "*/5 * * * * *", "retention": "0 */5 * * * *"}
"""As cron writes them, with the seconds first."""
_PRIORITY = sa.select(jobs.c.priority).where(jobs.c.id == sa.bindparam("id"))

Attempt = tuple[str, int]
"""A job's id and the attempt's number."""


class Queue:
    """Adds attempts to the queue and looks them up, from any process."""

    def __init__(self, database: Database) -> None:
        self._url = database.engine.url.render_as_string(hide_password=False)
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def install(self) -> None:
        DBOS.migrate(self._url)
        # Idle workers watch for jobs more cheaply than DBOS polls, and wake it.
        self._client.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=1)
        # A long run of retention should not hold up retraining.
        self._client.register_queue(_MAINTENANCE, worker_concurrency=len(_SCHEDULES), polling_interval_sec=1)
        self._client.apply_schedules(
            [
                {
                    "schedule_name": name,
                    "schedule": cron,
                    "workflow_name": _MAINTENANCE,
                    "context": name,
                    "queue_name": _MAINTENANCE,
                }
                for name, cron in _SCHEDULES.items()
            ]
        )

    def add(self, transaction: sa.Connection, job_id: str, attempt: int) -> None:
        options = EnqueueOptions(
            queue_name=_QUEUE,
            workflow_name=_WORKFLOW,
            workflow_id=f"{job_id}:{attempt}",
            app_version=_VERSION,
        )
        if priority := transaction.scalar(_PRIORITY, {"id": job_id}):  # DBOS takes those with none first.
            options["priority"] = priority
        self._client.enqueue_in_transaction(transaction, options, job_id, attempt)

    def forget(self, job_id: str, attempt: int) -> None:
        self._client.delete_workflow(f"{job_id}:{attempt}")

    def waiting(self) -> set[Attempt]:
        return _attempts(self._client.list_workflows(status="ENQUEUED", name=_WORKFLOW, load_input=False))

    def taken_by(self, worker: str) -> set[Attempt]:
        return _attempts(self._client.list_workflows(status="PENDING", executor_id=worker, load_input=False))

    def delete_spent(self, age: timedelta) -> None:
        """Delete the older workflows that have no more use: finished attempts, and scheduled runs in any state."""
        before = (now() - age).isoformat()
        for name, status in ((_MAINTENANCE, None), (_WORKFLOW, ["SUCCESS", "ERROR"])):
            while old := self._client.list_workflows(
                name=name, status=status, end_time=before, limit=500, load_input=False, load_output=False
            ):
                self._client.delete_workflows([workflow.workflow_id for workflow in old])


def _attempts(workflows: list[WorkflowStatus]) -> set[Attempt]:
    ids = (workflow.workflow_id.split(":") for workflow in workflows)
    return {(job_id, int(attempt)) for job_id, attempt in ids}


def consume(database: Database, worker: str, run: Callable[[str, int], None]) -> None:
    """Start running attempts, one at a time, in a thread of this process."""

    @DBOS.step()  # Only a step may queue further work, as a fleet's first job does.
    def work(job_id: str, number: int) -> None:
        run(job_id, number)

    @DBOS.workflow(name=_WORKFLOW)
    def attempt(job_id: str, number: int) -> None:
        work(job_id, number)

    _launch(database, worker, _QUEUE)


def follow_schedules(database: Database, engine: str, tasks: Mapping[str, Callable[[], None]]) -> None:
    """Start running the task of each schedule when it is due, in threads of this process."""

    @DBOS.step()
    def run(schedule: str) -> None:
        try:
            tasks[schedule]()
        except Exception:
            log.exception("The %s failed, and will be tried again", schedule)

    @DBOS.workflow(name=_MAINTENANCE)
    def maintenance(_: datetime, schedule: str) -> None:
        run(schedule)

    Queue(database).delete_spent(timedelta(minutes=1))  # Runs pile up while no engine takes them.
    _launch(database, engine, _MAINTENANCE)


def _launch(database: Database, executor: str, queue: str) -> None:
    DBOS(
        config={
            "name": _APPLICATION,
            "application_version": _VERSION,
            "executor_id": executor,
            "system_database_engine": database.engine,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )
    DBOS.listen_queues([queue])
    DBOS.launch()
    own_log = logging.getLogger("dbos")  # Into the service's log, in its format.
    own_log.handlers, own_log.propagate = [], True


def wake() -> None:
    DBOS.wake_queue(_QUEUE)
