from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

from fastapi import Depends
from fastapi.sse import EventSourceResponse

from app.core.spec.design import Design
from app.core.spec.recipe import Recipe
from app.jobs.retraining import Retrainer
from app.jobs.schemas import Job, JobPage, JobRequest, Status, TrialPage, published_designs
from app.jobs.service import Jobs
from app.jobs.waiting import Stopping, Wait, last_state, states
from app.web.access import ADMIN, READ
from app.web.names import Name
from app.web.paging import Paged
from app.web.routing import resource_router, service

router, model_router, preset_router = map(resource_router, ("jobs", "models", "presets"))
Service = Annotated[Jobs, service("jobs")]


def _existing_job(job_id: Name, jobs: Service) -> Job:
    return jobs.get(job_id)


Existing = Annotated[Job, Depends(_existing_job)]


@router.post("", status_code=202, dependencies=[ADMIN])
def submit_job(body: JobRequest, jobs: Service) -> Job:
    """Queues the tuning of a new version of a model, on the dataset as it is now."""
    return jobs.submit(body)


@router.post("/check", dependencies=[ADMIN])
def check_job(body: JobRequest, jobs: Service) -> Recipe:
    """The job's settings with the defaults filled in, or the refusal that it would get. Nothing is queued."""
    return jobs.check(body)[0]


@router.get("", dependencies=[READ])
def list_jobs(paging: Paged, jobs: Service, model: Name | None = None, status: Status | None = None) -> JobPage:
    """The jobs, newest first."""
    return jobs.page(paging, model, status)


@router.get("/{job_id}", dependencies=[READ])
async def get_job(job_id: Name, jobs: Service, stopping: Stopping, wait: Wait = 0) -> Job:
    """The job as it is now, or at its end if that comes within `wait`."""
    return await last_state(partial(jobs.get, job_id), stopping, wait)


@router.get("/{job_id}/events", dependencies=[READ], response_class=EventSourceResponse)
async def follow_job(job: Existing, jobs: Service, stopping: Stopping) -> AsyncIterator[Job]:
    """Server-sent events: the job now, and again at each change until its end."""
    async for state in states(partial(jobs.get, job.id), stopping, float("inf")):
        yield state


@router.get("/{job_id}/trials", dependencies=[READ])
def list_trials(job_id: Name, paging: Paged, jobs: Service) -> TrialPage:
    """The candidates scored so far, with the convergence curve of each search."""
    return jobs.trial_page(job_id, paging)


@router.post("/{job_id}/cancel", dependencies=[ADMIN])
def cancel_job(job_id: Name, jobs: Service) -> Job:
    """Ends a queued or running job. It makes no version, and keeps its trials."""
    return jobs.cancel(job_id)


@model_router.post("/{name}/retrain", status_code=202, dependencies=[ADMIN])
def retrain_model(name: Name, retrainer: Annotated[Retrainer, service("retrainer")]) -> Job:
    """Queues the live version's job again, on the dataset as it is now. The result goes live if it is better."""
    return retrainer.start(name)


@preset_router.get("", dependencies=[READ])
def list_presets() -> dict[str, Design]:
    """The settings of each published system."""
    return published_designs()
