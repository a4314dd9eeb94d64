"""A file's bytes, or JSON rows, to typed columns. Knows no web or database."""

from app.files.export import write_csv
from app.files.formats.json_parsing import parse_json
from app.files.options import ReadOptions
from app.files.reader import from_records, read
from app.files.records import known_values
from app.files.table import DatasetMemory, Kind, Table
from app.files.values.instants import to_time
from app.files.values.numbers import to_number

__all__ = [
    "DatasetMemory",
    "Kind",
    "ReadOptions",
    "Table",
    "from_records",
    "known_values",
    "parse_json",
    "read",
    "to_number",
    "to_time",
    "write_csv",
]
