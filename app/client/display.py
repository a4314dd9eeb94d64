"""A dataset, a job's progress and a version's scores, in a terminal."""

from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.progress import Progress
from rich.table import Table


def plain_console(stderr: bool = False) -> Console:
    """Return a console on which nothing counts as markup, since column names may be any text."""
    return Console(highlight=False, markup=False, emoji=False, stderr=stderr)


def printable(text: str) -> str:
    """Return text without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def follow(job: Any, fetch: Callable[[str], Any], console: Console) -> Any:
    """Show a progress bar, and return the finished job. `fetch` gets the JSON at a path under /v1."""
    console.print(f"Tuning '{job['model']}' in job {job['id']}.")
    with Progress(console=console) as progress:
        bar = progress.add_task("Tuning", total=1)
        while not job["finished"]:
            job = fetch(f"/jobs/{job['id']}?wait=0.2")
            progress.update(bar, completed=job["progress"], description=f"{job['evaluations']:,} candidates")
    return job


def follow_fleet(fleet: Any, fetch: Callable[[str], Any], console: Console) -> Any:
    """Show a progress bar, and return the finished fleet. `fetch` gets the JSON at a path under /v1."""
    path = f"/fleets/{fleet['name']}"
    console.print(f"Tuning the {fleet['counts']['total']:,} members of '{fleet['name']}'.")
    with Progress(console=console) as progress:
        bar = progress.add_task("Waiting for a worker", total=1)
        while not fleet["finished"]:
            fleet = fetch(f"{path}?wait=0.5&members=false")
            counts = fleet["counts"]
            ended = f"{counts['succeeded']:,} of {counts['total']:,} tuned, {counts['failed']:,} failed"
            progress.update(bar, completed=fleet["progress"], description=ended)
    return fetch(path)


def member_table(fleet: Any, most: int = 20) -> Table:
    """Return a table of a fleet's members that have a version, those with the worst verdicts first."""
    order = ["worse", "unproven", "better"]
    tuned = sorted((one for one in fleet["members"] if one["verdict"]), key=lambda one: order.index(one["verdict"]))
    table = Table("target", "model", "RMSE", "against baselines", "live", title="Scores on rows that tuning never saw")
    for one in tuned[:most]:
        live = "yes" if one["promoted"] else "no"
        table.add_row(printable(one["target"]), one["model"], _number(one["rmse"], ".4g"), one["verdict"], live)
    table.caption = f"and {len(tuned) - most:,} more" if len(tuned) > most else None
    return table


def score_table(version: Any) -> Table:
    """Return a table of a version's scores and those of its baselines."""
    table = Table("", "RMSE", "MAE", "R²", "in the 90% interval", title="Scores on rows that tuning never saw")
    baselines = {f"baseline: {name}": scores for name, scores in version["baselines"].items()}
    for name, scores in ({version["method"]: version["scores"]} | baselines).items():
        cells = [_number(scores[score], ".4g") for score in ("rmse", "mae")]
        table.add_row(name, *cells, _number(scores["r2"], ".3f"), _number(scores["coverage"], ".0%"))
    return table


def column_table(dataset: Any) -> Table:
    """Return a table of a dataset's columns, with their types and ranges."""
    table = Table("column", "type", "unit", "missing", "min", "mean", "max")
    for column in dataset["columns"]:
        words = [printable(column[field] or "") for field in ("name", "type", "unit")]
        numbers = [_number(column.get(field), ".6g") for field in ("min", "mean", "max")]
        table.add_row(*words, f"{column['missing']:,}", *numbers)
    return table


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
