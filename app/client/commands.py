"""`softgauge upload`, `tune`, `fleet` and `predict`. Each imports its libraries when run, to keep `--help` quick."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

commands = typer.Typer()

LOCAL = "http://127.0.0.1:8000"
Url = Annotated[str, typer.Option(envvar="SOFTGAUGE_URL", help="Where the service runs.")]
Key = Annotated[
    str | None, typer.Option(envvar="SOFTGAUGE_API_KEY", help="Default, on this machine: the saved admin key.")
]
File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV, Excel, Parquet or JSON.")]
Extra = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other option of the request; may be repeated."),
]
Features = Annotated[
    list[str] | None, typer.Option("--feature", help="A column to predict from; may be repeated. Default: all.")
]
Kind = Annotated[
    Literal["table", "sensor", "forecast"] | None,
    typer.Option(help="Default: sensor where the dataset has times, else table."),
]
Steps = Annotated[int | None, typer.Option(help="Makes it a forecast, of this many periods ahead.")]
Method = Annotated[str | None, typer.Option(help="Such as gpr or svr. Default: all of them race.")]
Budget = Annotated[float | None, typer.Option(metavar="SECONDS", help="The most time to spend on a model.")]


@commands.command()
def upload(
    file: File,
    name: Annotated[str | None, typer.Option(help="The dataset. Default: the file's name.")] = None,
    append: Annotated[bool, typer.Option("--append", help="Merge into a dataset that exists.")] = False,
    prefix: Annotated[str | None, typer.Option(help="Goes before the names of its number columns.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let it replace most of the values that it meets.")
    ] = False,
    extra: Extra = None,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Make a dataset from a file, and show how it was read."""
    from app.client.connection import call, connected
    from app.client.display import column_table, plain_console, printable

    name, options = name or _name_from(file.stem), _pairs(extra)
    options |= ({"prefix": prefix} if prefix else {}) | ({"replace": "true"} if replace else {})
    with connected(url, key) as client:
        if append:
            path = f"/datasets/{quote(name, safe='')}"
            written = call(client, "POST", f"{path}/rows", params=options, content=_blocks(file)).json()
            counts = "Values added: {added:,}; replaced: {replaced:,}; hidden by a withdrawal: {hidden:,}."
            notes = [*written["notes"], counts.format(**written)]
            dataset = call(client, "GET", path).json()
        else:
            dataset = call(client, "POST", "/datasets", params=options | {"name": name}, content=_blocks(file)).json()
            notes = dataset["reading"]["notes"]
    span = f", from {dataset['start']} to {dataset['end']}" if dataset["start"] else ""
    summary = f"The dataset '{name}' has {dataset['rows']:,} rows{span}."
    plain_console().print(column_table(dataset))
    print(*map(printable, notes), summary, sep="\n")


