"""The totals of a dataset's summary, so that a restart does not read all its rows again."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "dataset_totals",
        sa.Column("dataset_id", sa.Integer, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="fk_dataset_totals_dataset_id", ondelete="CASCADE"
        ),
    )
