import re
import stat

import httpx
import pytest

from app.keys.failures import MAX_WRONG_KEYS
from tests.harness import ADMIN_KEY, eventually

OPEN = {"check_live", "check_ready"}


def get(server, path="/v1/models", **how):
    return httpx.get(server.url + path, trust_env=False, **how)


@pytest.fixture(scope="module")
def keys(client):
    return {scope: client.post("/v1/keys", json={"scope": scope}).json()["key"] for scope in ("read", "write")}


def test_a_key_travels_in_any_of_three_headers(server):
    assert get(server, headers={"Authorization": f"bearer {ADMIN_KEY}"}).status_code == 200
    assert get(server, headers={"X-API-Key": ADMIN_KEY}).status_code == 200
    assert get(server, auth=("anyone", ADMIN_KEY)).status_code == 200
    assert get(server, auth=("anyone", "wrong")).json()["code"] == "invalid_key"
    assert get(server, headers={"Authorization": "Basic a"}).json()["code"] == "missing_key"


def test_only_a_read_key_travels_in_the_url(server, keys):
    assert get(server, params={"key": keys["read"]}).status_code == 200
    for key in (keys["write"], ADMIN_KEY):
        assert get(server, params={"key": key}).json()["code"] == "key_in_url"
    assert keys["read"] not in server.output + server.client.get("/metrics").text


def scope_needed(method, path):
    """The policy, stated apart from the routes."""
    if path.startswith(("/v1/keys", "/v1/audit")) or path.endswith("/browse"):
        return "admin"
    if method == "get" or path.endswith("/predict"):
        return "read"
    if path.endswith(("/silence", "/acknowledge")):
        return "write"
    sending = [
        f"/v1/datasets{rest}" for rest in ("", "/preview", "/{name}/rows", "/{name}/samples", "/{name}/concurrency")
    ]
    return "write" if method == "post" and path in sending else "admin"


def test_every_route_checks_the_scope(client, keys):
    allowed = {"read": {"read"}, "write": {"read", "write"}}
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            url = re.sub(r"{\w+}", "1", path)
            refused = client.request(method, url, headers={"Authorization": ""}).status_code == 401
            assert refused == (operation["operationId"] not in OPEN), (method, path)
            for scope, key in keys.items():
                refused = client.request(method, url, headers={"X-API-Key": key}).status_code == 403
                assert refused == (scope_needed(method, path) not in allowed[scope]), (method, path, scope)


def test_a_revoked_key_is_refused_at_once(client):
    key = client.post("/v1/keys", json={"name": "gone"}).json()
    assert client.get("/v1/models", headers={"X-API-Key": key["key"]}).status_code == 200
    assert client.delete(f"/v1/keys/{key['id']}").status_code == 204
    assert client.get("/v1/models", headers={"X-API-Key": key["key"]}).status_code == 401
    assert client.delete(f"/v1/keys/{key['id']}").status_code == 404


def test_guessing_is_cut_short_and_locks_nobody_out(server, keys):
    def statuses(address, *secrets):
        with httpx.Client(base_url=server.url, transport=httpx.HTTPTransport(local_address=address)) as caller:
            return [caller.get("/v1/models", auth=("", secret)).status_code for secret in secrets]

    # Twice the limit, since the minute may turn meanwhile.
    guesses = [f"guess-{number}" for number in range(2 * MAX_WRONG_KEYS + 1)]
    assert set(statuses("127.0.0.2", *guesses)) == {401, 429}
    assert statuses("127.0.0.2", keys["read"]) == [200]
    assert set(statuses("127.0.0.3", *["revoked"] * len(guesses))) == {401}
    assert statuses("127.0.0.4", ADMIN_KEY, *guesses, ADMIN_KEY)[-1] == 200


def test_the_first_key_is_made_once_and_only_its_hash_is_stored(installation, database):
    server = installation.serve(api_key="")
    file = installation.home / "admin.key"
    key = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in server.output
    assert key not in server.output
    with database.reading() as connection:
        assert key not in str(connection.exec_driver_sql("SELECT * FROM keys").all())
    server.stop()

    server = installation.serve(api_key="")
    assert [each["scope"] for each in get(server, "/v1/keys", auth=("", key)).json()["items"]] == ["admin"]


def test_the_commands_reach_a_running_service(installation):
    server = installation.serve()
    key = installation.run("keys", "create", "--name", "[red]scada", "--scope", "write").stdout.strip()
    assert get(server, auth=("", key)).status_code == 200
    key_id, name, scope, *_ = installation.run("keys", "list").stdout.splitlines()[1].split()
    assert (name, scope) == ("[red]scada", "write")
    assert installation.run("keys", "revoke", key_id).returncode == 0
    eventually(lambda: get(server, auth=("", key)).status_code == 401)
    again = installation.run("keys", "revoke", key_id)
    assert (again.returncode, key_id in again.stderr, "Traceback" in again.stderr) == (1, True, False)
