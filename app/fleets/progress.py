"""A fleet as the API shows it. Its status is never stored: it follows from those of its members and their jobs."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from app.core.spec.recipe import SharedRecipe
from app.fleets.schemas import Fleet, FleetMember, FleetSummary, MemberCounts
from app.fleets.tables import members
from app.jobs.tables import UNFINISHED, jobs
from app.models.tables import models

SHARING = 0.1
"""The part of the progress that the search for shared settings stands for."""

_STATUS_OF_OUTCOME = {"succeeded": "succeeded", "refused": "failed", "failed": "failed", "deleted": "cancelled"}
_OF_FLEET = members.c.fleet_id == sa.bindparam("fleet")
_JOBS = sa.select(*jobs.c["id", "status", "progress", "recipe", "seconds", "finished"]).where(
    jobs.c.fleet == sa.bindparam("fleet")
)
_GROUPS = (
    sa.select(members.c.job, members.c.outcome, sa.func.count()).where(_OF_FLEET).group_by(*members.c["job", "outcome"])
)
_MEMBERS = (
    sa.select(members, jobs.c.status, jobs.c.error.label("job_error"), models.c.id.label("model_id"))
    .join_from(members, jobs, jobs.c.id == members.c.job)
    .outerjoin(models, sa.and_(models.c.name == members.c.model, models.c.fleet.is_not(None)))
    .where(_OF_FLEET)
    .order_by(members.c.position)
)


def members_of(connection: sa.Connection, fleet: sa.Row[Any]) -> list[FleetMember]:
    """Return a fleet's members, in the order in which they joined."""
    return [
        FleetMember(
            target=row.target,
            model=row.model if row.model_id else None,
            status=_STATUS_OF_OUTCOME.get(row.outcome, row.status),
            error=row.error if row.outcome else row.job_error,
            version=row.version,
            promoted=row.promoted,
            verdict=row.verdict,
            rmse=row.rmse,
        )
        for row in connection.execute(_MEMBERS, {"fleet": fleet.id})
    ]


def summary_of(connection: sa.Connection, fleet: sa.Row[Any]) -> FleetSummary:
    """Return a fleet's status and progress. The connection must see one moment."""
    own = {job.id: job for job in connection.execute(_JOBS, {"fleet": fleet.id})}
    counts, done = Counter[str](), 0.0
    for job_id, outcome, count in connection.execute(_GROUPS, {"fleet": fleet.id}):
        counts[status := _STATUS_OF_OUTCOME.get(outcome) or own[job_id].status] += count
        done += count * (own[job_id].progress if status in UNFINISHED else status != "cancelled")
    unfinished = [job for job in own.values() if job.status in UNFINISHED]
    sharing, share, error = any(job.recipe["step"] == "share" for job in unfinished), done / counts.total(), None
    if unfinished:
        status = "queued" if all(job.status == "queued" for job in own.values()) else "running"
        progress = SHARING * share if sharing else SHARING + (1 - SHARING) * share
    elif fleet.cancelled:
        status, progress = "cancelled", share
    else:
        status, progress = "succeeded" if counts["succeeded"] else "failed", 1
    if status == "failed":
        first = members_of(connection, fleet)[0]
        error = f"No member succeeded. For {first.target!r}: {first.error}"
    return FleetSummary(
        **{name: getattr(fleet, name) for name in ("name", "dataset", "task", "notes", "created", "submitted")},
        targets=fleet.request["targets"],
        status=status,
        progress=progress,
        stage=None if status != "running" else "searching shared settings" if sharing else "training the members",
        counts=MemberCounts(total=counts.total(), **counts),
        seconds=sum(job.seconds for job in own.values()),
        error=error,
        finished=None if unfinished else max(job.finished for job in own.values()),
    )


def described(connection: sa.Connection, fleet: sa.Row[Any], with_members: bool) -> Fleet:
    """Return all that is shown of a fleet. The connection must see one moment."""
    asked = {name: fleet.request[name] for name in SharedRecipe.model_fields.keys() & fleet.request}
    return Fleet(
        **dict(summary_of(connection, fleet)),
        promote=fleet.request["promote"],
        recipe=SharedRecipe.model_validate(asked).resolved(),
        totals=fleet.totals,
        members=members_of(connection, fleet) if with_members else [],
    )
