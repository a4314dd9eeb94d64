"""What befalls real series, each with the right forecast and the right quality."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from app.core.data.dataset import InMemory, Running
from app.core.data.frame import DAY, SECOND, Frame
from app.core.data.periods import HOUR, MINUTE, ROUND, PeriodGrid
from app.core.data.sessions import Rule, SessionCounts, Sessions
from app.core.screening.series import SeriesScreen
from app.core.tasks.forecast.live import LiveForecast
from app.core.uncertainty.predictions import BAD, GOOD, UNCERTAIN
from tests.core.cases import rmse
from tests.core.series import MONDAY, Edited, ahead, at, codes, noisy, rolling, traffic, tune

KNOWN, SIZE = 30 * 24, 45 * 24 + 9


@cache
def model():
    return tune(noisy(traffic, SIZE).take(slice(KNOWN))).model


def after(change, hours, count=None):
    """The usual series, with `count` of its values changed from so many hours before its end."""
    frame = noisy(traffic, SIZE)
    own = frame.columns["y"][-hours:][:count]
    own[:] = change(own)
    return frame


def worst(answer, change=lambda y: y):
    return np.abs(answer.value / change(traffic(answer.times)) - 1).max()


@pytest.mark.parametrize("code", [-9999, 32767, 3.4e38, 0, -1, 5000])
@pytest.mark.parametrize(("hours", "count"), [(5, 1), (2, 1), (12, 9), (40, 30)])
def test_codes_glitches_and_outages_that_have_ended_change_nothing(code, hours, count):
    answer = ahead(model(), after(lambda y: code, hours, count))
    assert worst(answer) < 0.05
    assert (answer.upper - answer.lower).max() < 14
    if count == 1:
        assert set(answer.quality) == {GOOD}
        assert [remark["column"] for remark in answer.remarks(0)] == ["y"]


@pytest.mark.parametrize(("hours", "code"), [(1, "out_of_range"), (6, "frozen")])
def test_a_feed_that_drops_to_zero_is_doubted_and_not_followed(hours, code):
    answer = ahead(model(), after(lambda y: 0, hours))
    assert worst(answer) < 0.05
    assert codes(answer.reasons(23)) == {code}


@pytest.mark.parametrize("code", [3.4e38, -9999, 7e4, -1])
@pytest.mark.parametrize("row", [3, 400])
def test_a_fault_in_training_spoils_neither_the_model_nor_its_scores(code, row):
    frame = noisy(traffic, 500)
    frame.columns["y"][row] = code
    tuned = tune(frame, 3)
    assert worst(ahead(tuned.model, frame)) < 0.05
    assert tuned.report.scores.rmse < 3


CHANGES = {"doubled": lambda y: 2 * y, "raised": lambda y: y + 40, "a third": lambda y: y / 3, "×30": lambda y: 30 * y}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("hours", [30, 72, 240])
def test_a_new_level_is_followed_and_then_trusted(change, hours):
    answer = ahead(model(), after(CHANGES[change], hours))
    assert worst(answer, CHANGES[change]) < 0.06
    assert set(answer.quality) == {GOOD}


@pytest.mark.parametrize("factor", [0.6, 0.85, 1.2, 1.5])
def test_a_level_that_changed_today_is_being_relearned(factor):
    frame = after(lambda y: factor * y, 8)
    answer = ahead(model(), frame)
    if abs(factor - 1) > 0.3:  # A smaller change may be only an odd day.
        assert worst(answer, lambda y: factor * y) < 0.1
    reason = answer.reasons(11)[0]
    assert (reason["code"], abs(at(reason["time"][:-1]) - frame.times[-8]) <= HOUR) == ("relearning", True)


def test_the_end_of_a_slow_swell_is_no_new_level():
    frame = after(lambda y: y + np.linspace(0, 40, len(y)), 38, 30)
    assert worst(ahead(model(), frame)) < 0.12


def test_a_level_that_did_not_last_is_forgotten():
    assert worst(ahead(model(), after(lambda y: 2 * y, 50, 48))) < 0.06


def test_a_declared_reset_is_followed_at_once_however_small():
    frame = after(lambda y: y + 6, 3)
    live, now = LiveForecast(model(), InMemory(frame)), int(frame.times[-1])
    assert set(live.forecast(now).quality) == {GOOD}
    live.sync(InMemory(frame, resets={"y": [int(frame.times[-3])]}))
    answer = live.forecast(now)
    assert abs(np.mean(answer.value - traffic(answer.times)) - 6) < 3
    assert codes(answer.reasons(0)) == {"relearning"}


def test_rows_one_at_a_time_and_a_restart_agree_through_incidents():
    frame = after(lambda y: 1.5 * y, 30)
    frame.columns["y"][[-50, -9]] = 0, 900
    for live, now, _ in rolling(model(), frame, range(SIZE - 55, SIZE + 1)):
        said = live.forecast(now)
    again = ahead(model(), frame)
    assert said.upper == pytest.approx(again.upper, rel=1e-4)
    assert said.described() == again.described()


def test_no_incident_is_noticed_by_a_later_value():
    y, screen = after(lambda y: 1.5 * y, 60, 40).columns["y"], SeriesScreen(24, 168, True, False, False)

    @cache
    def incidents(size):
        return screen.incidents(y[:size], 0, np.zeros(size, int), np.zeros(size, bool), [])

    def readings(size, origin):
        return [(incident.start, stage) for incident in incidents(size) if (stage := incident.stage_at(origin))]

    assert len({str(readings(SIZE, origin)) for origin in range(SIZE - 62, SIZE)}) > 8
    for origin in range(SIZE - 62, SIZE):
        assert readings(origin + 1, origin) == readings(SIZE, origin)


@pytest.mark.parametrize("draw", ["normal", "poisson", "walk", "heavy"])
def test_plain_noise_raises_next_to_no_incident(draw):
    rng, course = np.random.default_rng(3), traffic(np.arange(20_000) * HOUR)
    noise = {"normal": rng.normal(0, 5, len(course)), "poisson": rng.poisson(course) - course}
    noise |= {"walk": rng.normal(size=len(course)).cumsum(), "heavy": 3 * rng.standard_t(4, len(course))}
    y, none = course + noise[draw], np.zeros(len(course), int)
    found = SeriesScreen(24, 168, False, False, False).incidents(y, 0, none, none > 0, [])
    assert len(found) <= (12 if draw == "heavy" else 1)


@pytest.mark.parametrize("since", [(97,), (97, 192, 286, 392), tuple(range(3, 3000, 100))])
def test_a_counter_goes_on_from_its_reset(since):
    rise = noisy(lambda times: 5000 + 100 * (times - MONDAY) / DAY, 200 + len(since), DAY, 5)
    counter = tune(rise.take(slice(200)), 3).model
    rise.columns["y"][200:] = since
    answer = ahead(counter, rise)
    assert answer.value == pytest.approx(since[-1] + np.array([100, 200, 300]), abs=25)
    assert codes(answer.reasons(0)) == ({"relearning"} if len(since) < 7 else set())


def test_a_meter_with_a_daily_cycle_and_a_reset_in_its_training():
    total = noisy(traffic, 924).columns["y"].cumsum()
    total[500:] -= total[499]
    frame = Frame({"y": total}, MONDAY + np.arange(924) * HOUR)
    answer = ahead(tune(frame.take(slice(900))).model, frame.take(slice(900)))
    assert np.abs(answer.value - total[900:]).max() < 120


@pytest.mark.parametrize(
    ("period", "is_open"),
    [(DAY, lambda t: (t // DAY + 3) % 7 < 5), (HOUR, lambda t: (t % DAY >= 8 * HOUR) & (t % DAY < 18 * HOUR))],
)
def test_nothing_is_invented_for_times_that_never_have_a_value(period, is_open):
    frame = noisy(traffic, 700, period)
    frame = frame.take(is_open(frame.times))
    live, now = LiveForecast(tune(frame).model, InMemory(frame)), int(frame.times[-1])
    answer = live.forecast(now)
    assert answer.quality.tolist() == np.where(is_open(answer.times), GOOD, BAD).tolist()
    assert codes(answer.reasons(answer.quality.argmin())) == {"unsampled"}
    total = live.total("sum", now)
    assert (total.quality[0], total.value[0]) == (GOOD, pytest.approx(np.nansum(answer.value)))


def test_rows_that_are_lost_by_chance_close_no_hour():
    frame = noisy(traffic, KNOWN)
    frame = frame.take(np.random.default_rng(0).random(KNOWN) > 0.35)
    assert BAD not in ahead(model(), frame).quality


def test_only_the_steps_that_are_over_are_stale():
    frame = noisy(traffic, KNOWN)
    live, now = LiveForecast(model(), InMemory(frame)), int(frame.times[-1]) + 6 * HOUR + SECOND
    assert live.forecast(now).quality.tolist() == [UNCERTAIN] * 5 + [GOOD] * 19
    present = live.present(now, None)
    assert (present.times[0], present.quality[0]) == (now - SECOND, GOOD)


def test_local_times_with_no_zone_are_noticed():
    frame = noisy(traffic, KNOWN)
    assert codes(LiveForecast(model(), InMemory(frame)).forecast(int(frame.times[-4])).reasons(0)) == {"clock"}


def test_declared_ranges_and_a_plant_that_is_off():
    frame = after(lambda y: y - 30, 4)
    frame.columns["pump"] = np.where(np.arange(SIZE) < SIZE - 4, 1.0, 0.0)
    live = LiveForecast(model(), InMemory(frame, ranges={"y": (0, 134)}, running=Running("pump", 0.5)))
    answer = live.forecast(int(frame.times[-1]))
    assert answer.quality.tolist() == [BAD] * 4 + [GOOD] * 20
    assert "plant_off" in codes(answer.reasons(3))
    assert np.nanmax(answer.upper) == 134
    assert np.nanmax(np.abs(answer.value - np.minimum(traffic(answer.times), 134))) < 4


def test_stray_dates_at_either_end_are_not_learned_from():
    frame = noisy(traffic, 300, DAY)
    frame.times[[0, -1]] = 0, at("2099-01-01")
    tuned = tune(frame, 3, {"pretrained": False})
    assert tuned.report.notes == []
    assert worst(LiveForecast(tuned.model, InMemory(frame)).forecast(int(frame.times[-2]))) < 0.05


@pytest.mark.parametrize("mean_gap", [0.4, 7, 1576.557, 50_000])
def test_irregular_rows_get_round_periods_that_are_mostly_filled(mean_gap):
    times = MONDAY + (np.random.default_rng(0).exponential(mean_gap * SECOND, 900)).cumsum().astype(int)
    grid = PeriodGrid.find(times, "UTC")
    assert grid.period in ROUND
    assert grid.time_of(0) % min(grid.period, DAY) == 0
    assert len(np.unique(periods := grid.index(times))) > 0.8 * np.ptp(periods)


def test_what_the_period_under_way_has_counted_bounds_its_forecast():
    rng, minutes, none = np.random.default_rng(0), np.arange(14 * 1440 + 5), np.empty(0)
    starts = np.repeat(MONDAY + minutes * MINUTE, rng.poisson(1.0, len(minutes))) * 1.0
    counts = SessionCounts.of(Sessions(starts, starts + 20 * MINUTE), Rule(HOUR, at_logout=False))
    live, now = LiveForecast(tune(counts, 3, target="users").model, counts), MONDAY + 14 * DAY + 10 * MINUTE
    assert live.forecast(now, limit=50).exceedance[0] < 0.05
    # A count that chance gives about once in a thousand periods is no reason for doubt.
    busy = np.full(int(live.quantiles(now, 1, [0.999])[0, 0] - counts.so_far("users")), now - MINUTE * 1.0)
    live.sync(counts := counts.changed(Sessions(none, none), Sessions(busy, busy + HOUR), 1))
    assert set(live.forecast(now).quality) == {192}
    rush = np.full(100, now - MINUTE * 1.0)
    live.sync(counts := counts.changed(Sessions(none, none), Sessions(rush, rush + HOUR), 2))
    answer, counted = live.forecast(now, limit=50), counts.so_far("users")
    assert 100 < counted == answer.lower[0] <= answer.value[0] < answer.upper[0]
    assert (answer.exceedance[0], live.peak(now).lower[0] >= counted) == (1, True)
    assert codes(answer.reasons(1)) == {"relearning"}


def test_a_corrected_glitch_is_no_longer_remarked_on():
    frame, now = after(lambda y: 900, 4, 1), int(noisy(traffic, SIZE).times[-1])
    live = LiveForecast(model(), InMemory(frame))
    assert live.forecast(now).remarks(0)
    live.sync(Edited(replace(frame, columns=noisy(traffic, SIZE).columns), revision=1, since=int(frame.times[-4])))
    assert not live.forecast(now).remarks(0)


def test_a_level_that_has_lasted_is_not_ended_by_two_values_like_the_old():
    frame = noisy(traffic, SIZE)
    y = frame.columns["y"]
    y[-168:] *= 0.5
    y[-5:-3] *= 2
    answer = ahead(model(), frame)
    assert rmse(answer.value, 0.5 * traffic(answer.times)) < 4
