"""A period's results, each beside the estimate that was made without it."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.data.arrays import Ints
from app.core.data.frame import FOREVER
from app.core.permits.sources import IMPOSSIBLE, PLANT_OFF, UNCERTAIN_SOURCE, source_of
from app.core.tasks import TABLE
from app.datasets.snapshot.snapshot import Snapshot
from app.infra.database import Database
from app.models.loaded import LoadedVersion
from app.models.log import AT_USUAL_LEVEL
from app.models.tables import prediction_log as log
from app.reports.periods import microseconds_of
from app.reports.replays import Replay

MOST_ESTIMATED = 3000
"""Only the newest so many results get an estimate."""
_NUMBERS = ("value", "lower", "upper")
_ESTIMATES = {"time": pl.Int64, **dict.fromkeys(_NUMBERS, pl.Float64), "version": pl.Int64}
_NOTES = {
    UNCERTAIN_SOURCE: "Its source marked it as uncertain.",
    IMPOSSIBLE: "It cannot be true, and does not count.",
    PLANT_OFF: "The plant was off, and it does not count.",
}


def results_of(database: Database, loaded: LoadedVersion, replays: list[Replay], start: int, end: int) -> pl.DataFrame:
    """Return the results in [start, end) by time: `measured`, `counts` and `note`, and the estimate's columns.

    An estimate is the answer that was logged for that time before the result came. Where there is none, it is
    replayed by the version that was live then, from the results that were known then. `source` says which.
    """
    with loaded.attached() as (live, view):
        if loaded.task is TABLE:
            track = live.track(start, end, 0.9, MOST_ESTIMATED)
            times, values, standing = track.times, track.measured, np.zeros(len(track.times), int)
        else:
            found = source_of(live, tuple(map(view.microseconds, loaded.settings.confirmed))).results(view, start, end)
            times, values, standing = found.times, found.values, found.standing
    newest = times[-MOST_ESTIMATED:]
    replayed = _replayed(replays, int(newest[0]) if len(newest) else end)
    published = _published(database, loaded, view, newest).with_columns(source=pl.lit("log"))
    estimates = pl.concat(
        [published, replayed.drop("discounted").drop_nulls("value").with_columns(source=pl.lit("replay"))]
    )
    note = pl.col("standing").replace_strict(_NOTES, default=None, return_dtype=pl.String)
    wild = pl.col("time").is_in(replayed.filter("discounted")["time"].implode())
    return (
        pl.DataFrame({"time": times, "measured": values, "standing": standing})
        .join(estimates.unique("time", keep="first"), "time", "left", maintain_order="left")
        .with_columns(
            counts=pl.col("standing") < IMPOSSIBLE,
            note=note.fill_null(pl.when(wild).then(pl.lit("The model doubts it. It counts."))),
        )
        .drop("standing")
    )


def _replayed(replays: list[Replay], since: int) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=_ESTIMATES | {"discounted": pl.Boolean})]
    for start, end, version, live in (each for each in replays if each.end > since):
        track = live.track(max(start, since), end, 0.9, MOST_ESTIMATED)
        columns = {"time": track.times} | {name: getattr(track, name) for name in _NUMBERS}
        columns |= {"version": np.full(len(track.times), version), "discounted": track.discounted}
        parts.append(pl.DataFrame(columns, nan_to_null=True))
    return pl.concat(parts)


def _published(database: Database, loaded: LoadedVersion, view: Snapshot, times: Ints) -> pl.DataFrame:
    """An answer that was logged after its result came has seen it, and would flatter the model."""
    rows: list[tuple[object, ...]] = []
    if len(times) and view.time_column:
        frame = view.series([target := loaded.model.target], int(times[0]), int(times[-1]) + 1, [target])
        assert frame.times is not None
        received = dict(zip(frame.times.tolist(), frame.received[target].tolist(), strict=True))
        query = sa.select(log.c.logged, *(log.c[name] for name in _ESTIMATES))
        query = query.where(log.c.model_id == loaded.id, log.c.time.in_(times.tolist()), log.c.value.is_not(None))
        with database.reading() as connection:
            found = connection.execute(query.where(AT_USUAL_LEVEL)).all()
        rows = [tuple(row[1:]) for row in found if microseconds_of(row.logged) < received.get(row.time, -FOREVER)]
    return pl.DataFrame(rows, _ESTIMATES, orient="row")
