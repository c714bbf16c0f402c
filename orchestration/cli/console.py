"""What commands print. Results go to standard output; progress and errors go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich.cells import cell_len

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(text: str = "") -> None:
    print(_inert(text), flush=True)


def note(text: str) -> None:
    """Progress, a warning or an error."""
    print(_inert(text), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2), flush=True)


def announce(text: str, document: dict[str, Any], as_json: bool) -> None:
    """A command that keeps running says that it is ready. Its document is one line, as no end of output follows."""
    if as_json:
        print(json.dumps(document), flush=True)
    else:
        say(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns, with numbers to the right. No line is cut or wrapped, so the output can be searched."""
    values = list(rows)
    lines = [list(headings), *([_cell(value) for value in row] for row in values)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    numeric = [any(isinstance(row[position], int | float) for row in values) for position in range(len(headings))]
    say(
        "\n".join(
            "  ".join(
                _padded(cell, width, right) for cell, width, right in zip(line, widths, numeric, strict=True)
            ).rstrip()
            for line in lines
        )
    )


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if type(value) is int else _inert(str(value)).replace("\n", "\\n")


def _padded(cell: str, width: int, right: bool) -> str:
    padding = " " * (width - _width(cell))
    return padding + cell if right else cell + padding


def _width(text: str) -> int:
    """In a terminal's columns, of which a Chinese character or an emoji takes two."""
    return len(text) if text.isascii() else cell_len(text)


def _inert(text: str) -> str:
    """Keys and servers' words must not steer the terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
