"""Submit, show and cancel jobs."""

from collections.abc import Iterator, Sequence
from typing import get_args
from uuid import uuid4

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from app.audit import service as audit
from app.core import tasks
from app.core.spec.recipe import Recipe
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Conflict, NotFound, TooMany
from app.infra.database import Database, now
from app.jobs.queue import Queue
from app.jobs.schemas import Job, JobPage, JobRequest, Status, TrialPage
from app.jobs.tables import SINGLE, UNFINISHED, jobs, trials
from app.jobs.trials import as_trials
from app.models.cache import ModelCache
from app.models.service import Models, check_purpose, purpose_of
from app.web.paging import Paging

MAX_UNFINISHED = 1000

_BY_ID = jobs.select().where(SINGLE, jobs.c.id == sa.bindparam("id"))


class Jobs:
    """The jobs in the database, as the API sees them."""

    def __init__(self, database: Database, datasets: Datasets, models: Models, registry: ModelCache) -> None:
        self._database = database
        self._datasets = datasets
        self._models = models
        self._registry = registry
        self._queue = Queue(database)

    def check(self, request: JobRequest) -> tuple[Recipe, Snapshot]:
        """Return the recipe with its defaults filled in and the dataset as it is now, or raise a refusal."""
        view = self._datasets.view(request.dataset)
        asked = Recipe.model_validate(request.model_dump(include=set(Recipe.model_fields), exclude_unset=True))
        recipe = tasks.check(asked, view)
        if model := self._models.find(request.model):
            check_purpose(request.model, (model.target, model.task), purpose_of(recipe))
        return recipe, view

    def submit(self, request: JobRequest) -> Job:
        recipe, view = self.check(request)
        insert = jobs.insert().values(
            id=uuid4().hex,
            model=request.model,
            dataset=request.dataset,
            dataset_id=view.id,
            revision=view.revision,
            recipe=recipe.model_dump(mode="json"),
            promote=request.promote,
            status="queued",
            created=now(),
        )
        with self._database.writing() as transaction:
            _check_beside_unfinished(transaction, request.model, recipe)
            job = Job.model_validate(transaction.execute(insert.returning(jobs)).mappings().one())
            self._queue.add(transaction, job.id, job.attempt)
            audit.record(transaction, "submit_job", job.model, job=job.id, promote=request.promote)
        return job

    def get(self, job_id: str) -> Job:
        with self._database.reading() as connection:
            row = connection.execute(_BY_ID, {"id": job_id}).mappings().first()
        if row is None:
            raise NotFound("unknown_job", f"There is no job '{job_id}'. GET /v1/jobs lists them.")
        return self._served([Job.model_validate(row)])[0]

    def page(self, paging: Paging, model: str | None, status: Status | None) -> JobPage:
        wanted = {name: value for name, value in (("model", model), ("status", status)) if value}
        query = jobs.select().where(SINGLE).filter_by(**wanted).order_by(jobs.c.created.desc(), jobs.c.id)
        with self._database.reading() as connection:
            found = [Job.model_validate(row) for row in connection.execute(paging.of(query)).mappings()]
        return JobPage.of(self._served(found), paging)

    def cancel(self, job_id: str) -> Job:
        """Cancel a job at once. Its worker hears of it at the next heartbeat, and can no longer add a version."""
        with self._database.writing() as transaction:
            for model in cancel_jobs(transaction, SINGLE, jobs.c.id == job_id):
                audit.record(transaction, "cancel_job", model, job=job_id)
        job = self.get(job_id)
        if job.status != "cancelled":
            raise Conflict("job_ended", f"The job has already {job.status}, so there is nothing to cancel.")
        return job

    def trial_page(self, job_id: str, paging: Paging) -> TrialPage:
        start, stop = paging.offset, paging.offset + paging.limit + 1
        query = trials.select().where(
            trials.c.job_id == self.get(job_id).id, trials.c.stop > start, trials.c.start < stop
        )
        with self._database.reading() as connection:
            runs = connection.execute(query.order_by(trials.c.start)).all()
        return TrialPage.of([trial for run in runs for trial in as_trials(run, start, stop)], paging)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("softgauge_jobs", "Jobs, by status.", labels=["status"])
        try:
            with self._database.reading() as connection:
                counts = dict(
                    connection.execute(
                        sa.select(jobs.c.status, sa.func.count()).where(SINGLE).group_by(jobs.c.status)
                    ).all()
                )
        except sa.exc.OperationalError:
            return  # The other metrics matter most while the database is down.
        for status in get_args(Status):
            gauge.add_metric([status], counts.get(status, 0))
        yield gauge

    def _served(self, found: list[Job]) -> list[Job]:
        """Load any newly promoted version first, so that a process which reports a success already serves it."""
        if any(job.promoted for job in found):
            self._registry.refresh()
        return found


def cancel_jobs(transaction: sa.Connection, *which: sa.ColumnElement[bool], notes: Sequence[str] = ()) -> Sequence[str]:
    """Cancel those of these jobs that are unfinished, and return their models' names."""
    cancel = jobs.update().where(*which, jobs.c.status.in_(UNFINISHED))
    cancel = cancel.values(status="cancelled", finished=now(), stage=None, notes=list(notes))
    return transaction.scalars(cancel.returning(jobs.c.model)).all()


def cancel_jobs_of(transaction: sa.Connection, *models: str) -> None:
    """Cancel the jobs of models that are being deleted, which would otherwise make them again."""
    cancel_jobs(transaction, SINGLE, jobs.c.model.in_(models), notes=["Its model was deleted."])


def _check_beside_unfinished(transaction: sa.Connection, model: str, recipe: Recipe) -> None:
    unfinished = sa.and_(SINGLE, jobs.c.status.in_(UNFINISHED))
    if transaction.execute(sa.select(sa.func.count()).where(unfinished)).scalar_one() >= MAX_UNFINISHED:
        raise TooMany("queue_full", f"{MAX_UNFINISHED:,} jobs are waiting. Cancel some, or add workers.")
    if other := transaction.scalar(sa.select(jobs.c.recipe).where(unfinished, jobs.c.model == model).limit(1)):
        check_purpose(model, purpose_of(Recipe.model_validate(other)), purpose_of(recipe))
