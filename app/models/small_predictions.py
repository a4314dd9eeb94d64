"""Small requests to `predict`. Those that wait together share one pass through their model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from app.core.data.arrays import Floats
from app.core.tasks.sensor.live import LiveSensor
from app.files import ReadOptions
from app.models import inputs, timed_inputs
from app.models.answers import as_bodies
from app.models.loaded import LoadedVersion, Synced, clock
from app.models.predicting import predict_body, predict_live
from app.models.schemas import PredictionOptions
from app.web.bodies import MEGABYTE
from app.web.calls import Outcome

T = TypeVar("T")

SMALL_WORK = 16 * MEGABYTE
"""Of a model's bytes, times a request's rows. Up to this, about a millisecond, work stays on the event loop."""
SMALL_PAST = 100_000
"""The same, for the stored samples that a sensor's row goes through."""


@dataclass(frozen=True, eq=False)
class TableRows:
    """The `Question` of JSON rows to a table model."""

    options: PredictionOptions
    reading: ReadOptions

    def at_once(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome | None]:
        if (model := loaded.standalone) is None:
            return [None] * len(bodies)
        outcomes: list[Outcome | None] = [None] * len(bodies)
        places, matrices = [], []
        for place, body in enumerate(bodies):
            try:
                x = inputs.matrix_of_records(model, inputs.records_of(body))
            except Exception as error:
                outcomes[place] = error
            else:
                if len(x) * loaded.size <= SMALL_WORK:
                    places.append(place)
                    matrices.append(x)
        if places:
            options = self.options
            predictions = model.predict(_stacked(matrices), options.level, loaded.settings.limits(options))
            for k, answer in enumerate(as_bodies(loaded, predictions, list(map(len, matrices)), options)):
                outcomes[places[k]] = answer
        return outcomes

    def in_thread(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome]:
        return [_attempt(predict_body, loaded, body, self.options, self.reading) for body in bodies]


@dataclass(frozen=True, eq=False)
class SensorRows:
    """The `Question` of JSON rows to a sensor."""

    options: PredictionOptions
    reading: ReadOptions

    def at_once(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome | None]:
        if loaded.size <= SMALL_WORK and loaded.lock.acquire(False):
            try:
                if (synced := loaded.still_synced()) and 0 < synced.live_model.next_cells <= SMALL_PAST:
                    return self._next_rows(loaded, synced, bodies, prepare=False)
            finally:
                loaded.lock.release()
        return [None] * len(bodies)

    def in_thread(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome]:
        def alone(body: bytes) -> Outcome:
            return predict_live(loaded, body, self.options, self.reading, synced.live_model, synced.view).answer

        with loaded.syncing() as synced:
            found = self._next_rows(loaded, synced, bodies, prepare=True)
            return [answer or _attempt(alone, body) for answer, body in zip(found, bodies, strict=True)]

    def _next_rows(
        self, loaded: LoadedVersion, synced: Synced, bodies: list[bytes], prepare: bool
    ) -> list[Outcome | None]:
        """Answer together the requests that have one row, which comes next after the stored ones. Leave the others."""
        sensor: LiveSensor = synced.live_model
        options, model, view, now = self.options, synced.inputs, synced.view, clock()
        answers: list[Outcome | None] = [None] * len(bodies)
        places, matrices, times, aliases = [], [], [], view.aliases
        for place, body in enumerate(() if options.what_if or not view.time_column else bodies):
            try:
                if len(rows := inputs.records_of(body)) == 1:
                    x = inputs.matrix_of_records(model, rows, aliases)
                    times += timed_inputs.times_of_records(rows, view, now)
                    places.append(place)
                    matrices.append(x)
            except Exception:  # It is met again when this request is answered alone.
                continue
        if not places:
            return answers
        if prepare:
            sensor.prepare_next(times[0])
        origins = np.array(times)
        x = timed_inputs.in_own_units(model, _stacked(matrices), origins, view)
        if found := sensor.predict_next(x, origins, now, options.level, loaded.settings.limits(options)):
            taken, predictions = found
            for row, answer in enumerate(as_bodies(loaded, predictions, [1] * len(taken), options)):
                answers[places[taken[row]]] = answer
        return answers


def _stacked(matrices: list[Floats]) -> Floats:
    return np.concatenate(matrices) if len(matrices) > 1 else matrices[0]


def _attempt(work: Callable[..., T], *arguments: object) -> T | Exception:
    """Return one request's result or its error, which is not that of the others."""
    try:
        return work(*arguments)
    except Exception as error:
        return error
