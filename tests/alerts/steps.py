"""A plant whose estimate a test can set, and servers on loopback that take its messages."""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import eventually
from tests.service.calls import tune

LIMIT, NOISE = 10, 0.1


def new_name():
    return f"a-{uuid.uuid4().hex[:8]}"


class Plant:
    """A sensor whose value is the tag `level`, with a limit of 10. Rows come every ten minutes, up to now."""

    def __init__(self, client, target="TN"):
        self.client, self.name, self.target = client, new_name(), target
        rng, rows = np.random.default_rng(0), np.arange(400)
        level = np.append(rng.uniform(6, 14, 399), 8)
        lab = np.where(rows % 2, np.nan, level + rng.normal(0, NOISE, 400))
        log = pl.DataFrame({"time": int(time.time()) - 5 - 600 * rows[::-1], "level": level, target: lab})
        self.call("POST", "/v1/datasets", params={"name": self.name}, content=log.fill_nan(None).write_csv())
        task = {"kind": "sensor", "dynamics": {"level": {}}, "max_lag_seconds": 0}
        tune(client, self.name, target=target, task=task)
        self.configure(limit=LIMIT)

    def call(self, method, path, **request):
        response = self.client.request(method, path, **request)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def configure(self, **settings):
        self.call("PATCH", f"/v1/models/{self.name}", json=settings)

    def write(self, column, value, quality="good", at=None):
        sample = {"column": column, "time": at or time.time(), "value": value, "quality": quality}
        assert self.call("POST", f"/v1/datasets/{self.name}/samples", json={"samples": [sample]})["accepted"] == 1

    def set(self, level, quality="good"):
        """Writes a level, and returns the engine's answer once it has seen that."""
        written = time.time()
        self.write("level", level, quality, written)
        return eventually(lambda: (item := self.current()) and seen(item, written) and item, pause=0.05)

    def current(self):
        page = self.call("GET", "/v1/current", params={"limit": 10_000})
        return next(item | {"now": page["time"]} for item in page["items"] if item["model"] == self.name)

    def alert(self, when="limit", **settings):
        name = new_name()
        self.call("POST", "/v1/alerts", json={"name": name, "model": self.name, "when": when} | settings)
        return name

    def status(self, alert):
        return self.call("GET", f"/v1/alerts/{alert}")

    def events(self, alert, count=0):
        """An alert's events, oldest first, once there are so many."""

        def found():
            return self.call("GET", "/v1/events", params={"alert": alert})["items"][::-1]

        eventually(lambda: len(found()) >= count, pause=0.05)
        return found()


def seen(item, written):
    (prediction,) = item["predictions"]
    origin = prediction.get("origin")
    return origin and pl.Series([origin]).str.to_datetime(time_zone="UTC")[0].timestamp() > written - 0.002


def states(events):
    return [event["state"] for event in events]


def gauges(client, **labels):
    """The values of the metrics that have these labels, by name."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples if labels.items() <= sample.labels.items())
    return {sample.name.removeprefix("softgauge_"): sample.value for sample in samples}


class Hook(ThreadingHTTPServer):
    """Answers every POST with `status`, after `answer` is set. `requests` has the path, headers, body and status."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.status, self.answer = [], 200, threading.Event()
        self.answer.set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.answer.set()
        self.shutdown()
        self.server_close()

    def channel(self, client, path="/hook"):
        return client.post("/v1/channels", json={"name": new_name(), "url": self.url + path}).raise_for_status().json()

    def taken(self, count=0):
        """The messages that it has answered with 200, once there are so many."""

        def found():
            return [json.loads(body) for _, _, body, status in self.requests if status == 200]

        eventually(lambda: len(found()) >= count, seconds=120)
        return found()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, body = self.server.status, self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.path, dict(self.headers), body, status))
        self.server.answer.wait()
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    do_GET = do_POST

    def log_message(self, *_):
        pass
