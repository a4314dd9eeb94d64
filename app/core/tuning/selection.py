"""Model selection: from training rows and a design to a tuned model. Every task trains through `select_model`.

A design that names a method gets that method. `auto` screens the methods on a few rows, tunes the finalists on all
the rows, and blends them. The leaderboard calls those two rounds `heat` and `final`.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from app.core.data.arrays import Floats, Ints
from app.core.ensemble.static import Ensemble, Member, blend
from app.core.evaluation.report import Entrant
from app.core.evaluation.scores import Metric, loss
from app.core.methods import METHODS
from app.core.preprocessing.scaling import InputMap, TargetMap
from app.core.spec.design import Design, fits
from app.core.tuning.cross_validation import CrossValidationSet
from app.core.tuning.monotone import MonotoneTerms, SignedEnsemble
from app.core.tuning.search import Searcher
from app.errors import Invalid

SCREENING_ROWS, SCREENING_SHARE, SCREENING_MARGIN = 300, 0.04, 1.03
"""The screening round's rows, its share of the work, and how far above the best loss a method may be and pass."""
MIN_SCREENING_BUDGET = 5
"""Screening takes about a second. With a budget of fewer seconds than this, that time goes to the final."""
SCREENED_METHODS = ("svr", "rbf", "grnn", "cbr")
"""The methods that must pass screening. The GP and the trees gain most from more rows, so they are always finalists."""


@dataclass(frozen=True)
class TrainingData:
    """Unscaled inputs `x` (rows, inputs) and the target `y` (rows,), in their natural order."""

    x: Floats
    y: Floats
    names: list[str]
    metric: Metric
    gap: int | None = None
    """None for independent rows; see `CrossValidationSet.gap`."""
    signs: dict[int, int] = field(default_factory=dict)
    """By column: 1 where the target never falls with it, and −1 where it never rises."""

    def take(self, rows: Ints) -> "TrainingData":
        """Return the subset with these row indices."""
        return replace(self, x=self.x[rows], y=self.y[rows])


@dataclass(frozen=True)
class SelectedModel:
    """A tuned model, with its cross-validated predictions and the leaderboard of the candidates."""

    ensemble: Ensemble
    held: Ints
    held_out: Floats
    """For the training rows in `held`, predictions by fits that did not see them, in the target's unit.

    Their errors are enlarged by `optimism`, to the size expected on new rows.
    """
    leaderboard: list[Entrant]


@dataclass(frozen=True)
class _Candidate:
    """A design to try. With `root`, it fits the square root of the target."""

    name: str
    design: Design
    root: bool = False


def effort(cells: int, budget: float) -> float:
    """Return the seconds of work to plan for `cells` input values: more with more data, and well within `budget`."""
    return min(0.6 * budget, 15 + 3e-5 * cells)


def select_model(design: Design, data: TrainingData, searcher: Searcher) -> SelectedModel:
    """Tune and fit the design's method on `data`, or for `auto` choose and blend several."""
    if data.signs:
        terms = MonotoneTerms.learn(data.x, data.y, data.signs, data.gap is not None)
        signed = terms.predict(data.x)
        rest = select_model(design, replace(data, x=terms.hidden(data.x), y=data.y - signed, signs={}), searcher)
        ensemble = SignedEnsemble(rest.ensemble.members, terms)
        return replace(rest, ensemble=ensemble, held_out=rest.held_out + signed[rest.held])
    if design.method == "auto":
        return _select_auto(design, data, searcher)
    return _train(_Candidate(design.name, design), data, searcher.part(design.name))


def _train(candidate: _Candidate, data: TrainingData, searcher: Searcher, round: str = "final") -> SelectedModel:
    """Scale the data, then tune, fit and cross-validate one candidate."""
    design, y = candidate.design, data.y
    method = METHODS[design.name].model_validate(design.options)
    inputs = InputMap.learn(data.x, y, data.names, design.inputs)
    target = TargetMap.learn(y, candidate.root)
    sample = CrossValidationSet(inputs(data.x), target(y), inputs.names, target, data.metric, data.gap)
    order = np.arange(len(y)) if data.gap is not None else np.random.default_rng(0).permutation(len(y))
    folded = replace(sample, x=sample.x[order], y=sample.y[order])
    optimizer = design.optimizer if design.optimizer and fits(design.optimizer, design.name) else method.optimizer
    tuner = searcher.part("", 0, 0.9).using(optimizer, design.search.population, design.search.iterations)
    searched = replace(sample, last_quarter=True) if design.validation == "last_quarter" else folded
    parameters = method.tune(searched, replace(tuner, fixed=design.parameters))
    if unknown := design.parameters.keys() - parameters.keys():
        raise Invalid(
            "bad_parameter", f"With these inputs and options, {design.name} has no parameter {min(unknown)!r}."
        )
    fit = method.cross_fit(folded, parameters)
    searcher.report(1)
    member = Member(candidate.name, design.name, method.model_dump(), fit.parameters, inputs, target, fit.predictor)
    held = order[folded.held]
    tuned = sum(isinstance(value, float) and value not in (0, 1) for value in fit.parameters.values())
    held_out = y[held] + (target.inverse(fit.held_out) - y[held]) * optimism(tuned, len(y))
    error = float(loss(data.metric, held_out, y[held]))
    entrant = Entrant(name=candidate.name, method=design.name, round=round, rows=len(y), loss=error, weight=1)
    return SelectedModel(Ensemble([member]), held, held_out, [entrant])


