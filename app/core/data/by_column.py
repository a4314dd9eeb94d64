"""Read the whole history of many columns, each on its own."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

from app.core.data.dataset import DatasetView
from app.core.data.frame import Frame, present


@runtime_checkable
class StoredInGroups(Protocol):
    """A dataset that reads several columns for little more than the cost of one."""

    def groups(self, columns: Sequence[str]) -> list[list[str]]:
        """Return the columns in groups that are stored together, each small enough to be read at once."""


def each_series(dataset: DatasetView, columns: Sequence[str], end: int | None = None) -> Iterator[tuple[str, Frame]]:
    """Yield, in any order, each column with a frame of the values that it has before `end`, and no empty cell."""
    columns = list(dict.fromkeys(columns))
    for group in dataset.groups(columns) if isinstance(dataset, StoredInGroups) else [[name] for name in columns]:
        frame = dataset.series(group, end=end)
        for name in group:
            alone = Frame({name: frame.columns[name]}, frame.times, timezone=frame.timezone)
            yield name, alone if (known := present(alone.columns[name])).all() else alone.take(known)
