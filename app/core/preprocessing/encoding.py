"""Encode the raw values of a model's inputs as numbers that it can compute with, and note what was wrong with them.

A raw value is a number or a category's index. NaN is missing, +inf is not a number, and −1 is a
label that training never saw.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Array, Floats, Ints
from app.core.data.frame import Frame
from app.core.screening.error_codes import ABSURD, CUSTOMARY_CODES, MARGIN, usual_range, width_of
from app.core.serialization.codec import serializable
from app.core.uncertainty.findings import Reason

MISSING, NOT_A_NUMBER, OUT_OF_RANGE = int(Reason.MISSING), int(Reason.NOT_A_NUMBER), int(Reason.OUT_OF_RANGE)
UNSEEN = int(Reason.NOVEL)


def labels_of(column: Array) -> list[str]:
    return sorted(set(column) - {None})


def raw_matrix(frame: Frame, features: list[str], categories: dict[str, list[str]]) -> Floats:
    """Return the frame's raw values, of shape (rows, features)."""
    raw = np.empty((len(frame), len(features)))
    for k, name in enumerate(features):
        if name in categories:
            codes = {label: float(code) for code, label in enumerate(categories[name])} | {None: np.nan}
            raw[:, k] = [codes.get(label, -1.0) for label in frame.columns[name]]
        else:
            raw[:, k] = frame.columns[name]
    return raw


@compiled
def _encode(
    raw: Floats, limits: Floats, believed: Floats, typical: Floats, starts: Ints, x: Floats, flags: Ints, lost: Floats
) -> None:
    rows, inputs = raw.shape
    for i in range(rows):
        for k in range(inputs):
            value, start, stop = raw[i, k], starts[k], starts[k + 1]
            low, high, span, is_category, harm = (limits[k, 0], limits[k, 1], limits[k, 2], limits[k, 3], limits[k, 4])
            outside, usable = max(low - value, value - high), believed[k, 0] <= value <= believed[k, 1]
            if np.isnan(value):
                flags[i, k] = MISSING
            elif np.isinf(value):
                flags[i, k] = NOT_A_NUMBER
            elif is_category and value < 0:
                flags[i, k] = UNSEEN
            elif outside > MARGIN * span or not usable:
                flags[i, k] = OUT_OF_RANGE
                usable &= outside <= ABSURD * span and not (value == CUSTOMARY_CODES).any()
            if flags[i, k] and not (flags[i, k] == OUT_OF_RANGE and usable):
                for j in range(start, stop):
                    x[i, j] = typical[j]
                lost[i, 0], lost[i, 1] = lost[i, 0] + 1, lost[i, 1] + harm
            elif is_category:
                x[i, start + int(value)] = 1
            else:
                x[i, start] = value


@serializable("encoder")
@dataclass(frozen=True)
class Encoder:
    """One-hot encodes text inputs, and puts a typical value in the place of an input that has failed."""

    features: list[str]
    categories: dict[str, list[str]]
    ranges: Floats
    """Each input's lowest and highest value in training, but for error codes."""
    typical: Floats
    """For each encoded column, what stands in for a failed input: a median, or a label's share."""
    harm: Floats
    """For each input, the mean squared change of a prediction when it fails."""

    @classmethod
    def learn(cls, raw: Floats, features: list[str], categories: dict[str, list[str]]) -> "Encoder":
        """Learn each input's usual range and typical value from raw training rows (rows, inputs)."""
        ranges: list[tuple[float, float]] = []
        typical = []
        for name, column in zip(features, raw.T, strict=True):
            known = column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1)
            if name in categories:
                ranges.append((0, len(categories[name]) - 1))
                typical += [np.mean(known == code) for code in range(len(categories[name]))]
            else:
                ranges.append(usual_range(known))
                typical.append(np.median(known))
        return cls(features, categories, np.array(ranges, float), np.array(typical), np.zeros(len(features)))

    @cached_property
    def starts(self) -> Ints:
        """Where each input's encoded columns begin, and where the last one's end."""
        return np.cumsum([0, *(len(self.categories.get(name, "1")) for name in self.features)])

    @cached_property
    def names(self) -> list[str]:
        """The names of the encoded columns."""
        labelled = (
            [f"{name} \N{ELEMENT OF} {label}" for label in self.categories.get(name, [])] for name in self.features
        )
        return [column for name, own in zip(self.features, labelled, strict=True) for column in own or [name]]

    @cached_property
    def _limits(self) -> Floats:
        low, high = self.ranges.T
        span = [width_of(*ends) for ends in self.ranges.tolist()]
        return np.column_stack([low, high, span, [name in self.categories for name in self.features], self.harm])

    @cached_property
    def unbounded(self) -> Floats:
        """The bounds (inputs, 2) of inputs that have none."""
        return np.tile([-np.inf, np.inf], (len(self.features), 1))

    def __call__(self, raw: Floats, believed: Floats | None = None) -> tuple[Floats, Ints, Floats]:
        """Encode raw rows (rows, inputs). The typical value stands in for an input that is missing or not `believed`.

        Returns the encoded rows, their `Reason` bits (rows, inputs + 1), and for each row the count and the summed
        `harm` of its failed inputs.
        """
        (rows, inputs), believed = raw.shape, self.unbounded if believed is None else believed
        x, flags, lost = (
            np.zeros((rows, len(self.typical))),
            np.zeros((rows, inputs + 1), np.uint16),
            np.zeros((rows, 2)),
        )
        _encode(raw, self._limits, believed, self.typical, self.starts, x, flags, lost)
        return x, flags, lost
