"""An object's body, opened to be edited and saved again. What is not edited keeps its digits, lines and encoding."""

import copy
import csv
import gzip
import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

from assets.storage.catalogue import Invalid, parse_csv, parse_json, parse_jsonl, parse_text
from assets.storage.catalogue.formats import Line, csv_layout, split_lines
from assets.storage.catalogue.mapping import inflated, is_gzip
from assets.storage.declared.entry import TableEntry
from resources.database.statements import to_json


class _Digits(float):
    """A number that is written again with the digits that it came with."""

    text: str

    def __new__(cls, text: str) -> "_Digits":
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


class Document:
    """`value` is what `body` stands for. In a file of lines, one that cannot be read is there as an `Invalid`."""

    def __init__(self, entry: TableEntry, key: str, body: bytes | None, example: bytes | None = None) -> None:
        """With no body yet, it takes its encoding and a CSV's header from the `example`."""
        self._entry, self._format = entry, entry.format_of(key)
        model = body or example or b""
        self._is_gzip = is_gzip(model) if model else key.lower().endswith(".gz")
        self._encoding = entry.encoding or "utf-8"
        self.value: Any = None
        if self._format in ("jsonl", "csv"):
            self._open_lines(model, is_new=not body)
        elif body is not None and self._format == "text":
            self.value = parse_text(body, entry.encoding)
        elif body is not None:
            parse_json(body)  # Raises if it is past a limit, or no JSON.
            self.value = json.loads(inflated(body), parse_float=_Digits)

    def saved(self) -> bytes:
        if self._format == "json":
            content = _json(self.value).encode()
        else:
            text = (self.value or "") if self._format == "text" else self._head + "".join(self._texts())
            try:
                content = text.encode(self._encoding)
            except UnicodeError:
                raise Invalid(f"it holds a character that {self._encoding} cannot") from None
        return gzip.compress(content, mtime=0) if self._is_gzip else content

    def _open_lines(self, model: bytes, *, is_new: bool) -> None:
        entry, is_csv = self._entry, self._format == "csv"
        fields = sorted({path[1] for path in entry.paths if path[0] == "item" and path[1:]})
        texts, self._encoding = split_lines(inflated(model), entry.encoding, is_csv=is_csv)
        self._ending = "\r\n" if texts and texts[0].endswith("\r\n") else "\n"
        lines = parse_csv(model, fields, entry.encoding) if is_csv else parse_jsonl(model, entry.encoding)
        self._head = "".join(texts[: lines[0].number - 1] if lines else texts)
        if is_csv and self._head.strip():
            self._delimiter, _, self._names = csv_layout(texts, fields)
        elif is_csv:
            self._delimiter, self._names = ",", fields
            self._head = self._csv_line(fields)
        self._head += self._ending * bool(self._head and not self._head.endswith(("\n", "\r")))
        self.value, self._originals = [], dict[int, tuple[Any, Any, str]]()
        for line, text in [] if is_new else _with_texts(lines, texts):
            item = line.value if is_csv or isinstance(line.value, Invalid) else _exact(text)
            self.value.append(item)
            self._originals[id(item)] = item, item if isinstance(item, Invalid) else copy.deepcopy(item), text

    def _texts(self) -> Iterator[str]:
        for item in self.value:
            _, original, text = self._originals.get(id(item), (None, None, ""))
            if text and item == original:
                yield text if text.endswith(("\n", "\r")) or item is self.value[-1] else text + self._ending
            elif self._format == "jsonl":
                yield _json(item) + self._ending
            else:
                yield self._edited_csv_line(item, original or {}, text)

    def _edited_csv_line(self, item: dict[str, Any], original: dict[str, Any], text: str) -> str:
        cells = next(csv.reader(io.StringIO(text, newline=""), delimiter=self._delimiter), [""] * len(self._names))
        for name, value in item.items():
            if value != original.get(name):
                if name not in self._names:
                    raise Invalid(f"the file has no column {name}")
                cells[self._names.index(name)] = "" if value is None else value if type(value) is str else _json(value)
        return self._csv_line(cells)

    def _csv_line(self, cells: Sequence[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter, lineterminator="\r\n").writerow(cells)
        return line.getvalue().removesuffix("\r\n") + self._ending


def _with_texts(lines: Sequence[Line], texts: Sequence[str]) -> Iterator[tuple[Line, str]]:
    return ((line, "".join(texts[line.number - 1 : line.number - 1 + line.length])) for line in lines)


def _exact(text: str) -> Any:
    return json.loads(text.strip().removeprefix("\ufeff"), parse_float=_Digits)


def _json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join([f"{to_json(name)}:{_json(member)}" for name, member in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return value.text if isinstance(value, _Digits) else to_json(value)
