"""The settings of connectors, with no engine to run them. No request here makes a connection."""

import sqlite3
import stat
from contextlib import closing
from datetime import timedelta

import pytest
from pydantic import SecretStr

from app.connectors import service
from app.connectors.schemas import ConnectorPatch, ConnectorRequest
from app.connectors.vault import Vault
from app.datasets.service import Datasets
from app.errors import Conflict
from app.runtime.backup import back_up
from app.settings import Settings
from tests.connectors.steps import connecting, new_name
from tests.service.calls import upload

URLS = {"opcua": "opc.tcp://plc.invalid:4840", "mqtt": "mqtt://broker.invalid", "modbus": "modbus://plc.invalid"}


def settings(kind, **more):
    return {"kind": kind, "url": URLS[kind], "enabled": False} | more


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("mqtt", {"url": "mqtt://me:hunter2@broker.invalid"}, "`username` and `password`"),
        ("mqtt", {"url": "mqtt://broker.invalid:99999"}, "a valid port"),
        ("opcua", {"url": "http://plc.invalid"}, "opc.tcp://"),
        ("opcua", {"read": {"flow": "flow"}}, "'flow' is not a node id"),
        ("opcua", {"server_certificate": "yes"}, "SHA-256"),
        ("opcua", {"certificate": "x", "private_key": "hunter2"}, "PEM"),
        ("opcua", {"password": "hunter2"}, "`username`"),
        ("opcua", {"read": {"a": "i=1"}, "dataset": None}, "`dataset`"),
        ("opcua", {"results": ["TN"]}, "'TN'"),
        ("opcua", {"write": {"a": {"value": "i=1"}, "b": {"value": "i=2", "lower": "i=1"}}}, "'i=1' twice"),
        ("mqtt", {"read": {"flow": "plant/#"}}, "wildcards"),
        ("mqtt", {"read": {"flow": "plant/flow#valeu=v"}}, "`valeu`"),
        ("mqtt", {"server_certificate": "x"}, "no effect"),
        ("modbus", {"security": "sign_and_encrypt"}, "no effect"),
        ("modbus", {"read": {"flow": "40001"}}, "holding:0"),
        ("modbus", {"read": {"flow": "holding:1#type=real"}}, "float32"),
        ("modbus", {"write": {"a": {"value": "input:1"}}}, "cannot be written"),
        ("modbus", {"write": {"a": {"value": "holding:1#type=float32", "quality": "holding:2"}}}, "overlap"),
    ],
)
def test_what_is_wrong_is_named_and_nothing_is_stored(client, kind, fields, words):
    name = new_name()
    response = client.post("/v1/connectors", json={"name": name, "dataset": name} | settings(kind, **fields))
    assert response.status_code == 422
    assert words in response.json()["detail"]
    assert "hunter2" not in response.text
    assert [client.get(f"/v1/{what}/{name}").status_code for what in ("connectors", "datasets")] == [404, 404]


def test_a_connector_is_made_changed_and_deleted_by_admins_alone(client):
    with connecting(client) as connect:
        connector = connect(settings("opcua", read={"flow": "ns=2;s=flow"}, username="me", password="hunter2"))
        made = connector.get()
        assert (made["state"], made["security"], made["has_password"]) == ("disabled", "sign_and_encrypt", True)
        assert made["certificate"].startswith("-----BEGIN CERTIFICATE-----")
        assert f"connectors '{connector.name}'" in client.delete(f"/v1/datasets/{connector.name}").json()["detail"]
        assert client.post("/v1/connectors", json={"name": connector.name} | settings("mqtt")).status_code == 409
        assert client.patch(connector.path, json={"dataset": upload(client)}).json()["code"] == "no_time_column"

        connector.change(interval_seconds=5)
        assert connector.get() == made | {"interval_seconds": 5}
        connector.change(password=None)
        assert not connector.get()["has_password"]

        writer = {"Authorization": f"Bearer {client.post('/v1/keys', json={'scope': 'write'}).json()['key']}"}
        asked = ("POST", "/v1/connectors"), ("PATCH", connector.path), ("DELETE", connector.path)
        for method, path in (*asked, ("GET", f"{connector.path}/browse")):
            assert client.request(method, path, json={}, headers=writer).status_code == 403
    audit = client.get("/v1/audit", params={"subject": connector.name})
    actions = [entry["action"].removesuffix("_connector") for entry in audit.json()["items"]]
    assert actions == ["delete", "change", "change", "create"]
    assert "hunter2" not in audit.text
    assert client.get(connector.path).json()["code"] == "unknown_connector"


def test_secrets_need_a_key_that_neither_the_database_nor_a_backup_holds(installation, database, tmp_path, monkeypatch):
    def host(datasets, **settings):
        return service.Connectors(database, datasets, Vault(Settings(**settings)))

    with closing(Datasets(database)) as datasets:
        request = ConnectorRequest(name="c", username="me", password="hunter2", **settings("opcua", enabled=True))
        (first := host(datasets, home=installation.home)).create(request)
        private = first.credentials("c").private_key.get_secret_value().splitlines()[1]
        key = (file := installation.home / "secret.key").read_text()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        back_up(database, backup := tmp_path / "backup")
        with closing(sqlite3.connect(backup)) as copy:
            assert copy.execute("SELECT name FROM connectors").fetchall() == [("c",)]
        assert [each for each in ("hunter2", private, key.strip()) if each.encode() in backup.read_bytes()] == []

        assert host(datasets, home=tmp_path, secret_key=key).credentials("c").password == SecretStr("hunter2")
        with pytest.raises(Conflict, match="SOFTGAUGE_SECRET_KEY"):
            (other := host(datasets, home=tmp_path)).credentials("c")
        other.change("c", ConnectorPatch(password="new", certificate=None, private_key=None))
        assert other.credentials("c").password == SecretStr("new")

        assert other.get("c").state == "connecting"
        monkeypatch.setattr(service, "UNATTENDED", timedelta(0))
        assert "No engine is running" in other.get("c").error


def test_two_admins_do_not_undo_each_other(client):
    with connecting(client) as connect:
        path = connect(settings("mqtt")).path
        seen = {"If-Match": client.get(path).headers["ETag"]}
        changed = client.patch(path, json={"read": {"flow": "a"}}, headers=seen).raise_for_status()
        assert client.patch(path, json={"read": {"oxygen": "b"}}, headers=seen).status_code == 412
        assert changed.headers["ETag"] == client.get(path).headers["ETag"]
        assert client.get(path).json()["read"] == {"flow": "a"}
