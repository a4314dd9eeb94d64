"""A worker that also takes the jobs of fleets: the search for shared settings, and the batches of members."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import sqlalchemy as sa

from app.core import tasks
from app.core.evaluation.explanations import spaced
from app.core.spec.recipe import Recipe
from app.core.tuning.trial_log import Batch, TrialLog
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Conflict
from app.fleets import batches
from app.fleets.members import cells_of, recipe_of
from app.fleets.tables import UNTRIED, fleets, members
from app.fleets.totals import totals_of
from app.infra import malloc
from app.jobs.queue import Queue
from app.jobs.trial_log import LeaseLost, StoredTrialLog
from app.jobs.versions import NewVersion, Rival, rival_of
from app.jobs.worker import INTERRUPTIONS, Worker, cause_of, end
from app.models.service import purpose_of
from app.models.tables import models

log = logging.getLogger(__name__)

SUSPECT_CRASHES = 2
"""After this many lost workers, one of a job's members is the likely cause, and each is given a job of its own."""

Member = sa.Row[Any]
Share = Callable[[Sequence[Recipe], Snapshot, TrialLog], dict[str, Any] | None]


class BatchLog(StoredTrialLog):
    """The heartbeat and the budget of a fleet's job. It keeps no trials: a job that is cut off starts again."""

    _deadline = float("inf")

    def load_trials(self, search: str) -> list[Batch]:
        return []

    def record(self, search: str, names: list[str], position: int, batch: Batch) -> None:
        pass

    def allow(self, recipes: Sequence[Recipe]) -> None:
        """Start the budgets of these members."""
        self._deadline = time.monotonic() + sum(recipe.budget_seconds for recipe in recipes)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _hold(self, transaction: sa.Connection) -> bool:
        # The fleet before its job, as a request locks them. Workers do not hold each other up by this.
        own = sa.select(fleets.c.id).where(fleets.c.id == self._job.fleet)
        transaction.execute(own.with_for_update(read=True, key_share=True))
        return super()._hold(transaction)


