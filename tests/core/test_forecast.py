"""The forecast task, on series whose future is known."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from app.core.compiled import threads
from app.core.data.dataset import InMemory
from app.core.data.frame import DAY, SECOND, Frame
from app.core.data.periods import HOUR, MINUTE, PeriodGrid
from app.core.data.sessions import Rule, SessionCounts, Sessions
from app.core.methods import METHODS
from app.core.serialization.codec import dump, load
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.forecast.profiles import profiles
from app.errors import Invalid
from tests.core import cases
from tests.core.cases import causes, rmse
from tests.core.series import KNOWN, MONDAY, Edited, ahead, at, rate, rolling, tune, usual, visits


def test_it_finds_the_days_and_weeks_and_comes_near_the_noise():
    report, frame = usual().report, visits()
    assert report.forecast.seasons == [24, 168]
    assert [own.step for own in report.forecast.by_step] == list(range(1, 25))
    assert report.scores.rmse < 0.9 * report.baselines["seasonal_naive"].rmse < 0.2 * report.baselines["naive"].rmse
    for live, now, future in rolling(usual().model, frame, range(KNOWN, KNOWN + 168, 24)):
        answer = live.forecast(now)
        assert answer.times.tolist() == future.times.tolist()
        assert rmse(answer.value, rate(future.times)) < 6
        assert answer.lower.min() >= 0
        assert set(answer.quality) == {192}


def test_the_baselines_are_what_their_names_say():
    y, (first, *_) = visits().columns["y"][:KNOWN], usual().report.forecast.by_step
    test = np.arange(KNOWN - first.scores.rows, KNOWN)
    assert len(test) == round(0.2 * KNOWN)
    assert first.baselines["naive"].rmse == pytest.approx(rmse(y[test - 1], y[test]))
    assert first.baselines["seasonal_naive"].rmse == pytest.approx(rmse(y[test - 168], y[test]))


def test_the_track_of_the_test_periods_is_the_backtest():
    first = usual().report.forecast.by_step[0].scores
    track = LiveForecast(usual().model, InMemory(visits().take(slice(KNOWN)))).track(
        MONDAY + (KNOWN - first.rows) * HOUR
    )
    assert rmse(track.value, track.measured) == pytest.approx(first.rmse, rel=1e-4)
    assert np.abs(track.value - track.measured).max() == pytest.approx(first.max_error, rel=1e-4)
    # The version's intervals have learned from the test's errors as well, which the test's own had not.
    inside = (track.lower <= track.measured) & (track.measured <= track.upper)
    assert inside.mean() == pytest.approx(first.coverage, abs=0.02)


def test_rows_one_at_a_time_a_restart_and_the_track_all_agree():
    frame, model, said = visits(), usual().model, []
    for live, now, _ in rolling(model, frame, range(KNOWN, KNOWN + 40)):
        said.append(live.forecast(now))
    # The later rows are there, and dated after `now`.
    restarted = LiveForecast(load(dump(model)), InMemory(frame))
    again = restarted.forecast(now)
    assert (again.value.tolist(), again.upper.tolist()) == (said[-1].value.tolist(), said[-1].upper.tolist())
    track = restarted.track(MONDAY + KNOWN * HOUR, MONDAY + (KNOWN + 40) * HOUR)
    assert track.upper == pytest.approx([answer.upper[0] for answer in said], abs=0.01)


def test_a_corrected_row_is_followed():
    frame = visits().take(slice(KNOWN + 60))
    live, now = LiveForecast(usual().model, InMemory(frame)), int(frame.times[-1])
    before, y = live.forecast(now), frame.columns["y"].copy()
    y[-30:] *= 2
    corrected = replace(frame, columns={"y": y})
    live.sync(Edited(corrected, revision=1, since=int(frame.times[-30])))
    assert live.forecast(now).upper.tolist() == ahead(usual().model, corrected).upper.tolist()
    assert live.forecast(now).value.sum() > 1.1 * before.value.sum()


def test_a_new_row_reads_only_the_newest_rows():
    read = []

    class Spy(Edited):
        def series(self, *args):
            read.append(len(found := super().series(*args)))
            return found

    frame = visits(400)
    live = LiveForecast(usual().model, InMemory(frame.take(slice(-1))))
    years_later = int(frame.times[-1]) + 1000 * DAY
    live.forecast(years_later)
    live.sync(Spy(frame, revision=1, since=int(frame.times[-1])))
    live.forecast(years_later)
    assert 0 < sum(read) < 10


def test_the_thread_count_changes_nothing(monkeypatch):
    files = []
    with ThreadPoolExecutor(3) as pool:
        monkeypatch.setattr(threads, "_pool", pool)
        for count in (1, 3):
            monkeypatch.setattr(threads, "_count", count)
            files.append(dump(tune(visits().take(slice(KNOWN))).model))
    assert files[0] == files[1]


def test_intervals_and_the_peak_keep_their_coverage_when_the_noise_grows():
    frame, inside, peaks, chances = visits(90), [], [], []
    frame.columns["y"][KNOWN:] = np.random.default_rng(2).gamma(rate(frame.times[KNOWN:]) / 6, 6)
    for live, now, future in rolling(usual().model, frame, range(KNOWN + 48, len(frame) - 24, 11)):
        answer, peak, y = live.forecast(now, limit=220), live.peak(now, limit=220), future.columns["y"]
        inside.append((answer.lower <= y) & (y <= answer.upper))
        peaks.append(peak.lower[0] <= y.max() <= peak.upper[0])
        chances.append((peak.exceedance[0], y.max() > 220))
        assert peak.exceedance[0] >= answer.exceedance.max()
    assert 0.85 < np.mean(inside) < 0.95
    assert np.mean(peaks) > 0.8
    assert abs(np.diff(np.mean(chances, axis=0))[0]) < 0.12
    assert live.health(now).drifted


def test_a_growing_service_is_forecast_above_its_record():
    frame = visits(70, gain=np.linspace(5, 30, 70 * 24))
    model = tune(frame.take(slice(KNOWN))).model
    known = frame.take(slice(63 * 24))
    answer = ahead(model, known)
    assert answer.value.max() > 1.5 * frame.columns["y"][:KNOWN].max()
    assert answer.value.sum() == pytest.approx(frame.columns["y"][63 * 24 : 64 * 24].sum(), rel=0.05)


def test_the_peak_does_not_slip_at_a_clock_change():
    frame = visits(43, at("2024-02-19"), "Europe/Berlin")
    known = frame.take(frame.times < at("2024-03-30T22:00"))
    answer = ahead(tune(known, 48).model, known)
    assert answer.times[answer.value.argmax()] == at("2024-04-01T06:00")
    assert rmse(answer.value, rate(answer.times, "Europe/Berlin")) < 8


def test_a_holiday_is_forecast_like_a_weekend():
    known = visits(35, at("2024-04-22"))
    plain, aware = (ahead(tune(known, task={"holidays": place}).model, known).value[8] for place in (None, "US"))
    assert plain > 150
    assert aware < 40


def test_features_known_in_advance_move_the_forecast_and_are_missed_when_absent():
    frame = visits(36)
    offer = np.random.default_rng(3).integers(0, 2, len(frame)) * 1.0
    y = 500 + frame.columns["y"] + 80 * offer
    y[KNOWN:] = np.nan
    frame = Frame({"y": y, "offer": offer, "text": np.array(["a", "b"] * (len(y) // 2), object)}, frame.times)
    frame = frame.take(slice(KNOWN + 12))
    model = tune(frame, features=["offer", "text"]).model
    answer = LiveForecast(model, InMemory(frame)).forecast(MONDAY + KNOWN * HOUR)
    assert rmse(answer.value[:12], 500 + rate(answer.times[:12]) + 80 * offer[KNOWN : KNOWN + 12]) < 8
    assert answer.quality.tolist() == [192] * 12 + [64] * 12
    assert {"code": "missing", "column": "offer"} in causes(answer.reasons(12))
    assert (answer.upper - answer.lower)[12:].min() > 80


def test_gaps_and_jitter_are_resampled():
    frame, rng = visits(35), np.random.default_rng(4)
    frame = replace(frame, times=frame.times + rng.integers(-5 * MINUTE, 5 * MINUTE, len(frame)))
    frame = frame.take((rng.random(len(frame)) > 0.1) | (np.arange(len(frame)) == KNOWN - 1))
    tuned = tune(frame)
    answer = ahead(tuned.model, frame)
    assert answer.times.tolist() == (MONDAY + (KNOWN + np.arange(24)) * HOUR).tolist()
    assert rmse(answer.value, rate(answer.times)) < 7
    assert "have no value" in tuned.report.notes[0]


@pytest.mark.parametrize(
    ("stamps", "zone", "period", "following"),
    [
        (["2023-11-30", "2023-12-31", "2024-01-31"], "UTC", None, "2024-02-29"),
        (["2023-02-01", "2023-05-01", "2023-08-01", "2023-11-01"], "UTC", None, "2024-02-01"),
        (["2021-01-01", "2022-01-01", "2023-01-01", "2024-01-01"], "UTC", None, "2025-01-01"),
        (["2024-01-01", "2024-01-29", "2024-02-26"], "UTC", None, "2024-03-25"),
        (["2024-03-28T23", "2024-03-29T23", "2024-03-30T23"], "Europe/Berlin", None, "2024-03-31T22"),
        (["2024-03-29", "2024-03-30", "2024-03-31", "2024-04-01"], "Europe/Berlin", None, "2024-04-02"),
        (["2024-01-01T00:07", "2024-01-01T00:14", "2024-01-01T00:21"], "UTC", None, "2024-01-01T00:28"),
        (["2024-01-01T00:40", "2024-01-01T00:50", "2024-01-01T01:00"], "Asia/Kolkata", HOUR, "2024-01-01T01:30"),
        (["2024-01-29", "2024-01-30", "2024-01-31"], "UTC", 30 * DAY, "2024-02-01"),
    ],
)
def test_the_next_period_follows_the_calendar(stamps, zone, period, following):
    grid = PeriodGrid.find(np.array([at(stamp) for stamp in stamps]), zone, period)
    assert grid.time_of(grid.index_of(at(stamps[-1])) + 1) == at(following)


def test_months_with_a_trend_and_a_yearly_season():
    months = np.arange(108)
    times = (np.datetime64("2010-01") + months).astype("datetime64[us]").astype(np.int64)
    y = (100 + 2 * months) * (1 + 0.2 * np.sin(months * np.pi / 6))
    known = Frame({"y": y[:96] + np.random.default_rng(5).normal(0, 2, 96)}, times[:96])
    tuned = tune(known, 12, search={})
    answer = ahead(tuned.model, known)
    assert (tuned.report.forecast.seasons, answer.times.tolist()) == ([12], times[96:].tolist())
    assert rmse(answer.value, y[96:]) < 8


def test_a_cycle_that_no_calendar_has_over_a_thousand_steps():
    rows = np.arange(6000)
    y = 5 * np.sin(rows * 2 * np.pi / 37) + 2 * np.sin(rows * 4 * np.pi / 37)
    known = Frame({"y": y[:5000] + np.random.default_rng(6).normal(0, 0.5, 5000)}, MONDAY + rows[:5000] * MINUTE)
    tuned = tune(known, 1000)
    assert tuned.report.forecast.seasons == [37]
    assert rmse(ahead(tuned.model, known).value, y[5000:]) < 0.3


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_forecasts(method):
    known = visits(8)
    tuned = tune(known, 2, method=method, search={"population": 2, "iterations": 1})
    assert tuned.report.scores.rmse < tuned.report.baselines["naive"].rmse
    assert rmse(ahead(load(dump(tuned.model)), known).value, np.ones(2)) < 5


def test_the_preset_is_a_forecast_on_a_plain_window_and_beats_its_comparator():
    known, fixed = visits(14), {"preset": "gpr-users", "parameters": {"noise": 0.5}}
    tuned = cases.tune(known, task=None, preset="gpr-users", compare=[fixed])
    assert tuned.model.ensemble.method.members[0].inputs.names == [f"lag {k}" for k in range(1, 16)]
    assert (tuned.model.steps, tuned.report.forecast.experts) == (1, {"method": 1})
    searched, comparator = tuned.report.comparison
    assert searched.mean < 0.9 * comparator.mean


def test_qualities():
    frame, model = visits().take(slice(KNOWN + 48)), usual().model
    late = LiveForecast(model, InMemory(frame)).forecast(int(frame.times[-1]) + 11 * HOUR)
    assert (causes(late.reasons(0)), late.value.tolist()) == ([{"code": "stale"}], ahead(model, frame).value.tolist())
    holed = frame.take(np.r_[: KNOWN + 30, KNOWN + 47])
    assert causes(ahead(model, holed).reasons(0)) == [{"code": "missing", "column": "y"}]
    empty = LiveForecast(model, InMemory(frame.take(slice(0))))
    assert set(empty.forecast(MONDAY).quality) == set(empty.peak(MONDAY).quality) == {0}
    assert empty.health(MONDAY).running is None
    assert causes(ahead(replace(model, below_baseline=True), frame).reasons(0)) == [{"code": "below_baseline"}]


def test_the_verdict_against_a_live_version():
    frame = visits()
    weak = tune(frame.take(slice(200)), method=None, preset="gpr-users").model
    assert tune(frame.take(slice(500)), live=weak).verdict.better
    assert "other steps" in tune(frame.take(slice(200)), 2, live=weak).verdict.reason


@pytest.mark.parametrize(
    ("rows", "task", "detail"),
    [
        (100, {"steps": 24}, "takes 112 periods .* there are 100"),
        (200, {"holidays": "XX"}, "No holidays are known"),
        (200, {"period_seconds": 600}, "longer `period_seconds`"),
    ],
)
def test_refusals(rows, task, detail):
    with pytest.raises(Invalid, match=detail):
        tune(visits().take(slice(rows)), 1, task)


def test_no_more_steps_than_it_was_tuned_for():
    with pytest.raises(Invalid, match="1 to 24 steps"):
        ahead(usual().model, visits(), steps=25)


def test_a_log_written_at_logout_is_not_taken_for_a_dip():
    rng, minutes = np.random.default_rng(7), MONDAY + np.arange(22 * 1440) * MINUTE
    starts = np.repeat(minutes, rng.poisson(rate(minutes) / 50)) * 1.0
    ends, rule = starts + np.ceil(rng.uniform(600, 7200, len(starts))) * SECOND, Rule(30 * MINUTE, "overlap")

    def ended(start, end):
        own = (start < ends) & (ends <= end)
        return Sessions(starts[own], ends[own])

    night, ramp = MONDAY + 21 * DAY, MONDAY + 21 * DAY + 8 * HOUR + 58 * MINUTE
    counts, final = SessionCounts.of(ended(0, night), rule), SessionCounts.of(Sessions(starts, ends), rule)
    tuned = tune(counts, 2, target="users")
    live = LiveForecast(tuned.model, counts)
    live.forecast(night)
    live.sync(counts := counts.changed(ended(0, 0), ended(night, ramp), 1))
    answer = live.forecast(ramp)
    assert answer.times[0] == counts.rows([]).times[-1] == ramp - 28 * MINUTE
    truth = final.series(["users"], answer.times[0], answer.times[-1] + 1).columns["users"]
    assert counts.rows(["users"]).columns["users"][-2] < 0.6 * truth[0]
    assert answer.value == pytest.approx(truth, rel=0.15)
    # What ends later changes nothing that was said before.
    assert LiveForecast(tuned.model, final).forecast(ramp).value == pytest.approx(answer.value)
    assert tuned.report.forecast.provisional_periods == 4


def test_profiles():
    found = profiles(InMemory(visits(zone="Asia/Tokyo")), "y")
    assert (found.period_seconds, found.seasons, found.autocorrelation[0]) == (3600, [24, 168], 1)
    assert found.autocorrelation[168] > 0.95 > found.autocorrelation[24] > found.autocorrelation[12]
    assert found.daily.means[15] == pytest.approx(101, rel=0.05)
    assert found.weekly.means == pytest.approx(rate(MONDAY + np.arange(168) * HOUR), abs=15)


def test_after_an_outage_longer_than_its_memory_a_forecast_says_so_and_widens():
    frame = visits(400)
    found = ahead(usual().model, frame.take(np.append(np.arange(KNOWN), 399 * 24 - 20)))
    truth = frame.columns["y"][399 * 24 - 19 :][:24]
    assert {"code": "missing", "column": "y"} in causes(found.reasons(0))
    assert np.mean((found.lower <= truth) & (truth <= found.upper)) > 0.75


@pytest.mark.parametrize("wild", [6000, -500])
def test_a_wild_newest_value_is_flagged(wild):
    frame = visits().take(np.arange(KNOWN + 5))
    frame.columns["y"][-1] = wild
    assert causes(ahead(usual().model, frame).reasons(0)) == [{"code": "out_of_range", "column": "y"}]


def test_gaps_do_not_weaken_the_seasonal_baseline():
    whole = visits()
    gappy = whole.take(np.random.default_rng(0).random(len(whole)) > 0.15)
    errors = [tune(frame, steps=6).report.baselines["seasonal_naive"].rmse for frame in (whole, gappy)]
    assert errors[1] < 1.15 * errors[0]
