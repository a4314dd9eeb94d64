"""Queue a fleet's work. Each piece is a row of `jobs`, so it is retried, cancelled and backed up as any job is."""

from collections.abc import Sequence
from typing import Any, Literal
from uuid import uuid4

import sqlalchemy as sa

from app.core import tasks
from app.datasets.snapshot.snapshot import Snapshot
from app.fleets.tables import UNTRIED, members
from app.infra.database import now
from app.jobs.queue import Queue
from app.jobs.tables import jobs

Step = Literal["share", "train"]
"""First one job searches the shared settings. It then queues the batches that train the members."""

FEWEST_BATCHES = 4
"""A small fleet is still spread over a few workers."""


def cut(models: Sequence[str], fleet: sa.Row[Any]) -> list[Sequence[str]]:
    """Cut members into batches of about equal size. With no shared settings, each is a batch of its own."""
    size = 1 if fleet.shared is None else tasks.TASKS[fleet.task].fleet.batch_size
    count = min(len(models), max(FEWEST_BATCHES, -(-len(models) // size)))
    return [models[k * len(models) // count : (k + 1) * len(models) // count] for k in range(count)]


def enqueue(
    transaction: sa.Connection,
    queue: Queue,
    fleet: sa.Row[Any],
    step: Step,
    batches: Sequence[Sequence[str]],
    view: Snapshot,
    promote: str,
) -> None:
    """Queue a job for each batch of members, given by their models' names, on the dataset as `view` has it.

    Single jobs go first. Then come the first batches of all fleets, then the second, so a small fleet passes a large.
    """
    source = {"dataset": view.name, "dataset_id": view.id, "revision": view.revision}
    common = source | {"model": fleet.name, "fleet": fleet.id, "recipe": {"step": step}, "promote": promote}
    assign = members.update().where(members.c.fleet_id == fleet.id, members.c.model == sa.bindparam("member"))
    for priority, batch in enumerate(batches, 1):
        job = uuid4().hex
        transaction.execute(
            jobs.insert(), common | {"id": job, "priority": priority, "status": "queued", "created": now()}
        )
        transaction.execute(assign, [UNTRIED | {"member": model, "job": job} for model in batch])
        queue.add(transaction, job, 1)
