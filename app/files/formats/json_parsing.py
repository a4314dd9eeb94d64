"""Parse JSON, and long JSON a piece at a time: a parser holds the interpreter's lock, and so holds up every request."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any
from uuid import uuid4

import orjson

from app.errors import Invalid

PIECE_BYTES = 128 << 10
"""About a millisecond of parsing."""
_MAX_DEPTH, _TRIES = 255, 8
_OPENING, _FIRST = re.compile(rb"\["), re.compile(rb"\s*(.?)")
_BETWEEN = {b"{": re.compile(rb"\}\s*(,)(?=\s*\{)"), b"[": re.compile(rb"\]\s*(,)(?=\s*\[)")}
_COMMA = re.compile(rb"(,)(?=\s*[^\s\]])")


def parse_json(body: bytes) -> Any:
    """Parse JSON, which may have a BOM and a bare NaN or Infinity."""
    if len(body) <= 4 * PIECE_BYTES:
        return _parse_whole(body)
    rest, taken = _without_long_arrays(body)
    try:
        document = _parse_whole(rest)
        _put_back(document, taken)
    except Invalid:
        if not taken:
            raise
    # What is left was no array after all, or the JSON is faulty, and the message should name the true place.
    return _parse_whole(body) if taken else document


def leading_pieces(body: bytes, start: int) -> Iterator[tuple[list[Any], int]]:
    """Yield the first elements of the array whose "[" ends at `start`, in lists, each with the offset of the next.

    It stops short of the array's end, or where it finds no cut, and leaves the rest to the caller. A cut is a guess,
    which the parser proves: a piece that ends inside a string or a nested value is no JSON.
    """
    first = _FIRST.match(body, start)
    between, tries, reach = _BETWEEN.get(first[1] if first else b"", _COMMA), _TRIES, start + PIECE_BYTES
    while tries and (cut := between.search(body, reach, start + 8 * PIECE_BYTES)):
        try:
            piece = _parse_whole(b"[%s]" % body[start : cut.start(1)])
        except Invalid:
            tries, reach = tries - 1, cut.end()
        else:
            start = cut.end()
            tries, reach = _TRIES, start + PIECE_BYTES
            yield piece, start


def _without_long_arrays(body: bytes) -> tuple[bytes, dict[str, list[Any]]]:
    """Return the body with a mark in place of the leading elements of each long array, and those by their marks."""
    kept, taken, done = [], {}, 0
    while len(body) - done > 2 * PIECE_BYTES:
        for opening in islice(_OPENING.finditer(body, done), _TRIES):
            if pieces := list(leading_pieces(body, opening.end())):
                taken[mark := uuid4().hex] = [element for piece, _ in pieces for element in piece]
                kept += [body[done : opening.end()], b'"%s",' % mark.encode()]
                done = pieces[-1][1]
                break
        else:
            break
    return b"".join([*kept, body[done:]]), taken


def _put_back(document: Any, taken: dict[str, list[Any]]) -> None:
    """Move the elements that were taken to where their marks are."""
    unseen = [document]
    while taken and unseen:
        if isinstance(value := unseen.pop(), dict):
            unseen += value.values()
        elif isinstance(value, list) and value:
            unseen += value
            if isinstance(value[0], str) and value[0] in taken:
                value[:1] = taken.pop(value[0])


def _parse_whole(body: bytes) -> Any:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        try:
            document = json.loads(body)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            raise Invalid("bad_json", f"This is not valid JSON: {str(error)[:200]}.") from None
    if len(body) > 2 * _MAX_DEPTH and body.count(b"[") + body.count(b"{") > _MAX_DEPTH and _is_deep(document):
        raise _too_deep()
    return document


def _too_deep() -> Invalid:
    return Invalid("bad_json", "The JSON is nested too deeply. Send flat rows.")


def _is_deep(document: Any) -> bool:
    try:
        orjson.dumps(document)  # stops at that depth, far faster than a walk in Python
    except orjson.JSONEncodeError as error:
        return "Recursion" in str(error)
    return False
