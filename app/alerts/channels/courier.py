"""Deliver the events that wait in the outbox, each as a DBOS workflow whose one step is retried.

Only the active engine starts workflows. An engine's name ends with its process, so DBOS would not resume those of one
that was killed; the next engine starts them anew from the outbox. A message keeps its event's id throughout.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOS, WorkflowHandle

from app.alerts.channels.sending import Message, NotDelivered
from app.alerts.channels.service import Channels, note_attempt
from app.alerts.schemas import EventMessage
from app.alerts.tables import channels, deliveries, events
from app.infra.database import Database, now

log = logging.getLogger(__name__)

WORKFLOW = "delivery"
GIVE_UP = timedelta(days=3)
LONGEST_PAUSE_SECONDS, ATTEMPTS = 30, 120
"""After so many attempts a workflow ends and another takes its place, so that none lives for much over an hour."""
AT_ONCE, MOST_RETRIED = 4, 64
"""For one channel, the first attempts under way, and all its workflows. Each workflow has a thread."""

_PLACE = sa.func.row_number().over(partition_by=(deliveries.c.channel_id, events.c.alert), order_by=events.c.recorded)
_WAITING = sa.select(deliveries, events.c.recorded, _PLACE.label("place")).join(events)
_IN_LINE = _WAITING.where(deliveries.c.state == "waiting").subquery()
_NEXT = sa.select(_IN_LINE.c.event_id, _IN_LINE.c.channel_id, _IN_LINE.c.attempts).where(_IN_LINE.c.place == 1)
_NEXT = _NEXT.order_by(_IN_LINE.c.recorded)
_PARCEL = sa.select(channels, events.c.message, deliveries.c.queued).select_from(deliveries.join(channels).join(events))


class Courier:
    """Make it before DBOS is launched. An alert's events reach a channel in order: each waits for the one before."""

    def __init__(self, database: Database, channels: Channels, may_send: Callable[[], bool]) -> None:
        self._database, self._channels, self._may_send = database, channels, may_send
        self._running: set[tuple[str, str]] = set()
        self._woken = threading.Event()

        @DBOS.step(retries_allowed=True, max_attempts=ATTEMPTS, max_interval_seconds=LONGEST_PAUSE_SECONDS)
        def attempt(event_id: str, channel_id: str) -> None:
            try:
                self._attempt(event_id, channel_id)
            finally:
                self.wake()

        # Its arguments are stored in DBOS's tables, and so are ids alone.
        @DBOS.workflow(name=WORKFLOW)
        def deliver(event_id: str, channel_id: str) -> None:
            try:
                attempt(event_id, channel_id)
            except Exception as error:
                log.debug("A delivery of the event %s starts over after %s", event_id, type(error).__name__)
            finally:
                self._running.discard((event_id, channel_id))
                self.wake()

        self._start: Callable[[str, str], WorkflowHandle[None]] = lambda *ids: DBOS.start_workflow(deliver, *ids)

    def wake(self) -> None:
        """Have the outbox looked at now."""
        self._woken.set()

    def dispatch(self) -> None:
        """Wait until woken, or for half a second, and start the deliveries whose turn it is."""
        self._woken.wait(0.5)
        self._woken.clear()
        if not self._may_send():
            return
        running = set(self._running)  # Before the query: one that ends meanwhile must not be started again.
        with self._database.reading() as connection:
            waiting = connection.execute(_NEXT).all()
        started = [row for row in waiting if row[:2] in running]
        untried, busy = Counter(r.channel_id for r in started if not r.attempts), Counter(r.channel_id for r in started)
        for event_id, channel_id, attempts in waiting:
            if (
                (event_id, channel_id) not in running
                and untried[channel_id] < AT_ONCE
                and busy[channel_id] < MOST_RETRIED
            ):
                untried[channel_id], busy[channel_id] = untried[channel_id] + (not attempts), busy[channel_id] + 1
                self._running.add((event_id, channel_id))
                try:
                    self._start(event_id, channel_id)
                except Exception:
                    self._running.discard((event_id, channel_id))
                    raise

    def _attempt(self, event_id: str, channel_id: str) -> None:
        """Send an event once, if it still waits, and store how that went."""
        own = deliveries.c.event_id == event_id, deliveries.c.channel_id == channel_id, deliveries.c.state == "waiting"
        with self._database.reading() as connection:
            parcel = connection.execute(_PARCEL.where(*own)).first()
        if parcel is None or not self._may_send():
            return
        error = self._channels.attempt(parcel, Message.of(EventMessage(**parcel.message)))
        state = "delivered" if error is None else "failed" if now() - parcel.queued > GIVE_UP else "waiting"
        with self._database.writing() as transaction:
            note_attempt(transaction, parcel, error)
            outcome = {"state": state, "attempts": deliveries.c.attempts + 1, "error": error}
            transaction.execute(deliveries.update().where(*own).values(outcome))
        if state == "failed":
            log.error("The event %s never reached the channel '%s', and is given up: %s", event_id, parcel.name, error)
        elif error and error != parcel.error:
            log.warning("The channel '%s' is failing: %s", parcel.name, error)
        if state == "waiting":
            raise NotDelivered(error)


def delete_spent(age: timedelta = timedelta(hours=3)) -> None:
    """Delete the workflows that are older than any which still runs: those that ended, and a killed engine's."""
    before = (now() - age).isoformat()
    while old := DBOS.list_workflows(name=WORKFLOW, end_time=before, limit=500, load_input=False, load_output=False):
        DBOS.delete_workflows([workflow.workflow_id for workflow in old])
