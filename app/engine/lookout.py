"""Notice what has changed, by a few small queries, so that models which are idle cost nothing."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from app.alerts.service import Alerts
from app.datasets.storage.tables import datasets
from app.infra.database import Database, RawStatement
from app.jobs.tables import UNFINISHED, jobs
from app.models.cache import ModelCache
from app.models.loaded import LoadedVersion
from app.models.schemas import ModelSettings

REVISIONS_SECONDS = 0.1
"""How often the datasets' revisions are read, unless a plant waits for answers."""

_REVISIONS = RawStatement(sa.select(datasets.c.name, datasets.c.id, datasets.c.revision))
_TUNING = sa.select(sa.exists().where(jobs.c.status.in_(UNFINISHED)))


@dataclass(frozen=True)
class WatchedModel:
    """A live model, and all that its evaluation depends on besides data and time."""

    loaded: LoadedVersion
    settings: ModelSettings
    alerts: list[tuple[str, int]]
    """The id and the revision of each."""
    written: bool
    """A connector writes its answers to the plant."""

    @property
    def watched(self) -> bool:
        return self.written or bool(self.alerts)


@dataclass
class Lookout:
    """Its attributes are replaced only when they change, and never altered. So any thread can tell news by identity."""

    _database: Database
    _models: ModelCache
    _alerts: Alerts
    wanted: Mapping[str, WatchedModel] = field(default_factory=dict)
    """By model id."""
    revisions: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """By dataset name, its id and its revision."""
    tuning: bool = False
    """Jobs are under way."""
    _hurried: bool = False
    _looked: float = 0.0

    def look_at_models(self, written: set[str]) -> None:
        """Catch up with the models and their alerts. `written` has the names of those that connectors write."""
        self._models.refresh()
        alerts, wanted = self._alerts.revisions(), {}
        if None in alerts:
            self._alerts.delete_orphans()
        for loaded in self._models.live:
            parts, same = (loaded, loaded.settings, alerts.get(loaded.id, []), loaded.name in written), None
            if (earlier := self.wanted.get(loaded.id)) and parts == tuple(vars(earlier).values()):
                same = earlier
            wanted[loaded.id] = same or WatchedModel(*parts)
        if wanted != self.wanted:
            self.wanted = wanted
        with self._database.reading() as connection:
            self.tuning, self._hurried = bool(connection.scalar(_TUNING)), bool(written)

    def look_at_datasets(self) -> None:
        if self.wanted and (self._hurried or time.monotonic() - self._looked >= REVISIONS_SECONDS):
            self._looked = time.monotonic()
            with self._database.reading() as connection:
                revisions = {row[0]: row[1:] for row in _REVISIONS(connection)}
            if revisions != self.revisions:
                self.revisions = revisions
