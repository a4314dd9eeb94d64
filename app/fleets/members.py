"""Which columns are a fleet's members, what their models are called, and the recipe of each."""

import difflib
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

from app.core.spec.recipe import Recipe, SharedRecipe
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Invalid

_NAME_LENGTH = 64


def matching(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """Return the names that any pattern matches. A pattern that is itself one of the names matches only that."""
    found: list[str] = []
    for pattern in dict.fromkeys(patterns):
        if pattern in names:
            found.append(pattern)
        elif _is_pattern(pattern):
            literal_brackets = pattern.replace("[", "[[]")  # Columns have their units in brackets.
            found += [name for name in names if fnmatchcase(name, literal_brackets)]
    return list(dict.fromkeys(found))


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def targets_of(request: dict[str, Any], view: Snapshot) -> list[str]:
    """Return the columns that a stored request names, and the number columns that its patterns match.

    A pattern does not take the request's features, or a column that only tells rows apart.
    """
    named = [name for name in (*request["targets"], *(request.get("totals") or ())) if name in view.types]
    passed_over = {*(request.get("features") or ()), view.schema.key_column}
    numbers = {name: kind for name, kind in view.schema.known.items() if kind == "number" and name not in passed_over}
    patterns = [pattern for pattern in request["targets"] if pattern not in view.types]
    found = {*named, *matching(patterns, numbers)}
    return [name for name in view.types if name in found]


def check_named(names: Iterable[str], columns: Collection[str], field: str) -> None:
    """Refuse a name that is neither a column nor a pattern, since it is most likely mistyped."""
    for name in names:
        if name not in columns and not _is_pattern(name):
            close = difflib.get_close_matches(name, list(columns), 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise Invalid("unknown_column", f"`{field}` names {name!r}, which is not a column of the dataset.{hint}")


def model_names(fleet: str, targets: Sequence[str], taken: Iterable[str]) -> list[str]:
    """Return a free name for each target's model: FLEET.TARGET, or the nearest that a model may have."""
    used, names = set(taken), []
    for target in targets:
        names.append(next(name for name in _candidates(fleet, target) if name not in used))
        used.add(names[-1])
    return names


def _candidates(fleet: str, target: str) -> Iterator[str]:
    word = re.sub(r"[^A-Za-z0-9._]+", "-", target).strip("-._")
    if word and len(plain := f"{fleet}.{word}") <= _NAME_LENGTH:
        yield plain
    for number in count():
        mark = hashlib.sha256(f"{number} {fleet} {target!a}".encode()).hexdigest()[:6]
        yield f"{fleet}.{word}"[: _NAME_LENGTH - 7].rstrip("-._") + f"-{mark}"


def recipe_of(request: dict[str, Any], target: str) -> Recipe:
    """Return a member's recipe, yet to be checked. Its target is left out of whatever names the inputs."""

    def without_target(fields: dict[str, Any], *names: str) -> dict[str, Any]:
        by_input = {name: fields[name] for name in names if name in fields}
        return fields | {name: {k: v for k, v in given.items() if k != target} for name, given in by_input.items()}

    fields = without_target({name: request[name] for name in SharedRecipe.model_fields.keys() & request}, "signs")
    if fields.get("task"):
        fields["task"] = without_target(fields["task"], "input_delays", "dynamics")
    if fields.get("features"):
        fields["features"] = [name for name in fields["features"] if name != target]
    return Recipe.model_validate(fields | {"target": target})


def cells_of(view: Snapshot, target: str) -> int:
    """Return how many values were sent for a column, or for the sparsest of those that it is calculated from."""
    extents = (view.statistics.get(name) for name in view.calculated.get(target) or [target])
    return min(extent.cells if extent else 0 for extent in extents)
