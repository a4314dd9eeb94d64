"""Predictions as the body of an answer: `PredictionAnswer`, written by hand for speed."""

from collections.abc import Iterator
from dataclasses import fields, replace
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
import orjson
import polars as pl

from app.core.data.arrays import Ints
from app.core.evaluation.monitoring import NO_TIME
from app.core.uncertainty.findings import Finding
from app.core.uncertainty.limits import Limits
from app.core.uncertainty.predictions import BAD, GOOD, UNCERTAIN, Described, Predictions
from app.files import write_csv
from app.models.loaded import LoadedVersion
from app.models.schemas import AnswerOptions
from app.web.calls import Body as Body
from app.web.calls import Stream

T = TypeVar("T", Predictions, Finding)

QUALITIES = {GOOD: "good", UNCERTAIN: "uncertain", BAD: "bad"}

JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
_MICROSECONDS = np.dtype("datetime64[us]")
CSV = b"text/csv; charset=utf-8"


def as_body(loaded: LoadedVersion, predictions: Predictions, options: AnswerOptions) -> Body:
    """Return the answer in the format that the options ask for."""
    if options.format == "number":
        return _as_numbers(predictions, options.accept)
    return _as_csv(loaded, predictions) if options.format == "csv" else as_json(loaded, as_rows(predictions), options)


def as_bodies(loaded: LoadedVersion, predictions: Predictions, sizes: list[int], options: AnswerOptions) -> list[Body]:
    """Split the predictions into answers of so many rows each."""
    if len(sizes) == 1:
        return [as_body(loaded, predictions, options)]
    spans = pairwise(accumulate(sizes, initial=0))
    if options.format != "json":
        return [as_body(loaded, _part(predictions, slice(*span)), options) for span in spans]
    rows = as_rows(predictions)
    return [as_json(loaded, rows[start:end], options) for start, end in spans]


def _part(predictions: Predictions, rows: slice) -> Predictions:
    def cut(whole: T) -> T:
        own = {field.name: getattr(whole, field.name) for field in fields(whole)}
        own = {name: cells[rows] for name, cells in own.items() if isinstance(cells, np.ndarray)}
        return replace(whole, **own)

    return replace(cut(predictions), findings=list(map(cut, predictions.findings)))


def as_stream(loaded: LoadedVersion, parts: Iterator[Predictions], options: AnswerOptions) -> Stream:
    """Return the JSON or CSV that `as_body` would, for predictions that come in parts, none of them empty."""
    opening, _, closing = as_json(loaded, [], options)[1].rpartition(b"[]")

    def in_json() -> Iterator[bytes]:
        for k, part in enumerate(parts):
            yield (b"," if k else opening + b"[") + orjson.dumps(as_rows(part), option=JSON_OPTIONS)[1:-1]
        yield b"]" + closing

    def in_csv() -> Iterator[bytes]:
        for k, part in enumerate(parts):
            text = _as_csv(loaded, part)[1]
            yield text.partition(b"\n")[2] if k else text

    return Stream(CSV, in_csv()) if options.format == "csv" else Stream(b"application/json", in_json())


def moments(times: Ints) -> list[datetime | None]:
    """Return microseconds as naive times in UTC, for `JSON_OPTIONS` to mark as such."""
    found: list[datetime | None] = times.astype(_MICROSECONDS).tolist()
    return found


def time_column(name: str, times: Ints) -> pl.Series:
    return pl.Series(name, times.astype("datetime64[us]")).dt.replace_time_zone("UTC")


def as_json(
    loaded: LoadedVersion, rows: list[dict[str, Any]], options: AnswerOptions | None = None, /, **more: Any
) -> Body:
    """Return an answer with these rows. It names the limits that their `exceedance` refers to under these options."""
    limit = loaded.settings.limits(options)
    lower, upper = limit if isinstance(limit, Limits) else (None, limit)  # orjson writes infinity as null.
    answer = {
        "model": loaded.name,
        "version": loaded.version,
        "limit": upper,
        "lower_limit": lower,
        "predictions": rows,
    }
    return b"application/json", orjson.dumps(answer | more if more else answer, option=JSON_OPTIONS)


def as_rows(predictions: Predictions) -> list[dict[str, Any]]:
    lower, upper, exceedance = predictions.lower.tolist(), predictions.upper.tolist(), predictions.exceedance.tolist()
    codes, times, origins = predictions.quality.tolist(), predictions.times, predictions.origins
    moment = [None] * len(codes) if times is None else moments(times)
    rows = [
        {
            "time": moment[row],
            "value": value,  # orjson writes NaN as null.
            "lower": lower[row],
            "upper": upper[row],
            "exceedance": exceedance[row],
            "quality": QUALITIES[codes[row]],
            "quality_code": codes[row],
            "reasons": (),
            "remarks": (),
        }
        for row, value in enumerate(predictions.value.tolist())
    ]
    if predictions.findings:
        for field, described in zip(("reasons", "remarks"), predictions.described(), strict=True):
            for index, entries in described.items():
                rows[index][field] = entries
    if origins is not None:
        for row, origin in enumerate(moment if origins is times else moments(origins)):
            rows[row]["origin"] = origin
    return rows


def _as_numbers(predictions: Predictions, accept: str) -> Body:
    """Write one value a line, or nothing if any is of a lower quality than the caller accepts."""
    worst = int(predictions.quality.min(initial=GOOD))
    shown = predictions.value if worst >= (GOOD if accept == "good" else UNCERTAIN) else ()
    lines = (np.format_float_positional(value, 7, fractional=False, trim="0") for value in shown)
    return b"text/plain", "\n".join(lines).encode(), (b"softgauge-quality", QUALITIES[worst].encode())


def _as_csv(loaded: LoadedVersion, predictions: Predictions) -> Body:
    codes = predictions.quality.tolist()
    worded = ({row: in_words(findings) for row, findings in own.items()} for own in predictions.described())
    reasons, remarks = (list(map(own.get, range(len(codes)))) for own in worded)
    numbers = {name: getattr(predictions, name) for name in ("value", "lower", "upper", "exceedance")}
    table = pl.DataFrame(
        [
            time_column("time", np.full(len(codes), NO_TIME) if predictions.times is None else predictions.times),
            *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
            pl.Series("quality", [QUALITIES[code] for code in codes], pl.String),
            pl.Series("quality_code", predictions.quality),
            pl.Series("reasons", reasons, pl.String),
        ]
    )
    return CSV, write_csv(table.with_columns(version=loaded.version, remarks=pl.Series(remarks, dtype=pl.String)))


def in_words(findings: Described | None) -> str | None:
    """Return the codes and columns of some findings as one cell of a CSV."""
    named = (f"{each['code']}: {each['column']}" if "column" in each else each["code"] for each in findings or ())
    return "; ".join(dict.fromkeys(named)) or None
