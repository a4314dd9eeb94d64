"""Which members are the totals of which: as the request says, or else as the data shows."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from app.core.ensemble.hierarchy import find_totals
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Invalid
from app.fleets.members import check_named, matching

NEWEST_ROWS = 1000
"""How many rows a total is recognised by."""


def check_totals(request: dict[str, Any], targets: Sequence[str], view: Snapshot) -> None:
    """Refuse declared totals that are not of forecasts, lack parts, or are parts of themselves."""
    if not (declared := request.get("totals")):
        return
    if request["task"]["kind"] != "forecast":
        raise Invalid("bad_totals", "Only forecasts are made to add up. Leave out `totals`.")
    check_named([name for total, parts in declared.items() for name in (total, *parts)], view.types, "totals")
    if strays := {name for parts in declared.values() for name in parts if name in view.types} - set(targets):
        raise Invalid("bad_totals", f"The part {min(strays)!r} is no member. Add it to `targets`.")
    totals = totals_of(request, targets, view)
    if lacking := declared.keys() - totals.keys():
        raise Invalid("bad_totals", f"The total {min(lacking)!r} has to be a column, with parts among the members.")
    try:
        TopologicalSorter(totals).prepare()
    except CycleError as cycle:
        raise Invalid("bad_totals", f"The total {cycle.args[1][0]!r} would be a part of itself.") from None


def totals_of(request: dict[str, Any], targets: Sequence[str], view: Snapshot) -> dict[str, list[str]]:
    """Return, by target, the targets that add up to it."""
    if request["task"]["kind"] != "forecast":
        return {}
    if (declared := request.get("totals")) is not None:
        known = dict.fromkeys(targets)
        found = {total: [part for part in matching(parts, known) if part != total] for total, parts in declared.items()}
        return {total: parts for total, parts in found.items() if parts and total in known}
    names = [name for name in targets if view.schema.known.get(name) == "number"]
    if len(names) < 3:
        return {}
    values = np.array(list(view.series(names, last=NEWEST_ROWS).columns.values()))
    return {names[total]: [names[part] for part in parts] for total, parts in find_totals(values).items()}
