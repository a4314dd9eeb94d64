"""Real Chromium, on pages that may log no error and ask no other host."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.plant import Plant
from tests.harness import Installation, require, running_postgres

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
PATIENCE_MS = 60_000
KINDS = ("alerts", "channels", "connectors", "fleets", "models", "datasets")


@pytest.fixture(scope="module")
def browser():
    """For a module only: Playwright keeps an event loop running, which would get in other tests' way."""
    chromium = require("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


def _behind_prefix(installation, *options):
    server = installation.serve(*options, workers=1, engine=True, path_prefix="/gauge")
    server.root = re.match(r"http://[^/]+", server.url)[0] + "/gauge"
    server.plant = Plant(server.client)
    return server


@pytest.fixture(scope="session")
def small_site(install):
    with install() as installation:
        yield _behind_prefix(installation)


@pytest.fixture(scope="session")
def large_site(tmp_path_factory):
    """Postgres and two API processes, whatever the command line says."""
    home = tmp_path_factory.mktemp("large")
    with running_postgres() as postgres, closing(Installation(home, postgres.new_database())) as installation:
        yield _behind_prefix(installation, "--processes", "2")


@pytest.fixture
def site(request, install):
    """A server of the console's own, behind a path prefix, which each test leaves empty. See `steps.on_postgres`."""
    server = request.getfixturevalue(getattr(request, "param", "small_site"))
    yield server
    for kind in KINDS:
        for item in server.client.get(f"/v1/{kind}", params={"limit": 1000}).json()["items"]:
            gone = server.client.delete(
                f"/v1/{kind}/{item['name']}", params={"force": True} if kind == "datasets" else {}
            )
            assert gone.is_success or gone.status_code == 404, gone.text
    for key in server.client.get("/v1/keys").json()["items"]:
        server.client.delete(f"/v1/keys/{key['id']}")
    for event in server.client.get("/v1/events", params={"acknowledged": False}).json()["items"]:
        server.client.post(f"/v1/events/{event['id']}/acknowledge")


@pytest.fixture
def plant(site):
    return site.plant


@pytest.fixture
def open_browser(browser, site):
    """Opens a signed-out page with cookies of its own. Takes Playwright's options, such as `locale`.

    A test that provokes a failure adds its status, or the browser's word for it, to `page.refusals`.
    """
    contexts, faults = [], []

    def open_(**options):
        usual = {"timezone_id": "Europe/Berlin", "locale": "en-GB", "viewport": {"width": 1280, "height": 900}}
        contexts.append(browser.new_context(**usual | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.refusals = []

        def logged(message):
            provoked = "Failed to load" in message.text and any(str(each) in message.text for each in page.refusals)
            if message.type == "error" and not provoked:
                faults.append(f"{message.text} ({message.location['url']})")

        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("request", lambda request: request.url.startswith(site.root) or faults.append(request.url))
        page.goto(site.root)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(open_browser):
    return open_browser()
