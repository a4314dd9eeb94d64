"""Check a channel's URL, and send one message to it. No error or log line of this module holds the URL."""

import logging
import re
import secrets
import ssl
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote

import httpx
from standardwebhooks import Webhook

from app.alerts.channels.link_local import REFUSAL, is_link_local, refusing_link_local
from app.alerts.channels.schemas import ChannelKind
from app.alerts.schemas import EventMessage
from app.errors import Invalid
from app.infra.database import now

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 10
_KINDS: dict[str, ChannelKind] = {
    "http": "webhook",
    "https": "webhook",
    "mailto": "mail",
    "mailtos": "mail",
    "slack": "slack",
    "workflow": "teams",
    "workflows": "teams",
}
_REFUSED_OPTIONS = ("template", "pgp", "wkd", "inline", "redirect", "format", "optional", "retry")
"""Apprise's options that read files, reach other hosts, make text into markup, or hide a failure."""


class NotDelivered(Exception):
    """An attempt failed, for a cause that may be shown to anyone."""


@dataclass(frozen=True)
class Message:
    """What a channel gets: JSON for a program, or a title and a text for people."""

    id: str
    json: str
    title: str
    text: str
    is_alarm: bool = False

    @classmethod
    def of(cls, event: EventMessage) -> "Message":
        title = f"{event.state.capitalize()}: {event.alert} on {event.model}"
        text = f"{event.detail}\n\nTime: {event.time:%Y-%m-%d %H:%M:%S} UTC\nEvent: {event.id}"
        return cls(event.id, event.model_dump_json(), title, text, event.state == "raised")


def new_secret() -> str:
    """Return a signing key in the form that Standard Webhooks libraries take."""
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"


def kind_and_address(url: str) -> tuple[ChannelKind, str]:
    """Return what a URL is and the part of it that may be shown, or refuse it. Nothing is looked up or called."""
    scheme = url.partition("://")[0].lower()
    if scheme not in _KINDS:
        raise Invalid("bad_channel", f"`url` must begin with one of {', '.join(f'{known}://' for known in _KINDS)}.")
    kind, host, port = _KINDS[scheme], "", None
    if kind == "webhook":
        with suppress(httpx.InvalidURL, ValueError):
            parsed = httpx.URL(url)
            host, port = parsed.host, parsed.port
    else:
        for option, _ in parse_qsl(url.partition("?")[2].replace(";", "&")):
            if name := next(filter(option.strip().lower().startswith, _REFUSED_OPTIONS), None):
                raise Invalid("bad_channel", f"Apprise's option `{name}` is not allowed. Leave it out of `url`.")
        if (service := _apprise_service(url)) and (kind != "mail" or getattr(service, "targets", None)):
            # Slack's URL has a token in the place of a host.
            host = "…" if kind == "slack" else getattr(service, "smtp_host", None) or service.host
            port = service.port
    host = unquote(host or "").strip("[]")
    if not re.fullmatch(r"[\w.:%-]+|…", host) or not 0 <= (port or 0) < 2**16:
        raise Invalid("bad_channel", f"`url` is not a whole {kind} address. Percent-encode any password in it.")
    if is_link_local(host):
        raise Invalid("link_local", f"`url` cannot be used. {REFUSAL}")
    return kind, f"{scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}"


def send(kind: ChannelKind, url: str, secret: str | None, message: Message) -> None:
    """Make one attempt, and raise `NotDelivered` if it fails."""
    with refusing_link_local() as refused:
        try:
            error = _post(url, secret or "", message) if kind == "webhook" else _notify(kind, url, message)
        except Exception as fault:  # Its text may quote the URL, and would reach the log and DBOS's tables.
            error = f"Sending failed with {type(fault).__name__}."
    if error:
        raise NotDelivered(REFUSAL if refused else error)


def _post(url: str, secret: str, message: Message) -> str | None:
    sent = now()
    headers = {
        "content-type": "application/json",
        "user-agent": "softgauge",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": Webhook(secret).sign(message.id, sent, message.json),
    }
    request = httpx.stream(
        "POST", url, content=message.json, headers=headers, timeout=TIMEOUT_SECONDS, verify=_tls(), trust_env=False
    )
    try:
        with request as response:  # Its body is not read: it may be endless, or quote the URL.
            status = response.status_code
    except httpx.TimeoutException:
        return f"It did not answer within {TIMEOUT_SECONDS} s."
    except httpx.ConnectError as error:
        return f"No connection could be made: {error}."
    except (httpx.HTTPError, UnicodeError) as error:
        return f"The connection broke, or the answer was not HTTP ({type(error).__name__})."
    if 300 <= status < 400:
        return f"It answered {status}, and redirects are not followed. Give the channel the final URL."
    return None if 200 <= status < 300 else f"It answered {status} {httpx.codes.get_reason_phrase(status)}."


@cache
def _tls() -> ssl.SSLContext:
    """Return a context that trusts what the system does, such as a plant's own authority, and the public ones."""
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context


def _notify(kind: ChannelKind, url: str, message: Message) -> str | None:
    from apprise import Apprise, NotifyFormat, NotifyType

    result = Apprise(_apprise_service(url)).notify(
        message.text,
        message.title,
        NotifyType.WARNING if message.is_alarm else NotifyType.SUCCESS,
        body_format=NotifyFormat.TEXT,  # So Apprise escapes what the service would take for markup.
    )
    # Its own account of a failure may quote the server, and so the secret.
    hint = "server, port, login and addresses" if kind == "mail" else "tokens"
    return None if result else f"The service could not be reached, or refused the message. Check the URL's {hint}."


def _apprise_service(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset  # It takes a while to load, and many need only webhooks.

    logging.getLogger("apprise").propagate = False  # It logs the URLs that it cannot read.
    asset = AppriseAsset(
        app_id="softgauge", app_desc="softgauge", app_url="", image_url_mask="", image_url_logo="", http_redirects=False
    )
    try:
        return Apprise.instantiate(url, asset=asset)
    except Exception:  # Its parsers raise all kinds, whose text may quote the URL.
        return None
