"""What was changed in a model and in the reading of its dataset, from the audit trail."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from app.audit.tables import audit
from app.core.permits import words
from app.core.permits.permit import Permit
from app.reports.periods import microseconds_of
from app.reports.replays import Spell

_SETTINGS = {"limit": "limit", "lower_limit": "lower limit"}


@dataclass(frozen=True)
class Change:
    time: datetime
    who: str
    what: str


def promotions(connection: sa.Connection, model: str, created: datetime) -> list[Spell]:
    """Return when each version went live. An earlier model of the same name does not count."""
    query = audit.select().where(audit.c.subject == model, audit.c.action == "promote_version", audit.c.time >= created)
    return [
        (microseconds_of(row.time), row.details["version"]) for row in connection.execute(query.order_by(audit.c.time))
    ]


def changes_of(
    connection: sa.Connection, model: str, dataset: str, target: str, created: datetime, start: datetime, end: datetime
) -> list[Change]:
    """Return the changes in [start, end), the oldest first."""
    of_model = sa.and_(
        audit.c.subject == model, audit.c.action.in_(("promote_version", "configure_model")), audit.c.time >= created
    )
    of_dataset = sa.and_(audit.c.subject == dataset, audit.c.action == "change_dataset")
    query = audit.select().where(sa.or_(of_model, of_dataset), audit.c.time >= start, audit.c.time < end)
    rows = connection.execute(query.order_by(audit.c.time))
    return [
        Change(row.time, "a job" if row.who.startswith("job ") else row.who, what)
        for row in rows
        if (what := _in_words(row.action, row.details, target))
    ]


def _in_words(action: str, details: dict[str, Any], target: str) -> str:
    if action == "promote_version":
        before = f", in place of version {details['previous']}" if details.get("previous") else ""
        return f"Version {details['version']} went live{before}."
    if action == "change_dataset":
        named = [name.replace("_", " ") for name in details if name != "revision"]
        return f"The dataset's settings were changed: {', '.join(named)}."
    parts = [
        f"The {noun} was removed." if details[name] is None else f"The {noun} was set to {details[name]:,.12g}."
        for name, noun in _SETTINGS.items()
        if name in details
    ]
    for name, permit in details.get("permits", {}).items():
        written = permit and words.describe(Permit.model_construct(**permit), target, None)
        parts.append(f"The permit “{name}” was set: {written}." if written else f"The permit “{name}” was removed.")
    if "confirmed" in details:
        parts.append(f"The list of confirmed results was set, and has {len(details['confirmed'])}.")
    return " ".join(parts)
