from dataclasses import replace

import numpy as np
import pytest

from app.core import tasks
from app.core.compiled import lags
from app.core.data.dataset import InMemory
from app.core.data.frame import DAY, SECOND, Frame
from app.core.methods import METHODS
from app.core.serialization import codec
from app.core.spec.recipe import Recipe
from app.core.tasks.sensor.live import LiveSensor
from app.core.uncertainty.predictions import BAD, GOOD, UNCERTAIN, iso_time
from app.errors import Invalid
from tests.core.cases import QUICK, rmse
from tests.core.plants import (
    CUT,
    DELAY,
    EVERY,
    FRAME,
    INPUTS,
    LATER,
    STEP,
    TRUTH,
    Growing,
    ask,
    codes,
    edited,
    plant,
    remarked,
    sensor,
    slow,
)


@pytest.fixture(scope="module")
def tuned():
    return sensor(FRAME, "auto")


@pytest.fixture(scope="module")
def model(tuned):
    return tuned.model


def test_lag_bins_on_regular_data_are_plain_means():
    values, edges = np.random.default_rng(0).normal(size=50), np.array([0, 1, 2, 5, 11])
    out, fresh, times = np.empty((1, 1, 4)), np.empty((1, 1), bool), np.arange(50) * 100
    no_features = lags.sparse(np.empty((1, 4, 0)))
    lags.lagged(times, values[None], np.array([3000]), edges * 100, 100, 0, np.array([1000]), *no_features, out, fresh)
    np.testing.assert_allclose(out[0, 0], [values[30], values[29], values[26:29].mean(), values[20:26].mean()])


def test_dead_times_and_filters_are_found(tuned):
    found = {
        name: (r.dead_time_seconds / 600, r.filter_seconds / 600) for name, r in tuned.report.sensor.dynamics.items()
    }
    assert found == {"flow": (7, 0), "air": (0, 4), "idle": (0, 0), "setpoint": (0, 0)}
    assert list(tuned.report.importance)[:2] == ["flow", "air"]
    assert tuned.report.scores.rmse < 0.15 < 1 < tuned.report.baselines["hold_last"].rmse


def test_a_dead_time_can_be_set_by_hand():
    report = sensor(FRAME, dynamics={"flow": {"dead_time_seconds": 30 * 600}}).report
    assert report.sensor.dynamics["flow"].dead_time_seconds == 30 * 600
    assert report.scores.rmse > 0.5


@pytest.mark.parametrize("method", METHODS)
def test_every_method_follows_a_drift_with_honest_intervals(method):
    frame, truth = plant(drift=1.5)
    found = ask(sensor(frame, method, {"search": QUICK}).model, frame, LATER)
    frozen = ask(sensor(frame, method, {"search": QUICK}, adaptation="none").model, frame, LATER)
    assert rmse(found.value, truth[LATER]) < 0.75 * rmse(frozen.value, truth[LATER])
    assert 0.8 < np.mean((found.lower <= truth[LATER]) & (truth[LATER] <= found.upper)) < 0.98
    assert np.mean(found.quality == GOOD) > 0.9


def test_rows_fed_one_at_a_time_give_the_numbers_of_the_backtest(model):
    rows = np.arange(CUT, CUT + 330)
    whole, served = ask(model, FRAME, rows), LiveSensor(model, Growing(FRAME, CUT))
    for i, row in enumerate(rows):
        served.sync(Growing(FRAME, row))
        one = served.predict(InMemory(FRAME).rows(INPUTS).take([row]))
        np.testing.assert_allclose([one.value, one.lower], [whole.value[[i]], whole.lower[[i]]], rtol=1e-8)


def test_no_later_row_changes_an_earlier_prediction(model):
    row = CUT + 300
    spoiled = edited(
        FRAME, flow=(slice(row + 1, None), 70), air=(slice(row + 1, None), np.nan), y=(slice(row - DELAY + 1, None), 99)
    )
    rows = slice(CUT, row + 1)
    np.testing.assert_allclose(ask(model, spoiled, rows).upper, ask(model, FRAME, rows).upper, rtol=1e-9)
    assert ask(model, spoiled, [row + 40]).value > 50


