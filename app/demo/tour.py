"""The demo: tune models of a simulated plant, show how to call them, a permit and an event, and keep it running."""

import json
import shlex
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import httpx
import polars as pl

from app.client.display import plain_console
from app.demo import live, opcua, sessions
from app.demo.plant import INPUTS, TARGET, simulate

DATASET, MODEL = "demo-plant", "demo-effluent-tn"
LIVE_DATASET, SENSOR = "demo-live-plant", "demo-sensor"
CONNECTOR = "demo-plc"
LOG, COUNTS, FORECAST = "demo-sessions", "demo-users", "demo-users-online"
LIMIT = 12
PERMIT = {"statistic": "mean", "period": "sample", "rolling": 100, "ahead": 10, "limit": 10}
"""The plant runs a little above it, so that there is an event to see."""
ALERTS: dict[str, dict[str, Any]] = {
    "demo-permit": {"when": "permit"},
    "demo-limit": {"when": "limit", "for_seconds": 10},
    "demo-doubt": {"when": "quality", "for_seconds": 10},
}
EVENT_SECONDS = 20


def run(url: str, key: str, key_in_shell: str = "$SOFTGAUGE_API_KEY") -> None:
    """Run the demo until the service stops, skipping what an earlier start did. `key_in_shell` stands for the key."""
    headers = {"Authorization": f"Bearer {key}"}
    with (
        httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=60, trust_env=False) as client,
        suppress(httpx.TransportError),
    ):
        tour = _Tour(client, f'curl -H "Authorization: Bearer {key_in_shell}"')
        tour.show_table()
        tour.start_plant()
        tour.show_event()
        tour.start_sessions()
        print(f"\nAll of it is in the console at {url}. The plant runs until you press Ctrl-C.", flush=True)
        tour.keep_running()


