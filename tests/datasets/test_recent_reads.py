"""A snapshot takes over the short reads of the one before. They must equal those of a process that starts anew."""

import random
from contextlib import closing

import numpy as np
import pytest

from app.datasets.schemas import DEFAULT_WRITE_OPTIONS, CreateOptions
from app.datasets.service import Datasets
from app.datasets.snapshot import series

START = 1_700_000_000


@pytest.mark.parametrize("key", ["time", "", "lot"])
def test_reads_that_follow_a_feed_equal_fresh_ones(database, monkeypatch, key):
    monkeypatch.setattr(series, "_RECENT_CELLS", 60)
    rng, newest = random.Random(0), 0
    with closing(Datasets(database)) as following:
        following.create(None, CreateOptions(name="d", time_column="time", key_column=key))
        for step in range(70):
            newest += 1
            time = newest - rng.choice([0, 0, 0, 0, 1, 4, 30])
            cells = {name: float(rng.randrange(9)) for name in "ab" if not step or rng.random() < 0.7}
            row = {"time": START + time, "lot": float(time // 2)} | cells
            following.write_records("d", ([row], {}), DEFAULT_WRITE_OPTIONS, None).result()
            if step % 9 == 5 and key == "time":
                following.write_samples("d", [("a", (START + newest) * 10**6, 1.0, rng.choice([0, 64]))]).result()
            if step % 4 == 3:  # Several revisions pass between two reads.
                continue
            with closing(Datasets(database)) as fresh:
                for asked in (
                    {"columns": ["a", "b"], "last": 1},
                    {"columns": ["a", "b"], "start": (START + newest - 8) * 10**6, "end": (START + newest) * 10**6 + 1},
                    {"columns": ["b"], "start": (START + 5) * 10**6, "received": ["b"]},
                ):
                    np.testing.assert_equal(*(vars(each.view("d").series(**asked)) for each in (following, fresh)))
