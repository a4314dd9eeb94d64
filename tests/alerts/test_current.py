"""`GET /v1/current`, from the answers that the engine stores."""

import time
from datetime import timedelta

import pytest

from app.current import service
from app.current.schemas import CurrentPage
from app.current.service import CurrentAnswers
from app.infra.database import Database, now
from tests.alerts.steps import gauges
from tests.harness import eventually


def test_an_item_is_the_model_s_own_answer_and_pages_hold_every_model_once(plant, client):
    plant.configure(lower_limit=7)
    item = plant.set(7.05)
    item = eventually(lambda: (item := plant.current())["lower_limit"] == 7 and item)
    assert item["predictions"] == plant.call("GET", f"/v1/models/{plant.name}/current")["predictions"]
    assert (item["limit"], item["task"], item["error"]) == (10, "sensor", None)
    assert 0 < item["age_seconds"] < 120
    names, offset = [], 0
    while offset is not None:
        page = CurrentPage(**plant.call("GET", "/v1/current", params={"limit": 3, "offset": offset, "tables": True}))
        names, offset = names + [each.model for each in page.items], page.next
    assert names == sorted(model["name"] for model in plant.call("GET", "/v1/models?limit=10000")["items"])


def test_a_sensor_goes_stale_with_no_write(plant):
    # Its rows come every ten minutes, so it goes stale after thirty.
    plant.call("DELETE", f"/v1/datasets/{plant.name}/rows", params={"start": int(time.time()) - 2000})
    alert = plant.alert("quality", for_seconds=0)
    plant.events(alert, 1)
    plant.write("level", 8, at=time.time() - 1800 + 6)
    assert "too old" in plant.events(alert, 3)[2]["detail"]
    assert gauges(plant.client, model=plant.name, code="stale") == {"model_reason": 1}


def test_answers_lapse_when_their_engine_falls_silent(plant, server, monkeypatch):
    plant.set(8)
    answers = CurrentAnswers(database := Database(server.database_url))

    def quality():
        return next(each for each in answers.read()[0] if each.name == plant.name).answer.prediction["quality"]

    eventually(lambda: quality() == "good")
    monkeypatch.setattr(service, "now", lambda: now() + timedelta(seconds=11))
    assert quality() == "uncertain"
    database.close()


def test_a_permit_at_risk_is_raised_under_its_name(plant):
    permit = {"statistic": "mean", "period": "year"}
    plant.configure(permits={"tight": permit | {"limit": 5}, "loose": permit | {"limit": 50}})
    alert = plant.alert("permit")
    (event,) = plant.events(alert, 1)
    assert (event["permit"], event["chance"]) == ("tight", pytest.approx(1, abs=0.1))
    assert gauges(plant.client, model=plant.name, permit="loose")["model_permit_exceedance"] < 0.05
    plant.configure(permits={"tight": permit | {"limit": 50}})
    assert plant.events(alert, 2)[1]["state"] == "cleared"


def test_a_late_result_that_breaks_a_period_which_is_over_is_raised(plant):
    now = int(time.time())
    plant.call("DELETE", f"/v1/datasets/{plant.name}/rows", params={"start": now - 7400, "columns": "TN"})
    plant.configure(permits={"any hour": {"statistic": "max", "period": "hour", "limit": 16}})
    alert = plant.alert("permit", permit="any hour")
    plant.write("TN", 17, at=now - 7300)
    (event,) = plant.events(alert, 1)
    assert (event["permit"], event["chance"]) == ("any hour", 1)
    assert "the period of its newest result" in event["detail"]
