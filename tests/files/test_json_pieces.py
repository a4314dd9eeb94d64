"""Long JSON is parsed in pieces, which must give what one parse would."""

import json

import orjson
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.files.formats import json_parsing
from app.models.inputs import record_batches

TRICKY = st.sampled_from(["a", "},{", "],[", '"', "[", ",", "[1,2,3,4,5,6,7,8,9,10,11,12]", "\\"])
VALUES = st.recursive(
    st.none() | st.integers(-99, 99) | TRICKY,
    lambda inner: st.lists(inner, max_size=12) | st.dictionaries(TRICKY, inner, max_size=4),
    max_leaves=60,
)


@seed(0)
@settings(max_examples=60, deadline=None)
@given(st.lists(st.dictionaries(TRICKY, VALUES, max_size=3), max_size=12), VALUES, st.sampled_from([None, 1]))
def test_pieces_give_the_whole(rows, other, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_parsing, "PIECE_BYTES", 9)
        for document in (rows, {"first": other, "rows": rows, "last": other}):
            assert json_parsing.parse_json(json.dumps(document, indent=indent).encode()) == document
        body = json.dumps({"rows": rows, "last": other}, indent=indent).encode()
        assert [row for batch in record_batches(body) for row in batch] == rows


@pytest.mark.parametrize(
    "document",
    [
        {"units": {"a": "[mg/l]"}, "rows": [{"a": k, "tags": {"b": "x"}, "c": {"d": 1}} for k in range(60_000)]},
        {"columns": ["a", "b"], "data": [[k, 0.5] for k in range(200_000)]},
        {"a": list(range(200_000)), "b": list(range(200_000))},
    ],
    ids=["records", "arrays", "columns"],
)
def test_no_one_parse_is_long(document, monkeypatch):
    body, sizes, parse = orjson.dumps(document), [], json_parsing._parse_whole
    monkeypatch.setattr(json_parsing, "_parse_whole", lambda piece: sizes.append(len(piece)) or parse(piece))
    assert json_parsing.parse_json(body) == document
    assert max(sizes) < 4 * json_parsing.PIECE_BYTES < len(body) / 3


def test_a_fault_is_named_at_its_true_place():
    body = orjson.dumps([{"a": k} for k in range(100_000)])[:-1] + b",]"
    with pytest.raises(Invalid, match=rf"char ({len(body) - 1}|{len(body) - 2})\)"):
        json_parsing.parse_json(body)
