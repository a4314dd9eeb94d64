"""A live feed's few rows or samples, on the fast path. Routing them would take longer than their write."""

from collections.abc import Callable

from app.datasets.routes import FEW_SAMPLES_BYTES, router, rows_written, samples_written
from app.datasets.samples import parse_samples
from app.datasets.schemas import DEFAULT_WRITE_OPTIONS
from app.datasets.service import Datasets
from app.datasets.storage.records import Receipt
from app.datasets.storage.transaction import Idempotency
from app.datasets.uploads import idempotency_of
from app.datasets.writing.parsing import records_in
from app.web.access import WRITE
from app.web.calls import Call, Declined, FastRoute
from app.web.routing import named_path


def live_write_routes(datasets: Datasets) -> list[FastRoute]:
    """Return the routes for JSON with no options. Their twins in `routes` take all else."""

    def write_rows(call: Call) -> None:
        idempotency = _admitted(call)
        if not (records := records_in(call.body)):
            raise Declined
        stored = datasets.write_records(call.name, records, DEFAULT_WRITE_OPTIONS, idempotency)
        call.after(stored, _replying(call, rows_written))

    def write_samples(call: Call) -> None:
        idempotency = _admitted(call)
        stored = datasets.write_samples(call.name, *parse_samples(call.body, ""), idempotency)
        call.after(stored, _replying(call, samples_written))

    return [
        FastRoute("write_rows", "POST", named_path(router, "/{name}/rows"), write_rows),
        FastRoute("write_samples", "POST", named_path(router, "/{name}/samples"), write_samples, FEW_SAMPLES_BYTES),
    ]


def _admitted(call: Call) -> Idempotency | None:
    if call.query:
        raise Declined
    WRITE.dependency.check(call.caller)
    key = call.headers.get(b"idempotency-key")
    return None if key is None else idempotency_of(key.decode("latin-1").rstrip(" \t"), [], [call.body])


def _replying(call: Call, written: Callable[[Receipt], bytes]) -> Callable[[Receipt], None]:
    return lambda receipt: call.reply((b"application/json", written(receipt)))