def test_a_restart_changes_no_answer(model):
    np.testing.assert_array_equal(
        ask(codec.load(codec.dump(model)), FRAME, LATER).upper, ask(model, FRAME, LATER).upper
    )


def test_test_results_reach_neither_tuning_nor_calibration():
    other = edited(FRAME, y=(slice(1920, None), FRAME.columns["y"][1920:] * 2))
    clean, spoiled = sensor(FRAME), sensor(other)
    assert clean.report.parameters == spoiled.report.parameters
    assert clean.report.sensor == spoiled.report.sensor
    np.testing.assert_array_equal(clean.model.quantiles.quantiles, spoiled.model.quantiles.quantiles)


def test_a_result_counts_from_its_receipt_if_that_is_before_its_delay(model):
    row = CUT + 120
    frame = edited(FRAME, y=(row, TRUTH[row] + 0.5))
    receipts = np.where(np.arange(len(frame)) == row, frame.times[row + 3], 2**61)
    early, usual = (
        ask(model, replace(frame, received={"y": receipts}), [row + 2, row + 3]),
        ask(model, frame, [row + 2, row + 3]),
    )
    assert early.value[0] == pytest.approx(usual.value[0], rel=1e-9)
    assert early.value[1] > usual.value[1] + 1e-4


def test_current_uses_results_received_since_and_never_a_future_row(model):
    row = CUT + 125
    frame = edited(FRAME, y=(row - 5, TRUTH[row - 5] + 0.5))
    found = LiveSensor(model, InMemory(frame)).current(int(frame.times[row]) + SECOND)
    assert (found.times[0], codes(found)) == (frame.times[row], {("clock", None)})
    assert found.value[0] > ask(model, frame, [row]).value[0]
    old = LiveSensor(model, InMemory(frame.take(slice(row + 1)))).current(int(frame.times[row + 11]))
    assert (old.times[0], old.value[0], codes(old)) == (
        frame.times[row],
        pytest.approx(found.value[0]),
        {("stale", None)},
    )


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_slipped_decimal_point_is_flagged_and_drags_nothing(model, factor):
    row = CUT + 240
    frame, after = edited(FRAME, y=(row, factor * FRAME.columns["y"][row])), np.arange(row + DELAY, row + 200)
    found = ask(model, frame, after)
    assert np.abs(found.value - TRUTH[after]).max() < 0.3
    assert [codes(found, 0), codes(found, 30)] == [{("lab_disagrees", None)}, set()]
    later = ask(model, frame, after, limit=20.0)
    assert (later.quality[150], remarked(later, 150)) == (GOOD, {("lab_disagrees", None)} if factor > 1 else set())
    assert [finding["time"] for finding in found.reasons(0) + later.remarks(150)][-1] == iso_time(int(frame.times[row]))
    track = LiveSensor(model, InMemory(frame)).track()
    assert track.times[track.discounted].tolist() == [frame.times[row]]
    vouched = LiveSensor(model, InMemory(frame), confirmed=(int(frame.times[row]),))
    answer = vouched.predict(InMemory(frame).rows(INPUTS).take(after[-1:]), limit=20.0)
    assert ("lab_disagrees", None) not in codes(answer) | remarked(answer)


def test_mistakes_in_the_training_results_do_not_spoil_the_model():
    rows = np.array([120, 600, 1200, 1560, 2160])
    tuned = sensor(edited(FRAME, y=(rows, FRAME.columns["y"][rows] * 10)))
    assert rmse(ask(tuned.model, FRAME, LATER).value, TRUTH[LATER]) < 0.08
    assert "1 of the test results look like mistakes" in " ".join(tuned.report.notes)


@pytest.mark.parametrize("step", [8, -3, 0.6])
def test_a_real_step_is_followed(model, step):
    row = CUT + 240
    frame, after = (
        edited(FRAME, y=(slice(row, None), FRAME.columns["y"][row:] + step)),
        slice(row + 5 * EVERY + DELAY, None),
    )
    found = ask(model, frame, after, limit=15.0)
    assert np.abs(found.value - TRUTH[after] - step).max() < 0.35
    assert np.mean(found.quality == GOOD) > 0.95


