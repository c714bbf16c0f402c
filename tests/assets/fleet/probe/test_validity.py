import pytest

from assets.fleet.probe.validity import invalid_tools
from tests.support.mcp_server import TOOLS, Server, alarms, listing

OBJECT = {"type": "object"}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"name": ["a"]}, "name"),
        ({"description": None}, "description"),
        ({"inputSchema": None}, "inputSchema"),
        ({"inputSchema": {}}, "inputSchema.type"),
        ({"inputSchema": {"type": ["object", "null"]}}, "inputSchema.type"),
        ({"inputSchema": OBJECT | {"properties": []}}, "inputSchema.properties"),
        ({"inputSchema": OBJECT | {"properties": {"a": True}}}, "inputSchema.properties"),
        ({"inputSchema": OBJECT | {"required": None}}, "inputSchema.required"),
        ({"outputSchema": {"type": "array"}}, "outputSchema.type"),
        ({"outputSchema": OBJECT | {"properties": {"a": {"$ref": "#/$defs/A"}}}}, "outputSchema"),
        ({"outputSchema": OBJECT | {"properties": {"a": {"type": "float"}}}}, "outputSchema"),
        ({"annotations": {"readOnlyHint": "true"}}, "annotations.readOnlyHint"),
        ({"execution": {"taskSupport": True}}, "execution.taskSupport"),
        ({"icons": ["a.png"]}, "icons"),
    ],
)
def test_what_the_official_client_rejects(change, field):
    assert [each.field for each in invalid_tools([TOOLS[0] | change, TOOLS[1]])] == [field]


def test_a_tool_with_every_field_is_valid():
    output = OBJECT | {"$defs": {"a/b": {}}, "properties": {"type": {"$ref": "#/$defs/a~1b", "default": {"type": 1}}}}
    more = {"title": "T", "annotations": {"readOnlyHint": True}, "icons": [{"src": "a.png"}], "x-own": None}
    assert invalid_tools([TOOLS[0] | more | {"outputSchema": output}]) == []


def test_a_name_used_twice_fails_the_check_and_is_named():
    seen = Server(list=listing([*TOOLS, TOOLS[1]])).check()
    assert (seen.coverage, alarms(seen)) == ("full", {"tools_valid": "FAILED"})
    assert [(each.name, each.field) for each in seen.invalid_tools] == [("harbours", "name")]
