"""The routes that give predictions. They skip FastAPI, and a table's small request needs no thread or query either."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from starlette.types import Scope

from app.core.compiled.threads import CORES
from app.core.data.arrays import Floats, Ints
from app.core.data.frame import SECOND
from app.core.tasks import SENSOR, TABLE, TableModel
from app.core.tasks.sensor.live import LiveSensor
from app.core.tasks.sensor.scenarios import Rows
from app.core.uncertainty.predictions import Predictions
from app.datasets.schemas import DEFAULT_WRITE_OPTIONS, WriteOptions
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import TooLarge
from app.files import ReadOptions, Table
from app.models import inputs, timed_inputs
from app.models.answers import Body, as_body, as_json, as_rows
from app.models.cache import ModelCache
from app.models.coalescing import RequestCoalescer
from app.models.forecasts import ForecastOptions, ForecastRoute
from app.models.inputs import Records
from app.models.loaded import LoadedVersion, clock
from app.models.log import PredictionLog
from app.models.options import ROW_FOR_ROW, parse_query, prediction_options, require_json
from app.models.schemas import CurrentOptions, PredictionAnswer, PredictionOptions
from app.models.table_batcher import is_small, small_matrix
from app.web.access import READ, KeyScope, Needs
from app.web.bodies import MEGABYTE, file_in_form
from app.web.middleware import RawRoute
from app.web.routing import fast_route, resource_router

MAX_EXPLAINED_ROWS = 1000
MAX_SENSOR_ROWS = 100_000
_BODY_LIMIT = 128 * MEGABYTE
_TEXT = {"schema": {"type": "string"}}
_ANSWERS: dict[str, Any] = {
    "dependencies": [READ],
    "response_model": PredictionAnswer,
    "responses": {
        200: {"content": {"text/csv": _TEXT, "text/plain": _TEXT}},
        204: {
            "description": "With `format=number`: the value is not good. The header Softgauge-Quality says what it is."
        },
    },
}
_ROWS = {
    "title": "PredictionRequest",
    "type": "object",
    "required": ["rows"],
    "properties": {"rows": {"type": "array", "items": {"type": "object", "additionalProperties": True}}},
    "examples": [{"rows": [{"COD": 410, "NH4": 31.5}]}],
}
_FILE = {"type": "string", "format": "binary"}
_REQUEST_BODY = {
    "required": True,
    "content": {"application/json": {"schema": _ROWS}, "application/octet-stream": {"schema": _FILE}},
}


class _PredictionQuery(PredictionOptions, ReadOptions):
    """A file to predict takes the options of an upload."""


class PredictionRoutes:
    def __init__(self, registry: ModelCache, datasets: Datasets, log: PredictionLog) -> None:
        self._registry, self._datasets, self._log = registry, datasets, log
        # Threads of their own, so that a flood of predictions leaves the other routes theirs.
        self._threads = ThreadPoolExecutor(4 * CORES, "predictions")
        self._coalescer = RequestCoalescer(self._threads)
        self.router = resource_router("models")
        route: Callable[..., RawRoute] = partial(fast_route, self.router, **_ANSWERS)
        body = {"requestBody": _REQUEST_BODY}
        self.rows_route = route(
            "POST", "/{name}/predict", self.predict, _PredictionQuery, _BODY_LIMIT, openapi_extra=body
        )
        self.raw_routes = [
            self.rows_route,
            route("GET", "/{name}/current", self.get_current, CurrentOptions),
            route("GET", "/{name}/forecast", ForecastRoute(registry, self._coalescer).get_forecast, ForecastOptions),
        ]

    async def predict(self, name: str, scope: Scope, headers: dict[bytes, bytes], body: bytes) -> Body:
        """Predicts each row of a JSON body or a file, and stores nothing. Faulty values lower a row's quality."""
        options, reading = prediction_options(scope["query_string"])
        loaded = await self._registry.get(name, options.version)
        loaded.require(TABLE, SENSOR)
        if options.record:
            Needs(KeyScope.WRITE).check(scope["caller"])
        if headers.get(b"content-type", b"").startswith(b"multipart/"):
            body = await file_in_form(headers[b"content-type"], body)
        if loaded.standalone and (x := small_matrix(loaded, options, body)) is not None:
            return _answer(loaded, loaded.standalone, x, options)[1]
        if loaded.task is SENSOR and is_small(options, body):
            predict = partial(_predict_live, loaded, body, options, reading)
            return await self._coalescer.ask(loaded, lambda *seen: predict(*seen).answer)
        work = partial(copy_context().run, self._predict_in_thread, loaded, body, options, reading)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def _predict_in_thread(
        self, loaded: LoadedVersion, body: bytes, options: PredictionOptions, reading: ReadOptions
    ) -> Body:
        if (model := loaded.standalone) and not options.record:
            sent = _read(model, body, reading.model_copy(update={"join_times": False}), None)
            return _answer(loaded, model, _matrix(model, sent, None), options)[1]
        with loaded.attached() as (live_model, view):
            found = _predict_live(loaded, body, options, reading, live_model, view)
        if options.record:
            self._write(view, found.sent, body, reading, found.now)
            self._log.add(loaded, found.times, found.predictions)
        return found.answer

    def _write(self, view: Snapshot, sent: Records | Table, body: bytes, reading: ReadOptions, now: int) -> None:
        if isinstance(sent, Table):
            options = WriteOptions(**reading.model_dump(exclude={*ROW_FOR_ROW}, exclude_unset=True))
            self._datasets.write_file(view.name, lambda: body, options, None)
        elif sent:
            if name := view.time_column:
                stamp = datetime.fromtimestamp(now / SECOND, UTC).isoformat()
                dated = inputs.cells_of(name, sent, inputs.spellings_in(sent, view.aliases))
                sent = [
                    row if time not in (None, "") else row | {name: stamp}
                    for row, time in zip(sent, dated, strict=True)
                ]
            self._datasets.write_records(view.name, (sent, {}), DEFAULT_WRITE_OPTIONS, None).result()

    async def get_current(self, name: str, scope: Scope, *_: object) -> Body:
        """A sensor's value at its dataset's newest inputs."""
        options = parse_query(CurrentOptions, scope["query_string"])
        loaded = await self._registry.get(name, options.version)
        loaded.require(SENSOR)

        if explained := options.explain or options.since is not None:
            require_json(options)

        def answer(sensor: LiveSensor, view: Snapshot) -> Body:
            current = sensor.current(clock(), options.level, loaded.settings.limits(options))
            if not explained:
                return as_body(loaded, current, options)
            why = sensor.explain_current(current, None if options.since is None else view.microseconds(options.since))
            return as_json(loaded, [as_rows(current)[0] | why])

        return await self._coalescer.ask(loaded, answer)


