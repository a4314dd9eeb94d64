"""What is previewed is what is stored, and the page asks what a file leaves open."""

import io

import openpyxl
from playwright.sync_api import expect

from tests.console.dialogs import answer, dialog, fill_in, rows, told, visit
from tests.console.steps import choose_file, press


def sheet(value, days=range(10, 22)):
    return ("time,TN\n" + "".join(f"2024-07-{day} 08:00,{value}\n" for day in days)).encode()


def stored(site, name):
    return site.client.get(f"/v1/datasets/{name}/rows").json()["rows"]


def test_what_a_file_leaves_open_is_asked_and_picked(page, site):
    page.refusals.append(422)
    visit(page, site, "/upload")
    save = page.get_by_role("button", name="Save dataset")
    choose_file(page, "Kläranlage März.csv", b"date;TN\n01/02/2024 08:00;9,5\n01/02/2024 09:00;9,75\n")
    expect(page.get_by_text("needs an answer")).to_be_visible()
    expect(save).to_be_disabled()
    page.get_by_label("Dataset name").press("Enter")
    fill_in(page, {"Order of dates": "true"})
    expect(rows(page, "Rows").last).to_contain_text("2024-02-01 09:00")
    save.dblclick()
    told(page, "Saved 2 rows as Klaranlage-Marz.")
    assert stored(site, "Klaranlage-Marz")[0] == {"date": "2024-02-01T07:00:00Z", "TN": 9.5}
    expect(page.get_by_role("heading", name="Klaranlage-Marz", level=1)).to_be_visible()

    page.goto(f"{site.root}#/upload")
    hours = "".join(f"2024-03-31 0{hour}:00,{hour}\n" for hour in range(6))
    choose_file(page, "logger.csv", f"time,flow\n{hours}".encode())
    expect(page.get_by_text("fixed offset")).to_be_visible()
    page.get_by_label("Time zone").select_option(label="UTC+1 all year")
    save.click()
    told(page, "Saved 6 rows as logger.")
    assert stored(site, "logger")[-1] == {"time": "2024-03-31T04:00:00Z", "flow": 5}


def test_like_notes_are_folded_and_a_unit_is_not_doubled(page, site):
    names = [f"{quantity}_line" for quantity in ("TSS", "NO3", "COD", "flow")]
    lines = "".join(f"2024-07-{day} 08:00,9,{','.join(['Bad' if day == 12 else '1'] * 4)}\n" for day in range(10, 30))
    visit(page, site, "/upload")
    choose_file(page, "historian.csv", f"time,TN (mg/l),{','.join(names)}\n{lines}".encode())
    expect(page.get_by_role("listitem").filter(has_text="'Bad'").filter(visible=True)).to_have_count(1)
    expect(page.get_by_text("3 more like this")).to_be_visible()
    assert page.get_by_role("table", name="Rows").inner_text().count("mg/l") == 1
    expect(page.get_by_label("First row of data")).to_have_attribute("placeholder", "Found: 2")


def test_the_sheet_that_is_shown_is_the_one_that_is_stored(page, site):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for table, names in ((book.active, ["time", "COD"]), (book.create_sheet("effluent"), ["time", "TN"])):
        for line in (names, ["2024-08-01 08:00", 3], ["2024-08-02 08:00", 4]):
            table.append(line)
    book.save(file)
    site.client.post("/v1/datasets?name=lab", content=sheet(9))
    visit(page, site, "/upload?into=lab")
    choose_file(page, "lab.xlsx", file.getvalue())
    expect(page.get_by_text("It continues TN.")).to_be_visible()
    fill_in(page, {"Sheet": "Sheet"})
    expect(page.get_by_text("New to the dataset: COD.")).to_be_visible()
    press(page, "Add the rows")
    told(page, "Added 2 values.")
    assert stored(site, "lab")[-1] == {"time": "2024-08-02T08:00:00Z", "TN": None, "COD": 4}


def test_a_sheet_with_the_same_names_is_asked_about(page, site):
    site.client.post("/v1/datasets?name=lab", content=sheet(9))
    visit(page, site, "/upload")
    choose_file(page, "influent.csv", sheet(55))
    fill_in(page, {"Store in": "lab"})
    expect(page.get_by_text("would be replaced")).to_be_visible()
    expect(page.get_by_role("button", name="Add the rows")).to_be_disabled()
    page.get_by_label("Prefix for number columns").fill("in_")
    page.keyboard.press("Enter")
    press(page, "Add the rows")
    told(page, "Added 12 values.")
    assert stored(site, "lab")[0] == {"time": "2024-07-10T08:00:00Z", "TN": 9, "in_TN": 55}


def test_what_came_after_the_preview_is_not_replaced_unasked(page, site):
    site.client.post("/v1/datasets?name=lab", content=sheet(9))
    visit(page, site, "/upload?into=lab")
    choose_file(page, "late.csv", sheet(7, [25, 26]))
    expect(page.get_by_text("This would add 2 values.")).to_be_visible()
    site.client.post("/v1/datasets/lab/rows", content=sheet(8, [25])).raise_for_status()
    press(page, "Add the rows")
    expect(page.get_by_role("alert")).to_contain_text("has changed since the preview")
    assert stored(site, "lab")[-1]["TN"] == 8
    press(page, "Add the rows")
    expect(dialog(page)).to_contain_text("add 1 value and replace 1 stored value")
    answer(page, "Replace them", {"Reason (optional)": "Measured again"})
    told(page, "Added 1 value and replaced 1 stored value.")
    (correction,) = site.client.get("/v1/datasets/lab/corrections").json()["items"]
    assert (correction["old"], correction["new"], correction["reason"]) == (8, 7, "Measured again")
