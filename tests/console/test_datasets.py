"""A dataset's rules, settings, download and deletion."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from playwright.sync_api import expect

from tests.console.dialogs import answer, dialog, fill_in, fits_a_phone, row, rows, told, visit
from tests.console.steps import agree, chart, drawn, on_postgres, open_tab, press
from tests.service.calls import tune

PLANT = "time,flow,NO3 (mg/l),FT-201\n" + "".join(
    f"2024-07-{day:02} 08:00,{100 + day if day < 25 else ''},{day % 7 + 1},{100 + day if day >= 25 else ''}\n"
    for day in range(1, 31)
)


def settings(site):
    return site.client.get("/v1/datasets/plant").json()


def add(page, rule, fields, did):
    press(page, rule)
    answer(page, "Save", fields)
    told(page, did)


def test_each_kind_of_rule_is_added_and_removed(open_browser, site):
    site.client.post("/v1/datasets?name=plant&timezone=Europe/Berlin", content=PLANT)
    page = visit(open_browser(locale="de-DE"), site, "/datasets/plant/rules")
    add(page, "Add an alias", {"Old name, which stays": "flow", "New name": "FT-201"}, "FT-201 now continues flow.")
    expect(rows(page, "Renamed tags")).to_have_count(1)
    add(page, "Add a range", {"Column": "flow", "Lowest sound value": "0,5"}, "range of flow: at least 0,5.")
    expect(rows(page, "Sound ranges")).to_have_count(1)
    press(page, "Say when it runs")
    answer(page, "Save", {"The plant runs while": "flow", "Is above": "500"})
    expect(dialog(page).get_by_role("alert")).to_contain_text("would always count as off")
    answer(page, "Save", {"Is above": "10,5"})
    expect(rows(page, "Running state")).to_contain_text(["flow is above 10,5"])
    press(page, "Add a column")
    fill_in(dialog(page), {"Name": "load", "Formula": "0,5 * flow * "})
    answer(page, "Save", {"Insert a column": "NO3 (mg/l)"})
    told(page, "Added load, which has 30 values.")
    expect(rows(page, "Calculated columns")).to_have_count(1)
    press(page, "Add a conversion")
    fill_in(dialog(page), {"Column": "flow", "From": "2024-07-30T00:00", "Multiply by": "3,6"})
    expect(dialog(page)).to_contain_text("A reading of 100 will count as 360.")
    answer(page, "Save")
    expect(rows(page, "Unit conversions")).to_have_count(1)
    add(page, "Add a reset", {"Column": "flow", "Replaced at": "2024-07-15T12:00"}, "reset of flow at 2024-07-15 12:00")
    expect(rows(page, "Replaced probes")).to_have_count(1)

    last = site.client.get("/v1/datasets/plant/rows").json()["rows"][-1]
    assert (last["flow"], last["load"]) == (468, 0.5 * 468 * 3)
    assert [settings(site)[rule] for rule in ("ranges", "running", "resets")] == [
        {"flow": [0.5, None]},
        {"column": "flow", "above": 10.5},
        {"flow": ["2024-07-15T10:00:00Z"]},
    ]
    assert fits_a_phone(page)
    for left in range(6, 0, -1):
        expect(page.get_by_role("table")).to_have_count(left)
        agree(page, "Remove")
    expect(page.get_by_role("table")).to_have_count(0)
    assert not any(map(settings(site).get, ("aliases", "ranges", "running", "calculated", "conversions", "resets")))

    open_tab(page, "Settings")
    add(page, "Change a type", {"Column": "flow"}, "flow is now read as text.")
    assert site.client.get("/v1/datasets/plant/rows").json()["rows"][0]["flow"] == "101"


@on_postgres
def test_two_peoples_changes_both_stay_or_the_second_is_told(open_browser, site):
    site.client.post("/v1/datasets?name=plant&timezone=UTC", content=PLANT)
    pages = one, other = [visit(open_browser(), site, "/datasets/plant/trends") for _ in range(2)]
    for page, day in zip(pages, (10, 20), strict=True):
        fill_in(page, {"From": f"2024-07-{day}T00:00", "To": f"2024-07-{day + 2}T00:00"})
        press(page, "Leave this range out")
    for page in pages:
        answer(page, "Leave it out")
        told(page, "Left out")
    expect(rows(one, "Left out")).to_have_count(2)
    press(row(one, "Left out", "07-10"), "Use again")
    for page in pages:
        expect(rows(page, "Left out")).to_contain_text(["07-20"])
        expect(rows(page, "Left out")).to_have_count(1)
        open_tab(page, "Rules")
        press(page, "Add a range")
    answer(one, "Save", {"Highest sound value": "200"})
    told(one, "Added the range of flow")
    answer(other, "Save", {"Highest sound value": "300"})
    expect(dialog(other).get_by_role("alert")).to_contain_text("Someone else changed this")
    answer(other, "Show their change")
    expect(row(other, "Sound ranges", "flow")).to_contain_text("at most 200")

    for page, change in ((one, {"Time zone": "Asia/Tokyo"}), (other, {"Merge rows that share": ""})):
        open_tab(page, "Settings")
        fill_in(page, change)
    for page in pages:
        agree(page, "Save")
    assert [settings(site)[name] for name in ("timezone", "key_column")] == ["Asia/Tokyo", None]


def test_whatever_deletes_says_first_what_goes_and_what_stops(page, site):
    now = datetime.now(UTC)
    lines = [f"{now - timedelta(days=day, hours=12):%Y-%m-%dT%H:%MZ},{day % 9},{2 * (day % 9)}\n" for day in range(60)]
    site.client.post("/v1/datasets?name=plant", content="time,flow,TN\n" + "".join(lines))
    site.client.patch("/v1/datasets/plant", json={"calculated": {"half": "flow / 2"}}).raise_for_status()
    tune(site.client, "plant", model="tn", target="TN", features=["half"], task={"kind": "table"})
    visit(page, site, "/datasets/plant/rules")
    press(page, "Remove")
    expect(dialog(page).get_by_role("listitem")).to_have_text(["tn"])
    answer(page, "Go back")

    open_tab(page, "Settings")
    fill_in(page, {"Days to keep": "30"})
    press(page, "Save")
    expect(dialog(page)).to_contain_text("are deleted for good")
    assert settings(site)["rows"] == 60
    answer(page, "Save and delete older rows")
    expect(page.get_by_text("30 rows")).to_be_visible()

    press(page, "Delete dataset")
    expect(dialog(page).get_by_role("listitem")).to_have_text(["tn"])
    plc = {"name": "plc", "kind": "modbus", "url": "modbus://127.0.0.1", "enabled": False, "dataset": "plant"}
    site.client.post("/v1/connectors", json=plc | {"read": {"flow": "holding:0"}}).raise_for_status()
    answer(page, "Delete dataset")
    expect(dialog(page).get_by_role("alert")).to_contain_text("has changed meanwhile")
    answer(page, "Go back")
    press(page, "Delete dataset")
    expect(dialog(page).get_by_role("listitem")).to_have_text(["tn", "plc"])
    answer(page, "Delete dataset")
    told(page, "Deleted plant.")
    assert site.client.get("/v1/datasets").json()["items"] == []


def test_counts_offer_no_change_and_can_be_deleted_after_their_log(page, site):
    site.client.post("/v1/datasets?name=log", content="in,out\n2024-01-01 00:10,2024-01-01 01:30\n")
    site.client.post("/v1/datasets/log/concurrency", json={"name": "online", "start": "in", "end": "out"})
    page.refusals.append(409)
    visit(page, site, "/datasets/online/settings")
    expect(page.locator("main").get_by_role("button")).to_have_text(["Delete dataset"])
    for offer in ("Add a file", "Lab results", "Rules", "Count sessions"):
        expect(page.get_by_role("link", name=offer)).to_have_count(0)
    page.goto(f"{site.root}#/datasets/log/settings")
    expect(page.get_by_text("2024-01-01 00:10 to 2024-01-01 00:10 (UTC)")).to_be_visible()
    press(page, "Delete dataset")
    expect(dialog(page).get_by_role("listitem")).to_have_text(["online"])
    answer(page, "Delete dataset")
    told(page, "Deleted log.")
    page.goto(f"{site.root}#/datasets/online")
    agree(page, "Delete dataset")
    assert site.client.get("/v1/datasets").json()["items"] == []


def test_a_long_dataset_is_drawn_with_its_spike_and_downloaded_whole_in_local_time(page, site):
    values = np.sin(np.arange(250_000) / 9999)
    values[154_321] = 50
    times = (1_700_000_000 + np.arange(len(values))) * 1000
    file = io.BytesIO()
    pl.DataFrame({"time": pl.Series(times).cast(pl.Datetime("ms", "UTC")), "flow": values}).write_parquet(file)
    site.client.post("/v1/datasets?name=long&timezone=Asia/Tokyo", content=file.getvalue())
    visit(page, site, "/datasets/long")
    trace = drawn(page, "Trends")["flow"]
    assert max(trace["y"]) == 50
    assert len(trace["y"]) < 5000
    box = chart(page, "Trends").locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 50, steps=3)
    page.mouse.up()
    expect(chart(page, "Trends")).not_to_contain_text("250,000 values")
    assert max(drawn(page, "Trends")["flow"]["y"]) <= 1

    open_tab(page, "Rows")
    page.get_by_role("link", name="Next rows").click()
    expect(rows(page, "Rows").first).to_contain_text("07:15")
    with page.expect_download() as download:
        press(page, "Download all as CSV")
    table = pl.read_csv(download.value.path(), try_parse_dates=True)
    assert table["time"][0] == datetime(2023, 11, 15, 7, 13, 20)
    assert np.allclose(table["flow"], values)
