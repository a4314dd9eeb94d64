import numpy as np
import pytest
from scipy.special import ndtr

from app.core import tasks
from app.core.data.dataset import InMemory
from app.core.data.frame import SECOND, Frame
from app.core.serialization import codec
from app.core.spec.recipe import Recipe
from app.core.tuning.trial_log import TrialLog
from app.core.uncertainty.conformal import ConformalQuantiles
from app.core.uncertainty.predictions import BAD, GOOD, UNCERTAIN
from app.errors import Invalid
from tests.core.cases import QUICK, Memory, causes, predict, rmse, smooth, tune


def changed(frame, times=None, **columns):
    return Frame(frame.columns | columns, times)


@pytest.fixture(scope="module")
def model():
    return tune(smooth(400), method="gpr").model


@pytest.mark.parametrize("method", ["auto", "gpr", "svr", "grnn"])
def test_the_test_rows_reach_neither_tuning_nor_calibration(method):
    frame, times = smooth(200), np.arange(200) * SECOND
    spoiled = {name: np.append(column[:160], 3 * column[160:] + 50) for name, column in frame.columns.items()}
    clean, other = (tune(Frame(columns, times), method=method, search=QUICK) for columns in (frame.columns, spoiled))
    assert clean.report.parameters == other.report.parameters
    np.testing.assert_array_equal(clean.model.quantiles.quantiles, other.model.quantiles.quantiles)
    assert other.report.scores.rows == 40
    assert other.report.scores.rmse > 20 * clean.report.scores.rmse


def test_the_split_does_not_depend_on_the_order_of_rows_or_on_the_features():
    frame = smooth(200)
    reports = [
        tune(frame, method="linear"),
        tune(frame.take(np.arange(200)[::-1]), method="linear", features=["a"]),
    ]
    first, second = (tuned.report.baselines["mean"].rmse for tuned in reports)
    assert first == pytest.approx(second)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.98])
def test_intervals_cover_where_noise_is_low_and_where_it_is_high(level):
    def noisy(rows, seed):
        frame = smooth(rows, seed, noise=0)
        sizes = np.where(frame.columns["a"] > 0, 1.0, 0.2)
        return changed(frame, y=frame.columns["y"] + sizes * np.random.default_rng(seed + 9).normal(size=rows))

    new = noisy(4000, 1)
    found = predict(tune(noisy(1500, 0), method="gpr").model, new, level=level)
    inside, loud = (found.lower <= new.columns["y"]) & (new.columns["y"] <= found.upper), new.columns["a"] > 0
    assert inside.mean() == pytest.approx(level, abs=0.035)
    assert inside[loud].mean() == pytest.approx(level, abs=0.08)
    assert (found.upper - found.lower)[loud].mean() > 2.5 * (found.upper - found.lower)[~loud].mean()


@pytest.mark.parametrize("size", [6, 20, 500])
def test_few_errors_do_not_make_a_narrow_interval(size):
    rng = np.random.default_rng(0)
    bounds = np.array([ConformalQuantiles.of(rng.normal(size=size)).bounds(0.9) for _ in range(400)])
    assert 0.89 < np.mean(ndtr(bounds[:, 1]) - ndtr(bounds[:, 0])) < 0.95


def test_exceedance_agrees_with_the_bounds(model):
    raw = np.array([[0.5, 100, 0]])
    found = model.predict(raw)
    chances = [model.predict(raw, limit=limit).exceedance[0] for limit in (-1e9, found.lower[0], found.upper[0], 1e9)]
    assert chances == pytest.approx([1, 0.95, 0.05, 0], abs=1e-6)
    assert np.isnan(found.exceedance[0])


