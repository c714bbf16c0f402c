"""An object's bytes as text, JSON, JSONL or CSV. Each may be gzipped, and each raises `Invalid`."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from assets.storage.catalogue.mapping import MAX_ROWS_PER_UNIT, TOO_MANY_ROWS, Invalid, inflated, parsable
from resources.stores.base import MAX_OBJECT_BYTES

MAX_CSV_CELLS = 5_000_000
_DELIMITERS = ",;\t|"
_LINES_TO_FIND_HEADER = 30
_MAX_BROKEN_QUOTES = 20  # Each can make the rest of the file be read again.

csv.field_size_limit(MAX_OBJECT_BYTES)


class Line(NamedTuple):
    """One record of a JSONL or CSV file."""

    number: int  # From 1, as an editor counts.
    value: Any  # An `Invalid` that names the line, if it cannot be read.
    length: int = 1  # A quoted cell can hold line breaks.


def parse_text(body: bytes, encoding: str | None = None) -> str:
    """Exactly as written, without a byte-order mark."""
    body = inflated(body)
    try:
        return body.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise Invalid(f"not {encoding or 'UTF-8'} text") from None


def parse_json(body: bytes) -> Any:
    """Unlike JavaScript, this takes a byte-order mark and keeps every digit of an integer."""
    return _loads(parsable(body))


def parse_jsonl(body: bytes, encoding: str | None = None) -> list[Line]:
    """One value for each line that is not blank."""
    lines = []
    for number, text in enumerate(split_lines(parsable(body), encoding)[0], 1):
        if text := text.strip().removeprefix("\ufeff"):  # Files that were joined keep their marks.
            try:
                lines.append(Line(number, _loads(text)))
            except Invalid as problem:
                lines.append(Line(number, Invalid(f"line {number}: {str(problem).replace('line 1, ', '')}")))
    return lines


def parse_csv(body: bytes, columns: Collection[str] = (), encoding: str | None = None) -> list[Line]:
    """One dict for each row below the header. An empty cell is None.

    `columns` are the names that the caller will ask for. They tell the header from a title above it, and match a
    heading whatever its case, spaces and punctuation.
    """
    lines, _ = split_lines(inflated(body), encoding, is_csv=True)
    if not any(line.strip() for line in lines):
        return []
    delimiter, header, names = csv_layout(lines, columns)
    if len(names) * len(lines) > MAX_CSV_CELLS:
        raise Invalid(f"more than the limit of {MAX_CSV_CELLS:,} cells in one file")
    is_padded = f"{delimiter} " in lines[header.number - 1]  # Otherwise a space is part of its cell.
    rows = _rows(lines, delimiter, header.number - 1 + header.length, is_padded=is_padded)
    return [_record(row, names) for row in rows if row.value != header.value]  # Joined files repeat it.


def csv_layout(lines: Sequence[str], columns: Collection[str]) -> tuple[str, Line, list[str]]:
    """The delimiter, the header, and the name of each cell."""
    delimiter, header = _find_header(lines[:_LINES_TO_FIND_HEADER], columns)
    return delimiter, header, _names(header.value, columns)


def split_lines(content: bytes, encoding: str | None, *, is_csv: bool = False) -> tuple[list[str], str]:
    """The lines with their endings, and the encoding that gives the same bytes again."""
    encoding = encoding or json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeError:
        if is_csv and encoding == "utf-8" and _is_western(content):
            return split_lines(content, "cp1252")
        raise Invalid(f'not {encoding.upper()} text. Name its encoding, as in encoding = "cp1251"') from None
    most = 3 * MAX_ROWS_PER_UNIT  # With room for blank lines, and for breaks in cells.
    lines = list(islice(io.StringIO(text.removeprefix("\ufeff"), newline=""), most + 1))
    if len(lines) > most:
        raise Invalid(TOO_MANY_ROWS)
    return lines, encoding


def _is_western(content: bytes) -> bool:
    """As Excel saves a CSV on Windows in Western Europe and the Americas."""
    from charset_normalizer import from_bytes

    return bool(from_bytes(content, cp_isolation=["cp1252"], enable_fallback=False))


def _loads(source: bytes | str) -> Any:
    try:
        return msgspec.json.decode(source)
    except (ValueError, RecursionError):
        return _loads_leniently(source)


def _loads_leniently(source: bytes | str) -> Any:
    """Three times slower. It also takes byte-order marks, UTF-16, half a surrogate pair and NaN, and names the line."""
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        raise Invalid(f"not valid JSON (line {error.lineno}, column {error.colno})") from None
    except UnicodeDecodeError:
        raise Invalid("not UTF-8 text") from None
    except (ValueError, RecursionError):
        raise Invalid("JSON with too long a number or too deep a nesting") from None


def _rows(lines: Sequence[str], delimiter: str, start: int = 0, *, is_padded: bool = True) -> Iterator[Line]:
    """The rows that are not blank, as lists of cells. After a stray quote, reading goes on at the next line."""
    for _ in range(_MAX_BROKEN_QUOTES + 1):
        reader = csv.reader(islice(lines, start, None), delimiter=delimiter, skipinitialspace=is_padded, strict=True)
        done = 0
        with suppress(csv.Error):
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Line(start + done + 1, cells, reader.line_num - done)
                done = reader.line_num
            return
        start += done + 1
        yield Line(start, Invalid(f"line {start}: a quote is not closed, or text follows it"))
    raise Invalid(f"not valid CSV: over {_MAX_BROKEN_QUOTES} lines have a stray quote")


def _find_header(lines: Sequence[str], columns: Collection[str]) -> tuple[str, Line]:
    """The first row with the most of the names, or else the most cells, and the delimiter that gives it."""
    wanted = set(map(plain_name, columns))

    def fit(candidate: tuple[str, Line]) -> tuple[int, int, int]:
        row = candidate[1]
        names = set(map(plain_name, row.value)) - {""}
        return len(wanted & names), min(len(names), 2), -row.number

    candidates = []
    for delimiter in _DELIMITERS:
        with suppress(Invalid):  # A wrong delimiter makes every quote a stray one.
            candidates += [(delimiter, row) for row in _rows(lines, delimiter) if isinstance(row.value, list)]
    best = max(candidates, key=lambda each: (*fit(each), len(each[1].value)), default=None)
    if best is None or (wanted and not fit(best)[0]):
        raise Invalid("it has no header" + (f" with any of the columns {', '.join(sorted(columns))}" * bool(wanted)))
    return best


def plain_name(name: str) -> str:
    """The same for `created_at`, `createdAt` and `Created at`."""
    return re.sub(r"[\W_]", "", name).casefold()


def _names(header: Sequence[str], columns: Collection[str]) -> list[str]:
    names = [cell.strip() for cell in header]
    while not names[-1]:
        names.pop()
    for column in columns:
        places = [place for place, name in enumerate(names) if name == column]
        places = places or [p for p, name in enumerate(names) if name not in columns and _is_alike(name, column)]
        if len(places) > 1:
            raise Invalid(f"its header has the column {column} twice")
        if places:
            names[places[0]] = column
    return names


def _is_alike(name: str, other: str) -> bool:
    return plain_name(name) == plain_name(other) != ""


def _record(row: Line, names: Sequence[str]) -> Line:
    if isinstance(cells := row.value, Invalid):
        return row
    if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):  # Its values may have shifted.
        problem = f"line {row.number}: {len(cells)} cell{'s' * (len(cells) > 1)}, where the header has {len(names)}"
        return row._replace(value=Invalid(problem))
    return Line(row.number, {name: cell or None for name, cell in zip(names, cells, strict=False) if name}, row.length)
