"""Read a connection's bytes as HTTP/1.1 requests, and write those out again for uvicorn."""

from collections import deque

import httptools

MAX_HEAD_BYTES = 256 << 10


class BadRequest(Exception):
    """The bytes are no HTTP that is served here."""


class IncomingRequest:
    """A request whose head has come, and as much of its body as has."""

    __slots__ = "body", "headers", "is_complete", "keeps_alive", "method", "named", "url", "version"

    def __init__(self, parser: httptools.HttpRequestParser, url: bytes, headers: list[tuple[bytes, bytes]]) -> None:
        self.method, self.url, self.version = parser.get_method(), url, parser.get_http_version()
        self.headers, self.named = headers, dict(headers)
        self.keeps_alive = self.version == "1.1" and parser.should_keep_alive()
        self.body: list[bytes] = []
        self.is_complete = False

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
        self._restart()

    def feed(self, data: bytes) -> None:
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

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        self._newest = IncomingRequest(self._parser, self._url, self._headers)
        self.requests.append(self._newest)
        self._url, self._headers, self._unparsed_bytes = b"", [], 0

    def on_body(self, body: bytes) -> None:
        self._newest.body.append(body)
        self._unparsed_bytes = 0

    def on_message_complete(self) -> None:
        self._newest.is_complete = True
        self._headers.clear()  # Trailers.
