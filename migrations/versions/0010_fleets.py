"""Fleets and their members, and a job's own copy of its scores."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("models", sa.Column("fleet", sa.String))
    op.add_column("jobs", sa.Column("result", sa.JSON))
    op.add_column("jobs", sa.Column("fleet", sa.String))
    op.add_column("jobs", sa.Column("priority", sa.Integer))
    op.create_index("ix_jobs_fleet", "jobs", ["fleet"])
    op.execute("UPDATE jobs SET result = (SELECT report FROM versions WHERE versions.job = jobs.id)")
    op.create_table(
        "fleets",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("dataset", sa.String, nullable=False),
        sa.Column("task", sa.String, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("shared", sa.JSON),
        sa.Column("totals", sa.JSON, nullable=False),
        sa.Column("notes", sa.JSON, nullable=False),
        sa.Column("cancelled", sa.Boolean, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("submitted", sa.DateTime, nullable=False),
        sa.UniqueConstraint("name", name="uq_fleets_name"),
    )
    op.create_table(
        "fleet_members",
        sa.Column("fleet_id", sa.String, nullable=False),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("target", sa.JSON, nullable=False),
        sa.Column("job", sa.String, nullable=False),
        sa.Column("outcome", sa.String),
        sa.Column("error", sa.String),
        sa.Column("cells", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Integer),
        sa.Column("promoted", sa.Boolean),
        sa.Column("verdict", sa.String),
        sa.Column("rmse", sa.Double),
        sa.PrimaryKeyConstraint("fleet_id", "model", name="pk_fleet_members"),
        sa.ForeignKeyConstraint(["fleet_id"], ["fleets.id"], name="fk_fleet_members_fleet_id", ondelete="CASCADE"),
    )
    op.create_index("ix_fleet_members_model", "fleet_members", ["model"])
    op.create_index("ix_fleet_members_job", "fleet_members", ["job"])
