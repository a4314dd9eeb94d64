"""The past of irregularly sampled signals, as weighted sums of their means over bins of lag.

A sample holds until the next one, or for a stated time at most. A bin that reaches from lag a back to lag b weighs the
value held at a for one period, and the signal in between for the rest. So on regular data it is the plain mean of the
samples in it, and a bin of one period is one sample.
"""

import numpy as np

from app.core.compiled.jit import compiled, compiled_no_alloc
from app.core.data.arrays import Floats, Ints

VALUE, AREA, COVERED = range(3)
"""At each sample: its value, the signal's integral up to it, and for how long any sample has been held."""


@compiled_no_alloc
def last_at(times: Ints, time: int, guess: int) -> int:
    """Return the index of the last sample at or before `time`, or −1, by walking from a guess."""
    i = min(max(guess, -1), len(times) - 1)
    while i >= 0 and times[i] > time:
        i -= 1
    while i + 1 < len(times) and times[i + 1] <= time:
        i += 1
    return i


@compiled
def lagged(
    sample_times: Ints,
    samples: Floats,
    at: Ints,
    edges: Ints,
    period: int,
    window: int,
    holds: Ints,
    starts: Ints,
    bins: Ints,
    shares: Floats,
    out: Floats,
    fresh: Ints,
) -> None:
    """Compute each signal's means over the lag bins at each time in `at`, times its weights.

    The first of the `edges` is 0. `samples` (signals, rows) is NaN where a signal has no sample, and `sparse` gives
    `starts`, `bins` and `shares`. `out` (times, signals, features) receives the products, or the bins themselves if
    there are no features. `fresh` (times, signals) receives whether a sample is held at all. Each bin is stretched back
    by `window`. One with no sample takes the next newer bin's value, or 0. Times and durations are in microseconds.
    """
    rows = len(sample_times)
    times, sums, means = np.zeros(rows, np.int64), np.empty((rows, 3)), np.empty(len(edges) - 1)
    # Signals that are sampled together share where each bin lies among their samples. It is kept for the last time.
    places, count = np.empty((len(means), 3), np.int64), -1
    for k in range(len(samples)):
        count, is_alike = _integrate(sample_times, samples[k], holds[k], count, times, sums)
        for q in range(len(at)):
            if len(at) > 1 or not is_alike:
                _locate(times[:count], at[q], edges, period, window, places)
            fresh[q, k] = _bin_means(times, sums, places, at[q], edges, period, window, holds[k], means)
            _weigh(means, starts[k], bins, shares, out[q, k])


@compiled_no_alloc
def _integrate(
    sample_times: Ints, samples: Floats, hold: int, earlier: int, times: Ints, sums: Floats
) -> tuple[int, bool]:
    """Fill `times` and `sums` with the samples that have a value.

    Return how many those are, and whether `times` had just those already, as its first `earlier`.
    """
    count, area, covered, time, value, is_alike = 0, 0.0, 0.0, 0, 0.0, True
    for i in range(len(samples)):
        if not np.isnan(samples[i]):
            if count:
                held = min(sample_times[i] - time, hold)
                area, covered = area + held * value, covered + held
            time, value, row = sample_times[i], samples[i], np.uint64(count)
            is_alike &= times[row] == time
            times[row], sums[row, VALUE], sums[row, AREA], sums[row, COVERED] = time, value, area, covered
            count += 1
    return count, is_alike and count == earlier


@compiled_no_alloc
def _bin(at: int, edges: Ints, g: int, period: int, window: int) -> tuple[int, int, int]:
    """Return the moment whose held value counts for one period, and the end and the start of the rest of a bin."""
    end = at - edges[g]
    # A quarter of a period's slack lets a lag of whole periods find its sample among jittered times.
    return min(at, end + period // 4), end, end - (edges[g + 1] - edges[g] - period) - window


@compiled_no_alloc
def _locate(times: Ints, at: int, edges: Ints, period: int, window: int, places: Ints) -> None:
    """Fill `places` (bins, 3) with the last sample at or before each of the times that `_bin` gives, or −1."""
    i = int(np.searchsorted(times, at))
    density = (len(times) - 1) / max(1, times[-1] - times[0]) if len(times) else 0.0
    for g in range(len(places)):
        moment, end, start = _bin(at, edges, g, period, window)
        i = last_at(times, moment, i - int((times[i] - moment) * density) if 0 <= i < len(times) else i)
        places[g, 0] = places[g, 1] = places[g, 2] = i
        if start < end and i >= 0:
            places[g, 1] = last_at(times, end, i - int((times[i] - end) * density))
            places[g, 2] = last_at(times, start, i - int((times[i] - start) * density))


@compiled_no_alloc
def _bin_means(
    times: Ints, sums: Floats, places: Ints, at: int, edges: Ints, period: int, window: int, hold: int, means: Floats
) -> bool:
    """Fill `means` with one signal's bins at one time, and return whether a sample is held then."""
    mean = 0.0
    for g in range(len(means)):
        (moment, end, start), i = _bin(at, edges, g, period, window), places[g, 0]
        total = length = 0.0
        if i >= 0 and moment - times[i] < hold:
            total, length = period * sums[i, VALUE], float(period)
        if start < end:
            for edge, sign, j in ((end, 1, places[g, 1]), (start, -1, places[g, 2])):
                if j >= 0:
                    held = min(edge - times[j], hold)
                    total += sign * (sums[j, AREA] + held * sums[j, VALUE])
                    length += sign * (sums[j, COVERED] + held)
        if length > 0.5:
            mean = total / length
        means[g] = mean
    return bool(places[0, 0] >= 0 and at - times[places[0, 0]] < hold)


@compiled_no_alloc
def _weigh(means: Floats, starts: Ints, bins: Ints, shares: Floats, out: Floats) -> None:
    """Fill `out` with one signal's features, or with its bins themselves if there are no features."""
    if len(starts) == 1:
        for g in range(len(means)):
            out[g] = means[g]
    for f in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[f], starts[f + 1]):
            total += shares[entry] * means[bins[entry]]
        out[f] = total


def sparse(weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Return `weights` (signals, bins, features) as `lagged` takes them. Most are zero, as a feature has few bins.

    Those are where each feature's entries start and the last one's end (signals, features + 1), and each entry's bin
    and weight.
    """
    by_feature = weights.transpose(0, 2, 1)
    signals, features = by_feature.shape[:2]
    ends = np.append(0, np.cumsum(np.count_nonzero(by_feature, axis=2)))
    starts = ends[features * np.arange(signals)[:, None] + np.arange(features + 1)]
    return starts, np.ascontiguousarray(np.nonzero(by_feature)[2]), by_feature[by_feature != 0]
