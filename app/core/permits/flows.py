"""The flow that goes with each result, by which a concentration becomes a load."""

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.data.dataset import DatasetView
from app.core.data.frame import DAY, FOREVER
from app.core.screening.error_codes import CUSTOMARY_CODES

READ_AT_ONCE = 64 * DAY


class Flows:
    """The means of a column over spans of time. It keeps them, since the flow may have a sample every second."""

    def __init__(self, column: str) -> None:
        self._column, self._revision = column, -1
        self._spans, self._means = np.empty((0, 2), np.int64), np.empty(0)

    def means(self, dataset: DatasetView, starts: Ints, ends: Ints) -> Floats:
        """Return the mean of the sound samples in each of these rising spans, or NaN where there is none."""
        if dataset.types.get(self._column) != "number":
            return np.full(len(starts), np.nan)
        if dataset.revision != self._revision:
            valid = self._spans[:, 1] <= dataset.changed_since(self._revision).get(self._column, (FOREVER,))[0]
            self._spans, self._means, self._revision = self._spans[valid], self._means[valid], dataset.revision
        spans, places = np.column_stack([starts, ends]), self._spans[:, 0].searchsorted(starts)
        found = np.append(self._means, np.nan)[places]
        new = np.flatnonzero((np.vstack([self._spans, [FOREVER, FOREVER]])[places] != spans).any(axis=1))
        for part in np.split(new, np.flatnonzero(np.diff(starts[new] // READ_AT_ONCE)) + 1) if len(new) else ():
            found[part] = self._read(dataset, spans[part])
        if len(spans) >= len(self._spans) / 2:  # The few samples at the lab do not push out the many results.
            self._spans, self._means = spans, found
        return found

    def _read(self, dataset: DatasetView, spans: Ints) -> Floats:
        frame = dataset.series([self._column], int(spans.min()), int(spans.max()))
        assert frame.times is not None
        values, (low, high) = frame.columns[self._column], dataset.ranges.get(self._column, (-np.inf, np.inf))
        sound = (values >= low) & (values <= high) & (np.abs(values) < 1e30)
        # 9999 may be a true flow, but not where it is several times the usual one.
        if (codes := sound & np.isin(values, CUSTOMARY_CODES)).any():
            usual = np.abs(values[sound & ~codes])
            sound &= ~(codes & ((values < 0) | (values > 2 * usual.max(initial=0))))
        first, stop = frame.times[sound].searchsorted(spans.T)
        sums = np.add.reduceat(np.append(values[sound], 0), np.column_stack([first, stop]).ravel())[::2]
        return np.where(stop > first, sums / np.maximum(stop - first, 1), np.nan)
