"""Lists of servers, as people save them."""

import json

import pytest

from assets.fleet.discovery.server_list import read_server_list
from resources.errors import UsageError
from resources.own_servers import read_own_servers

A, B = "https://a.example/mcp", "https://b.example/mcp?tools=x,y;z"


def urls(content, **options):
    found = read_server_list(content if isinstance(content, bytes) else content.encode(), **options)
    assert found.problems == []
    return [server.url for server in found.servers]


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff# ours\r\n\r\n  HTTPS://A.Example/mcp \r\n{B}\r\n{A}\r\n",
        f"URL\r{A}\r{B}\r",
        f'name,url\nA,{A}\n"B, the second","{B}"\n',
        f'Our servers, May;;\n;;\nName;Server URL;Docs\nA;{A};https://docs.example\n;;\nB;"{B}";\n',
        f'sep=;\nName;URL\nCafé;{A}\nB;"{B}"\n'.encode("cp1252"),
        f"Name\tEndpoint\nA\t{A}\nB\t{B}\n".encode("utf-16"),
        f'A,{A}\nB,"{B}"\n',
        f'#,url\n#1,{A}\n#2,"{B}"\n',
        f'["{A}", "{B}"]',
        f'\ufeff{{"servers": [{{"URL": "{A}"}}, {{"url": "{B}", "name": "b"}}]}}',
        f'{{"mcpServers": {{"a": {{"url": "{A}"}}, "b": {{"serverUrl": "{B}"}}}}}}',
        f'{{"url": "{A}"}}\n{{"url": "{B}"}}\n',
    ],
)
def test_every_form_gives_the_same_servers(content):
    assert urls(content) == [A, B]


def test_a_comma_that_could_belong_to_the_url_needs_a_header():
    with pytest.raises(UsageError, match="first line"):
        urls(f"{A},x\n")
    assert (urls(f"url\n{A},x\n"), urls(f"url,name\n{A},x\n"), urls(f"{A},\n")) == ([f"{A},x"], [A], [A])


def test_each_bad_line_is_named_without_its_secret():
    found = read_server_list(f"name,url\na,{A}\n\nb,b.example\nc,https://me:hunter2@c.example\nd,\ne,{A}\n".encode())
    assert ([server.url for server in found.servers], found.repeats) == ([A], 1)
    assert [problem.partition(":")[0] for problem in found.problems] == ["Line 4", "Line 5", "Line 6"]
    assert "hunter2" not in str(found.problems)


def test_two_columns_of_urls_need_a_choice():
    content = f"home,mcp\nhttps://home.example,{A}\n"
    with pytest.raises(UsageError, match="--column"):
        urls(content)
    assert urls(content, column="MCP") == [A]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04\x00\x00\x08", "not text"),
        (b'["https://a.example"', "not valid"),
        (b'{"a": 1}', "must be a list"),
    ],
)
def test_a_file_of_another_kind_is_refused(content, cause):
    with pytest.raises(UsageError, match=cause):
        urls(content)


@pytest.mark.parametrize(
    "content",
    [
        f'# ours\n["{A}"]',
        f'```json\n["{A}"]\n```\n',
        f'// ours\r\n/* and\n more */\n{{"mcpServers": {{"a": {{"url": "{A}",}}, // the one\n}}}}',
        f'# ours\n{{"url": "{A}"}}\n{{"url": "{A}"}}\n',
        f'{{"inputs": [], "mcp": {{"servers": {{"a": {{"type": "http", "url": "{A}"}}}}}}}}',
        f'{{"allowed": ["x"], "mcpServers": {{"a": {{"serverUrl": "{A}"}}}}}}',
    ],
)
def test_json_as_editors_keep_it(content):
    assert urls(content) == [A]


def test_headers_become_an_entry_that_holds_none_of_their_values(tmp_path, monkeypatch):
    headers = {"Authorization": "Bearer s3cret", "X-Api-Key": "${env:KEY}", "X-Team": "${TEAM:-s3cret}", "X-N": 7}
    config = {"mcpServers": {"1st crm": {"url": A, "headers": headers}, "open": {"url": B, "headers": {}}}}
    (entry,) = read_server_list(json.dumps(config).encode()).entries
    assert (entry.variables, "s3cret" in entry.toml) == (["_1ST_CRM_TOKEN", "KEY", "TEAM", "_1ST_CRM_X_N"], False)
    (tmp_path / "edgekeeper.toml").write_text(entry.toml)
    for variable in entry.variables:
        monkeypatch.setenv(variable, "v")
    assert read_own_servers(tmp_path)[0].headers == dict.fromkeys(headers, "v") | {"Authorization": "Bearer v"}
