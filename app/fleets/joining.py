"""Keep fleets up with their datasets: new columns join, and members that had too little data are tried again."""

import logging
import statistics
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from app.core import tasks
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import NotFound
from app.fleets import batches
from app.fleets.members import cells_of, recipe_of, targets_of
from app.fleets.schemas import MAX_MEMBERS
from app.fleets.service import add_members, is_busy
from app.fleets.tables import fleets, members
from app.fleets.totals import totals_of
from app.infra.database import Database
from app.jobs.queue import Queue
from app.models.tables import models

log = logging.getLogger(__name__)

MOST_CHECKS = 50
"""How many refused members of a fleet one sweep checks again."""

_CHANGED_BY_HAND = (
    sa.select(members.c.model)
    .join_from(members, models, models.c.name == members.c.model)
    .where(members.c.fleet_id == sa.bindparam("fleet"))
    .where(
        models.c.latest.is_distinct_from(members.c.version)
        | (members.c.promoted & (models.c.live != members.c.version))
    )
)
"""The members whose model is no longer as the fleet left it. Growth does not replace what a person chose."""


class Joiner:
    """Queues the members that a dataset's new rows call for. Several may run at once, on any hosts."""

    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database, self._datasets, self._queue = database, datasets, Queue(database)
        self._checked: dict[tuple[str, str], tuple[int, int]] = {}
        """By fleet and model, the dataset and the revision at which a refused member was last checked."""

    def sweep(self) -> None:
        with self._database.reading() as connection:
            found = connection.execute(fleets.select().where(~fleets.c.cancelled)).all()
            idle = [fleet for fleet in found if not is_busy(connection, fleet)]
        for fleet in idle:
            with suppress(NotFound):  # Its dataset may be uploaded again.
                self._catch_up(fleet, self._datasets.view(fleet.dataset))

    def _catch_up(self, fleet: sa.Row[Any], view: Snapshot) -> None:
        own = members.select().where(members.c.fleet_id == fleet.id).order_by(members.c.position)
        with self._database.reading() as connection:
            held = connection.execute(own).all()
            changed = set(connection.scalars(_CHANGED_BY_HAND, {"fleet": fleet.id}))
        targets = dict.fromkeys(member.target for member in held)
        new = [target for target in targets_of(fleet.request, view) if target not in targets][: MAX_MEMBERS - len(held)]
        due = [*(name for name in _grown(held, view) if name not in changed), *self._now_accepted(fleet, held, view)]
        if not new and not due:
            return
        totals = totals_of(fleet.request, [*targets, *new], view)
        with self._database.writing() as transaction:
            latest = transaction.execute(fleets.select().where(fleets.c.id == fleet.id).with_for_update()).first()
            if latest != fleet or transaction.execute(own.with_for_update()).all() != held:
                return  # A request or another sweep came first.
            names = [*due, *add_members(transaction, fleet, new, view)]
            # A version from half the history seldom has test rows enough to be beaten on.
            promote = "never" if fleet.request["promote"] == "never" else "always"
            batches.enqueue(transaction, self._queue, fleet, "train", batches.cut(names, fleet), view, promote)
            transaction.execute(fleets.update().where(fleets.c.id == fleet.id).values(totals=totals))
        log.info("The fleet '%s' has %d new members, and tunes %d again", fleet.name, len(new), len(due))

    def _now_accepted(self, fleet: sa.Row[Any], held: Sequence[sa.Row[Any]], view: Snapshot) -> list[str]:
        """Return the refused members that now pass the checks. Those that were checked longest ago come first."""

        def checked(member: sa.Row[Any]) -> tuple[int, int]:
            return self._checked.get((fleet.id, member.model), (0, 0))

        now, accepted = (view.id, view.revision), []
        refused = sorted((one for one in held if one.outcome == "refused" and checked(one) != now), key=checked)
        for member in refused[:MOST_CHECKS]:
            self._checked[fleet.id, member.model] = now
            with suppress(Exception):  # Its error still says why it was refused.
                tasks.check(recipe_of(fleet.request, member.target), view)
                accepted.append(member.model)
        return accepted


def _grown(held: Sequence[sa.Row[Any]], view: Snapshot) -> list[str]:
    """Return the members whose history has doubled since they failed, or were tuned on far less than the others."""
    usual = statistics.median([member.cells for member in held if member.outcome == "succeeded"] or [0])
    return [
        member.model
        for member in held
        if (member.outcome == "failed" or (member.outcome == "succeeded" and member.cells < usual / 2))
        and cells_of(view, member.target) >= max(1, 2 * member.cells)
    ]
