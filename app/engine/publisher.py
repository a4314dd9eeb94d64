"""Commit evaluations. An answer, its alerts' states, their events and what is to be sent are stored together."""

from collections.abc import Callable, Sequence

from app.alerts.service import store_turn
from app.current.stored import AnswerWriter, hold_models
from app.engine.evaluation import Answer, Evaluation
from app.engine.lease import Lease
from app.engine.lookout import WatchedModel
from app.models.loaded import LoadedVersion, clock
from app.models.log import PredictionLog


class Publisher:
    """Any thread may use it."""

    def __init__(self, lease: Lease, answers: AnswerWriter, log: PredictionLog, on_events: Callable[[], None]) -> None:
        self._lease, self._answers, self._log, self._on_events = lease, answers, log, on_events

    def publish(self, found: Sequence[tuple[WatchedModel, Evaluation, Evaluation | None]]) -> set[str]:
        """Store what differs from each model's evaluation before, and return the ids of those stored whole.

        The others have been deleted, or one of their alerts was changed meanwhile.
        """
        whole = {wanted.loaded.id for wanted, *_ in found}
        found = [(wanted, new, before) for wanted, new, before in found if new is not before]
        answers = {
            w.loaded.id: new.stored for w, new, old in found if not old or old.stored.encoded != new.stored.encoded
        }
        logged = {w.loaded: new.answer for w, new, old in found if w.written and (not old or old.answer != new.answer)}
        turns = [(w.loaded.id, each) for w, new, _ in found for each in new.judgements if each.changes]
        if not (answers or logged or turns):
            return whole
        with self._lease.fenced() as transaction:
            existing = hold_models(transaction, whole)
            self._answers.put(transaction, {model_id: answers[model_id] for model_id in answers.keys() & existing})
            if rows := [_row(loaded, answer) for loaded, answer in logged.items() if loaded.id in existing]:
                self._log.put(transaction, rows)
            # By name, as a channel's deletion locks them, so that the two cannot deadlock.
            turns = sorted((pair for pair in turns if pair[0] in existing), key=lambda pair: pair[1].row.name)
            overtaken = {model_id for model_id, each in turns if not store_turn(transaction, each.row, each.turn)}
        if any(each.turn.to_send for _, each in turns):
            self._on_events()
        return existing - overtaken


def _row(loaded: LoadedVersion, answer: Answer) -> dict[str, object]:
    """Return an answer's row of the log. One with no number is dated now, so as not to replace the last that had."""
    row = {"model_id": loaded.id, "version": loaded.version, "time": answer.time or clock()}
    numbers = {name: answer.numbers.get(name) for name in ("value", "lower", "upper", "exceedance")}
    return row | numbers | {"quality_code": answer.quality, "reasons": answer.reasons}
