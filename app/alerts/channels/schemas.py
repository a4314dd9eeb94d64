"""Channels, as the API takes and gives them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from app.web.names import Name
from app.web.paging import Page

ChannelKind = Literal["webhook", "mail", "slack", "teams"]


class ChannelPatch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: SecretStr = Field(
        max_length=4000,
        description="`http` or `https` for a webhook, or Apprise's `mailto`, `mailtos`, `slack` or `workflows`. "
        "It is never shown again.",
        examples=["https://pager.example.com/hooks/plant"],
    )


class ChannelRequest(ChannelPatch):
    name: Name = Field(examples=["on-call"])


class Channel(BaseModel):
    name: str
    kind: ChannelKind
    address: str = Field(description="The part of the URL that is no secret.")
    state: Literal["unused", "working", "failing"] = Field(description="By the last attempt to send.")
    error: str | None
    failures: int = Field(description="The attempts that have failed since the last that worked.")
    waiting: int = Field(description="The events that are still to be delivered.")
    delivered: datetime | None = Field(description="When a message last got through.")
    alerts: list[str] = Field(description="Those that send to it.")
    created: datetime
    secret: str | None = Field(
        default=None, description="The key that signs a webhook. Only the answer that made it has it."
    )


class ChannelPage(Page[Channel]):
    pass


class ChannelTest(BaseModel):
    delivered: bool
    error: str | None
