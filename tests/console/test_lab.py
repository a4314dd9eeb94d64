"""Entering, correcting, withdrawing and restoring lab results."""

import pytest
from playwright.sync_api import expect

from tests.console.dialogs import answer, dialog, fill_in, fits_a_phone, row, rows, told, visit
from tests.console.steps import on_postgres, press

RESULTS = "time,TN\n" + "".join(f"2024-07-{day:02} 08:00,{8 + day / 100}\n" for day in range(1, 21))


def results(site, column="TN"):
    found = site.client.get("/v1/datasets/lab/rows", params={"columns": column, "skip_empty": True}).json()["rows"]
    return [(each["time"][5:16], each[column]) for each in found]


def enter(page, time, value):
    fill_in(page, {"Sampled at": time, "Value": value})
    press(page, "Save result")


@pytest.mark.parametrize(
    ("locale", "numbers", "refused"),
    [
        ("de-DE", {"9,4": 9.4, "9.4": 9.4, "1,234": 1.234, "1.234,5": 1234.5, "\u22120,5": -0.5}, ["1.234", "1,2,3"]),
        (
            "en-US",
            {"9,4": 9.4, "1.234": 1.234, "1,234.5": 1234.5, "1,234,567": 1234567, "2e-3": 0.002},
            ["1,234", "9 4"],
        ),
        ("fr-FR", {"1\u202f234,5": 1234.5, ",5": 0.5}, ["<0,5", "9,4 mg", "-"]),
        ("ar-EG", {"\u0669\u066b\u0664": 9.4}, ["1e999"]),
    ],
)
def test_numbers_are_read_as_the_locale_writes_them_or_refused(open_browser, site, locale, numbers, refused):
    read = """async ([module, texts]) => {
      const { parseNumber } = await import(module);
      return texts.map((text) => { try { return parseNumber(text); } catch { return null; } });
    }"""
    module = f"{site.root}/console/static/lib/forms.js"
    found = open_browser(locale=locale).evaluate(read, [module, [*numbers, *refused]])
    assert found == [*numbers.values(), *[None] * len(refused)]


def test_a_result_is_typed_with_a_comma_and_replaces_none_unasked(open_browser, site):
    site.client.post("/v1/datasets?name=lab&timezone=Europe/Berlin", content=RESULTS)
    page = visit(open_browser(locale="de-DE"), site, "/datasets/lab/lab")
    enter(page, "2024-07-21T08:00", "9,4")
    told(page, "Added 9,4 for 2024-07-21 08:00.")
    assert results(site)[-1] == ("07-21T06:00", 9.4)

    enter(page, "2024-07-21T08:00", "9,1")
    expect(dialog(page)).to_contain_text("Replace 9,4 of 2024-07-21 08:00 with 9,1?")
    answer(page, "Replace it", {"Reason (optional)": "Second analysis"})
    told(page, "Replaced 9,4 with 9,1")
    expect(rows(page, "Record of corrections")).to_contain_text(["Second analysis"])

    enter(page, "2024-07-22T08:00", "94")
    expect(dialog(page)).to_contain_text("So far TN has been between")
    answer(page, "Go back")
    enter(page, "2024-03-31T02:30", "8")
    assert "skip that time" in page.get_by_label("Sampled at").evaluate("field => field.validationMessage")
    assert (len(results(site)), results(site)[-1]) == (21, ("07-21T06:00", 9.1))
    assert fits_a_phone(page)

    conversion = {"start": "2024-07-15T00:00", "scale": 0.1, "offset": 1}
    site.client.patch("/v1/datasets/lab", json={"conversions": {"TN": [conversion]}}).raise_for_status()
    page.reload()
    press(row(page, "Results", "07-21"), "Correct")
    expect(dialog(page).get_by_label("Corrected value")).to_have_value("1,91")
    answer(page, "Save correction", {"Corrected value": "1,95"})
    told(page, "Replaced 1,91 with 1,95")
    assert results(site)[-1][1] == pytest.approx(1.95), "what is typed is not converted a second time"

    fill_in(page, {"Column": ""})
    fill_in(page, {"Name of the new column": "TP", "Unit (optional)": "mg/l"})
    enter(page, "2024-07-21T08:00", "0,35")
    told(page, "Added 0,35 mg/l")
    expect(rows(page, "Results")).to_have_count(1)
    assert results(site, "TP") == [("07-21T06:00", 0.35)]


@pytest.mark.parametrize("key", ["time", ""])
def test_a_correction_leaves_one_result_and_any_withdrawal_can_be_undone(page, site, key):
    site.client.post(f"/v1/datasets?name=lab&key_column={key}", content=RESULTS)
    visit(page, site, "/datasets/lab/lab")
    press(row(page, "Results", "07-20"), "Correct")
    answer(page, "Save correction", {"Corrected value": "8.5"})
    told(page, "Replaced 8.2 with 8.5 for 2024-07-20 08:00.")
    expect(page.get_by_label("Sampled at")).to_have_value("")
    press(row(page, "Results", "07-20"), "Correct")
    answer(page, "Save correction", {"Corrected time": "2024-07-20T09:30"})
    told(page, "Replaced 8.5 of 2024-07-20 08:00 with 8.5 for 2024-07-20 09:30.")
    assert results(site)[-2:] == [("07-19T08:00", 8.19), ("07-20T09:30", 8.5)]

    press(page.locator("section", has=page.get_by_role("table", name="Results")), "Show older ones")
    for undo in ("Restore", "enter it again"):
        press(row(page, "Results", "07-01"), "Withdraw")
        answer(page, "Withdraw", {"Reason (optional)": "Bottle mixed up"})
        told(page, "Withdrew 8.01 of 2024-07-01 08:00.")
        assert results(site)[0][0] == "07-02T08:00"
        if undo == "Restore":
            press(row(page, "Withdrawn", "07-01"), "Restore")
            answer(page, "Restore")
        else:
            enter(page, "2024-07-01T08:00", "8.01")
        told(page, "Restored 8.01")
        assert results(site)[:2] == [("07-01T08:00", 8.01), ("07-02T08:00", 8.02)]

    site.client.patch("/v1/datasets/lab", json={"timezone": "Asia/Tokyo"}).raise_for_status()
    assert results(site)[-1] == ("07-20T00:30", 8.5), "a correction moves with the rows around it"


@on_postgres
def test_two_people_correct_one_result(open_browser, site):
    site.client.post("/v1/datasets?name=lab&timezone=UTC", content=RESULTS)
    one, other = (visit(open_browser(), site, "/datasets/lab/lab") for _ in range(2))
    for page in (one, other):
        press(row(page, "Results", "07-20"), "Correct")
    answer(one, "Save correction", {"Corrected value": "8.3"})
    told(one, "Replaced 8.2 with 8.3")
    answer(other, "Save correction", {"Corrected value": "8.4"})
    expect(dialog(other).get_by_role("alert")).to_contain_text("Someone else changed this")
    answer(other, "Show their change")
    expect(row(other, "Results", "07-20")).to_contain_text("8.3")
    assert results(site)[-1] == ("07-20T08:00", 8.3)
