"""The tables of fleets and their members. A fleet's batches are rows of `jobs`."""

import sqlalchemy as sa

from app.infra.database import UtcDateTime, metadata

fleets = sa.Table(
    "fleets",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("dataset", sa.String, nullable=False),
    sa.Column("task", sa.String, nullable=False),
    # Only the fields that were given, since those alone override a preset.
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("shared", sa.JSON(none_as_null=True)),
    sa.Column("totals", sa.JSON, nullable=False),
    sa.Column("notes", sa.JSON, nullable=False),
    sa.Column("cancelled", sa.Boolean, nullable=False),
    sa.Column("created", UtcDateTime, nullable=False),
    sa.Column("submitted", UtcDateTime, nullable=False),
)

members = sa.Table(
    "fleet_members",
    metadata,
    sa.Column("fleet_id", sa.ForeignKey("fleets.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("model", sa.String, primary_key=True, index=True),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("target", sa.JSON, nullable=False),  # Any text, which Postgres's strings do not hold.
    sa.Column("job", sa.String, nullable=False, index=True),
    # `succeeded`, `refused` by the checks, `failed` in tuning, or `deleted`. Until then it has the status of its job.
    sa.Column("outcome", sa.String),
    sa.Column("error", sa.String),
    # How many values its target had when it was last tried.
    sa.Column("cells", sa.BigInteger, nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("promoted", sa.Boolean),
    sa.Column("verdict", sa.String),
    sa.Column("rmse", sa.Double),
)

UNTRIED = dict.fromkeys(("outcome", "error", "version", "promoted", "verdict", "rmse"))
"""The values of a member that waits for its batch."""
