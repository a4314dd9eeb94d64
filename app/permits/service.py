"""Work out the outlooks on the permits of models in memory."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isfinite
from typing import Any
from weakref import WeakKeyDictionary

from app.core.data.frame import SECOND
from app.core.permits import words
from app.core.permits.ledger import Ledger, Window
from app.core.permits.outlook import LivePermit, Outlook
from app.core.permits.permit import Permit
from app.core.permits.sources import source_of
from app.core.tasks import LiveModel
from app.core.uncertainty.predictions import Predictions, iso_time
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Invalid
from app.models.answers import QUALITIES
from app.models.loaded import LoadedVersion
from app.permits.schemas import PeriodOutlook, PermitOutlook, PermitsQuery

MOST_PERIODS = 9000
"""A year's hours."""
KEPT_FOR = 60 * SECOND
MOVED = 0.1
"""An estimate has moved once it has by this share of its interval's width."""
PAUSES, LONGEST_PAUSE = 20, 5 * SECOND
"""Where results stream in, outlooks are worked out again only after this many times as long as they took."""
_NUMBERS = ("so_far", "value", "lower", "upper", "exceedance", "remaining_limit", "remaining_lower_limit")


@dataclass(frozen=True)
class _Kept:
    outlooks: dict[str, PermitOutlook]
    view_revision: int
    present: Predictions
    made: int
    pause: int
    until: int


@dataclass
class _Attached:
    """What is kept for a live model, for as long as its permits stay the same. The model's lock guards it."""

    live: LiveModel
    written: dict[str, Permit | None]
    permits: dict[str, LivePermit] = field(default_factory=dict)
    kept: _Kept | None = None


_attached: WeakKeyDictionary[LoadedVersion, _Attached] = WeakKeyDictionary()


@dataclass(frozen=True)
class PermitsNow:
    """A model's permits, with its dataset and its own answer at one moment."""

    permits: dict[str, LivePermit]
    target: str
    view: Snapshot
    now: int
    present: Predictions

    def under_way(self, level: float) -> dict[str, PermitOutlook]:
        """Return each permit's outlook on the period under way."""
        found = {}
        for name, permit in self.permits.items():
            ledger = self.ledger(name)
            window = ledger.window(ledger.moment, permit.permit.ahead)
            found[name] = self.described(name, ledger, window, level)
            if len(newest := ledger.results.times[-1:]) and (before := ledger.window(int(newest[0]))) != window:
                found[name].previous = PeriodOutlook(**_fields(permit.outlook(ledger, before, level)))
        return found

    def ledger(self, name: str, since: int | None = None) -> Ledger:
        return self.permits[name].ledger(self.view, self.now, self.present, since)

    def described(self, name: str, ledger: Ledger, window: Window, level: float) -> PermitOutlook:
        permit, unit = self.permits[name].permit, self.view.units.get(self.target)
        return PermitOutlook(
            permit=permit,
            description=words.describe(permit, self.target, unit),
            unit=None if permit.statistic == "count" else words.results_unit(permit, unit),
            **_fields(self.permits[name].outlook(ledger, window, level)),
        )


@contextmanager
def permits_now(loaded: LoadedVersion, now: int) -> Iterator[PermitsNow]:
    """Give the permits of a sensor or a forecast to one thread at a time."""
    with loaded.attached() as (live, view):
        attached, settings = _attached.get(loaded), loaded.settings
        if attached is None or attached.live is not live or attached.written != settings.permits:
            source, zone = source_of(live, tuple(map(view.microseconds, settings.confirmed))), view.timezone or "UTC"
            permits = {
                name: LivePermit(permit, source, zone, view.aliases)
                for name, permit in settings.permits.items()
                if permit
            }
            attached = _attached[loaded] = _Attached(live, settings.permits, permits)
        present = live.present(now, settings.limits())
        assert present is not None
        yield PermitsNow(attached.permits, loaded.model.target, view, now, present)


def asked_outlooks(loaded: LoadedVersion, now: int, query: PermitsQuery) -> dict[str, PermitOutlook]:
    """Return the outlook on each of a model's permits, with every acknowledged write."""
    if not loaded.settings.permits:
        return {}
    with permits_now(loaded, now) as permits:
        if query.at is None:
            return permits.under_way(query.level)
        if (at := permits.view.microseconds(query.at)) > now:
            raise Invalid("not_yet", "`at` is in the future. Leave it out for the period under way.")
        ledgers = {name: permits.ledger(name, at) for name in permits.permits}
        return {name: permits.described(name, own, own.window(at), query.level) for name, own in ledgers.items()}


def outlooks_between(loaded: LoadedVersion, now: int, start: int, end: int) -> dict[str, list[PermitOutlook]]:
    """Return, for each permit, the figure of every period that has begun and has a part in [start, end)."""
    if not loaded.settings.permits:
        return {}
    with permits_now(loaded, now) as permits:
        ledgers = {name: permits.ledger(name, start) for name in permits.permits}
        return {
            name: [permits.described(name, own, window, 0.9) for window in own.windows(start, end)[-MOST_PERIODS:]]
            for name, own in ledgers.items()
        }


def outlooks(loaded: LoadedVersion, now: int) -> dict[str, PermitOutlook]:
    """Return the outlook on each of a model's permits, cheaply enough to ask every second.

    They are renewed for a new result or flow, an estimate that has moved, a new period, and else once a minute.
    Call it outside `loaded.attached()`.
    """
    if not loaded.settings.permits:
        return {}
    with permits_now(loaded, now) as permits:
        attached = _attached[loaded]
        if attached.kept is None or _is_outdated(attached.kept, permits):
            began = time.thread_time()
            found = permits.under_way(0.9)
            pause = min(round(PAUSES * (time.thread_time() - began) * SECOND), LONGEST_PAUSE)
            ends = [end for each in found.values() if (end := permits.view.microseconds(each.end)) > now]
            until = min([now + KEPT_FOR, *ends])
            streams = attached.kept is not None and now - attached.kept.made < LONGEST_PAUSE
            attached.kept = _Kept(found, permits.view.revision, permits.present, now, pause * streams, until)
        return attached.kept.outlooks


def _is_outdated(kept: _Kept, permits: PermitsNow) -> bool:
    if not kept.made <= permits.now < kept.until:
        return True
    if permits.now < kept.made + kept.pause:
        return False
    old, new = kept.present, permits.present
    read = {permits.target, *(permit.flow for permit in permits.permits.values() if permit.flow)}
    return bool(
        not read.isdisjoint(permits.view.changed_since(kept.view_revision))
        or {each["code"] for each in old.reasons(0)} != {each["code"] for each in new.reasons(0)}
        or abs(new.value[0] - old.value[0]) > MOVED * (old.upper[0] - old.lower[0])
    )


def _fields(outlook: Outlook) -> dict[str, Any]:
    numbers = {name: number if isfinite(number := getattr(outlook, name)) else None for name in _NUMBERS}
    plain = {
        name: getattr(outlook, name) for name in ("results", "pending", "remaining", "state", "reasons", "remarks")
    }
    start, end = map(iso_time, outlook.window)
    return (
        numbers
        | plain
        | {"start": start, "end": end, "quality": QUALITIES[outlook.quality], "quality_code": outlook.quality}
    )
