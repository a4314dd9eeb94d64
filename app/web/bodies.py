"""Request bodies: unpacked, and refused as soon as they pass a limit."""

import io
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import FormData, Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from app.errors import Invalid, TooLarge

MEGABYTE = 1 << 20


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(
            "body_too_large",
            f"The body is over this request's limit of {limit // MEGABYTE} MB. Send it in parts.",
        )


def bounded(receive: Receive, limit: int) -> Receive:
    size = 0

    async def receive_bounded() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        check_size(size, limit)
        return message

    return receive_bounded


def gunzipped(receive: Receive) -> Receive:
    """Unpack a gzip body a megabyte at a time, so that a limit stops a small body that unpacks to a huge one."""
    unpacker = zlib.decompressobj(wbits=31)
    packed, more, finished = b"", True, False

    async def receive_unpacked() -> Message:
        nonlocal unpacker, packed, more, finished
        if finished:
            return await receive()
        if more and not packed:
            message = await receive()
            if message["type"] != "http.request":
                return message
            packed, more = message["body"], message["more_body"]
        if unpacker.eof and packed:
            unpacker = zlib.decompressobj(wbits=31)
        try:
            body = unpacker.decompress(packed, MEGABYTE)
        except zlib.error as error:
            raise Invalid("bad_gzip", "The body is not gzip, though its Content-Encoding says so.") from error
        packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
        if not (more or packed or body or unpacker.eof):
            raise Invalid("bad_gzip", "The gzip body is cut short. Send it again.")
        finished = unpacker.eof and not (more or packed)
        return {"type": "http.request", "body": body, "more_body": not finished}

    return receive_unpacked


async def read_body(receive: Receive, limit: int) -> bytes:
    body = io.BytesIO()  # It grows in place, where joining parts would need twice the memory.
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        body.write(message["body"])
        check_size(body.tell(), limit)
        if not message["more_body"]:
            return body.getvalue()


@asynccontextmanager
async def parsed_form(headers: Headers, stream: AsyncGenerator[bytes, None]) -> AsyncIterator[FormData]:
    try:
        form = await MultiPartParser(headers, stream, max_files=1).parse()
    except (MultiPartException, ValueError) as error:
        raise Invalid("bad_form", f"The multipart form cannot be read: {error}") from error
    try:
        yield form
    finally:
        await form.close()


async def file_in_form(content_type: bytes, body: bytes) -> bytes:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield body

    async with parsed_form(Headers(raw=[(b"content-type", content_type)]), stream()) as form:
        for part in form.values():
            if isinstance(part, UploadFile):
                return await part.read()
    raise Invalid("bad_form", "The form has no file. Attach one, as with `curl -F file=@rows.csv`.")
