"""A tuned table model, as it is stored and served."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.core.compiled.jit import compiled
from app.core.data.arrays import Array, Floats, Ints
from app.core.data.frame import Frame
from app.core.ensemble.static import Ensemble
from app.core.evaluation import explanations
from app.core.evaluation.monitoring import NO_TIME, PredictedVsMeasured
from app.core.methods.cbr import CaseBase
from app.core.preprocessing.encoding import Encoder, raw_matrix
from app.core.screening.error_codes import MARGIN, width_of
from app.core.serialization.codec import Fields, renamed, serializable
from app.core.tasks.table.rows import fingerprints, labelled
from app.core.uncertainty.conformal import ConformalQuantiles
from app.core.uncertainty.findings import MATTERS, Finding, Reason, findings_in
from app.core.uncertainty.limits import Limit
from app.core.uncertainty.local_scale import NOVEL, LocalErrorScale
from app.core.uncertainty.predictions import Predictions

MAX_CASE_CELLS = 5_000_000
HARDLY_MATTERS, IDLE_SHARE = 0.4, 0.02
"""Inputs hardly matter if doing without them moves a prediction by less than the first share of the usual error, and
they have less than the second share of the importance."""
IS_NOVEL = int(Reason.NOVEL)


@compiled
def _widen(
    judged: Floats, lost: Floats, flags: Ints, all_harm: float, error_unit: float, always: int, spread: Floats
) -> bool:
    """Fill `spread`, with the harm of each row's failed inputs or NaN if too few are left. Return if any has a flag."""
    inputs = flags.shape[1] - 1
    for i in range(len(judged)):
        count, harm = lost[i, 0], lost[i, 1]
        unusable = count == inputs or (2 * count > inputs and harm > 0.9 * all_harm)
        spread[i] = np.nan if unusable else np.sqrt(judged[i, 0] ** 2 + harm / error_unit**2)
        flags[i, inputs] = always | (IS_NOVEL if judged[i, 1] > NOVEL else 0)
    return bool(flags.any())


def _with_floor(fields: Fields) -> Fields:
    """Release 0.1.0 did not note whether the target was ever negative, but kept its rows."""
    return renamed(law="quantiles")(fields) | {"never_negative": bool(fields["cases"][:, -1].min() >= 0)}


