"""What the sensors of a fleet share: the methods race on a sample, and all members fit the winners as they were tuned.

Dead times, input weights and the ways of learning from new results belong to one target, so each finds its own.
"""

import re
from collections.abc import Sequence
from typing import Any

from app.core.data.dataset import DatasetView
from app.core.ensemble.static import Member
from app.core.methods import METHODS
from app.core.spec.recipe import Recipe
from app.core.spec.sensor import SensorTask
from app.core.tasks import sensor
from app.core.tasks.outcome import Tuned
from app.core.tasks.sensor.model import SensorModel
from app.core.tuning.trial_log import TrialLog

SAMPLE_SIZE, FEWEST_MEMBERS = 3, 8
"""In a smaller fleet, the race on the sample would take longer than it saves."""
TUNED_BY_EACH = ("linear", "gpr")
"""Their searches cost little and suit most targets, so a member unlike the sample still has a good method."""


def share(recipes: Sequence[Recipe], dataset: DatasetView, trial_log: TrialLog) -> dict[str, Any] | None:
    """Return the `finalists` for all members, or None if the job has left nothing to race."""
    if recipes[0].method != "auto" or recipes[0].finalists:
        return None
    winners: list[Member] = []
    for recipe in recipes:
        task = _task_of(recipe).model_copy(update={"adaptation": "none"})
        once = recipe.model_copy(update={"repeats": 1, "compare": []})
        winners += sensor.tune(once, task, dataset, trial_log, None).model.ensemble.fitted.members
    # Of a method that won several times, the settings count with which it had the largest share.
    finalists = {winner.method: _general(winner) for winner in sorted(winners, key=lambda winner: winner.weight)}
    return {"finalists": finalists | {method: {} for method in TUNED_BY_EACH}}


def _general(winner: Member) -> dict[str, float]:
    """Return the tuned parameters that a job may hold, less those of single inputs."""
    settable = METHODS[winner.method].settable
    return {
        name: value for name, value in winner.parameters.items() if ":" not in name and re.fullmatch(settable, name)
    }


def train(
    shared: dict[str, Any],
    recipes: Sequence[Recipe],
    dataset: DatasetView,
    trial_log: TrialLog,
    live: Sequence[SensorModel | None],
) -> list[Tuned[SensorModel]]:
    """Tune each member with the shared finalists."""
    return [
        sensor.tune(recipe.model_copy(update=shared), _task_of(recipe), dataset, trial_log, own)
        for recipe, own in zip(recipes, live, strict=True)
    ]


def _task_of(recipe: Recipe) -> SensorTask:
    assert isinstance(recipe.task, SensorTask), "`tasks.check` fills it in"
    return recipe.task