class _Predicted(NamedTuple):
    answer: Body
    predictions: Predictions
    times: Ints
    sent: Records | Table
    now: int


def _predict_live(
    loaded: LoadedVersion,
    body: bytes,
    options: PredictionOptions,
    reading: ReadOptions,
    live_model: Any,
    view: Snapshot,
) -> _Predicted:
    """Predict with regard to the model's dataset, and return what recording the answer takes too."""
    now = clock()
    model = inputs.WithSources(loaded.model, view.formulas, view.aliases)
    sent = _read(model, body, reading, view)
    x, times = _matrix(model, sent, view), _times(sent, view, now)
    if loaded.task is TABLE:
        predictions, answer = _answer(loaded, live_model.model, model.calculate(x), options)
    else:
        _check_rows(len(x), MAX_SENSOR_ROWS, "A sensor predicts")
        # An undated row that is not recorded may be anything, and is not held against the stored ones.
        undated = not options.record and len(times) == 1 and times[0] == now
        kind = Rows.WHAT_IF if options.what_if else Rows.UNDATED if undated else Rows.MEASURED
        frame = timed_inputs.frame_of(model, x, times, view)
        predictions, answer = _answer(loaded, live_model, frame, options, kind)
    return _Predicted(answer, predictions, times if predictions.times is None else predictions.times, sent, now)


def _read(model: inputs.ModelInputs, body: bytes, reading: ReadOptions, view: Snapshot | None) -> Records | Table:
    if inputs.is_json(body):
        return inputs.records_of(body)
    return inputs.table_of_file(model, body, reading, view.time_column if view else None, view.aliases if view else {})


def _matrix(model: inputs.ModelInputs, sent: Records | Table, view: Snapshot | None) -> Floats:
    aliases = view.aliases if view else {}
    if isinstance(sent, Table):
        return inputs.matrix_of_table(model, sent, aliases)
    return inputs.matrix_of_records(model, sent, aliases)


def _times(sent: Records | Table, view: Snapshot, now: int) -> Ints:
    if view.time_column is None:  # a microsecond apart, so that each has its place in the log
        return now + np.arange(sent.data.height if isinstance(sent, Table) else len(sent))
    if isinstance(sent, Table):
        return timed_inputs.times_of_table(sent, view, now)
    return timed_inputs.times_of_records(sent, view, now)


def _check_rows(rows: int, most: int, who: str) -> None:
    if rows > most:
        raise TooLarge("too_many_rows", f"{who} at most {most:,} rows at once. Send them in parts.")


def _answer(
    loaded: LoadedVersion, model: TableModel | LiveSensor, rows: Any, options: PredictionOptions, *kind: Rows
) -> tuple[Predictions, Body]:
    """Predict rows that are in the form that the model takes, and write the answer."""
    if options.explain:
        _check_rows(len(rows), MAX_EXPLAINED_ROWS, "A model explains")
    predictions = model.predict(rows, options.level, loaded.settings.limits(options), *kind)
    if not options.explain:
        return predictions, as_body(loaded, predictions, options)
    explained = zip(as_rows(predictions), model.explain(rows, predictions.value.tolist(), *kind), strict=True)
    return predictions, as_json(loaded, [row | why for row, why in explained])
