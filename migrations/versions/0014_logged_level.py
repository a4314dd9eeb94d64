"""The level of a logged answer's interval."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("prediction_log", sa.Column("level", sa.Double))
