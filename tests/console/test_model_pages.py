"""A model's doubts, its explanations, its settings and its snippets."""

import json
import re
import subprocess
import sys
from zoneinfo import ZoneInfo

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.console.plant import END, HOUR, PLANT, with_last
from tests.console.steps import drawn, enter, new_key, on_postgres, open_tab, press


def test_a_failed_tag_is_named_in_a_sentence_and_drawn_beside_what_was_expected(page, site, plant):
    plant.upload(with_last(30, flow=PLANT["flow"][-31]))
    plant.add("tn")
    enter(page, site, "/models/tn")
    expect(page.get_by_role("listitem").filter(has_text="flow has stayed at one value")).to_be_visible()
    traces = drawn(page, "flow, measured and expected")
    assert set(traces["Measured"]["y"][-30:]) == {PLANT["flow"][-31]}
    assert traces["Expected"]["y"][-10:] == pytest.approx(PLANT["flow"].tail(10).to_list(), abs=4)
    expect(page.get_by_role("img", name="measured and expected")).to_have_count(1)


def test_a_move_is_put_down_to_the_input_that_made_it(page, site, plant):
    plant.upload()
    plant.add("tn-by-air")
    enter(page, site, "/models/tn-by-air")
    page.get_by_role("link", name="Why did it move?").click()
    page.get_by_label("Over", exact=True).select_option(label="The last 8 hours")
    then = (END - 8 * HOUR).astimezone(ZoneInfo("Europe/Berlin"))
    story = page.get_by_text(f"From {then:%Y-%m-%d %H:%M} to")
    expect(story).to_contain_text(re.compile(r"it rose from [\d.]+ to [\d.]+ mg/l. That is mostly due to air."))
    hourly = [row["value"] for row in site.client.get("/v1/models/tn-by-air/history?trend=200").json()["rows"]]
    shown = [float(number) for number in re.findall(r"\d+\.\d+", story.inner_text())]
    assert shown == pytest.approx([hourly[-9], hourly[-1]], abs=0.06)
    expect(page.get_by_role("table", name="Shares of the move").get_by_role("row").nth(1)).to_contain_text("air+1.")


@on_postgres
def test_two_people_lose_none_of_each_others_settings(open_browser, site, plant):
    plant.upload()
    plant.add("tn", limit=12)
    first, second = (enter(open_browser(locale=locale), site, "/models/tn/settings") for locale in ("de-DE", "en-US"))

    def stored():
        model = site.client.get("/v1/models/tn").json()
        return model["limit"], model["retrain"]["every_seconds"]

    second.get_by_label("Retrain every").fill("120")
    first.get_by_label("Upper limit (mg/l)").fill("9,4")
    press(first, "Save")
    expect(second.get_by_text("This has been changed elsewhere")).to_be_visible()
    expect(second.get_by_label("Retrain every")).to_have_value("120")
    press(second, "Save")
    expect(second.get_by_label("Upper limit (mg/l)")).to_have_value("9.4")
    assert stored() == (9.4, 432_000)
    expect(first.get_by_label("Retrain every")).to_have_value("5")

    for page, limit in ((first, "10"), (second, "11")):
        page.get_by_label("Upper limit (mg/l)").fill(limit)
    press(first, "Save")
    expect(second.get_by_text("This has been changed elsewhere")).to_be_visible()
    press(second, "Save")
    expect(second.get_by_role("alert")).to_contain_text("Someone else changed this")
    assert stored() == (10, 432_000)
    press(second, "Show their change")
    expect(second.get_by_label("Upper limit (mg/l)")).to_have_value("10")


