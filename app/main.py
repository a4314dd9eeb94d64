"""Assemble one API process from the resources."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from app.alerts.channels.routes import router as channels_router
from app.alerts.channels.service import Channels
from app.alerts.events import Events
from app.alerts.routes import events_router
from app.alerts.routes import router as alerts_router
from app.alerts.service import Alerts
from app.audit.routes import router as audit_router
from app.connectors.routes import router as connectors_router
from app.connectors.service import Connectors
from app.connectors.vault import Vault
from app.console.files import router as console_router
from app.console.sign_in import router as sign_in_router
from app.current.metrics import StoredMetrics
from app.current.routes import router as current_router
from app.current.service import CurrentAnswers
from app.datasets.analysis.routes import router as analysis_router
from app.datasets.live_writes import live_write_routes
from app.datasets.routes import router as datasets_router
from app.datasets.service import Datasets
from app.fleets.answers import FleetAnswers
from app.fleets.routes import router as fleets_router
from app.fleets.service import Fleets, mark_deleted
from app.infra import malloc
from app.infra.database import Database
from app.infra.periodic import periodic
from app.jobs.retraining import Retrainer
from app.jobs.routes import model_router as retraining_router
from app.jobs.routes import preset_router
from app.jobs.routes import router as jobs_router
from app.jobs.service import Jobs, cancel_jobs_of
from app.keys.routes import router as keys_router
from app.keys.service import Keys
from app.keys.sessions import LoginSessions
from app.models.cache import ModelCache
from app.models.files.routes import router as model_files_router
from app.models.files.routes import signer_router
from app.models.files.service import ModelFiles
from app.models.input_trends import router as input_trends_router
from app.models.log import PredictionLog
from app.models.predict import PredictionRoutes
from app.models.routes import router as models_router
from app.models.service import Models
from app.permits.routes import router as permits_router
from app.reports.record import Reports
from app.reports.routes import router as reports_router
from app.settings import Settings
from app.web.api import build_api
from app.web.fast_path import STATE_NAME, FastPath
from app.web.health import router as health_router
from app.web.middleware import RequestMiddleware

ROUTERS = (
    datasets_router,
    analysis_router,
    jobs_router,
    preset_router,
    fleets_router,
    models_router,
    input_trends_router,
    permits_router,
    reports_router,
    retraining_router,
    model_files_router,
    signer_router,
    connectors_router,
    current_router,
    alerts_router,
    events_router,
    channels_router,
    keys_router,
    audit_router,
    health_router,
    console_router,
    sign_in_router,
)
REFRESH_SECONDS = 0.25
"""How often a process catches up with the keys and promotions of the others."""
REVIEW_SECONDS = 2
"""How often table models catch up with their datasets' ranges and new rows."""
RELEASE_SECONDS = 10
METRICS_SECONDS = 10
"""How old the metrics that a process keeps for an outage of the database may be."""


def create_app(settings: Settings, database: Database, stopping: asyncio.Event) -> ASGIApp:
    """Build the ASGI application. Requests that only wait end early once `stopping` is set."""
    keys, models = Keys(database, settings.api_key), Models(database)
    datasets = Datasets(database, settings.cache_mb << 20)
    sessions = LoginSessions(database, keys)
    registry = ModelCache(models, datasets)
    prediction_log = PredictionLog(database)
    jobs = Jobs(database, datasets, models, registry)
    connectors = Connectors(database, datasets, Vault(settings))
    datasets.dependents |= {"models": models.following, "connectors": connectors.using}
    fleets = Fleets(database, datasets, registry)
    datasets.dependents["fleets"] = fleets.following
    models.on_delete += [cancel_jobs_of, mark_deleted]
    alerts, channels, current = (
        Alerts(database, registry),
        Channels(database, Vault(settings)),
        CurrentAnswers(database),
    )
    stored_metrics = StoredMetrics(current, [connectors, alerts, channels])
    datasets.listeners.append(registry.review)
    predictor = PredictionRoutes(registry, datasets, prediction_log)
    fast_routes = [*predictor.fast_routes, *live_write_routes(datasets)]
    fast_path = FastPath(keys, fast_routes, settings.path_prefix, bool(settings.cors_origins))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, FastPath]]:
        keys.refresh()
        registry.refresh()
        with (
            closing(datasets),
            periodic(keys.refresh, REFRESH_SECONDS),
            periodic(registry.refresh, REFRESH_SECONDS),
            periodic(registry.review, REVIEW_SECONDS),
            periodic(stored_metrics.refresh, METRICS_SECONDS),
            periodic(malloc.trim_heap, RELEASE_SECONDS),
        ):
            yield {STATE_NAME: fast_path}

    api = build_api([*ROUTERS, predictor.router], lifespan)
    api.state.database = database
    api.state.keys = keys
    api.state.sessions = sessions
    api.state.datasets = datasets
    api.state.models = models
    api.state.model_files = ModelFiles(database, models)
    api.state.registry = registry
    api.state.jobs = jobs
    api.state.fleets = fleets
    api.state.fleet_answers = FleetAnswers(fleets, registry)
    api.state.prediction_log = prediction_log
    api.state.retrainer = Retrainer(jobs, models, registry, datasets)
    api.state.connectors = connectors
    api.state.alerts = alerts
    api.state.reports = Reports(database, models, registry)
    api.state.events = Events(database)
    api.state.channels = channels
    api.state.current = current
    api.state.collectors = [jobs]
    api.state.stored_metrics = stored_metrics
    api.state.stopping = stopping
    middleware = RequestMiddleware(api, keys, sessions, settings)
    if not settings.cors_origins:
        return middleware
    return CORSMiddleware(
        middleware, settings.cors_origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["ETag"]
    )
