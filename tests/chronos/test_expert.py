"""The pretrained forecaster in the blend, on the real weights."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from app.core import tasks
from app.core.chronos import weights
from app.core.chronos.network import Chronos
from app.core.data.dataset import InMemory
from app.core.data.frame import DAY
from app.core.serialization.codec import dump, load
from app.core.tasks.forecast import pretrained
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.forecast.pretrained import PretrainedRecord
from app.core.uncertainty.predictions import GOOD
from tests.core.cases import rmse
from tests.core.series import Edited, ahead, at, codes, members, noisy, rate, rolling, traffic, tune, visits

KNOWN = 9 * 24


@cache
def tuned():
    return tune(visits().take(slice(KNOWN)), 12)


def test_it_is_one_more_expert_and_the_blend_keeps_its_coverage(network):
    experts, inside = tuned().report.forecast.experts, []
    assert 0.2 < experts["chronos-2"] < 0.9
    assert sum(experts.values()) == pytest.approx(1)
    for live, now, future in rolling(tuned().model, visits(), range(KNOWN, KNOWN + 110, 5)):
        answer, y = live.forecast(now), future.columns["y"]
        inside.append((answer.lower <= y) & (y <= answer.upper))
    assert 0.8 < np.mean(inside) < 0.99
    restarted = LiveForecast(load(dump(tuned().model)), InMemory(visits())).forecast(now)
    assert restarted.value == pytest.approx(answer.value, rel=1e-4)


def test_it_runs_once_a_period_however_often_it_is_asked(network, monkeypatch):
    model, frame, runs, run = tuned().model, visits(gain=1.1).take(slice(KNOWN + 2)), [], Chronos.quantiles
    live = LiveForecast(model, InMemory(frame.take(slice(-1))))
    live.forecast(now := int(frame.times[-1]))
    monkeypatch.setattr(Chronos, "quantiles", lambda *given: runs.append(1) or run(*given))
    for revision in (1, 2):  # The second write changes nothing.
        live.sync(Edited(frame, revision=revision, since=now))
        live.forecast(now, 3, 0.8), live.peak(now), live.total("sum", now), live.health(now)
    assert len(runs) == 1


def test_a_version_whose_weights_are_gone_answers_from_its_other_experts(network, weights_folder, tmp_path):
    model, frame = tuned().model, visits().take(slice(KNOWN))
    whole, live = ahead(model, frame), LiveForecast(model, InMemory(frame))
    weights.file_in(tmp_path).write_bytes(b"half a download")
    weights.use_folder(tmp_path)
    answer = live.forecast(now := int(frame.times[-1]))
    assert (set(answer.quality), codes(answer.remarks(0)), whole.remarks(0)) == ({GOOD}, {"no_weights"}, [])
    assert answer.upper.tolist() == ahead(replace(model, pretrained=None), frame).upper.tolist() != whole.upper.tolist()
    weights.use_folder(weights_folder)
    assert live.forecast(now).upper.tolist() == whole.upper.tolist()


@pytest.mark.parametrize("job", [{"task": {"pretrained": False}}, {"preset": "gpr-users", "method": None}])
def test_it_can_be_declined_and_the_preset_stays_alone(network, job):
    found = tune(visits(6), 2, **job)
    assert found.model.pretrained is None
    assert not any("pretrained" in note for note in found.report.notes)


def test_a_known_input_is_its_covariate(network):
    frame, offer = noisy(traffic, 220, DAY), np.random.default_rng(1).integers(0, 2, 220) * 1.0
    frame = replace(frame, columns={"y": frame.columns["y"] + 50 * offer, "offer": offer})
    ensemble = tune(frame.take(slice(210)), 10, {"pretrained": False}, features=["offer"]).model.ensemble
    first = ensemble.series.grid.index_of(int(frame.times[0]))
    window, expert = ensemble.series.read(InMemory(frame), first, first + 220), pretrained.PretrainedExpert
    found = expert.planned(ensemble, 50, 150, 1).predict(network, ensemble, window, np.array([first + 209]))
    # With no knowledge of the offers, the error would be at least their standard deviation.
    assert rmse(pretrained.centre_of(found[0]), frame.columns["y"][210:]) < 0.5 * np.std(50 * offer[210:])


def test_it_does_not_undo_a_holiday_that_it_cannot_know_of(network):
    known = visits(10, at("2024-05-17"))
    answer = ahead(tune(known, 12, {"holidays": "US"}).model, known)
    assert answer.value[8] < 0.25 * rate(answer.times)[8]


def record(own, theirs):
    """Of 40 origins with 4 steps, where the truth is 0 and the two err by these sizes, and by a shared part."""
    shared, *errors = np.random.default_rng(0).normal(size=(3, 40, 4))
    values = np.stack([shared + own * errors[0], shared + theirs * errors[1]], axis=-1)
    return PretrainedRecord(np.arange(40), values[..., None] + [0, -1, 1], np.zeros((40, 4)))


def test_its_weight_follows_its_record_and_it_is_dropped_where_it_earns_nothing():
    better, equal, worse = record(2, 0.1), record(1, 1), record(0.1, 2)
    assert pretrained.weight_by(worse) < pretrained.PRIOR_WEIGHT - 0.2 < pretrained.weight_by(equal)
    assert pretrained.weight_by(equal) < pretrained.PRIOR_WEIGHT + 0.1 < pretrained.weight_by(better)
    assert [pretrained.earns_nothing(own) for own in (better, equal, worse)] == [False, False, True]
    assert pretrained.widening_by(equal, 0.5) > 1.4


def test_our_own_experts_have_less_say_while_the_series_goes_otherwise_than_of_late():
    def said(width, gap):
        return np.array([[[gap, gap - width, gap + width], [0.0, -1, 1]]])

    calm = PretrainedRecord(np.arange(9), np.array([said(1, 1)] * 9), np.zeros((9, 1)))
    unrest = [pretrained.unrest_by(calm, said(*now)) for now in ((0.5, 1), (1, -2), (3, 1), (1, -8))]
    assert unrest == pytest.approx([1, 1, 3, 4])


def test_a_fleet_runs_it_in_batches_for_the_members_that_leave_something_to_explain(network, monkeypatch):
    plain, rng = visits(16), np.random.default_rng(5)
    columns = {name: rng.poisson(rate(plain.times) / 9) * 1.0 for name in "abcd"}
    frame = replace(plain, columns=columns | {"exact": 100 + 40 * np.sin(2 * np.pi * (plain.times % DAY) / DAY)})
    versions = members(frame.take(slice(-1)), {"pretrained": "used"})
    assert [bool(version.model.pretrained) for version in versions] == [True] * 4 + [False]
    assert "next to nothing to explain" in " ".join(versions[-1].report.notes)

    batches, run = [], Chronos.quantiles
    monkeypatch.setattr(Chronos, "quantiles", lambda own, *given: batches.append(len(given[0])) or run(own, *given))
    pretrained._remembered.clear()
    models = [load(dump(version.model)) for version in versions]
    for model in models:
        ahead(model, frame.take(slice(-1)))
    assert batches == []
    live, now = [LiveForecast(model, InMemory(frame)) for model in models], int(frame.times[-1])
    tasks.FORECAST.fleet.prepare(live, now)
    prepared = list(batches)
    for each in live:
        each.forecast(now)
    assert sum(batches) == sum(prepared) == 4


def test_a_fleet_uses_it_only_where_it_helps_on_a_sample(network, monkeypatch):
    frame = visits(16)
    for told, used in ((lambda truth: truth, True), (lambda truth: truth + 30, False)):

        def predict(expert, _, ensemble, window, origins, told=told):
            return told(np.nan_to_num(window.at(origins[:, None] + ensemble.every_step)))[..., None].repeat(21, axis=2)

        monkeypatch.setattr(pretrained.PretrainedExpert, "predict", predict)
        assert bool(members(frame)[0].model.pretrained) == used
