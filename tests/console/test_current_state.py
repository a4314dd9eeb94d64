"""A page shows one current state, and never passes off an old one as current."""

import re
import signal
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.console.plant import PLANT, ROWS
from tests.console.steps import agree, chart, drawn, enter, on_postgres, open_tab, press, shown_value

TRUE_TN = PLANT["flow"][-1] / 10


def present(page):
    return page.get_by_role("region", name="Now")


@on_postgres
def test_an_open_page_follows_a_new_limit_a_promotion_and_a_deletion(open_browser, site, plant):
    plant.upload()
    plant.add("tn", limit=20)
    plant.add("tn-by-air", "tn")
    watcher, admin = (enter(open_browser(), site, path) for path in ("/models/tn", "/models/tn/settings"))
    watcher.refusals.append(404)
    admin.refusals.append(404)
    expect(present(watcher)).to_contain_text("% chance above 20 mg/l")
    assert shown_value(watcher) == pytest.approx(TRUE_TN, abs=0.3)
    watcher.evaluate("""() => {
        window.seen = new Set();
        const note = () => document.querySelector("[aria-label=Now] .chance") && seen.add(
            document.querySelector("main").innerText.match(/version \\d|[\\d<>]+% chance above \\d+/g).join());
        new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
    }""")

    admin.get_by_label("Upper limit (mg/l)").fill("5")
    press(admin, "Save")
    expect(present(watcher).locator(".likely")).to_contain_text("chance above 5 mg/l")
    expect(chart(watcher, "Predicted and measured")).to_contain_text("Limit 5")
    open_tab(admin, "Versions")
    agree(admin, "Promote")
    expect(watcher.get_by_text("version 2 (live)")).to_be_visible()
    expect(present(watcher)).to_contain_text("version 2")
    states = watcher.evaluate("[...seen]")
    whole = r"(version \d),((0|<1)% chance above 20|(100|>99)% chance above 5),\1"
    assert len(states) >= 2
    assert all(re.fullmatch(whole, state) for state in states), states

    site.client.delete("/v1/models/tn")
    expect(watcher.get_by_role("heading", level=1)).to_have_text("This page cannot be shown")
    expect(watcher.get_by_role("alert")).to_have_text("This model does not exist, or has been deleted.See the models")


def test_numbers_die_within_seconds_while_the_service_hangs_and_come_back(open_browser, site, plant):
    plant.upload()
    plant.add("tn", limit=20)
    pages = [enter(open_browser(), site, path) for path in ("/models", "/models/tn")]
    for page in pages:
        expect(page.get_by_text("Good")).to_be_visible()
    site.send_signal(signal.SIGSTOP)
    try:
        for page in pages:
            banner = page.get_by_role("alert")
            # Long before any request is given up, which takes a minute.
            expect(banner).to_contain_text(re.compile(r"No answer from the service for [12]?\d seconds"))
            expect(page.get_by_text("Good")).to_be_hidden()
            expect(page.get_by_text("chance above")).to_be_hidden()
            expect(page.locator(".value")).to_have_css("text-decoration-line", "line-through")
            expect(page.get_by_text(re.compile(r"the last answer came \d+ seconds ago")).first).to_be_visible()
    finally:
        site.send_signal(signal.SIGCONT)
    for page in pages:
        expect(page.get_by_text("Good")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("path", ["/models", "/models/tn"])
def test_no_failed_request_needs_a_reload(page, site, plant, path):
    plant.upload()
    plant.add("tn")
    failed = set()

    def fail_once(route):
        kind = route.request.url.partition("?")[0]
        if kind in failed or kind.endswith("/versions/1"):
            return route.continue_()
        failed.add(kind)
        return route.fulfill(status=502, body="Bad Gateway")

    page.refusals.append(502)
    page.route("**/v1/**", fail_once)
    enter(page, site, path)
    expect(page.get_by_text("Good")).to_be_visible()
    assert any(url.endswith("/current") for url in failed)


def test_a_stopped_feed_leaves_no_number_and_its_age_is_in_words_whatever_the_screens_clock_says(page, site, plant):
    plant.upload(PLANT.head(ROWS - 50))
    plant.add("tn", limit=5)
    page.clock.set_system_time(datetime.now(UTC) - timedelta(days=400))
    enter(page, site, "/models")
    tile = page.get_by_role("article", name="tn")
    expect(tile).to_contain_text("Newest data: 2 days ago")
    for shown in (tile, present(page)):
        expect(shown.locator(".value")).to_have_text("No current value")
        expect(shown).to_contain_text("Out of date")
        expect(shown).to_contain_text("for a time 2 days ago")
        expect(shown).not_to_contain_text(re.compile("chance|Good|Healthy"))
        page.goto(f"{site.root}#/models/tn")


def test_no_line_is_drawn_through_an_outage(page, site, plant):
    start, end = PLANT["time"][-41], PLANT["time"][-25]
    plant.upload(PLANT.filter(~pl.col("time").is_between(start, end, "none")))
    plant.add("tn")
    enter(page, site, "/models/tn")
    line = drawn(page, "Predicted and measured")["Predicted"]
    (lifted,) = [index for index, value in enumerate(line["y"]) if value is None]
    before, after = (datetime.fromisoformat(line["x"][lifted + side]) for side in (-1, 1))
    assert abs(after - before - (end - start)) <= timedelta(hours=1)  # The clocks may have changed.
    page.goto(f"{site.root}#/models")
    expect(page.locator(".spark .predicted")).to_have_attribute("d", re.compile("^M[^M]+M[^M]+$"))


def test_logged_answers_do_not_crowd_the_lab_results_off_the_chart(page, site, plant):
    plant.upload(PLANT.head(ROWS - 80))
    plant.add("tn")
    rows = PLANT.tail(80).select("time", "flow", "air", "pump").write_csv()
    site.client.post("/v1/models/tn/predict?record=true", content=rows).raise_for_status()
    enter(page, site, "/models/tn")
    measured = drawn(page, "Predicted and measured")["Measured"]["y"]
    assert measured[-20:] == PLANT["TN"].head(ROWS - 80).drop_nulls().tail(20).to_list()


def test_a_forecast_gives_the_chance_over_its_horizon_and_marks_a_likely_limit(page, site, plant):
    plant.upload()
    plant.add("inflow", limit=65)
    answer = site.client.get("/v1/models/inflow/forecast", params={"peak": True}).json()
    assert answer["predictions"][0]["exceedance"] < 0.05 < 0.95 < answer["peak"]["exceedance"]
    enter(page, site, "/models")
    tile = page.get_by_role("article", name="inflow")
    expect(page.get_by_text("1 needs attention")).to_be_visible()
    expect(tile.locator(".likely")).to_contain_text(re.compile(r"(9\d|100)% chance above 65 within its horizon"))
    page.goto(f"{site.root}#/models/inflow")
    expect(present(page).locator(".likely")).to_contain_text(re.compile(r"(9\d|100)% chance above 65 in some period"))
    likely = sum(step["exceedance"] >= 0.5 for step in answer["predictions"])
    expect(page.get_by_role("table", name="Periods ahead").locator(".likely")).to_have_count(likely)