class FleetWorker(Worker):
    """One worker process, for single jobs and those of fleets."""

    _kept: Snapshot | None = None
    """The dataset of the last batch. The next one most likely reads the same, and a wide one is slow to decode."""

    def _pinned(self, job: sa.Row[Any]) -> Snapshot:
        view, self._kept = self._kept, None
        if not (view and job.fleet and (view.id, view.revision) == (job.dataset_id, job.revision)):
            view = super()._pinned(job)
        self._kept = view if job.fleet else None
        return view

    def _rest(self) -> None:
        if self._kept:
            self._kept = None
            malloc.trim_heap()

    def _trial_log(self, job: sa.Row[Any]) -> StoredTrialLog:
        return BatchLog(self._database, job) if job.fleet else super()._trial_log(job)

    def _work_on(self, job: sa.Row[Any], view: Snapshot, trial_log: StoredTrialLog) -> None:
        if not isinstance(trial_log, BatchLog):
            return super()._work_on(job, view, trial_log)
        with self._database.snapshot() as connection:
            fleet = connection.execute(fleets.select().where(fleets.c.id == job.fleet)).first()
            waiting = connection.execute(members.select().where(_waits_for(job)).order_by(members.c.position)).all()
        if fleet is None:
            raise LeaseLost
        if job.recipe["step"] == "share":
            return self._share(job, fleet, waiting, view, trial_log)
        if job.crashes >= SUSPECT_CRASHES and len(waiting) > 1:
            with trial_log.saving() as transaction:
                return self._hand_on(transaction, job, fleet, view, alone=True)
        return self._train(job, fleet, waiting, view, trial_log)

    def _share(
        self, job: sa.Row[Any], fleet: sa.Row[Any], waiting: Sequence[Member], view: Snapshot, trial_log: BatchLog
    ) -> None:
        """Search the shared settings on a sample, find the totals, and queue the batches."""
        steps, targets = tasks.TASKS[fleet.task].fleet, [member.target for member in waiting]
        found: dict[str, Any] = {"shared": None, "notes": [], "totals": {}}
        if job.crashes >= SUSPECT_CRASHES:
            found["notes"].append(
                "The search for shared settings kept losing its worker, so each member is tuned alone."
            )
        elif steps.share and len(targets) >= steps.fewest_members:
            with _caught(job, found["notes"].append, "No shared settings were found, so each member is tuned alone. "):
                found["shared"] = _shared(
                    steps.share, _sample(fleet, targets, view, steps.sample_size), view, trial_log
                )
        with _caught(job, found["notes"].append, "No totals could be looked for. "):
            found["totals"] = totals_of(fleet.request, targets, view)
        with trial_log.saving() as transaction:
            update = fleets.update().where(fleets.c.id == fleet.id).values(found)
            self._hand_on(transaction, job, transaction.execute(update.returning(fleets)).one(), view)

    def _hand_on(
        self, transaction: sa.Connection, job: sa.Row[Any], fleet: sa.Row[Any], view: Snapshot, alone: bool = False
    ) -> None:
        """End a job by queueing its members in batches, or each `alone`."""
        names = _still_waiting(transaction, job)
        cut = [[name] for name in names] if alone else batches.cut(names, fleet)
        batches.enqueue(transaction, Queue(self._database), fleet, "train", cut, view, job.promote)
        end(transaction, job, status="succeeded", progress=1)

    def _train(
        self, job: sa.Row[Any], fleet: sa.Row[Any], waiting: Sequence[Member], view: Snapshot, trial_log: BatchLog
    ) -> None:
        """Train a batch. One transaction ends its job and gives each member its version or its error."""
        results: dict[str, dict[str, Any]] = {}
        recipes: dict[str, Recipe] = {}
        rivals: dict[str, Rival | None] = {}
        made: dict[str, NewVersion] = {}

        def alone(name: str, outcome: str = "failed") -> AbstractContextManager[None]:
            return _caught(job, lambda error: results.update({name: {"outcome": outcome, "error": error}}))

        with self._database.reading() as connection:
            own = sa.select(models.c.name).where(models.c.name.in_([member.model for member in waiting]))
            existing = set(connection.scalars(own))
        for name, target in ((member.model, member.target) for member in waiting):
            with alone(name):
                rivals[name] = rival_of(self._models, name, job.promote) if name in existing else None
                with alone(name, "refused"):
                    recipes[name] = tasks.check(recipe_of(fleet.request, target), view)
        outcomes = (
            _outcomes(fleet, [*recipes.values()], [rivals[name] for name in recipes], view, trial_log)
            if recipes
            else []
        )
        for (name, recipe), outcome in zip(recipes.items(), outcomes, strict=True):
            with alone(name):
                if isinstance(outcome, Exception):
                    raise outcome
                made[name] = NewVersion.of(recipe, outcome, rivals[name])
        cells = {member.model: cells_of(view, member.target) for member in waiting}
        with trial_log.saving() as transaction:
            names = _still_waiting(transaction, job)
            results |= {name: self._add(transaction, job, fleet, name, made[name]) for name in names if name in made}
            if rows := [UNTRIED | results[name] | {"member": name, "cells": cells[name]} for name in names]:
                transaction.execute(
                    members.update().where(_waits_for(job), members.c.model == sa.bindparam("member")), rows
                )
            joined = [name for name in names if results[name]["outcome"] == "succeeded"]
            transaction.execute(models.update().where(models.c.name.in_(joined)).values(fleet=fleet.name))
            end(transaction, job, status="succeeded", progress=1)

    def _add(
        self, transaction: sa.Connection, job: sa.Row[Any], fleet: sa.Row[Any], name: str, new: NewVersion
    ) -> dict[str, Any]:
        """Add a member's version, and return what its row is to say of it."""
        try:
            model = self._models.hold(transaction, name, purpose_of(new.recipe))
            if model.live and model.fleet != fleet.name:
                raise Conflict("name_taken", f"A model named '{name}' was made meanwhile. Delete it, and tune again.")
        except Conflict as conflict:
            return {"outcome": "failed", "error": cause_of(conflict, job)}
        promote = (new.promotion(model, job.promote) or (False,))[0]
        version = new.add(transaction, self._models, model, promote, job, f"fleet-{job.id}-{name}")
        scores = {"verdict": new.report["verdict"], "rmse": new.report["scores"]["rmse"]}
        return {"outcome": "succeeded", "version": version, "promoted": promote, **scores}


