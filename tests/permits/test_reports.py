"""The record of a period, as a page and as a table."""

from datetime import timedelta
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

from app.reports.page import figure, percent
from tests.harness import eventually
from tests.permits.steps import DailyPlant, iso
from tests.service.calls import tune, upload

DAY = -45
MARKUP = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def plant(client):
    plant = DailyPlant(client)
    plant.old, plant.y[DAY] = plant.y[DAY], round(plant.y[DAY] + 0.25, 2)
    plant.write(DAY, f"=1+1 {MARKUP}", y=plant.y[DAY])
    plant.patch(limit=9, permits={MARKUP: {"statistic": "mean", "period": "month", "limit": 1}}).raise_for_status()
    return plant


def sections(plant, period):
    table = pl.read_csv(plant.get("report", period=period, format="csv").content, infer_schema_length=None)
    return {name: rows for (name,), rows in table.partition_by("section", as_dict=True).items()}


def test_the_table_has_the_months_results_figures_and_corrections(plant):
    found, own = sections(plant, f"{plant.times[DAY]:%Y-%m}"), plant.in_month_of(DAY)
    results = found["result"]
    assert results["measured"].to_list() == plant.y[own].tolist()
    assert found["permit"]["value", "state"].row(0) == (pytest.approx(plant.y[own].mean()), "broken")
    accuracy, errors = dict(found["accuracy"]["name", "value"].rows()), results["value"] - results["measured"]
    assert accuracy["mae"] == pytest.approx(errors.abs().mean())
    assert 0.05 < accuracy["mae"] < 0.3
    assert accuracy["coverage"] == results["measured"].is_between(results["lower"], results["upper"]).mean()
    correction = found["correction"].row(0, named=True)
    assert (correction["time"], correction["old"], correction["new"]) == (
        iso(plant.times[DAY]),
        plant.old,
        plant.y[DAY],
    )
    assert correction["detail"].startswith("'=1+1")


def test_the_page_needs_nothing_else_and_keeps_text_as_text(plant):
    answer = plant.get("report", period=f"{plant.times[DAY]:%Y-%m}")
    page = Page(answer.text)
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.text.count(MARKUP) == 2
    assert page.tags.count("circle") == plant.in_month_of(DAY).sum() + 1
    assert figure(plant.y[plant.in_month_of(DAY)].mean()) in page.text


def test_the_period_under_way_has_its_answers_events_and_changes(plant, client):
    client.post(
        "/v1/alerts", json={"name": plant.name, "model": plant.name, "when": "permit", "for_seconds": 0}
    ).raise_for_status()
    (event, *_) = eventually(lambda: client.get("/v1/events", params={"model": plant.name}).json()["items"])
    client.post(f"/v1/events/{event['id']}/acknowledge", json={"note": "Seen."}).raise_for_status()
    found = sections(plant, event["time"][:4])
    assert found["event"]["detail"][0].endswith("Seen.")
    assert found["change"]["detail"][0] == "Version 1 went live."
    assert "The limit was set to 9." in found["change"]["detail"][1]
    assert "Seen." in plant.get("report", period=event["time"][:10]).text


def test_the_share_of_time_goes_by_how_long_each_logged_answer_stood(plant, client):
    first = plant.times[-200].replace(day=10)
    rows = [{"time": iso(first + timedelta(days=day)), "load": load} for day, load in ((0.5, 0), (1.5, "Bad"), (2, 0))]
    answers = client.post(f"{plant.model}/predict?record=true", json={"rows": rows}).json()["predictions"]
    lasted = dict.fromkeys(("good", "uncertain", "bad"), 0)
    for answer, days in zip(answers, (1, 0.5, 3), strict=True):
        lasted[answer["quality"]] += days
    shares, days = (
        dict(sections(plant, f"{first:%Y-%m}")["time"]["name", "value"].rows()),
        plant.in_month_of(-200).sum(),
    )
    assert lasted["uncertain"]
    assert {name: shares[name] * days for name in lasted} == pytest.approx(lasted)
    assert shares["no answer"] == pytest.approx(1 - 4.5 / days)


def test_a_replay_stands_in_where_nothing_was_logged(plant, client):
    def shares():
        return dict(sections(plant, f"{day:%Y-%m-%d}")["time"]["name", "value"].rows())

    day = plant.times[-2]
    assert (shares()["good"], shares()["replayed"]) == pytest.approx((1, 1))
    rows = [{"time": iso(day + timedelta(hours=18)), "load": "Bad"}]
    client.post(f"{plant.model}/predict?record=true", json={"rows": rows}).raise_for_status()
    assert [shares()[name] for name in ("good", "replayed", "no answer")] == pytest.approx([0.75, 0.75, 0])


@pytest.mark.parametrize("period", ["2020", "2020-Q2", "2020-W53", "2020-02-29"])
def test_a_period_with_nothing_in_it_says_so(plant, period):
    assert "No result of this period has come." in plant.get("report", period=period).text


@pytest.mark.parametrize(
    ("period", "code"),
    [("2021-02-29", "bad_period"), ("2021-W53", "bad_period"), ("2199", "not_yet"), ("May", "invalid_request")],
)
def test_a_period_that_is_not_there_is_refused(plant, period, code):
    assert plant.client.get(f"{plant.model}/report", params={"period": period}).json()["code"] == code


def test_a_table_model_has_a_report_too(client):
    tune(client, name := upload(client))
    client.post(f"/v1/models/{name}/predict?record=true", json={"rows": [{"a": 0.5, "b": 0.5}]}).raise_for_status()
    assert "Version 1 went live." in client.get(f"/v1/models/{name}/report").raise_for_status().text


def test_rounding_hides_no_breach():
    assert (figure(10.00004, -np.inf, 10), figure(10.0, -np.inf, 10), figure(12345.678)) == ("10.00004", "10", "12,346")
    assert [percent(share) for share in (0, 0.0001, 0.5, 0.9999, 1)] == ["0%", "<0.1%", "50%", ">99.9%", "100%"]
