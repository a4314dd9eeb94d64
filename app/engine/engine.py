"""The active engine's work: run each connector, evaluate the live models, and deliver the events of their alerts."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial, wraps

import sqlalchemy as sa

from app.alerts.channels.courier import Courier
from app.alerts.service import Alerts
from app.connectors.schemas import ConnectorStatus
from app.connectors.service import Connectors
from app.core import tasks
from app.current.stored import AnswerWriter
from app.datasets.service import Datasets
from app.engine.evaluation import Answer
from app.engine.evaluator import Evaluator
from app.engine.feed import SensorNeeds
from app.engine.lease import Lease, NotHolder
from app.engine.link import Link
from app.engine.lookout import Lookout
from app.engine.publisher import Publisher
from app.infra.database import Database
from app.infra.periodic import periodic
from app.models.cache import ModelCache
from app.models.log import PredictionLog

log = logging.getLogger(__name__)

LOOK_SECONDS, REPORT_SECONDS, EVALUATE_SECONDS = 0.25, 1, 0.03
VOUCH_SECONDS = 2
BEHIND_SECONDS = 3
"""A model is not evaluated while samples for its dataset have waited this long, since its answer would be old."""
EXPIRY_SECONDS = {tasks.SENSOR: 10, tasks.FORECAST: 60, tasks.TABLE: 60}
"""How long an answer stands unless it is evaluated again. Each task has a thread, so no forecast holds up a sensor."""
_PASSING = (sa.exc.OperationalError, sa.exc.TimeoutError, NotHolder)


class Engine:
    """Follows the connectors and the models in the database while it holds the lease."""

    def __init__(
        self,
        database: Database,
        lease: Lease,
        connectors: Connectors,
        datasets: Datasets,
        models: ModelCache,
        courier: Courier,
    ) -> None:
        self._lease, self._connectors, self._datasets, self._models = lease, connectors, datasets, models
        self._links: dict[tuple[str, int], Link] = {}
        """By the connector's id and revision. It is replaced, never changed, as the evaluators' threads read it."""
        self._seen: set[tuple[str, int]] = set()
        self._courier, self._answers, alerts = courier, AnswerWriter(database), Alerts(database, models)
        self._lookout = Lookout(database, models, alerts)
        publisher = Publisher(lease, self._answers, PredictionLog(database), courier.wake)
        self._evaluators = {
            task: Evaluator(task, seconds, lease, self._lookout, alerts, publisher, self._behind)
            for task, seconds in EXPIRY_SECONDS.items()
        }

    async def run(self, stopping: asyncio.Event) -> None:
        with ExitStack() as threads:
            evaluations = (evaluator.evaluate for evaluator in self._evaluators.values())
            for duty in (self._courier.dispatch, self._lookout.look_at_datasets, *evaluations):
                threads.enter_context(periodic(_quiet_in_outages(duty), EVALUATE_SECONDS))
            async with asyncio.TaskGroup() as group:
                work = [group.create_task(each()) for each in (self._follow, self._watch, self._report, self._vouch)]
                await stopping.wait()
                for task in work:
                    task.cancel()
            await self._stop(set(self._links))

    async def _follow(self) -> None:
        while True:
            with suppress(*_PASSING):
                wanted = set((await asyncio.to_thread(self._connectors.revisions)).items())
                wanted = wanted if self._lease.ours else set()
                await self._stop(self._seen - wanted)
                for key in wanted - self._seen:
                    await self._start(key)
                self._tell_needs()
            await asyncio.sleep(LOOK_SECONDS)

    async def _watch(self) -> None:
        """Follow the models and their alerts. A standby loads the models too, to be ready."""
        while True:
            with suppress(*_PASSING):
                written = {name for link in self._links.values() for name in link.settings.write}
                await asyncio.to_thread(self._lookout.look_at_models, written)
            await asyncio.sleep(LOOK_SECONDS)

    async def _vouch(self) -> None:
        """Tell readers every few seconds that the stored answers still hold, and at once which of them do not."""

        def report(late: set[str]) -> None:
            with self._lease.fenced() as transaction:
                self._answers.report(transaction, late)

        inherited, since, reported, due = set[str](), float("-inf"), set[str](), 0.0
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            with suppress(*_PASSING):
                if not self._lease.fresh_since(now := time.monotonic()):
                    continue
                if not self._lease.fresh_since(since):  # They are another engine's, or from before an outage.
                    inherited, since, due = await asyncio.to_thread(self._answers.model_ids), now, now
                evaluators = self._evaluators.values()
                inherited = {model for model in inherited if not any(each.has_answered(model) for each in evaluators)}
                late = inherited.union(*(each.late() for each in evaluators))
                if late != reported or now >= due:
                    await asyncio.to_thread(report, late)
                    reported, due = late, now + VOUCH_SECONDS

    async def _start(self, key: tuple[str, int]) -> None:
        stored = await asyncio.to_thread(self._connectors.stored, key[0])
        self._seen.add(key)
        if stored and stored[0].enabled:
            settings, earlier = stored
            credentials = partial(self._connectors.credentials, settings.name)
            link = Link(settings, credentials, earlier, self._datasets, self._answer, self._lease)
            self._links = self._links | {key: link}
            self._tell_needs()

    async def _stop(self, keys: set[tuple[str, int]]) -> None:
        if links := {key: link for key, link in self._links.items() if key in keys}:
            await asyncio.gather(*(link.stop() for link in links.values()))
            self._links = {key: link for key, link in self._links.items() if key not in keys}
            if self._lease.valid:  # The next link goes on from this status.
                await self._save({key: link.status() for key, link in links.items()})
        self._seen -= keys

    async def _report(self) -> None:
        """Store each link's status every second, and at once when its state changes."""
        reported: dict[object, object] = {}
        due = 0.0
        while True:
            await asyncio.sleep(0.05)
            conditions: dict[object, object] = {key: link.condition for key, link in self._links.items()}
            if conditions and (conditions != reported or time.monotonic() > due):
                reported, due = conditions, time.monotonic() + REPORT_SECONDS
                await self._save({key: link.status() for key, link in self._links.items()})

    async def _save(self, statuses: dict[tuple[str, int], ConnectorStatus]) -> None:
        def save() -> None:
            with suppress(*_PASSING), self._lease.fenced() as transaction:
                for key, status in statuses.items():
                    self._connectors.report(transaction, *key, status)

        await asyncio.to_thread(save)

    def _tell_needs(self) -> None:
        """Tell each feed what the live sensors expect of its dataset."""
        periods: defaultdict[str, dict[str, int]] = defaultdict(dict)
        targets: defaultdict[str, set[str]] = defaultdict(set)
        for loaded in self._models.live if self._links else ():
            if isinstance(model := loaded.model, tasks.SensorModel):
                period, known = model.period, periods[loaded.dataset]
                known |= {column: min(period, known.get(column, period)) for column in model.features}
                targets[loaded.dataset].add(model.target)
        for link in self._links.values():
            if dataset := link.settings.dataset:
                link.feed.needs = SensorNeeds(periods[dataset], frozenset(targets[dataset]))

    def _behind(self) -> set[str | None]:
        links, now = self._links.values(), time.monotonic()
        return {link.settings.dataset for link in links if now - (link.backlog.since or now) > BEHIND_SECONDS}

    def _answer(self, name: str) -> Answer:
        loaded = self._models.get_cached(name, None)
        if loaded is None:
            return Answer(problem="there is no such model")
        if loaded.task is tasks.TABLE:
            return Answer(problem=f"it is a {loaded.task.noun}, which has no present value")
        return self._evaluators[loaded.task].answer(loaded.id)


def _quiet_in_outages(duty: Callable[[], None]) -> Callable[[], None]:
    """Return a duty that leaves it to the lease to log an outage of the database."""

    @wraps(duty)
    def attempt() -> None:
        try:
            duty()
        except _PASSING:
            time.sleep(LOOK_SECONDS)

    return attempt
