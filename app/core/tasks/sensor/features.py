"""The one piece of code that turns stored inputs into a sensor's features, for tuning, scoring and serving."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.compiled import lags, threads
from app.core.data.arrays import Floats, Ints, Mask
from app.core.data.dataset import DatasetView
from app.core.serialization.codec import serializable
from app.core.tasks.sensor.dynamics import LagGrid
from app.core.tasks.sensor.samples import SampleReader, Samples
from app.core.tasks.sensor.tags import Tag
from app.core.tasks.sensor.timing import Timing

CHUNK_CELLS = 2_000_000
"""About how many cells are read at once, if each tag has times of its own."""


@serializable("sensor_features")
@dataclass(frozen=True)
class Features:
    """Each tag's past, averaged into bins of lag and combined into a few features."""

    tags: list[Tag]
    timing: Timing
    grid: LagGrid
    weights: Floats
    """Of shape (tags, lag bins, features). With no features, the bins themselves come out."""

    @cached_property
    def reader(self) -> SampleReader:
        return SampleReader(self.tags)

    @property
    def columns(self) -> list[str]:
        return self.reader.columns

    @cached_property
    def width(self) -> int:
        """The number of features of each tag."""
        return int(self.weights.shape[2] or len(self.grid))

    @cached_property
    def memory(self) -> int:
        """No sample that became known longer ago than this has any say."""
        return int(self.grid.edges[-1]) + self.timing.window + int(self._holds.max())

    @cached_property
    def chunk(self) -> int:
        """The length of time that is read at once."""
        return max(CHUNK_CELLS // len(self.tags) ** 2 * self.timing.period, 4 * self.memory)

    @property
    def stretch(self) -> int:
        """How much further back each bin reaches, because a result is the mean over a window."""
        return max(0, self.timing.window - self.timing.period)

    @cached_property
    def _holds(self) -> Ints:
        return np.array([tag.hold for tag in self.tags])

    @cached_property
    def lagging(self) -> tuple[Ints, int, int, Ints, Ints, Ints, Floats]:
        """The arguments of `lagged` that say how to make the features."""
        return self.grid.edges, self.timing.period, self.stretch, self._holds, *lags.sparse(self.weights)

    def chunks(self, origins: Ints) -> Iterator[tuple[Mask | slice, int, int]]:
        """Yield groups of the times that are read together, oldest first, each with the [start, end) to read."""
        if len(origins) == 1:
            yield slice(None), int(origins[0]) - self.memory, int(origins[0]) + 1
            return
        groups = origins // self.chunk
        for group in np.unique(groups):
            own = groups == group
            yield own, int(origins[own].min()) - self.memory, int(origins[own].max()) + 1

    def at(self, dataset: DatasetView, origins: Ints) -> tuple[Floats, Mask]:
        """Return `of` at these times, for the samples as they are stored and with no validation."""
        values, fresh = (
            np.empty((len(origins), len(self.tags), self.width)),
            np.empty((len(origins), len(self.tags)), bool),
        )
        for own, start, end in self.chunks(origins):
            values[own], fresh[own] = self.of(self.reader.read(dataset, start, end), origins[own])
        return values, fresh

    def of(self, samples: Samples, origins: Ints) -> tuple[Floats, Mask]:
        """Return the features (times, tags, features), and whether each tag has a sample that is not stale."""
        shape = len(origins), len(self.tags)
        out, fresh = np.empty((*shape, self.width)), np.empty(shape, bool)

        def fill(rows: slice) -> None:
            lags.lagged(samples.times, samples.values, origins[rows], *self.lagging, out[rows], fresh[rows])

        if len(origins) * len(self.grid) < 20_000:
            fill(slice(None))
        else:
            threads.each(fill, threads.spans(len(origins), -(-len(origins) // 4)))
        return out, fresh
