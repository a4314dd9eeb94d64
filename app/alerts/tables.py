"""The tables of alerts, events, channels and deliveries."""

import sqlalchemy as sa

from app.infra.database import UtcDateTime, metadata

alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    # Null once the model is deleted. The alert is then hidden, until its channels have been told.
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="SET NULL"), index=True),
    sa.Column("created", UtcDateTime, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("silenced_until", UtcDateTime),
    sa.Column("status", sa.JSON, nullable=False),
    # They count the changes by users and by the engine. A status is stored only if neither has moved meanwhile.
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("turn", sa.BigInteger, nullable=False),
)

# Names and no foreign keys: an event outlives its alert and its model.
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("recorded", UtcDateTime, nullable=False, index=True),
    sa.Column("time", UtcDateTime, nullable=False),
    sa.Column("alert", sa.String, nullable=False, index=True),
    sa.Column("model", sa.String, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("open", sa.Boolean, nullable=False, index=True),
    sa.Column("silenced", sa.Boolean, nullable=False),
    sa.Column("acknowledged", sa.JSON(none_as_null=True)),
    sa.Column("message", sa.JSON, nullable=False),
    sa.Index(None, "model", "time"),
)

channels = sa.Table(
    "channels",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("created", UtcDateTime, nullable=False),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("address", sa.String, nullable=False),
    # Both are encrypted.
    sa.Column("url", sa.LargeBinary, nullable=False),
    sa.Column("secret", sa.LargeBinary),
    sa.Column("delivered", UtcDateTime),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
)

# The outbox. A row is written in the transaction of its event, and a backup has it, unlike DBOS's own tables.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("event_id", sa.ForeignKey("events.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("channel_id", sa.ForeignKey("channels.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("queued", UtcDateTime, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.Index(None, "state", "channel_id"),
)
