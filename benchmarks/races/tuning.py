"""Whole jobs, from request to result, against a peer that is given the same training and test rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from app.core.data.frame import Frame
from app.core.tasks.table.rows import for_test, labelled
from app.core.tuning.search import Searcher
from app.core.tuning.trial_log import TrialLog
from benchmarks import data
from benchmarks.harness import Bench
from benchmarks.results import Measure, Row, rmse


@dataclass(frozen=True)
class Job:
    name: str
    rows: int
    inputs: int
    fields: dict[str, Any]

    def __str__(self) -> str:
        search = (
            ", {population} × {iterations} search".format(**self.fields["search"]) if "search" in self.fields else ""
        )
        return f"{self.name}, {self.rows:,} × {self.inputs}{search}"


def _published(preset: str, rows: int, inputs: int, population: int, iterations: int) -> Job:
    """With every input kept, so that the work has the size that the table states."""
    search = {"population": population, "iterations": iterations}
    return Job(f"`{preset}`", rows, inputs, {"preset": preset, "search": search, "inputs": {"reduce": "none"}})


def grnn_jobs(bench: Bench) -> list[Job]:
    sizes = bench.size([(1200, 8, 25, 80), (10_000, 20, 25, 25)], [(300, 8, 10, 5)])
    return [_published("ngo-grnn", *size) for size in sizes]


def svr_jobs(bench: Bench) -> list[Job]:
    sizes = bench.size([(657, 6, 40, 12), (3000, 8, 6, 2)], [(150, 6, 6, 2)])
    return [_published("gnfa-svr", *size) for size in sizes]


def gpr_jobs(bench: Bench) -> list[Job]:
    fields = {"method": "gpr", "options": {"kernel": "matern52", "warp": False}}
    return [Job("`gpr`, ARD Matérn 5/2", *size, fields) for size in bench.size([(1250, 8), (3000, 20)], [(150, 8)])]


def auto_job(bench: Bench) -> Job:
    return Job("`auto`", bench.size(1000, 100), 8, {})


def _split(bench: Bench, table: pl.DataFrame, version: Any) -> Path:
    """Saves the rows as the job that made this version split them."""
    frame, prints, _ = labelled(Frame({column.name: column.to_numpy() for column in table}), "y")
    test, x, y = for_test(frame, prints, 0.2), table.drop("y").to_numpy(), table["y"].to_numpy()
    assert np.isclose(rmse(y[~test].mean(), y[test]), version["baselines"]["mean"]["rmse"]), "The test rows differ."
    np.savez(path := bench.folder() / "split.npz", x=x[~test], y=y[~test], test_x=x[test], test_y=y[test])
    return path


def _ours(bench: Bench, job: Job) -> tuple[Measure, Path]:
    """The median of three runs where they are short."""
    table = data.table(job.rows, job.inputs)
    with bench.service() as service:
        dataset = service.upload(table)
        first, version = service.tune(dataset, **job.fields)
        runs = [first, *(service.tune(dataset, **job.fields)[0] for _ in range(2 * (first.value < bench.seconds)))]
    return sorted(runs, key=lambda run: run.value)[len(runs) // 2], _split(bench, table, version)


def _same_search(bench: Bench, jobs: list[Job], function: str, peer: str) -> Iterator[Row]:
    """The peer's optimizer even draws the same random numbers."""
    draws = Searcher(TrialLog(), seed=0, seconds=0).rng("search").bit_generator.state
    for job in jobs:
        ours, split = _ours(bench, job)
        theirs = bench.call(f"peers.searches:{function}", split=split, draws=draws, **job.fields["search"])
        yield Row(str(job), ours, peer, Measure(**theirs), "10×")


def ngo_grnn(bench: Bench) -> Iterator[Row]:
    return _same_search(bench, grnn_jobs(bench), "grnn", "the same search over GEMM-form NumPy, in float32")


def gnfa_svr(bench: Bench) -> Iterator[Row]:
    return _same_search(bench, svr_jobs(bench), "svr", "the same search over scikit-learn's SVR")


def gpr(bench: Bench) -> Iterator[Row]:
    for job, target in zip(gpr_jobs(bench), (15, 20), strict=False):
        ours, split = _ours(bench, job)
        enough = np.clip(1.1 * target * ours.value, 30, 90)  # To show whether the target is met.
        theirs = bench.call("peers.searches:gpr", split=split, limit_seconds=enough)
        yield Row(str(job), ours, "scikit-learn", Measure(**theirs), f"{target}×")


def auto(bench: Bench) -> Iterator[Row]:
    """The peer's clock stops at its best trial, and ours at the least budget that matches it: both are hindsight."""
    job, trials = auto_job(bench), bench.size(50, 2)
    ours, split = _ours(bench, job)
    peer = f"LightGBM, {trials} Optuna trials of 5 folds, to its best trial"
    theirs = Measure(**bench.call("peers.boosting:tune", "tables", split=split, trials=trials))
    yield Row(f"{job}, default budget", ours, peer, theirs)
    with bench.service() as service:
        dataset = service.upload(data.table(job.rows, job.inputs))
        for budget in (0.25, 0.5, 1, 2, 4, 8, 16):
            ours, _ = service.tune(dataset, budget_seconds=budget)
            if reached := ours.error <= theirs.error:
                break
    outcome = "to the peer's error" if reached else "short of the peer's error"
    yield Row(f"{job}, {outcome} (budget {budget} s)", ours, peer, theirs, "10×")
