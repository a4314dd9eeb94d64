"""Alerts, channels, events, permits and the report, with no JSON."""

import json
import re
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from apprise import Apprise
from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.alerts.steps import Hook
from tests.console.dialogs import dialog
from tests.console.plant import END, PLANT
from tests.console.steps import agree, enter, follow, new_key, on_postgres, open_tab, press, shown_value
from tests.harness import eventually, free_port


@pytest.fixture
def pager():
    with closing(Hook()) as hook:
        yield hook


def answer(page, name):
    press(dialog(page), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


@on_postgres
def test_an_alert_is_made_raised_sent_acknowledged_and_cleared(open_browser, site, plant, pager):
    plant.upload()
    plant.add("tn")
    admin = enter(open_browser(), site, "/models/tn/alerts")
    ann, bob = (enter(open_browser(), site, "/models", new_key(site, "write", name)) for name in ("Ann", "Bob"))
    for page in (admin, ann, bob):
        page.refusals.append(404)  # The model is deleted in the end.
    follow(admin, "Add an alert")
    admin.get_by_label("Upper limit of TN").fill("5")
    admin.get_by_label("Raise at a chance of (%)").fill("80")
    press(admin, "Add a channel")
    dialog(admin).get_by_label("Address").fill(pager.url)
    press(dialog(admin), "Save channel")
    secret = dialog(admin).locator("pre").inner_text()
    answer(admin, "Done")
    press(admin, "Save alert")
    expect(admin.get_by_role("table", name="Alerts")).to_contain_text("Raised")
    alert = site.client.get("/v1/alerts/tn-limit").json()
    assert (alert["chance"], alert["channels"]) == (0.8, ["on-call"])
    _, headers, body, _ = eventually(lambda: pager.requests)[0]
    assert Webhook(secret).verify(body, headers)["state"] == "raised"

    for page, note in ((ann, "<b>The blower is back on</b>"), (bob, "Looking")):
        expect(page.get_by_role("article", name="tn")).to_contain_text("Alert raised")
        press(page, "Acknowledge")
        dialog(page).get_by_label("Note").fill(note)
    answer(ann, "Acknowledge")
    answer(bob, "Acknowledge")
    expect(bob.get_by_text("Ann had already acknowledged this")).to_be_visible()
    expect(bob.get_by_role("article", name="tn")).to_contain_text("Alert acknowledged")
    events = admin.get_by_role("table", name="Events")
    expect(events).to_contain_text(re.compile("on-call: sentSeen by Ann .*<b>The blower is back on</b>"))

    site.client.patch("/v1/models/tn", json={"limit": 20})
    expect(events.get_by_role("row").nth(1)).to_contain_text("Cleared")
    expect(bob.get_by_text("none needs attention")).to_be_visible()
    expect(bob.get_by_role("list", name="Open events")).to_have_count(0)
    open_tab(admin, "Settings")
    press(admin, "Delete model")
    expect(dialog(admin).get_by_role("listitem")).to_have_text(["tn-limit"])
    answer(admin, "Delete model")
    assert site.client.get("/v1/alerts").json()["items"] == []


def test_two_people_change_an_alert_which_is_then_silenced_and_deleted(open_browser, site, plant):
    plant.upload()
    plant.add("tn", limit=20)
    site.client.post("/v1/alerts", json={"name": "new", "model": "tn", "when": "limit"}).raise_for_status()
    first, second = (enter(open_browser(), site, "/alerts/alerts") for _ in range(2))
    for page, label, value in ((first, "Raise at a chance of (%)", "30"), (second, "Raise once it has lasted", "120")):
        follow(page, "Change")
        page.get_by_label(label).fill(value)
    first.refusals.append(422)
    first.get_by_label("Clear below a chance of (%)").fill("40")
    press(first, "Save alert")
    expect(first.get_by_role("alert")).to_contain_text("must not be above the one that raises it")
    first.get_by_label("Clear below a chance of (%)").fill("")
    for page in (first, second):
        press(page, "Save alert")
        expect(page.get_by_text("The alert new is saved")).to_be_visible()
    expect(first.get_by_role("table", name="Alerts")).to_contain_text("at a chance of 30%, for 2 hours")

    agree(first, "Silence")
    expect(second.get_by_text(re.compile(r"Silenced. That ends in (59|60) minutes"))).to_be_visible()
    press(second, "End the silence")
    eventually(lambda: site.client.get("/v1/alerts/new").json()["silenced_until"] is None)
    agree(first, "Delete")
    expect(second.get_by_text("There is no alert yet")).to_be_visible()


def test_a_failing_channel_says_why_and_names_its_alerts_before_it_goes(page, site, plant, pager):
    plant.upload()
    plant.add("tn")
    site.client.post("/v1/channels", json={"name": "pager", "url": pager.url})
    site.client.post("/v1/alerts", json={"name": "drifting", "model": "tn", "when": "drift", "channels": ["pager"]})
    pager.status = 503
    enter(page, site, "/alerts/channels")
    press(page, "Send a test")
    expect(page.get_by_text("The test did not reach pager. It answered 503")).to_be_visible()
    pager.status = 204
    press(page, "Send a test")
    expect(page.get_by_text("A test message has reached pager")).to_be_visible()
    press(page, "Delete")
    expect(dialog(page).get_by_role("listitem")).to_have_text(["drifting"])
    answer(page, "Delete")
    assert site.client.get("/v1/alerts/drifting").json()["channels"] == []


def test_mail_is_set_up_in_plain_fields_and_arrives(page, site):
    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            received.append((session.auth_data, envelope.mail_from, sorted(envelope.rcpt_tos)))
            return "250 OK"

    def log_in(server, session, envelope, mechanism, data):
        return AuthResult(success=True, auth_data=(data.login.decode(), data.password.decode()))

    received, port, password = [], free_port(), "p@ss w+rd&/?#%41"
    mail = Controller(Mailbox(), hostname="127.0.0.1", port=port, authenticator=log_in, auth_require_tls=False)
    mail.start()
    try:
        enter(page, site, "/alerts/channels")
        press(page, "Add a channel")
        page.get_by_label("Kind").select_option("Email")
        page.get_by_label("Encryption").select_option("None")
        fields = {"Send to": "shift+a@plant.example", "Send from": "gauge@plant.example", "Mail server": "127.0.0.1"}
        for label, value in (fields | {"Port": str(port), "User": "gauge", "Password": password}).items():
            dialog(page).get_by_label(label).fill(value)
        answer(page, "Save channel")
        press(page, "Send a test")
        expect(page.get_by_text("A test message has reached")).to_be_visible()
    finally:
        mail.stop()
    assert received == [(("gauge", password), "gauge@plant.example", ["shift+a@plant.example"])]


@pytest.mark.parametrize(
    ("kind", "pasted"),
    [
        ("Slack", "https://hooks.slack.com/services/T000/B000/XXXX"),
        ("Microsoft Teams", "https://a.logic.azure.com:443/workflows/w1/triggers/manual/paths/invoke?sp=%2Fa&sig=s1"),
        (
            "Microsoft Teams",
            "https://a.environment.api.powerplatform.com/powerautomate/automations/direct/cu/7/workflows/w1"
            "/triggers/manual/paths/invoke?api-version=1&sig=s1",
        ),
    ],
)
def test_a_pasted_address_means_what_apprise_takes_it_for(page, site, kind, pasted):
    """The addresses are only parsed: the request that would store one never leaves the browser."""
    page.route("**/v1/channels", lambda route: route.fulfill(json={"name": "chat"}))
    enter(page, site, "/alerts/channels")
    press(page, "Add a channel")
    page.get_by_label("Kind").select_option(kind)
    dialog(page).get_by_label("Address").fill(pasted)
    with page.expect_request("**/v1/channels") as sent:
        answer(page, "Save channel")
    url = json.loads(sent.value.post_data)["url"]
    assert not url.startswith("http")
    assert Apprise.instantiate(url).url() == Apprise.instantiate(pasted).url()


def test_two_people_add_permits_whose_outlooks_come_worst_first(open_browser, site, plant):
    plant.upload()
    plant.add("tn")
    first, second = (enter(open_browser(locale="de-DE"), site, "/models/tn/permits") for _ in range(2))
    for page, name, figure, limit in ((first, "mean", "Mean", "30,5"), (second, "peak", "Highest result", "5")):
        press(page, "Add a permit")
        dialog(page).get_by_label("Name").fill(name)
        dialog(page).get_by_label("Figure", exact=True).select_option(label=figure)
        dialog(page).get_by_label("Over each").select_option("Year")
        dialog(page).get_by_label("Upper limit").fill(limit)
        dialog(page).get_by_text("Rolling windows").click()
        dialog(page).get_by_label("Periods in a rolling window").fill("2")
    for page in (first, second):
        answer(page, "Save permit")
    expect(first.get_by_role("article").get_by_role("heading", level=2)).to_have_text(["peak", "mean"])
    expect(first.get_by_role("article", name="peak")).to_contain_text("Broken")
    mean, outlook = first.get_by_role("article", name="mean"), site.client.get("/v1/models/tn/permits").json()["mean"]
    assert outlook["permit"]["limit"] == 30.5
    expect(mean).to_contain_text("On course")
    expect(mean).to_contain_text(f"Results{PLANT['TN'].count()}")
    assert shown_value(mean) == pytest.approx(outlook["value"], abs=0.06)

    follow(second, "Overview")
    expect(second.get_by_role("article", name="tn")).to_contain_text("Permit likely broken")
    second.go_back()

    for page, limit in ((first, "20"), (second, "21")):
        press(page.get_by_role("article", name="mean"), "Change")
        dialog(page).get_by_label("Upper limit").fill(limit)
    answer(first, "Save permit")
    press(dialog(second), "Save permit")
    press(dialog(second), "Show their change")
    expect(second.get_by_role("article", name="mean")).to_contain_text("Limit 20")
    agree(second, "Remove")
    expect(first.get_by_role("article")).to_have_count(1)
    assert list(site.client.get("/v1/models/tn").json()["permits"]) == ["mean"]


def test_the_report_of_any_period_opens_with_a_read_key(page, site, plant):
    plant.upload()
    plant.add("tn")
    enter(page, site, "/models/tn/report", new_key(site, "read"))
    chosen = page.get_by_role("link", name="Open the report").first
    page.get_by_label("That holds the day").fill("2021-01-03")
    for period, name in {"Day": "2021-01-03", "Week": "2020-W53", "Quarter": "2021-Q1", "Year": "2021"}.items():
        page.get_by_label("Period", exact=True).select_option(period)
        expect(chosen).to_have_attribute("href", f"{site.root}/v1/models/tn/report?period={name}")

    newest = page.get_by_role("table", name="Recent months").get_by_role("row").nth(1)
    with page.expect_popup() as opened:
        newest.get_by_role("link", name="Open the report").click()
    month = END.astimezone(ZoneInfo("Europe/Berlin"))
    expect(newest).to_contain_text(f"{month:%B %Y}")
    expect(opened.value.locator("body")).to_contain_text(f"{month:%Y-%m}")
    with page.expect_download() as download:
        newest.get_by_role("link", name="Download as CSV").click()
    asked = site.client.get("/v1/models/tn/report", params={"period": f"{month:%Y-%m}", "format": "csv"})
    assert download.value.path().read_text("utf-8").splitlines()[0] == asked.raise_for_status().text.splitlines()[0]
