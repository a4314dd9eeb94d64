"""The answers that a model gave over a period, in slices of time: what they were, and for how long they were good."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.data.frame import BAD, GOOD, SECOND, UNCERTAIN
from app.core.tasks import ForecastModel, SensorModel
from app.core.uncertainty.predictions import Described
from app.infra.database import Database
from app.models.loaded import LoadedVersion
from app.models.log import AT_USUAL_LEVEL
from app.models.tables import prediction_log as log
from app.reports.replays import Replay

SLICES = 750
HOLDS_PERIODS, HOLDS_AT_LEAST = 3, 60 * SECOND
"""An answer stands until the next, but no longer than it takes to go stale."""
_COLUMNS = {
    "time": pl.Int64,
    "quality_code": pl.Int64,
    "lasted": pl.Float64,
    **dict.fromkeys(("value", "lower", "upper"), pl.Float64),
}
_Slices = tuple[pl.DataFrame, dict[int, Described]]
"""The slices, and by time the reasons of the first answer in each."""


@dataclass(frozen=True)
class AnswerRecord:
    """Shares are of the time from the period's start up to its end, or up to now."""

    slices: pl.DataFrame
    """For each slice and quality: its first time, how long it lasted, the mean value and the widest bounds."""
    span: int
    reasons: list[tuple[str, float]]
    """The commonest reasons, each with the share of the time for which it held."""
    replayed: float
    """The share for which nothing was logged, and the answers were worked out afterwards."""

    @property
    def shares(self) -> dict[str, float]:
        lasted = dict(self.slices.group_by("quality_code").agg(pl.col("lasted").sum()).rows())
        found = {
            name: lasted.get(code, 0) / self.span
            for name, code in (("good", GOOD), ("uncertain", UNCERTAIN), ("bad", BAD))
        }
        return found | {"no answer": max(0.0, 1 - sum(found.values()))}


def holds_for(loaded: LoadedVersion) -> int:
    """Return the longest that one of a model's answers stands, in microseconds."""
    model = loaded.model
    if isinstance(model, ForecastModel):
        return model.ensemble.series.grid.period * 11 // 10  # Days and months differ in length.
    return max(HOLDS_AT_LEAST, HOLDS_PERIODS * model.period if isinstance(model, SensorModel) else 0)


def answers_of(database: Database, loaded: LoadedVersion, replays: list[Replay], start: int, end: int) -> AnswerRecord:
    """Return the record of [start, end). A sensor's replay stands in wherever no logged answer does."""
    span = max(1, end - start)
    with database.reading() as connection:
        logged, reasons = _logged(connection, loaded, start, end)
    parts = [logged]
    for replay in replays:
        slices, more = _replayed(replay, -(-SLICES * (replay.end - replay.start) // span), holds_for(loaded))
        parts.append(_uncovered(slices, logged))
        reasons = more | reasons
    slices, replayed = pl.concat(parts), sum(float(part["lasted"].sum()) for part in parts[1:])
    return AnswerRecord(slices, span, _commonest(slices, reasons, span), replayed / span)


def _uncovered(slices: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """Shorten each slice by the time in it that logged answers cover."""
    starts, lengths = slices["time"].to_numpy(), slices["lasted"].to_numpy()
    since = starts[:, None] - logged["time"].to_numpy()
    before, after = (
        np.clip(own, 0, logged["lasted"].to_numpy()).sum(axis=1) for own in (since, since + lengths[:, None])
    )
    return slices.with_columns(lasted=lengths - (after - before)).filter(pl.col("lasted") > 1)


def _logged(connection: sa.Connection, loaded: LoadedVersion, start: int, end: int) -> _Slices:
    """The database sums up the logged answers, since there may be millions."""
    own, hold, span = log.c.model_id == loaded.id, holds_for(loaded), max(1, end - start)
    before = connection.scalar(sa.select(sa.func.max(log.c.time)).where(own, log.c.time <= start))
    following = sa.func.lead(log.c.time, 1, sa.cast(end, sa.BigInteger)).over(order_by=log.c.time).label("following")
    within = log.c.time >= (start if before is None else before), log.c.time < end
    bounds = (sa.case((AT_USUAL_LEVEL, log.c[name])).label(name) for name in ("lower", "upper"))
    rows = sa.select(log.c.time, log.c.quality_code, log.c.value, *bounds, following).where(own, *within).subquery().c
    until = sa.case((rows.following - rows.time > hold, rows.time + hold), else_=rows.following)
    since = sa.case((rows.time < start, start), else_=rows.time)
    lasted = until - since
    query = sa.select(
        sa.func.min(since),
        rows.quality_code,
        sa.cast(sa.func.sum(lasted), sa.Double),
        sa.func.avg(rows.value),
        sa.func.min(rows.lower),
        sa.func.max(rows.upper),
    )
    groups = (since - start) // sa.literal(-(-span // SLICES), sa.BigInteger), rows.quality_code
    found = connection.execute(query.where(lasted > 0).group_by(*groups)).all()
    slices = pl.DataFrame([tuple(row) for row in found], _COLUMNS, orient="row").sort("time")
    doubted = slices.filter(pl.col("quality_code") != GOOD)["time"].to_list()
    reasons = sa.select(log.c.time, log.c.reasons).where(own, log.c.time.in_([*doubted, before or start]))
    return slices, {max(time, start): found for time, found in connection.execute(reasons)}


def _replayed(replay: Replay, points: int, hold: int) -> _Slices:
    """Return what a sensor would have answered, at up to so many of its inputs' times. Other models give none."""
    found = replay.live.trend(replay.start, replay.end, replay.end, points, 0.9)
    if found is None or found.times is None or not len(found.times):
        return pl.DataFrame(schema=_COLUMNS), {}
    gaps = np.diff(found.times, append=replay.end)
    lasted = np.minimum(gaps, max(hold, 2 * np.median(gaps) * (len(gaps) == points)))
    columns = found.times, found.quality, lasted, found.value, found.lower, found.upper
    slices = pl.DataFrame(dict(zip(_COLUMNS, columns, strict=True)), nan_to_null=True).cast(_COLUMNS)  # type: ignore[arg-type]
    reasons = {int(found.times[row]): own for row, own in found.described()[0].items()}
    return slices, reasons


def _commonest(slices: pl.DataFrame, reasons: dict[int, Described], span: int) -> list[tuple[str, float]]:
    """Each slice counts for the reasons of its first answer."""
    shares = defaultdict[str, float](float)
    for time, lasted in slices["time", "lasted"].rows():
        for name in {" of ".join(filter(None, (each["code"], each.get("column")))) for each in reasons.get(time, ())}:
            shares[name] += lasted / span
    return sorted(shares.items(), key=lambda pair: (-pair[1], pair[0]))[:5]
