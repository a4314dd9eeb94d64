"""From the body of a `predict`, of any size and form, to its answer. It may block, and runs in a thread."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.tasks import TABLE, TableModel
from app.core.tasks.sensor.live import LiveSensor
from app.core.tasks.sensor.scenarios import Rows
from app.core.uncertainty.predictions import Predictions
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import TooLarge
from app.files import ReadOptions, Table
from app.models import inputs, timed_inputs
from app.models.answers import as_body, as_json, as_rows, as_stream
from app.models.inputs import Records
from app.models.loaded import LoadedVersion, clock
from app.models.schemas import PredictionOptions
from app.web.calls import Body, Stream

MAX_EXPLAINED_ROWS = 1000
MAX_SENSOR_ROWS = 100_000
STREAMED_ROWS = 10_000
"""A table model predicts and writes more rows than this in parts, as the caller reads them."""


class RequestRows(NamedTuple):
    """The rows of a request."""

    x: Floats
    """Of shape (rows, inputs)."""
    times: Ints
    """Empty if it was read with no regard to a dataset."""
    original: Records | Table
    """As they were sent, if they are to be recorded."""
    now: int


def predict_body(loaded: LoadedVersion, body: bytes, options: PredictionOptions, reading: ReadOptions) -> Body | Stream:
    """Return the answer to a request that records nothing."""
    if model := loaded.standalone:
        x = read_rows(loaded, model, body, reading.model_copy(update={"join_times": False}), None).x
    else:
        with loaded.syncing() as synced:
            if loaded.task is not TABLE:
                return predict_live(loaded, body, options, reading, synced.live_model, synced.view).answer
            model, view = synced.live_model.model, synced.view
        sources = inputs.WithSources(model, view.formulas, view.aliases)
        x = sources.calculate(read_rows(loaded, sources, body, reading, view).x)
    if len(x) <= STREAMED_ROWS or options.explain or options.format == "number":
        return _answer(loaded, model, x, options)[1]
    return as_stream(loaded, _in_parts(model, x, options.level, loaded.settings.limits(options)), options)


def _in_parts(model: TableModel, x: Floats, *asked: Any) -> Iterator[Predictions]:
    return (model.predict(x[start : start + STREAMED_ROWS], *asked) for start in range(0, len(x), STREAMED_ROWS))


class Predicted(NamedTuple):
    answer: Body
    predictions: Predictions
    sent: RequestRows


def predict_live(
    loaded: LoadedVersion,
    body: bytes,
    options: PredictionOptions,
    reading: ReadOptions,
    live_model: Any,
    view: Snapshot,
) -> Predicted:
    """Predict with regard to the model's dataset, and return what recording the answer takes too."""
    model = inputs.WithSources(loaded.model, view.formulas, view.aliases)
    sent = read_rows(loaded, model, body, reading, view, options.record)
    if loaded.task is TABLE:
        predictions, answer = _answer(loaded, live_model.model, model.calculate(sent.x), options)
    else:
        # An undated row that is not recorded may be anything, and is not held against the stored ones.
        undated = not options.record and len(sent.times) == 1 and sent.times[0] == sent.now
        kind = Rows.WHAT_IF if options.what_if else Rows.UNDATED if undated else Rows.MEASURED
        frame = timed_inputs.frame_of(model, sent.x, sent.times, view)
        predictions, answer = _answer(loaded, live_model, frame, options, kind)
    return Predicted(answer, predictions, sent)


def read_rows(
    loaded: LoadedVersion,
    model: inputs.ModelInputs,
    body: bytes,
    reading: ReadOptions,
    view: Snapshot | None,
    keep: bool = False,
) -> RequestRows:
    """Read a body's rows. Long JSON becomes numbers a piece at a time, unless one has to `keep` it."""
    now, aliases, time_column = clock(), view.aliases if view else {}, view.time_column if view else None
    times: list[Ints] = [np.empty(0, np.int64)]
    original: Records | Table
    if inputs.is_json(body):
        parts, count, original = [], 0, []
        for records in inputs.record_batches(body):
            _check_rows(loaded, model, count := count + len(records))
            parts.append(inputs.matrix_of_records(model, records, aliases))
            if view and time_column:
                times.append(np.array(timed_inputs.times_of_records(records, view, now), np.int64))
            original += records if keep else []
        x = parts[0] if len(parts) == 1 else np.concatenate(parts)
    else:
        original = inputs.table_of_file(model, body, reading, time_column, aliases)
        _check_rows(loaded, model, original.data.height)
        x = inputs.matrix_of_table(model, original, aliases)
        if view and time_column:
            times.append(timed_inputs.times_of_table(original, view, now))
    if view and not time_column:  # a microsecond apart, so that each has its place in the log
        times.append(now + np.arange(len(x)))
    return RequestRows(x, np.concatenate(times), original if keep else [], now)


def _check_rows(loaded: LoadedVersion, model: inputs.ModelInputs, rows: int) -> None:
    inputs.check_size(rows, len(model.features))
    if loaded.task is not TABLE:
        _refuse_over(rows, MAX_SENSOR_ROWS, "A sensor predicts")


def _refuse_over(rows: int, most: int, who: str) -> None:
    if rows > most:
        raise TooLarge("too_many_rows", f"{who} at most {most:,} rows at once. Send them in parts.")


def _answer(
    loaded: LoadedVersion, model: TableModel | LiveSensor, rows: Any, options: PredictionOptions, *kind: Rows
) -> tuple[Predictions, Body]:
    """Predict rows that are in the form that the model takes, and write the answer."""
    if options.explain:
        _refuse_over(len(rows), MAX_EXPLAINED_ROWS, "A model explains")
    predictions = model.predict(rows, options.level, loaded.settings.limits(options), *kind)
    if not options.explain:
        return predictions, as_body(loaded, predictions, options)
    explained = zip(as_rows(predictions), model.explain(rows, predictions.value.tolist(), *kind), strict=True)
    return predictions, as_json(loaded, [row | why for row, why in explained], options)
