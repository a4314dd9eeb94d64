"""Models and their versions in the database."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from app.audit import service as audit
from app.core.spec.recipe import Recipe
from app.core.uncertainty.limits import Limits
from app.errors import Conflict, Invalid, NotFound
from app.infra.database import Database, RawStatement, now
from app.models.schemas import MAX_PERMITS, ModelPage, ModelSettings, ModelSummary, Version, VersionPage
from app.models.tables import models, versions
from app.web.paging import Paging
from app.web.preconditions import check_unchanged, etag_of

VersionKey = tuple[str, int]
"""A model's id and a version's number."""

_DESCRIPTIONS = sa.select(*(column for column in versions.c if column is not versions.c.fitted))
_LIVE = sa.and_(versions.c.model_id == models.c.id, versions.c.version == models.c.live)
_MODELS = sa.select(models, versions.c.dataset).join_from(models, versions, _LIVE)
_OUTLINE = RawStatement(
    sa.select(models.c.id, models.c.live, sa.cast(models.c.settings, sa.Text)).order_by(models.c.id)
)


def unknown_model(name: str) -> NotFound:
    return NotFound("unknown_model", f"There is no model '{name}'. A job makes one; GET /v1/models lists them.")


def unknown_version(name: str, version: int) -> NotFound:
    detail = f"The model '{name}' has no version {version}. GET /v1/models/{name}/versions lists those it has."
    return NotFound("unknown_version", detail)


def purpose_of(recipe: Recipe) -> tuple[str, str]:
    assert recipe.task is not None, "`tasks.check` fills it in"
    return recipe.target, recipe.task.kind


def check_purpose(name: str, held: tuple[str, str], asked: tuple[str, str]) -> None:
    """Refuse a version of another target or kind of task. Callers rely on a model's name to keep its meaning."""
    if held != asked:
        raise Conflict(
            "other_purpose",
            f"The model '{name}' predicts '{held[0]}' as a {held[1]} task, "
            f"not '{asked[0]}' as a {asked[1]} task. Choose another model name, or delete that model first.",
        )


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.on_delete: list[Callable[[sa.Connection, str], None]] = []
        """Each is called with a model's name, at the start of the transaction that deletes it."""

    def find(self, name: str) -> sa.Row[Any] | None:
        with self._database.reading() as connection:
            return connection.execute(_MODELS.where(models.c.name == name)).first()

    def get(self, name: str) -> ModelSummary:
        return _summary(self._existing(name))

    def tagged(self, name: str) -> tuple[ModelSummary, str]:
        """Return the summary, and the entity tag of the settings that it shows."""
        row = self._existing(name)
        return _summary(row), etag_of(row.settings)

    def page(self, paging: Paging) -> ModelPage:
        with self._database.reading() as connection:
            rows = connection.execute(paging.of(_MODELS.order_by(models.c.name)))
            return ModelPage.of([_summary(row) for row in rows], paging)

    def version(self, name: str, number: int) -> Version:
        query = _DESCRIPTIONS.where(versions.c.model_id == self._existing(name).id, versions.c.version == number)
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise unknown_version(name, number)
        return _describe(name, row)

    def version_page(self, name: str, paging: Paging) -> VersionPage:
        query = _DESCRIPTIONS.where(versions.c.model_id == self._existing(name).id).order_by(versions.c.version)
        with self._database.reading() as connection:
            return VersionPage.of([_describe(name, row) for row in connection.execute(paging.of(query))], paging)

    def promote(self, name: str, number: int) -> ModelSummary:
        with self._database.writing() as transaction:
            model = _locked(transaction, name)
            if number > model.latest:
                raise unknown_version(name, number)
            _make_live(transaction, model, number)
        return self.get(name)

    def configure(self, name: str, changes: ModelSettings, if_match: str | None = None) -> None:
        """Change the settings that `changes` names, unless they no longer have the entity tag `if_match`."""
        with self._database.writing() as transaction:
            model = _locked(transaction, name)
            check_unchanged(if_match, model.settings)
            changed = changes.model_dump(mode="json", include=changes.model_fields_set)
            transaction.execute(models.update().where(models.c.id == model.id).values(settings=_merged(model, changed)))
            audit.record(transaction, "configure_model", name, **changed)

    def claim_retraining(self, model: sa.Row[Any]) -> bool:
        """Return True to only one of the processes that found the model due at the same time."""
        unclaimed = models.c.id == model.id, models.c.retrained.is_not_distinct_from(model.retrained)
        with self._database.writing() as transaction:
            return bool(transaction.execute(models.update().where(*unclaimed).values(retrained=now())).rowcount)

    def delete(self, name: str) -> None:
        with self._database.writing() as transaction:
            for listener in self.on_delete:
                listener(transaction, name)
            if not transaction.execute(models.delete().where(models.c.name == name)).rowcount:
                raise unknown_model(name)
            audit.record(transaction, "delete_model", name)

    def following(self, dataset: str) -> list[str]:
        """Return the names of the models whose live version follows this dataset."""
        with self._database.reading() as connection:
            return [row.name for row in connection.execute(_MODELS.where(versions.c.dataset == dataset))]

    def outline(self) -> Sequence[Any]:
        """Return, in the driver's own types, all that decides which versions are live and with which settings."""
        with self._database.reading() as connection:
            return _OUTLINE(connection)

    def all(self) -> list[sa.Row[Any]]:
        with self._database.reading() as connection:
            return list(connection.execute(_MODELS))

    def fitted(self, key: VersionKey) -> sa.Row[bytes, str, int] | None:
        """Return the stored model, and the name and revision of the dataset that it was tuned on."""
        query = sa.select(versions.c.fitted, versions.c.dataset, versions.c.revision)
        with self._database.reading() as connection:
            return connection.execute(query.where(versions.c.model_id == key[0], versions.c.version == key[1])).first()

    def hold(self, transaction: sa.Connection, name: str, purpose: tuple[str, str]) -> sa.Row[Any]:
        """Lock the model for `add_version`, which must follow. A new one has 0 as `live` and `latest`."""
        target, task = purpose
        new = self._database.insert(models).values(
            id=uuid4().hex, name=name, target=target, task=task, live=0, latest=0, created=now()
        )
        held = new.on_conflict_do_update(index_elements=["name"], set_={"name": name})
        model = transaction.execute(held.returning(models)).one()
        check_purpose(name, (model.target, model.task), purpose)
        return model

    def add_version(self, transaction: sa.Connection, model: sa.Row[Any], promote: bool, **version: Any) -> int:
        number: int = model.latest + 1
        transaction.execute(versions.insert().values(model_id=model.id, version=number, created=now(), **version))
        transaction.execute(models.update().where(models.c.id == model.id).values(latest=number))
        if promote:
            _make_live(transaction, model, number)
        return number

    def _existing(self, name: str) -> sa.Row[Any]:
        if (model := self.find(name)) is None:
            raise unknown_model(name)
        return model


