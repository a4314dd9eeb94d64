"""One answer for a whole fleet, made of the answers of its members' models."""

import io
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

import orjson
import polars as pl
import sqlalchemy as sa

from app.core import tasks
from app.core.tasks.forecast.live import LiveForecast
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import ApiError, Conflict, Invalid, TooLarge
from app.files import write_csv
from app.fleets.members import matching
from app.fleets.reconciling import OwnForecast, Reconciliation
from app.fleets.schemas import FleetCurrentOptions, FleetForecastOptions
from app.fleets.service import Fleets
from app.models.answers import CSV, Body
from app.models.cache import ModelCache
from app.models.forecasts import answer_at, as_of
from app.models.loaded import LoadedVersion, clock
from app.models.options import require_json
from app.models.predict import answer_current
from app.models.together import prepare_together

log = logging.getLogger(__name__)

MAX_NUMBERS = 2_000_000
"""The most steps in one answer, counting each quantile as one more."""

Options = FleetForecastOptions | FleetCurrentOptions


class FleetAnswers:
    """Asks the models of a fleet. One that cannot answer is named in `errors`, and the others still do."""

    def __init__(self, fleets: Fleets, cache: ModelCache) -> None:
        self._fleets, self._cache = fleets, cache

    def forecast(self, name: str, options: FleetForecastOptions) -> Body:
        if options.quantiles or (options.peak and options.total):
            _require_json(options)
        fleet, versions, errors = self._members(name, tasks.FORECAST, options)
        wanted = _chosen(versions, errors, options)
        steps = options.steps or fleet.request["task"]["steps"]
        if len(wanted) * steps * (1 + len(options.quantiles or ())) > MAX_NUMBERS:
            raise TooLarge(
                "too_many_rows",
                f"One answer holds at most {MAX_NUMBERS:,} steps and quantiles. Ask for fewer, or narrow `target`.",
            )
        now, totals = clock(), fleet.totals if options.reconcile else {}
        # Any sum may move any other, through the members that they share.
        related = {
            target: versions[target]
            for total, parts in totals.items()
            for target in (total, *parts)
            if target in versions and versions[target].dataset == fleet.dataset
        }
        if related.keys().isdisjoint(wanted):
            related = {}
        if options.origin is None:
            prepare_together([*wanted.values(), *related.values()], now)
        reconciliation = _reconciliation(related, totals, options, now)

        def ask(target: str, loaded: LoadedVersion, live: LiveForecast, view: Snapshot) -> Body:
            live, then = as_of(options, live, view, now)
            return answer_at(
                loaded, options, reconciliation.applied(target, live, then) if reconciliation else live, then
            )

        return _joined(name, wanted, errors, options, ask)

    def current(self, name: str, options: FleetCurrentOptions) -> Body:
        if options.explain or options.since is not None:
            require_json(options)
        _, versions, errors = self._members(name, tasks.SENSOR, options)
        wanted = _chosen(versions, errors, options)
        return _joined(name, wanted, errors, options, lambda _, loaded, *seen: answer_current(loaded, options, *seen))

    def _members(
        self, name: str, kind: tasks.TaskKind[Any, Any], options: Options
    ) -> tuple[sa.Row[Any], dict[str, LoadedVersion], dict[str, str]]:
        """Return the fleet, and by target the version of each member or why it has none."""
        if options.format == "number":
            raise Invalid("needs_json", "A fleet has no one number. Ask a member's model, or leave out format=number.")
        fleet, members = self._fleets.roll(name)
        if (own := tasks.TASKS[fleet.task]) is not kind:
            method, operation = own.request
            where = "/v1/models/MODEL" if own is tasks.TABLE else f"/v1/fleets/{name}"
            raise Conflict("other_task", f"'{name}' is a fleet of {own.noun}s. Ask {method} {where}/{operation}.")
        self._cache.refresh()
        versions, errors = {}, {}
        for member in members:
            if member.model is None:
                waits = "It was cancelled." if member.status == "cancelled" else "It has not been tuned yet."
                errors[member.target] = member.error or waits
                continue
            try:
                cached = self._cache.get_cached(member.model, options.version)
                versions[member.target] = cached or self._cache.look_up(member.model, options.version)
            except ApiError as problem:
                errors[member.target] = problem.detail
        return fleet, versions, errors


def _require_json(options: Options) -> None:
    if options.format != "json":
        raise Invalid(
            "needs_json",
            f"`quantiles`, and `peak` with `total`, do not fit that format. Leave out format={options.format}.",
        )


def _reconciliation(
    versions: Mapping[str, LoadedVersion], totals: Mapping[str, list[str]], options: FleetForecastOptions, now: int
) -> Reconciliation | None:
    own, seen = {}, None
    for target, loaded in versions.items():
        # One that cannot answer says why when it is asked.
        with suppress(Exception), loaded.attached() as (live, view):
            live, then = as_of(options, cast(LiveForecast, live), view, now)
            own[target], seen = OwnForecast.of(live, then), (view, then)
    return seen and Reconciliation.of(own, totals, *seen)


def _chosen(versions: dict[str, LoadedVersion], errors: dict[str, str], options: Options) -> dict[str, LoadedVersion]:
    """Return the versions that `target` asks for, and drop the errors of other members."""
    if not options.target:
        return versions
    if not (chosen := set(matching(options.target, versions.keys() | errors.keys()))):
        raise Invalid("no_targets", "`target` matches no member of the fleet.")
    for target in errors.keys() - chosen:
        del errors[target]
    return {target: loaded for target, loaded in versions.items() if target in chosen}


def _joined(
    name: str,
    versions: Mapping[str, LoadedVersion],
    errors: dict[str, str],
    options: Options,
    ask: Callable[[str, LoadedVersion, Any, Snapshot], Body],
) -> Body:
    """Ask each member, and join the answers. If all refuse, the request is at fault, and gets the first refusal."""
    answers, refusals = {}, []
    for target, loaded in versions.items():
        try:
            with loaded.attached() as seen:
                answers[target] = ask(target, loaded, *seen)[1]
        except sa.exc.OperationalError:
            raise
        except ApiError as refusal:
            refusals.append(refusal)
            errors[target] = refusal.detail
        except Exception as fault:
            log.exception("The model '%s' could not answer", loaded.name)
            errors[target] = f"Its model failed with {fault!r}. The service's log has the details."
    if refusals and not answers:
        raise refusals[0]
    if options.format == "csv":
        return CSV, _as_table(answers, errors)
    members = {target: orjson.Fragment(answer) for target, answer in answers.items()}
    return b"application/json", orjson.dumps({"fleet": name, "members": members, "errors": errors})


def _as_table(answers: Mapping[str, bytes], errors: Mapping[str, str]) -> bytes:
    """Stack the members' tables, with `target` in front. A member with no answer gets one bad row that says why."""
    tables = [
        pl.read_csv(io.BytesIO(table), infer_schema=False).select(pl.lit(target).alias("target"), pl.all())
        for target, table in answers.items()
    ]
    unanswered = {"target": list(errors), "quality": "bad", "quality_code": "0", "reasons": list(errors.values())}
    tables += [pl.DataFrame(unanswered)] if errors else []
    table = pl.concat(tables, how="diagonal")
    numbers = [name for name in ("value", "lower", "upper", "exceedance") if name in table.columns]
    return write_csv(table.with_columns(pl.col(numbers).cast(pl.Float64)))
