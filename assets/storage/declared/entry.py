"""The form of a `[[table]]` entry, and what to tell someone who got it wrong."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic_core import to_jsonable_python

from assets.storage.catalogue import Brake, Kind, Merge, Source, Table
from assets.storage.catalogue.table import DEFAULT_BRAKE
from assets.storage.declared.expression import Expression
from assets.storage.declared.values import (
    CONVERSIONS,
    EpochUnit,
    Stored,
    TimeForm,
    Unfit,
    ValueType,
    as_time,
    as_values,
    with_decimal_mark,
)

Format = Literal["json", "text", "jsonl", "csv"]

_UNITS: dict[str, EpochUnit] = {"uploaded": "ms", "expiration": "s"}
_EXAMPLES = {
    "name": 'name = "orders"',
    "kind": 'kind = "derived" if the objects stay the truth, or "moved" if D1 takes over',
    "source": 'source = "orders/{id}.json"',
    "key": 'key = ["id"]',
    "columns": 'columns.id = { from = "key.id" }',
    "from": 'from = "body.total"',
    "column": 'column = "id"',
    "table": 'table = "users"',
    "by": 'by = "email"',
}


_LINE_FORMATS: dict[str, Format] = {"jsonl": "jsonl", "ndjson": "jsonl", "csv": "csv", "tsv": "csv"}


def format_by_name(key: str) -> Format | None:
    return _LINE_FORMATS.get(key.lower().removesuffix(".gz").rpartition(".")[2]) if "." in key else None


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    reordered = [choice for choice in choices if sorted(choice) == sorted(word.lower())]
    close = reordered or get_close_matches(word.lower(), choices, 1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}"


def _expression(text: Any) -> Expression:
    if not isinstance(text, str):
        raise ValueError('it must be a JMESPath in quotes, such as "body.total"')
    return Expression(text)


def _brake(limit: Any) -> Brake:
    if type(limit) is int and limit >= 0:
        return Brake(rows=limit, share=0)
    if isinstance(limit, str) and (percent := re.fullmatch(r"(100|\d{1,2}(?:\.\d+)?) ?%", limit.strip())):
        return Brake(share=float(percent[1]) / 100)
    raise ValueError('give the rows that may go in 24 hours, as in brake = 500, or their share, as in brake = "20%"')


def _time_pattern(pattern: str) -> str:
    with suppress(ValueError, re.error):
        sample = datetime(2027, 11, 23, tzinfo=UTC)
        if datetime.strptime(sample.strftime(pattern), pattern).year == sample.year:  # noqa: DTZ007
            return pattern
    raise ValueError('write it as strptime does, with the year, as in format = "%d/%m/%Y %H:%M"')


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError('there is no such encoding. Write it as in encoding = "cp1251" or "shift_jis"') from None
    return name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _short_for(field: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {field: value})


JmesPath = Annotated[Expression, PlainValidator(_expression), PlainSerializer(lambda parsed: parsed.text)]
Names = Annotated[list[str], BeforeValidator(_listed)]
_lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class _Form(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_fields(cls, written: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in written if isinstance(written, dict) else ():
            if name not in known:
                raise ValueError(f"`{name}` has no meaning here. {suggest(name, known)}")
        return written


def _lookup_fields(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    table, _, column = written.partition(".")
    if not (table and column):
        raise ValueError('name the parent table and the column to find its row by, as in lookup = "users.email"')
    return {"table": table, "by": column}


class LookupEntry(_Form):
    table: str
    by: Names = Field(min_length=1)
    take: str = "id"


class ColumnEntry(_Form):
    value: JmesPath = Field(alias="from")
    type: Annotated[ValueType, _lower] = "text"
    unit: EpochUnit | None = None
    stored: TimeForm | None = None
    format: Annotated[str, AfterValidator(_time_pattern)] | None = None
    decimal: Literal[".", ","] | None = None
    default: Annotated[Any, AfterValidator(to_jsonable_python)] = None  # TOML has dates; a child process gets text.
    lookup: Annotated[LookupEntry, BeforeValidator(_lookup_fields)] | None = None
    required: bool = False
    merge: Annotated[Merge | None, _lower] = None
    personal: bool = False
    optional: bool = False
    description: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.unit or self.stored or self.format) and self.type != "time":
            raise ValueError('`format`, `unit` and `stored` are for times. Add type = "time"')
        if self.decimal and self.type not in ("integer", "real"):
            raise ValueError('`decimal` is for numbers. Add type = "real"')
        if self.merge is Merge.COUNTER and self.type not in ("integer", "real"):
            raise ValueError('a counter is a number. Add type = "integer"')
        try:
            self.convert(None)
        except Unfit as error:
            raise ValueError(f"its default is {error}. Give one of type {self.type}") from None
        return self

    @property
    def epoch_unit(self) -> EpochUnit | None:
        return self.unit or _UNITS.get(self.value.text)

    @cached_property
    def _conversion(self) -> Any:
        if self.lookup and len(self.lookup.by) > 1:
            return partial(as_values, count=len(self.lookup.by))
        if mark := self.decimal:
            return lambda value: CONVERSIONS[self.type](with_decimal_mark(value, mark))
        if self.type != "time":
            return CONVERSIONS[self.type]
        return partial(as_time, unit=self.epoch_unit, form=self.stored or "ms", pattern=self.format)

    def is_missing(self, value: Any) -> bool:
        """Forms leave an empty string where they have no number, truth or time."""
        return value is None or (value == "" and self.type not in ("text", "json"))

    def convert(self, value: Any) -> Stored | None:
        """What is stored for a value."""
        value = self.default if self.is_missing(value) else value
        return None if value is None else self._conversion(value)


class ShardEntry(_Form):
    column: str | Literal[False]
    hex_after: str | None = None


class IndexEntry(_Form):
    columns: Names = Field(min_length=1)
    unique: bool = False


def _plain_options() -> dict[str, Any]:
    """Each option of `Table` that is marked `in_toml`, with its type and default."""
    return {option.name: (option.type, option.default) for option in fields(Table) if option.metadata.get("in_toml")}


if TYPE_CHECKING:
    _PlainOptions = _Form
else:
    _PlainOptions = create_model("_PlainOptions", __base__=_Form, **_plain_options())


class TableEntry(_PlainOptions):
    name: str
    kind: Annotated[Kind, _lower]
    database: str = "core"
    description: str = ""
    source: Annotated[str, AfterValidator(Source.check)]
    asset: str | None = None
    format: Annotated[Format | None, _lower] = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    each: JmesPath | None = None
    where: JmesPath | None = None
    key: Names = Field(min_length=1)
    columns: dict[str, Annotated[ColumnEntry, _short_for("from")]]
    personal: Names = Field([])
    timestamp: str | None = None
    owner: str | None = None
    shard: Annotated[ShardEntry, _short_for("column")] | None = None
    indexes: list[Annotated[IndexEntry, _short_for("columns")]] = Field([])
    brake: Annotated[Brake, PlainValidator(_brake), PlainSerializer(repr)] = DEFAULT_BRAKE
    # TOML puts a line at the end of the file into the last entry.
    ignore: Annotated[list[Annotated[str, AfterValidator(Source.check)]], BeforeValidator(_listed)] = Field([])

    @model_validator(mode="before")
    @classmethod
    def _one_row_for_each_line(cls, written: Any) -> Any:
        has_lines = isinstance(written, dict) and str(written.get("format")).lower() in ("jsonl", "csv")
        return {"each": "body"} | written if has_lines else written

    @property
    def plain_options(self) -> dict[str, Any]:
        """What `Table` takes just as it is written."""
        return {name: getattr(self, name) for name in _PlainOptions.model_fields}

    @cached_property
    def parts(self) -> tuple[str, ...]:
        return Source.template(self.source).parts

    @cached_property
    def expressions(self) -> dict[str, Expression]:
        """By where they stand in the entry."""
        found = {"each": self.each, "where": self.where}
        found |= {f"columns.{name}": column.value for name, column in self.columns.items()}
        return {place: expression for place, expression in found.items() if expression}

    @cached_property
    def paths(self) -> set[tuple[str, ...]]:
        """All that the expressions read."""
        return {path for expression in self.expressions.values() for path in expression.paths}

    def format_of(self, key: str) -> Format:
        """A name counts only for a table of lines: elsewhere `meta/report.csv` may be JSON about a file."""
        if self.format or not (self.each and self.each.paths == {("body",)}):
            return self.format or "json"
        return format_by_name(key) or "json"

    @cached_property
    def from_key(self) -> list[str]:
        """The columns whose values follow from an object's key."""
        return [name for name, column in self.columns.items() if column.value.roots <= {"key"}]

    def parts_in(self, column: str) -> set[str]:
        paths = [path for path in self.columns[column].value.paths if path[0] == "key"]
        return {part for path in paths for part in path[1:2] or self.parts}


def parse_entry(written: dict[str, Any]) -> TableEntry:
    """Raises ValueError, with the place of the first mistake and its fix."""
    try:
        return TableEntry.model_validate(written)
    except ValidationError as error:
        problem = error.errors()[0]
    path = [part for part in problem["loc"] if isinstance(part, str)]
    if problem["type"] == "missing":
        reason = f"`{path[-1]}` is missing. Add, for example, {_EXAMPLES[path.pop()]}"
    elif path[:2] == ["shard", "column"]:
        path, reason = ["shard"], "name a column, or write shard = false"
    else:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if problem["type"] != "value_error" and path[-1] in _EXAMPLES:
            reason += f", as in {_EXAMPLES[path[-1]]}"
    raise ValueError(f"{'.'.join(path)}: {reason}" if path else reason)
