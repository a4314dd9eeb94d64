"""The tables of datasets. Only `datasets` and `totals` are updated. A lock on the first one's row orders revisions."""

import sqlalchemy as sa

from app.infra.database import UtcDateTime, metadata


def _owner() -> sa.Column[int]:
    return sa.Column("dataset_id", sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)


datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.String(64), nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("last_row", sa.BigInteger, nullable=False),
    # The revisions of the newest schema and withdrawal, so that a reader need not ask for them.
    sa.Column("defined_at", sa.BigInteger, nullable=False),
    sa.Column("withdrawn_at", sa.BigInteger, nullable=False),
    sa.Column("reading", sa.Text, nullable=False),
    sa.Column("newest", sa.LargeBinary),
    *(
        sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        for name in ("last_segment", "tail_commits", "tail_cells")
    ),
    sqlite_autoincrement=True,  # Ids are never reused.
)

schemas = sa.Table(
    "dataset_definitions",
    metadata,
    _owner(),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

segments = sa.Table(
    "dataset_segments",
    metadata,
    _owner(),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("is_full", sa.Boolean, nullable=False),
    sa.Column("entry", sa.Text, nullable=False),
    # Last, so that SQLite reads the catalogue without paging through it.
    sa.Column("data", sa.LargeBinary, nullable=False),
)

tail = sa.Table(
    "dataset_tail",
    metadata,
    _owner(),
    sa.Column("last_row", sa.BigInteger, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

withdrawals = sa.Table(
    "dataset_withdrawals",
    metadata,
    _owner(),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# What one revision did to the cells of one column. Positions are those of `raw_rows`.
corrections = sa.Table(
    "dataset_corrections",
    metadata,
    _owner(),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("column_name", sa.Text, primary_key=True),
    sa.Column("action", sa.String, primary_key=True),
    sa.Column("changed", UtcDateTime, nullable=False),
    sa.Column("who", sa.String, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("zone", sa.String),
    sa.Column("first", sa.BigInteger, nullable=False),
    sa.Column("last", sa.BigInteger, nullable=False),
    sa.Column("unlisted", sa.BigInteger, nullable=False),
    sa.Column("cells", sa.Text, nullable=False),
)

totals = sa.Table("dataset_totals", metadata, _owner(), sa.Column("body", sa.Text, nullable=False))

receipts = sa.Table(
    "dataset_receipts",
    metadata,
    _owner(),
    sa.Column("idempotency_key", sa.String(255), primary_key=True),
    sa.Column("digest", sa.String(64), nullable=False),
    sa.Column("received", sa.BigInteger, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index(None, "dataset_id", "received"),
)
