"""The example for Prometheus, run by Prometheus itself."""

import os
import re
import socket
import time

import httpx
import polars as pl
import pytest

from tests.callers.plant import EXAMPLES, log, make_sensor, run
from tests.connectors.steps import connecting
from tests.harness import eventually, require, running

RULES = (EXAMPLES / "prometheus/alerts.yml").read_text()


@pytest.fixture(scope="module")
def drifted_plant(plant, client):
    """The name of a sensor whose lab has lately reported far more than it predicts."""
    name = make_sensor(client, f"drifted-{plant.name}", hours_ago=150)
    later = log().tail(150).with_columns(pl.col("TN") + 3, pl.col("flow") + 600)
    client.post(f"/v1/datasets/{name}/rows", content=later.write_csv()).raise_for_status()
    return name


@pytest.fixture(scope="module")
def dead_address():
    """One that is ours, but where nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def cut_off(client, dead_address):
    """The name of a connector that cannot connect."""
    with connecting(client) as connect:
        yield connect({"kind": "modbus", "url": f"modbus://{dead_address}"}).name


@pytest.fixture
def unheard(client, plant, dead_address):
    """The name of a channel that an event cannot reach."""
    name = f"unheard-{plant.name}"
    client.post("/v1/channels", json={"name": name, "url": f"http://{dead_address}"}).raise_for_status()
    alert = {"name": name, "model": plant.name, "when": "limit", "channels": [name]}
    client.post("/v1/alerts", json=alert).raise_for_status()
    yield name
    client.delete(f"/v1/channels/{name}?force=true")


@pytest.fixture(scope="module")
def no_engine(install, plant):
    """The address of a service that runs no engine."""
    with install() as installation:
        yield installation.serve(api_key=plant.read_key).url.removeprefix("http://")


@pytest.fixture(scope="module")
def ask(plant, dead_address, no_engine, tmp_path_factory):
    """Calls a Prometheus that has the example's settings, with its waits cut to a second."""
    folder = tmp_path_factory.mktemp("prometheus")
    run(require("promtool"), "check", "rules", EXAMPLES / "prometheus/alerts.yml")
    (folder / "alerts.yml").write_text(re.sub(r"for: \w+", "for: 1s", RULES))
    settings = (EXAMPLES / "prometheus/prometheus.yml").read_text().replace("30s", "2s")
    targets = f'{plant.url.removeprefix("http://")}", "{dead_address}", "{no_engine}'
    (config := folder / "prometheus.yml").write_text(settings.replace("127.0.0.1:8000", targets))
    (folder / "softgauge.key").write_text(plant.read_key)
    options = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data", "--web.listen-address=127.0.0.1:0"]
    with running([require("prometheus"), *options], os.environ, folder) as prometheus:
        address = prometheus.wait_for(r'(?s)"Listening on" address=(\S+)')[1]
        prometheus.wait_for("Server is ready")
        with httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as api:
            yield lambda path, **params: api.get(path, params=params).raise_for_status()


def test_every_rule_fires_where_it_should(
    plant, stopped_plant, drifted_plant, dead_address, cut_off, unheard, no_engine, ask
):
    expected = {
        "LimitLikelyExceeded": f"{plant.name} is above its limit, with a chance of 100%",
        "SensorNotGood": f"{stopped_plant} is in doubt: stale",
        "ModelDrifted": f"{drifted_plant} has drifted, and should be retrained",
        "ConnectorDown": f"The connector {cut_off} is not connected",
        "ChannelFailing": f"Events do not reach the channel {unheard}",
        "EngineDown": f"No engine evaluates the models of {no_engine}, or its database is down",
        "SoftgaugeDown": f"softgauge at {dead_address} cannot be scraped",
    }
    assert set(expected) == set(re.findall(r"alert: (\w+)", RULES))

    def firing():
        alerts = [alert for alert in ask("alerts").json()["data"]["alerts"] if alert["state"] == "firing"]
        return {(alert["labels"]["alertname"], alert["annotations"]["summary"].strip()) for alert in alerts}

    eventually(lambda: firing() >= expected.items())
    assert ("ModelDrifted", f"{plant.name} has drifted, and should be retrained") not in firing()


def test_a_range_of_prometheus_is_an_upload(plant, client, ask):
    query = f'{{__name__=~"softgauge_model_(value|limit)", model="{plant.name}"}}'
    eventually(lambda: ask("query", query=query, time=time.time() - 2).json()["data"]["result"])
    matrix = ask("query_range", query=query, start=time.time() - 30, end=time.time(), step=0.5)
    dataset = client.post(f"/v1/datasets?name={plant.name}-range", content=matrix.content).raise_for_status().json()
    means = {column["name"].partition("{")[0]: column["mean"] for column in dataset["columns"]}
    value = client.get(f"/v1/models/{plant.name}/current").json()["predictions"][0]["value"]
    assert dataset["rows"] == len(matrix.json()["data"]["result"][0]["values"])
    assert means == {"time": None, "softgauge_model_limit": 5, "softgauge_model_value": pytest.approx(value, abs=0.01)}