def test_a_reset_relearns_a_new_probe(model):
    row = CUT + 240
    frame = edited(FRAME, flow=(slice(row, None), 52 + 0.6 * (FRAME.columns["flow"][row:] - 50)))
    after = slice(row + 8 * EVERY + DELAY, row + 600)
    told = ask(model, frame, after, InMemory(frame, resets={"flow": [int(frame.times[row])]}))
    assert rmse(told.value, TRUTH[after]) < min(0.25, 0.5 * rmse(ask(model, frame, after).value, TRUTH[after]))


def test_ranges_can_be_left_out():
    shut = edited(FRAME, y=(slice(600, 1200), FRAME.columns["y"][600:1200] * 0), flow=(slice(600, 1200), 0)).take(
        slice(CUT)
    )
    tuned = sensor(InMemory(shut, left_out=[(int(shut.times[600]), int(shut.times[1260]))]))
    assert tuned.report.scores.rmse < 0.15
    assert tuned.model.ensemble.features.tags[0].low > 25


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, set()),
        ({"flow": (CUT + 99, np.nan)}, set()),  # its dead time is 7 rows
        ({"flow": (CUT + 92, np.nan)}, {("missing", "flow")}),
        ({"flow": (slice(CUT + 50, None), np.nan)}, {("missing", "flow"), ("stale", "flow")}),
        ({"air": (CUT + 99, np.inf)}, {("not_a_number", "air")}),
        ({"air": (CUT + 99, 12)}, {("out_of_range", "air")}),
        ({"air": (CUT + 99, -9999)}, {("out_of_range", "air")}),
        ({"air": (slice(CUT + 70, None), 0.3)}, {("frozen", "air")}),
        ({"y": (slice(CUT, None), np.nan)}, {("lab_overdue", None)}),
    ],
)
def test_quality(model, change, expected):
    found = ask(model, edited(FRAME, **change), [CUT + 99])
    assert (codes(found), found.quality[0]) == (expected, UNCERTAIN if expected else GOOD)
    assert abs(found.value[0] - 10) < 8


def test_a_failed_input_widens_the_interval_by_what_it_mattered(model):
    rows, whole = slice(CUT + 20, CUT + 60), ask(model, FRAME, slice(CUT + 20, CUT + 60))
    for name, least, most in (("flow", 5, 40), ("idle", 0.9, 1.2)):
        found = ask(model, edited(FRAME, **{name: (LATER, np.nan)}), rows)
        assert least < np.mean(found.upper - found.lower) / np.mean(whole.upper - whole.lower) < most
        assert np.mean((found.lower <= TRUTH[rows]) & (TRUTH[rows] <= found.upper)) > 0.8


