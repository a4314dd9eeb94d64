"""OPC UA, against asyncua's server, and against node-opcua, which shares no code with the client."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from app.connectors import opcua
from app.connectors.interface import PlantWrite
from app.connectors.schemas import ConnectorSettings, Credentials
from tests.callers.plant import nitrogen
from tests.connectors.plants import Cable, UaPlant
from tests.connectors.servers import PASSWORD
from tests.connectors.steps import make_certificate, make_sensor
from tests.harness import eventually, free_port, node_packages, require

TOOLS = Path(__file__).with_name("tools")


def test_times_statuses_wrong_addresses_and_browsing(client, connect, start):
    plant = start(UaPlant)
    read = {name: plant.address(name) for name in ("flow", "lab", "typo", "list")}
    read |= {"oxygen": "nsu=urn:test:plant;s=oxygen", "elsewhere": "nsu=urn:absent;s=flow"}
    connector = connect(plant.connector(), read=read, results=["lab"])
    connector.until_stored("oxygen", 2)
    status = connector.until(lambda status: status["tags"]["list"]["error"])
    assert status["state"] == "connected"
    assert "'typo' at 'ns=2;s=typo': the server answers BadNodeIdUnknown" in status["error"]
    assert {column for column, tag in status["tags"].items() if tag["error"]} == {"typo", "list", "elsewhere"}

    sampled = datetime.now(UTC) - timedelta(minutes=20)
    plant.set("lab", 9.4, time=sampled)
    plant.set("flow", 801, "UncertainSensorNotAccurate", time=(measured := datetime.now(UTC)))
    connector.until_tag("flow", value=801, quality="uncertain")
    connector.until_stored("lab", 9.4)
    assert (connector.stored("flow")[measured], connector.stored("lab")[sampled]) == (801, 9.4)
    plant.set("flow", 802, "BadSensorFailure")
    connector.until_tag("flow", value=None, quality="bad")
    assert 802 not in connector.stored("flow").values()

    def browse(**query):
        return client.get(f"{connector.path}/browse", params=query).json()

    assert {"address": "ns=2;s=plant", "kind": "folder"}.items() <= browse()["items"][-1].items()
    nodes = {node["name"]: node for node in browse(address="ns=2;s=plant")["items"]}
    assert (nodes["oxygen"]["value"], nodes["oxygen"]["writable"], nodes["locked"]["writable"]) == (2, True, False)
    assert browse(address="ns=2;s=plant", limit=2)["next"] == 2
    assert [browse(address=wrong)["code"] for wrong in ("ns=2;s=typo", "flow")] == ["unknown_address", "bad_address"]
    assert (plant.get("tn"), plant.get("heartbeat")) == (0, 0), "with no `write`, nothing is written"

    model = make_sensor(client)
    plant.set("flow", 900)
    outputs = {"value": "ns=2;s=locked", "upper": "ns=2;s=tn", "lower": "ns=2;s=typo", "quality": "ns=2;s=quality"}
    connector.change(dataset=model, write={model: outputs, "absent": {"value": "ns=2;s=lower"}})
    eventually(lambda: plant.get("tn") == pytest.approx(nitrogen(900, 2), abs=0.5), pause=0.2)
    error = connector.until(lambda status: "locked" in (status["outputs"].get(model, {}).get("error") or ""))["error"]
    assert "'ns=2;s=typo', the server answers BadNodeIdUnknown" in error
    assert "'absent': there is no such model" in error
    assert plant.get("quality") == 0, "a value that was refused is not good"
    assert plant.data("lower").StatusCode.is_bad()


def test_security_needs_trust_and_the_right_user_and_no_secret_shows(server, client, connect, start, tmp_path):
    trusted, _ = make_certificate(tmp_path, "server")
    certificate, key = make_certificate(tmp_path, "user")
    plant = start(UaPlant, tmp_path)
    connector = connect(plant.connector(), username="operator", password=f"not-{PASSWORD}")
    assert "It offers: sign_and_encrypt (Basic256Sha256)" in connector.until_error("no usable endpoint")
    connector.change(security=None)
    fingerprint = re.search("[0-9a-f]{64}", connector.until_error("is not trusted"))[0]
    assert connector.get()["offered_certificate"] == {"subject": "CN=server", "fingerprint": fingerprint}
    connector.change(server_certificate=fingerprint)
    connector.until_error("Check the `username` and `password`")
    connector.change(password=PASSWORD)
    connector.until_tag("flow", value=900)

    by_certificate = {"certificate": certificate, "private_key": key, "certificate_login": True}
    other = connect(plant.connector(), security="sign_and_encrypt", server_certificate=trusted, **by_certificate)
    other.until_tag("flow", value=900)
    other.change(server_certificate=certificate)
    other.until_error("is not trusted")

    shown = [client.get(path).json() for path in ("/v1/connectors", "/v1/audit")]
    shown = json.dumps(shown, ensure_ascii=False) + server.output
    assert connector.name in shown
    assert [secret for secret in ("own-p", key.splitlines()[1], "PRIVATE KEY") if secret in shown] == []


class NodeServer(subprocess.Popen):
    def __init__(self, folder):
        modules, port = node_packages(TOOLS), free_port()
        environment = os.environ | {"NODE_PATH": str(modules), "PASSWORD": PASSWORD, "HOME": str(folder)}
        command = [require("node"), TOOLS / "server.js", str(port), folder]
        super().__init__(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.fingerprint, self.cable = self._answer(), Cable(port)

    def _answer(self):
        return json.loads(next(line for line in self.stdout if line.startswith("= "))[2:])

    def __call__(self, *words):
        """A variable's value and status, after setting it to any value that is given."""
        print(*words, file=self.stdin, flush=True)
        return self._answer()

    def close(self):
        self.kill()
        self.communicate()
        self.cable.close()


