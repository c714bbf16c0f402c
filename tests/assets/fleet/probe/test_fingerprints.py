import hashlib
import unicodedata

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from assets.fleet.probe.canonical import canonical_bytes
from assets.fleet.probe.fingerprints import Unhashable, schema_fingerprint, toolset_fingerprint
from assets.fleet.probe.tools import ToolChange, ToolList, diff_tools
from resources import javascript

composed = st.text(max_size=8).map(lambda text: unicodedata.normalize("NFC", text))
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53) + 1, 2**53 - 1)
values = st.recursive(
    st.none() | st.booleans() | numbers | composed,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(composed, inner, max_size=3),
    max_leaves=6,
)
small = st.sampled_from(["a", "b", 1, True, None])
tool_lists = st.lists(st.dictionaries(st.sampled_from(["name", "description", "title"]), small) | small, max_size=3)


def digest(text):
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def tool(name="a", **fields):
    return {"name": name, "description": "Old.", "inputSchema": {"type": "object"}} | fields


@given(values)
def test_composed_text_has_the_form_that_an_independent_library_gives(value):
    assert canonical_bytes(value) == rfc8785.dumps(value)


def test_numbers_are_read_and_written_as_javascript_does():
    parsed = javascript.parse('{"n": 0, "n": [1.0, -0, -0.0, 1e21, 1e-7, 9223372036854775807, 0.10]}')
    assert canonical_bytes(parsed) == b'{"n":[1,0,0,1e+21,1e-7,9223372036854776000,0.1]}'


def test_an_empty_list():
    assert toolset_fingerprint([]) == schema_fingerprint([]) == digest("[]")


def test_names_sort_by_utf16_before_they_are_composed_and_repeats_are_kept():
    names = ["\uffee", "f", "\U0001f30a", "e\u0301", "f"]
    assert toolset_fingerprint([tool(name) for name in names]) == digest('["\xe9","f","f","\U0001f30a","\uffee"]')


def test_equal_names_sort_by_schema_and_a_null_schema_is_hashed():
    tools = [tool(inputSchema={"b": "e\u0301", "a": 2.0}), tool(inputSchema=None)]
    expected = '[{"inputSchema":null,"name":"a"},{"inputSchema":{"a":2,"b":"\xe9"},"name":"a"}]'
    assert schema_fingerprint(tools) == digest(expected)


@pytest.mark.parametrize(
    ("entry", "why", "spoils_names"),
    [
        ("a", "fingerprint_tool_unnamed", True),
        (tool(7), "fingerprint_tool_unnamed", True),
        (tool("\ud800"), "fingerprint_not_canonical", True),
        ({"name": "a"}, "fingerprint_schema_missing", False),
        (tool(inputSchema={"\xe9": 1, "e\u0301": 2}), "fingerprint_not_canonical", False),
        (tool(inputSchema=javascript.parse("1e999")), "fingerprint_not_canonical", False),
    ],
)
def test_what_cannot_be_hashed(entry, why, spoils_names):
    for fingerprint in [schema_fingerprint, toolset_fingerprint][: 1 + spoils_names]:
        with pytest.raises(Unhashable) as refusal:
            fingerprint([entry])
        assert refusal.value.why == why
    assert spoils_names or toolset_fingerprint([entry]) == digest('["a"]')


def test_a_stored_list_ignores_order_and_spelling_but_nothing_else():
    stored = ToolList.of([tool("a", limit=1), tool("b")])
    assert stored.digest == ToolList.of([dict(reversed(tool("b").items())), tool("a", limit=1.0)]).digest
    assert stored.digest != ToolList.of([tool("a", limit=True), tool("b")]).digest
    assert ToolList.of([tool("\ud800é")]).text.isascii()


def test_the_difference_names_each_tool_and_what_moved():
    before = ToolList.of([tool(name) for name in ("same", "gone", "both", "hints", "twin")])
    after = ToolList.of(
        [
            tool("same"),
            tool("new"),
            tool("both", description="New.", inputSchema={}),
            tool("twin"),
            tool("twin"),
            tool("hints", annotations={"readOnlyHint": False}),
        ]
    )
    assert diff_tools(before, after) == [
        ToolChange("both", "description_changed", "description"),
        ToolChange("both", "schema_changed", "inputSchema"),
        ToolChange("gone", "removed"),
        ToolChange("hints", "annotations_changed", "annotations"),
        ToolChange("new", "added"),
        ToolChange("twin", "added"),
    ]


@given(tool_lists, tool_lists)
def test_there_is_a_difference_exactly_when_the_digest_moves(one, other):
    before, after = ToolList.of(one), ToolList.of(other)
    assert bool(diff_tools(before, after)) == (before.digest != after.digest)
