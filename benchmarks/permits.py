"""Replays the outlook on a permit, day by day, and scores it against each period's final figure.

It runs on generated plants, or on a folder of cases. Each case is a folder with `train.csv`, `test.csv` and a
`case.json` that has `kind`, `target`, `features` and, for a sensor, `label_delay_seconds`. The time is in the column
`time`. A model is tuned on the first file, and the second is fed to it as it would have come.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter

from app.core import tasks
from app.core.data.arrays import Floats
from app.core.data.dataset import InMemory
from app.core.data.frame import DAY, GOOD, SECOND, Frame, usual_gap
from app.core.permits.outlook import LivePermit
from app.core.permits.permit import Permit
from app.core.permits.sources import source_of
from app.core.permits.windows import calendar
from app.core.spec.recipe import Recipe
from app.core.tuning.trial_log import TrialLog

STATISTICS: dict[str, Any] = {"mean": np.mean, "max": np.max, "min": np.min, "sum": np.sum}
LIMITS_AT = (0.25, 0.5, 0.75)
"""The limits are these quantiles of the final figures, so that each is passed in some periods and not in others."""
MOST_ASKED = 30
"""Times in each period."""


@dataclass(frozen=True)
class Case:
    name: str
    frame: Frame
    tuned_on: int
    """How many of its rows."""
    target: str
    features: list[str]
    task: dict[str, Any]
    method: str = "auto"


@dataclass(frozen=True)
class AsItCame(InMemory):
    """A dataset whose revision is the present time, and whose results come a `delay` after their samples."""

    delay: int = 0

    def changed_since(self, revision: int) -> dict[str, tuple[int, int]]:
        return dict.fromkeys(self.frame.columns, (revision - self.delay, self.revision))


def known_at(case: Case, now: int) -> AsItCame:
    assert case.frame.times is not None
    delay, rows = round(case.task.get("label_delay_seconds", 0) * SECOND), case.frame.take(case.frame.times <= now)
    assert rows.times is not None
    arrived = np.where(rows.times + delay <= now, rows.columns[case.target], np.nan)
    return AsItCame(replace(rows, columns=rows.columns | {case.target: arrived}), revision=now, delay=delay)


def generated(days: int = 1500) -> Iterator[Case]:
    """Yield daily plants: one with normal swings, one skewed with upsets, and one sampled three times a week."""
    rng, times = np.random.default_rng(0), (18_000 + np.arange(days)) * DAY

    def swing(length: float) -> Floats:
        kept = np.exp(-1 / length)
        return np.asarray(lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=days)))

    load, upsets = swing(4), lfilter([1], [1, -0.6], (rng.random(days) < 0.02) * rng.exponential(1.5, days))
    normal = 8 + load + 0.8 * swing(60) + 0.4 * rng.normal(size=days)
    targets = {
        "normal": normal,
        "skewed": np.exp(0.4 * load + 0.4 * swing(30) + 0.2 * rng.normal(size=days) + upsets),
        "three-a-week": np.where(np.isin(times // DAY % 7, (4, 6, 1)), normal, np.nan),
    }
    for name, target in targets.items():
        task = {"kind": "sensor", "label_delay_seconds": 3 * 86_400, "adaptation": "bias"}
        yield Case(name, Frame({"load": load, "y": target}, times), 365, "y", ["load"], task, "linear")


def read(folder: Path) -> Case:
    case = json.loads((folder / "case.json").read_text())
    names = [case["target"], *case.get("features", [])]
    parts = [
        pl.read_csv(folder / f"{part}.csv", try_parse_dates=True, schema_overrides=dict.fromkeys(names, pl.Float64))
        for part in ("train", "test")
    ]
    rows = pl.concat([part.select("time", *names) for part in parts])
    frame = Frame({name: rows[name].to_numpy() for name in names}, rows["time"].dt.epoch("us").to_numpy())
    task = {name: case[name] for name in ("kind", "label_delay_seconds", "steps") if name in case}
    return Case(folder.name, frame, len(parts[0]), names[0], names[1:], task)


def replay(case: Case, statistic: str, period: str | None = None) -> dict[str, Any] | None:
    """Return the outlook's scores over the whole periods after tuning, or None if there are fewer than three."""
    times, target = case.frame.times, case.frame.columns[case.target]
    assert times is not None
    gap = usual_gap(times[~np.isnan(target)])
    period = period or ("month" if gap > DAY // 2 else "week" if gap > DAY // 12 else "day")
    grid = calendar(period, "UTC")
    edges = grid.times(np.arange(grid.index_of(times[case.tuned_on - 1]) + 1, grid.index_of(times[-1] + gap) + 1))
    parts = [(start, end, target[(times >= start) & (times < end)]) for start, end in pairwise(edges)]
    finals = {
        (start, end): STATISTICS[statistic](own[~np.isnan(own)]) for start, end, own in parts if (own == own).any()
    }
    if len(finals) < len(LIMITS_AT):
        return None
    limits = np.quantile([*finals.values()], LIMITS_AT)
    tuning = InMemory(case.frame.take(slice(case.tuned_on)))
    recipe = tasks.check(
        Recipe.model_validate(
            {"target": case.target, "features": case.features, "task": case.task, "method": case.method}
        ),
        tuning,
    )
    live = tasks.TASKS[case.task["kind"]].attach(
        tasks.tune(recipe, tuning, TrialLog()).model, known_at(case, edges[0]), ()
    )
    written = [Permit.model_validate({"statistic": statistic, "period": period, "limit": limit}) for limit in limits]
    permits, rows, began = [LivePermit(permit, source_of(live), "UTC") for permit in written], [], time.process_time()
    for window, final in finals.items():
        within = times[(times >= window[0]) & (times < window[1])]
        for now in (within[:: -(-len(within) // (MOST_ASKED + 1))] + 1).tolist():
            live.sync(dataset := known_at(case, now))
            present = live.present(now, None)
            found = [permit.outlook(permit.ledger(dataset, now, present), window) for permit in permits]
            # Before a period's first result, the figure to carry forward is the newest result.
            first, known = found[0], dataset.frame.columns[case.target]
            carried = first.so_far if first.results else known[~np.isnan(known)][-1]
            if statistic == "sum":
                carried *= (first.results + first.pending + first.remaining) / max(1, first.results)
            if first.pending + first.remaining:
                chances, passed = np.array([each.exceedance for each in found]), final > limits
                held = first.lower <= round(final, 10) <= first.upper
                briers = np.mean((chances - passed) ** 2), np.mean((carried > limits) != passed)
                rows.append((held, first.quality == GOOD, *briers, first.results > 0))
    held, good, brier, carried_brier, begun = np.array(rows).T
    return {
        "case": case.name,
        "periods": f"{len(finals)} {period}s",
        "outlooks": len(rows),
        "held": f"{held.mean():.1%}",
        "good": f"{good.mean():.0%}",
        "held if good": f"{held[good > 0].mean():.1%}" if good.any() else "",
        "Brier": f"{brier[begun > 0].mean():.3f}",
        "carried forward": f"{carried_brier[begun > 0].mean():.3f}",
        "ms each": f"{1000 * (time.process_time() - began) / len(rows) / len(permits):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.permits", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of cases; default: generated plants")
    parser.add_argument("names", nargs="*", help="the cases to replay; default: every sensor")
    parser.add_argument("--statistic", choices=STATISTICS, default="mean")
    parser.add_argument("--period", help="default: a month for daily results, and a week or a day for more frequent")
    parser.add_argument("--delay-days", type=float, help="how long the lab takes; default: the case's own")
    options = parser.parse_args()
    if options.folder:
        kinds = {
            path.parent: json.loads(path.read_text())["kind"] for path in sorted(options.folder.glob("*/case.json"))
        }
        cases = map(
            read, [options.folder / name for name in options.names] or [p for p in kinds if kinds[p] == "sensor"]
        )
    first = True
    for case in cases if options.folder else generated():
        if options.delay_days is not None:
            case.task["label_delay_seconds"] = options.delay_days * 86_400
        if scores := replay(case, options.statistic, options.period):
            if first:
                print("| " + " | ".join(scores) + " |\n" + "|---" * len(scores) + "|")
            print("| " + " | ".join(map(str, scores.values())) + " |", flush=True)
            first = False


if __name__ == "__main__":
    main()
