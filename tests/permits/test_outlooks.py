"""Outlooks on a daily plant, as things go wrong."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from app.core.data.dataset import InMemory, Running
from app.core.data.frame import BAD, DAY, GOOD, UNCERTAIN, Frame
from app.core.permits.flows import Flows
from app.core.permits.outlook import LivePermit
from app.core.permits.permit import Permit
from app.core.permits.sources import source_of
from app.core.tasks.sensor.live import LiveSensor
from tests.core.cases import tune
from tests.core.plants import edited

# The last row is of 20 June 2025, and the lab is three days behind.
TIMES = (np.datetime64("2025-06-20") - np.arange(800)[::-1]).astype("datetime64[us]").astype(np.int64)
NOW, JUNE = int(TIMES[-1]) + DAY // 2, slice(-20, -3)
_RNG = np.random.default_rng(0)
LOAD = lfilter([0.6], [1, -0.8], _RNG.normal(size=800))
Y = np.append(8 + LOAD[:-3] + 0.2 * _RNG.normal(size=797), [np.nan] * 3)
FLOW = 1000 + 100 * _RNG.normal(size=800)
FRAME = Frame({"load": LOAD, "flow": FLOW, "y": Y}, TIMES)


@pytest.fixture(scope="module")
def ask():
    task = {"kind": "sensor", "label_delay_seconds": 3 * 86_400}
    model = tune(FRAME.take(slice(700)), method="linear", features=["load"], task=task).model

    def outlook(frame=FRAME, now=NOW, at=None, confirmed=(), rules=None, results=None, **fields):
        permit = Permit(**{"statistic": "mean", "period": "month", "limit": 9} | fields)
        live = LiveSensor(model, dataset := InMemory(frame, **rules or {}), confirmed)
        own = LivePermit(permit, source_of(live, confirmed), "UTC")
        ledger = own.ledger(InMemory(results) if results else dataset, now, live.current(now), at)
        return own.outlook(ledger, ledger.window(at or ledger.moment, permit.ahead))

    return outlook


def codes(findings):
    return {each["code"] for each in findings}


def test_the_estimates_for_samples_at_the_lab_move_the_outlook(ask):
    calm, rising = ask(), ask(edited(FRAME, load=(slice(-3, None), LOAD[-3:] + np.array([0.5, 1, 1.5]))))
    assert (calm.results, calm.pending, calm.remaining, calm.quality) == (17, 3, 10, GOOD)
    assert rising.so_far == calm.so_far
    assert 3 / 30 < rising.value - calm.value < (3 + 10 * 1.5) / 30


def test_a_maximum_is_broken_at_once_and_a_mean_only_at_the_end(ask):
    highest = ask(statistic="max", limit=Y[JUNE].max() - 0.01)
    assert (highest.state, highest.exceedance) == ("broken", 1)
    assert highest.lower >= highest.so_far
    assert ask(limit=1).state == "open"
    assert 0.99 < ask(limit=1).exceedance < 1
    assert ask(limit=1).remaining_limit < 0


def test_n_of_m_samples(ask):
    limit = float(np.sort(Y[-12:-3])[-3])
    found = ask(statistic="count", allowed=3, period="sample", rolling=12, limit=limit)
    assert (found.results, found.pending, found.so_far, found.remaining_limit) == (9, 3, 2, 1)
    assert found.window == (TIMES[-12], TIMES[-1] + 1)
    assert ask(statistic="count", allowed=1, period="sample", rolling=12, limit=limit).state == "broken"


def test_a_schedule_of_three_days_a_week_has_fewer_samples_to_come(ask):
    found = ask(edited(FRAME, y=(~np.isin(TIMES // DAY % 7, (4, 6, 1)), np.nan)))
    assert (found.results, found.pending, found.remaining, found.quality) == (7, 2, 4, GOOD)
    assert not found.notes


def test_a_wild_result_counts_and_casts_doubt_until_it_is_confirmed(ask):
    typo = edited(FRAME, y=(-10, 84.0))
    found = ask(typo)
    assert found.so_far == pytest.approx(typo.columns["y"][JUNE].mean())
    assert "lab_disagrees" in codes(found.reasons)
    assert "lab_disagrees" not in codes(ask(typo, confirmed=(TIMES[-10],)).reasons)
    assert ask(typo, statistic="percentile", percentile=50, period="quarter").quality == GOOD


def test_an_error_code_is_left_out_and_a_result_outside_its_range_casts_doubt(ask):
    found = ask(edited(FRAME, y=(-10, -9999)))
    assert (found.results, found.quality, codes(found.remarks)) == (16, GOOD, {"out_of_range"})
    ranged = ask(edited(FRAME, y=(-10, 25)), rules={"ranges": {"y": (0, 20)}})
    assert codes(ranged.reasons) == {"out_of_range"}


def test_times_that_are_left_out_of_training_still_count(ask):
    assert ask(rules={"left_out": [(TIMES[-15], TIMES[-8])]}).so_far == pytest.approx(Y[JUNE].mean())


def test_a_plant_that_is_off_has_no_samples_and_no_load(ask):
    rules, may = {"running": Running("flow", 10)}, slice(-51, -20)
    stopped = edited(FRAME, flow=(slice(-40, -30), 0), y=(slice(-40, -31), np.nan))
    found = ask(stopped, at=TIMES[-25], rules=rules, statistic="total", flow="flow", limit=1e9)
    assert found.value == pytest.approx(np.nansum((stopped.columns["y"] * stopped.columns["flow"])[may]))
    assert (found.results, found.state, found.quality, codes(found.remarks)) == (21, "met", GOOD, {"plant_off"})
    off_now = ask(edited(FRAME, flow=(slice(-2, None), 0)), rules=rules)
    assert (off_now.pending, codes(off_now.reasons)) == (1, {"plant_off"})


def test_a_load_without_its_flow(ask):
    assert codes(ask(edited(FRAME, flow=(-10, -9999)), flow="flow").remarks) == {"missing"}
    assert ask(edited(FRAME, flow=(slice(-15, None), np.nan)), flow="flow").quality == UNCERTAIN
    assert ask(edited(FRAME, flow=(slice(None), np.nan)), flow="flow").quality == BAD
    assert [(each["code"], each["column"]) for each in ask(flow="gone").reasons] == [("missing", "gone")]


def test_a_geometric_mean_of_small_results_stays_small(ask):
    small = Frame({"y": np.maximum(Y - 6.5, 0.05)}, TIMES)
    assert ask(results=small, statistic="geometric_mean", period="day", factor=0.001, rolling=2, ahead=1).upper < 0.02


def test_flows_are_kept_until_they_change():
    class Revised(InMemory):
        def changed_since(self, revision):
            return {"flow": (TIMES[-5], TIMES[-5])}

    flows, doubled = Flows("flow"), edited(FRAME, flow=(slice(None), 2 * FLOW))
    assert flows.means(InMemory(FRAME), TIMES[:-1], TIMES[1:]).tolist() == FLOW[:-1].tolist()
    found = flows.means(Revised(doubled, revision=1), TIMES[1:], TIMES[1:] + DAY)
    assert found.tolist() == [*FLOW[1:-5], *2 * FLOW[-5:]]


def test_a_seasonal_limit_counts_only_its_months(ask):
    winter, summer = ask(months=[12, 1, 2], limit=1), ask(months=[5, 6], period="year")
    assert (winter.exceedance, winter.quality, winter.results) == (0, GOOD, 0)
    assert (summer.results, summer.remaining) == (31 + 17, 10)


def test_stopped_data_gives_its_last_period_as_stale(ask):
    found = ask(now=NOW + 100 * DAY)
    assert found.window == ask().window
    assert "stale" in codes(found.reasons)
    assert "lab_overdue" in codes(ask(edited(FRAME, y=(slice(-15, None), np.nan))).reasons)


def test_a_short_past_and_a_new_level_are_doubted(ask):
    assert "few_results" in codes(ask(FRAME.take(slice(-100, None)), period="year").reasons)
    assert ask(FRAME.take(slice(-5, None))).quality == BAD
    assert "relearning" in codes(ask(edited(FRAME, y=(slice(-9, None), Y[-9:] + 8))).reasons)


def test_a_failed_input_casts_doubt_only_where_the_estimates_matter(ask):
    failed = edited(FRAME, load=(-1, np.nan))
    failed = replace(failed, quality={"load": np.where(TIMES[-1] == TIMES, BAD, GOOD)})
    assert ask(failed, period="day").quality == UNCERTAIN
    assert ask(failed, period="year").quality == GOOD


@pytest.mark.parametrize(("statistic", "reference"), [("mean", np.mean), ("max", np.max), ("sum", np.sum)])
def test_a_result_every_minute_is_simulated_in_runs(ask, statistic, reference):
    times = np.arange(TIMES[-80], TIMES[-1] + 11 * DAY, DAY // 1440)
    y = 8 + 0.3 * np.random.default_rng(0).normal(size=len(times))
    found = ask(results=Frame({"y": y}, times).take(times < TIMES[-18]), now=TIMES[-18], statistic=statistic)
    assert found.results + found.pending + found.remaining == 30 * 1440
    final = reference(y[times >= TIMES[-20]])
    assert found.lower - 0.001 * final < final < found.upper + 0.001 * final
    assert found.upper - found.lower < (0.1 if statistic == "max" else 0.005) * final
