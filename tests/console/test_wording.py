"""The console's words, tried in the browser on the service's own refusals."""

import ast
import re
from pathlib import Path

import pytest

import app
from app.errors import ApiError


@pytest.fixture
def call(page, site):
    """Calls a function of lib/ once for each list of arguments."""

    def call_(module, name, *calls):
        script = """async ([url, name, calls]) => {
            const own = (await import(url))[name];
            const results = calls.map((values) => own(...values));
            return results.map((result) => result?.message ?? result?.innerText ?? result);
        }"""
        return page.evaluate(script, [f"{site.root}/console/static/lib/{module}.js", name, list(calls)])

    return call_


def refusals_in_the_source():
    kinds = {kind.__name__ for kind in ApiError.__subclasses__()}
    for path in Path(app.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            match node:
                case ast.Call(ast.Name(kind), [ast.Constant(code), ast.Constant(detail)]) if kind in kinds:
                    yield {"code": code, "detail": detail}
                case ast.Call(ast.Name(kind), [ast.Constant(code), ast.JoinedStr(parts)]) if kind in kinds:
                    yield {
                        "code": code,
                        "detail": "".join(p.value if isinstance(p, ast.Constant) else "7" for p in parts),
                    }


def test_no_refusal_of_the_service_is_shown_as_api(call):
    refusals = list(refusals_in_the_source())
    api = re.compile(r"\b(GET|POST|PATCH|DELETE)\b|/v1/|\{\"|`[a-z_]+`|\d s\b")
    assert sum(bool(api.search(each["detail"])) for each in refusals) > 50
    messages = call("wording/refusals", "refusal", *([each] for each in refusals))
    assert [message for message in messages if api.search(message) or not message] == []


def test_a_faulty_request_names_the_field_and_durations_are_in_words(call, site):
    faulty = {"model": "a b", "dataset": "d", "task": {"kind": "forecast", "steps": 0, "horizon_seconds": 1}}
    refusals = [
        site.client.post("/v1/jobs", json=faulty).json(),
        {"code": "new_kind", "detail": "Most periods of 432000 s have no 'a. 60 s'. PATCH it. Set `period_seconds`."},
    ]
    invalid, unknown = call("wording/refusals", "refusal", *([each] for each in refusals))
    assert set(re.split(r"(?<=\.) ", invalid)) == {
        "“model” has characters that are not allowed.",
        "“target” is needed.",
        "“Periods ahead” must be greater than or equal to 1.",
        "“Look ahead” does not apply here.",
    }
    assert unknown == "Most periods of 5 days have no 'a. 60 s'. Set “Period”."


def test_durations_ages_and_units_read_as_people_write_them(call):
    durations = {0.5: "0.5 seconds", 60: "1 minute", 5400: "90 minutes", 9000: "2.5 hours", 432_000: "5 days"}
    assert call("format", "duration", *([seconds] for seconds in durations)) == list(durations.values())
    assert call("format", "age", [1], [119], [7300], [-180]) == [
        "just now",
        "119 seconds ago",
        "2 hours ago",
        "in 3 minutes",
    ]
    names = [["TN (mg/l)", "mg/l"], ["TN [mg/l]", "mg/l"], ["TN", "mg/l"], ["alarm", "m"], ["TN", None]]
    assert call("format", "titled", *names) == ["TN (mg/l)", "TN [mg/l]", "TN (mg/l)", "alarm (m)", "TN"]


def test_like_notes_are_folded_under_the_first(call):
    like = [f"Cells in 'tag {number}' that are not numbers: {number * 100:,}" for number in range(48)]
    (shown,) = call("parts", "notes", [[*like, "Times with no offset are taken as UTC"]])
    assert shown.startswith(f"{like[0]}47 more like this{like[1]}")
    assert shown.endswith(f"{like[-1]}Times with no offset are taken as UTC")
