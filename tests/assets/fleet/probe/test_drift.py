import json

import pytest

from assets.fleet.probe.abridge import abridged, changes_since
from assets.fleet.probe.observation import Baseline
from assets.fleet.probe.tools import ToolList, diff_tools
from tests.support.mcp_server import Server, alarms, listing


def tool(**schema):
    return {"name": "find", "inputSchema": {"type": "object", **schema}}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (tool(required=["a", "b"]), tool(required=["b", "a"])),
        (tool(required=[]), tool()),
        (tool(properties={"a": {"enum": [1, "x"]}}), tool(properties={"a": {"enum": ["x", 1.0]}})),
        (
            tool(items={"anyOf": [{"type": ["null", "string"]}, {}]}),
            tool(items={"anyOf": [{}, {"type": ["string", "null"]}]}),
        ),
        (tool() | {"annotations": {}, "title": None}, tool()),
    ],
)
def test_another_spelling_is_no_change(one, other):
    assert ToolList.of([one]) == ToolList.of([other])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (tool(required=["a", "b"]), tool(required=["a"])),
        (tool(default={"required": ["a", "b"]}), tool(default={"required": ["b", "a"]})),
        (tool(prefixItems=[{"type": "string"}, {}]), tool(prefixItems=[{}, {"type": "string"}])),
        (tool(const=1), tool(const=True)),
    ],
)
def test_another_meaning_is_a_change_with_both_schemas(one, other):
    (change,) = diff_tools(ToolList.of([one]), ToolList.of([other]))
    assert (change.change, change.old, change.new) == ("schema_changed", one["inputSchema"], other["inputSchema"])


def test_instructions_count_unless_the_baseline_is_from_before_they_were_kept():
    now = ToolList.of([tool(required=["a", "b"])], 'Say "hello".')
    (change,) = diff_tools(ToolList.of([tool(required=["a", "b"])]), now)
    assert (change.change, change.old, change.new) == ("instructions_changed", None, 'Say "hello".')
    assert diff_tools(ToolList(json.dumps([tool(required=["b", "a"])])), now) == []
    assert [change.change for change in diff_tools(ToolList(json.dumps([tool()])), now)] == ["schema_changed"]


def test_a_reordered_required_moves_the_fingerprint_and_fails_nothing():
    before = Server(list=listing([tool(required=["a", "b"])])).check()
    baseline = Baseline(before.toolset_fingerprint, before.schema_fingerprint, before.tools)
    after = Server(list=listing([tool(required=["b", "a"])])).check(baseline)
    assert (after.schema_fingerprint != before.schema_fingerprint, after.changes, after.passed) == (True, (), True)
    reworded = Server(list=listing([tool(required=["b", "a"]) | {"description": "New."}])).check(baseline)
    assert (alarms(reworded), [change.new for change in reworded.changes], reworded.passed) == ({}, ["New."], False)
    assert list(alarms(Server(list=listing([tool()])).check(baseline))) == ["schema_unchanged_vs_approved"]


def test_a_list_too_large_to_store_whole_has_not_drifted_from_its_abridged_baseline():
    large = tool() | {"description": "Finds. " * 100_000}
    stored = abridged(ToolList.of([large]))
    assert changes_since(stored, ToolList.of([large])) == []
    reworded = ToolList.of([large | {"description": large["description"] + "More."}])
    assert [change.change for change in changes_since(stored, reworded)] == ["description_changed"]