def test_an_unreadable_input_widens_the_interval_before_its_next_sample_is_due(model):
    row = InMemory(FRAME).rows(INPUTS).take([CUT])
    row = replace(row, times=row.times + STEP // 2)
    served = LiveSensor(model, InMemory(FRAME))
    sound, failed = served.predict(row), served.predict(edited(row, air=(0, np.inf)))
    # The newest sample of air has a weight of 0.22, and is uncertain by 0.7 after one step.
    added = np.sqrt((failed.upper - failed.lower) ** 2 - (sound.upper - sound.lower) ** 2) / 3.29
    assert (added[0], codes(failed)) == (pytest.approx(0.22 * 0.7, rel=0.25), {("not_a_number", "air")})


def test_intervals_widen_while_the_lab_is_silent():
    frame, truth = plant(9000, drift=1.5)
    silent, later = edited(frame, y=(LATER, np.nan)), slice(CUT + 600, None)
    found = ask(sensor(frame, "auto").model, silent, later)
    assert np.mean((found.lower <= truth[later]) & (truth[later] <= found.upper)) > 0.75


def test_with_neither_inputs_nor_a_recent_result_the_answer_is_bad(model):
    empty = Frame({name: np.array([np.nan]) for name in INPUTS}, FRAME.times[-1:] + 30 * DAY)
    found = LiveSensor(model, InMemory(FRAME)).predict(empty)
    assert found.quality[0] == BAD
    assert np.isnan(found.value[0])


def test_rows_of_one_time_are_alternatives_and_their_order_does_not_matter(model):
    rows = InMemory(FRAME).rows(INPUTS).take([CUT + 5, CUT + 1, CUT + 5])
    rows.columns["air"][2] += 1
    served = LiveSensor(model, InMemory(FRAME))
    values = served.predict(rows).value
    np.testing.assert_allclose(values, [served.predict(rows.take([i])).value[0] for i in range(3)])
    assert values[0] - values[2] == pytest.approx(1 - np.exp(-1 / 4), abs=0.05)


def test_a_horizon_predicts_from_what_is_known_at_its_origin():
    tuned = sensor(FRAME, horizon_seconds=5 * 600)
    found = ask(tuned.model, FRAME, slice(CUT, -5))
    assert (found.times - found.origins == 5 * STEP).all()
    assert tuned.report.sensor.dynamics["flow"].dead_time_seconds == 2 * 600
    assert 0.3 < rmse(found.value, TRUTH[CUT + 5 :]) < 0.7


@pytest.mark.parametrize("composite", [True, False])
def test_results_at_midnight_are_the_mean_of_their_day_unless_the_data_says_otherwise(composite):
    frame, truth = plant(144 * 120)
    daily = truth.reshape(-1, 144).mean(axis=1) if composite else truth[::144]
    frame = edited(edited(frame, y=(slice(None), np.nan)), y=(slice(None, None, 144), daily))
    tuned = sensor(InMemory(frame), label_delay_seconds=None)
    report, found = tuned.report, ask(tuned.model, frame, [144 * 100])
    day = 100 - composite
    assert (found.times[0], found.value[0]) == (frame.times[144 * day], pytest.approx(daily[day], abs=0.1))
    assert report.sensor.sample_window_seconds == 86_400 * composite
    assert report.sensor.label_delay_seconds == 86_400
    assert report.scores.r2 > 0.97


def test_inputs_at_other_and_irregular_rates_are_aligned():
    rng = np.random.default_rng(3)
    times = np.sort(np.concatenate([FRAME.times, FRAME.times + rng.integers(1, 30, len(FRAME)) * SECOND]))
    columns = {name: np.full(len(times), np.nan) for name in FRAME.columns}
    for name, values in FRAME.columns.items():
        columns[name][int(name in ("air", "y")) :: 2] = values
    columns["idle"][rng.random(len(times)) < 0.8] = np.nan
    frame = Frame(columns, times)
    tuned = sensor(InMemory(frame))
    assert tuned.report.scores.rmse < 0.2
    assert np.mean(ask(tuned.model, frame, slice(6000, None)).quality == GOOD) > 0.9


def test_an_input_from_the_lab_is_not_used_before_it_is_known():
    frame = replace(FRAME, columns=FRAME.columns | {"twin": TRUTH})
    job = {"features": ["twin"]}
    assert sensor(frame, job=job).report.scores.rmse < 0.15
    assert sensor(frame, job=job, input_delays={"twin": 30 * 600}).report.scores.rmse > 1


def test_a_text_input_works_as_a_category():
    mode = np.where(np.arange(len(FRAME)) // 50 % 3 == 0, "wet", "dry").astype(object)
    frame = replace(FRAME, columns=FRAME.columns | {"mode": mode, "y": FRAME.columns["y"] + 2 * (mode == "wet")})
    found = ask(sensor(frame, job={"features": [*INPUTS, "mode"]}).model, frame, LATER)
    assert rmse(found.value, (TRUTH + 2 * (mode == "wet"))[LATER]) < 0.1


def test_a_preset_runs_without_lags_or_adaptation():
    report = sensor(FRAME, None, {"preset": "ngo-grnn", "search": QUICK}).report
    assert report.sensor.adaptation == {"none": 1}
    assert all(response.dead_time_seconds == 0 for response in report.sensor.dynamics.values())


def test_a_version_that_loses_to_the_last_result_says_so():
    walk = np.cumsum(np.random.default_rng(1).normal(size=len(FRAME)))
    frame = edited(FRAME, y=(slice(None, None, EVERY), walk[::EVERY]))
    tuned = sensor(frame, adaptation="none")
    assert "does not beat the hold_last baseline" in " ".join(tuned.report.notes)
    assert ("below_baseline", None) in codes(ask(tuned.model, frame, [CUT]))


def test_history_comes_from_the_replay_and_health_from_what_came_since(tuned):
    served = LiveSensor(tuned.model, InMemory(FRAME))
    track = served.track(end=int(FRAME.times[CUT]))
    assert np.isnan(track.value[:160]).all()
    assert rmse(track.value[160:], track.measured[160:]) == pytest.approx(tuned.report.scores.rmse)
    healthy = served.health(int(FRAME.times[-1]))
    assert (healthy.running.rows, healthy.drifted) == (50, False)
    moved = edited(FRAME, idle=(LATER, FRAME.columns["idle"][LATER] + 5))
    health = LiveSensor(tuned.model, InMemory(moved)).health(int(FRAME.times[-1]))
    assert (health.input_drift["idle"], health.drifted) == (pytest.approx(5, abs=1), True)


def test_explanations_give_each_input_its_true_effect(model):
    served, rows = LiveSensor(model, InMemory(FRAME)), InMemory(FRAME).rows(INPUTS).take([row := CUT + 80])
    (why,) = served.explain(rows, served.predict(rows).value.tolist())
    assert why["base"] + sum(why["contributions"].values()) == pytest.approx(served.predict(rows).value[0])
    flow, air = 0.3 * (FRAME.columns["flow"][row - 7] - 50), -slow(FRAME.columns["air"], 4)[row]
    assert why["contributions"] == pytest.approx({"flow": flow, "air": air, "idle": 0, "setpoint": 0}, abs=0.35)
    assert min(abs(flow), abs(air)) > 0.5
    assert abs(why["similar"][0]["row"]["y"] - TRUTH[row]) < 1


def test_a_new_version_meets_the_live_one_on_results_that_neither_search_saw(model):
    weak = sensor(FRAME, job={"features": ["idle"]}).model
    assert sensor(InMemory(FRAME), job={"live": weak}).verdict.better
    assert not sensor(InMemory(FRAME), job={"live": model, "features": ["air"]}).verdict.better


@pytest.mark.parametrize("results", [8, 12, 30])
@pytest.mark.parametrize("method", ["auto", "grnn"])
def test_few_results_are_enough(method, results):
    frame = FRAME.take(slice(results * EVERY))
    rows = slice(results * EVERY, 1200)
    found = ask(sensor(InMemory(frame), method, label_delay_seconds=600).model, FRAME, rows)
    assert rmse(found.value, TRUTH[rows]) < 1.1 * TRUTH[rows].std()
    assert np.mean((found.lower <= TRUTH[rows]) & (TRUTH[rows] <= found.upper)) > 0.75


@pytest.mark.parametrize(
    ("frame", "task", "code"),
    [
        (Frame(FRAME.columns), {}, "no_time_column"),
        (FRAME, {"label_delay_seconds": 1e7}, "too_few_rows"),
        (FRAME, {"input_delays": {"other": 5}}, "unknown_column"),
    ],
)
def test_refusals_at_submission(frame, task, code):
    with pytest.raises(Invalid) as refusal:
        tasks.check(Recipe(target="y", task={"kind": "sensor"} | task), InMemory(frame))
    assert refusal.value.code == code


def test_default_features_leave_out_totalisers_and_the_labs_other_results():
    extra = {"meter": np.cumsum(FRAME.columns["flow"]), "phosphorus": FRAME.columns["y"] / 10}
    recipe = tasks.check(Recipe(target="y"), InMemory(replace(FRAME, columns=FRAME.columns | extra)))
    assert (recipe.task.kind, recipe.features) == ("sensor", INPUTS)
