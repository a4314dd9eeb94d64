"""Evaluate live models with nobody asking: on new data, and on a timer, since going stale is an event too.

Models that an alert or a connector watches come first. The others get a bounded share of the thread's time.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

from app.alerts.service import Alerts
from app.core.data.frame import SECOND
from app.engine.evaluation import Answer, Evaluation, Examiner
from app.engine.lease import Lease, NotHolder
from app.engine.lookout import Lookout, WatchedModel
from app.engine.publisher import Publisher
from app.errors import ApiError
from app.permits.service import LONGEST_PAUSE

PAUSE_SECONDS, TIMER_SECONDS, LONGEST_TIMER_SECONDS = 0.3, 1.0, 60
"""The least time between two evaluations of a model; and the most, which grows while no data comes."""
COMMIT_SECONDS = 0.1
"""Answers wait at most about this long for others to share their commit."""
SHARE, SHARE_WHILE_TUNING, BURST_SECONDS = 0.5, 0.05, 0.3
"""Of the time, for models that nobody watches; and for their first evaluations, while a fleet needs the cores."""

Revisions = Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class _Latest:
    """A model's newest evaluation that was committed. Times are of the monotonic clock."""

    examiner: Examiner
    wanted: WatchedModel
    evaluation: Evaluation
    revisions: list[tuple[int, int] | None]
    """Of its datasets, as they were known before it began."""
    began: float
    changed: float
    """When it last had news."""
    due: float


