"""Keep the totals of large datasets in the database, so that another process, or a restart, reads only what is new."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import sqlalchemy as sa
from pydantic import TypeAdapter

from app.datasets.snapshot.snapshot import Snapshot
from app.datasets.snapshot.totals import Checkpoint, RunningTotals, Totals
from app.datasets.storage.tables import totals as table
from app.infra.database import Database

WORTH_SAVING = 50_000
"""Totals are saved once this many rows have been read for them."""
_CHECKPOINT = TypeAdapter(Checkpoint)


class SavedTotals:
    def __init__(self, database: Database) -> None:
        self._database, self._saving = database, ThreadPoolExecutor(1, thread_name_prefix="dataset-totals")

    def of(self, snapshot: Snapshot, running: RunningTotals) -> Totals:
        """Return a snapshot's totals, going on from this process's own or else from the saved ones."""
        if running.checkpoint.revision < 0:
            with self._database.reading() as connection:
                if body := connection.scalar(sa.select(table.c.body).where(table.c.dataset_id == snapshot.id)):
                    running.checkpoint = _CHECKPOINT.validate_json(body)
        found = running.of(snapshot)
        if running.rows_read >= WORTH_SAVING:
            running.rows_read = 0
            self._saving.submit(self._save, snapshot.id, running.checkpoint)  # A reader waits for no writer.
        return found

    def close(self) -> None:
        self._saving.shutdown()

    def _save(self, dataset_id: int, checkpoint: Checkpoint) -> None:
        body = {"body": _CHECKPOINT.dump_json(checkpoint).decode()}
        upsert = self._database.insert(table).on_conflict_do_update(index_elements=["dataset_id"], set_=body)
        # The dataset may be gone by now, and a save that is lost only costs time.
        with suppress(sa.exc.SQLAlchemyError), self._database.writing() as transaction:
            transaction.execute(upsert.values(dataset_id=dataset_id, **body))