def optimism(tuned: int, rows: int) -> float:
    """Estimate the factor by which errors on new rows exceed cross-validated ones: √(1 + 1.5 · tuned / rows).

    Cross-validated errors are too small, because the held-out rows took part in choosing `tuned` parameters.
    """
    return math.sqrt(1 + 1.5 * tuned / rows)


def _candidates(design: Design, y: Floats) -> list[_Candidate]:
    """List the candidates of `auto`, simplest first: each method, and a second GP with a rougher kernel.

    That GP fits the square root of a skewed target.
    """
    found = [_Candidate(name, design.model_copy(update={"method": name})) for name in METHODS]
    skewed = bool(y.min() >= 0 and np.mean((y - y.mean()) ** 3) > 0.3 * y.std() ** 3)
    rough = design.model_copy(update={"method": "gpr", "options": {"kernel": ["matern52", "laplace"]}})
    return [*found, _Candidate("gpr-matern-root" if skewed else "gpr-matern", rough, skewed)]


def _train_round(
    name: str, candidates: list[_Candidate], data: TrainingData, searcher: Searcher
) -> list[SelectedModel]:
    """Train the candidates in turn. Once time is out the rest are skipped, but never the first, which is linear."""
    edges = np.linspace(0, 1, len(candidates))

    results = []
    for k, candidate in enumerate(candidates):
        part = searcher.part(candidate.name, *((edges[k - 1], edges[k]) if k else (0, 0.01)))
        if not (k and part.out_of_time):
            results.append(_train(candidate, data, part, name))
    return results


def _screened(
    candidates: list[_Candidate], data: TrainingData, searcher: Searcher
) -> tuple[list[_Candidate], list[Entrant]]:
    """Return the finalists, and the results of the screening round."""
    size = len(data.y)
    few = data.take(np.arange(min(size, SCREENING_ROWS)) * size // min(size, SCREENING_ROWS))
    entered = ("linear", "gpr", *SCREENED_METHODS) if searcher.budget >= MIN_SCREENING_BUDGET else ("linear",)
    results = _train_round("heat", [c for c in candidates if c.name in entered], few, searcher)
    screening = [result.leaderboard[0] for result in results]
    cut = SCREENING_MARGIN * min(entrant.loss for entrant in screening)
    passed = sorted((e for e in screening if e.name in SCREENED_METHODS and e.loss <= cut), key=lambda e: e.loss)[:2]
    return [c for c in candidates if c.name not in SCREENED_METHODS or c.name in [e.name for e in passed]], screening


def _select_auto(design: Design, data: TrainingData, searcher: Searcher) -> SelectedModel:
    """Screen the methods unless the design names the finalists, train those, and blend their held-out predictions."""
    candidates = _candidates(design, data.y)
    screening: list[Entrant] = []
    if design.finalists:
        named: dict[str, dict[str, float]] = {"linear": {}} | design.finalists
        finalists = [
            replace(c, design=c.design.model_copy(update={"parameters": named[c.design.name]}))
            for c in candidates
            if c.design.name in named
        ]
    else:
        finalists, screening = _screened(candidates, data, searcher.part("heat", 0, SCREENING_SHARE))
    final = _train_round("final", finalists, data, searcher.part("", SCREENING_SHARE, 1))
    held, predicted = final[0].held, np.array([result.held_out for result in final])
    weights = blend(predicted, data.y[held], data.metric)
    members = [replace(r.ensemble.members[0], weight=float(w)) for r, w in zip(final, weights, strict=True) if w]
    board = [r.leaderboard[0].model_copy(update={"weight": float(w)}) for r, w in zip(final, weights, strict=True)]
    out = [e.model_copy(update={"weight": 0.0}) for e in screening if e.name not in [f.name for f in board]]
    return SelectedModel(Ensemble(members), held, weights @ predicted, sorted(board, key=lambda e: e.loss) + out)