@serializable("table_model", _with_floor)
@dataclass(frozen=True)
class TableModel:
    """Predicts each row from its own inputs, with an interval that follows the errors of the rows most like it."""

    target: str
    encoder: Encoder
    ensemble: Ensemble
    spread: LocalErrorScale
    quantiles: ConformalQuantiles
    below_baseline: bool = False
    cases: Floats | None = None
    """Raw rows to show as similar, with the target last."""
    searched: Array | None = None
    """Fingerprints of the rows that tuning saw, which may not judge this version against a later one."""
    fitted_on: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    """Fingerprints of all the rows that the dataset had, by which later ones are told."""
    tested: PredictedVsMeasured | None = None
    tested_rmse: float = 0.0
    never_negative: bool = False
    declared: dict[str, list[float]] = field(default_factory=dict)
    """The dataset's `ranges`."""
    unreliable: bool = False
    """Whether the newest measured rows fell outside their intervals too often; see `LiveTable.review`."""

    @property
    def features(self) -> list[str]:
        return self.encoder.features

    @property
    def categories(self) -> dict[str, list[str]]:
        return self.encoder.categories

    @cached_property
    def retains(self) -> bool:
        """Whether it is a case base, which uses each new measured row from then on."""
        return [member.method for member in self.ensemble.members] == ["cbr"]

    @cached_property
    def _widening(self) -> tuple[float, float, int]:
        always = Reason.BELOW_BASELINE.value * self.below_baseline + Reason.UNRELIABLE.value * self.unreliable
        return float(self.encoder.harm.sum()), self.quantiles.unit, always

    @cached_property
    def _believed(self) -> Floats:
        """The bounds (inputs, 2) outside which an input is not used.

        Those are the declared ones. An input that hardly matters is also dropped as soon as it is out of range, since
        it could only make the row look unlike any other.
        """
        bounds = np.array([self.declared.get(name, (-np.inf, np.inf)) for name in self.features], float)
        harm, order = self.encoder.harm, self.encoder.harm.argsort(kind="stable")
        slight = min((HARDLY_MATTERS * self.spread.typical_error * self.quantiles.unit) ** 2, IDLE_SHARE * harm.sum())
        for k in order[np.cumsum(harm[order]) < slight]:
            low, high = self.encoder.ranges[k]
            room = MARGIN * width_of(low, high)
            bounds[k] = max(bounds[k, 0], low - room), min(bounds[k, 1], high + room)
        return bounds

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number that an answer may have."""
        low, high = self.declared.get(self.target, (-np.inf, np.inf))
        return max(low, 0.0) if self.never_negative else float(low), float(high)

    def raw(self, frame: Frame) -> Floats:
        """Return the frame's rows as `predict` takes them."""
        return raw_matrix(frame, self.features, self.categories)

    def encoded(self, raw: Floats) -> Floats:
        """Return raw rows as the ensemble takes them."""
        return self.encoder(np.ascontiguousarray(raw), self._believed)[0]

    def predict(self, raw: Floats, level: float = 0.9, limit: Limit = None) -> Predictions:
        """Predict rows of shape (rows, features), in the terms of `app.core.preprocessing.encoding`."""
        x, flags, lost = self.encoder(np.ascontiguousarray(raw), self._believed)
        judged = self.spread.judge(x)
        flagged = _widen(judged, lost, flags, *self._widening, spread := np.empty(len(x)))
        findings = self._findings(raw, x, flags, judged[:, 0], lost[:, 1]) if flagged else []
        answer = Predictions.of(self.ensemble.predict(x), spread, self.quantiles, findings, level, limit, *self.bounds)
        if self.target in self.declared:
            answer.doubt_outside(self.target, *self.declared[self.target])
        return answer

    def _findings(self, raw: Floats, x: Floats, flags: Ints, spread: Floats, harm: Floats) -> list[Finding]:
        """Return the flags as findings. Failed inputs are reasons only where they widen the interval."""
        enough = np.square(MATTERS * np.minimum(spread, self.spread.typical_error) * self.quantiles.unit)[:, None]
        failed = flags[:, :-1] > 0
        extrapolated = (flags[:, :-1] == Reason.OUT_OF_RANGE) & (x[:, self.encoder.starts[:-1]] == raw)
        share = enough / np.maximum(failed.sum(axis=1, keepdims=True), 1)
        doubts = failed & (extrapolated | ((harm[:, None] > enough) & (self.encoder.harm > share)))
        # A faulty input makes any row look unusual, and has its own reason already.
        flags[doubts.any(axis=1), -1] &= ~np.uint16(IS_NOVEL)
        return findings_in(flags, self.features, np.column_stack([doubts, np.ones(len(raw), bool)]))

    def fingerprints(self, frame: Frame) -> Array:
        return fingerprints(frame, [*self.features, self.target])

    def track(self, frame: Frame, level: float = 0.9) -> PredictedVsMeasured:
        found, size = self.predict(self.raw(frame), level), len(frame)
        times = np.full(size, NO_TIME) if frame.times is None else frame.times
        return PredictedVsMeasured(
            times, frame.columns[self.target], found.value, found.lower, found.upper, np.zeros(size, bool)
        )

    def refit(self, frame: Frame) -> "TableModel":
        """Return the model fitted on the frame's rows, with the same settings."""
        frame = labelled(frame, self.target)[0]
        raw, y = self.raw(frame), frame.columns[self.target]
        ranges = Encoder.learn(raw, self.features, self.categories).ranges
        encoder = replace(self.encoder, ranges=ranges)
        kept = explanations.spaced(len(y), len(y) if self.retains else MAX_CASE_CELLS // raw.shape[1])
        cases = np.column_stack([raw[kept], y[kept]])
        ensemble = self.ensemble.refit(encoder(raw)[0], y)
        return replace(self, encoder=encoder, ensemble=ensemble, cases=cases, never_negative=bool(y.min() >= 0))

    @cached_property
    def case_inputs(self) -> Floats:
        assert self.cases is not None
        return self.encoder(np.ascontiguousarray(self.cases[:, :-1]))[0]

    @cached_property
    def _case_points(self) -> Floats:
        return self.spread.points(self.case_inputs)

    def explain(self, raw: Floats, values: list[float]) -> list[dict[str, Any]]:
        """Return `base`, `contributions` and `similar` for the `values` that `predict` gave for these rows."""
        return [self._explain(x, value) for x, value in zip(self.encoded(raw), values, strict=True)]

    def _explain(self, x: Floats, value: float) -> dict[str, Any]:
        background = self.case_inputs[explanations.spaced(len(self.case_inputs), explanations.BACKGROUND_ROWS)]
        base, parts = explanations.contributions(self.ensemble.predict, x, background, self.encoder.starts)
        distances = np.linalg.norm(self._case_points - self.spread.points(x), axis=1)
        member = self.ensemble.members[0]
        if self.retains and isinstance(member.predictor, CaseBase):
            rows = member.predictor.cases_behind(member.inputs(x))
        else:
            rows = np.argsort(distances, kind="stable")[: explanations.SIMILAR]
        return {
            "base": explanations.base_of(value, base, parts),
            "contributions": dict(zip(self.features, parts.tolist(), strict=True)),
            "similar": [{"distance": float(distances[row]), "row": self._case(int(row))} for row in rows],
        }

    def _case(self, row: int) -> dict[str, float | str | None]:
        assert self.cases is not None
        return {
            name: None
            if np.isnan(value) or (name in self.categories and value < 0)
            else self.categories[name][int(value)]
            if name in self.categories
            else value
            for name, value in zip([*self.features, self.target], self.cases[row].tolist(), strict=True)
        }
