"""The tables of jobs and their trials."""

import sqlalchemy as sa

from app.infra.database import UtcDateTime, metadata

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("model", sa.String, nullable=False, index=True),
    sa.Column("dataset", sa.String, nullable=False),
    sa.Column("dataset_id", sa.Integer, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("recipe", sa.JSON, nullable=False),
    sa.Column("promote", sa.String, nullable=False),
    sa.Column("status", sa.String, nullable=False, index=True),
    # Only the newest attempt may write, so a worker that was given up for dead can do no harm.
    sa.Column("attempt", sa.Integer, nullable=False, default=1),
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
    sa.Column("host", sa.String),
    # A count, not a time: the clocks of the hosts need not agree.
    sa.Column("heartbeat", sa.BigInteger, nullable=False, default=0),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    sa.Column("stage", sa.String),
    sa.Column("evaluations", sa.BigInteger, nullable=False, default=0),
    sa.Column("seconds", sa.Double, nullable=False, default=0),
    sa.Column("version", sa.Integer),
    sa.Column("promoted", sa.Boolean),
    sa.Column("notes", sa.JSON, nullable=False, default=[]),
    sa.Column("error", sa.String),
    sa.Column("created", UtcDateTime, nullable=False, index=True),
    sa.Column("finished", UtcDateTime),
    # Its version may be deleted, and the number given to another.
    sa.Column("result", sa.JSON(none_as_null=True)),
    # The id of the fleet that it is a batch of. The API shows only jobs with none, and those are taken first.
    sa.Column("fleet", sa.String, index=True),
    sa.Column("priority", sa.Integer),
)

# A row holds a run of consecutive batches of one search.
trials = sa.Table(
    "trials",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("stop", sa.BigInteger, nullable=False),
    sa.Column("search", sa.String, nullable=False),
    sa.Column("names", sa.JSON, nullable=False),
    sa.Column("first_batch", sa.Integer, nullable=False),
    sa.Column("best_before", sa.Double),
    sa.Column("arrays", sa.LargeBinary, nullable=False),
)

UNFINISHED = ("queued", "running")
SINGLE = jobs.c.fleet.is_(None)


def current(job_id: str, attempt: int) -> sa.ColumnElement[bool]:
    """Return a condition that matches the job only while this attempt is the one that counts."""
    return sa.and_(jobs.c.id == job_id, jobs.c.attempt == attempt, jobs.c.status.in_(UNFINISHED))
