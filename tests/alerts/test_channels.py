"""What channels are sent, and what they must never show or reach. All servers are the tests' own, on loopback."""

import json
import ssl
import sys
from contextlib import closing
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.slack import NotifySlack

from app.alerts.channels import link_local, sending
from app.alerts.channels.link_local import refusing_link_local
from app.alerts.channels.sending import Message, NotDelivered, kind_and_address
from app.errors import Invalid
from tests.alerts.steps import Hook, Plant, new_name
from tests.connectors.steps import make_certificate
from tests.harness import eventually, free_port

MARKUP = "<b>TN</b> <!channel> <at>boss</at> [pay](x) *now*"


@pytest.mark.parametrize(
    "url",
    [
        "http://169.254.169.254/latest",
        "https://user:hunter2@169.254.0.1:8443",
        "http://2852039166/",
        "http://0xa9fea9fe/",
        "http://169.254.43518/",
        "http://[fe80::1]/",
        "http://[::ffff:169.254.169.254]/",
        "http://[fd00:ec2::254]/",
        "mailto://169.254.1.1?from=a@example.com&to=b@example.com",
        "mailto://example.com?smtp=169.254.1.1&from=a@example.com&to=b@example.com",
        "workflows://169.254.1.1/flow/hunter2",
    ],
)
def test_a_link_local_url_is_refused_by_its_text_alone(url):
    with pytest.raises(Invalid) as refusal:
        kind_and_address(url)
    assert (refusal.value.code, "hunter2" in refusal.value.detail) == ("link_local", False)


def test_a_name_that_resolves_to_a_link_local_address_is_refused_before_connecting():
    # This is the event that Python raises before a connection. Raising it by hand opens none.
    with refusing_link_local() as refused:
        sys.audit("socket.connect", None, ("10.0.0.7", 80))
        with pytest.raises(PermissionError):
            sys.audit("socket.connect", None, ("fe80::1", 80, 0, 2))
    assert refused == ["fe80::1"]
    sys.audit("socket.connect", None, ("fe80::1", 80, 0, 2))  # A connector may use such an address.


@pytest.mark.parametrize(
    ("kind", "url"),
    [("webhook", "http://localhost:{}"), ("mail", "mailto://localhost:{}?from=a@example.com&to=b@example.com")],
)
def test_every_sender_obeys_that_rule(kind, url, hook, monkeypatch):
    monkeypatch.setattr(link_local, "is_link_local", lambda host: True)  # Loopback stands in for such an address.
    with pytest.raises(NotDelivered, match="link-local"):
        sending.send(kind, url.format(hook.server_port), sending.new_secret(), Message("id", "{}", "Title", "Text"))
    assert hook.requests == []


@pytest.mark.parametrize(
    "url",
    [
        "ftp://hunter2",
        "json://localhost/hunter2",
        "http://",
        "http://localhost:99999/hunter2",
        "http://user:hunter2@[",
        "mailto://user:hunter2@",
        "slack://hunter2",
        "workflows://localhost/flow/hunter2?template=/etc/passwd",
        "workflows://localhost/flow/hunter2?redirect=yes",
    ],
)
def test_a_faulty_url_is_refused_and_not_quoted(url, client, server):
    response = client.post("/v1/channels", json={"name": new_name(), "url": url})
    assert response.json()["code"] == "bad_channel"
    assert "hunter2" not in response.text + server.output


def test_the_test_button_reports_a_redirect_and_does_not_follow_it(client, hook):
    path = f"/v1/channels/{hook.channel(client)['name']}"
    assert client.get(path).json()["state"] == "unused"
    hook.status = 307
    assert "redirects are not followed" in client.post(f"{path}/test").json()["error"]
    assert ([request[0] for request in hook.requests], client.get(path).json()["state"]) == (["/hook"], "failing")
    hook.status = 200
    assert client.post(f"{path}/test").json() == {"delivered": True, "error": None}
    assert (hook.taken()[0]["state"], client.get(path).json()["state"]) == ("test", "working")


def test_a_mail_is_plain_text_whatever_a_column_is_called(client):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
            return "250 OK"

    smtp, plant = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port()), Plant(client, MARKUP)
    url = f"mailto://127.0.0.1:{smtp.port}?from=softgauge@example.com&to=ops@example.com"
    channel = plant.call("POST", "/v1/channels", json={"name": new_name(), "url": url})
    assert plant.call("POST", f"/v1/channels/{channel['name']}/test")["delivered"] is False
    smtp.start()
    try:
        alert = plant.alert(channels=[channel["name"]])
        plant.set(12)
        ((recipients, mail),) = eventually(lambda: inbox)
    finally:
        smtp.stop()
    plant.call("DELETE", f"/v1/channels/{channel['name']}?force=true")
    assert (recipients, mail["subject"]) == (["ops@example.com"], f"Raised: {alert} on {plant.name}")
    assert mail.get_content_type() == "text/plain"
    assert f"{MARKUP} is estimated at" in mail.get_content()


def test_teams_and_slack_get_markup_escaped_and_follow_no_redirect(tmp_path, hook, monkeypatch):
    make_certificate(tmp_path, "teams")
    tls, message = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Message("id", "{}", "Title", MARKUP)
    tls.load_cert_chain(tmp_path / "teams.pem", tmp_path / "teams-key.pem")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "teams.pem"))
    with closing(Hook(tls)) as teams:
        url = f"workflows://localhost:{teams.server_port}/flow/signature"
        sending.send("teams", url, None, message)
        teams.status = 307
        with pytest.raises(NotDelivered):
            sending.send("teams", url, None, message)
    card = teams.taken()[0]["attachments"][0]["content"]
    assert (len(teams.requests), "entities" in card["msteams"]) == (2, False)
    assert r"\[pay\]\(x\) \*now\*" in card["body"][-1]["text"]

    monkeypatch.setattr(NotifySlack, "webhook_url", hook.url)
    url = "slack://T0000/B0000/hunter2"
    assert kind_and_address(url) == ("slack", "slack://…")
    sending.send("slack", url, None, message)
    (sent,) = hook.taken()
    assert (sent["mrkdwn"], "<" in json.dumps(sent)) == (False, False)
    assert "&lt;!channel&gt;" in sent["attachments"][0]["text"]
