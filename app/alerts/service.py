"""Make, change, silence and delete alerts, and store their turns. The engine judges them."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from app.alerts.schemas import Alert, AlertPage, AlertPatch, AlertRequest, AlertSettings, AlertState
from app.alerts.tables import alerts, channels, deliveries, events
from app.alerts.transitions import AlertStatus, Thresholds, Turn
from app.audit import service as audit
from app.core import tasks
from app.core.screening.newest import newest_sample
from app.errors import Conflict, Invalid, NotFound
from app.infra.database import Database, RawStatement, now
from app.models.cache import ModelCache
from app.models.loaded import LoadedVersion, clock
from app.models.service import unknown_model
from app.models.tables import models
from app.web.paging import Paging
from app.web.preconditions import check_unchanged

_ALL = alerts.select().where(alerts.c.model_id.is_not(None)).order_by(alerts.c.name)
_IS_OPEN = alerts.c.name.in_(sa.select(events.c.alert).filter_by(open=True))
_RAISED: Any = sa.select(alerts.c.name, models.c.name.label("model"), _IS_OPEN.label("raised")).join(models)
_REVISIONS = RawStatement(sa.select(alerts.c.model_id, alerts.c.id, alerts.c.revision).order_by(alerts.c.id))


class Alerts:
    """The alerts in the database."""

    def __init__(self, database: Database, cache: ModelCache) -> None:
        self._database, self._cache = database, cache

    def create(self, request: AlertRequest) -> Alert:
        loaded = self._cache.look_up(request.model)
        settings = _checked(AlertSettings(**request.model_dump(exclude={"since"})), loaded, is_new=True)
        status = AlertStatus(judge_from=_first_to_judge(request, loaded))
        new = {"id": uuid4().hex, "name": request.name, "model_id": loaded.id, "created": now(), "revision": 1}
        new |= {"turn": 0, "settings": settings.model_dump(mode="json"), "status": status.model_dump(mode="json")}
        self.delete_orphans()  # One may hold the name.
        try:
            with self._database.writing() as transaction:
                _hold_channels(transaction, settings.channels)
                held = sa.select(models.c.id).filter_by(id=loaded.id).with_for_update(read=True, key_share=True)
                if not transaction.scalar(held):
                    raise unknown_model(request.model)
                transaction.execute(alerts.insert().values(new))
                given = request.model_dump(exclude_unset=True, exclude={"name"})
                audit.record(transaction, "create_alert", request.name, **given)
        except sa.exc.IntegrityError:
            detail = f"There is an alert '{request.name}'. Change it with PATCH, or take another name."
            raise Conflict("alert_exists", detail) from None
        return self.get(request.name)

    def change(self, name: str, patch: AlertPatch, if_match: str | None) -> Alert:
        changes, loaded = patch.model_dump(exclude_unset=True), self._cache.look_up(self.get(name).model)
        with self._database.writing() as transaction:
            _hold_channels(transaction, patch.channels)
            row = _locked(transaction, name)
            check_unchanged(if_match, AlertSettings(**row.settings).model_dump(include=set(AlertPatch.model_fields)))
            settings = _checked(AlertSettings(**row.settings | changes), loaded, is_new=bool(patch.permit))
            _revise(transaction, row, settings=settings.model_dump(mode="json"))
            audit.record(transaction, "change_alert", name, **changes)
        return self.get(name)

    def silence(self, name: str, seconds: float | None) -> Alert:
        """Silence an alert for so long from now, or with None end its silence."""
        until = None if seconds is None else now() + timedelta(seconds=seconds)
        with self._database.writing() as transaction:
            _revise(transaction, _locked(transaction, name), silenced_until=until)
            audit.record(transaction, "silence_alert", name, until=until)
        return self.get(name)

    def delete(self, name: str) -> None:
        with self._database.writing() as transaction:
            _end(transaction, _locked(transaction, name), "The alert was deleted, and the model is no longer watched.")
            audit.record(transaction, "delete_alert", name)

    def delete_orphans(self) -> None:
        """Delete the alerts of deleted models, and clear those that were raised."""
        with self._database.writing() as transaction:
            for row in transaction.execute(alerts.select().filter_by(model_id=None).with_for_update()).all():
                _end(transaction, row, "The model was deleted, and is no longer watched.")
                audit.record(transaction, "delete_alert", row.name, with_model=row.settings["model"])

    def get(self, name: str) -> Alert:
        for row in self._rows(_ALL.filter_by(name=name)):
            return _shown(row)
        raise _unknown(name)

    def page(self, paging: Paging, model: str | None, state: AlertState | None) -> AlertPage:
        query = _ALL.join(models).where(models.c.name == model) if model else _ALL
        if state is None:
            return AlertPage.of([_shown(row) for row in self._rows(paging.of(query))], paging)
        found = [alert for alert in map(_shown, self._rows(query)) if alert.state == state]
        return AlertPage.of(found[paging.offset :], paging)

    def revisions(self) -> dict[str | None, list[tuple[str, int]]]:
        """Return, by model id, the id and the revision of each alert. None stands for deleted models."""
        found: dict[str | None, list[tuple[str, int]]] = {}
        with self._database.reading() as connection:
            for model_id, alert_id, revision in _REVISIONS(connection):
                found.setdefault(model_id, []).append((alert_id, revision))
        return found

    def of_model(self, model_id: str) -> list[sa.Row[Any]]:
        return self._rows(_ALL.filter_by(model_id=model_id))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the metric of the alerts."""
        family = GaugeMetricFamily("softgauge_alert_raised", "1 while it is raised.", labels=["alert", "model"])
        for row in self._rows(_RAISED):
            family.add_metric([row.name, row.model], row.raised)
        yield family

    def _rows(self, query: sa.Select[Any]) -> list[sa.Row[Any]]:
        with self._database.reading() as connection:
            return list(connection.execute(query))


