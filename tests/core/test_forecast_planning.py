"""What a planner asks of a forecast: special days, known inputs, quantiles, totals and far steps."""

from datetime import date, timedelta

import numpy as np
import pytest

from app.core.data.dataset import InMemory
from app.core.data.frame import DAY, Frame
from app.core.data.periods import HOUR, MINUTE
from app.core.serialization.codec import dump, load
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.forecast.seasonal_baseline import SeasonalBaseline
from app.core.uncertainty.predictions import GOOD
from app.errors import Invalid
from tests.core.cases import rmse
from tests.core.series import KNOWN, MONDAY, ahead, codes, noisy, rate, rolling, traffic, tune, usual, visits


def dates(times):
    return times.astype("datetime64[us]").astype("datetime64[D]").tolist()


BUSY = {
    "day 1 of the month": lambda day: day.day == 1,
    "day 1 from the month's end": lambda day: (day + timedelta(1)).day == 1,
    "the last Friday of the month": lambda day: day.weekday() == 4 and (day + timedelta(7)).day <= 7,
    "20 March": lambda day: (day.month, day.day) == (3, 20),
}


@pytest.mark.parametrize("name", BUSY)
def test_a_day_of_the_month_or_the_year_that_stands_out_is_found(name):
    def course(times):
        return 100 + 220 * np.array([BUSY[name](day) for day in dates(times)])

    frame = noisy(course, 795, DAY, 5)
    tuned = tune(frame, 31)
    answer = ahead(load(dump(tuned.model)), frame)
    assert list(tuned.report.forecast.special_days) == [name]
    assert course(answer.times).max() == 320
    assert answer.value == pytest.approx(course(answer.times), rel=0.08)
    assert set(answer.quality) == {GOOD}


def test_plain_noise_has_no_special_days():
    assert tune(noisy(traffic, 1500, DAY, 10), 2).report.forecast.special_days == {}


def test_events_move_the_hours_that_they_moved_before_and_an_unseen_one_is_doubted():
    launches = [date(2024, 1, 10), date(2024, 1, 23), date(2024, 2, 5)]

    def course(times):
        return traffic(times) + 150 * np.isin(dates(times), launches) * (times % DAY >= 18 * HOUR)

    frame = noisy(course, KNOWN)
    tuned = tune(frame, 72, {"events": {"launch": launches, "strike": ["2024-02-07"]}})
    answer = ahead(tuned.model, frame)
    assert tuned.report.forecast.special_days == {"launch": 2, "strike": 0}
    assert rmse(answer.value, course(answer.times)) < 4
    assert answer.quality.tolist() == [192] * 48 + [64] * 24
    assert codes(answer.reasons(48)) == {"unsampled"}
    assert "'strike' has no past day" in tuned.report.notes[0]


def test_events_need_periods_that_make_up_days():
    with pytest.raises(Invalid, match="`events` are days"):
        tune(noisy(traffic, 100, 7 * DAY), 1, {"events": {"fair": ["2024-01-01"]}})


def test_a_known_input_whose_effect_bends_and_that_leaves_its_range():
    frame, hours = noisy(traffic, 60 * 24), np.arange(60 * 24)
    heat = 12 + hours / 120 + 6 * np.sin(hours / 31) + 4 * np.sin(hours / 13)
    load = 6 * np.maximum(heat - 18, 0) + 3 * np.maximum(10 - heat, 0)
    frame = Frame({"y": frame.columns["y"] + load, "heat": heat}, frame.times)
    live = LiveForecast(tune(frame.take(slice(KNOWN)), features=["heat"]).model, InMemory(frame))
    errors = [
        live.forecast(int(frame.times[k])).value - frame.columns["y"][k + 1 : k + 25] for k in range(1100, 1400, 50)
    ]
    assert rmse(np.array(errors), 0) < 0.2 * load[1100:].std()


def test_five_days_of_history_learn_the_weekend_with_no_retraining():
    frame = visits()
    model = tune(frame.take(slice(5 * 24))).model
    answer = ahead(model, frame.take(slice(26 * 24)))
    assert rmse(answer.value, rate(answer.times)) < 12


