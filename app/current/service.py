"""The stored answers as one API process knows them. It reads only those that have changed, and keeps the last."""

import threading
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import orjson
import sqlalchemy as sa

from app.core.data.frame import SECOND
from app.current.gauges import Lines, lines_of
from app.current.stored import StoredAnswer, no_number
from app.current.tables import current_answers, engine_reports
from app.infra.database import Database, now
from app.models.answers import JSON_OPTIONS
from app.models.loaded import clock
from app.models.tables import models, versions
from app.web.paging import Paging

OUTAGE = (sa.exc.OperationalError, sa.exc.TimeoutError)
UNATTENDED = timedelta(seconds=10)
"""After this long with no report, no engine is running."""

_LIVE = sa.and_(versions.c.model_id == models.c.id, versions.c.version == models.c.live)
_DIGESTS = sa.select(models.c.id, models.c.live, models.c.fleet, current_answers.c.digest).outerjoin(current_answers)
_ANSWERS = sa.select(models, versions.c.dataset, current_answers.c.digest, current_answers.c.answer)
_ANSWERS = _ANSWERS.join_from(models, versions, _LIVE).outerjoin(current_answers)
_SHOWN = ("version", "dataset", "unit", "limit", "lower_limit", "peak_exceedance", "permits", "error")
_AT_ONCE = 500
_NO_DATABASE = "The database cannot be reached, so this answer may be out of date."
_NO_ENGINE = "No engine is running, so this answer may be out of date. Start `softgauge serve` or `softgauge engine`."
_LATE = "The engine has not yet caught up with this model, so this answer may be out of date."


@dataclass(frozen=True, eq=False)
class KnownAnswer:
    """One model's answer, with the forms in which it is given."""

    key: tuple[Any, ...]
    """Its row of `_DIGESTS`."""
    name: str
    task: str
    target: str
    fleet: str | None
    live: int
    stored: StoredAnswer
    doubt: str | None = None
    """Why it is not known to hold still."""

    @cached_property
    def answer(self) -> StoredAnswer:
        return self.stored.outdated(self.doubt) if self.doubt else self.stored

    @cached_property
    def item(self) -> dict[str, Any]:
        """A `CurrentAnswer`, but for its age."""
        answer = self.answer
        return (
            {"model": self.name, "task": self.task, "target": self.target, "fleet": self.fleet}
            | {name: getattr(answer, name) for name in _SHOWN}
            | {"predictions": [answer.prediction] if answer.prediction else []}
            | {"drifted": answer.health["drifted"] if answer.health else None}
        )

    @cached_property
    def lines(self) -> Lines:
        return lines_of(self.name, self.answer)


class CurrentAnswers:
    """Any thread may use it. Call `refresh` every few seconds, so that it has recent answers when an outage begins."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._known: dict[str, KnownAnswer] = {}
        self._report: sa.Row[Any] | None = None
        self.database_up = True

    def refresh(self) -> None:
        try:
            self._catch_up()
        except OUTAGE:
            self.database_up = False

    def read(self) -> tuple[list[KnownAnswer], bool]:
        """Return the answers by model name, and whether an engine keeps them up. In an outage it does not wait."""
        if self.database_up:
            self.refresh()
        with self._lock:
            report = self._report if self._report and abs(now() - self._report.reported) < UNATTENDED else None
            everywhere = _NO_DATABASE if not self.database_up else None if report else _NO_ENGINE
            late = set(report.late if report else ())
            for model_id, known in self._known.items():
                is_late = model_id in late or known.stored.version != known.live
                if (doubt := everywhere or (_LATE if is_late else None)) != known.doubt:
                    self._known[model_id] = replace(known, doubt=doubt)
            return sorted(self._known.values(), key=lambda known: known.name), everywhere is None

    def page(self, paging: Paging, fleet: str | None, tables: bool) -> bytes:
        """Return a `CurrentPage` as JSON. It is written by hand, for speed."""
        found, running = self.read()
        found = [each for each in found if (tables or each.task != "table") and fleet in (None, each.fleet)]
        stop, time = paging.offset + paging.limit, clock()
        items = [
            each.item | {"age_seconds": None if each.answer.newest is None else (time - each.answer.newest) / SECOND}
            for each in found[paging.offset : stop]
        ]
        page = {"items": items, "next": stop if stop < len(found) else None, "total": len(found)}
        return orjson.dumps(page | {"time": now(), "engine_running": running}, option=JSON_OPTIONS)

    def _catch_up(self) -> None:
        earlier, known, changed = self._known, {}, []
        with self._database.snapshot() as connection:
            report = connection.execute(engine_reports.select()).first()
            for key in connection.execute(_DIGESTS):
                if (same := earlier.get(key[0])) and same.key == key:
                    known[key[0]] = same
                else:
                    changed.append(key[0])
            for first in range(0, len(changed), _AT_ONCE):
                rows = connection.execute(_ANSWERS.where(models.c.id.in_(changed[first : first + _AT_ONCE])))
                known |= {row.id: _known(row) for row in rows}
        with self._lock:
            self._known, self._report, self.database_up = known, report, True


def _known(row: sa.Row[Any]) -> KnownAnswer:
    detail = "The engine has not evaluated this model yet."
    limits = {name: row.settings.get(name) for name in ("limit", "lower_limit")}
    prediction = None if row.task == "table" else no_number(detail)
    error = {"code": "not_evaluated", "detail": detail}
    stored = StoredAnswer(row.live, row.dataset, prediction=prediction, error=error, **limits)
    stored = stored if row.answer is None else StoredAnswer.decoded(row.answer)
    return KnownAnswer(
        (row.id, row.live, row.fleet, row.digest), row.name, row.task, row.target, row.fleet, row.live, stored
    )
