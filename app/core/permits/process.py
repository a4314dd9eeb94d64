"""How a target's results move from one to the next, and paths along which they may go on.

Results are turned into normal scores, so that skewed ones keep their skew. Less the rhythm of the day and the week,
the scores follow `kalman.py`. Each of many hypotheses gets paths by how well it explains the past, so a short past
gives a wide outlook.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from app.core.data.arrays import Floats, Ints
from app.core.data.frame import DAY, usual_gap, wall_clock
from app.core.data.periods import HOUR
from app.core.evaluation.explanations import spaced
from app.core.permits import kalman

FEWEST_RESULTS = 3
NEWEST, OLDER = 400, 400
"""The filter reads this many of the newest results, and so many more that are spread over the rest."""
HYPOTHESES, DRAWN = 128, 16
MOST_STEPS, FEWEST_PATHS, MOST_PATHS, MOST_DRAWS = 2000, 256, 1024, 128_000
MOST_EVIDENCE = 150
"""No hypothesis is exactly true, so a long past tells them apart only as well as this many results would."""
KNOTS = 7
HALF_LIFE, BLOCK = 15, 30
"""In results: how fast a calm or rough spell is forgotten, and over how many the roughness of spells is compared."""


@dataclass(frozen=True)
class NormalScores:
    """A rising, piecewise linear map between results and scores. It goes on straight beyond the results seen."""

    values: Floats
    scores: Floats
    floor: float
    ceiling: float

    @classmethod
    def of(cls, results: Floats, floor: float, ceiling: float) -> "NormalScores":
        scores = np.linspace(-1, 1, KNOTS) * ndtri(1 - 0.5 / len(results))
        values = np.quantile(results, [0, *ndtr(scores[1:-1]), 1])
        slopes = np.diff(values)[[0, -1]] / np.diff(scores)[[0, -1]]
        values = np.concatenate([[values[0] - 50 * slopes[0]], values, [values[-1] + 50 * slopes[1]]])
        return cls(values, np.concatenate([[scores[0] - 50], scores, [scores[-1] + 50]]), floor, ceiling)

    def score(self, values: Floats) -> Floats:
        """Results that tie, as at a detection limit, get the middle of the scores that they span."""
        levels, which = np.unique(self.values, return_inverse=True)
        scores = self.scores.copy()
        for end, inner in ((0, 1), (-1, -2)):
            scores[end] = scores[inner] if which[end] == which[inner] else scores[end]
        return np.asarray(np.interp(values, levels, np.bincount(which, scores) / np.bincount(which)))

    def value(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self.scores, self.values).clip(self.floor, self.ceiling))


@dataclass(frozen=True)
class ResultProcess:
    """What the results up to the time `newest` say of those to come. Times are in microseconds."""

    newest: int
    zone: str
    scores: NormalScores
    rhythm: Floats
    """The usual score at each hour of the week."""
    hypotheses: Floats
    states: Floats
    deviations: Floats
    """For each hypothesis, the size of its surprises of late."""
    roughness: float
    """The standard deviation of the logarithm of that size, from one spell to another."""

    @classmethod
    def fit(cls, times: Ints, results: Floats, zone: str, floor: float, ceiling: float) -> "ResultProcess":
        """Learn from `FEWEST_RESULTS` or more, by rising time. No path leaves [floor, ceiling]."""
        transform = NormalScores.of(results, floor, ceiling)
        scores, hours = transform.score(results), _hour_of_week(times, zone)
        rhythm, older = _rhythm(times, hours, scores), max(0, len(times) - NEWEST)
        read = np.append(spaced(older, OLDER) if older else np.empty(0, int), np.arange(older, len(times)))
        hypotheses = _hypotheses(usual_gap(times), int(times[-1] - times[0]))
        gaps = np.diff(times[read], prepend=times[0]).astype(float)
        states, surprises, variances = kalman.filtered(hypotheses, gaps, (scores - rhythm[hours])[read])
        squares, count = surprises[:, 1:] ** 2 / variances[:, 1:] + 1e-12, len(read) - 1
        likelihood = -0.5 * (count * np.log(squares.mean(axis=1)) + np.log(variances[:, 1:]).sum(axis=1))
        shares = np.cumsum(np.exp((likelihood - likelihood.max()) * min(1, MOST_EVIDENCE / count)))
        drawn = shares.searchsorted((np.arange(DRAWN) + 0.5) / DRAWN * shares[-1])
        recency = 0.5 ** (np.arange(count)[::-1] / HALF_LIFE)
        deviations = np.sqrt((squares[drawn].mean(axis=1) + squares[drawn] @ recency / recency.sum()) / 2)
        spells = squares[likelihood.argmax(), count % BLOCK :].reshape(-1, BLOCK).mean(axis=1)
        between = np.log(spells + 0.05 * spells.mean()).var() / 4 if len(spells) > 1 else 0.0
        roughness = float(np.sqrt(between + 1 / count))
        return cls(int(times[-1]), zone, transform, rhythm, hypotheses[drawn], states[drawn], deviations, roughness)

    def paths(self, times: Ints, estimates: Floats | None = None) -> Floats:
        """Return possible results (times, paths) at up to `MOST_STEPS` rising times after the newest.

        `estimates` (first times, `ESTIMATE_SCORES`) has a model's quantiles for the first of them, or NaN where it has
        none. Those results follow its quantiles, err together as the results of this process do, and lead the rest.
        """
        count = int(np.clip(MOST_DRAWS // len(times), FEWEST_PATHS, MOST_PATHS)) // (2 * DRAWN) * 2 * DRAWN
        normal = _normal_draws()[: (len(times) + 1) * count].reshape(-1, count)
        roughness = np.exp(self.roughness * (normal[0] - self.roughness))  # Its mean square is 1.
        shocks = normal[1:] * (np.repeat(self.deviations, count // DRAWN) * roughness)
        gaps, usual = (
            np.diff(times, prepend=self.newest).astype(float),
            self.rhythm[_hour_of_week(times, self.zone), None],
        )

        def continued(steps: int, given: Floats) -> Floats:
            found = kalman.continued(
                self.hypotheses, self.states, gaps[:steps], shocks[:steps], given - usual[: len(given)]
            )
            return found + usual[:steps]

        nothing = np.empty((0, count))
        if estimates is None or np.isnan(estimates).all():
            return self.scores.value(continued(len(times), nothing))
        free = continued(len(estimates), nothing)
        given, even = self.scores.value(free), ndtri((np.arange(count) + 0.5) / count)
        for step in np.flatnonzero(~np.isnan(estimates[:, 0])).tolist():
            given[step, free[step].argsort()] = np.interp(even, ESTIMATE_SCORES, estimates[step])
        found = self.scores.value(continued(len(times), self.scores.score(given)))
        found[: len(given)] = given
        return found


ESTIMATE_SCORES = np.linspace(-3.5, 3.5, 29)
"""The normal scores at which a model gives the quantiles of its estimates."""


@cache
def _normal_draws() -> Floats:
    """The same draws serve every outlook, so that one moves only when its data does."""
    return np.random.default_rng(0).standard_normal((MOST_STEPS + 2) * FEWEST_PATHS)


def _hypotheses(gap: int, span: int) -> Floats:
    """Return hypotheses that are spread evenly, with swings from half a gap long to twice the whole span."""
    even = (np.arange(HYPOTHESES)[:, None] * np.array([1, 19, 47, 59]) % HYPOTHESES + 0.5) / HYPOTHESES  # a lattice
    lengths = np.sort(gap / 2 * (4 * span / gap) ** even[:, :2], axis=1)
    swinging, slow = 1 - even[:, 2] ** 2, np.sin(even[:, 3] * np.pi / 2) ** 2
    return np.column_stack([lengths[:, 1], lengths[:, 0], swinging * slow, swinging * (1 - slow)])


def _hour_of_week(times: Ints, zone: str) -> Ints:
    return np.asarray(wall_clock(times, zone) // HOUR % 168)


def _rhythm(times: Ints, hours: Ints, scores: Floats) -> Floats:
    """Return the usual score at each hour of the week, shrunk to 0 as far as chance would explain it."""
    rhythm, week = np.zeros(168), np.arange(168)
    for slots, length in ((week % 24, DAY), (week // 24, 7 * DAY), (week, 7 * DAY)):
        left = scores - rhythm[hours]
        first, stop = (times.searchsorted(times + side * length // 2) for side in (-1, 1))
        sums = np.append(0, np.cumsum(left))
        left = left - (sums[stop] - sums[first]) / (stop - first)
        # Results in one slot of one day or week count as one, since they err together.
        cells, which = np.unique(times // length * 168 + slots[hours], return_inverse=True)
        left, own = np.bincount(which, left) / np.bincount(which), cells % 168
        counts = np.bincount(own, minlength=168)
        if (used := np.count_nonzero(counts)) > 1 and len(left) >= 2 * used:
            means = np.bincount(own, left, 168) / np.maximum(counts, 1)
            noise = np.square(left - means[own]).sum() / (len(left) - used)
            signal = max(0.0, (counts @ means**2 - 1.5 * used * noise) / len(left))
            rhythm += (means * counts * signal / (counts * signal + noise + 1e-12))[slots]
    return rhythm
