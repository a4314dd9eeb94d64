"""The overview: worst first, calm where all is well, and quick with 200 models."""

import re

from playwright.sync_api import expect

from tests.console.plant import PLANT, ROWS
from tests.console.steps import enter, follow, new_key, press
from tests.harness import eventually

COLOURS = """article => [article, ...article.querySelectorAll(":not(a)")].flatMap((element) => {
    const style = getComputedStyle(element);
    const pen = document.createElement("canvas").getContext("2d");
    return [style.color, style.backgroundColor, style.borderLeftColor, style.stroke].map((colour) => {
        pen.fillStyle = "#000";
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const channels = pen.getImageData(0, 0, 1, 1).data.slice(0, 3);
        return Math.max(...channels) - Math.min(...channels);
    });
})"""
"""How far from grey each colour of a tile is."""


def names(page):
    return page.get_by_role("article").get_by_role("heading")


def test_the_worst_come_first_and_only_they_have_colour(page, site, plant):
    enter(page, site, "/models")
    expect(page.get_by_role("link", name="Upload a file")).to_be_visible()
    plant.upload()
    plant.upload(PLANT.head(ROWS - 50), "stopped")
    plant.upload(name="deleted")
    plant.add("tn", "a-sound", limit=20)
    plant.add("pumping", "a-table")
    plant.add("tn", "b-stale", "stopped")
    plant.add("tn", "c-orphan", "deleted")
    plant.add("tn", "d-low", lower_limit=15)
    site.client.delete("/v1/datasets/deleted", params={"force": True})
    page.refusals.append(409)
    expect(names(page)).to_have_text(["d-low", "c-orphan", "b-stale", "a-sound", "a-table"])
    expect(page.get_by_text("5 models, of which 3 need attention")).to_be_visible()
    tile = {name: page.get_by_role("article", name=name) for name in ("a-sound", "a-table", "c-orphan", "d-low")}
    expect(tile["d-low"]).to_contain_text("chance below 15 mg/l")
    expect(tile["c-orphan"]).to_contain_text("Upload it again")
    expect(tile["a-table"]).to_contain_text("Typical error")
    expect(tile["a-sound"].get_by_role("img")).to_be_visible()
    assert max(tile["a-sound"].evaluate(COLOURS)) < 35 < 100 < max(tile["d-low"].evaluate(COLOURS))

    page.get_by_label("Search the models").fill("STOPPED tn")
    expect(names(page)).to_have_text(["b-stale"])
    follow(page, "Wall view")
    expect(page.get_by_role("navigation", name="Main")).to_be_hidden()
    page.reload()
    expect(names(page)).to_have_text(["b-stale"])


def test_a_fleet_is_grouped_and_200_models_cost_no_more_requests_than_a_few(page, site, plant):
    plant.upload()
    plant.add("inflow")
    eventually(lambda: site.client.get("/v1/current").json()["items"][0]["predictions"][0]["quality"] == "good")

    def as_two_fleets(route):
        answer = route.fetch().json()
        members = [
            one
            | {
                "model": f"site-{number}",
                "target": str(number),
                "fleet": ("north", "south")[number % 2],
                "drifted": number == 150,
            }
            for one in answer["items"]
            for number in range(200)
        ]
        route.fulfill(json=answer | {"items": answer["items"] + members})

    asked = []
    page.refusals.append(404)
    page.route("**/v1/current?*", as_two_fleets)
    page.on("request", lambda request: "/v1/models/" in request.url and asked.append(request.url))
    enter(page, site, "/models")
    expect(page.get_by_role("article")).to_have_count(201)
    groups = ["Needs attention", "Sound", "Fleet north 99 of 100 are sound", "Fleet south 100 of 100 are sound"]
    expect(page.get_by_role("heading", level=2)).to_have_text(groups)
    assert names(page).all_inner_texts()[:5] == ["site-150", "inflow", "0", "2", "4"]
    expect(page.get_by_role("article", name="inflow").get_by_role("img")).to_be_visible()
    assert {re.search("models/([^/]+)", url)[1] for url in asked} == {"site-150", "inflow"}

    member = page.get_by_role("link", name="7", exact=True)
    member.focus()
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: "/v1/current" in request.url)
    expect(member).to_be_focused()


def test_a_dialog_closes_on_back_and_on_sign_out(page, site, plant):
    plant.upload()
    plant.add("tn")
    enter(page, site, "/models/tn/versions", new_key(site, "admin"))
    page.get_by_role("link", name="Settings").click()
    press(page, "Delete model")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_forward()
    press(page, "Delete model")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.refusals.append(401)
    site.client.delete(f"/v1/keys/{site.client.get('/v1/keys').json()['items'][0]['id']}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_screen_that_stays_open_renews_its_sign_in(page, site):
    page.clock.install()
    page.reload()
    enter(page, site, "/models?wall=1")
    with page.expect_response("**/console/session/renewal") as renewal:
        page.clock.fast_forward("01:00:00")
    assert renewal.value.status == 204


OFF_THE_SCREEN = """() => [...document.querySelectorAll("main :is(button, .button, .badge, .value, input, select)")]
    .filter((element) => element.getBoundingClientRect().right > innerWidth).map((element) => element.outerHTML)"""


def test_on_a_phone_every_state_and_action_is_on_the_screen_and_a_read_key_gets_no_forms(open_browser, site, plant):
    plant.upload()
    name = "effluent-total-nitrogen-of-the-second-line-after-the-filter"
    plant.add("tn", name, limit=5, permits={"monthly": {"statistic": "mean", "period": "month", "limit": 12}})
    plant.add("tn-by-air", name)
    site.client.post("/v1/channels", json={"name": "pager", "url": f"{site.root}/nowhere"}).raise_for_status()
    site.client.post("/v1/alerts", json={"name": "high", "model": name, "when": "limit"}).raise_for_status()
    pages = {
        "/models": "Raised",
        f"/models/{name}": "90% interval",
        f"/models/{name}/permits": "Still to sample",
        f"/models/{name}/alerts": "Raised",
        f"/models/{name}/versions": "Version 2",
        "/alerts/channels": "Not used yet",
    }
    phone = {"viewport": {"width": 360, "height": 700}}
    admin, reader = (
        enter(open_browser(**phone), site, "/keys"),
        enter(open_browser(**phone), site, "/jobs", new_key(site, "read")),
    )
    for path, words in pages.items():
        for page in (admin, reader):
            old = page.get_by_role("heading", level=1).element_handle()
            page.goto(f"{site.root}#{path}")
            old.wait_for_element_state("hidden")
            expect(page.locator(".badge, p, dt, a").filter(has_text=words).first).to_be_visible()
        assert admin.evaluate(OFF_THE_SCREEN) == [], path
        assert admin.evaluate("document.documentElement.scrollWidth") == 360, path
        assert reader.locator("main :is(button, form)").all_inner_texts() == [], path
