"""Corrections with their old values, and the exceedance of logged answers."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("prediction_log", sa.Column("exceedance", sa.Double))
    op.create_table(
        "dataset_corrections",
        sa.Column("dataset_id", sa.Integer, primary_key=True),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("column_name", sa.Text, primary_key=True),
        sa.Column("action", sa.String, primary_key=True),
        sa.Column("changed", sa.DateTime, nullable=False),
        sa.Column("who", sa.String, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("zone", sa.String),
        sa.Column("first", sa.BigInteger, nullable=False),
        sa.Column("last", sa.BigInteger, nullable=False),
        sa.Column("unlisted", sa.BigInteger, nullable=False),
        sa.Column("cells", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="fk_dataset_corrections_dataset_id", ondelete="CASCADE"
        ),
    )
