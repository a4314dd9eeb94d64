"""Reading a request's body as rows for a dataset, with what earlier writes taught."""

from dataclasses import replace
from math import isfinite
from typing import Any

import polars as pl

from app import files
from app.datasets.dataset_schema import DatasetSchema
from app.datasets.schemas import WriteOptions
from app.errors import Invalid
from app.files import DatasetMemory, Kind, Table
from app.files.values.cells import is_padded
from app.files.values.words import is_status

Records = tuple[list[dict[str, object]], dict[str, str]]
"""JSON rows, and the units stated beside them."""

ALWAYS_APPLIED = ("series_column", "below_limit")
TIE_BREAKERS = {
    "ambiguous_date": ("day_first", "year_first"),
    "ambiguous_number": ("decimal",),
    "ambiguous_suffix": ("suffix_k",),
}
"""Applied only where a later file cannot tell, since it may come from another program."""


def records_in(body: bytes) -> Records | None:
    """Return the rows of a body like `{"rows": [{...}]}`, or None for any other, which is a file."""
    if not body[:64].lstrip().startswith(b"{"):
        return None
    try:
        document = files.parse_json(body)
    except Invalid:
        return None  # Perhaps JSON Lines.
    rows, units = document.get("rows"), document.get("units") or {}
    shapes = set(map(type, rows)) if isinstance(rows, list) else {type(rows)}
    if "rows" not in document or shapes == {list}:
        return None
    if not isinstance(rows, list) or shapes - {dict}:
        raise Invalid("bad_rows", '`rows` is a list of objects, as in {"rows": [{"flow": 1.5}]}.')
    if not isinstance(units, dict) or not all(isinstance(u, str) and u.isprintable() for u in units.values()):
        raise Invalid("bad_units", '`units` gives a text for each column, as in {"TN": "mg/l"}.')
    return rows, units


def known_row(row: dict[str, object], schema: DatasetSchema) -> dict[str, Any] | None:
    """Return the values of a row that `read` would have nothing to say about, or None for any other."""
    if schema.options.get("series_column") or not schema.formulas.keys().isdisjoint(row):
        return None
    if any(name in row and row[name] not in words for name, words in schema.unsettled.items()):
        return None
    measured = schema.measured
    others = {name: [cell] for name, cell in row.items() if not (name in measured and _is_finite(cell))}
    if any(isinstance(cell, str) and len(cell) == 10 for (cell,) in others.values()):
        others = {name: [cell] for name, cell in row.items()}  # A date may have its hour in any column.
    if (values := files.known_values(others, schema.known)) is None:
        return None
    row = row | {name: value for name, (value,) in values.items()}
    return {name: value for name, value in row.items() if value is not None}


def _is_finite(cell: object) -> bool:
    return type(cell) is float and isfinite(cell)


def read(source: bytes | Records, schema: DatasetSchema, options: WriteOptions) -> Table:
    """Read a file or JSON rows for a dataset, with the choices of earlier writes where it needs them."""
    options, applied = _with(options, schema, ALWAYS_APPLIED), dict[str, object]()
    while True:
        try:
            table = _read(source, options, schema)
            break
        except Invalid as problem:
            names = TIE_BREAKERS.get(problem.code, ())
            if (informed := _with(options, schema, names)) is options:
                raise
            options = informed
            applied |= {name: schema.options[name] for name in names if name in schema.options}
    notes = [f"Read with {name}={value}, as earlier writes were" for name, value in applied.items()]
    return replace(table, notes=table.notes + notes) if notes else table


def _with(options: WriteOptions, schema: DatasetSchema, names: tuple[str, ...]) -> WriteOptions:
    recalled = {n: schema.options[n] for n in names if n in schema.options and getattr(options, n) is None}
    return options.model_copy(update=recalled) if recalled else options


def _read(source: bytes | Records, options: WriteOptions, schema: DatasetSchema) -> Table:
    table = _read_as(source, options, schema, schema.known)
    unsettled = [name for name in schema.unsettled if name in table.data.columns]
    if numbers := [name for name in unsettled if _are_first_numbers(table.data[name], schema.unsettled[name])]:
        return _read_as(source, options, schema, schema.known | dict.fromkeys(numbers, "number"))
    return table


def _are_first_numbers(cells: pl.Series, words: tuple[str, ...]) -> bool:
    """Return whether these cells show that a column's first words were a status and not labels."""
    distinct = cells.drop_nulls().cast(pl.String).unique(maintain_order=True).head(100)
    new = [cell for cell in distinct if cell not in words and not is_status(cell)]
    numbers = [number for cell in new if not is_padded(cell) and (number := files.to_number(cell)) is not None]
    # Beside several words, a whole number may be one more label.
    return 2 * len(numbers) > len(new) and (len(words) == 1 or len(numbers) > 3 or any(n % 1 for n in numbers))


def _read_as(source: bytes | Records, options: WriteOptions, schema: DatasetSchema, known: dict[str, Kind]) -> Table:
    """Read a write with these types. With a `prefix`, the reader sees the dataset's names without it."""
    if prefix := options.prefix:
        own = {name: kind for name, kind in known.items() if kind != "number" or name == schema.key_column}
        known = own | {name.removeprefix(prefix): "number" for name in known.keys() - own if name.startswith(prefix)}
    start = prefix or ""
    memory = DatasetMemory(
        {name.removeprefix(start): c.unit for name, c in schema.columns.items() if c.unit and name.startswith(start)},
        {
            name.removeprefix(start): series
            for name, series in schema.series.items()
            if name.startswith(start) or schema.known.get(name) == "text"
        },
    )
    if isinstance(source, bytes):
        table = files.read(source, options, known, memory)
    else:
        table = _with_units(files.from_records(source[0], options, known, memory), source[1], schema)
    if not prefix:
        return table
    fixed = (schema.key_column, options.key_column, *(name for name, kind in known.items() if kind != "number"))
    numbers = [cells.name for cells in table.data if cells.dtype in (pl.Float64, pl.Null) and cells.name not in fixed]
    for taken in {prefix + name for name in numbers} & ({*table.data.columns} - {*numbers}):
        raise Invalid("bad_option", f"With this `prefix`, two columns would be called {taken!r}. Choose another.")
    return table.renamed({name: prefix + name for name in numbers})


def _with_units(table: Table, units: dict[str, str], schema: DatasetSchema) -> Table:
    for name in units:
        if name not in table.data.columns and not schema.has_column(name):
            raise Invalid("unknown_column", f"`units` names {name!r}, which is no column. Check its spelling.")
    stated = {name: unit for name, unit in units.items() if unit and name in table.data.columns}
    return replace(table, units=table.units | stated) if stated else table
