import sqlalchemy as sa

from app.infra.database import UtcDateTime, metadata

models = sa.Table(
    "models",
    metadata,
    # A name can be deleted and taken again; an id cannot, so caches go by it.
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("target", sa.JSON, nullable=False),  # Any text, which Postgres's strings do not hold.
    sa.Column("task", sa.String, nullable=False),
    sa.Column("live", sa.Integer, nullable=False),
    sa.Column("latest", sa.Integer, nullable=False),
    sa.Column("created", UtcDateTime, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False, server_default="{}"),
    sa.Column("retrained", UtcDateTime),
    sa.Column("fleet", sa.String),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("job", sa.String, nullable=False, unique=True),
    sa.Column("dataset", sa.String, nullable=False),
    sa.Column("dataset_id", sa.Integer, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("recipe", sa.JSON, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
    sa.Column("created", UtcDateTime, nullable=False),
    # Last, so that SQLite reads the other columns without paging through it.
    sa.Column("fitted", sa.LargeBinary, nullable=False),
)

# One row: the private key with which this installation signs the versions that it exports.
signer = sa.Table(
    "signer",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("secret", sa.LargeBinary, nullable=False),
)

# Times are microseconds, as in datasets. An answer that is recorded again replaces the earlier one.
prediction_log = sa.Table(
    "prediction_log",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("time", sa.BigInteger, primary_key=True),
    sa.Column("logged", UtcDateTime, nullable=False, index=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("value", sa.Double),
    sa.Column("lower", sa.Double),
    sa.Column("upper", sa.Double),
    sa.Column("quality_code", sa.SmallInteger, nullable=False),
    sa.Column("reasons", sa.JSON, nullable=False),
    sa.Column("exceedance", sa.Double),
    sa.Column("level", sa.Double),  # Of the interval. Null stands for 0.9.
)
