"""What a sensor expected of an input that failed."""

from datetime import datetime

import polars as pl
import pytest

from tests.console.plant import PLANT, with_last

FAULTS = {"stuck": PLANT["flow"][-31], "shifted": pl.col("flow") + 30, "error code": -9999.0, "silent": None}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_input_is_set_beside_its_true_values(site, plant, fault):
    broken = with_last(30, flow=FAULTS[fault])
    plant.upload(broken)
    plant.add("tn")
    found = site.client.get("/v1/models/tn/input", params={"column": "flow"}).raise_for_status().json()
    rows = found["rows"]
    assert broken["time"][-30] <= datetime.fromisoformat(found["since"]) <= broken["time"][-18]
    assert [row["measured"] for row in rows] == broken["flow"].tail(len(rows)).to_list()
    assert len(rows) > 60
    assert all(row["expected"] is None for row in rows[:-30])
    assert [row["expected"] for row in rows[-15:]] == pytest.approx(PLANT["flow"].tail(15).to_list(), abs=4)


def test_a_sound_input_has_no_expectation_and_others_are_refused(site, plant):
    plant.upload()
    plant.add("tn")
    found = site.client.get("/v1/models/tn/input", params={"column": "air", "points": 5}).json()
    assert (found["since"], len(found["rows"])) == (None, 6)
    assert found["rows"][-1]["measured"] == PLANT["air"][-1]
    assert {row["expected"] for row in found["rows"]} == {None}
    assert site.client.get("/v1/models/tn/input", params={"column": "TN"}).json()["code"] == "unknown_column"
    plant.add("pumping")
    assert site.client.get("/v1/models/pumping/input", params={"column": "air"}).json()["code"] == "other_task"
