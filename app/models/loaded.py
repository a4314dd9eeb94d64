"""A version in memory, and what it has learned from its dataset since."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

from app.core import tasks
from app.core.evaluation.monitoring import Health
from app.core.tasks.table.live import LiveTable
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Conflict, NotFound
from app.models.inputs import WithSources
from app.models.schemas import ModelSettings
from app.web.calls import Body

REVIEW_PAUSES = 50


def clock() -> int:
    """Return the present time, in microseconds since 1970."""
    return time.time_ns() // 1000


class StandingAnswer(NamedTuple):
    """An answer, and the times [start, end) of the clock at which it is right."""

    body: Body
    start: int
    end: int


@dataclass(eq=False)
class Synced:
    """A live model as it stands for one view of its dataset and one set of settings, and answers that it gave so."""

    live_model: Any
    view: Snapshot
    settings: ModelSettings
    answers: dict[object, StandingAnswer] = field(default_factory=dict)

    @cached_property
    def inputs(self) -> WithSources:
        """The columns that a caller sends."""
        return WithSources(self.live_model.model, self.view.formulas, self.view.aliases)


@dataclass(eq=False)
class LoadedVersion:
    """One version of a model, ready to answer requests."""

    name: str
    id: str
    version: int
    model: tasks.Model
    size: int
    """Its bytes, which is roughly what one prediction has to read."""
    dataset: str
    revision: int
    """The dataset's revision that it was tuned on."""
    _datasets: Datasets
    settings: ModelSettings = field(default_factory=ModelSettings)
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Whoever uses the live model holds it."""
    _live_model: tasks.LiveModel | None = None
    _attached_to: object = None
    _synced: Synced | None = None
    _review_due: float = 0.0
    standalone: tasks.TableModel | None = field(init=False)
    """The model, if it can predict rows with no look at its dataset."""

    def __post_init__(self) -> None:
        self.standalone = self.task.standalone(self.model)
        self.review(in_full=False)

    def review(self, in_full: bool = True) -> None:
        """Update a model that answers without its dataset by the dataset's ranges and, `in_full`, its new rows."""
        if self.task is not tasks.TABLE:
            return
        with suppress(Conflict), self.attached() as (live, view):
            table = cast(LiveTable, live)
            if in_full and view.revision != self.revision and (start := time.monotonic()) >= self._review_due:
                table.review()
                # It reads the whole dataset, so a large one is reviewed less often.
                self._review_due = start + REVIEW_PAUSES * (time.monotonic() - start)
            # A calculated input is worked out by the dataset's formula.
            alone = self.task.standalone(self.model) and view.formulas.keys().isdisjoint(self.model.features)
            self.standalone = table.model if alone else None

    @cached_property
    def task(self) -> tasks.TaskKind[Any, Any]:
        kind = tasks.kind_of(self.model)
        assert kind is not None
        return kind

    def require(self, *kinds: tasks.TaskKind[Any, Any]) -> None:
        """Refuse a request that is meant for other kinds of model, and name the right one."""
        if self.task not in kinds:
            method, operation = self.task.request
            raise Conflict(
                "other_task", f"'{self.name}' is a {self.task.noun}. Ask {method} /v1/models/{self.name}/{operation}."
            )

    def view(self) -> Snapshot:
        """Return the dataset's newest snapshot. It goes by name, so one that is uploaded anew replaces the old."""
        try:
            return self._datasets.view(self.dataset)
        except NotFound as error:
            raise Conflict(
                "dataset_gone",
                f"The model '{self.name}' follows the dataset '{self.dataset}', which was deleted. Upload it again.",
            ) from error

    @contextmanager
    def attached(self) -> Iterator[tuple[tasks.LiveModel, Snapshot]]:
        """Give the live model and its dataset, with every acknowledged write, to one thread at a time."""
        with self.syncing() as synced:
            yield synced.live_model, synced.view

    @contextmanager
    def syncing(self) -> Iterator[Synced]:
        """Give what `attached` does, with the settings that it holds for."""
        with self.lock:
            view, settings, synced = self.view(), self.settings, self._synced
            if synced is None or synced.view is not view or synced.settings is not settings:
                self._synced = None
                synced = self._synced = Synced(self._sync(view, settings), view, settings)
            yield synced

    def still_synced(self) -> Synced | None:
        """Return what `syncing` would give, if that is the same as last time and known without waiting.

        It is for the event loop, and takes no lock: another thread may be using the live model.
        """
        synced = self._synced
        if synced and synced.settings is self.settings and self._datasets.is_surely_newest(synced.view):
            return synced
        return None

    def _sync(self, view: Snapshot, settings: ModelSettings) -> tasks.LiveModel:
        watched = view.id, view.timezone, view.rules_since, settings.confirmed
        if self._live_model is None or watched != self._attached_to:
            self._check_columns(view)
            confirmed = tuple(map(view.microseconds, settings.confirmed))
            self._live_model, self._attached_to = self.task.attach(self.model, view, confirmed), watched
        self._live_model.sync(view)
        return self._live_model

    def health(self) -> Health:
        with self.attached() as (live_model, _):
            return live_model.health(clock())

    def _check_columns(self, view: Snapshot) -> None:
        for name in (self.model.target, *self.model.features):
            kind = "text" if name in self.model.categories else "number"
            if view.schema.known.get(name) != kind:
                raise Conflict(
                    "dataset_changed",
                    f"The dataset '{self.dataset}' no longer has the {kind} column {name!r} that the model "
                    f"'{self.name}' needs. Send that column, or tune the model again.",
                )
