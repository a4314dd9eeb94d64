"""Read a connection's bytes as HTTP/1.1 requests, and write those out again for uvicorn."""

from collections import deque
from dataclasses import dataclass

import httptools

MAX_HEAD_BYTES = 256 << 10
_LONGEST_REPEAT = 2048


class BadRequest(Exception):
    """The bytes are no HTTP that is served here."""


@dataclass(slots=True)
class IncomingRequest:
    """A request whose head has come, and as much of its body as has."""

    method: bytes
    url: bytes
    version: str
    headers: list[tuple[bytes, bytes]]
    named: dict[bytes, bytes]
    keeps_alive: bool
    body: list[bytes]
    is_complete: bool

    def head(self) -> bytes:
        """Return the head as it was sent, but for any offer to upgrade."""
        lines = [b"%s %s HTTP/%s" % (self.method, self.url, self.version.encode())]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def take_body(self) -> bytes:
        """Return what has come of the body since the last call, framed as the head says."""
        body, self.body = b"".join(self.body), []
        if b"transfer-encoding" not in self.named:
            return body
        return (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n" * self.is_complete


class RequestReader:
    """Appends each request to `requests` as soon as its head has come. The `on_` methods are for httptools."""

    def __init__(self) -> None:
        self.requests: deque[IncomingRequest] = deque()
        self._url, self._headers = b"", list[tuple[bytes, bytes]]()
        self._unparsed_bytes = 0
        """Of a head, or of trailers, that has not ended yet."""
        self._is_between = True
        """Whether the last byte ended a request."""
        self._repeated: dict[tuple[bytes, int], IncomingRequest] = {}
        """The newest short requests that came in one piece, by their heads and their lengths."""
        self._restart()

    def feed(self, data: bytes) -> None:
        """Read more bytes. A poller sends the same head again and again, which is parsed once."""
        if not self._is_between:
            return self._parse(data)
        head, _, body = data[: _LONGEST_REPEAT + 1].partition(b"\r\n\r\n")
        if (like := self._repeated.get((head, len(data)))) is not None:
            repeat = like.method, like.url, like.version, like.headers, like.named
            return self.requests.append(IncomingRequest(*repeat, True, [body], True))
        before = len(self.requests)
        self._parse(data)
        if len(data) <= _LONGEST_REPEAT and self._is_between and len(self.requests) == before + 1:
            request = self.requests[-1]
            is_plain = request.keeps_alive and b"transfer-encoding" not in request.named
            if is_plain and head.startswith(request.method) and body == b"".join(request.body):
                self._repeated = dict(list(self._repeated.items())[-7:]) | {(head, len(data)): request}

    def _parse(self, data: bytes) -> None:
        self._is_between = False
        self._unparsed_bytes += len(data)
        while data:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserError as error:
                raise BadRequest("Invalid HTTP request received.") from error
            except httptools.HttpParserUpgrade as stop:
                # Java's HttpClient offers h2c. The parser then drops the body, so it reads the request again.
                offer = self.requests.pop()
                if b"upgrade" not in offer.named:
                    raise BadRequest("This is no proxy.") from stop
                data = offer.head() + data[stop.args[0] :]
                self._restart()
        if self._unparsed_bytes > MAX_HEAD_BYTES:
            raise BadRequest(f"The request's head is over {MAX_HEAD_BYTES >> 10} kB.")

    def _restart(self) -> None:
        self._parser = httptools.HttpRequestParser(self)
        self._parser.set_dangerous_leniencies(lenient_data_after_close=True)  # Such data is never answered.

    def on_message_begin(self) -> None:
        self._is_between = False

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        parser, headers, version = self._parser, self._headers, self._parser.get_http_version()
        keeps_alive = version == "1.1" and parser.should_keep_alive()
        self._newest = IncomingRequest(
            parser.get_method(), self._url, version, headers, dict(headers), keeps_alive, [], False
        )
        self.requests.append(self._newest)
        self._url, self._headers, self._unparsed_bytes = b"", [], 0

    def on_body(self, body: bytes) -> None:
        self._newest.body.append(body)
        self._unparsed_bytes = 0

    def on_message_complete(self) -> None:
        self._newest.is_complete = self._is_between = True
        self._headers.clear()  # Trailers.
