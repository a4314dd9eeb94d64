"""Connecting to real servers on loopback, choosing their tags, and writing back."""

import ssl
from contextlib import closing
from hashlib import sha256

import pytest
from playwright.sync_api import expect

from tests.callers.plant import nitrogen
from tests.connectors.plants import ModbusPlant, MqttPlant, UaPlant
from tests.connectors.servers import PASSWORD
from tests.connectors.steps import make_certificate, make_sensor
from tests.console.dialogs import answer, dialog, fill_in, fits_a_phone, row, rows, told, visit
from tests.console.steps import agree, follow, open_tab, press
from tests.harness import eventually


def plc(site):
    return site.client.get("/v1/connectors/plc").json()


def test_a_secure_server_is_trusted_and_browsed_by_two_people(open_browser, site, tmp_path):
    certificate, _ = make_certificate(tmp_path, "server")
    make_certificate(tmp_path, "user")
    with closing(UaPlant(tmp_path, tmp_path)) as plant:
        page = visit(open_browser(), site, "/connectors")
        follow(page, "Add a connector")
        fill_in(page, {"Address": plant.url.removeprefix("opc.tcp://"), "User name": "operator", "Password": "wrong"})
        press(page, "Connect")
        press(page, "Trust this certificate")
        expect(dialog(page)).to_contain_text(sha256(ssl.PEM_cert_to_DER_cert(certificate)).digest().hex(" ").upper())
        assert plc(site)["server_certificate"] is None
        answer(page, "Trust this certificate")
        expect(page.get_by_text("Check the “User name” and “Password”")).to_be_visible()
        follow(page, "Check the settings")
        with page.expect_download() as download:
            press(page, "Download our certificate")
        assert download.value.path().read_bytes() == ssl.PEM_cert_to_DER_cert(plc(site)["certificate"])
        fill_in(page, {"Password": PASSWORD})
        press(page, "Save")
        told(page, "Saved “Password”.")
        open_tab(page, "Add tags")

        other = visit(open_browser(), site, "/connectors/plc/add")
        for each, tag in ((page, "flow"), (other, "lab")):
            press(each, "plant")
            each.get_by_role("checkbox", name=tag, exact=True).check()
        other.get_by_label("lab is a lab result").check()
        fill_in(other, {"Column for lab": "TN"})
        for each in (page, other):
            press(each, "Add the tags")
            told(each, "Added 1 tag to plc.")
        expect(rows(page, "Tags")).to_contain_text(["flow900", "TN"])
        assert (plc(site)["read"], plc(site)["results"]) == ({"flow": "ns=2;s=flow", "TN": "ns=2;s=lab"}, ["TN"])
        assert fits_a_phone(page)
        plant.kill()
        expect(row(page, "Tags", "flow")).to_contain_text("Bad")
        expect(row(page, "Tags", "flow")).not_to_contain_text("900")
        expect(page.get_by_text("It keeps trying.")).to_be_visible()


def test_nothing_is_written_or_stopped_before_it_has_been_named(page, site, tmp_path):
    model = make_sensor(site.client)
    with closing(ModbusPlant(tmp_path)) as plant:
        visit(page, site, f"/connectors?dataset={model}")
        fill_in(page, {"Protocol": "modbus", "Address": plant.url})
        press(page, "Connect")
        for register, column in (("0", "flow"), ("2", "oxygen")):
            fill_in(page, {"Register": register, "Type": "float32"})
            press(page, "Choose this tag")
            fill_in(page, {f"Column for holding_{register}": column})
        expect(rows(page, "Chosen tags")).to_contain_text(["Continues that column"] * 2)
        press(page, "Add the tags")
        expect(rows(page, "Tags")).to_contain_text(["flow900", "oxygen2"])
        plant.set("flow", 912.5)
        expect(row(page, "Tags", "flow")).to_contain_text("912.5")

        open_tab(page, "Write-back")
        fill_in(page, {"Model": model, "Value": plant.address("flow")})
        press(page, "Review")
        expect(dialog(page)).to_contain_text("Its measurement would be overwritten.")
        expect(dialog(page)).to_contain_text("With no quality address")
        answer(page, "Go back")
        assert plc(site)["write"] == {}
        fill_in(page, {role.title(): plant.address(role) for role in ("quality", "heartbeat")})
        fill_in(page, {"Value": plant.address("tn")})
        press(page, "Review")
        expect(dialog(page).get_by_role("listitem")).to_contain_text(["holding:10#type=float32 gets the estimate"])
        answer(page, "Start writing")
        eventually(lambda: plant.get("tn") == pytest.approx(nitrogen(912.5, 2), abs=0.5), pause=0.2)
        expect(row(page, "Written back", model)).not_to_contain_text("Nothing yet")

        press(page, "Pause")
        expect(dialog(page).get_by_role("listitem")).to_have_text([model, model])
        answer(page, "Pause")
        eventually(lambda: plant.get("quality") == 0, pause=0.2)
        agree(page, "Resume")
        expect(page.get_by_text("Connected")).to_be_visible()
        agree(page, "Stop writing")
        expect(page.get_by_text("This connector changes nothing in the plant.")).to_be_visible()
        open_tab(page, "Tags")
        press(row(page, "Tags", "oxygen"), "Remove")
        expect(dialog(page).get_by_role("listitem")).to_have_text([model])
        answer(page, "Remove")
        expect(rows(page, "Tags")).to_have_count(1)
        open_tab(page, "Settings")
        agree(page, "Delete connector")
        expect(page.get_by_text("Nothing is connected yet")).to_be_visible()


def test_a_topic_is_read_by_its_path_and_a_sign_in_can_be_dropped(page, site, tmp_path):
    with closing(MqttPlant(tmp_path)) as plant:
        visit(page, site, "/connect")
        fill_in(page, {"Protocol": "mqtt", "Address": plant.url, "User name": "operator", "Password": PASSWORD})
        press(page, "Connect")
        fill_in(page, {"Topic": "plant/tank", "Path to the value": "probes.0.o2"})
        press(page, "Choose this tag")
        press(page, "Add the tags")
        tag = row(page, "Tags", "o2")
        # The connector subscribes a moment after it has the tag, and a message before that is lost.
        eventually(lambda: plant.set("tank", '{"probes": [{"o2": 2.25}]}') or "2.25" in tag.inner_text(), pause=0.3)
        open_tab(page, "Settings")
        fill_in(page, {"User name": ""})
        press(page, "Save")
        told(page, "Saved “User name”.")
        assert (plc(site)["username"], plc(site)["has_password"]) == (None, False)
