"""A request's rows as a model's matrix: NaN is missing, infinity not a number, −1 an unseen label."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np
import polars as pl

from app.core.data.arrays import Floats
from app.core.data.formula import formula
from app.errors import Invalid, TooLarge
from app.files import Kind, ReadOptions, Table, parse_json, read, to_number
from app.files.context import fold, listing
from app.files.formats.json_parsing import leading_pieces
from app.files.values.cells import cell_text
from app.files.values.words import BLANKS

MAX_ROWS, MAX_CELLS = 1_000_000, 50_000_000
NO_ALIASES: Mapping[str, str] = MappingProxyType({})
_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"rows"\s*:\s*\[')

Records = list[dict[str, Any]]


class ModelInputs(Protocol):
    """The columns that a model reads, and the labels of those that hold text."""

    @property
    def features(self) -> list[str]: ...

    @property
    def categories(self) -> dict[str, list[str]]: ...


class WithSources:
    """A model's inputs, followed by the columns that its calculated inputs come from, which callers send instead."""

    def __init__(
        self, model: ModelInputs, formulas: Mapping[str, str], aliases: Mapping[str, str] = NO_ALIASES
    ) -> None:
        self.features, self.categories, self._width = list(model.features), model.categories, len(model.features)
        self._steps: list[tuple[int, str, dict[str, int]]] = []
        for name, text in reversed(list(formulas.items())):
            if name in self.features:
                sources = {source: aliases.get(source, source) for source in formula(text).sources}
                self.features += [own for own in dict.fromkeys(sources.values()) if own not in self.features]
                positions = {source: self.features.index(own) for source, own in sources.items()}
                self._steps.insert(0, (self.features.index(name), text, positions))

    def calculate(self, x: Floats) -> Floats:
        """Return the model's own columns of `x` (rows by `features`), with the calculated ones worked out.

        A value that was sent for one counts only in rows that lack a source.
        """
        if not self._steps:
            return x
        for position, text, sources in self._steps:
            values = formula(text)({name: x[:, k] for name, k in sources.items()})
            sent = x[:, list(sources.values())]
            np.copyto(x[:, position], np.where(np.isnan(values), np.inf, values), where=~np.isnan(sent).any(axis=1))
        return np.ascontiguousarray(x[:, : self._width])


def is_json(body: bytes) -> bool:
    return body[:64].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"")


def records_of(body: bytes) -> Records:
    return _checked(parse_json(body).get("rows") if body and not body.isspace() else None)


def record_batches(body: bytes) -> Iterator[Records]:
    """Yield the rows of a JSON body in one list or, if it is long, in several."""
    rest = 0
    if opening := _OPENING.match(body):
        for rows, end in leading_pieces(body, opening.end()):
            rest = end
            yield _checked(rows)
    yield records_of(b'{"rows":[' + body[rest:] if rest else body)


def _checked(rows: object) -> Records:
    if not isinstance(rows, list) or not set(map(type, rows)) <= {dict}:
        raise Invalid("no_rows", 'Send rows as {"rows": [{"column": value}]}, or as a file such as a CSV.')
    return rows


def matrix_of_records(model: ModelInputs, rows: Records, aliases: Mapping[str, str] = NO_ALIASES) -> Floats:
    """Return JSON rows as a matrix of shape (rows, features)."""
    features = model.features
    check_size(len(rows), len(features))
    if not model.categories:
        try:
            picked = map(itemgetter(*features), rows)
            plain = array("d", list(chain.from_iterable(picked) if len(features) > 1 else picked))
            return np.ndarray((len(rows), len(features)), np.float64, plain)
        except (KeyError, TypeError, OverflowError):
            pass  # Some cell is no plain number.
    spellings = spellings_in(rows, aliases)
    x = np.empty((len(rows), len(features)))
    for k, name in enumerate(features):
        cells = cells_of(name, rows, spellings, features)
        if name in model.categories:
            labels = [unicodedata.normalize("NFC", cell_text(cell)) if cell == cell else "" for cell in cells]
            x[:, k] = _codes(labels, model.categories[name])
        else:
            x[:, k] = [cell if type(cell) is float else _number(cell) for cell in cells]
    return x


def spellings_in(rows: Records, aliases: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the names that the rows use for each column. As in a file, they may differ in case and spaces."""
    columns, found = {fold(alias): column for alias, column in aliases.items()}, defaultdict(list)
    for name in dict.fromkeys(chain.from_iterable(rows)):
        found[fold(columns.get(fold(name), name))].append(name)
    return found


def cells_of(name: str, rows: Records, spellings: dict[str, list[str]], others: Sequence[str] = ()) -> list[Any]:
    """Return a column's cells under any of its spellings, but for `others`, which are columns of their own."""
    cells = [row.get(name) for row in rows]
    for spelled in spellings.get(fold(name), ()):
        if spelled != name and spelled not in others:
            cells = [row.get(spelled) if cell is None else cell for row, cell in zip(rows, cells, strict=True)]
    return cells


def table_of_file(
    model: ModelInputs,
    body: bytes,
    options: ReadOptions,
    time_column: str | None = None,
    aliases: Mapping[str, str] = NO_ALIASES,
) -> Table:
    """Read a file to predict, and refuse one that has none of the model's inputs."""
    known: dict[str, Kind] = {name: "text" if name in model.categories else "number" for name in model.features}
    known |= {alias: known[column] for alias, column in aliases.items() if column in known}
    table = read(body, options, known | ({time_column: "time"} if time_column else {}))
    if not known.keys() & table.data.columns:
        raise Invalid(
            "no_inputs",
            f"The file has {listing(table.data.columns)}, and none of the model's inputs: {listing(known)}.",
        )
    check_size(table.data.height, len(known))
    return table


def matrix_of_table(model: ModelInputs, table: Table, aliases: Mapping[str, str] = NO_ALIASES) -> Floats:
    """Return a file's rows as a matrix of shape (rows, features)."""
    x = np.full((table.data.height, len(model.features)), np.nan)
    for cells in table.data:
        if (name := aliases.get(cells.name, cells.name)) not in model.features:
            continue
        if name in model.categories:
            values = np.array(_codes(cells.to_list(), model.categories[name]), float)
        else:
            values = cells.cast(pl.Float64).to_numpy(writable=True)
            values[table.unreadable.get(cells.name, [])] = np.inf
        np.copyto(x[:, model.features.index(name)], values, where=~np.isnan(values))
    return x


def _number(cell: Any) -> float:
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in BLANKS):
        return np.nan
    number = to_number(cell)
    return np.inf if number is None else number


def _codes(cells: Sequence[str | None], labels: list[str]) -> list[float]:
    codes: dict[str | None, float] = {label: code for code, label in enumerate(labels)}
    return [codes.get(cell, -1) if cell else np.nan for cell in cells]


def check_size(rows: int, columns: int) -> None:
    """Refuse more rows than are predicted at once."""
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        most = min(MAX_ROWS, MAX_CELLS // columns)
        raise TooLarge("too_many_rows", f"This model predicts at most {most:,} rows at once. Send them in parts.")
