"""What casts doubt on a permit's figure. A fault that would hardly move it is only a remark."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.core.data.arrays import Floats, Mask
from app.core.data.frame import DAY
from app.core.permits.figures import LINEAR, Figure
from app.core.permits.futures import Futures
from app.core.permits.ledger import Ledger, Window
from app.core.permits.sources import IMPOSSIBLE, PLANT_OFF, UNCERTAIN_SOURCE, Results
from app.core.screening.error_codes import CUSTOMARY_CODES, MARGIN, width_of
from app.core.uncertainty.findings import MATTERS
from app.core.uncertainty.predictions import BAD, iso_time

ENOUGH_RESULTS = 20
SETTLED_MATTERS = 0.02
"""Of a figure that is settled, the share by which one result has to move it to matter."""
SUSPECTS = 3
"""This many of a window's results, the furthest from the usual, are looked up in the model's record."""
ALWAYS = ("clock", "lab_overdue")
"""The present estimate's reasons that hold for the outlook too, since it is not known what is being sampled."""

Note = tuple[dict[str, str], bool]
"""A finding as the API gives it, and whether it is a reason."""


def note(code: str, detail: str, doubts: bool, column: str | None = None, time: int | None = None) -> Note:
    named = ({} if column is None else {"column": column}) | ({} if time is None else {"time": iso_time(int(time))})
    return {"code": code, **named, "detail": detail}, doubts


def _counted(count: int, noun: str = "result") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def of_unused(ledger: Ledger, window: Window) -> Iterator[Note]:
    """Name the results of a window that do not count. One that may be true may be the one that breaks the permit."""
    permit, target, reported = ledger.permit, ledger.source.target, ledger.reported(window)
    if len(odd := reported.take(reported.standing == IMPOSSIBLE)):
        are_codes = np.isin(odd.values, CUSTOMARY_CODES) | (np.abs(odd.values) > 1e30)
        detail = f"Left out as impossible: {_counted(len(odd))}, such as {odd.values[-1]:g}. Correct or confirm."
        yield note("out_of_range", detail, not are_codes.all() or len(odd) > len(reported) / 4, target, odd.times[-1])
    if len(off := reported.take(reported.standing == PLANT_OFF)):
        doubts = not permit.flow and bool((off.values * permit.factor > permit.limits.upper).any())
        yield note("plant_off", f"Left out as the plant was off: {_counted(len(off))}.", doubts, target, off.times[-1])


def of_results(ledger: Ledger, window: Window, known: Results, figure: Figure, paths: Floats) -> Iterator[Note]:
    """Find fault with a window's results. `paths` are the values of its unknown samples (samples, paths)."""
    permit, target, unknown = ledger.permit, ledger.source.target, figure.weights.sum()
    yield from of_unused(ledger, window)
    expected = ledger.expected(window)
    if (lacking := round(expected - len(known))) > max(permit.statistic != "sum", 0.05 * expected):
        detail = f"By the usual schedule, {lacking:,} of the {_counted(round(expected))} so far are missing."
        yield note("missing", detail, permit.statistic == "sum" or lacking > (expected + unknown) / 2, target)
    if len(guessed := known.times[np.isin(known.times, ledger.without_flow)]):
        detail = f"The flow is not known for {_counted(len(guessed))}, and is taken from those before and after."
        doubts = permit.statistic not in LINEAR or len(guessed) > (len(known) + unknown) / 10
        yield note("missing", detail, doubts, permit.flow, guessed[-1])
    if (marked := known.standing == UNCERTAIN_SOURCE).any():
        detail = f"Counted, though marked as uncertain by the source: {_counted(int(marked.sum()))}."
        doubts = marked.mean() > 0.5 or _matter(figure, marked, paths)
        yield note("bad_quality", detail, doubts, target, known.times[marked][-1])
    yield from _wild(ledger, known, figure, paths)


def _wild(ledger: Ledger, known: Results, figure: Figure, paths: Floats) -> Iterator[Note]:
    """A result that the model takes for a mistake still counts, as it would for the regulator."""
    low, high = ledger.usual
    beyond = np.maximum(low - known.values, known.values - high) / width_of(low, high)
    far = np.flatnonzero(beyond > MARGIN)
    for k in far[np.argsort(-beyond[far])[:SUSPECTS]].tolist():
        if ledger.source.is_discounted(time := int(known.times[k])):
            reported = ledger.measured.within(time, time + 1).values[0]
            detail = (
                f"The result {reported:g} is far from what was expected, and counts. Correct, withdraw or confirm it."
            )
            yield note("lab_disagrees", detail, _matter(figure, np.arange(len(known)) == k, paths), time=time)


def _matter(figure: Figure, results: Mask, paths: Floats) -> bool:
    """Return whether the figure would be another, were some of the known results like the rest."""
    others = figure.known[~results]
    usual = np.median(others if len(others) else paths if paths.size else 0)
    return _differ(figure, figure.of(paths), replace(figure, known=np.where(results, usual, figure.known)).of(paths))


def _differ(figure: Figure, ones: Floats, others: Floats) -> bool:
    low, middle, high = np.quantile(ones, [0.05, 0.5, 0.95])
    chances = [figure.permit.figure_limits.passed_by(own).mean() for own in (ones, others)]
    moved = abs(np.median(others) - middle) > max(MATTERS * (high - low) / 3.29, SETTLED_MATTERS * abs(middle))
    return bool(moved or abs(chances[0] - chances[1]) > 0.3)


def of_the_clock(ledger: Ledger, window: Window) -> Iterator[Note]:
    """Once the data has stopped, its last period is given in place of today's, and must not pass for that."""
    if ledger.moment < ledger.now and window[1] > ledger.moment:
        yield note("stale", "The newest data is too old to describe the present.", True, time=ledger.moment)


def of_futures(ledger: Ledger, window: Window, figure: Figure, futures: Futures) -> Iterator[Note]:
    """Find what casts doubt on the rest of a window."""
    present, past = ledger.present, ledger.past
    blind = [each for each in present.reasons(0) if present.quality[0] == BAD or each["code"] in ALWAYS]
    blind = [each for each in blind if (each["code"], each.get("column")) != ("stale", None)]
    yield from ((each, True) for each in blind)
    if futures.unaided is not None:
        aided, unaided = figure.of(futures.paths), figure.of(futures.unaided)
        doubts = 2 * futures.doubted >= len(figure.weights) or _differ(figure, aided, unaided)
        named = {(each["code"], each.get("column")) for each in blind} | {("stale", None)}
        yield from ((each, doubts) for each in futures.reasons if (each["code"], each.get("column")) not in named)
    seen, ahead = past.times[-1] - past.times[0], window[1] - past.times[-1]
    if len(past) < ENOUGH_RESULTS or seen < 2 * ahead:
        detail = f"{_counted(len(past))} over {seen / DAY:.3g} days are too few to look {ahead / DAY:.3g} days ahead."
        yield note("few_results", detail, True)
    if len(past) >= 2 * ENOUGH_RESULTS:
        low, high = np.quantile(past.values[:-ENOUGH_RESULTS], [0.005, 0.995])
        level = np.median(past.values[-5:])
        if max(low - level, level - high) > MARGIN * width_of(low, high):
            detail = "The newest results lie outside the range of the earlier ones, so those say little of the next."
            yield note("relearning", detail, True, ledger.source.target, past.times[-1])