@pytest.mark.parametrize(
    ("row", "quality", "reasons"),
    [
        ([0.5, 100, 0], GOOD, []),
        ([0.5, 122, 0], GOOD, []),
        ([np.nan, 100, 0], UNCERTAIN, [{"code": "missing", "column": "a"}]),
        ([0.5, np.inf, 0], UNCERTAIN, [{"code": "not_a_number", "column": "b"}]),
        ([0.5, 160, 0], UNCERTAIN, [{"code": "out_of_range", "column": "b"}]),
        ([0.5, -1e300, 0], UNCERTAIN, [{"code": "out_of_range", "column": "b"}]),
        ([0.5, 100, -1e300], GOOD, []),
        ([np.nan, np.nan, 0], BAD, [{"code": "missing", "column": "a"}, {"code": "missing", "column": "b"}]),
    ],
)
def test_quality_and_reasons(model, row, quality, reasons):
    found = model.predict(np.array([row], float), limit=10.0)
    assert (found.quality[0], causes(found.reasons(0))) == (quality, reasons)
    assert np.isnan([found.value, found.lower, found.upper, found.exceedance]).ravel().tolist() == [quality == BAD] * 4


def test_a_failed_input_widens_the_interval_by_what_it_mattered(model):
    new = smooth(1000, seed=1)
    whole = predict(model, new)
    for name, least, most in (("a", 5, 30), ("c", 0.8, 1.25)):
        found = predict(model, changed(new, **{name: np.full(1000, np.nan)}))
        assert least < np.mean(found.upper - found.lower) / np.mean(whole.upper - whole.lower) < most
        assert np.mean((found.lower <= new.columns["y"]) & (new.columns["y"] <= found.upper)) > 0.85


def test_an_unseen_combination_of_usual_values_is_novel():
    frame = smooth(300)
    a = frame.columns["a"]
    model = tune(Frame({"a": a, "b": a + 0.05 * frame.columns["c"], "y": a + 0.1 * np.sin(99 * a)}), method="gpr").model
    found = model.predict(np.array([[1.5, 1.5], [1.5, -1.5]]))
    assert [causes(found.reasons(0)), causes(found.reasons(1))] == [[], [{"code": "novel"}]]
    assert found.upper[1] - found.lower[1] > 5 * (found.upper[0] - found.lower[0])


def test_a_model_of_noise_says_so():
    tuned = tune(changed(smooth(300), y=np.random.default_rng(5).normal(size=300)), method="linear")
    assert not tuned.report.beats_baselines
    assert causes(predict(tuned.model, smooth(1)).reasons(0)) == [{"code": "below_baseline"}]


def test_default_features_leave_out_ids_constants_and_idle_text():
    frame, rng = smooth(200), np.random.default_rng(1)
    line, shift = (np.array(labels, object)[rng.integers(2, size=200)] for labels in (["north", "south"], ["x", "y"]))
    frame = changed(
        frame,
        n=np.arange(200.0),
        sample_id=rng.permutation(5000)[:200].astype(float),
        setpoint=np.ones(200),
        line=line,
        shift=shift,
        remark=np.array([f"row {i}" for i in range(200)], object),
        y=frame.columns["y"] + 3 * (line == "south"),
    )
    model = tune(frame, method="gpr").model
    assert model.features == ["a", "b", "c", "line"]
    found = model.predict(np.array([[0, 100, 0, 0], [0, 100, 0, 1], [0, 100, 0, -1]], float))
    assert found.value[:2] == pytest.approx([10, 13], abs=0.2)
    assert causes(found.reasons(2)) == [{"code": "novel", "column": "line"}]
    assert found.lower[2] < 10 < 13 < found.upper[2]


def test_pasted_copies_do_not_narrow_the_intervals():
    frame = smooth(100)
    once, thrice = (tune(frame.take(np.tile(np.arange(100), copies)), method="grnn") for copies in (1, 3))
    assert thrice.report.scores == once.report.scores
    assert "200 rows are copies" in thrice.report.notes[0]