class Evaluator:
    """Keeps the answers of one task's models up to date, in one thread. Any thread may ask for them."""

    def __init__(
        self,
        task: object,
        expiry_seconds: float,
        lease: Lease,
        lookout: Lookout,
        alerts: Alerts,
        publisher: Publisher,
        behind: Callable[[], set[str | None]],
    ) -> None:
        """Take as `behind` the datasets that lack samples which the connectors have read."""
        self._task, self._expiry, self._lease, self._lookout = task, expiry_seconds, lease, lookout
        self._alerts, self._publisher, self._behind = alerts, publisher, behind
        self._latest: dict[str, _Latest] = {}
        self._noticed: dict[str, float] = {}
        """Since when each model has been due."""
        self._overdue: dict[str, tuple[_Latest | None, float]] = {}
        self._seen: tuple[object, object] = None, None
        self._looked, self._next_look = -inf, -inf
        self._rested = {SHARE: -inf, SHARE_WHILE_TUNING: -inf}

    def answer(self, model_id: str) -> Answer:
        """Return the newest answer, or a bad one if that has expired or is from before an outage."""
        if not self.has_answered(model_id) or (latest := self._latest.get(model_id)) is None:
            return Answer()
        if not latest.wanted.written:  # It is not yet on the plant's timer, or in the log.
            return Answer()
        if time.monotonic() - latest.began > self._expiry:
            return Answer(problem=f"it has not been evaluated for {self._expiry:g} s")
        return latest.evaluation.answer

    def has_answered(self, model_id: str) -> bool:
        """Return whether a model has been evaluated since this engine last took over, or came out of an outage."""
        latest = self._latest.get(model_id)
        return latest is not None and self._lease.fresh_since(latest.began)

    def late(self) -> set[str]:
        """Return the ids of the models that have been due for too long. Call it often, from one other thread."""
        now, revisions = time.monotonic(), self._lookout.revisions
        overdue: dict[str, tuple[_Latest | None, float]] = {}
        for model_id, latest in self._latest.copy().items():
            if now >= latest.due or self._has_news(latest, self._lookout.wanted.get(model_id), revisions):
                was, since = self._overdue.get(model_id, (None, now))
                overdue[model_id] = latest, since if was is latest else now
        self._overdue = overdue
        return {model_id for model_id, (_, since) in overdue.items() if now - since > self._expiry}

    def evaluate(self) -> None:
        """Evaluate the models that have news or whose timer has run out. Look for more after each commit."""
        while self._lease.fresh_since(now := time.monotonic()):
            wanted, revisions = self._lookout.wanted, self._lookout.revisions
            same = wanted is self._seen[0] and revisions is self._seen[1] and self._lease.fresh_since(self._looked)
            if same and now < self._next_look:
                return
            self._seen, self._looked, self._next_look = (wanted, revisions), now, now + TIMER_SECONDS
            if not self._batch(self._due(wanted, revisions), revisions):
                return
            self._next_look = now

    def _due(self, models: Mapping[str, WatchedModel], revisions: Revisions) -> list[WatchedModel]:
        """Return the models to evaluate now, the most pressing first, and note when the next will be due."""
        now, behind, noticed = time.monotonic(), self._behind(), {}
        due: list[tuple[float, int, WatchedModel]] = []
        self._latest = {model_id: latest for model_id, latest in self._latest.items() if model_id in models}
        for model_id, wanted in models.items():
            if wanted.loaded.task is not self._task or wanted.loaded.dataset in behind:
                continue
            latest = self._latest.get(model_id)
            news = latest is None or self._has_news(latest, wanted, revisions)
            pause = PAUSE_SECONDS if wanted.watched else TIMER_SECONDS
            at = now if latest is None else max(now if news else latest.due, latest.began + pause)
            if at > now:
                self._next_look = min(self._next_look, at)
                continue
            # A watched model goes ahead of the others, unless they have waited for half of their time.
            noticed[model_id] = since = self._noticed.get(model_id, now)
            pressing = wanted.written or (wanted.watched and (news or _waits(latest)))
            due.append((since + (0 if pressing else self._expiry / 2), len(due), wanted))
        self._noticed = noticed
        return [wanted for *_, wanted in sorted(due)]

    def _batch(self, due: list[WatchedModel], revisions: Revisions) -> bool:
        """Evaluate and commit the first of these models. Return whether it did any."""
        found: dict[str, _Latest] = {}
        started = time.monotonic()
        for wanted in due:
            began, latest = time.monotonic(), self._latest.get(wanted.loaded.id)
            if began - started > COMMIT_SECONDS and found:
                break
            share = SHARE_WHILE_TUNING if latest is None and self._lookout.tuning else SHARE
            if not wanted.watched and began < self._rested[share]:
                self._next_look = min(self._next_look, self._rested[share] + COMMIT_SECONDS)
                continue
            used = time.thread_time()
            found[wanted.loaded.id] = self._evaluated(wanted, latest, revisions, began)
            if not wanted.watched:
                spent = (time.thread_time() - used) / share
                self._rested[share] = max(self._rested[share], began - BURST_SECONDS) + spent
        with suppress(NotHolder):
            stored = self._publisher.publish(
                [(new.wanted, new.evaluation, self._before(new)) for new in found.values()]
            )
            for model_id, new in found.items():
                self._latest[model_id] = new if model_id in stored else replace(new, due=new.began)
                del self._noticed[model_id]
        return bool(found)

    def _before(self, new: _Latest) -> Evaluation | None:
        """Return the evaluation that the database is known to hold."""
        model_id = new.wanted.loaded.id
        latest = self._latest[model_id] if self.has_answered(model_id) else None
        return latest.evaluation if latest and latest.wanted.written == new.wanted.written else None

    def _evaluated(self, wanted: WatchedModel, latest: _Latest | None, revisions: Revisions, began: float) -> _Latest:
        loaded = wanted.loaded
        if latest and began < latest.due and self._is_current(latest, wanted) and _is_untouched(latest):
            return replace(latest, revisions=_own(revisions, wanted, latest.evaluation))
        examiner = latest.examiner if latest and latest.examiner.loaded is loaded else Examiner(loaded, self._alerts)
        changed = latest.changed if latest and not self._has_news(latest, wanted, revisions) else began
        evaluation = examiner.evaluate(wanted)
        # Rows that are dated a little ahead of the clock begin to count with no new revision.
        timer = min(max(TIMER_SECONDS, 3 * (began - changed)), LONGEST_TIMER_SECONDS)
        if wanted.alerts and wanted.settings.permits and began - changed <= LONGEST_PAUSE / SECOND:
            timer = PAUSE_SECONDS  # A costly outlook is worked out again only after a pause.
        due = time.monotonic() + min(TIMER_SECONDS if wanted.written else timer, evaluation.holds_seconds)
        return _Latest(examiner, wanted, evaluation, _own(revisions, wanted, evaluation), began, changed, due)

    def _is_current(self, latest: _Latest, wanted: WatchedModel | None) -> bool:
        return latest.wanted is wanted and self._lease.fresh_since(latest.began)

    def _has_news(self, latest: _Latest, wanted: WatchedModel | None, revisions: Revisions) -> bool:
        return not self._is_current(latest, wanted) or latest.revisions != _own(
            revisions, latest.wanted, latest.evaluation
        )


def _own(revisions: Revisions, wanted: WatchedModel, evaluation: Evaluation) -> list[tuple[int, int] | None]:
    return [
        revisions.get(name) for name in (evaluation.source.names if evaluation.source else (wanted.loaded.dataset,))
    ]


def _waits(latest: _Latest | None) -> bool:
    """Return whether one of a model's alerts waits for the end of a delay or a silence, or has values left to judge."""
    return latest is not None and latest.evaluation.alerts_wait


def _is_untouched(latest: _Latest) -> bool:
    """Return whether all that was written since an evaluation went to columns that the model does not read."""
    loaded, source = latest.wanted.loaded, latest.evaluation.source
    if source is None or len(source.names) > 1 or latest.wanted.settings.permits:
        return False
    try:
        view = loaded.view()
    except ApiError:
        return False
    if view.id != source.dataset_id or view.schema is not source.schema:
        return False
    read = loaded.model.target, *loaded.model.features, *([view.running.column] if view.running else [])
    changed = view.changed_since(source.revision)
    return not any(name in changed or name not in view.types or name in view.formulas for name in read)
