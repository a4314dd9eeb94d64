"""The routes that give predictions, on the fast path and through FastAPI alike."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from app.core.compiled.threads import CORES
from app.core.data.frame import SECOND
from app.core.tasks import SENSOR, TABLE
from app.core.tasks.sensor.live import LiveSensor
from app.datasets.schemas import DEFAULT_WRITE_OPTIONS, WriteOptions
from app.datasets.service import Datasets
from app.datasets.snapshot.snapshot import Snapshot
from app.files import ReadOptions, Table
from app.models import inputs
from app.models.answers import Body, as_body, as_json, as_rows
from app.models.cache import ModelCache
from app.models.forecasts import ForecastOptions, ForecastRoute
from app.models.loaded import LoadedVersion, clock
from app.models.log import PredictionLog
from app.models.options import ROW_FOR_ROW, parse_query, prediction_options, require_json
from app.models.predicting import RequestRows, predict_body, predict_live
from app.models.rounds import Question, Rounds
from app.models.schemas import CurrentOptions, PredictionAnswer, PredictionOptions
from app.models.small_predictions import SensorRows, TableRows
from app.models.standing import StandingQuestion
from app.web.access import READ, WRITE
from app.web.bodies import MEGABYTE
from app.web.calls import SMALL_BODY, Call, Declined, FastRoute
from app.web.routing import fast_route, resource_router

_ROUND_THREADS = 128
"""A model takes one at most. There are many, since some only wait for a model that a fleet or a long request holds."""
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
        self._datasets, self._log = datasets, log
        # Threads of their own, so that a flood of large requests leaves the small ones and the other routes theirs.
        self._rounds = Rounds(registry, ThreadPoolExecutor(_ROUND_THREADS, "predictions"))
        self._large = ThreadPoolExecutor(4 * CORES, "large-predictions")
        self.router = resource_router("models")
        route: Callable[..., FastRoute] = partial(fast_route, self.router, **_ANSWERS)
        body = {"requestBody": _REQUEST_BODY}
        self.fast_routes = [
            route("POST", "/{name}/predict", self.predict, _PredictionQuery, _BODY_LIMIT, openapi_extra=body),
            route("GET", "/{name}/current", self.get_current, CurrentOptions),
            route("GET", "/{name}/forecast", ForecastRoute(self._rounds).get_forecast, ForecastOptions),
        ]

    def predict(self, call: Call) -> None:
        """Predicts each row of a JSON body or a file, and stores nothing. Faulty values lower a row's quality."""
        options, reading = prediction_options(call.query)
        is_json = inputs.is_json(call.body)
        if call.is_fast and not is_json:  # A small file may unpack to any number of rows.
            raise Declined

        def proceed(loaded: LoadedVersion) -> None:
            loaded.require(TABLE, SENSOR)
            if options.record:
                WRITE.dependency.check(call.caller)
            if is_json and len(call.body) <= SMALL_BODY and not (options.record or options.explain):
                return self._rounds.ask(loaded, _rows_question(loaded.task is TABLE, call.query), call)
            work = partial(self._record if options.record else predict_body, loaded, call.body, options, reading)
            call.after(self._large.submit(copy_context().run, work), call.reply)

        self._rounds.with_version(call, options.version, proceed)

    def _record(self, loaded: LoadedVersion, body: bytes, options: PredictionOptions, reading: ReadOptions) -> Body:
        with loaded.attached() as (live_model, view):
            answer, predictions, sent = predict_live(loaded, body, options, reading, live_model, view)
        self._write(view, sent, body, reading)
        self._log.add(
            loaded, sent.times if predictions.times is None else predictions.times, predictions, options.level
        )
        return answer

    def _write(self, view: Snapshot, sent: RequestRows, body: bytes, reading: ReadOptions) -> None:
        if isinstance(rows := sent.original, Table):
            options = WriteOptions(**reading.model_dump(exclude={*ROW_FOR_ROW}, exclude_unset=True))
            self._datasets.write_file(view.name, lambda: body, options, None)
        elif rows:
            if name := view.time_column:
                stamp = datetime.fromtimestamp(sent.now / SECOND, UTC).isoformat()
                dated = inputs.cells_of(name, rows, inputs.spellings_in(rows, view.aliases))
                rows = [
                    row if time not in (None, "") else row | {name: stamp}
                    for row, time in zip(rows, dated, strict=True)
                ]
            self._datasets.write_records(view.name, (rows, {}), DEFAULT_WRITE_OPTIONS, None).result()

    def get_current(self, call: Call) -> None:
        """A sensor's value at its dataset's newest inputs."""

        def proceed(loaded: LoadedVersion) -> None:
            loaded.require(SENSOR)
            self._rounds.ask(loaded, _current_question(call.query), call)

        self._rounds.with_version(call, parse_query(CurrentOptions, call.query).version, proceed)


@lru_cache(maxsize=256)
def _rows_question(of_table: bool, query: bytes) -> Question:
    return (TableRows if of_table else SensorRows)(*prediction_options(query))


@lru_cache(maxsize=256)
def _current_question(query: bytes) -> Question:
    options = parse_query(CurrentOptions, query)
    if options.explain or options.since is not None:
        require_json(options)
    return StandingQuestion(
        lambda loaded, sensor, view: answer_current(loaded, options, sensor, view),
        lambda sensor, _, now: sensor.holds_until(now),
    )


def answer_current(loaded: LoadedVersion, options: CurrentOptions, sensor: LiveSensor, view: Snapshot) -> Body:
    """Return the answer of `current`, for a sensor that the caller has attached."""
    current = sensor.current(clock(), options.level, loaded.settings.limits(options))
    if not options.explain and options.since is None:
        return as_body(loaded, current, options)
    why = sensor.explain_current(current, None if options.since is None else view.microseconds(options.since))
    return as_json(loaded, [as_rows(current)[0] | why], options)
