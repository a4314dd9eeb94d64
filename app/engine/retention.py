"""Delete the records and the DBOS workflows that are past their time."""

from datetime import timedelta

import sqlalchemy as sa

from app.alerts.tables import events
from app.audit.tables import audit
from app.datasets.storage.tables import corrections
from app.infra.database import Database, now
from app.jobs.queue import Queue
from app.jobs.tables import jobs, trials
from app.models.tables import prediction_log
from app.settings import Settings

_KEEP_WORKFLOWS = timedelta(hours=1)
_BATCH_ROWS = 2000


class Retention:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._queue = database, settings, Queue(database)

    def sweep(self) -> None:
        self._expire(prediction_log, prediction_log, prediction_log.c.logged, self._settings.keep_predictions_days)
        self._expire(trials, trials.join(jobs), jobs.c.finished, self._settings.keep_trials_days)
        self._expire(audit, audit, audit.c.time, self._settings.keep_audit_days)
        self._expire(corrections, corrections, corrections.c.changed, self._settings.keep_audit_days)
        last_used = sa.case((~events.c.open, events.c.recorded))  # One that is still open stays.
        self._expire(events, events, last_used, self._settings.keep_events_days)
        self._queue.delete_spent(_KEEP_WORKFLOWS)

    def _expire(self, table: sa.Table, source: sa.FromClause, time: sa.ColumnElement[object], days: float) -> None:
        """Delete old rows in small transactions, so that no write waits long for one."""
        if not days:
            return
        old = sa.select(*table.primary_key).select_from(source).where(time < now() - timedelta(days=days))
        delete = table.delete().where(sa.tuple_(*table.primary_key).in_(old.correlate(None).limit(_BATCH_ROWS)))
        deleted = _BATCH_ROWS
        while deleted == _BATCH_ROWS:
            with self._database.writing() as transaction:
                deleted = transaction.execute(delete).rowcount
