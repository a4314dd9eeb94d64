"""Make, change, show, test and delete channels."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily
from pydantic import SecretStr

from app.alerts.channels import sending
from app.alerts.channels.schemas import Channel, ChannelPage, ChannelPatch, ChannelRequest, ChannelTest
from app.alerts.channels.sending import Message, NotDelivered
from app.alerts.tables import alerts, channels, deliveries
from app.alerts.transitions import AlertStatus
from app.audit import service as audit
from app.connectors.vault import Vault
from app.errors import Conflict, NotFound
from app.infra.database import Database, now
from app.web.paging import Paging
from app.web.preconditions import check_unchanged, etag_of

_WAITING = sa.select(sa.func.count()).where(deliveries.c.state == "waiting", deliveries.c.channel_id == channels.c.id)
_ALL = sa.select(channels, _WAITING.scalar_subquery().label("waiting")).order_by(channels.c.name)
_LIVE_ALERTS = sa.select(alerts.c.id, alerts.c.name, alerts.c.settings).where(alerts.c.model_id.is_not(None))
_METRICS = {
    "failures": "The attempts that have failed since the last that worked.",
    "waiting": "The events that are still to be delivered.",
}


class Channels:
    """The channels in the database."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database, self._vault = database, vault

    def create(self, request: ChannelRequest) -> Channel:
        stored = self._sealed(request.url)
        secret = sending.new_secret() if stored["kind"] == "webhook" else None
        new = {"id": uuid4().hex, "name": request.name, "revision": 1, "created": now()}
        new["secret"] = self._vault.seal(SecretStr(secret)) if secret else None
        try:
            with self._database.writing() as transaction:
                transaction.execute(channels.insert().values(new | stored))
                audit.record(transaction, "create_channel", request.name, address=stored["address"])
        except sa.exc.IntegrityError:
            detail = f"There is a channel '{request.name}'. Change it with PATCH, or take another name."
            raise Conflict("channel_exists", detail) from None
        return self.get(request.name)[0].model_copy(update={"secret": secret})

    def change(self, name: str, patch: ChannelPatch, if_match: str | None) -> tuple[Channel, str]:
        """Give a channel another URL, to which its waiting events then go. A webhook keeps its key, if it has one."""
        stored, secret = self._sealed(patch.url), None
        with self._database.writing() as transaction:
            row = _locked(transaction, name)
            check_unchanged(if_match, (row.id, row.revision))
            if stored["kind"] == "webhook" and not (row.secret and self._vault.can_open(row.secret)):
                secret = sending.new_secret()
                stored["secret"] = self._vault.seal(SecretStr(secret))
            transaction.execute(channels.update().filter_by(id=row.id).values(revision=row.revision + 1, **stored))
            audit.record(transaction, "change_channel", name, address=stored["address"])
        channel, etag = self.get(name)
        return channel.model_copy(update={"secret": secret}), etag

    def delete(self, name: str, force: bool) -> None:
        with self._database.writing() as transaction:
            row = _locked(transaction, name)
            found = transaction.execute(
                _LIVE_ALERTS.add_columns(alerts.c.status).order_by(alerts.c.name).with_for_update()
            ).all()
            using = [alert for alert in found if name in alert.settings["channels"]]
            if using and not force:
                names = ", ".join(repr(alert.name) for alert in using)
                raise Conflict("in_use", f"The alerts {names} send to '{name}'. Change them, or set `force` to true.")
            for alert in found:
                settings = alert.settings | {"channels": [kept for kept in alert.settings["channels"] if kept != name]}
                status = AlertStatus(**alert.status)
                for cause in status.causes.values():  # A new channel of this name will have been told nothing.
                    cause.told = [kept for kept in cause.told if kept != name]
                if settings != alert.settings or status != AlertStatus(**alert.status):
                    changed = {"settings": settings, "status": status.model_dump(mode="json")}
                    transaction.execute(
                        alerts.update().filter_by(id=alert.id).values(revision=alerts.c.revision + 1, **changed)
                    )
            transaction.execute(channels.delete().filter_by(id=row.id))
            audit.record(transaction, "delete_channel", name, alerts=[alert.name for alert in using])

    def get(self, name: str) -> tuple[Channel, str]:
        """Return a channel and its entity tag."""
        row = self._row(name)
        return self._shown([row])[0], etag_of((row.id, row.revision))

    def page(self, paging: Paging) -> ChannelPage:
        return ChannelPage.of(self._shown(self._rows(paging.of(_ALL))), paging)

    def test(self, name: str) -> ChannelTest:
        """Send a test message now, once."""
        row, message_id = self._row(name), uuid4().hex
        text = f"This is a test of the channel {name}. Nothing is wrong."
        body = {"id": message_id, "state": "test", "time": f"{now():%Y-%m-%dT%H:%M:%SZ}", "detail": text}
        body_text = json.dumps(dict.fromkeys(("alert", "model", "prediction")) | body)
        error = self.attempt(row, Message(message_id, body_text, "Test from softgauge", text))
        with self._database.writing() as transaction:
            note_attempt(transaction, row, error)
        return ChannelTest(delivered=error is None, error=error)

    def attempt(self, channel: sa.Row[Any], message: Message) -> str | None:
        """Send a message to a row of `channels`, and return why that failed, if it did."""
        try:
            url, secret = (self._vault.open(sealed) for sealed in (channel.url, channel.secret))
        except Conflict:
            return (
                "Its URL was encrypted with another secret key than this host has. "
                "Set SOFTGAUGE_SECRET_KEY to that key, or send the `url` again."
            )
        assert url is not None
        try:
            sending.send(channel.kind, url.get_secret_value(), secret.get_secret_value() if secret else None, message)
        except NotDelivered as failure:
            return str(failure)
        return None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the metrics of the channels."""
        rows = self._rows(_ALL)
        for name, text in _METRICS.items():
            family = GaugeMetricFamily(f"softgauge_channel_{name}", text, labels=["channel"])
            for row in rows:
                family.add_metric([row.name], getattr(row, name))
            yield family

    def _sealed(self, url: SecretStr) -> dict[str, Any]:
        """Check a URL, and return the columns of a channel that has just been given it."""
        url = SecretStr(url.get_secret_value().strip())
        kind, address = sending.kind_and_address(url.get_secret_value())
        unused = {"delivered": None, "failures": 0, "error": None}
        return {"kind": kind, "address": address, "url": self._vault.seal(url), **unused}

    def _rows(self, query: sa.Select[Any]) -> list[sa.Row[Any]]:
        with self._database.reading() as connection:
            return list(connection.execute(query))

    def _row(self, name: str) -> sa.Row[Any]:
        for row in self._rows(_ALL.where(channels.c.name == name)):
            return row
        raise unknown_channel(name)

    def _shown(self, rows: list[sa.Row[Any]]) -> list[Channel]:
        users = defaultdict(list)
        for alert in self._rows(_LIVE_ALERTS.order_by(alerts.c.name)):
            for name in alert.settings["channels"]:
                users[name].append(alert.name)
        return [
            Channel.model_validate(
                {**row._mapping, "secret": None, "alerts": users[row.name]}
                | {"state": "failing" if row.failures else "working" if row.delivered else "unused"}
            )
            for row in rows
        ]


def note_attempt(transaction: sa.Connection, channel: sa.Row[Any], error: str | None) -> None:
    """Store how an attempt went, unless the channel has another URL by now."""
    outcome = {"failures": channels.c.failures + 1} if error else {"failures": 0, "delivered": now()}
    same = channels.update().filter_by(id=channel.id, revision=channel.revision)
    transaction.execute(same.values(error=error, **outcome))


def unknown_channel(name: str) -> NotFound:
    return NotFound("unknown_channel", f"There is no channel '{name}'. GET /v1/channels lists them.")


def _locked(transaction: sa.Connection, name: str) -> sa.Row[Any]:
    query = channels.select().filter_by(name=name).with_for_update(key_share=True)
    if (row := transaction.execute(query).first()) is None:
        raise unknown_channel(name)
    return row
