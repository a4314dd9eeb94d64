"""From a tuned model to a stored version, which goes live if its job and the live version allow."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.core import tasks
from app.core.serialization import codec
from app.core.spec.recipe import Recipe
from app.core.tasks.outcome import Challenge
from app.models.service import Models, VersionKey


class Rival(NamedTuple):
    """The live version that a new one has to beat."""

    key: VersionKey
    model: tasks.Model


def rival_of(models: Models, name: str, promote: str) -> Rival | None:
    """Load a model's live version, if there is one and promotion depends on it."""
    model = models.find(name) if promote == "if_better" else None
    stored = model and models.fitted((model.id, model.live))
    return Rival((model.id, model.live), codec.load(stored.fitted)) if model and stored else None


@dataclass(frozen=True)
class NewVersion:
    """A version in the form in which it is stored, so that its transaction has nothing left to work out."""

    recipe: Recipe
    fitted: bytes
    report: dict[str, Any]
    challenge: Challenge | None
    rival: VersionKey | None

    @classmethod
    def of(cls, recipe: Recipe, tuned: tasks.Tuned[Any], rival: Rival | None) -> "NewVersion":
        report = orjson.loads(tuned.report.model_dump_json())
        return cls(recipe, codec.dump(tuned.model), report, tuned.verdict, rival.key if rival else None)

    def promotion(self, model: sa.Row[Any], promote: str) -> tuple[bool, str] | None:
        """Return whether it goes live and why, or None if it was not compared with the version that is live now."""
        if not model.live:
            return True, "A first version always goes live."
        if promote != "if_better":
            return promote == "always", f"The job asked for promote: {promote}."
        if self.challenge and self.rival == (model.id, model.live):
            return self.challenge.better, self.challenge.reason
        return None

    def add(
        self, transaction: sa.Connection, models: Models, model: sa.Row[Any], promote: bool, job: sa.Row[Any], by: str
    ) -> int:
        """Add it to a model that the transaction holds, and return its number. `by` is what it names as its job."""
        source = {name: getattr(job, name) for name in ("dataset", "dataset_id", "revision")}
        recipe = self.recipe.model_dump(mode="json")
        return models.add_version(
            transaction, model, promote, job=by, recipe=recipe, report=self.report, fitted=self.fitted, **source
        )