def _locked(transaction: sa.Connection, name: str) -> sa.Row[Any]:
    model = transaction.execute(models.select().where(models.c.name == name).with_for_update(key_share=True)).first()
    if model is None:
        raise unknown_model(name)
    return model


def _merged(model: sa.Row[Any], changed: dict[str, Any]) -> dict[str, Any]:
    """Return a model's settings with these changes, or refuse those that do not fit together."""
    settings: dict[str, Any] = model.settings | changed
    if "permits" in changed:
        named = model.settings.get("permits", {}) | changed["permits"]
        settings["permits"] = {name: permit for name, permit in sorted(named.items()) if permit}
        if len(settings["permits"]) > MAX_PERMITS:
            raise Invalid("too_many_permits", f"A model has at most {MAX_PERMITS} permits. Set others to null first.")
    lower, upper = Limits.between(settings.get("lower_limit"), settings.get("limit"))
    if lower >= upper:
        raise Invalid("crossed_limits", f"The lower limit, {lower:g}, must be below the upper one, {upper:g}.")
    return settings


def _make_live(transaction: sa.Connection, model: sa.Row[Any], number: int) -> None:
    transaction.execute(models.update().where(models.c.id == model.id).values(live=number))
    audit.record(transaction, "promote_version", model.name, version=number, previous=model.live or None)


def _summary(row: sa.Row[Any]) -> ModelSummary:
    return ModelSummary.model_validate({**row.settings, **row._mapping})


def _describe(name: str, row: sa.Row[Any]) -> Version:
    return Version.model_validate({**row.report, **row._mapping, "model": name})