@pytest.mark.parametrize(
    ("columns", "job", "code"),
    [
        ({}, {"target": "Y"}, "unknown_column"),
        ({}, {"features": ["a", "d"]}, "unknown_column"),
        ({}, {"features": ["a", "y"]}, "target_as_feature"),
        ({}, {"features": []}, "no_features"),
        ({"y": np.ones(50)}, {}, "constant_target"),
        ({"y": np.array(["high"] * 50, object)}, {}, "text_target"),
        ({"y": np.append(np.arange(7.0), np.full(43, np.nan))}, {}, "too_few_rows"),
        ({"a": np.full(50, np.nan)}, {"features": ["a"]}, "empty_feature"),
        ({"a": np.array(list(map(str, range(50))), object)}, {"features": ["a"]}, "too_many_labels"),
        ({}, {"method": "svr", "optimizer": "lbfgs"}, "optimizer_does_not_fit"),
        ({}, {"method": "gpr", "options": {"kernel": "cubic"}}, "bad_option"),
        ({}, {"method": "svr", "parameters": {"gamma": 1}}, "bad_parameter"),
        ({}, {"compare": [{"preset": "ngo-grnn", "optimizer": "lbfgs"}]}, "optimizer_does_not_fit"),
    ],
)
def test_refusals_at_submission(columns, job, code):
    with pytest.raises(Invalid) as refusal:
        tasks.check(Recipe(**{"target": "y"} | job), InMemory(changed(smooth(50), **columns)))
    assert refusal.value.code == code


def test_other_fields_override_a_preset():
    job = Recipe(target="y", preset="gnfa-svr", optimizer="lfa", search={"iterations": 5}, inputs={"reduce": "pca"})
    recipe = tasks.check(job, InMemory(smooth(50)))
    assert (recipe.method, recipe.optimizer) == ("svr", "lfa")
    assert recipe.search.model_dump() == {"population": 40, "iterations": 5}
    assert (recipe.inputs.scaling, recipe.inputs.reduce) == ("min_max", "pca")


@pytest.mark.parametrize(
    ("reduce", "kept"),
    [("pca", [["PC1", "PC2"]]), ("pca_columns", [["a", "c"], ["b", "c"]]), ("correlation", [["a", "b"]])],
)
def test_input_screening(reduce, kept):
    a, c, noise = np.random.default_rng(2).normal(size=(3, 300))
    frame = Frame({"a": a, "b": a + 0.01 * noise, "c": c, "y": a})
    assert tune(frame, method="linear", inputs={"reduce": reduce}).model.ensemble.members[0].inputs.names in kept


def test_the_metric_is_what_tuning_minimises():
    frame = smooth(300)
    frame = changed(frame, y=frame.columns["y"] + 20 * (np.arange(300) % 15 == 0))
    by_metric = {metric: tune(frame, method="svr", metric=metric).report for metric in ("rmse", "mae", "mbe")}
    assert by_metric["mae"].leaderboard[0].loss < 0.5 * by_metric["rmse"].leaderboard[0].loss
    assert len({report.parameters["C"] for report in by_metric.values()}) == 3


@pytest.mark.parametrize("method", ["auto", "svr"])
def test_a_spent_budget_ends_the_job_with_the_best_so_far(method):
    class Spent(Memory):
        def seconds_left(self):
            return 0 if self.written >= 2 else 100

    trial_log = Spent()
    tuned = tune(smooth(100), trial_log, method=method, search={"population": 10, "iterations": 1000})
    assert trial_log.evaluations < 100
    assert "budget of 300 s ran out" in tuned.report.notes[0]


def test_progress_only_rises():
    class Watch(TrialLog):
        seen = []  # noqa: RUF012

        def report(self, progress, stage):
            self.seen.append(progress)

    tune(smooth(100), Watch(), search=QUICK, repeats=2)
    assert np.diff(Watch.seen).min() > -0.01
    assert 0.9 < Watch.seen[-1] <= 1


def test_a_comparison_reports_every_design_over_the_seeds_and_serves_the_first():
    frame, job = smooth(150), {"preset": "ngo-grnn", "search": QUICK, "options": {"least_gain": 0}}
    untuned = {"preset": "ngo-grnn", "options": {"weights": False}, "parameters": {"sigma": 1}}
    report = tune(frame, **job, repeats=3, compare=[job | {"optimizer": "pso"}, untuned]).report
    ngo, pso, plain = report.comparison
    assert report.scores == ngo.runs[0].scores
    assert pso.runs[2].scores == tune(frame, **job, optimizer="pso", seed=2).report.scores
    assert ngo.best < ngo.mean < ngo.worst < plain.best == plain.worst
    assert np.diff(ngo.runs[0].curves[0].losses).max() < 0


