"""Keep messages away from link-local addresses, where a cloud's metadata service hands out credentials.

The rule is applied to the address of each connection as it is about to be made. So it holds for any library, and for a
name that resolves to another address the second time.
"""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

REFUSAL = "It leads to a link-local address or a cloud's metadata service, and those are refused."
_METADATA = (ip_network("fd00:ec2::254"), ip_network("fd20:ce::254"), ip_network("100.100.100.200"))
"""The metadata services that lie outside the link-local ranges."""
_NAT64 = ip_network("64:ff9b::/96")

_refused: ContextVar[list[str] | None] = ContextVar("refused", default=None)


def is_link_local(host: str) -> bool:
    """Return whether a host is such an address, in any spelling. A name is not looked up, and so is not one."""
    try:
        found = socket.getaddrinfo(host.strip("[]").partition("%")[0].rstrip("."), None, flags=socket.AI_NUMERICHOST)
    except (OSError, ValueError):
        return False
    address = ip_address(found[0][4][0])
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ip_address(address.packed[-4:])
    return address.is_link_local or any(address in network for network in _METADATA)


@contextmanager
def refusing_link_local() -> Iterator[list[str]]:
    """Make such connections fail within the block, and give the list that gets the addresses which were refused."""
    _install()
    refused: list[str] = []
    token = _refused.set(refused)
    try:
        yield refused
    finally:
        _refused.reset(token)


@cache
def _install() -> None:
    sys.addaudithook(_check_connection)


def _check_connection(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and (refused := _refused.get()) is not None:
        address = arguments[1]
        if isinstance(address, tuple) and is_link_local(address[0]):
            refused.append(address[0])
            raise PermissionError(REFUSAL)