class _Tour:
    def __init__(self, client: httpx.Client, curl: str) -> None:
        self._client, self._curl = client, curl
        self._console = plain_console()
        self._start = self._logged = datetime.now(UTC).replace(microsecond=0)
        self._sent = 0

    def show_table(self) -> None:
        log = simulate()
        if not self._exists(f"/datasets/{DATASET}"):
            self._call("POST", "/datasets", params={"name": DATASET}, content=log.write_csv())
        if self._tuned(MODEL, DATASET, TARGET, {"kind": "table"}):
            rows = json.dumps({"rows": [log.select(INPUTS).row(-1, named=True)]})
            invitation = (
                f"Ask for a simulated sewage plant's effluent nitrogen, and its chance of passing {LIMIT} mg/l:"
            )
            self._invite(invitation, f"models/{MODEL}/predict?limit={LIMIT}", f" -d {shlex.quote(rows)}")

    def start_plant(self) -> None:
        if self._exists(f"/datasets/{LIVE_DATASET}"):
            self._start = datetime.fromisoformat(self._call("GET", f"/datasets/{LIVE_DATASET}")["start"])
        else:
            self._start -= live.HISTORY * live.PERIOD
            self._call(
                "POST", "/datasets", params={"name": LIVE_DATASET}, content=live.tags(self._start, 0, 2).write_csv()
            )
        self._sent = max(0, live.rows_due(self._start) - 2 * live.HISTORY)
        self._write(LIVE_DATASET, live.tags(self._start, self._sent, live.rows_due(self._start)))
        self._feed_lab()
        self._connect(opcua.serve_plant(self._start))
        task = {"kind": "sensor", "label_delay_seconds": live.LAB_DELAY * live.PERIOD.total_seconds()}
        if self._tuned(SENSOR, LIVE_DATASET, TARGET, task):
            self._call("PATCH", f"/models/{SENSOR}", json={"limit": LIMIT, "permits": {"nitrogen": PERMIT}})
            for name, settings in ALERTS.items():
                if not self._exists(f"/alerts/{name}"):
                    self._call("POST", "/alerts", json={"name": name, "model": SENSOR} | settings)
            self._feed_lab()
            invitation = (
                "The plant now runs live over OPC UA, with a late lab and a probe that sticks. Read its sensor:"
            )
            self._invite(invitation, f"models/{SENSOR}/current")
            (outlook,) = self._call("GET", f"/models/{SENSOR}/permits").values()
            self._invite(
                f'Its permit reads "{outlook["description"]}". Ask how that will end:', f"models/{SENSOR}/permits"
            )

    def show_event(self) -> None:
        """Show the newest event of the demo's alerts, if one is raised soon."""
        for _ in range(EVENT_SECONDS):
            if raised := self._call("GET", "/events", params={"model": SENSOR, "state": "raised", "limit": 1})["items"]:
                return self._invite(f"An alert was raised. {raised[0]['detail']} List the events:", "events?limit=3")
            time.sleep(1)
            self._feed_lab()

    def _connect(self, url: str) -> None:
        """Have the service read the plant's tags, and write the sensor's answer back."""
        if self._exists(f"/connectors/{CONNECTOR}"):
            self._call("PATCH", f"/connectors/{CONNECTOR}", json={"url": url})
            return
        connector = {"name": CONNECTOR, "kind": "opcua", "url": url, "security": "none", "dataset": LIVE_DATASET}
        read = {name: opcua.address(name) for name in INPUTS}
        write = {SENSOR: {role: opcua.address(name) for role, name in opcua.OUTPUTS.items()}}
        self._call("POST", "/connectors", json=connector | {"read": read, "write": write})

    def start_sessions(self) -> None:
        if self._exists(f"/datasets/{LOG}"):
            # The summary ends at the newest start, but the log was written up to its newest end.
            recent = datetime.fromisoformat(self._call("GET", f"/datasets/{LOG}")["end"]) - sessions.LONGEST
            ends = (
                row["logout"]
                for row in self._call("GET", f"/datasets/{LOG}/rows", params={"start": recent.isoformat()})["rows"]
            )
            self._logged = max(datetime.fromisoformat(max(ends)), self._logged - sessions.HISTORY)
        else:
            log = sessions.ended(self._logged - sessions.HISTORY, self._logged)
            self._call("POST", "/datasets", params={"name": LOG}, content=log.write_csv())
        if not self._exists(f"/datasets/{COUNTS}"):
            self._call("POST", f"/datasets/{LOG}/concurrency", json={"name": COUNTS, "start": "login", "end": "logout"})
        self._feed_log()
        if self._tuned(FORECAST, COUNTS, "users", {"kind": "forecast", "steps": 12}):
            invitation = "A session log grows too. Ask for the users online next, and the chance of passing 60:"
            self._invite(invitation, f"models/{FORECAST}/forecast?steps=3&peak=true&limit=60")

    def keep_running(self) -> None:
        while True:
            time.sleep(1)
            with suppress(httpx.HTTPStatusError):
                self._feed_lab()
                self._feed_log()

    def _feed_lab(self) -> None:
        due = live.rows_due(self._start)
        self._write(LIVE_DATASET, live.results(self._start, self._sent, due))
        self._sent = max(self._sent, due)

    def _feed_log(self) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        self._write(LOG, sessions.ended(self._logged, now))
        self._logged = now

    def _write(self, dataset: str, rows: pl.DataFrame) -> None:
        if len(rows):
            self._call("POST", f"/datasets/{dataset}/rows", content=rows.write_csv())

    def _tuned(self, model: str, dataset: str, target: str, task: dict[str, Any]) -> bool:
        """Tune the model unless it exists, and return whether it does now."""
        if not self._exists(f"/models/{model}"):
            job = self._finished({"model": model, "dataset": dataset, "target": target, "task": task})
            if job["status"] != "succeeded":
                self._console.print(f"The demo's job is {job['status']}. {job['error'] or ''}")
                return False
        return True

    def _finished(self, request: dict[str, Any]) -> Any:
        earlier = self._call("GET", "/jobs", params={"model": request["model"], "limit": 1})["items"]
        job = earlier[0] if earlier and not earlier[0]["finished"] else self._call("POST", "/jobs", json=request)
        with self._console.status(f"Tuning '{request['model']}'"):
            while not job["finished"]:
                if self._sent:  # The lab does not wait for a job.
                    self._feed_lab()
                job = self._call("GET", f"/jobs/{job['id']}", params={"wait": 1})
        return job

    def _invite(self, words: str, path: str, options: str = "") -> None:
        # Not through rich, which would wrap the line.
        print(f"\n{words}\n{self._curl} {shlex.quote(f'{self._client.base_url}{path}')}{options}", flush=True)

    def _exists(self, path: str) -> bool:
        return self._client.get(path).status_code != 404

    def _call(self, method: str, path: str, **request: Any) -> Any:
        return self._client.request(method, path, **request).raise_for_status().json()
