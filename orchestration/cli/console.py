"""What commands print. Results go to standard output; progress and errors go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, Any, TypeVar

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Row = TypeVar("Row")

_ROWS_PER_BLOCK = 10_000
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(text: str = "") -> None:
    print(_inert(text), flush=True)


def note(text: str) -> None:
    """Progress, a warning or an error."""
    print(_inert(text), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    """An iterator among a dictionary's values is printed as a list, without being held whole."""
    sys.stdout.writelines(_json_pieces(document, "\n"))
    print(flush=True)


def _json_pieces(value: Any, margin: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for position, (name, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}{margin}  {json.dumps(str(name))}: "
            yield from _json_pieces(item, f"{margin}  ")
        yield f"{margin}}}"
    elif isinstance(value, Iterator):
        opening = "["
        for block in in_blocks(value):
            yield opening + json.dumps(block, indent=2)[1:-2].replace("\n", margin)
            opening = ","
        yield "[]" if opening == "[" else f"{margin}]"
    else:
        yield json.dumps(value, indent=2).replace("\n", margin)


def in_blocks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    return iter(lambda: list(islice(rows, _ROWS_PER_BLOCK)), [])


def announce(text: str, document: dict[str, Any], as_json: bool) -> None:
    """A command that keeps running says that it is ready. Its document is one line, as no end of output follows."""
    if as_json:
        print(json.dumps(document), flush=True)
    else:
        say(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns, with numbers to the right. No line is cut or wrapped, so the output can be searched."""
    columns = list(zip(*rows, strict=True)) or [()] * len(headings)
    padded = [_column(heading, values) for heading, values in zip(headings, columns, strict=True)]
    print("\n".join(["  ".join(line).rstrip() for line in zip(*padded, strict=True)]), flush=True)


def _column(heading: str, values: Sequence[Any]) -> list[str]:
    cells = [_cell(heading), *map(_cell, values)]
    pad = str.rjust if any(issubclass(kind, int | float) for kind in set(map(type, values))) else str.ljust
    if all(map(str.isascii, cells)):
        width = max(map(len, cells))
        return [pad(cell, width) for cell in cells]

    from rich.cells import cell_len  # In a terminal, a Chinese character or an emoji takes two columns.

    width = max(map(cell_len, cells))
    return [pad(cell, width + len(cell) - cell_len(cell)) for cell in cells]


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    text = f"{value:,}" if type(value) is int else str(value)
    return text if text.isprintable() else _inert(text).replace("\n", "\\n")


def _inert(text: str) -> str:
    """Keys and servers' words must not steer the terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
