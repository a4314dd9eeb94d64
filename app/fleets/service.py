"""Submit, show, cancel and delete fleets."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from app.audit import service as audit
from app.core import tasks
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import ApiError, Conflict, Invalid, NotFound
from app.fleets import batches, progress
from app.fleets.members import cells_of, check_named, model_names, recipe_of, targets_of
from app.fleets.schemas import MAX_MEMBERS, Fleet, FleetMember, FleetPage, FleetRequest, FleetSummary
from app.fleets.tables import UNTRIED, fleets, members
from app.fleets.totals import check_totals
from app.infra.database import Database, now
from app.jobs.queue import Queue
from app.jobs.schemas import Promote
from app.jobs.service import cancel_jobs, cancel_jobs_of
from app.jobs.tables import UNFINISHED, jobs
from app.models.cache import ModelCache
from app.models.tables import models
from app.web.paging import Paging

_BY_NAME = fleets.select().where(fleets.c.name == sa.bindparam("name"))


class Fleets:
    """The fleets in the database, as the API sees them."""

    def __init__(self, database: Database, datasets: Datasets, cache: ModelCache) -> None:
        self._database, self._datasets, self._cache = database, datasets, cache
        self._queue = Queue(database)

    def submit(self, asked: FleetRequest, promote: Promote | None = None) -> Fleet:
        """Make a fleet, or tune the one of that name again. `promote` overrides the request's, for this once."""
        promote = promote or asked.promote
        view = self._datasets.view(asked.dataset)
        request, targets = _checked(asked, view)
        run: dict[str, Any] = {"dataset": asked.dataset, "request": request, "shared": None, "totals": {}, "notes": []}
        run |= {"cancelled": False, "submitted": now()}
        new = self._database.insert(fleets).values(
            id=uuid4().hex, name=asked.fleet, task=request["task"]["kind"], created=now(), **run
        )
        with self._database.writing() as transaction:
            transaction.execute(new.on_conflict_do_nothing())
            fleet = _existing(transaction, asked.fleet, lock=True)
            _check_free(transaction, fleet, request["task"]["kind"])
            transaction.execute(fleets.update().where(fleets.c.id == fleet.id).values(run))
            transaction.execute(jobs.delete().where(jobs.c.fleet == fleet.id))
            names = _replace_members(transaction, fleet, targets, view)
            batches.enqueue(transaction, self._queue, fleet, "share", [names], view, promote)
            audit.record(transaction, "submit_fleet", asked.fleet, members=len(targets), promote=promote)
            return progress.described(transaction, _existing(transaction, asked.fleet), with_members=True)

    def retrain(self, name: str) -> Fleet:
        with self._database.reading() as connection:
            request = _existing(connection, name).request
        return self.submit(FleetRequest.model_validate(request), "if_better")

    def summary(self, name: str) -> FleetSummary:
        with self._database.snapshot() as connection:
            return progress.summary_of(connection, _existing(connection, name))

    def get(self, name: str, with_members: bool = True) -> Fleet:
        with self._database.snapshot() as connection:
            fleet = progress.described(connection, _existing(connection, name), with_members)
        if fleet.finished or with_members:  # So that a process which reports a version already serves it.
            self._cache.refresh()
        return fleet

    def roll(self, name: str) -> tuple[sa.Row[Any], list[FleetMember]]:
        """Return a fleet's row and its members."""
        with self._database.snapshot() as connection:
            fleet = _existing(connection, name)
            return fleet, progress.members_of(connection, fleet)

    def page(self, paging: Paging) -> FleetPage:
        with self._database.snapshot() as connection:
            rows = connection.execute(paging.of(fleets.select().order_by(fleets.c.name))).all()
            return FleetPage.of([progress.summary_of(connection, row) for row in rows], paging)

    def cancel(self, name: str) -> Fleet:
        """Cancel the members that have not ended. The others keep their models, and no new column joins."""
        with self._database.writing() as transaction:
            fleet = _existing(transaction, name, lock=True)
            if cancel_jobs(transaction, jobs.c.fleet == fleet.id):
                transaction.execute(fleets.update().where(fleets.c.id == fleet.id).values(cancelled=True))
                audit.record(transaction, "cancel_fleet", name)
            elif not fleet.cancelled:
                raise Conflict("fleet_ended", "The fleet has already ended, so there is nothing to cancel.")
        return self.get(name)

    def delete(self, name: str, keep_models: bool) -> None:
        """Delete a fleet and end its work. Its models go too, unless they are to stay as ordinary ones."""
        own = models.c.fleet == name
        with self._database.writing() as transaction:
            fleet = _existing(transaction, name, lock=True)
            transaction.execute(jobs.delete().where(jobs.c.fleet == fleet.id))
            if not keep_models:
                cancel_jobs_of(transaction, *transaction.scalars(sa.select(models.c.name).where(own)))
            transaction.execute(fleets.delete().where(fleets.c.id == fleet.id))
            change = models.update().values(fleet=None) if keep_models else models.delete()
            names = transaction.scalars(change.where(own).returning(models.c.name)).all()
            audit.record(transaction, "delete_fleet", name, deleted_models=[] if keep_models else sorted(names))
        self._cache.refresh()

    def following(self, dataset: str) -> list[str]:
        """Return the names of the fleets of this dataset."""
        with self._database.reading() as connection:
            return list(connection.scalars(sa.select(fleets.c.name).where(fleets.c.dataset == dataset)))


