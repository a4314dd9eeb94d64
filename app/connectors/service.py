"""Make, change, show and delete connectors. The engine runs them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from app.audit import service as audit
from app.connectors.interface import driver
from app.connectors.schemas import (
    Connector,
    ConnectorPage,
    ConnectorPatch,
    ConnectorRequest,
    ConnectorSettings,
    ConnectorStatus,
    Credentials,
)
from app.connectors.tables import connectors, statuses
from app.connectors.vault import Vault
from app.datasets.schemas import CreateOptions
from app.datasets.service import Datasets
from app.errors import Conflict, Invalid, NotFound
from app.infra.database import Database, now
from app.web.paging import Paging
from app.web.preconditions import check_unchanged, etag_of

UNATTENDED = timedelta(seconds=15)
"""After this long with no report, no engine is running a connector."""

_SECRETS = tuple(Credentials.model_fields)
_ALL = sa.select(connectors, statuses.c.status, statuses.c.reported, statuses.c.revision.label("reported_revision"))
_ALL = _ALL.outerjoin(statuses).order_by(connectors.c.name)
_METRICS = {
    "connected": "1 while the connection stands.",
    "faulty_addresses": "The tags and outputs that have an error.",
    "waiting": "Samples that are not yet stored.",
    "dropped": "Samples that could not wait, since the connector last started.",
}


class Connectors:
    """The connectors in the database."""

    def __init__(self, database: Database, datasets: Datasets, vault: Vault) -> None:
        self._database, self._datasets, self._vault = database, datasets, vault

    def create(self, request: ConnectorRequest) -> Connector:
        settings = ConnectorSettings(**request.model_dump(exclude=set(_SECRETS)))
        stored = self._prepared(settings, Credentials(password=request.password, private_key=request.private_key))
        try:
            with self._database.writing() as transaction:
                new = {"id": uuid4().hex, "name": request.name, "revision": 1, "created": now()}
                transaction.execute(connectors.insert().values(new | stored))
                audit.record(transaction, "create_connector", request.name, **_for_audit(request))
        except sa.exc.IntegrityError:
            detail = f"There is a connector '{request.name}'. Change it with PATCH, or take another name."
            raise Conflict("connector_exists", detail) from None
        self._make_dataset(settings)
        return self.get(request.name)

    def change(self, name: str, patch: ConnectorPatch, if_match: str | None = None) -> tuple[Connector, str]:
        """Change the fields that `patch` names, and return what `tagged` does."""
        changes = patch.model_dump(include=patch.model_fields_set)
        if changes.get("url", "") is None:
            raise Invalid("bad_connector", "A connector needs its `url`.")
        while True:  # Preparing takes too long to hold a lock, so a change that was overtaken starts again.
            row = self._row(name)
            check_unchanged(if_match, (row.id, row.revision))
            merged = row.settings | changes
            secrets = {
                key: merged.pop(key) if key in merged else self._vault.open(getattr(row, key)) for key in _SECRETS
            }
            settings = ConnectorSettings(**merged)
            stored = self._prepared(settings, Credentials(**secrets))
            update = connectors.update().filter_by(id=row.id, revision=row.revision)
            with self._database.writing() as transaction:
                if transaction.execute(update.values(revision=row.revision + 1, **stored)).rowcount:
                    audit.record(transaction, "change_connector", name, **_for_audit(patch))
                    break
        self._make_dataset(settings)
        return self.tagged(name)

    def delete(self, name: str) -> None:
        with self._database.writing() as transaction:
            if not transaction.execute(connectors.delete().filter_by(name=name)).rowcount:
                raise _unknown(name)
            audit.record(transaction, "delete_connector", name)

    def get(self, name: str) -> Connector:
        return _shown(self._row(name))

    def tagged(self, name: str) -> tuple[Connector, str]:
        """Return a connector, and the entity tag of the settings that it shows."""
        row = self._row(name)
        return _shown(row), etag_of((row.id, row.revision))

    def page(self, paging: Paging) -> ConnectorPage:
        return ConnectorPage.of([_shown(row) for row in self._rows(paging.of(_ALL))], paging)

    def using(self, dataset: str) -> list[str]:
        """Return the names of the connectors that store samples in a dataset."""
        return [row.name for row in self._rows(sa.select(connectors)) if row.settings["dataset"] == dataset]

    def credentials(self, name: str) -> Credentials:
        row = self._row(name)
        return Credentials(password=self._vault.open(row.password), private_key=self._vault.open(row.private_key))

    def revisions(self) -> dict[str, int]:
        """Return the revision of each connector's settings, by its id."""
        return {row.id: row.revision for row in self._rows(sa.select(connectors.c.id, connectors.c.revision))}

    def stored(self, connector_id: str) -> tuple[ConnectorSettings, ConnectorStatus] | None:
        """Return a connector's settings, and the last status that any engine reported for it."""
        for row in self._rows(_ALL.where(connectors.c.id == connector_id)):
            return ConnectorSettings(**row.settings), ConnectorStatus(**row.status or {})
        return None

    def report(self, transaction: sa.Connection, connector_id: str, revision: int, status: ConnectorStatus) -> None:
        """Store a connector's status, unless it has been deleted."""
        exists = sa.select(connectors.c.id).filter_by(id=connector_id).with_for_update(read=True, key_share=True)
        if transaction.scalar(exists):
            values = {"revision": revision, "reported": now(), "status": status.model_dump(mode="json")}
            insert = self._database.insert(statuses).values(connector_id=connector_id, **values)
            transaction.execute(insert.on_conflict_do_update(index_elements=["connector_id"], set_=values))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the metrics of the enabled connectors."""
        families = [GaugeMetricFamily(f"softgauge_connector_{k}", v, labels=["connector"]) for k, v in _METRICS.items()]
        for each in (_shown(row) for row in self._rows(_ALL) if row.settings["enabled"]):
            faulty = sum(bool(state.error) for state in (*each.tags.values(), *each.outputs.values()))
            numbers = each.state == "connected", faulty, each.waiting, each.dropped
            for family, number in zip(families, numbers, strict=True):
                family.add_metric([each.name], number)
        yield from families

    def _rows(self, query: sa.Select[Any]) -> list[sa.Row[Any]]:
        with self._database.reading() as connection:
            return list(connection.execute(query))

    def _row(self, name: str) -> sa.Row[Any]:
        for row in self._rows(_ALL.where(connectors.c.name == name)):
            return row
        raise _unknown(name)

    def _prepared(self, settings: ConnectorSettings, credentials: Credentials) -> dict[str, Any]:
        """Check the settings, and return the columns that store them."""
        try:
            _check(settings, credentials)
            driver(settings.kind).prepare(settings, credentials)
        except ValueError as error:
            raise Invalid("bad_connector", str(error)) from None
        if settings.read and settings.dataset:
            with suppress(NotFound):
                self._check_dataset(settings.dataset, settings)
        sealed = {key: self._vault.seal(secret) for key, secret in credentials}
        return {"settings": settings.model_dump(mode="json"), "changed": now(), **sealed}

    def _check_dataset(self, name: str, settings: ConnectorSettings) -> None:
        view = self._datasets.view(name)
        view.schema.check_writable(name)
        if view.types and view.time_column is None:
            raise Invalid("no_time_column", f"The dataset '{name}' has no time column, so it cannot take samples.")
        if view.time_column in settings.read:
            raise Invalid("bad_connector", f"`read` names {view.time_column!r}, which is the dataset's time column.")

    def _make_dataset(self, settings: ConnectorSettings) -> None:
        if settings.read and settings.dataset:
            with suppress(Conflict):
                self._datasets.create(None, CreateOptions(name=settings.dataset))


def _check(settings: ConnectorSettings, credentials: Credentials) -> None:
    """Refuse what is wrong under any protocol."""
    if settings.read and not settings.dataset:
        raise ValueError("Name the `dataset` that gets what is read.")
    if strays := set(settings.results) - settings.read.keys():
        raise ValueError(f"`results` names {min(strays)!r}, which is not in `read`.")
    if credentials.password and not settings.username:
        raise ValueError("A `password` needs its `username`.")
    if bool(settings.certificate) != bool(credentials.private_key):
        raise ValueError("`certificate` and `private_key` go together. Send both, or null for both.")
    outputs = [pair for each in settings.write.values() for pair in each.by_role().items()]
    heartbeats = {address for role, address in outputs if role == "heartbeat"}  # Models may share one.
    others = [address for role, address in outputs if role != "heartbeat"]
    for address, count in Counter([*heartbeats, *others]).items():
        if count > 1:
            raise ValueError(f"`write` names {address!r} twice. Give each number an address of its own.")


def _for_audit(request: ConnectorRequest | ConnectorPatch) -> dict[str, Any]:
    given = request.model_dump(mode="json", exclude_unset=True, exclude={"name", *_SECRETS})
    return given | {"secrets_changed": sorted(request.model_fields_set.intersection(_SECRETS))}


def _shown(row: sa.Row[Any]) -> Connector:
    status = row.status if row.reported_revision == row.revision else {}
    if not row.settings["enabled"]:
        status = {"state": "disabled"}
    elif now() - max(row.changed, row.reported or row.changed) > UNATTENDED:
        status = {"state": "failing", "error": "No engine is running. Start `softgauge serve` or `softgauge engine`."}
    status = {"tags": {column: {"address": address} for column, address in row.settings["read"].items()}} | status
    return Connector(**row.settings, **status, has_password=row.password is not None, created=row.created)


def _unknown(name: str) -> NotFound:
    return NotFound("unknown_connector", f"There is no connector '{name}'. GET /v1/connectors lists them.")
