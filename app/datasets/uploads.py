"""A request's body or its form's file, kept on disk if it is large."""

import hashlib
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, TypeVar, cast

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from app.datasets.schemas import CreateOptions
from app.datasets.storage.transaction import Idempotency
from app.errors import Invalid
from app.web.bodies import MEGABYTE, parsed_form

T = TypeVar("T")

_LARGE_FILES, _SMALL_FILES = CapacityLimiter(2), CapacityLimiter(4)


class Upload:
    """A request's file. Calling it reads the file into memory."""

    def __init__(self, file: BinaryIO, size: int, request: Request) -> None:
        self._file, self.size, self._request = file, size, request

    def __call__(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    async def in_turn(self, work: Callable[..., T], *arguments: object) -> T:
        """Do the work that reads the file in a thread, once there is room. A small file waits for no large one."""
        return await run_sync(work, *arguments, limiter=_LARGE_FILES if self.size > MEGABYTE else _SMALL_FILES)

    async def idempotency(self) -> Idempotency | None:
        if (key := self._request.headers.get("idempotency-key")) is None:
            return None
        self._file.seek(0)
        request = key, self._request.query_params.multi_items(), iter(lambda: self._file.read(MEGABYTE), b"")
        return idempotency_of(*request) if self.size < MEGABYTE else await run_in_threadpool(idempotency_of, *request)


def idempotency_of(key: str, query: list[tuple[str, str]], body: Iterable[bytes]) -> Idempotency:
    """Return an Idempotency-Key with the digest of its request, or refuse a malformed one."""
    if not (0 < len(key) <= 255 and key.isprintable()):
        raise Invalid("bad_idempotency_key", "An Idempotency-Key has 1 to 255 printable characters.")
    digest = hashlib.sha256(repr(sorted(query)).encode())
    for block in body:
        digest.update(block)
    return Idempotency(key, digest.hexdigest())


@asynccontextmanager
async def uploaded(request: Request) -> AsyncIterator[Upload]:
    """Receive a request's body, or the one file in its form, and delete it afterwards."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with parsed_form(request.headers, request.stream()) as form:
            files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            if not files or (form.keys() - {"name"}) & CreateOptions.model_fields.keys():
                raise Invalid("bad_form", "Attach one file, as with `curl -F file=@rows.csv`. Options go in the URL.")
            yield Upload(files[0].file, files[0].size or 0, request)
        return
    with SpooledTemporaryFile(MEGABYTE) as spool:
        file = UploadFile(cast(BinaryIO, spool), size=0)
        parts, held = [], 0
        async for part in request.stream():
            parts.append(part)
            # Past its spool, each write is a hop to a thread. An empty part is the last.
            if (held := held + len(part)) > 4 * MEGABYTE or not part:
                await file.write(b"".join(parts))
                parts, held = [], 0
        yield Upload(file.file, file.size or 0, request)