def mark_deleted(transaction: sa.Connection, model: str) -> None:
    """Note that a member's model is being deleted, so that neither a batch under way nor new rows bring it back."""
    gone = UNTRIED | {"outcome": "deleted", "error": "Its model was deleted. Tuning the fleet again makes a new one."}
    transaction.execute(members.update().where(members.c.model == model).values(gone))


def add_members(transaction: sa.Connection, fleet: sa.Row[Any], targets: Sequence[str], view: Snapshot) -> list[str]:
    """Add members that are yet to be given a job, and return the names that their models will have."""
    if not targets:
        return []
    taken = transaction.scalars(sa.union(sa.select(models.c.name), sa.select(members.c.model))).all()
    last = transaction.scalar(sa.select(sa.func.max(members.c.position)).where(members.c.fleet_id == fleet.id)) or 0
    names = model_names(fleet.name, targets, taken)
    rows = [
        {"model": name, "position": position, "target": target, "cells": cells_of(view, target)}
        for position, (name, target) in enumerate(zip(names, targets, strict=True), last + 1)
    ]
    transaction.execute(members.insert().values(fleet_id=fleet.id, job=""), rows)
    return names


def is_busy(connection: sa.Connection, fleet: sa.Row[Any]) -> bool:
    """Return whether any of a fleet's jobs is queued or running."""
    return bool(
        connection.scalar(sa.select(sa.exists().where(jobs.c.fleet == fleet.id, jobs.c.status.in_(UNFINISHED))))
    )


def _existing(connection: sa.Connection, name: str, lock: bool = False) -> sa.Row[Any]:
    fleet = connection.execute(_BY_NAME.with_for_update() if lock else _BY_NAME, {"name": name}).first()
    if fleet is None:
        raise NotFound("unknown_fleet", f"There is no fleet '{name}'. GET /v1/fleets lists them.")
    return fleet


def _checked(asked: FleetRequest, view: Snapshot) -> tuple[dict[str, Any], list[str]]:
    """Return the request as it is stored, and its targets. Refuse one that suits none of them."""
    request = asked.model_dump(mode="json", by_alias=True, exclude_unset=True) | {"promote": asked.promote}
    check_named(asked.targets, view.types, "targets")
    targets = targets_of(request, view)
    if not targets:
        known = ", ".join(map(repr, list(view.types)[:20])) or "none"
        raise Invalid("no_targets", f"`targets` matches no number column of the dataset. It has {known}.")
    if len(targets) > MAX_MEMBERS:
        raise Invalid("too_many_members", f"That is {len(targets):,} members, and a fleet may have {MAX_MEMBERS:,}.")
    request["task"] = (asked.task or tasks.task_of(recipe_of(request, ""), view)).model_dump(mode="json")
    check_totals(request, targets, view)
    refusals = []
    for target in targets:
        try:
            tasks.check(recipe_of(request, target), view)
            return request, targets
        except ApiError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _check_free(transaction: sa.Connection, fleet: sa.Row[Any], task: str) -> None:
    if fleet.task != task:
        raise Conflict(
            "other_purpose",
            f"'{fleet.name}' is a fleet of the task {fleet.task}, not {task}. Choose another name, or delete it first.",
        )
    if is_busy(transaction, fleet):
        raise Conflict("fleet_busy", f"The fleet '{fleet.name}' is being tuned. Wait for its end, or cancel it.")


def _replace_members(transaction: sa.Connection, fleet: sa.Row[Any], targets: list[str], view: Snapshot) -> list[str]:
    """Make these the fleet's targets, and return their models' names. Those that leave keep their models."""
    own = members.c.fleet_id == fleet.id
    held: dict[str, str] = dict(transaction.execute(sa.select(*members.c["target", "model"]).where(own)).all())
    leaving = [held.pop(target) for target in held.keys() - set(targets)]
    transaction.execute(members.delete().where(own, members.c.model.in_(leaving)))
    transaction.execute(
        models.update().where(models.c.fleet == fleet.name, models.c.name.in_(leaving)).values(fleet=None)
    )
    return [*held.values(), *add_members(transaction, fleet, [name for name in targets if name not in held], view)]
