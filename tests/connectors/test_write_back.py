"""The order and the conditions of writes, seen from a device that holds bare numbers."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from app.connectors.schemas import Outputs
from app.engine import write_back
from app.engine.evaluation import Answer
from app.engine.write_back import WriteBack

GOOD, UNCERTAIN, BAD = Answer(192, {"value": 1.0}), Answer(64, {"value": 2.0}), Answer()
STALE = Answer(64, codes=frozenset(["stale"]))


def states(answers, outputs, refuses=(), valid=True):
    """What the device holds after each single write, while the answers follow one another."""
    held, seen, answers = {}, [], iter(answers)

    async def write(writes):
        for each in writes:
            if each.bare is not None and each.address not in refuses:
                held[each.address] = each.bare
                seen.append(dict(held))
        return {each.address: "refused" for each in writes if each.address in refuses}

    def answer(_):
        return next(answers, None) or pytest.fail("no more answers")

    lease = SimpleNamespace(valid=valid, fresh_since=lambda _: valid)
    with pytest.raises(pytest.fail.Exception):
        asyncio.run(WriteBack({"m": Outputs(**outputs)}, answer, lease).run(SimpleNamespace(write=write)))
    return seen


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(write_back, "LOOK_SECONDS", 0)


def test_no_number_ever_stands_beside_a_better_quality_than_its_own():
    for answers in itertools.product([GOOD, UNCERTAIN, BAD, STALE], repeat=3):
        seen = states(answers, {"value": "v", "quality": "q"})
        assert seen[-1]["q"] == answers[-1].quality
        assert {state.get("v") for state in seen} - {None} == {a.numbers["value"] for a in answers if a.numbers}
        assert all(state.get("v") == 1 for state in seen if state.get("q") == 192)
        assert all("q" in state for state in seen if state.get("v") == 2)


@pytest.mark.parametrize(("outputs", "refuses"), [({"value": "v"}, ()), ({"value": "v", "quality": "q"}, ["q"])])
def test_only_good_numbers_go_where_no_quality_can_follow(outputs, refuses):
    assert states([UNCERTAIN, GOOD, UNCERTAIN, BAD], outputs, refuses) == [{"v": 1}]


def test_an_old_number_is_never_called_uncertain():
    assert states([UNCERTAIN], {"value": "v", "quality": "q"}) == [{"q": 0}, {"q": 0, "v": 2}, {"q": 64, "v": 2}]


def test_a_refused_value_is_marked_bad(monkeypatch):
    monkeypatch.setattr(write_back, "REFRESH_SECONDS", 0)
    assert {state["q"] for state in states([UNCERTAIN] * 3, {"value": "v", "quality": "q"}, refuses=["v"])} == {0}
    assert states([GOOD], {"value": "v", "quality": "q"}, refuses=["v"]) == [{"q": 0}]


def test_nothing_is_written_without_the_lease():
    assert states([GOOD, BAD], {"value": "v", "quality": "q", "heartbeat": "h"}, valid=False) == []
