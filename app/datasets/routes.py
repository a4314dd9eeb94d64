"""The routes of datasets."""

import asyncio
import io
from collections.abc import Sequence
from typing import Annotated, Any

import orjson
from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.datasets import selection
from app.datasets.samples import parse_samples
from app.datasets.schemas import (
    Affected,
    ConcurrencyRequest,
    CorrectionPage,
    CorrectionsQuery,
    CreateOptions,
    Dataset,
    DatasetPage,
    DatasetPatch,
    Preview,
    PreviewOptions,
    RowPage,
    RowsQuery,
    RowsRequest,
    SampleInput,
    SampleOptions,
    SamplesWritten,
    WithdrawalQuery,
    WriteOptions,
    Written,
)
from app.datasets.service import Datasets
from app.datasets.storage.records import Receipt
from app.datasets.uploads import Upload, uploaded
from app.datasets.writing.parsing import records_in
from app.errors import Forbidden
from app.files import write_csv
from app.web.access import ADMIN, READ, WRITE
from app.web.bodies import MEGABYTE, read_body
from app.web.calls import SMALL_BODY
from app.web.names import Name
from app.web.paging import Paged
from app.web.preconditions import IfMatch
from app.web.routing import resource_router, service

router = resource_router("datasets")
Service = Annotated[Datasets, service("datasets")]

FEW_SAMPLES_BYTES, MAX_SAMPLES_BYTES = MEGABYTE // 8, 32 * MEGABYTE
"""Up to the first, parsing takes about a millisecond and stays on the event loop."""
_SAMPLES = {
    "title": "SamplesRequest",
    "type": "object",
    "required": ["samples"],
    "properties": {"samples": {"type": "array", "items": SampleInput.model_json_schema()}},
    "examples": [{"samples": [{"column": "flow", "time": "2025-03-04T08:00:00Z", "value": 820, "quality": "good"}]}],
}
_BINARY = {"type": "string", "format": "binary"}
_FILE = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}},
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A resend under the same key stores nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}


def _takes(content: dict[str, Any], required: bool = True) -> dict[str, Any]:
    """Describe the body of a route that reads its own, which FastAPI cannot see."""
    return {"requestBody": {"required": required, "content": content}, "parameters": [_IDEMPOTENCY_KEY]}


@router.post("", status_code=201, dependencies=[WRITE], openapi_extra=_takes(_FILE, required=False))
async def create_dataset(request: Request, options: Annotated[CreateOptions, Query()], datasets: Service) -> Dataset:
    """Makes a dataset from a file, whose format is told from its content. With no body it starts empty."""
    async with uploaded(request) as upload:
        # A file that was attached but is empty is a mistake.
        body = upload if upload.size or "multipart" in request.headers.get("content-type", "") else None
        return await upload.in_turn(datasets.create, body, options, await upload.idempotency())


@router.post("/preview", dependencies=[WRITE], openapi_extra={"requestBody": {"required": True, "content": _FILE}})
async def preview_dataset(request: Request, options: Annotated[PreviewOptions, Query()], datasets: Service) -> Preview:
    """Shows what a write would store, in a new dataset or in the one that `dataset` names, and stores nothing."""
    async with uploaded(request) as upload:
        return await upload.in_turn(datasets.preview, upload, options, options.dataset)


@router.get("", dependencies=[READ])
def list_datasets(paging: Paged, datasets: Service) -> DatasetPage:
    """Lists the datasets by name."""
    return datasets.list(paging)


@router.get("/{name}", dependencies=[READ])
def get_dataset(name: Name, response: Response, datasets: Service) -> Dataset:
    """Gives the summary: its columns, its span, its settings, and how it was read. The `ETag` is of its settings."""
    summary, response.headers["ETag"] = datasets.tagged_summary(name)
    return summary


@router.patch("/{name}", dependencies=[ADMIN])
def change_dataset(
    name: Name, body: DatasetPatch, response: Response, datasets: Service, if_match: IfMatch = None
) -> Dataset:
    """Changes how the writes are read, and reads them all again. Only `keep_days` deletes any."""
    datasets.change(name, body, if_match)
    return get_dataset(name, response, datasets)


@router.delete("/{name}", status_code=204, dependencies=[ADMIN])
def delete_dataset(name: Name, datasets: Service, force: bool = False) -> None:
    """Deletes it for good, with all its revisions. If models, counts or connectors need it, that takes `force`."""
    datasets.delete(name, force)


@router.post(
    "/{name}/rows",
    dependencies=[WRITE],
    response_model=Written,
    openapi_extra=_takes({"application/json": {"schema": RowsRequest.model_json_schema()}} | _FILE),
)
async def write_rows(
    request: Request, name: Name, options: Annotated[WriteOptions, Query()], datasets: Service
) -> Response:
    """Adds rows, from JSON or a file. They are durable when it answers. New columns are welcome."""
    async with uploaded(request) as upload:
        return Response(await _write(datasets, name, upload, options), media_type="application/json")


