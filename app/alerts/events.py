"""List and acknowledge events."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from app.alerts.schemas import Acknowledgement, Delivery, Event, EventFilter, EventPage
from app.alerts.tables import channels, deliveries, events
from app.audit import service as audit
from app.errors import NotFound
from app.infra.database import Database, now
from app.web.paging import Paging

_DELIVERIES = sa.select(deliveries, channels.c.name.label("channel")).join(channels).order_by(channels.c.name)
_EARLIEST, _LATEST = datetime(2, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC)


class Events:
    """The events in the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, paging: Paging, wanted: EventFilter) -> EventPage:
        """Return a page of events, the newest first."""
        query = _selected(wanted).order_by(events.c.recorded.desc(), events.c.id)
        return EventPage.of(self._found(paging.of(query)), paging)

    def between(self, model: str, start: datetime, end: datetime) -> list[Event]:
        """Return a model's events with a time in [start, end), the oldest first."""
        query = _selected(EventFilter(model=model, start=start, end=end))
        return self._found(query.order_by(events.c.time, events.c.recorded))

    def get(self, event_id: str) -> Event:
        for event in self._found(events.select().filter_by(id=event_id)):
            return event
        raise NotFound("unknown_event", f"There is no event '{event_id}'. GET /v1/events lists them.")

    def acknowledge(self, event_id: str, who: str, note: str | None) -> Event:
        """Record that someone has seen an event. The first to do so stays on the record."""
        seen = Acknowledgement(who=who, time=now(), note=note).model_dump(mode="json")
        unseen = events.update().where(events.c.id == event_id, events.c.acknowledged.is_(None))
        with self._database.writing() as transaction:
            if alert := transaction.scalar(unseen.values(acknowledged=seen).returning(events.c.alert)):
                audit.record(transaction, "acknowledge_event", alert, event=event_id, note=note)
        return self.get(event_id)

    def _found(self, query: sa.Select[Any]) -> list[Event]:
        sent = defaultdict(list)
        with self._database.snapshot() as connection:
            rows = connection.execute(query).all()
            own = deliveries.c.event_id.in_(query.with_only_columns(events.c.id))
            for delivery in connection.execute(_DELIVERIES.where(own)).mappings():
                sent[delivery["event_id"]].append(Delivery.model_validate(delivery))
        return [Event.model_validate({**row._mapping, **row.message, "deliveries": sent[row.id]}) for row in rows]


def _selected(wanted: EventFilter) -> sa.Select[Any]:
    query = events.select().filter_by(**wanted.model_dump(exclude_none=True, exclude={"acknowledged", "start", "end"}))
    if wanted.acknowledged:
        query = query.where(events.c.acknowledged.is_not(None))
    elif wanted.acknowledged is not None:
        query = query.where(events.c.acknowledged.is_(None), events.c.state == "raised")
    # An offset may put a time outside the years that UTC has.
    start, end = (min(max(time, _EARLIEST), _LATEST) for time in (wanted.start or _EARLIEST, wanted.end or _LATEST))
    return query.where(events.c.time >= start, events.c.time < end) if wanted.start or wanted.end else query