@commands.command()
def tune(
    dataset: Annotated[str, typer.Argument(help="As `upload` named it.")],
    target: Annotated[str, typer.Argument(help="The column to predict.")],
    model: Annotated[str | None, typer.Option(help="The model's name. Default: DATASET-TARGET.")] = None,
    features: Features = None,
    task: Kind = None,
    steps: Steps = None,
    method: Method = None,
    budget: Budget = None,
    extra: Extra = None,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Tune a model on a dataset, and show its scores. Ctrl-C cancels the job."""
    from app.client.connection import call, connected
    from app.client.display import follow, plain_console, printable, score_table

    model = model or _name_from(f"{dataset}-{target}")
    request = {"model": model, "dataset": dataset, "target": target}
    request |= _settings(features, task, steps, method, budget, extra)
    with connected(url, key) as client:
        job = call(client, "POST", "/jobs", content=json.dumps(request)).json()
        try:
            job = follow(job, lambda path: call(client, "GET", path).json(), plain_console(stderr=True))
        except KeyboardInterrupt:
            job = call(client, "POST", f"/jobs/{job['id']}/cancel").json()
        if job["status"] != "succeeded":
            sys.exit(printable(job["error"] or f"The job was {job['status']}."))
        version = call(client, "GET", f"/models/{job['model']}/versions/{job['version']}").json()
    plain_console().print(score_table(version))
    notes = map(
        printable, dict.fromkeys(filter(None, [version.get("verdict_detail"), *version["notes"], *job["notes"]]))
    )
    outcome = "is live" if job["promoted"] else "is saved, but is not live"
    print(*notes, f"Version {job['version']} of '{job['model']}' {outcome}.", sep="\n")


@commands.command()
def fleet(
    dataset: Annotated[str, typer.Argument(help="As `upload` named it.")],
    targets: Annotated[list[str], typer.Argument(help="Columns, or patterns in quotes, such as 'site-*'.")],
    name: Annotated[str | None, typer.Option(help="The fleet's name. Default: the dataset's.")] = None,
    features: Features = None,
    task: Kind = None,
    steps: Steps = None,
    method: Method = None,
    budget: Budget = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Also save the members' answers, as CSV.")
    ] = None,
    extra: Extra = None,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Tune a model for each of many columns, and show how they did. Ctrl-C cancels those that are not done."""
    from app.client.connection import call, connected
    from app.client.display import follow_fleet, member_table, plain_console, printable

    request = {"name": name or dataset, "dataset": dataset, "targets": targets}
    request |= _settings(features, task, steps, method, budget, extra)
    with connected(url, key) as client:
        found = call(client, "POST", "/fleets", content=json.dumps(request)).json()
        try:
            found = follow_fleet(found, lambda path: call(client, "GET", path).json(), plain_console(stderr=True))
        except KeyboardInterrupt:
            found = call(client, "POST", f"/fleets/{found['name']}/cancel").json()
        if found["counts"]["succeeded"]:
            plain_console().print(member_table(found))
        failures = [f"{one['target']} failed: {one['error']}" for one in found["members"] if one["status"] == "failed"]
        totals = [f"{total} is the total of {len(parts):,} members." for total, parts in found["totals"].items()]
        summary = "The fleet '{name}' has tuned {counts[succeeded]:,} of its {counts[total]:,} members.".format(**found)
        print(*map(printable, [*failures, *found["notes"], *totals]), summary, sep="\n")
        if found["status"] != "succeeded":
            sys.exit(printable(found["error"] or "The rest were cancelled."))
        if output:
            path = f"/fleets/{found['name']}/{'forecast' if found['task'] == 'forecast' else 'current'}"
            output.write_bytes(call(client, "GET", path, params={"format": "csv"}).content)


@commands.command()
def predict(
    model: Annotated[str, typer.Argument(help="As `tune` named it.")],
    file: File,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Default: standard output.")
    ] = None,
    limit: Annotated[float | None, typer.Option(help="Also give the chance of a true value above this.")] = None,
    extra: Extra = None,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Predict each row of a file, as CSV in the same order."""
    from app.client.connection import call, connected

    if output and output.exists() and output.samefile(file):
        raise typer.BadParameter("it would overwrite the file to predict.", param_hint="--output")
    options = _pairs(extra) | {"format": "csv"} | ({} if limit is None else {"limit": str(limit)})
    with connected(url, key) as client:
        answer = call(client, "POST", f"/models/{quote(model, safe='')}/predict", params=options, content=_blocks(file))
        (output.write_bytes if output else sys.stdout.buffer.write)(answer.content)
    qualities = Counter(row["quality"] for row in csv.DictReader(io.StringIO(answer.text, newline="")))
    counts = ", ".join(f"{qualities[quality]:,} {quality}" for quality in ("good", "uncertain", "bad"))
    print(f"Predicted {qualities.total():,} rows: {counts}.", file=sys.stderr)


def _settings(
    features: list[str] | None,
    task: str | None,
    steps: int | None,
    method: str | None,
    budget: float | None,
    extra: list[str] | None,
) -> dict[str, Any]:
    """Return the fields of a job that the options give."""
    own = task and {"kind": task} if steps is None else {"kind": task or "forecast", "steps": steps}
    fields = {"features": features, "task": own, "method": method, "budget_seconds": budget}
    given = {name: value for name, value in fields.items() if value is not None}
    return given | {name: _json_or_text(value) for name, value in _pairs(extra).items()}


def _name_from(text: str) -> str:
    """Return the nearest name that the service takes."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-._")[:64] or "data"


def _pairs(extra: list[str] | None) -> dict[str, str]:
    if wrong := [pair for pair in extra or () if "=" not in pair]:
        raise typer.BadParameter(f"{wrong[0]!r} is not NAME=VALUE.", param_hint="--set")
    return dict(pair.split("=", 1) for pair in extra or ())


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value


def _blocks(file: Path) -> Iterator[bytes]:
    """Yield a file in blocks, so that it is sent with no length, which a pipe does not have."""
    with file.open("rb") as stream:
        if not stream.peek(1):  # With no body, the service would make an empty dataset.
            sys.exit(f"{file} is empty. Export it again.")
        while block := stream.read(1 << 20):
            yield block
