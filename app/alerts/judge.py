"""Judge one alert by an evaluation of its model."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from app.alerts import signs
from app.alerts.anomalies import NewValues
from app.alerts.service import begin_turn
from app.alerts.signs import CannotJudge, Look
from app.alerts.transitions import AlertStatus, Sign, Turn
from app.errors import ApiError

log = logging.getLogger(__name__)

_SIGNS = {"limit": signs.of_limit, "permit": signs.of_permits, "quality": signs.of_quality, "drift": signs.of_drift}


@dataclass(frozen=True)
class Judgement:
    """A row of `alerts`, and the turn that follows from it."""

    row: sa.Row[Any]
    turn: Turn

    @property
    def changes(self) -> bool:
        """Whether there is anything to store."""
        return bool(self.turn.to_send) or self.turn.status != AlertStatus(**self.row.status)

    @property
    def due(self) -> datetime | None:
        """When it must be judged again, even if no data comes."""
        silence = self.row.silenced_until if self.turn.silenced else None
        return min(filter(None, (self.turn.due, silence)), default=None)


def judge(row: sa.Row[Any], look: Look, new_values: NewValues) -> Judgement:
    """Return an alert's next turn. One that cannot be judged keeps its state, and says why."""
    turn, problem = begin_turn(row), None
    found: list[Sign] = []
    try:
        for sign in _SIGNS.get(turn.settings.when, new_values.signs)(look, turn):
            found.append(sign)  # One by one, as those before a failure count.
    except (CannotJudge, ApiError) as error:
        problem = str(error).strip()
    except (sa.exc.OperationalError, sa.exc.TimeoutError):
        raise
    except Exception as error:  # One alert's fault must not stop the others.
        problem = f"It failed with {type(error).__name__}. The log has the cause."
        if problem != turn.status.problem:
            log.exception("The alert '%s' cannot be judged", row.name)
    if problem:
        found += [Sign(look.time, unknown=True, permit=key or None) for key in turn.status.causes]
    turn.take(found)
    turn.status.problem = problem
    return Judgement(row, turn)
