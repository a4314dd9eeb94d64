"""How long a forecast stays as it is while no row arrives."""

from app.core.chronos import weights
from app.core.data.dataset import DatasetView
from app.core.data.frame import SECOND
from app.core.tasks.forecast.model import ForecastModel

LONGEST = 60 * SECOND


def holds_until(model: ForecastModel, dataset: DatasetView, now: int) -> int:
    """Return the first time from `now` on at which the clock alone may change a forecast, in microseconds.

    It does when a period begins or ends, and when it passes a row that was dated ahead.
    """
    if model.pretrained and not weights.load(model.pretrained.sha256):
        return now  # They may come at any moment.
    grid = model.ensemble.series.grid
    period = grid.index_of(now)
    edges = grid.time_of(period), grid.time_of(period + 1) - grid.slack, grid.time_of(period + 1)
    end = min([now + LONGEST, *(edge for edge in edges if edge > now)])
    if grid.index_of(end - 1) != period:  # The zone's clocks change.
        return now
    switch = [dataset.running.column] if dataset.running and dataset.running.column in dataset.types else []
    ahead = dataset.series(list({model.target, *switch}), now + 1, end).times
    assert ahead is not None
    return int(ahead[0]) if len(ahead) else end
