"""The members of a fleet, tuned with no search and no pretrained forecaster."""

import numpy as np
import pytest

from app.core import tasks
from app.core.data.dataset import InMemory
from app.core.serialization.codec import dump, load
from app.core.spec.recipe import Recipe
from app.core.tasks.forecast import regression
from app.core.tuning.trial_log import TrialLog
from tests.core.cases import rmse
from tests.core.series import KNOWN, ahead, member, rate, rolling, usual, visits


def test_a_member_is_as_good_as_a_job_of_its_own():
    frame, errors, inside = visits(), {"alone": [], "member": []}, []
    for name, model in (("alone", usual().model), ("member", member(frame.take(slice(KNOWN))).model)):
        for live, now, future in rolling(model, frame, range(KNOWN, len(frame) - 24, 19)):
            answer, truth = live.forecast(now), future.columns["y"]
            errors[name].append(rmse(answer.value, rate(answer.times)))
            inside += [(answer.lower <= truth) & (truth <= answer.upper)] * (name == "member")
    assert np.mean(errors["member"]) < 1.15 * np.mean(errors["alone"])
    assert 0.86 < np.mean(inside) < 0.97


def test_its_first_forecast_needs_no_fit_and_is_what_a_fit_would_give(monkeypatch):
    frame = visits(30)
    model = load(dump(member(frame).model))
    forgetful = load(dump(model))
    forgetful.ensemble.regression.stored_fits.clear()
    expected = ahead(forgetful, frame)
    monkeypatch.delattr(regression.Regression, "_fit")
    assert ahead(model, frame).upper.tolist() == expected.upper.tolist()


@pytest.mark.parametrize("job", [{"method": "svr"}, {"preset": "gpr-users"}, {"repeats": 2}])
def test_a_fleet_that_asks_for_a_search_gets_one_for_each_member(job):
    dataset = InMemory(visits(30))
    recipe = tasks.check(Recipe(target="y", task={"kind": "forecast"}, **job), dataset)
    assert tasks.FORECAST.fleet.share([recipe], dataset, TrialLog()) is None
