"""The page of keys, and what each scope is offered."""

import pytest
from playwright.sync_api import expect

from tests.console.dialogs import answer, fill_in, row, told, visit
from tests.console.steps import follow, open_tab, press, sign_in


def test_a_new_key_stays_in_view_and_signs_in_until_it_is_revoked(page, site):
    page.refusals.append(401)
    visit(page, site, "/keys")
    for name in ("spare", "screen"):
        fill_in(page, {"Name": name})
        press(page, "Create key")
        expect(row(page, "Keys", name)).to_be_visible()
    expect(page.locator("pre")).to_have_count(2)
    press(row(page, "Keys", "spare"), "Revoke")
    answer(page, "Revoke")
    told(page, "Revoked “spare”.")
    key = page.locator("pre").inner_text()
    follow(page, "Overview")
    press(page, "Sign out")
    sign_in(page, key)
    (kept,) = (each for each in site.client.get("/v1/keys").json()["items"] if each["name"] == "screen")
    site.client.delete(f"/v1/keys/{kept['id']}")
    page.evaluate("location.hash = '/datasets'")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


@pytest.mark.parametrize(("scope", "on_lab_tab"), [("read", []), ("write", ["Save result", "Correct"])])
def test_a_key_is_offered_nothing_that_it_would_be_refused(page, site, scope, on_lab_tab):
    site.client.post("/v1/datasets?name=lab", content="time,TN\n2024-07-10 08:00,9\n")
    site.client.patch("/v1/datasets/lab", json={"ranges": {"TN": [0, 50]}})
    plc = {"name": "plc", "kind": "modbus", "url": "modbus://127.0.0.1", "enabled": False, "dataset": "lab"}
    site.client.post("/v1/connectors", json=plc | {"read": {"flow": "holding:0"}}).raise_for_status()
    key = site.client.post("/v1/keys", json={"scope": scope}).json()
    buttons = page.locator("main").get_by_role("button")
    visit(page, site, "/datasets/lab/lab", key["key"])
    expect(row(page, "Results", "07-10")).to_be_visible()
    expect(buttons).to_have_text(on_lab_tab)
    open_tab(page, "Rules")
    expect(row(page, "Sound ranges", "0 to 50")).to_be_visible()
    expect(buttons).to_have_count(0)
    page.goto(f"{site.root}#/connectors/plc")
    expect(row(page, "Tags", "holding:0")).to_be_visible()
    expect(buttons).to_have_count(0)
    forms = {"tune": "Tune a model", "compare": "Compare methods", "tune-fleet": "Tune a fleet", "keys": "Keys"}
    forms |= {"connect": "Add a connector"} | ({"upload": "Upload a file"} if scope == "read" else {})
    for path, title in forms.items():
        page.goto(f"{site.root}#/{path}")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.get_by_text(f"you are signed in with a {scope} key")).to_be_visible()
        expect(page.locator("main input")).to_have_count(0)
    page.close()
    site.client.delete(f"/v1/keys/{key['id']}")
