"""The cookie and the console's files, over plain HTTP."""

from contextlib import closing
from datetime import timedelta

import httpx
import pytest
import sqlalchemy as sa

from app.infra.database import now
from app.keys.service import digest
from app.keys.tables import sessions
from app.runtime.startup import open_database
from app.settings import Settings
from tests.harness import ADMIN_KEY

OWN_PAGE = {"X-Requested-With": "softgauge"}


@pytest.fixture
def visitor(server):
    with httpx.Client(base_url=server.url, trust_env=False) as visitor:
        yield visitor


def sign_in(visitor, key=ADMIN_KEY, **headers):
    return visitor.post("/console/session", json={"key": key}, headers=OWN_PAGE | headers)


def test_the_cookie_is_hidden_from_scripts_and_holds_no_key(visitor):
    assert visitor.get("/console/session").json() is None
    cookie = sign_in(visitor).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict", "Path=/"} <= set(cookie.split("; "))
    assert ADMIN_KEY not in cookie
    assert visitor.get("/console/session").json()["scope"] == "admin"
    assert "; Secure" in sign_in(visitor, Origin="https://plant.example").headers["set-cookie"]


def test_a_wrong_key_gets_no_cookie_and_no_password_box(visitor):
    answer = sign_in(visitor, "wrong 密码")
    assert (answer.status_code, answer.json()["code"]) == (401, "invalid_key")
    assert answer.headers["www-authenticate"] == "Bearer"
    assert not visitor.cookies


def test_a_write_that_another_site_could_send_is_refused(visitor):
    assert visitor.post("/console/session", json={"key": ADMIN_KEY}).json()["code"] == "cross_site"
    sign_in(visitor)
    assert visitor.post("/v1/datasets?name=by-cookie").json()["code"] == "cross_site"
    assert visitor.post("/v1/datasets?name=by-cookie", headers=OWN_PAGE).status_code == 201


def test_the_cookie_has_its_keys_scope_and_cannot_be_altered(visitor, client):
    sign_in(visitor)
    of_admin = visitor.cookies["softgauge_session"].partition(".")[0]
    sign_in(visitor, client.post("/v1/keys", json={"scope": "read"}).json()["key"])
    assert visitor.get("/v1/keys").status_code == 403
    altered = f"{of_admin}.{visitor.cookies['softgauge_session'].partition('.')[2]}"
    assert visitor.get("/v1/keys", headers={"Cookie": f"softgauge_session={altered}"}).status_code == 401


def test_another_process_honours_the_cookie_until_sign_out_or_revocation(server, installation):
    first, second = server, installation.serve(database_url=server.database_url)
    key = first.client.post("/v1/keys", json={"name": "screen"}).json()
    with httpx.Client(base_url=first.url, trust_env=False) as visitor:
        left, revoked = ({"Cookie": sign_in(visitor, key["key"]).headers["set-cookie"]} for _ in range(2))

        def statuses():
            return [visitor.get(f"{second.url}/v1/models", headers=cookie).status_code for cookie in (left, revoked)]

        assert statuses() == [200, 200]
        visitor.delete("/console/session", headers=OWN_PAGE | left)
        assert statuses() == [401, 200]
        first.client.delete(f"/v1/keys/{key['id']}")
        assert statuses() == [401, 401]


def test_files_come_with_a_policy_and_are_compressed_and_cached(visitor):
    assert "script-src 'self';" in visitor.get("/").headers["content-security-policy"]
    plotly = visitor.get("/console/static/plotly.js")
    assert plotly.num_bytes_downloaded < len(plotly.content) / 2
    assert visitor.get(plotly.url, headers={"If-None-Match": plotly.headers["etag"]}).status_code == 304
    assert visitor.get("/console/static/%2e%2e/files.py").status_code == 404


def test_a_sign_in_that_is_in_use_is_renewed_and_one_that_has_run_out_is_not(server, visitor, tmp_path):
    def ends_in(days):
        with database.writing() as connection:
            own = sessions.c.digest == digest(visitor.cookies["softgauge_session"].encode())
            before = connection.scalar(sa.select(sessions.c.expires).where(own))
            connection.execute(sessions.update().where(own).values(expires=now() + timedelta(days)))
        return round((before - now()) / timedelta(1))

    def renewed_cookie():
        return visitor.post("/console/session/renewal", headers=OWN_PAGE).headers.get("set-cookie")

    sign_in(visitor)
    assert renewed_cookie() is None
    with closing(open_database(Settings(home=tmp_path, database_url=server.database_url))) as database:
        ends_in(1)
        assert "Max-Age=2592000" in renewed_cookie()
        assert ends_in(-1) == 30
    assert renewed_cookie() is None
    assert visitor.get("/console/session").json() is None
