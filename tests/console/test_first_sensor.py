"""The tutorial's first part: from an empty service to a sensor that OPC UA feeds, with an alert, by clicks alone."""

import os

from playwright.sync_api import expect

from app.demo.plant import INPUTS, TARGET
from tests.console.dialogs import answer, fill_in, row, rows, told
from tests.console.steps import follow, open_tab, press, sign_in
from tests.harness import SOFTGAUGE, running

LONG_MS = 240_000
"""For a whole race of the methods, and to outlast the plant's probe that sticks now and then."""


def test_a_newcomer_reaches_a_live_sensor_with_an_alert(page, site, tmp_path):
    with running([SOFTGAUGE, "simulate", tmp_path / "plant.csv"], os.environ, tmp_path) as plant:
        url = plant.wait_for(r"opc\.tcp://\S+")[0]
        sign_in(page)
        page.get_by_role("link", name="Upload a file").first.click()
        page.locator("input[type=file]").set_input_files(tmp_path / "plant.csv")
        press(page, "Save dataset")

        follow(page, "Connect live tags")
        fill_in(page, {"Address": url, "Security": "none"})
        press(page, "Connect")
        press(page, "plant")
        for tag in (tags := [*INPUTS, TARGET]):
            page.get_by_role("checkbox", name=tag, exact=True).check()
        expect(rows(page, "Chosen tags")).to_contain_text(["Continues that column"] * len(tags))
        expect(row(page, "Chosen tags", "Is it a lab result?")).to_contain_text([TARGET])
        page.get_by_label(f"{TARGET} is a lab result").check()
        press(page, "Add the tags")
        expect(rows(page, "Tags")).to_contain_text(["Good"] * len(tags))

        follow(page, "Tune a model")
        fill_in(page, {"Target": "effluent_tn", "Model name": "tn"})
        press(page, "Start tuning")
        expect(page.get_by_role("link", name="Open the model")).to_be_visible(timeout=LONG_MS)
        follow(page, "Open the model")
        expect(page.locator(".reading").first).to_contain_text("Good", timeout=LONG_MS)

        open_tab(page, "Alerts")
        follow(page, "Add an alert")
        fill_in(page, {"Upper limit of effluent_tn": "5"})
        press(page, "Save alert")
        expect(row(page, "Alerts", "tn-limit")).to_contain_text("Raised")

        page.goto(f"{site.root}#/connectors?model=tn")
        follow(page, "plc")
        press(page, "plant")
        fill_in(page, {"estimate gets": "value", "quality gets": "quality", "heartbeat gets": "heartbeat"})
        press(page, "Review")
        answer(page, "Start writing")
        told(page, "Added the write-back of tn.")
        expect(row(page, "Written back", "tn")).to_contain_text("Good", timeout=LONG_MS)

        (event,) = site.client.get("/v1/events", params={"model": "tn", "state": "raised"}).json()["items"]
        assert event["prediction"]["value"] > 5
        written = site.client.get("/v1/connectors/plc/browse", params={"address": "ns=2;s=plant"}).json()["items"]
        assert {node["name"]: node["value"] for node in written}["estimate"] > 5
