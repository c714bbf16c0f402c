"""Reads the servers out of a file: one URL a line, a CSV as a spreadsheet saves it, or JSON."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import json5
from charset_normalizer import from_bytes

from assets.fleet.discovery.client_headers import SuggestedEntry, suggest_entry
from resources.errors import UsageError
from resources.mcp.urls import InvalidUrl, ServerUrl, parse_server_url

MOST_BYTES = 50 * 2**20
_MOST_WITH_COMMENTS = 50_000

_HEADING = re.compile(r"((mcp|server|remote|endpoint)[\W_]*)*(url|uri|endpoint|address)s?", re.IGNORECASE)
_ADDRESS = re.compile(r"[a-z]+://", re.IGNORECASE)
_COMMENT = re.compile(r"\s*#(\s|#|https?:|[^\t;,|]*$)")  # Not a row that begins with a number like #1.
_DELIMITERS = "\t;,|"
_FENCE = re.compile(r"^```\w*", re.MULTILINE)  # As when it was copied from a README.
_LEADING_COMMENTS = re.compile(r"(?:\s++|(?:#|//).*+|/\*(?s:.*?)\*/)*+")


class _ListEntry(NamedTuple):
    place: str
    url: Any
    label: str = ""
    headers: Any = None


Entries = Iterator[_ListEntry]


@dataclass
class ServerList:
    servers: dict[ServerUrl, None] = field(default_factory=dict)
    repeats: int = 0
    problems: list[str] = field(default_factory=list)
    entries: list[SuggestedEntry] = field(default_factory=list)


def read_server_list(content: bytes, column: str | None = None) -> ServerList:
    """`column` names the CSV column or JSON field that holds the URLs, where that is not plain."""
    if len(content) > MOST_BYTES:
        raise UsageError(f"The file is larger than {MOST_BYTES // 2**20} MB. Split it.")
    decoded = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\x00" in (text := str(decoded)):
        raise UsageError("The file is not text. Save it as CSV, as JSON, or with one URL on each line.")
    text, found = _FENCE.sub("", text), ServerList()
    is_json = _LEADING_COMMENTS.sub("", text, count=1).startswith(("[", "{"))
    for entry in (_json_entries if is_json else _table_entries)(text, column):
        try:
            server = parse_server_url(entry.url if isinstance(entry.url, str) else "")
        except InvalidUrl as error:
            found.problems.append(f"{entry.place}: {error if entry.url else 'There is no URL.'}")
            continue
        if server in found.servers:
            found.repeats += 1
        elif entry.headers and isinstance(entry.headers, dict):
            found.entries.append(suggest_entry(server, entry.label or server.host, entry.headers))
        found.servers[server] = None
    return found


def _is_heading(text: str, column: str | None) -> bool:
    return text.strip().casefold() == column.strip().casefold() if column else bool(_HEADING.fullmatch(text.strip()))


def _json_entries(text: str, column: str | None) -> Entries:
    document = _parse_json(text)
    if isinstance(document, dict):
        document = document["mcp"] if isinstance(document.get("mcp"), dict) else document  # VS Code's settings.
        lists = [value for value in document.values() if isinstance(value, list)]
        document = document.get("servers", document.get("mcpServers", lists[0] if len(lists) == 1 else None))
    if not isinstance(document, list | dict):
        raise UsageError('The JSON must be a list of URLs or of {"url": …}, alone or under "servers".')
    labelled = document.items() if isinstance(document, dict) else (("", entry) for entry in document)
    for number, (label, entry) in enumerate(labelled, start=1):
        fields = entry if isinstance(entry, dict) else {column or "url": entry}
        url = next((value for name, value in fields.items() if _is_heading(name, column)), None)
        yield _ListEntry(f"Entry {number}", url, label, fields.get("headers"))


def _parse_json(text: str) -> Any:
    """Editors' configuration files have comments and trailing commas. Their parser is slow, and they are small."""
    text = _LEADING_COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text, count=1)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    is_one_a_line = all(line.startswith("{") and line.endswith("}") for line in lines[:2]) and lines[1:]
    text = f"[{','.join(lines)}]" if is_one_a_line else text
    try:
        return (json5.loads if len(text) <= _MOST_WITH_COMMENTS else json.loads)(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The file starts like JSON but is not valid: {error}.") from None


def _table_entries(text: str, column: str | None) -> Entries:
    lines = ["\n" if _COMMENT.match(line) else line for line in io.StringIO(text, None)]
    reader = csv.reader(lines, delimiter=_delimiter(lines, column), skipinitialspace=True)
    try:
        rows = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise UsageError(f"Line {reader.line_num}: {error}. Look for a quotation mark that is never closed.") from None
    header, position = _url_column([cells for _, cells in rows], column)
    for line, cells in rows[header + 1 :]:
        entry = cells[position] if position < len(cells) else ""
        if not _is_heading(entry, column):  # Two exports, pasted one after the other.
            yield _ListEntry(f"Line {line}", entry)


def _delimiter(lines: list[str], column: str | None) -> str:
    """A URL may hold a comma or a semicolon itself, so the header decides, and else the character beside the URLs."""
    above = list(takewhile(lambda line: not _ADDRESS.search(line), lines))
    for line in above:
        if _is_heading(line.strip().strip('"'), column):
            return "\t"
        for delimiter in _DELIMITERS:
            if any(_is_heading(cell.strip(' "\n'), column) for cell in line.split(delimiter)):
                return delimiter
    samples = [line.strip().partition("?")[0] for line in lines if _ADDRESS.search(line)][:100]
    delimiter = next((mark for mark in _DELIMITERS if sum(mark in line for line in samples) > len(samples) / 2), "\t")
    could_be_whole_urls = all(re.fullmatch(r'[a-zA-Z]+://[^\s"]+', line) for line in samples)
    has_header = delimiter in "".join(above)
    if could_be_whole_urls and not has_header and any(delimiter in line.rstrip(delimiter) for line in samples):
        raise UsageError(
            f"A {delimiter!r} follows the URLs, and could be part of them or begin a column."
            f" Add a first line that heads the columns: `url{delimiter}name`, or just `url`."
        )
    return delimiter


def _url_column(rows: list[list[str]], column: str | None) -> tuple[int, int]:
    """The header's row, or -1, and the column of URLs."""
    for number, cells in enumerate(rows):
        if any(map(_ADDRESS.match, cells)):
            break
        if named := [position for position, cell in enumerate(cells) if _is_heading(cell, column)]:
            if len(named) > 1:
                choices = " and ".join(repr(cells[position]) for position in named)
                raise UsageError(f"The columns {choices} could each hold the servers. Choose one with --column.")
            return number, named[0]
    if column:
        raise UsageError(f"No header above the URLs has a column named {column!r}. Check --column.")
    counts = Counter(position for cells in rows for position, cell in enumerate(cells) if _ADDRESS.match(cell))
    if len(counts) > 1:
        raise UsageError("Several columns hold URLs. Head the right one `url`, or name it with --column.")
    return -1, next(iter(counts), 0)
