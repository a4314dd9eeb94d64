"""The routes of channels."""

from typing import Annotated

from fastapi import Query, Response

from app.alerts.channels.schemas import Channel, ChannelPage, ChannelPatch, ChannelRequest, ChannelTest
from app.alerts.channels.service import Channels
from app.web.access import ADMIN, READ
from app.web.names import Name
from app.web.paging import Paged
from app.web.preconditions import IfMatch
from app.web.routing import resource_router, service

router = resource_router("channels")
Service = Annotated[Channels, service("channels")]


@router.post("", status_code=201, dependencies=[ADMIN])
def create_channel(body: ChannelRequest, channels: Service) -> Channel:
    """Adds a place to send events to. A webhook's signing `secret` is in this answer alone."""
    return channels.create(body)


@router.get("", dependencies=[READ])
def list_channels(paging: Paged, channels: Service) -> ChannelPage:
    """The channels, by name."""
    return channels.page(paging)


@router.get("/{name}", dependencies=[READ])
def get_channel(name: Name, response: Response, channels: Service) -> Channel:
    """Whether messages get through to it, and how many wait."""
    channel, response.headers["ETag"] = channels.get(name)
    return channel


@router.patch("/{name}", dependencies=[ADMIN])
def change_channel(
    name: Name, body: ChannelPatch, response: Response, channels: Service, if_match: IfMatch = None
) -> Channel:
    """Gives it another URL, to which its waiting events then go."""
    channel, response.headers["ETag"] = channels.change(name, body, if_match)
    return channel


@router.delete("/{name}", status_code=204, dependencies=[ADMIN])
def delete_channel(
    name: Name,
    channels: Service,
    force: Annotated[bool, Query(description="Also take it out of the alerts that send to it.")] = False,
) -> None:
    """Deletes the channel. What waits for it is not sent."""
    channels.delete(name, force)


@router.post("/{name}/test", dependencies=[ADMIN])
def test_channel(name: Name, channels: Service) -> ChannelTest:
    """Sends a test message, once, and says whether it got through."""
    return channels.test(name)