def test_quantiles_agree_with_the_bounds_and_the_exceedance():
    frame = noisy(traffic, 500)
    live, now = LiveForecast(tune(frame, 6).model, InMemory(frame)), int(frame.times[-1])
    found, answer = live.quantiles(now, 4, [0.1, 0.5, 0.9]), live.forecast(now, 4, 0.8)
    assert found[:, 0] == pytest.approx(answer.lower)
    assert found[:, 2] == pytest.approx(answer.upper)
    assert live.forecast(now, limit=found[3, 2]).exceedance[3] == pytest.approx(0.1, abs=0.002)


def test_the_chance_of_a_peak_adds_up_over_steps_that_err_on_their_own():
    frame = noisy(traffic, 500)
    live, now = LiveForecast(tune(frame).model, InMemory(frame)), int(frame.times[-1])
    limit = float(live.quantiles(now, None, [0.96]).max())
    chances = live.forecast(now, limit=limit).exceedance
    assert chances.sum() > 1.2 * chances.max()
    assert live.peak(now, limit=limit).exceedance[0] == pytest.approx(1 - np.prod(1 - chances), rel=0.2)


def test_totals_keep_their_coverage_and_are_narrower_than_the_sum_of_bounds():
    inside = []
    for live, now, future in rolling(usual().model, visits(90), range(KNOWN, 89 * 24, 17)):
        total, each = live.total("sum", now), live.forecast(now)
        inside.append(total.lower[0] <= future.columns["y"].sum() <= total.upper[0])
    assert 0.8 < np.mean(inside) < 0.99
    assert total.value[0] == pytest.approx(each.value.sum()) == pytest.approx(24 * live.total("mean", now).value[0])
    assert total.upper[0] - total.lower[0] < 0.5 * (each.upper - each.lower).sum()


@pytest.mark.parametrize("night", [0.0, 0.6])
def test_few_users_get_whole_bounds_that_hold_zero_and_a_peak_that_can_happen(night):
    times = MONDAY + np.arange(8 * 168) * HOUR
    chances = 0.15 * np.where(times % DAY < 14 * HOUR, night + 0.02, 1)
    frame = Frame({"y": np.random.default_rng(2).binomial(4, chances) * 1.0}, times)
    live, now = LiveForecast(tune(frame, 168).model, InMemory(frame)), int(times[-1])
    answer = live.forecast(now)
    assert set(answer.lower) == {0}
    # Only one night hour in a hundred has a user, unless `night` says otherwise.
    quiet = (answer.times % DAY < 14 * HOUR) & (night == 0)
    assert set(answer.upper[~quiet]) <= {1, 2, 3}
    assert set(answer.upper[quiet]) <= {0, 1}
    assert 2 <= live.peak(now).value[0] <= live.peak(now).upper[0] <= 6


def test_a_forecast_from_a_past_time_is_the_one_that_was_given_then():
    frame, model = visits(), usual().model
    then, live = int(frame.times[KNOWN + 30]), LiveForecast(model, InMemory(frame))
    live.forecast(int(frame.times[-1]))
    past = live.in_hindsight().forecast(then)
    assert past.upper.tolist() == ahead(model, frame.take(slice(KNOWN + 31))).upper.tolist()
    assert (set(past.quality), past.remarks(0)) == ({GOOD}, [])
    assert codes(live.in_hindsight().forecast(int(frame.times[400])).remarks(0)) == {"hindsight"}


def test_ten_thousand_steps():
    frame = noisy(traffic, 12_000, 15 * MINUTE)
    tuned = tune(frame, 10_000, budget_seconds=5)
    assert "test only the first 2,400 steps" in tuned.report.notes[0]
    live, now = LiveForecast(tuned.model, InMemory(frame)), int(frame.times[-1])
    answer, total = live.forecast(now), live.total("mean", now)
    assert rmse(answer.value, traffic(answer.times)) < 1.5
    assert 5 < np.median(answer.upper - answer.lower) < 11
    assert total.value[0] == pytest.approx(traffic(answer.times).mean(), abs=1)


def test_a_small_budget_plans_less_work(monkeypatch):
    """The count is of the origins that the baseline predicts from, which is most of the work."""
    project, work = SeasonalBaseline.project, {}
    for budget in (1, 300):
        asked = work[budget] = []

        def counted(self, window, origins, *more, asked=asked):
            asked.append(len(origins))
            return project(self, window, origins, *more)

        monkeypatch.setattr(SeasonalBaseline, "project", counted)
        tune(visits(100), 6, budget_seconds=budget)
    assert sum(work[1]) < 0.25 * sum(work[300])
