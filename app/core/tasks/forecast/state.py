"""What a live forecast keeps of its dataset, so that a new row costs little. All of it can be worked out anew."""

from dataclasses import replace

import numpy as np

from app.core.chronos.network import Chronos
from app.core.data.dataset import DatasetView
from app.core.data.frame import FOREVER
from app.core.screening.incidents import Incident
from app.core.tasks.forecast import pretrained, screening
from app.core.tasks.forecast.blending import ExpertHistory
from app.core.tasks.forecast.distribution import ForecastDistribution
from app.core.tasks.forecast.model import ForecastModel
from app.core.tasks.forecast.pretrained import PretrainedRecord
from app.core.tasks.forecast.replay import history_of, replay, rounded, with_pretrained
from app.core.tasks.forecast.series import SeriesWindow


class ForecastState:
    """The periods that a forecast rests on, their incidents, and what the experts said of them."""

    def __init__(self, model: ForecastModel, dataset: DatasetView) -> None:
        self.model, self.dataset, self._series = model, dataset, model.ensemble.series
        self._judged = pretrained.NEWEST * model.pretrained.stride if model.pretrained else 0
        """The periods before an origin in which the pretrained forecaster's record is kept up."""
        self._forget()

    def _forget(self) -> None:
        self._window: SeriesWindow | None = None
        self._read_from = 0
        """The window has every value from this period on."""
        self._screened: tuple[list[Incident], int] | None = None
        self.history = self.model.history
        self._record = PretrainedRecord.empty(len(self.model.pretrained.judged_steps) if self.model.pretrained else 0)

    def sync(self, dataset: DatasetView) -> bool:
        """Move on to another revision, and return whether a forecast may have changed."""
        before, self.dataset, model, grid = self.dataset, dataset, self.model, self._series.grid
        if dataset.revision == before.revision and _settings(dataset) == _settings(before):
            return False
        changes = dataset.changed_since(before.revision)
        running = [dataset.running.column] if dataset.running else []
        past, ahead = (
            min((changes[name][0] for name in names if name in changes), default=FOREVER)
            for names in ([model.target, *running], model.features)
        )
        if min(past, ahead) <= -FOREVER or _settings(dataset) != _settings(before):
            self._forget()
            return True
        if min(past, ahead) == FOREVER:
            return False
        changed = grid.index_of(min(past, ahead)) - bool(grid.zone != "UTC")
        if self._window is not None:
            self._window = self._window.between(self._window.first, changed)
        if self._screened:
            self._screened = self._screened[0], min(self._screened[1], changed)
        # A prediction rests on the features of its steps, too.
        stop = changed if ahead == FOREVER else min(changed, grid.index_of(ahead) - model.steps - 1)
        self.history = ExpertHistory(
            self.history.first, self.history.expert_predictions[: max(0, stop - self.history.first)]
        )
        self._record = self._record.take(self._record.origins < stop)
        return True

    def window_at(self, origin: int) -> SeriesWindow:
        """Return all that a forecast from this origin depends on, screened, and with no value after it."""
        back = self._judged + (self.model.pretrained.context if self.model.pretrained else 0)
        first, stop, cached = self._first_for(origin - back), origin + 1 + self.model.steps, self._window
        if cached is None or not self._read_from <= first < cached.stop or not cached.valued(first, origin + 1).size:
            self._window, self._screened = self._series.read(self.dataset, first, stop).trimmed(), None
        else:
            kept = cached.between(first, stop - 1)
            self._window = kept.joined(self._series.read(self.dataset, kept.stop, stop))
        self._read_from = first
        earlier = self._screened and (self._screened[0], min(self._screened[1], origin + 1))
        window = self._screen(self._window.before(origin + 1), earlier)
        self._screened = window.incidents, origin + 1
        return window

    def read(self, first: int, stop: int) -> SeriesWindow:
        """Return all that our own experts' forecasts from the origins in [first, stop) depend on. It keeps nothing."""
        return self._screen(self._series.read(self.dataset, self._first_for(first), stop + self.model.steps), None)

    def _first_for(self, origin: int) -> int:
        return origin - self.model.blender.reach - self.model.ensemble.memory

    def _screen(self, window: SeriesWindow, earlier: tuple[list[Incident], int] | None) -> SeriesWindow:
        seasons, floor = self.model.ensemble.baseline.seasons, self.model.blender.floor
        return screening.screened(self._series, seasons, floor, window, earlier)

    def history_between(self, window: SeriesWindow, first: int, stop: int) -> ExpertHistory:
        """Return the experts' predictions from the origins in [first, stop).

        The version's own history is used as far as it goes, since the experts have been fitted to those periods.
        """
        cached, stored = self.history, self.model.history
        history = cached.between(first, stop).overlaid(stored)
        start = max(first, stored.stop, cached.stop if cached.first <= first else first)
        return history.overlaid(history_of(self.model.ensemble, window, start, stop)) if start < stop else history

    def own_forecast(self, window: SeriesWindow, origin: int) -> ForecastDistribution:
        """Return our own experts' blend (steps,) for an ordinary day."""
        ensemble, blender = self.model.ensemble, self.model.blender
        history = self.history_between(window, origin - self._judged - blender.reach, origin)
        said = ensemble.expert_predictions(window, np.array([origin]), ensemble.every_step)
        newest = rounded(ensemble, said[:, ensemble.tracked_steps - 1])
        self.history = ExpertHistory(history.first, np.concatenate((history.expert_predictions, newest)))
        value, spread = blender.blend(said[0], ensemble.every_step, *blender.current_weights(window, history, origin))
        return ForecastDistribution(value, spread, self.model.quantiles, floor=blender.floor)

    def blended(
        self, network: Chronos, window: SeriesWindow, origin: int, own: ForecastDistribution
    ) -> ForecastDistribution:
        """Return our own forecast blended with the pretrained forecaster's, once its record is up to date."""
        expert, ensemble, blender = self.model.pretrained, self.model.ensemble, self.model.blender
        assert expert is not None
        wanted = expert.sampled(window.valued(origin - self._judged, origin))
        wanted = wanted[wanted > self.model.history.stop - 1]
        self._record = self._record.take(np.isin(self._record.origins, wanted))
        missing = np.setdiff1d(wanted, self._record.origins)
        quantiles = expert.predict(network, ensemble, window, np.append(missing, origin))
        if len(missing):
            value, spread, _ = replay(ensemble, blender, window, self.history, missing)
            entries = expert.entries(missing, replace(own, value=value, spread=spread), quantiles[:-1])
            self._record = self._record.joined(entries)
        many, record = replace(own, value=own.value[None], spread=own.spread[None]), expert.record.joined(self._record)
        found, _ = with_pretrained(many, quantiles[-1:], expert, record, window, np.array([origin]), blender.unsettled)
        assert found.pretrained is not None
        return replace(found, value=found.value[0], spread=found.spread[0], pretrained=found.pretrained[0])


def _settings(dataset: DatasetView) -> tuple[object, ...]:
    return dataset.left_out, dataset.resets, dataset.ranges, dataset.running
