"""The metrics that come from the database. In an outage they keep their last values.

If they vanished while the scrape succeeded, Prometheus would resolve the alerts that fire on them.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.current.gauges import as_text
from app.current.service import OUTAGE, CurrentAnswers


class StoredMetrics:
    """Call `refresh` every few seconds, so that a process which is seldom scraped has recent values too."""

    def __init__(self, answers: CurrentAnswers, collectors: Iterable[Collector]) -> None:
        self._answers, self._registry, self._collected = answers, CollectorRegistry(), b""
        for collector in collectors:
            self._registry.register(collector)

    def refresh(self) -> None:
        self._answers.refresh()
        self._collect()

    def text(self) -> bytes:
        """Return the metrics in Prometheus's text format."""
        known, engine_running = self._answers.read()
        self._collect()
        states = generate_latest(_States(self._answers.database_up, engine_running))
        return states + self._collected + as_text(each.lines for each in known)

    def _collect(self) -> None:
        if self._answers.database_up:
            with suppress(*OUTAGE):
                self._collected = generate_latest(self._registry)


class _States:
    def __init__(self, database_up: bool, engine_running: bool) -> None:
        self._database_up, self._engine_running = database_up, engine_running

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("softgauge_database_up", "0 while other gauges keep old values.", self._database_up)
        yield GaugeMetricFamily("softgauge_engine_up", "1 while an engine evaluates the models.", self._engine_running)
