"""The versions that one API process has in memory."""

import json
import logging
import threading
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from app.core.serialization import codec
from app.datasets.service import Datasets
from app.errors import Conflict, NotFound
from app.models.loaded import LoadedVersion
from app.models.schemas import ModelSettings
from app.models.service import Models, VersionKey, unknown_model, unknown_version

log = logging.getLogger(__name__)

_OTHER_VERSIONS_KEPT = 8


class ModelCache:
    """Keeps each model's live version loaded, and a few others."""

    def __init__(self, models: Models, datasets: Datasets) -> None:
        self._models, self._datasets = models, datasets
        self._rows: dict[str, sa.Row[Any]] = {}
        self._live: dict[str, LoadedVersion] = {}
        self._outline: object = None
        """What is loaded, in the form that is quickest to read from the database."""
        self._refreshing = threading.Lock()
        self._load_other = lru_cache(_OTHER_VERSIONS_KEPT)(self._load)

    @property
    def live(self) -> list[LoadedVersion]:
        return list(self._live.values())

    def get_cached(self, name: str, version: int | None) -> LoadedVersion | None:
        loaded = self._live.get(name)
        return loaded if loaded is not None and version in (None, loaded.version) else None

    def refresh(self) -> None:
        """Catch up with the database. A new version is loaded in full before it replaces the old."""
        with self._refreshing:
            if (outline := self._models.outline()) == self._outline:
                return
            rows, live = {row.name: row for row in self._models.all()}, {}
            for name, row in rows.items():
                known = self._rows.get(name)
                try:
                    if known is None or (known.id, known.live) != (row.id, row.live):
                        live[name] = self._load(name, (row.id, row.live))
                    elif name in self._live:
                        live[name] = self._live[name]
                except (Conflict, NotFound) as problem:  # One damaged model must not stop the others.
                    log.error(problem.detail)
                if name in live and row != known:
                    live[name].settings = ModelSettings.model_validate(row.settings)
            self._live, self._rows = live, rows
            loaded = {row.id: (row.live, row.settings) for row in rows.values()}
            is_same = loaded == {model_id: (version, json.loads(text)) for model_id, version, text in outline}
            self._outline = outline if is_same else None  # A change may have come between the two readings.

    def review(self, dataset: str | None = None) -> None:
        """Let the live table models catch up with their datasets, or only with the new settings of this one."""
        for loaded in self.live:
            if dataset in (None, loaded.dataset):
                loaded.review(in_full=dataset is None)

    def look_up(self, name: str, version: int | None = None) -> LoadedVersion:
        """Return a version, by default the live one, after catching up with the database."""
        self.refresh()
        row, loaded = self._rows.get(name), self._live.get(name)
        if row is None:
            raise unknown_model(name)
        if loaded is None or version not in (None, loaded.version):
            loaded = self._load_other(name, (row.id, version or row.live))
            if (settings := ModelSettings.model_validate(row.settings)) != loaded.settings:
                loaded.settings = settings
            loaded.review(in_full=False)  # Only the live versions are reviewed unasked.
        return loaded

    def _load(self, name: str, key: VersionKey) -> LoadedVersion:
        version, stored = key[1], self._models.fitted(key)
        if stored is None:
            raise unknown_version(name, version)
        try:
            model = codec.load(stored.fitted)
        except Exception as error:
            detail = f"Version {version} of '{name}' cannot be loaded ({error}). Promote another."
            raise Conflict("unreadable_model", detail) from error
        return LoadedVersion(
            name, key[0], version, model, len(stored.fitted), stored.dataset, stored.revision, self._datasets
        )