async def _write(datasets: Datasets, name: str, upload: Upload, options: WriteOptions) -> bytes:
    idempotency = await upload.idempotency()
    if upload.size <= SMALL_BODY and (records := records_in(upload())):
        receipt = await asyncio.wrap_future(datasets.write_records(name, records, options, idempotency))
    else:
        receipt = await upload.in_turn(datasets.write_file, name, upload, options, idempotency)
    return rows_written(receipt)


def rows_written(receipt: Receipt) -> bytes:
    """Return the JSON of `Written`."""
    return _answer(receipt, written=receipt.written)


def _answer(receipt: Receipt, **more: object) -> bytes:
    counts = {"added": receipt.added, "replaced": receipt.replaced, "hidden": receipt.hidden}
    return orjson.dumps({"revision": receipt.revision, **more, **counts, "notes": receipt.notes})


@router.post(
    "/{name}/samples",
    dependencies=[WRITE],
    response_model=SamplesWritten,
    openapi_extra=_takes({"application/json": {"schema": _SAMPLES}}),
)
async def write_samples(
    request: Request, name: Name, options: Annotated[SampleOptions, Query()], datasets: Service
) -> Response:
    """Adds typed samples, each with its own time and quality. One that is unusable is rejected, and the rest stored."""
    body = await read_body(request.receive, MAX_SAMPLES_BYTES)
    return Response(await _write_samples(datasets, name, request, body, options), media_type="application/json")


async def _write_samples(datasets: Datasets, name: str, request: Request, body: bytes, options: SampleOptions) -> bytes:
    idempotency = await Upload(io.BytesIO(body), len(body), request).idempotency()
    few, prefix = len(body) <= FEW_SAMPLES_BYTES, options.prefix or ""
    samples, faults = parse_samples(body, prefix) if few else await run_in_threadpool(parse_samples, body, prefix)
    stored = datasets.write_samples(name, samples, faults, idempotency, options.reason)
    return samples_written(await asyncio.wrap_future(stored))


def samples_written(receipt: Receipt) -> bytes:
    """Return the JSON of `SamplesWritten`."""
    rejected = [{"index": index, "detail": detail} for index, detail in receipt.rejected]
    return _answer(receipt, accepted=receipt.written, rejected=rejected)


@router.get(
    "/{name}/rows",
    dependencies=[READ],
    response_model=RowPage,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def read_rows(request: Request, name: Name, query: Annotated[RowsQuery, Query()], datasets: Service) -> Response:
    """Gives a page of rows, in time order. In CSV, the `Link` header leads to the next page."""
    shown = selection.show(snapshot := datasets.view(name).materialized, query)
    if query.format == "json":
        page = {"rows": shown.records(), "ids": shown.ids, "next": shown.next}
        return Response(orjson.dumps(page), media_type="application/json")
    following = request.url.remove_query_params("key").include_query_params(after=shown.next)
    headers = {"Link": f'<{following.path}?{following.query}>; rel="next"'} if shown.next else None
    return Response(
        write_csv(shown.in_zone(snapshot.timezone) if query.local else shown.table),
        headers=headers,
        media_type="text/csv",
    )


@router.delete("/{name}/rows", dependencies=[ADMIN])
def withdraw_rows(name: Name, query: Annotated[WithdrawalQuery, Query()], datasets: Service) -> Affected:
    """Hides these values, also if they are sent again, until they are restored. A correction shows."""
    return datasets.withdraw(name, query)


@router.post("/{name}/rows/restore", dependencies=[ADMIN])
def restore_rows(name: Name, query: Annotated[WithdrawalQuery, Query()], datasets: Service) -> Affected:
    """Shows withdrawn values again."""
    return datasets.withdraw(name, query, restore=True)


@router.get("/{name}/corrections", dependencies=[READ])
def list_corrections(name: Name, query: Annotated[CorrectionsQuery, Query()], datasets: Service) -> CorrectionPage:
    """Lists the values that were replaced, withdrawn or restored, in the rows named. The newest change comes first."""
    return datasets.correction_page(name, query)


@router.get("/{name}/dependents", dependencies=[READ])
def list_dependents(name: Name, datasets: Service) -> dict[str, Sequence[str]]:
    """Names the models, counts, connectors and fleets that would stop if it were deleted."""
    return datasets.needed_by(name)


@router.post("/{name}/concurrency", status_code=201, dependencies=[WRITE])
def count_sessions(request: Request, name: Name, body: ConcurrencyRequest, datasets: Service) -> Dataset:
    """Makes a read-only dataset of the users online in each period, which follows this session log as it grows."""
    try:
        ADMIN.dependency.check(request.scope["caller"])
    except Forbidden:
        return datasets.count_sessions(name, body, may_change_log=False)
    return datasets.count_sessions(name, body)
