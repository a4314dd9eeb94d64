"""Retraining and retention. DBOS's schedules give each run to one engine, be it the active one or a standby."""

from app.alerts.channels import courier
from app.datasets.service import Datasets
from app.engine.retention import Retention
from app.fleets.joining import Joiner
from app.infra.database import Database
from app.jobs import queue
from app.jobs.retraining import Retrainer
from app.jobs.service import Jobs
from app.models.cache import ModelCache
from app.models.service import Models
from app.settings import Settings


def maintain(settings: Settings, database: Database, datasets: Datasets, cache: ModelCache, engine: str) -> None:
    """Start taking scheduled runs, in threads of this process."""
    models = Models(database)
    retrainer = Retrainer(Jobs(database, datasets, models, cache), models, cache, datasets)
    retention = Retention(database, settings)

    def delete_expired() -> None:
        retention.sweep()
        courier.delete_spent()
        datasets.expire_rows()

    queue.follow_schedules(
        database,
        engine,
        {
            "retraining": retrainer.start_those_due,
            "joining": Joiner(database, datasets).sweep,
            "retention": delete_expired,
        },
    )