def test_another_makers_server_takes_statuses_and_fills_a_gap_from_its_history(client, connect, tmp_path):
    model = make_sensor(client)
    with closing(NodeServer(tmp_path)) as plant:
        connector = connect(
            {"kind": "opcua", "url": f"opc.tcp://127.0.0.1:{plant.cable.port}", "dataset": model},
            username="operator",
            password=PASSWORD,
            server_certificate=plant.fingerprint,
            read={name: f"ns=1;s={name}" for name in ("flow", "oxygen")},
            write={model: {"value": "ns=1;s=tn"} | {r: f"ns=1;s={r}" for r in ("lower", "quality", "heartbeat")}},
        )
        plant("flow", 800)
        eventually(lambda: plant("tn") == [pytest.approx(nitrogen(800, 2), abs=0.2), "Good"], pause=0.1)
        eventually(lambda: plant("quality")[0] == 192 and plant("heartbeat")[0] and plant("lower")[0], pause=0.1)
        assert connector.until(lambda status: status["complete_until"])["error"] is None

        with plant.cable.cut():
            for flow in (810, 820, 830):
                plant("flow", flow)
            connector.until_state("failing")
            plant("flow", 840)
        connector.until_stored("flow", 810, 820, 830, 840)

        client.delete(connector.path).raise_for_status()
        eventually(lambda: plant("quality")[0] == 0 and plant("tn")[1] == "Bad", pause=0.1)
        assert plant("lower") == [pytest.approx(nitrogen(840, 2), abs=1), "Good"], "it takes no status, and no stand-in"


def test_each_number_is_written_in_its_variables_type_and_with_its_status(start):
    plant = start(UaPlant)
    settings = ConnectorSettings(name="c", **plant.connector())

    async def write(*writes):
        async with opcua.connect(settings, Credentials()) as session:
            return await session.write([PlantWrite(plant.address(name), *rest) for name, *rest in writes])

    problems = asyncio.run(write(("tn", "value", 9.5, 64), ("small", "upper", 200.0), ("quality", "heartbeat", 300)))
    assert problems == {"ns=2;s=small": "its type SByte cannot hold 200"}
    found = [(data.Value.Value, data.StatusCode.name) for data in map(plant.data, ("tn", "small", "quality"))]
    assert found == [(9.5, "Uncertain"), (None, "Bad"), (44, "Good")]
