"""From an empty installation to a promoted model, as a person would go."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.console.dialogs import answer
from tests.console.steps import (
    agree,
    chart,
    choose_file,
    drawn,
    follow,
    open_tab,
    press,
    shown_value,
    sign_in,
    tune,
    upload,
)

BERLIN = ZoneInfo("Europe/Berlin")
MARKUP = "<a href='//elsewhere.invalid'>x</a>&amp;<img src=x>"


def test_a_table_goes_live_and_is_rolled_back(page, site):
    sign_in(page)
    x = np.random.default_rng(0).uniform(0, 10, (150, 2)).round(2)
    upload(page, "mix", f"进水流量,{MARKUP},strength\n" + "".join(f"{a},{b},{a * a + b:.3f}\n" for a, b in x))
    trends = chart(page, "Trends")
    expect(trends).to_contain_text("进水流量 · 150 values")
    expect(trends).to_contain_text(MARKUP)
    expect(page.locator("main img, .chart a")).to_have_count(0)
    open_tab(page, "Distributions")
    assert sum(drawn(page, "Distribution of strength")[""]["y"]) == 150
    open_tab(page, "Relations")
    expect(page.get_by_role("heading", level=2)).to_have_text(["进水流量", MARKUP])

    follow(page, "Tune a model")
    page.get_by_label("Target").select_option("strength")
    tune(page, "linear")
    follow(page, "Tune a new version")
    tune(page, "gpr", promote="never")
    expect(page.get_by_text("This version is not live")).to_be_visible()
    agree(page, "Promote")
    expect(page.get_by_text("version 2 (live)")).to_be_visible()
    assert site.client.get("/v1/models/mix-strength").json()["live"] == 2

    expect(page.get_by_text("lower than that of the best simple alternative")).to_be_visible()
    inside = drawn(page, "Predicted against measured")["In its interval"]
    assert inside["y"] == pytest.approx(inside["x"], abs=1)
    open_tab(page, "Inputs")
    expect(page.get_by_role("row").nth(1)).to_contain_text("进水流量")
    open_tab(page, "What if")
    page.get_by_label("进水流量").fill("5")
    page.get_by_label(MARKUP).fill("3")
    press(page, "Predict")
    expect(page.locator(".value")).to_have_text(re.compile(r"^(28\.0|27\.9)"))
    expect(page.get_by_role("table", name="Similar past cases").get_by_role("row")).to_have_count(6)

    open_tab(page, "Versions")
    agree(page, "Roll back")
    assert site.client.get("/v1/models/mix-strength").json()["live"] == 1


def test_a_sensor_tracks_the_lab_and_follows_new_rows(page, site):
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    times = [now - timedelta(minutes=10 * (900 - step)) for step in range(900)]
    flow = 100 + 20 * np.sin(np.arange(900) / 17) + 8 * np.sin(np.arange(900) / 5)
    lab = flow / 10 + np.random.default_rng(0).normal(0, 0.05, 900)
    sign_in(page)
    upload(
        page, "plant", "time,flow\n" + "".join(f"{t.isoformat()},{f:.2f}\n" for t, f in zip(times, flow, strict=True))
    )
    follow(page, "Add a file")
    results = "".join(f"{times[step].isoformat()},{lab[step]:.2f}\n" for step in range(5, 900, 6))
    choose_file(page, "lab.csv", f"time,TN\n,mg/l\n{results}".encode())
    press(page, "Add the rows")
    expect(chart(page, "Trends")).to_contain_text("TN (mg/l) · 150 values")

    for label, time in (("From", times[10]), ("To", times[40])):
        page.get_by_label(label, exact=True).fill(f"{time.astimezone(BERLIN):%Y-%m-%dT%H:%M}")
    press(page, "Zoom")
    expect(chart(page, "Trends")).to_contain_text("flow · 30 values")
    press(page, "Leave this range out")
    answer(page, "Leave it out")
    expect(page.get_by_role("table", name="Left out")).to_be_visible()
    (left_out,) = site.client.get("/v1/datasets/plant").json()["left_out"]
    assert [datetime.fromisoformat(left_out[end]) for end in ("start", "end")] == [times[10], times[40]]

    open_tab(page, "Lab results")
    page.get_by_role("button", name="Correct").first.click()
    answer(page, "Save correction", {"Corrected value": f"{lab[-1]:.4f}"})
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"{lab[-1]:.4f}".rstrip("0"))
    assert site.client.get("/v1/datasets/plant").json()["rows"] == 900

    follow(page, "Tune a model")
    page.get_by_label("Target").select_option("TN")
    tune(page, "linear")
    assert shown_value(page) == pytest.approx(flow[-1] / 10, abs=0.3)
    open_tab(page, "Settings")
    page.get_by_label("Upper limit (mg/l)").fill("12")
    press(page, "Save")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    open_tab(page, "Tracking")
    expect(chart(page, "Predicted and measured")).to_contain_text("Limit 12")
    measured = drawn(page, "Predicted and measured")["Measured"]
    assert measured["y"][-1] == pytest.approx(lab[-1], abs=1e-4)
    assert measured["x"][-1].startswith(f"{times[-1].astimezone(BERLIN):%Y-%m-%dT%H:%M}")
    open_tab(page, "What if")
    page.get_by_label("flow").fill("85")
    press(page, "Predict")
    expect(page.locator(".value")).to_have_text(re.compile(r"^8\.[3-7]"))

    follow(page, "Overview")
    tile = page.get_by_role("article", name="plant-TN")
    expect(tile.get_by_role("img")).to_be_visible()
    site.client.post("/v1/datasets/plant/rows", json={"rows": [{"time": now.isoformat(), "flow": 500}]})
    expect(tile).to_contain_text("Far outside the training range: flow")
    expect(tile).to_contain_text("Uncertain")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_session_log_turns_into_counts_and_a_forecast(page, site):
    hours = [datetime(2025, 1, 6) + timedelta(hours=hour) for hour in range(24 * 28)]
    busy = {hour: 2 + 6 * (8 <= hour < 17) for hour in range(24)}
    extra = np.random.default_rng(0).integers(0, 2, len(hours))
    sessions = [
        f"{hour + timedelta(minutes=5)},{hour + timedelta(minutes=50)}\n" * (busy[hour.hour] + more)
        for hour, more in zip(hours, extra, strict=True)
    ]
    sign_in(page)
    upload(page, "log", "login,logout\n" + "".join(sessions))
    open_tab(page, "Count sessions")
    page.get_by_label("Period").fill("1")
    press(page, "Make the counts")
    assert drawn(page, "Trends")["users"]["y"][:12] == [busy[hour] + extra[hour] for hour in range(12)]
    open_tab(page, "Cycles")
    assert drawn(page, "Daily profile")[""]["y"] == pytest.approx([users + 0.5 for users in busy.values()], abs=0.4)
    assert drawn(page, "Autocorrelation")[""]["y"][24] > 0.8

    follow(page, "Tune a model")
    tune(page, "linear")
    expect(page.get_by_text("version 1 (live)")).to_be_visible()
    forecast = drawn(page, "Forecast with")["Forecast"]
    # The log ends at 23:50, so its last hour is not complete.
    assert forecast["x"][0].startswith("2025-02-02T23:00")
    assert forecast["y"] == pytest.approx([busy[hour] + 0.5 for hour in (23, *range(11))], abs=1)
    for tab in ("Tracking", "Accuracy", "Connect"):
        open_tab(page, tab)
    follow(page, "Overview")
    expect(page.get_by_role("article"), "the log ended long ago").to_contain_text("No current value")