def test_auto_keeps_a_linear_model_where_nothing_beats_it():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 600))
    board = tune(Frame({"a": a, "b": b, "y": 2 * a - b + 0.3 * noise})).report.leaderboard
    assert {entrant.name: entrant.weight for entrant in board if entrant.weight} == {"linear": 1}
    assert {entrant.method for entrant in board} == {"linear", "gpr", "svr", "rbf", "grnn", "cbr", "boost"}


def test_a_new_version_meets_the_live_one_on_rows_that_neither_search_saw():
    frame = smooth(300)
    weak, strong = tune(frame, method="linear").model, tune(frame, method="gpr").model
    assert tune(frame, live=weak, method="gpr").verdict.better
    assert not tune(frame, live=strong, method="linear").verdict.better
    assert "On 60 test rows" in tune(frame, live=weak, method="gpr", test_fraction=0.5).verdict.reason
    few = tune(frame, live=tune(frame, method="linear", test_fraction=0.01).model, method="gpr").verdict
    assert (few.better, few.reason[:11]) == (False, "Only 3 test")


def test_a_case_base_uses_a_new_case():
    frame = smooth(200)
    model, raw = tune(frame, method="cbr").model, np.array([[0.123, 101.0, 0.5]])
    grown = Frame({name: np.append(frame.columns[name], v) for name, v in zip("abcy", [*raw[0], 99], strict=True)})
    assert model.retains
    assert model.predict(raw).value[0] < 12
    assert model.refit(grown).predict(raw).value[0] == pytest.approx(99, abs=0.01)


@pytest.mark.parametrize("method", ["gpr", "svr", "grnn", "rbf"])
def test_many_rows_get_an_approximation_that_is_named_and_sound(method):
    tuned, new = (
        tune(smooth(45_000), method=method, budget_seconds=8, search={"iterations": 15}),
        smooth(500, 1, noise=0),
    )
    assert "is approximate" in " ".join(tuned.report.notes)
    assert rmse(predict(tuned.model, new).value, new.columns["y"]) < 0.15


@pytest.mark.parametrize("job", [{}, {"method": "grnn", "repeats": 2, "compare": [{"method": "auto"}]}])
def test_parts_that_other_workers_take_on_give_the_same_version(job):
    class Elsewhere(TrialLog):
        def share(self, name, parts):
            others = [codec.load(codec.dump(part(TrialLog()))) for part in parts[:0:-1]]
            return [parts[0](self), *others[::-1]]

    shared, alone = (tune(smooth(100), trial_log, search=QUICK, **job) for trial_log in (Elsewhere(), TrialLog()))
    assert shared.report == alone.report
    assert codec.dump(shared.model) == codec.dump(alone.model)


def test_a_short_budget_goes_to_the_final_and_not_to_the_heat():
    report = tune(smooth(300), budget_seconds=1).report
    assert {entrant.method for entrant in report.leaderboard} == {"linear", "gpr", "boost"}
    assert report.scores.rmse < 0.2


def test_a_gp_on_one_large_block_reaches_the_full_descents_likelihood_in_a_few_steps(monkeypatch):
    frame, job = smooth(950), {"method": "gpr", "options": {"kernel": "matern52", "warp": False}}
    tune(frame, quick := Memory(), **job)
    monkeypatch.setattr("app.core.methods.gpr.ROUGH_FROM_ROWS", 10_000)
    tune(frame, full := Memory(), **job)
    few, many = ([batch.losses[0] for batch in log.batches["gpr"].values()] for log in (quick, full))
    assert min(few) < min(many) + 1
    assert len(few) < len(many) / 2


def test_finalists_skip_the_heats_and_hold_their_parameters():
    held = {"svr": {"C": 20, "sigma": 1.5}, "cbr": {"K": 3}, "boost": {"depth": 3}, "rbf": {"width": 2}}
    report = tune(smooth(120), finalists=held, search=QUICK).report
    assert {(e.method, e.round) for e in report.leaderboard} == {(method, "final") for method in ("linear", *held)}
    assert report.parameters["svr"] == report.parameters["svr"] | held["svr"]
    with pytest.raises(Invalid, match="no parameter 'K'"):
        tune(smooth(120), finalists={"svr": {"K": 3}})
