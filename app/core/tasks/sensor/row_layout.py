"""The columns of the rows that a sensor's experts see. From FEATURES on come each tag's features in turn."""

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Floats, Ints
from app.core.data.frame import DAY, wall_clock
from app.core.tasks.sensor.timing import Timing

SIGNED = 0
"""The effect of the inputs that have a declared sign; 0 where there are none."""
ONE = 1
TIME = 2
"""In usual gaps between results."""
SINE, COSINE = 3, 4
"""Of the time of day."""
LAST, LAST_CHANGE = 5, 6
"""The newest known result, and its change from the one before."""
FITTED_VALUE, REFITTED_VALUE = 7, 8
"""The prediction of the job's method: as it was tuned, and as fitted again on the newest results."""
FEATURES = 9
NAMES = ["signed", "one", "time", "sine", "cosine", "last result", "last change", "fitted value", "refitted value"]


def timed_rows(values: Floats, times: Ints, timing: Timing) -> Floats:
    """Return rows for features of shape (times, tags, features), with the columns of time filled in."""
    rows = np.zeros((len(times), FEATURES + values.shape[1] * values.shape[2]))
    lay_out(np.ascontiguousarray(values), times, wall_clock(times, timing.timezone), timing.gap, rows)
    return rows


@compiled
def lay_out(values: Floats, times: Ints, local_times: Ints, gap: int, rows: Floats) -> None:
    """Fill rows of zeros as `timed_rows` gives them, given the times on the plant's clock too."""
    count, tags, width = values.shape
    for i in range(count):
        row, angle = rows[i], local_times[i] % DAY * (2 * np.pi / DAY)
        row[ONE], row[TIME], row[SINE], row[COSINE] = 1, times[i] / gap, np.sin(angle), np.cos(angle)
        for k in range(tags):
            for f in range(width):
                row[FEATURES + k * width + f] = values[i, k, f]
