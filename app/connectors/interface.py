"""What the engine asks of a protocol. Buffering, retries and the rules of writing are the engine's, written once."""

import asyncio
import socket
import struct
from collections.abc import Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError

from app.connectors.schemas import ConnectorSettings, Credentials, OfferedCertificate
from app.core.data.frame import GOOD

TIMEOUT_SECONDS = 4
"""A server that is silent for this long, when it should answer, is taken for lost."""
RETRY_SECONDS = 10
"""How often an address that the server has refused is tried again."""
NO_LINGER = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
"""Without this option, a closed socket would still deliver an old write once a cut cable is mended."""

NO_DELAY = socket.IPPROTO_TCP, socket.TCP_NODELAY, 1

Value = float | str | None
Options = TypeVar("Options", bound=BaseModel)


class ConnectionFailed(Exception):
    """The connection cannot be made, or is lost. The message is for the user, and holds no secret."""


class NotTrusted(ConnectionFailed):
    """The server's certificate is not the one that an admin has named."""

    def __init__(self, url: str, offered: OfferedCertificate) -> None:
        super().__init__(
            f"The certificate of {url} is not trusted. "
            f"It names {offered.subject!r} and has the SHA-256 fingerprint {offered.fingerprint}. "
            "If the server's own display shows the same, set `server_certificate` to that fingerprint."
        )
        self.offered = offered


class Receiver(Protocol):
    """Takes what a session reads. Times are the source's, in microseconds, and qualities are 192, 64 or 0."""

    gap_start: int | None
    """From when on readings may have been missed. A session that can fetch them resets it when it has."""

    def change(self, column: str, value: Value, quality: int, time: int | None) -> None:
        """Take a new reading."""

    def present(self, column: str, value: Value, quality: int, time: int | None) -> None:
        """Take the value that an address holds now, however long it has held it."""

    def past(self, column: str, value: Value, quality: int, time: int | None) -> None:
        """Take an earlier reading, which may no longer hold."""

    def fault(self, column: str, problem: str) -> None:
        """Note that one address gives no value, and why."""

    async def room(self) -> None:
        """Wait until few samples are waiting to be stored."""


@dataclass(frozen=True)
class PlantWrite:
    """One number for one address."""

    address: str
    role: str
    """The field of `Outputs` that names the address."""
    number: float | None
    quality: int = GOOD
    alone: bool = False
    """No other address tells the plant this number's quality."""

    @property
    def bare(self) -> float | None:
        """The number, if it may be written where no status goes with it."""
        return None if self.alone and self.quality != GOOD else self.number


class Session(Protocol):
    """One connection. Each method raises `ConnectionFailed` once it is lost."""

    async def read(self, receiver: Receiver) -> None:
        """Deliver readings for as long as the connection lasts."""

    async def write(self, writes: Sequence[PlantWrite]) -> dict[str, str]:
        """Write, and return a problem for each address that refused."""


class Driver(Protocol):
    """The package of one protocol."""

    def prepare(self, settings: ConnectorSettings, credentials: Credentials) -> None:
        """Fill in defaults, or raise a `ValueError` that says what is wrong. It makes no connection."""

    def connect(self, settings: ConnectorSettings, credentials: Credentials) -> AbstractAsyncContextManager[Session]:
        """Open a session, or raise `ConnectionFailed`."""


def driver(kind: str) -> Driver:
    """Return a protocol's package. It is imported only now, since its library is slow to load."""
    return cast(Driver, import_module(f"app.connectors.{kind}"))


def address_options(schema: type[Options], address: str, **fixed: object) -> Options:
    """Read the options of an address such as `place#name=value&name=value`."""
    try:
        return schema.model_validate(dict(parse_qsl(address.partition("#")[2], keep_blank_values=True)) | fixed)
    except ValidationError as error:
        cause = error.errors()[0]
        raise ValueError(f"In the address {address!r}, `{cause['loc'][0]}`: {cause['msg']}.") from None


def refuse_unused(settings: ConnectorSettings, credentials: Credentials, *fields: str) -> None:
    """Refuse settings that would have no effect, so that nobody believes in a protection that is not there."""
    given = dict(settings) | dict(credentials)
    for name in fields:
        if given[name] and (name, given[name]) != ("security", "none"):
            raise ValueError(f"`{name}` has no effect on a connection to {settings.url}. Leave it out.")


async def until_one_fails(*work: Coroutine[Any, Any, None]) -> None:
    """Run coroutines together. The first that raises ends the others, and its error is raised as it is."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