def begin_turn(row: sa.Row[Any], heed_silence: bool = True) -> Turn:
    """Return a turn that starts from a row of `alerts`."""
    silenced = heed_silence and row.silenced_until is not None and row.silenced_until > now()
    return Turn(AlertSettings(**row.settings), AlertStatus(**row.status), now(), silenced)


def store_turn(transaction: sa.Connection, row: sa.Row[Any], turn: Turn) -> bool:
    """Store a turn's status, events and deliveries. Return False, and store nothing, if the row has changed since."""
    unchanged = alerts.update().filter_by(id=row.id, revision=row.revision, turn=row.turn)
    status = turn.status.model_dump(mode="json")
    if not transaction.execute(unchanged.values(turn=row.turn + 1, status=status)).rowcount:
        return False
    for event in turn.events:
        columns = event.model_dump(include={"id", "recorded", "time", "alert", "model", "state"})
        columns |= {"open": event.state == "raised", "silenced": turn.silenced}
        transaction.execute(events.insert(), columns | {"message": event.model_dump(mode="json")})
    for event_id in turn.closed:
        transaction.execute(events.update().filter_by(id=event_id).values(open=False))
    for event_id, channel in turn.to_send:
        # Either may be gone, or the channel be a namesake of one that has had this event.
        sent = sa.exists().where(deliveries.c.event_id == event_id, deliveries.c.channel_id == channels.c.id)
        fresh = sa.literal(now(), deliveries.c.queued.type), sa.literal("waiting"), sa.literal(0)
        pair = sa.select(events.c.id, channels.c.id, *fresh).join_from(events, channels, channels.c.name == channel)
        names = ["event_id", "channel_id", "queued", "state", "attempts"]
        transaction.execute(deliveries.insert().from_select(names, pair.where(events.c.id == event_id, ~sent)))
    return True


def _end(transaction: sa.Connection, row: sa.Row[Any], detail: str) -> None:
    turn = begin_turn(row, heed_silence=False)  # There will be no later chance to tell the channels.
    turn.settings.channels = []  # Only those that know of a raise need to hear of its end.
    turn.end(detail)
    store_turn(transaction, row, turn)
    transaction.execute(alerts.delete().filter_by(id=row.id))


def _checked(settings: AlertSettings, loaded: LoadedVersion, is_new: bool) -> AlertSettings:
    """Return the settings tidied, or refuse those that could never raise the alert."""
    when, thresholds = settings.when, Thresholds.of(settings)
    if loaded.task is tasks.TABLE and when != "drift":
        raise Conflict(
            "other_task", f"'{loaded.name}' is a table model, which has no present value. Only `drift` applies."
        )
    if when in ("quality", "drift") and settings.clear_chance:
        raise Invalid("bad_alert", f"An alert on `{when}` has no `clear_chance`. Leave it out.")
    if thresholds.clear_chance > thresholds.chance:
        raise Invalid("bad_alert", f"`clear_chance` must not be above `chance`, which is {thresholds.chance:g}.")
    if settings.permit and when != "permit":
        raise Invalid("bad_alert", "`permit` applies only where `when` is `permit`.")
    if is_new and settings.permit and settings.permit not in loaded.settings.permits:
        raise Invalid("unknown_permit", f"The model '{loaded.name}' has no permit '{settings.permit}'.")
    return settings.model_copy(update={"channels": list(dict.fromkeys(settings.channels))})


def _first_to_judge(request: AlertRequest, loaded: LoadedVersion) -> int:
    """Return the time from which values are judged. It is fixed now, so that rows which follow at once count as new."""
    if request.when != "anomaly":
        if request.since:
            raise Invalid("bad_alert", "`since` applies only where `when` is `anomaly`.")
        return 0
    view = loaded.view()
    if request.since:
        return view.microseconds(request.since)
    has_target = loaded.model.target in view.schema.known
    return ((has_target and newest_sample(view, [loaded.model.target], clock())) or 0) + 1


def _hold_channels(transaction: sa.Connection, names: list[str]) -> None:
    query = sa.select(channels.c.name).where(channels.c.name.in_(names)).with_for_update(read=True)
    if missing := set(names) - set(transaction.scalars(query)):
        raise NotFound("unknown_channel", f"There is no channel '{min(missing)}'. POST /v1/channels makes one.")


def _locked(transaction: sa.Connection, name: str) -> sa.Row[Any]:
    if (row := transaction.execute(_ALL.filter_by(name=name).with_for_update()).first()) is None:
        raise _unknown(name)
    return row


def _revise(transaction: sa.Connection, row: sa.Row[Any], **columns: object) -> None:
    transaction.execute(alerts.update().filter_by(id=row.id).values(revision=row.revision + 1, **columns))


def _shown(row: sa.Row[Any]) -> Alert:
    status, until = AlertStatus(**row.status), row.silenced_until
    until = until if until and until > now() else None
    return Alert(**row.settings, state=status.state, problem=status.problem, silenced_until=until, created=row.created)


def _unknown(name: str) -> NotFound:
    return NotFound("unknown_alert", f"There is no alert '{name}'. GET /v1/alerts lists them.")