def test_a_confirmation_that_crosses_another_keeps_both_and_can_be_taken_back(page, site, plant):
    wild = pl.int_range(pl.len()).is_in([len(PLANT) - 16, len(PLANT) - 51])
    rows = PLANT.with_columns(TN=pl.when(wild).then(pl.col("TN") + 8).otherwise("TN"))
    plant.upload(rows)
    plant.add("tn")
    older, newer = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in rows.filter(wild)["time"])
    crossed = []

    def get_in_between(route):
        if route.request.method == "PATCH" and not crossed:
            crossed.append(site.client.patch("/v1/models/tn", json={"confirmed": [older]}))
        route.continue_()

    page.refusals.append(412)
    page.route("**/v1/models/tn", get_in_between)
    enter(page, site, "/models/tn")
    page.get_by_role("button", name="It is right").first.click()
    expect(page.get_by_text("Confirmed. The sensor now learns")).to_be_visible()
    assert site.client.get("/v1/models/tn").json()["confirmed"] == [older, newer]
    open_tab(page, "Settings")
    page.get_by_role("button", name="Take back").first.click()
    expect(page.get_by_role("button", name="Take back")).to_have_count(1)
    assert site.client.get("/v1/models/tn").json()["confirmed"] == [older]


def test_two_clicks_queue_one_job(page, site, plant):
    plant.upload()
    plant.add("pumping")
    enter(page, site, "/models/pumping/settings")
    asked = []
    page.on("request", lambda request: request.url.endswith("/retrain") and asked.append(request))
    page.get_by_role("button", name="Retrain now").dblclick(delay=50)
    page.wait_for_url(re.compile("#/jobs/"))
    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    assert len(asked) == 1


def snippets(page):
    expect(page.locator("pre").first).to_be_visible()
    cards = page.locator("section:has(pre)").all()
    return {card.get_by_role("heading").inner_text(): card.locator("pre").inner_text() for card in cards}


def output_of(title, text, folder):
    if text.startswith("http"):
        return httpx.get(text, trust_env=False).raise_for_status().text
    command = [sys.executable, "-I", "-S", "-c", text] if title == "Python" else ["sh", "-c", text]
    done = subprocess.run(
        command, cwd=folder, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True, check=True
    )
    return done.stdout


@pytest.mark.parametrize(
    ("model", "route", "others"),
    [
        ("tn", "current", ["Excel or Power BI", "A PLC", "Feed the sensor"]),
        ("inflow", "forecast", ["Excel or Power BI"]),
        ("pumping", "predict", ["A whole file"]),
    ],
)
def test_each_snippet_runs_exactly_as_the_page_says(page, site, plant, tmp_path, model, route, others):
    plant.upload()
    plant.add(model)
    PLANT.select("flow", "air").head(1).write_csv(tmp_path / "rows.csv")
    keys = {scope: new_key(site, scope) for scope in ("read", "write")}
    enter(page, site, f"/models/{model}/connect", keys["read"])
    texts = snippets(page)
    assert list(texts) == ["curl", "Python", *others]
    for scope, placeholder in re.findall(r"Put a (\w+) key in place of (\w+)", page.locator("main").inner_text()):
        texts = {title: text.replace(placeholder, keys[scope]) for title, text in texts.items()}

    rows = {"rows": PLANT.select("flow", "air").head(1).to_dicts()} if route == "predict" else None
    asked = site.client.request("POST" if rows else "GET", f"/v1/models/{model}/{route}", json=rows)
    said = {title: output_of(title, text, tmp_path) for title, text in texts.items()}
    if "Feed the sensor" in said:
        del said["Feed the sensor"]
        assert site.client.get("/v1/datasets/plant").json()["rows"] == len(PLANT) + 1
    values = [json.loads(said.pop("curl"))["predictions"][0]["value"], float(said.pop("Python").split()[0])]
    values += [
        float(text) if title == "A PLC" else pl.read_csv(text.encode())["value"][0] for title, text in said.items()
    ]
    assert values == pytest.approx([asked.json()["predictions"][0]["value"]] * len(values), rel=1e-3)


def test_an_admin_has_a_read_key_filled_in(page, site, plant, tmp_path):
    plant.upload()
    plant.add("inflow")
    enter(page, site, "/models/inflow/connect")
    press(page, "Make a read key and fill it in")
    expect(page.get_by_text("is filled in")).to_be_visible()
    site.client.patch("/v1/models/inflow", json={"limit": 60})
    expect(page.get_by_text("This has been changed elsewhere")).to_be_visible()
    assert output_of("", snippets(page)["Excel or Power BI"], tmp_path).startswith("time,value")
    assert [key["scope"] for key in site.client.get("/v1/keys").json()["items"]] == ["read"]
