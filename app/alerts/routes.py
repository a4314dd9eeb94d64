"""The routes of alerts and events."""

from typing import Annotated

from fastapi import Depends, Path, Request, Response

from app.alerts.events import Events
from app.alerts.schemas import (
    Alert,
    AlertPage,
    AlertPatch,
    AlertRequest,
    AlertState,
    Event,
    EventFilter,
    EventPage,
    Remark,
    Silence,
)
from app.alerts.service import Alerts
from app.web.access import ADMIN, READ, WRITE
from app.web.names import Name
from app.web.paging import Paged
from app.web.preconditions import IfMatch, etag_of
from app.web.routing import resource_router, service

router, events_router = resource_router("alerts"), resource_router("events")
Service = Annotated[Alerts, service("alerts")]
EventService = Annotated[Events, service("events")]
EventId = Annotated[str, Path(pattern="^[A-Za-z0-9_-]{1,64}$")]


def _tagged(alert: Alert, response: Response) -> Alert:
    response.headers["ETag"] = etag_of(alert.model_dump(include=set(AlertPatch.model_fields)))
    return alert


@router.post("", status_code=201, dependencies=[ADMIN])
def create_alert(body: AlertRequest, alerts: Service) -> Alert:
    """Watches a model for a likely passed limit, a permit at risk, lasting doubt, an anomaly or drift."""
    return alerts.create(body)


@router.get("", dependencies=[READ])
def list_alerts(
    paging: Paged, alerts: Service, model: Name | None = None, state: AlertState | None = None
) -> AlertPage:
    """The alerts, by name."""
    return alerts.page(paging, model, state)


@router.get("/{name}", dependencies=[READ])
def get_alert(name: Name, response: Response, alerts: Service) -> Alert:
    """Its settings and its state."""
    return _tagged(alerts.get(name), response)


@router.patch("/{name}", dependencies=[ADMIN])
def change_alert(name: Name, body: AlertPatch, response: Response, alerts: Service, if_match: IfMatch = None) -> Alert:
    """Changes the fields that are given. An alert that is raised stays so until the new settings clear it."""
    return _tagged(alerts.change(name, body, if_match), response)


@router.delete("/{name}", status_code=204, dependencies=[ADMIN])
def delete_alert(name: Name, alerts: Service) -> None:
    """Deletes the alert, and clears it if it is raised. Its events stay."""
    alerts.delete(name)


@router.post("/{name}/silence", dependencies=[WRITE])
def silence_alert(name: Name, body: Silence, alerts: Service) -> Alert:
    """Sends nothing for a time. Events are still recorded, and afterwards the channels are told how things stand."""
    return alerts.silence(name, body.seconds)


@router.delete("/{name}/silence", dependencies=[WRITE])
def end_silence(name: Name, alerts: Service) -> Alert:
    """Ends a silence now."""
    return alerts.silence(name, None)


@events_router.get("", dependencies=[READ])
def list_events(paging: Paged, wanted: Annotated[EventFilter, Depends()], events: EventService) -> EventPage:
    """The events, the newest first. With `acknowledged=false`, only those that are `raised`."""
    return events.page(paging, wanted)


@events_router.get("/{event_id}", dependencies=[READ])
def get_event(event_id: EventId, events: EventService) -> Event:
    """What happened, who has seen it, and which channels it has reached."""
    return events.get(event_id)


@events_router.post("/{event_id}/acknowledge", dependencies=[WRITE])
def acknowledge_event(event_id: EventId, request: Request, events: EventService, body: Remark = Remark()) -> Event:  # noqa: B008
    """Records that you have seen it. The alert stays raised until its cause is gone."""
    return events.acknowledge(event_id, request.scope["caller"].name, body.note)
