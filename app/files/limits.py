"""Sizes past which a file is refused before it takes the memory."""

from app.errors import TooLarge

MAX_COLUMNS = 5_000
MAX_WIDTH = 20_000  # of a row in a file, since dates may run across
MAX_CELLS = 250_000_000
MAX_SPARSE_CELLS = 50_000_000  # of a table that is built cell by cell, or spread from long rows


def cell_budget(size: int) -> int:
    """Return how many cells `size` bytes may span. Short rows and repeats let a few bytes claim any number."""
    return min(max(5_000_000, 2 * size), MAX_CELLS)


def check_size(rows: int, columns: int, max_cells: int = MAX_CELLS, max_columns: int = MAX_COLUMNS) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > max_columns:
        raise TooLarge(
            "too_many_columns",
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Send only those you need.",
        )
    if rows * columns > max_cells:
        raise TooLarge(
            "too_many_cells",
            f"The table spans {rows:,} rows by {columns:,} columns, past its limit of {max_cells:,} cells. "
            "Send it in parts, without stray cells far from the data.",
        )


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse a file that unpacks to far more than its own size."""
    limit = min(max(64 << 20, 100 * packed), 2 << 30)
    if unpacked > limit:
        raise TooLarge(
            "unpacks_too_large",
            f"The file unpacks to over {limit >> 20:,} MiB, the limit for one of its size. "
            "Send it as uncompressed CSV, or in parts.",
        )
