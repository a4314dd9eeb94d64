"""What a person does in the console."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness import ADMIN_KEY

on_postgres = pytest.mark.parametrize("site", ["large_site"], indirect=True)
"""Runs a test on Postgres, with two API processes."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    """The old page stays in view until the new one is ready."""
    old = page.get_by_role("heading", level=1).element_handle()
    page.get_by_role("link", name=name, exact=True).click()
    old.wait_for_element_state("hidden")


def agree(page, name):
    """Presses a button that asks first."""
    page.get_by_role("button", name=name, exact=True).first.click()
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def sign_in(page, key=ADMIN_KEY):
    """By keyboard alone."""
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")


def open_tab(page, name):
    tab = page.get_by_role("navigation", name="Sections").get_by_role("link", name=name, exact=True)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    expect(page.get_by_role("alert")).to_have_count(0)


def choose_file(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    # The page before stays in view, inert, while the next one loads.
    page.locator("main:not([inert]) input[type=file]").set_input_files(file)


def upload(page, name, text):
    follow(page, "Upload a file")
    choose_file(page, f"{name}.csv", text.encode())
    press(page, "Save dataset")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def tune(page, method, promote="if_better"):
    """From the filled form to the model's page."""
    page.get_by_text("More settings").click()
    page.get_by_label("Method", exact=True).select_option(method)
    page.get_by_label("Replace the live version").select_option(promote)
    press(page, "Start tuning")
    expect(page.get_by_role("table", name="Leaderboard")).to_contain_text(method)
    follow(page, "Open the model")


def chart(page, name):
    found = page.get_by_role("img", name=name)
    expect(found.locator(".main-svg").first).to_be_attached()
    return found


def drawn(page, name):
    """A chart's traces, by name."""
    return {trace["name"]: trace for trace in chart(page, name).evaluate("chart => chart.data")}


def shown_value(scope):
    value = scope.locator(".value")
    expect(value).to_have_text(re.compile(r"^[\d.]"))
    return float(re.match(r"[\d.,]+", value.inner_text())[0].replace(",", "."))


def enter(page, site, path, key=ADMIN_KEY):
    """Signs in at an address, as from a bookmark."""
    page.goto(f"{site.root}#{path}")
    page.get_by_label("API key").fill(key)
    press(page, "Sign in")
    expect(page.get_by_role("button", name="Sign out", include_hidden=True)).to_be_attached()
    expect(page.get_by_label("API key")).to_have_count(0)
    return page


def new_key(site, scope, name="someone"):
    """A key that lasts until the test ends."""
    return site.client.post("/v1/keys", json={"name": name, "scope": scope}).raise_for_status().json()["key"]
