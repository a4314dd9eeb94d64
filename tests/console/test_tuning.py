"""Tuning again, what a job shows, comparisons and fleets."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.console.dialogs import answer, dialog, fill_in, fits_a_phone, row, rows, told, visit
from tests.console.steps import agree, drawn, follow, press
from tests.service.calls import tune


@pytest.fixture
def mix(site):
    """`y` bends with `a`, and rises with `b`. `c` is noise, and `id` counts the rows."""
    a, b, c = np.random.default_rng(0).uniform(0, 10, (3, 100))
    table = pl.DataFrame({"id": range(100), "a": a, "b": b, "c": c, "y": (a - 5) ** 2 + b})
    site.client.post("/v1/datasets?name=mix", content=table.write_csv())


def jobs(site, model):
    return site.client.get("/v1/jobs", params={"model": model}).json()["items"]


def ticked(page, group):
    boxes = page.get_by_role("group", name=group).get_by_role("checkbox")
    expect(boxes.first).to_be_visible()
    return boxes.evaluate_all("boxes => boxes.filter((box) => box.checked).map((box) => box.value)")


def test_tuning_again_keeps_every_setting_and_warns_of_other_inputs(page, site, mix):
    own = {"preset": "ngo-grnn", "method": "grnn", "search": {"iterations": 3}, "features": ["a", "b"]}
    own |= {"signs": {"b": 1}, "metric": "mae", "seed": 7, "test_fraction": 0.25, "budget_seconds": 90}
    tune(site.client, "mix", model="kept", target="y", **own)
    visit(page, site, "/models/kept")
    follow(page, "Tune a new version")
    assert ticked(page, "Inputs") == ["a", "b"]
    page.get_by_role("button", name="Start tuning").dblclick()
    expect(page.get_by_text("NGO-GRNN with its search changed").first).to_be_visible()
    again, first = jobs(site, "kept")
    assert again["recipe"] == first["recipe"]

    follow(page, "Tune again")
    page.get_by_label("c", exact=True).check()
    page.get_by_label("b", exact=True).uncheck()
    press(page, "Start tuning")
    expect(dialog(page).get_by_role("listitem")).to_have_text(
        ["Callers and feeds must also send c.", "It no longer uses b."]
    )
    assert len(jobs(site, "kept")) == 2
    answer(page, "Tune all the same")
    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    assert jobs(site, "kept")[0]["recipe"] == first["recipe"] | {"features": ["a", "c"], "signs": {}}

    page.goto(f"{site.root}#/tune?dataset=mix&target=y")
    assert ticked(page, "Inputs") == ["a", "b", "c"], "the job's own default has no row counter"


def test_a_job_shows_what_it_ran_and_not_a_later_model_of_its_name(page, site, mix):
    tune(site.client, "mix", model="reused", target="y", preset="ngo-grnn", method="linear")
    (old,) = jobs(site, "reused")
    site.client.delete("/v1/models/reused")
    tune(site.client, "mix", model="reused", target="y", method="gpr")
    visit(page, site, f"/jobs/{old['id']}")
    expect(page.get_by_text("Ridge regression, on the inputs of NGO-GRNN").first).to_be_visible()
    expect(page.get_by_text("Its model has since been deleted.")).to_be_visible()
    expect(page.get_by_text(f"typically off by {old['result']['scores']['rmse']:.2f}")).to_be_visible()
    expect(page.get_by_role("link", name="Open the model")).to_have_count(0)
    follow(page, "Tuning")
    expect(row(page, "Jobs", "reused")).to_contain_text(["Gaussian process", "Ridge regression"])
    assert fits_a_phone(page)


def test_a_job_shows_its_convergence_and_can_be_cancelled(page, site, mix):
    endless = {"method": "svr", "optimizer": "random", "search": {"population": 20, "iterations": 100_000}}
    visit(page, site, "/jobs")
    job = site.client.post("/v1/jobs", json={"model": "slow", "dataset": "mix", "target": "y"} | endless).json()
    page.goto(f"{site.root}#/jobs/{job['id']}")
    losses = drawn(page, "Convergence")["Best loss"]["y"]
    assert losses == sorted(losses, reverse=True)
    agree(page, "Cancel job")
    expect(page.get_by_text("The job was cancelled")).to_be_visible()


def test_methods_are_compared_and_the_live_version_stays(page, site, mix):
    tune(site.client, "mix", model="compared", target="y", method="linear")
    visit(page, site, "/tune?model=compared")
    follow(page, "Compare methods")
    page.get_by_label("Boosted trees").uncheck()
    fill_in(page, {"Runs of each": "2"})
    press(page, "Start comparing")
    expect(rows(page, "Comparison")).to_contain_text(["1. Gaussian process", "2. Ridge regression"])
    linear, gpr = site.client.get("/v1/models/compared/versions/2").json()["comparison"]
    errors = [run["scores"]["rmse"] for design in (gpr, linear) for run in design["runs"]]
    assert drawn(page, "Error of each run")["Runs"]["x"] == errors
    assert site.client.get("/v1/models/compared").json()["live"] == 1
    assert fits_a_phone(page)
    rows(page, "Comparison").first.get_by_role("link", name="Tune with it").click()
    press(page, "Start tuning")
    expect(page.get_by_text("Version 3 went live.")).to_be_visible()
    assert [jobs(site, "compared")[0]["recipe"][name] for name in ("method", "compare", "repeats")] == ["gpr", [], 1]


def test_a_fleet_is_tuned_by_a_pattern_tuned_again_and_deleted(page, site):
    hours, rng = np.arange(24 * 7), np.random.default_rng(0)
    series = {name: 50 + 20 * np.sin(hours * np.pi / 12) + rng.normal(size=len(hours)) for name in ("site-a", "site-b")}
    times = [datetime(2025, 1, 6) + timedelta(hours=int(hour)) for hour in hours]
    table = pl.DataFrame({"time": times, **series, "site-dead": 0 * hours, "other": hours % 5})
    site.client.post("/v1/datasets?name=visits", content=table.write_csv())
    visit(page, site, "/fleets")
    follow(page, "Tune a fleet")
    fill_in(page, {"Pattern": "site-*", "Periods ahead": "4", "Fleet name": "sites"})
    expect(page.get_by_text("3 members: site-a, site-b, site-dead")).to_be_visible()
    page.get_by_text("More settings").click()
    fill_in(page, {"Method": "linear"})
    press(page, "Start tuning")
    expect(rows(page, "Members")).to_have_text(
        [re.compile(text) for text in ("site-dead.*constant", *["went live"] * 2)]
    )
    assert fits_a_phone(page)

    follow(page, "Tune again")
    expect(page.get_by_label("Periods ahead")).to_have_value("4")
    fill_in(page, {"Pattern": "site-a", "Periods ahead": "2"})
    press(page, "Start tuning")
    expect(dialog(page).get_by_role("listitem")).to_contain_text(["only 2 periods ahead", "site-b"])
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)

    alert = {"name": "doubt", "model": "sites.site-a", "when": "quality"}
    site.client.post("/v1/alerts", json=alert).raise_for_status()
    press(page, "Delete fleet")
    expect(dialog(page).get_by_role("listitem")).to_have_text(["sites.site-a", "sites.site-b", "doubt"])
    answer(page, "Delete fleet")
    told(page, "Deleted sites, with its 2 models.")
    assert site.client.get("/v1/models").json()["items"] == []
