"""Small requests to `predict`. Those that wait together share one pass through their model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from app.core.data.arrays import Floats
from app.core.tasks import TableModel
from app.files import ReadOptions
from app.models import inputs
from app.models.answers import as_bodies
from app.models.loaded import LoadedVersion
from app.models.predicting import predict_body, predict_live
from app.models.schemas import PredictionOptions
from app.web.bodies import MEGABYTE
from app.web.calls import Outcome

T = TypeVar("T")

SMALL_WORK = 16 * MEGABYTE
"""Of a model's bytes, times a request's rows. Up to this, about a millisecond, work stays on the event loop."""


@dataclass(frozen=True, eq=False)
class TableRows:
    """The `Question` of JSON rows to a table model."""

    options: PredictionOptions
    reading: ReadOptions

    def at_once(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome | None]:
        if (model := loaded.standalone) is None:
            return [None] * len(bodies)
        found = [_attempt(_small_matrix, model, loaded.size, body) for body in bodies]
        if matrices := [x for x in found if isinstance(x, np.ndarray)]:
            x, options = np.concatenate(matrices) if len(matrices) > 1 else matrices[0], self.options
            predictions = model.predict(x, options.level, loaded.settings.limits(options))
            answers = iter(as_bodies(loaded, predictions, map(len, matrices), options))
        return [next(answers) if isinstance(x, np.ndarray) else x for x in found]

    def in_thread(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome]:
        return [_attempt(predict_body, loaded, body, self.options, self.reading) for body in bodies]


def _small_matrix(model: TableModel, size: int, body: bytes) -> Floats | None:
    x = inputs.matrix_of_records(model, inputs.records_of(body))
    return x if len(x) * size <= SMALL_WORK else None


@dataclass(frozen=True, eq=False)
class SensorRows:
    """The `Question` of JSON rows to a sensor."""

    options: PredictionOptions
    reading: ReadOptions

    def at_once(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome | None]:
        return [None] * len(bodies)

    def in_thread(self, loaded: LoadedVersion, bodies: list[bytes]) -> Sequence[Outcome]:
        def alone(body: bytes) -> Outcome:
            return predict_live(loaded, body, self.options, self.reading, *seen).answer

        with loaded.attached() as seen:
            return [_attempt(alone, body) for body in bodies]


def _attempt(work: Callable[..., T], *arguments: object) -> T | Exception:
    """Return one request's result or its error, which is not that of the others."""
    try:
        return work(*arguments)
    except Exception as error:
        return error
