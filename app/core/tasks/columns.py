"""Which columns a job learns from, and whether they will do."""

import difflib
import re

import numpy as np

from app.core.data.arrays import Array, Floats
from app.core.data.by_column import each_series
from app.core.data.dataset import DatasetView, value_columns
from app.core.data.frame import Frame, is_text
from app.errors import Invalid

MIN_ROWS, MAX_INPUTS, MAX_LABELS = 8, 500, 32
LARGEST = 1e100
ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|no|nr|index|record|row|serial|counter|unnamed: 0)\W*$)|[a-z]I[dD]$|[序编編]号")


def _known(column: Floats) -> Floats:
    return column[~np.isnan(column)]


def _require(frame: Frame, name: str, role: str) -> Array:
    if name not in frame.columns:
        close = difflib.get_close_matches(name, list(frame.columns), 1)
        hint = (
            f"Did you mean {close[0]!r}?"
            if close
            else f"It has {', '.join(map(repr, list(frame.columns)[:20])) or 'none'}."
        )
        raise Invalid("unknown_column", f"The {role} {name!r} is not a number or text column of the dataset. {hint}")
    column = frame.columns[name]
    if not is_text(column) and np.abs(_known(column)).max(initial=0) > LARGEST:
        raise Invalid("absurd_value", f"The {role} {name!r} has a value past {LARGEST:g}. Withdraw or correct it.")
    return column


def each_alone(dataset: DatasetView, names: list[str]) -> Frame:
    """Return what `check_target` and `check_features` look at. It reads no other column, and joins none by time."""
    empty: dict[str, Array] = dict.fromkeys(value_columns(dataset), np.empty(0))
    found = each_series(dataset, [name for name in names if name in empty])
    return Frame(empty | {name: frame.columns[name] for name, frame in found})


def check_target(frame: Frame, target: str) -> None:
    """Refuse a target that is unknown, text, constant or too short."""
    column = _require(frame, target, "target")
    if is_text(column):
        raise Invalid("text_target", f"The target {target!r} holds text. Choose a number column.")
    known = _known(column)
    if len(known) < MIN_ROWS:
        raise Invalid("too_few_rows", f"Only {len(known)} rows have a value of {target!r}. Send at least {MIN_ROWS}.")
    if known.min() == known.max():
        raise Invalid(
            "constant_target", f"The target {target!r} is constant at {known[0]:g}, so there is nothing to learn."
        )


def check_features(frame: Frame, target: str, features: list[str]) -> None:
    """Refuse features that are unknown, empty, repeated or too many."""
    if not features:
        raise Invalid("no_features", f"No column is left to predict {target!r} from. Name some in `features`.")
    if target in features:
        raise Invalid("target_as_feature", f"The target {target!r} cannot also be one of the features.")
    if len(set(features)) < len(features):
        raise Invalid("repeated_feature", f"The feature {max(features, key=features.count)!r} is named twice.")
    width = 0
    for name in features:
        column = _require(frame, name, "feature")
        count = len(set(column) - {None}) if is_text(column) else int(not np.isnan(column).all())
        if not count:
            raise Invalid("empty_feature", f"The feature {name!r} has no values. Leave it out of `features`.")
        if count > MAX_LABELS:
            raise Invalid(
                "too_many_labels",
                f"The text column {name!r} has {count} different values, and a category may have {MAX_LABELS}. "
                "Leave it out of `features`.",
            )
        width += count
    if width > MAX_INPUTS:
        raise Invalid(
            "too_many_features",
            f"That is {width} inputs, counting each label. Name at most {MAX_INPUTS} in `features`.",
        )


def counts_rows(name: str, values: Floats, in_time: bool) -> bool:
    """Return whether a column is an id, a row number or a totaliser, whose new values are never seen before."""
    steps = np.diff(values)
    if in_time and len(steps) >= 100 and steps.min() >= 0 and np.mean(steps > 0) > 0.5:
        return True
    if (values != np.rint(values)).any() or len(np.unique(values)) < len(values):
        return False
    return bool(ID_NAME.search(name)) or bool(np.mean(np.abs(steps) == 1) > 0.9)


def default_numbers(frame: Frame, target: str) -> list[str]:
    """Return the other number columns, less constants, ids, counters and those measured only with a sparse target."""
    labelled = ~np.isnan(frame.columns[target])
    varying, useful = [], []
    for name, column in frame.columns.items():
        if name == target or is_text(column):
            continue
        present = ~np.isnan(column)
        values = column[present]
        if len(values) < 2 or values.min() == values.max():
            continue
        varying.append(name)
        with_target = labelled.mean() < 0.5 and (present & ~labelled).sum() <= 0.1 * present.sum()
        if not with_target and not counts_rows(name, values, frame.times is not None):
            useful.append(name)
    return useful or varying
