"""A model's answer in the form in which the engine stores it, and the writing of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import orjson
import sqlalchemy as sa

from app.core.data.frame import BAD, GOOD, UNCERTAIN
from app.current.tables import current_answers, engine_reports
from app.infra.database import Database, now
from app.models.answers import JSON_OPTIONS
from app.models.tables import models


@dataclass(frozen=True)
class StoredAnswer:
    """The result of one evaluation. Times are in microseconds."""

    version: int
    dataset: str
    unit: str | None = None
    limit: float | None = None
    lower_limit: float | None = None
    prediction: dict[str, Any] | None = None
    """As the API gives one."""
    time: int | None = None
    """What the prediction is for."""
    newest: int | None = None
    """The time of the newest data that it rests on."""
    peak_exceedance: float | None = None
    health: dict[str, Any] | None = None
    error: dict[str, str] | None = None
    permits: dict[str, float | None] = field(default_factory=dict)
    """Each permit's exceedance."""

    @classmethod
    def decoded(cls, data: bytes) -> "StoredAnswer":
        """Read a stored answer. Another release may have written it, with other fields."""
        return cls(**{name: value for name, value in orjson.loads(data).items() if name in cls.__dataclass_fields__})

    @cached_property
    def encoded(self) -> bytes:
        return orjson.dumps({name: getattr(self, name) for name in self.__dataclass_fields__}, option=JSON_OPTIONS)

    def outdated(self, why: str) -> "StoredAnswer":
        """Return this answer as one that nobody keeps up. Its numbers stay, as they do in any stale answer."""
        if self.prediction is None or self.error:
            return self
        lowered = {"quality": "uncertain", "quality_code": UNCERTAIN} if self.prediction["quality_code"] == GOOD else {}
        reasons = [{"code": "stale", "detail": why}, *self.prediction["reasons"]]
        return replace(self, prediction=self.prediction | lowered | {"reasons": reasons})


def no_number(detail: str) -> dict[str, Any]:
    """Return the prediction of a model that could not be asked."""
    blank = dict.fromkeys(("time", "value", "lower", "upper", "exceedance"))
    reasons = [{"code": "missing", "detail": detail}]
    return blank | {"quality": "bad", "quality_code": BAD, "reasons": reasons, "remarks": []}


class AnswerWriter:
    """Writes in the engine's fenced transactions."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._answers, self._report = _upsert(database, current_answers), _upsert(database, engine_reports)

    def put(self, transaction: sa.Connection, answers: Mapping[str, StoredAnswer]) -> None:
        """Store answers by model id, and hold those models until the commit. Each must still exist."""
        rows = [
            {
                "model_id": model_id,
                "digest": blake2b(answer.encoded, digest_size=8).hexdigest(),
                "answer": answer.encoded,
            }
            for model_id, answer in answers.items()
        ]
        if rows:
            transaction.execute(self._answers, rows)

    def report(self, transaction: sa.Connection, late: Collection[str]) -> None:
        """Vouch for the stored answers, except those of the model ids in `late`."""
        transaction.execute(self._report, {"id": 1, "reported": now(), "late": sorted(late)})

    def model_ids(self) -> set[str]:
        """Return the ids of the models that have a stored answer."""
        with self._database.reading() as connection:
            return set(connection.scalars(sa.select(current_answers.c.model_id)))


def hold_models(transaction: sa.Connection, model_ids: Collection[str]) -> set[str]:
    """Return which of these models still exist, and keep them from being deleted until the commit."""
    query = sa.select(models.c.id).where(models.c.id.in_(model_ids)).with_for_update(read=True, key_share=True)
    return set(transaction.scalars(query))


def _upsert(database: Database, table: sa.Table) -> Any:
    insert = database.insert(table)
    replaced = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=replaced)
