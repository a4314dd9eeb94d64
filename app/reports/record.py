"""Gather all that a period's report shows."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

import polars as pl

from app.alerts.events import Events
from app.alerts.schemas import Event
from app.core.evaluation.scores import Scores, score
from app.datasets import corrections
from app.datasets.schemas import Correction
from app.infra.database import Database
from app.models.cache import ModelCache
from app.models.loaded import clock
from app.models.schemas import ModelSummary
from app.models.service import Models
from app.permits.schemas import PermitOutlook
from app.permits.service import outlooks_between
from app.reports import answers, changes
from app.reports.answers import AnswerRecord
from app.reports.changes import Change
from app.reports.periods import ReportPeriod, moment_of
from app.reports.replays import replays
from app.reports.results import results_of

MOST_CORRECTIONS = 100_000


@dataclass(frozen=True)
class PeriodRecord:
    """A model's record of one period, as it stands at the time `made`."""

    model: ModelSummary
    unit: str | None
    period: ReportPeriod
    made: int
    revision: int
    """Of the dataset."""
    versions: list[int]
    """Those that were live in the period."""
    results: pl.DataFrame
    """As `results_of` gives them."""
    answers: AnswerRecord
    permits: dict[str, list[PermitOutlook]]
    events: list[Event]
    corrections: list[Correction]
    """Of the period's values in the columns that the model and its permits read, whenever they were made."""
    changes: list[Change]

    @property
    def is_over(self) -> bool:
        return self.period.end <= self.made

    @property
    def scores(self) -> Scores | None:
        """Of the estimates against all results that count, also those that the model doubts."""
        pairs = self.results.filter("counts").drop_nulls("value")
        value, lower, upper, measured = (pairs[name].to_numpy() for name in ("value", "lower", "upper", "measured"))
        return score(value, lower, upper, measured) if len(pairs) else None


class Reports:
    def __init__(self, database: Database, models: Models, registry: ModelCache) -> None:
        self._database, self._models, self._registry = database, models, registry

    def record(self, name: str, period_name: str | None) -> PeriodRecord:
        model, loaded, now = self._models.get(name), self._registry.look_up(name), clock()
        view = loaded.view()
        period = ReportPeriod.named(period_name, view.timezone or "UTC", now)
        start, end, span = period.start, min(period.end, now + 1), (moment_of(period.start), moment_of(period.end))
        flows = [permit.flow for permit in model.permits.values() if permit and permit.flow]
        read = [name for name in (model.target, *loaded.model.features, *flows) if name in view.types]
        columns = view.schema.with_sources([*read, *([view.running.column] if view.running else [])])
        with self._database.snapshot() as connection:
            spells = changes.promotions(connection, name, model.created) or [(start, model.live)]
            changed = changes.changes_of(connection, name, model.dataset, model.target, model.created, *span)
            with closing(corrections.listed(connection, view, columns, start, period.end)) as listed:
                corrected = [*islice(listed, MOST_CORRECTIONS)]
        earlier = [version for time, version in spells if time <= start][-1:]
        live = earlier + [version for time, version in spells if start < time < end]
        past = replays(partial(self._registry.look_up, name), spells, start, end)
        return PeriodRecord(
            model,
            view.units.get(model.target),
            period,
            now,
            view.revision,
            sorted(set(live)),
            results_of(self._database, loaded, past, start, end),
            answers.answers_of(self._database, loaded, past, start, end),
            outlooks_between(loaded, now, start, period.end),
            [event for event in Events(self._database).between(name, *span) if event.recorded >= model.created],
            corrected[::-1],
            changed,
        )
