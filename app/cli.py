"""The `softgauge` command. Only `serve` imports the API and the numerics, which take a while."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import sqlalchemy as sa
import typer
from pydantic import ValidationError
from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.client.commands import commands
from app.core.cores import CORES
from app.errors import ApiError
from app.infra import malloc
from app.infra.logs import Origin, origin, start_logging
from app.runtime import backup
from app.runtime.engine import running_engine
from app.runtime.metrics_folder import metrics_folder, remove_abandoned
from app.runtime.startup import make_home, open_database
from app.runtime.weights import weights_cli
from app.runtime.workers import working
from app.settings import Settings

if TYPE_CHECKING:
    from app.keys.service import Keys

cli = typer.Typer(
    help="Soft sensors and forecasts with honest intervals.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
cli.add_typer(commands)
keys_cli = typer.Typer(help="Manage API keys.", no_args_is_help=True)
cli.add_typer(keys_cli, name="keys")
cli.add_typer(weights_cli, name="weights")


@contextmanager
def _settings() -> Iterator[Settings]:
    """Give a command its settings. SIGTERM unwinds it, and what the user can mend is said in one line."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        settings = Settings()
        start_logging(settings.log_level)
        yield settings
    except ApiError as problem:
        sys.exit(problem.detail)
    except ValidationError as error:
        sys.exit("; ".join(f"{cause['loc'][0]}: {cause['msg']}" for cause in error.errors()))
    except (sa.exc.OperationalError, sa.exc.ArgumentError, OSError) as error:
        cause = getattr(error, "orig", error)
        sys.exit(f"{cause}\nCheck SOFTGAUGE_DATABASE_URL and SOFTGAUGE_HOME.")


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    processes: Annotated[int, typer.Option(min=1, help="API processes.")] = 1,
    workers: Annotated[int, typer.Option(min=0, help="Job workers; 0 starts the API alone.")] = CORES,
    engine: Annotated[bool, typer.Option(help="Run connectors, retraining and retention.")] = True,
    demo: Annotated[bool, typer.Option("--demo", help="Tune a model on a simulated sewage plant.")] = False,
) -> None:
    """Migrate the database, then start the API, the job workers and the engine."""
    with _settings() as settings, ExitStack() as cleanup:
        remove_abandoned(home := make_home(settings))
        if processes > 1:
            # The processes add their metrics up through files. The library looks for this when imported.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(cleanup.enter_context(metrics_folder(home)))
        with malloc.gc_frozen():
            from app.runtime.serve import serve

        serve(settings, host, port, processes, workers, engine, demo)


@cli.command()
def worker(workers: Annotated[int, typer.Option(min=1, help="How many jobs run at once.")] = CORES) -> None:
    """Start job workers alone, on any host that reaches the database."""
    with _settings() as settings, working(settings, open_database(settings), workers):
        threading.Event().wait()


@cli.command("engine")
def run_engine() -> None:
    """Start an engine alone: connectors, retraining and retention. Beside an active one, it stands by."""
    with _settings() as settings, running_engine(settings, open_database(settings)):
        threading.Event().wait()


@cli.command()
def simulate(history: Annotated[Path, typer.Argument(help="A new CSV file for the plant's past.")]) -> None:
    """Run a simulated sewage plant as an OPC UA server on this host, to try a connector with. Prints its URL."""
    from app.demo import live, opcua

    start = datetime.now(UTC).replace(microsecond=0) - live.HISTORY * live.PERIOD
    url = opcua.serve_plant(start)
    try:
        with history.open("xb") as file:
            live.history(start).write_csv(file)
    except OSError as error:
        sys.exit(f"{history} cannot be made: {error.strerror}.")
    print(url, flush=True)
    threading.Event().wait()


@cli.command("backup")
def back_up(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Save the whole installation in one file, also while it runs."""
    with _settings() as settings:
        backup.back_up(open_database(settings), file)
    print(f"Saved {file}.")


@cli.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")]) -> None:
    """Load a backup into a new installation, on SQLite or Postgres, also while that runs."""
    with _settings() as settings:
        backup.restore(open_database(settings), file, settings.home)
    print(f"Restored {file}.")


@contextmanager
def _keys() -> Iterator["Keys"]:
    from app.keys.service import Keys

    origin.set(Origin("command line"))
    with _settings() as settings:
        yield Keys(open_database(settings))


@keys_cli.command("create")
def create_key(
    name: Annotated[str, typer.Option(help="Who holds the key.")] = "unnamed",
    scope: Annotated[
        Literal["read", "write", "admin"],
        typer.Option(help="read looks and predicts; write also sends rows."),
    ] = "read",
) -> None:
    """Make a key and print it, this once."""
    from app.keys.schemas import KeyRequest

    with _keys() as keys:
        key = keys.create(KeyRequest.model_validate({"name": name, "scope": scope}))
    print(f"Made the {key.scope} key with id {key.id}. It is not shown again.", file=sys.stderr)
    print(key.key)


@keys_cli.command("list")
def list_keys() -> None:
    """Show the valid keys, without their secrets."""
    from app.web.paging import Paging

    table = Table("id", "name", "scope", "created (UTC)", box=None)
    with _keys() as keys:
        for key in keys.list(Paging(limit=2**31)).items:
            table.add_row(key.id, Text(key.name), key.scope, f"{key.created:%Y-%m-%d %H:%M}")
    Console().print(table)


@keys_cli.command("revoke")
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it.")]) -> None:
    """Revoke a key. A running service refuses it within a second."""
    with _keys() as keys:
        keys.revoke(key_id)
    print(f"Revoked {key_id}.")
