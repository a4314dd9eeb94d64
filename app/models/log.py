"""The log of answers: those that callers asked to be recorded, and those that the engine published."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.core.data.arrays import Ints
from app.core.uncertainty.predictions import Predictions
from app.infra.database import Database, now
from app.models.loaded import LoadedVersion
from app.models.tables import prediction_log as log

_NUMBERS = ("value", "lower", "upper", "exceedance")
AT_USUAL_LEVEL = sa.func.coalesce(log.c.level, 0.9) == 0.9
"""Holds for the answers whose interval is the 90% one."""


class PredictionLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        insert = database.insert(log)
        replaced = {column.name: insert.excluded[column.name] for column in log.c if not column.primary_key}
        self._upsert = insert.on_conflict_do_update(index_elements=["model_id", "time"], set_=replaced)

    def add(self, loaded: LoadedVersion, times: Ints, predictions: Predictions, level: float = 0.9) -> None:
        common = {"model_id": loaded.id, "version": loaded.version, "level": level}
        numbers = np.column_stack([getattr(predictions, name) for name in _NUMBERS])
        cells = np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]
        reasons = predictions.described()[0]
        rows = {
            time: common
            | dict(zip(_NUMBERS, cells[row], strict=True))
            | {"time": time, "quality_code": code, "reasons": reasons.get(row, [])}
            for row, (time, code) in enumerate(zip(times.tolist(), predictions.quality.tolist(), strict=True))
        }
        if rows:
            with self._database.writing() as transaction:
                self.put(transaction, rows.values())

    def put(self, transaction: sa.Connection, rows: Iterable[Mapping[str, object]]) -> None:
        """Write rows of the log as part of the caller's transaction."""
        logged = {"logged": now()}
        transaction.execute(self._upsert, [{**row, **logged} for row in rows])

    def newest(
        self, loaded: LoadedVersion, start: int | None, end: int | None, count: int, own: bool
    ) -> list[sa.Row[Any]]:
        """Return the newest logged answers in [start, end), of any version or only this one's `own`."""
        query = log.select().where(log.c.model_id == loaded.id).order_by(log.c.time.desc()).limit(count)
        query = query.where(
            sa.true() if start is None else log.c.time >= start,
            sa.true() if end is None else log.c.time < end,
            log.c.version == loaded.version if own else sa.true(),
        )
        with self._database.reading() as connection:
            return list(connection.execute(query))
