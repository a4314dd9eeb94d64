"""Hysteresis, delays and who is told, with no service."""

from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from app.alerts.schemas import AlertSettings
from app.alerts.signs import Look, of_limit
from app.alerts.transitions import AlertStatus, Sign, Turn
from app.core.uncertainty.limits import Limits

START = datetime(2027, 1, 1, tzinfo=UTC)
SIGNS = {"+": {"holds": True}, "-": {"gone": True}, "~": {}, "?": {"unknown": True}}


def followed(marks, silenced=(), **fields):
    """The turns for one sign a second. The status is stored and read again between them, as over a restart."""
    alert, status, turns = AlertSettings(name="a", model="m", when="limit", channels=["c"], **fields), "{}", []
    for second, mark in enumerate(marks):
        now = START + timedelta(seconds=second)
        turns.append(turn := Turn(alert, AlertStatus.model_validate_json(status), now, second in silenced))
        turn.take([Sign(now, **SIGNS[mark])])
        status = turn.status.model_dump_json()
    return turns


def changes(marks, **fields):
    return "".join(turn.events[0].state[0] if turn.events else "." for turn in followed(marks, **fields))


def test_a_cause_must_last_to_raise_and_be_surely_gone_to_clear():
    assert changes("+~+~+?~-") == "r......c"
    assert changes("++~++-+++", for_seconds=2) == "........r"
    assert changes("+?+", for_seconds=2) == "..r"
    assert changes("+--?--+---", clear_seconds=2) == "r........c"
    assert followed("+", for_seconds=2)[0].due == START + timedelta(seconds=2)


def test_each_permit_has_a_state_of_its_own():
    turn = Turn(AlertSettings(name="a", model="m", when="permit"), AlertStatus(), START, False)
    turn.take(Sign(START, permit=permit, **SIGNS[mark]) for permit, mark in ("a+", "b+", "a-"))
    assert [(event.permit, event.state) for event in turn.events] == [
        ("a", "raised"),
        ("b", "raised"),
        ("a", "cleared"),
    ]
    assert (turn.status.state, turn.closed) == ("raised", [turn.events[0].id])
    assert len({event.recorded for event in turn.events}) == 3


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("+-~?", min_size=1, max_size=20), st.sets(st.integers(0, 18)), st.integers(0, 2))
def test_a_channel_hears_raised_and_cleared_in_turn_and_ends_up_with_the_truth(marks, silenced, delay):
    turns = followed(marks.ljust(20, "~"), silenced, for_seconds=delay)
    states = {event.id: event.state for turn in turns for event in turn.events}
    heard = [states[event_id] for turn in turns for event_id, _ in turn.to_send]
    for seen in (list(states.values()), heard):
        assert seen == (["raised", "cleared"] * 10)[: len(seen)]
        assert (len(seen) % 2 == 1) == (turns[-1].status.state == "raised")
    assert not any(turn.to_send for turn in turns if turn.silenced)


def test_a_low_estimate_clears_an_alert_unless_an_instrument_has_failed():
    def clears(quality, code):
        reasons = [{"code": code, "detail": "Why."}]
        present = {"value": 5.0, "exceedance": 0.0, "quality": quality, "reasons": reasons}
        (sign,) = of_limit(Look(START, 1, "TN", limits=Limits.of(10), present=present), followed("+")[0])
        return sign.gone

    assert [clears("uncertain", code) for code in ("lab_overdue", "stale", "frozen", "missing")] == [1, 1, 0, 0]
    assert not clears("bad", "plant_off")
