"""JSON and JSON Lines, in the shapes that programs give a table."""

from typing import Any

from app.errors import Invalid
from app.files.context import ParseContext
from app.files.formats.json_parsing import parse_json
from app.files.formats.metrics import is_telegraf, prometheus_rows

Record = dict[str, Any]


def json_records(text: bytes, context: ParseContext) -> list[Record] | list[list[Any]]:
    """Return the rows, as objects or as arrays under a header."""
    try:
        document = parse_json(text)
    except Invalid:
        lines = text.strip().splitlines()
        if len(lines) < 2 or not lines[0].rstrip().endswith((b"}", b"]")):
            raise
        document = [_parse_line(line, number) for number, line in enumerate(lines, 1) if line.strip()]
    rows = _rows(document, context) if isinstance(document, dict) else document
    if isinstance(rows, list) and (is_telegraf(rows) or all(isinstance(row, dict) for row in rows)):
        return [metric for row in rows for metric in (row["metrics"] if _is_batch(row) else [row])]
    if isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return rows
    raise Invalid("bad_json", 'The JSON holds no table. Send rows as objects: [{"time": "...", "flow": 1.5}].')


def _is_batch(row: Any) -> bool:
    return _has(row, "metrics") and isinstance(row.get("metrics"), list) and is_telegraf(row["metrics"])


def _parse_line(line: bytes, number: int) -> Any:
    try:
        return parse_json(line)
    except Invalid as problem:
        raise Invalid("bad_json", f"Line {number:,}: {problem.detail}") from None


def _rows(document: Record, context: ParseContext) -> Any:
    data, values = document.get("data"), list(document.values())
    if document.get("status") in ("success", "error") and ("errorType" in document or _has(data, "resultType")):
        return prometheus_rows(document, context)
    if isinstance(document.get("columns"), list) and isinstance(data, list):
        return [document["columns"], *data]
    if _is_batch(document):
        return document["metrics"]
    tables = [key for key, value in document.items() if isinstance(value, list) and _has_rows(value)]
    if len(tables) > 1 and "rows" not in tables:
        raise Invalid("bad_json", f"The JSON holds {len(tables)} lists of rows. Send one at a time.")
    if tables:
        return document["rows" if "rows" in tables else tables[0]]
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise Invalid("bad_json", "The JSON's columns differ in length. Fill them up with null.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    is_wrapper = len(values) == 1 and isinstance(values[0], dict) and list in map(type, values[0].values())
    if (
        values
        and not is_wrapper
        and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values)
    ):
        return _keyed_rows(document, context)
    if inner := [
        value for value in values if isinstance(value, dict) and any(isinstance(v, list) for v in value.values())
    ]:
        return _rows(inner[-1], context) if len(inner) == 1 else None
    return [document]


def _has(value: Any, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _has_rows(values: list[Any]) -> bool:
    return bool(values) and isinstance(values[0], dict | list)


def _keyed_rows(document: dict[str, Record], context: ParseContext) -> list[Record]:
    """Return the rows of `{column: {key: value}}` or `{key: {column: value}}`, where the keys are counts or times."""
    if not all(key[:1].isdigit() for key in document):
        keys = next(iter(document.values()))
        document = {key: {name: column[key] for name, column in document.items()} for key in keys}
    if all(key.isdigit() and len(key) < 9 for key in document):
        return list(document.values())
    name = context.time_name if all(key[:1].isdigit() for key in document) else "key"
    return [{name: key} | row for key, row in document.items()]
