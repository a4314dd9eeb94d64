"""One connector at work: it connects, reads, stores and writes, and comes back by itself after any failure."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from app.connectors.interface import ConnectionFailed, NotTrusted, Session, driver, until_one_fails
from app.connectors.schemas import ConnectorSettings, ConnectorStatus, Credentials, OfferedCertificate
from app.core.data.frame import SECOND
from app.datasets.service import Datasets
from app.engine.backlog import Backlog
from app.engine.evaluation import Answer
from app.engine.feed import CLOCK_TOLERANCE, Feed
from app.engine.lease import Lease
from app.engine.write_back import WriteBack
from app.errors import ApiError
from app.infra.times import moment
from app.models.loaded import clock

log = logging.getLogger(__name__)

STORE_SECONDS = 0.1
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 4
PARTING_SECONDS = 2
"""How long the last writes, and then the last samples, may take."""
_PROBLEMS_SHOWN = 5


class Link:
    """Runs from when it is made until `stop`."""

    def __init__(
        self,
        settings: ConnectorSettings,
        credentials: Callable[[], Credentials],
        earlier: ConnectorStatus,
        datasets: Datasets,
        answer: Callable[[str], Answer],
        lease: Lease,
    ) -> None:
        self.settings, self._fetch_credentials, self._lease = settings, credentials, lease
        self.backlog = Backlog(datasets, settings.dataset or "")
        self.feed = Feed(settings, earlier, self.backlog)
        self._write_back = WriteBack(settings.write, answer, lease)
        self._credentials: Credentials | None = None
        self._connected, self._failure, self._stopping = False, "", False
        self._offered: OfferedCertificate | None = None
        self._complete_until = self.feed.gap_start
        self._tasks = [asyncio.create_task(work()) for work in (self._stay_connected, self._seal, self._store)]

    async def stop(self) -> None:
        """Mark the outputs and the tags bad and store what waits, unless another engine has taken over."""
        self._stopping = True
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        self.feed.lose()
        self.feed.seal()
        with suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                while self._lease.valid and self.backlog.waiting and await self.backlog.store():
                    pass

    @property
    def condition(self) -> object:
        """Something that changes whenever the state does, and costs less to look at than the status."""
        return self._connected, self._failure, self.backlog.error

    def status(self) -> ConnectorStatus:
        tags, outputs = self.feed.states(), self._write_back.states() if self._connected else {}
        for column, why in self.backlog.rejected.items():
            tags[column].error = why
        problems = [f"The column {c!r} at {s.address!r}: {s.error.rstrip('.')}." for c, s in tags.items() if s.error]
        problems += [f"The model {m!r}: {s.error.rstrip('.')}." for m, s in outputs.items() if s.error]
        if len(problems) > _PROBLEMS_SHOWN:
            problems[_PROBLEMS_SHOWN:] = [f"{len(problems) - _PROBLEMS_SHOWN:,} more have errors."]
        failure = self._failure or self.backlog.error
        if self._connected and self.feed.gap_start is None:
            unstored = time.monotonic() - (self.backlog.since or time.monotonic())
            self._complete_until = clock() - int(unstored * SECOND) - CLOCK_TOLERANCE
        return ConnectorStatus(
            state="failing" if failure else "connected" if self._connected else "connecting",
            error=failure or " ".join(problems) or None,
            offered_certificate=self._offered if self._failure else None,
            tags=tags,
            outputs=outputs,
            waiting=self.backlog.waiting,
            dropped=self.backlog.dropped,
            complete_until=moment(self._complete_until) if self._complete_until else None,
        )

    async def _stay_connected(self) -> None:
        pause = FIRST_RETRY_SECONDS
        protocol = await asyncio.to_thread(driver, self.settings.kind)
        while True:
            began = time.monotonic()
            try:
                # Kept, so that a connector can come back while the database is down.
                self._credentials = self._credentials or await asyncio.to_thread(self._fetch_credentials)
                async with protocol.connect(self.settings, self._credentials) as session:
                    await self._use(session)
            except Exception as error:
                self._fail(error)
            if self._stopping:  # A library has swallowed the cancellation.
                return
            lasted = time.monotonic() - began
            pause = FIRST_RETRY_SECONDS if lasted > 30 else min(2 * pause, LONGEST_RETRY_SECONDS)
            await asyncio.sleep(max(FIRST_RETRY_SECONDS, pause - lasted))

    async def _use(self, session: Session) -> None:
        log.info("The connector '%s' is connected to %s", self.settings.name, self.settings.url)
        self._connected, self._failure = True, ""
        try:
            await until_one_fails(session.read(self.feed), self._write_back.run(session))
        except Exception as error:
            self._fail(error)  # Now, since closing a connection that hangs takes time.
        finally:
            self._connected = False
            with suppress(ConnectionFailed, TimeoutError):
                async with asyncio.timeout(PARTING_SECONDS):
                    await self._write_back.withdraw(session)

    def _fail(self, error: Exception) -> None:
        expected = isinstance(error, ConnectionFailed | ApiError)
        failure = str(error) if expected else f"It failed with {type(error).__name__}. The log has the cause."
        if failure != self._failure:
            log.warning("The connector '%s': %s", self.settings.name, failure, exc_info=None if expected else error)
        self._failure, self._offered = failure, error.offered if isinstance(error, NotTrusted) else None
        self.feed.lose()
        self.feed.gap_start = self._complete_until

    async def _seal(self) -> None:
        while True:
            await asyncio.sleep(STORE_SECONDS)
            self.feed.seal()

    async def _store(self) -> None:
        while True:
            await asyncio.sleep(0.01)
            # After an outage the samples wait for the lease, as another engine may have marked these tags since.
            if self._lease.valid and not await self.backlog.store():
                await asyncio.sleep(1)
