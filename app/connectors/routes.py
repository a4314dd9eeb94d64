"""The routes of connectors."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from app.connectors.interface import ConnectionFailed
from app.connectors.schemas import BrowsedPage, Connector, ConnectorPage, ConnectorPatch, ConnectorRequest
from app.connectors.service import Connectors
from app.errors import Conflict
from app.web.access import ADMIN, READ
from app.web.names import Name
from app.web.paging import Paged
from app.web.preconditions import IfMatch
from app.web.routing import resource_router, service

router = resource_router("connectors")
Service = Annotated[Connectors, service("connectors")]


@router.post("", status_code=201, dependencies=[ADMIN])
def create_connector(body: ConnectorRequest, connectors: Service) -> Connector:
    """Connects to a server of the plant. It writes only to the addresses in `write`."""
    return connectors.create(body)


@router.get("", dependencies=[READ])
def list_connectors(paging: Paged, connectors: Service) -> ConnectorPage:
    """The connectors, by name."""
    return connectors.page(paging)


@router.get("/{name}", dependencies=[READ])
def get_connector(name: Name, response: Response, connectors: Service) -> Connector:
    """Its settings, its state, and each address's newest sample. They are up to a second old."""
    connector, response.headers["ETag"] = connectors.tagged(name)
    return connector


@router.patch("/{name}", dependencies=[ADMIN])
def change_connector(
    name: Name, body: ConnectorPatch, response: Response, connectors: Service, if_match: IfMatch = None
) -> Connector:
    """Changes the fields that are given, and connects anew."""
    connector, response.headers["ETag"] = connectors.change(name, body, if_match)
    return connector


@router.delete("/{name}", status_code=204, dependencies=[ADMIN])
def delete_connector(name: Name, connectors: Service) -> None:
    """Marks its tags and outputs bad, and disconnects. The stored samples stay."""
    connectors.delete(name)


@router.get("/{name}/browse", dependencies=[ADMIN])
def browse_connector(
    name: Name,
    paging: Paged,
    connectors: Service,
    address: Annotated[str, Query(max_length=1000, description="Of a folder. Default: the server's objects.")] = "i=85",
) -> BrowsedPage:
    """The folders and variables under one node of an OPC UA server."""
    settings = connectors.get(name)
    if settings.kind != "opcua":
        raise Conflict("cannot_browse", f"'{name}' speaks {settings.kind}. Only an OPC UA server lists its addresses.")
    from app.connectors.opcua.browse import browse

    try:
        return asyncio.run(browse(settings, connectors.credentials(name), address, paging))
    except ConnectionFailed as failure:
        raise Conflict("connection_failed", str(failure)) from None
