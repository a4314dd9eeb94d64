"""Small requests to table models. Those that arrive together share one pass through their model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from app.core.data.arrays import Floats
from app.models import inputs
from app.models.answers import Body, as_bodies
from app.models.cache import ModelCache
from app.models.loaded import LoadedVersion
from app.models.options import prediction_options
from app.models.schemas import PredictionOptions
from app.web.bodies import MEGABYTE
from app.web.fast_path import SMALL_BODY, Reply

_SMALL_WORK = 16 * MEGABYTE
"""Of a model's bytes, times the rows. Up to this, about a millisecond, work stays on the event loop."""


def is_small(options: PredictionOptions, body: bytes) -> bool:
    return len(body) <= SMALL_BODY and not (options.record or options.explain) and inputs.is_json(body)


def small_matrix(loaded: LoadedVersion, options: PredictionOptions, body: bytes) -> Floats | None:
    """Return the rows of a request that needs no thread or query, and None for any other."""
    model = loaded.standalone
    if model is None or not is_small(options, body):
        return None
    x = inputs.matrix_of_records(model, inputs.records_of(body))
    return x if len(x) * loaded.size <= _SMALL_WORK else None


class TableBatcher:
    """Collects the fast path's requests, and predicts those for one model in one pass."""

    def __init__(self, registry: ModelCache) -> None:
        self._registry = registry
        self._waiting: defaultdict[tuple[LoadedVersion, bytes], list[tuple[Floats, Reply]]] = defaultdict(list)

    def accept(self, name: str, query: bytes, body: bytes, reply: Reply) -> bool:
        try:
            options = prediction_options(query)[0]
            loaded = self._registry.get_cached(name, options.version)
            if loaded is None or options.format != "json" or (x := small_matrix(loaded, options, body)) is None:
                return False
        except Exception:  # The middleware will meet it too, and say what is wrong.
            return False
        self._waiting[loaded, query].append((x, reply))
        return True

    def reply_to_all(self) -> None:
        while self._waiting:
            (loaded, query), requests = self._waiting.popitem()
            options, (matrices, replies) = prediction_options(query)[0], zip(*requests, strict=True)
            assert loaded.standalone
            try:
                x = np.concatenate(matrices) if len(matrices) > 1 else matrices[0]
                predictions = loaded.standalone.predict(x, options.level, loaded.settings.limits(options))
                answers: Sequence[Body | Exception] = as_bodies(loaded, predictions, map(len, matrices))
            except Exception as error:
                answers = [error] * len(replies)
            for reply, answer in zip(replies, answers, strict=True):
                reply(answer)
