"""For as long as `holds_until` says, the clock must not change a forecast."""

from dataclasses import replace

import numpy as np
import pytest

from app.core.data.dataset import InMemory, Running
from app.core.data.frame import SECOND, Frame
from app.core.data.periods import HOUR
from app.core.tasks.forecast.expiry import holds_until
from app.core.tasks.forecast.live import LiveForecast
from tests.core.series import KNOWN, usual, visits

FRAME = visits().take(slice(KNOWN + 2))
JITTERED = replace(FRAME, times=FRAME.times + np.append(np.zeros(KNOWN, int), [7_000_001, -HOUR // 7]))
STOPPING = Frame(JITTERED.columns | {"open": (np.arange(KNOWN + 2) != KNOWN) * 1.0}, JITTERED.times)


@pytest.mark.parametrize("dataset", [InMemory(JITTERED), InMemory(STOPPING, running=Running("open", 0.5))])
def test_a_forecast_changes_only_when_its_time_is_up(dataset):
    def said(now):
        found = live.forecast(now, 4)
        return found.times.tolist(), np.nan_to_num(found.upper).tolist(), found.quality.tolist(), found.described()

    model = usual().model
    live, now, answers = LiveForecast(model, dataset), int(FRAME.times[KNOWN - 1]) + 13 * SECOND, []
    while now < FRAME.times[-1] + 3 * HOUR:
        end = holds_until(model, dataset, now)
        assert end > now
        answers.append(said(now))
        assert said(end - 1) == answers[-1]
        now = end
    assert len(set(map(repr, answers))) >= 4