def _waits_for(job: sa.Row[Any]) -> sa.ColumnElement[bool]:
    return sa.and_(members.c.fleet_id == job.fleet, members.c.job == job.id, members.c.outcome.is_(None))


def _still_waiting(transaction: sa.Connection, job: sa.Row[Any]) -> Sequence[str]:
    """Lock a job's members and return their models' names, less any that were deleted meanwhile."""
    query = sa.select(members.c.model).where(_waits_for(job)).order_by(members.c.position)
    return transaction.scalars(query.with_for_update()).all()


@contextmanager
def _caught(job: sa.Row[Any], tell: Callable[[str], object], prefix: str = "") -> Iterator[None]:
    """Pass the cause of a fault in the block to `tell`, and go on with the job."""
    try:
        yield
    except INTERRUPTIONS:
        raise
    except Exception as fault:
        tell(prefix + cause_of(fault, job))


def _shared(share: Share, sample: list[Recipe], view: Snapshot, trial_log: BatchLog) -> dict[str, Any] | None:
    """Search a sample. If that fails, try its halves, so that one bad member does not end the sharing."""
    try:
        trial_log.allow(sample)
        return share(sample, view, trial_log) if sample else None
    except INTERRUPTIONS:
        raise
    except Exception:
        if not (half := len(sample) // 2):
            raise
    try:
        return _shared(share, sample[half:], view, trial_log)
    except INTERRUPTIONS:
        raise
    except Exception:
        return _shared(share, sample[:half], view, trial_log)


def _sample(fleet: sa.Row[Any], targets: Sequence[str], view: Snapshot, size: int) -> list[Recipe]:
    """Return the checked recipes of up to `size` members, spread over the fleet. Others stand in for refused ones."""
    sample: list[Recipe] = []
    for place in dict.fromkeys([*spaced(len(targets), size).tolist(), *range(len(targets))]):
        try:
            sample.append(tasks.check(recipe_of(fleet.request, targets[place]), view))
        except INTERRUPTIONS:
            raise
        except Exception:
            continue  # Its batch will say why.
        if len(sample) == size:
            break
    return sample


def _outcomes(
    fleet: sa.Row[Any], recipes: list[Recipe], rivals: list[Rival | None], view: Snapshot, trial_log: BatchLog
) -> Sequence[tasks.Tuned[Any] | Exception]:
    """Train members together if they can be. If that fails as a whole, each is tried by itself."""
    train, live = tasks.TASKS[fleet.task].fleet.train, [rival and rival.model for rival in rivals]
    trial_log.allow(recipes)
    try:
        if train and fleet.shared is not None:
            return train(fleet.shared, recipes, view, trial_log, live)
        return [tasks.tune(recipe, view, trial_log, own) for recipe, own in zip(recipes, live, strict=True)]
    except INTERRUPTIONS:
        raise
    except Exception as fault:
        if len(recipes) == 1:
            return [fault]
        log.warning("A batch of the fleet '%s' failed with %r, so its members are tried one by one", fleet.name, fault)
    alone = zip(recipes, rivals, strict=True)
    return [_outcomes(fleet, [recipe], [rival], view, trial_log)[0] for recipe, rival in alone]
