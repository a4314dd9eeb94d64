"""How an alert's state follows what is seen: hysteresis, delays, and who has yet to be told. It does no I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from app.alerts.schemas import AlertSettings, AlertState, EventMessage

_TICK = timedelta(microseconds=1)


class Thresholds(BaseModel):
    """An alert's settings, with the defaults filled in."""

    chance: float
    clear_chance: float
    for_seconds: float
    clear_seconds: float

    @classmethod
    def of(cls, settings: AlertSettings) -> "Thresholds":
        chance = settings.chance or (0.99 if settings.when == "anomaly" else 0.5)
        clear = min(0.9, chance**2) if settings.when == "anomaly" else chance / 10
        delay = (60 if settings.when == "quality" else 0) if settings.for_seconds is None else settings.for_seconds
        clear_delay = delay if settings.clear_seconds is None else settings.clear_seconds
        return cls(
            chance=chance, clear_chance=settings.clear_chance or clear, for_seconds=delay, clear_seconds=clear_delay
        )


@dataclass(frozen=True)
class Sign:
    """What one look says of an alert's cause."""

    time: datetime
    detail: str = ""
    holds: bool = False
    """The cause is there."""
    gone: bool = False
    """The cause is surely gone. Between the two lies the hysteresis."""
    unknown: bool = False
    """Nothing can be told, so a cause that was pending stays so."""
    final: bool = False
    """There is nothing left to watch, so the alert clears with no delay."""
    permit: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """Further fields of the event."""


class CauseState(BaseModel):
    """The state of one cause: an alert has one for each permit, or else only one."""

    raised: bool = False
    since: datetime | None = None
    """Since when the signs have spoken for the other state, without a break."""
    event: str | None = None
    """The id of the newest event."""
    told: list[str] = []
    """The channels whose last message was `raised`."""


class AlertStatus(BaseModel):
    """All that an alert remembers. It is stored in the transaction of its events."""

    causes: dict[str, CauseState] = {}
    problem: str | None = None
    recorded: datetime | None = None
    """Of the newest event."""
    judge_from: int = 0
    """For anomalies, the time before which values are not judged, in microseconds."""
    judged: list[int] = []
    """The times of the values since then that have been."""
    struck: int = 0
    """The time of the newest value that reached `chance`."""

    @property
    def state(self) -> AlertState:
        causes = self.causes.values()
        return "raised" if any(c.raised for c in causes) else "pending" if any(c.since for c in causes) else "normal"


class Turn:
    """Takes an alert from one status to the next, and gathers what must be stored with that."""

    def __init__(self, settings: AlertSettings, status: AlertStatus, now: datetime, silenced: bool) -> None:
        self.settings, self.thresholds, self.silenced, self._now = settings, Thresholds.of(settings), silenced, now
        self.status = status.model_copy(deep=True)
        self.events: list[EventMessage] = []
        self.closed: list[str] = []
        """The ids of the `raised` events that have cleared."""
        self.to_send: list[tuple[str, str]] = []
        """Event ids and channel names, in the order of the events."""
        self.due: datetime | None = None
        """When a delay will be over, if nothing changes."""

    def take(self, signs: Iterable[Sign]) -> None:
        """Follow the signs, in order."""
        for cause in self.status.causes.values():  # A silence may have ended, or a channel been added.
            self._tell(cause)
        for sign in signs:
            self._follow(self.status.causes.setdefault(sign.permit or "", CauseState()), sign)
        self.status.causes = {key: c for key, c in self.status.causes.items() if c.raised or c.since or c.told}

    def end(self, detail: str) -> None:
        """Clear whatever is raised, as the alert will be no more."""
        self.take([Sign(self._now, detail, final=True, permit=key or None) for key in self.status.causes])

    def _follow(self, cause: CauseState, sign: Sign) -> None:
        if not ((sign.gone or sign.final) if cause.raised else sign.holds):
            cause.since = cause.since if sign.unknown and not cause.raised else None
            return
        cause.since = cause.since or sign.time
        delay = timedelta(seconds=self.thresholds.clear_seconds if cause.raised else self.thresholds.for_seconds)
        if delay and not sign.final and sign.time < (due := cause.since + delay):
            if due >= self._now:  # Else it is in the time of old data, and only more data can end it.
                self.due = min(due, self.due or due)
            return
        if cause.raised and cause.event:
            self.closed.append(cause.event)
        cause.raised, cause.since, cause.event = not cause.raised, None, uuid4().hex
        # The order of an alert's events must not depend on a clock, which may be set back or be another host's.
        self.status.recorded = max(self._now, (self.status.recorded or self._now - _TICK) + _TICK)
        self.events.append(
            EventMessage(
                id=cause.event,
                alert=self.settings.name,
                model=self.settings.model,
                when=self.settings.when,
                permit=sign.permit,
                state="raised" if cause.raised else "cleared",
                time=sign.time,
                recorded=self.status.recorded,
                detail=sign.detail,
                **sign.figures,
            )
        )
        self._tell(cause)

    def _tell(self, cause: CauseState) -> None:
        """Send the newest event to each channel that believes otherwise."""
        if self.silenced or cause.event is None:
            return
        behind = [name for name in self.settings.channels if name not in cause.told] if cause.raised else cause.told
        self.to_send += [(cause.event, name) for name in behind]
        cause.told = cause.told + behind if cause.raised else []
