"""Alerts, events, channels and deliveries, and the answers that the engine stores."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("model_id", sa.String, index=True),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("silenced_until", sa.DateTime),
        sa.Column("status", sa.JSON, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("turn", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("name", name="uq_alerts_name"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_alerts_model_id", ondelete="SET NULL"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("recorded", sa.DateTime, nullable=False, index=True),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("alert", sa.String, nullable=False, index=True),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("open", sa.Boolean, nullable=False, index=True),
        sa.Column("silenced", sa.Boolean, nullable=False),
        sa.Column("acknowledged", sa.JSON),
        sa.Column("message", sa.JSON, nullable=False),
        sa.Index("ix_events_model_time", "model", "time"),
    )
    op.create_table(
        "channels",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("address", sa.String, nullable=False),
        sa.Column("url", sa.LargeBinary, nullable=False),
        sa.Column("secret", sa.LargeBinary),
        sa.Column("delivered", sa.DateTime),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.UniqueConstraint("name", name="uq_channels_name"),
    )
    op.create_table(
        "deliveries",
        sa.Column("event_id", sa.String, primary_key=True),
        sa.Column("channel_id", sa.String, primary_key=True),
        sa.Column("queued", sa.DateTime, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name="fk_deliveries_event_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["channel_id"], ["channels.id"], name="fk_deliveries_channel_id", ondelete="CASCADE"),
        sa.Index("ix_deliveries_state_channel_id", "state", "channel_id"),
    )
    op.create_table(
        "current_answers",
        sa.Column("model_id", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("answer", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_current_answers_model_id", ondelete="CASCADE"),
    )
    op.create_table(
        "engine_reports",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("reported", sa.DateTime, nullable=False),
        sa.Column("late", sa.JSON, nullable=False),
    )
