"""The tables of the engine's answers."""

import sqlalchemy as sa

from app.infra.database import UtcDateTime, metadata

# A row is written only when it changes, so idle models cost no writes.
current_answers = sa.Table(
    "current_answers",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    # A hash of `answer`, by which readers tell what they have already.
    sa.Column("digest", sa.String, nullable=False),
    sa.Column("answer", sa.LargeBinary, nullable=False),
)

# One row while an engine is active. It vouches that the answers still hold, but for those that it calls late.
engine_reports = sa.Table(
    "engine_reports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("reported", UtcDateTime, nullable=False),
    sa.Column("late", sa.JSON, nullable=False),
)
