"""What a person does with the console's forms and dialogs."""

from playwright.sync_api import expect

from tests.console.steps import press, sign_in
from tests.harness import ADMIN_KEY


def visit(page, site, path, key=ADMIN_KEY):
    sign_in(page, key)
    page.goto(f"{site.root}#{path}")
    expect(page.get_by_role("heading", level=1)).not_to_have_text("Overview")
    return page


def fill_in(scope, fields):
    """Types or picks a value for each label."""
    for label, value in fields.items():
        control = scope.get_by_label(label, exact=True)
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)


def dialog(page):
    return page.get_by_role("dialog").last


def answer(page, button, fields=None):
    """Fills in the dialog that is open, and presses one of its buttons."""
    fill_in(dialog(page), fields or {})
    press(dialog(page), button)


def told(page, text):
    """Waits for a form to say what it did."""
    expect(page.locator(".toast")).to_contain_text(text)
    expect(page.get_by_role("dialog")).to_have_count(0)


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def row(page, table, text):
    return rows(page, table).filter(has_text=text)


def fits_a_phone(page):
    """Whether nothing lies off a narrow screen."""
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth === 360")
    edges = page.locator("main :is(button, .button, .badge):visible").evaluate_all(
        "all => all.map((each) => each.getBoundingClientRect().right)"
    )
    page.set_viewport_size({"width": 1280, "height": 900})
    return max(edges) <= 360
