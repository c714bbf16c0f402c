"""The mapping of a declared table: from one object to its rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from assets.storage.catalogue import Invalid, Note, Row, Unit, parse_csv, parse_json, parse_jsonl, parse_text
from assets.storage.catalogue.formats import Line
from assets.storage.catalogue.mapping import MAX_ROWS_PER_UNIT, TOO_MANY_ROWS
from assets.storage.declared.entry import ColumnEntry, TableEntry
from assets.storage.declared.values import Unfit
from resources.stores.metadata import AnyCase

_METADATA = {"metadata", "http", "expiration"}
_LEFT_OUT = Note("left out by `where`")
_NO_ELEMENTS = Note("`each` finds no element")

Made = dict[str, Any] | Row | Note | Invalid


class Element(NamedTuple):
    position: int | str  # What `index` gives.
    item: Any  # An `Invalid` for a line that cannot be read.
    line: Line | None = None


class EntryMapping:
    def __init__(self, entry: TableEntry) -> None:
        self._entry = entry
        self._columns = {name: (c, c.value.__call__, c.convert, _plain_type(c)) for name, c in entry.columns.items()}
        self._roots = {path[0] for path in entry.paths}
        self._known = [name for name in entry.from_key if name in entry.key]
        self._needs_object = ("body",) not in entry.paths
        self._item_fields = {path[1] for path in entry.paths if path[0] == "item" and path[1:]}
        self._metadata_names = sorted(path[1] for path in entry.paths if path[0] == "metadata" and path[1:])
        where = entry.where
        self._filters_unread = where and not (where.uses_now or where.roots & {"body", "etag", "item", "index"})
        self.reads_every_object = "body" in self._roots and not self._filters_unread

    def from_key(self, parts: Mapping[str, str]) -> dict[str, Any]:
        """A part that does not fit its column stands for itself: a stray key says nothing about other rows."""
        scope, known = {"key": dict(parts)}, dict[str, Any]()
        for name in self._known:
            try:
                known |= self._values([name], scope)
            except Invalid:
                known[name] = "".join(parts[part] for part in sorted(self._entry.parts_in(name)))
        return known

    def derive(self, unit: Unit) -> list[Made]:
        try:
            return list(self._rows(unit))
        except Unfit as error:
            raise Invalid(str(error)) from None

    def _rows(self, unit: Unit) -> Iterator[Made]:
        where = self._entry.where
        if where and self._filters_unread and not where.holds(self.scope(unit, where.roots)[0]):
            yield _LEFT_OUT
            return
        scope, lines = self.scope(unit, self._roots)
        if self._entry.each:
            yield from self._rows_of_elements(unit, self.elements(scope, lines), scope)
        else:
            yield self._row(unit, scope) or _LEFT_OUT

    def scope(self, unit: Unit, roots: Collection[str]) -> tuple[dict[str, Any], list[Line] | None]:
        """What these names stand for, and the body's lines if it has any. Nothing else is fetched."""
        listed, lines = unit.objects[0], None
        scope: dict[str, Any] = {"key": dict(unit.parts), "size": listed.size}
        if "uploaded" in roots:
            scope["uploaded"] = listed.uploaded
        if "body" in roots:
            fetched = unit.read()
            scope["body"], lines = self.parse(listed.key, fetched.body)
            scope["etag"] = fetched.etag
            scope["is_csv"] = lines is not None and self._entry.format_of(listed.key) == "csv"
        elif "etag" in roots:
            scope["etag"] = unit.etag()
        if not _METADATA.isdisjoint(roots):
            found = unit.describe()
            custom = found.custom.spelled(self._metadata_names) if isinstance(found.custom, AnyCase) else found.custom
            scope |= {"metadata": custom, "http": found.http, "expiration": found.expiration}
        return scope, lines

    def parse(self, key: str, content: bytes) -> tuple[Any, list[Line] | None]:
        """What `body` stands for, and the lines if it has any."""
        form, encoding = self._entry.format_of(key), self._entry.encoding
        if form == "text":
            return parse_text(content, encoding), None
        if form == "json":
            body = parse_json(content)
            if self._needs_object and not isinstance(body, dict):  # It would pass for one without the fields.
                raise Invalid("not a JSON object")
            return body, None
        lines = parse_csv(content, self._item_fields, encoding) if form == "csv" else parse_jsonl(content, encoding)
        if self._item_fields:
            lines = list(map(_only_object, lines))
        return [line.value for line in lines if not isinstance(line.value, Invalid)], lines

    def elements(self, scope: Mapping[str, Any], lines: list[Line] | None) -> list[Element]:
        assert self._entry.each
        if lines is not None and self._entry.each.path == ("body",):
            return [Element(position, line.value, line) for position, line in enumerate(lines)]
        found = self._entry.each(scope)
        if not isinstance(found, list | dict | None):
            raise Invalid("`each` finds neither an array nor an object")
        if len(found or ()) > MAX_ROWS_PER_UNIT:
            raise Invalid(TOO_MANY_ROWS)
        members = found.items() if isinstance(found, dict) else enumerate(found or ())
        unread = [Element(0, line.value) for line in lines or () if isinstance(line.value, Invalid)]
        return [*(Element(position, item) for position, item in members), *unread]

    def _rows_of_elements(self, unit: Unit, elements: list[Element], scope: dict[str, Any]) -> list[Made]:
        """One bad element stops no other. It is named by its key, or else by its place."""
        rows: dict[tuple[Any, ...], Made] = {}
        others: list[Made] = []
        for place, (position, item, line) in enumerate(elements, 1):
            if isinstance(item, Invalid):
                others.append(item)
                continue
            each = scope | {"index": position, "item": item}
            try:
                if not (row := self._row(unit, each)):
                    continue
                if isinstance(row, Row):
                    others.append(row)
                elif rows.setdefault(tuple(self._key(each, row).values()), row) != row:
                    raise Invalid("two elements have this key")
            except (Invalid, Unfit) as error:
                try:
                    key = self._key(each, {})
                    rows[tuple(key.values())] = Invalid(f"line {line.number}: {error}" if line else str(error), key)
                except Invalid:
                    where = f"line {line.number}" if line else f"element {place} of {len(elements)}"
                    others.append(Invalid(f"{where}: {error}"))
        return [*rows.values(), *others] or [_LEFT_OUT if elements else _NO_ELEMENTS]

    def _key(self, scope: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: row[name] if name in row else self._values([name], scope)[name] for name in self._entry.key}

    def _row(self, unit: Unit, scope: Mapping[str, Any]) -> dict[str, Any] | Row | None:
        """Without the columns that take their default, so that one which never matches is noticed."""
        where, columns = self._entry.where, self._entry.columns
        if not where or where.holds(scope, unit.has_passed):
            return self._values(columns, scope, with_defaults=False) or self._key(scope, {})
        if where.uses_now and where.holds(scope):  # It would hold if no time had passed.
            with suppress(Invalid):
                return Row(self._values(columns, scope, with_defaults=False), is_expired=True)
        return None

    def _values(self, names: Iterable[str], scope: Mapping[str, Any], *, with_defaults: bool = True) -> dict[str, Any]:
        values = {}
        for name in names:
            column, read, convert, plain_type = self._columns[name]
            try:
                value: Any = read(scope)
                if value.__class__ is plain_type and (isinstance(value, str) or -(2**63) <= value < 2**63):
                    values[name] = value
                    continue
                values[name] = stored = convert(value)
            except Unfit as error:
                raise Invalid(f"{name} is {error}") from None
            if stored is None and (column.required or name in self._entry.key):
                raise Invalid(f"no value for {name}")
            # A `null` that the app wrote stays NULL, where a missing field takes the table's own DEFAULT.
            is_null = stored is None and not scope.get("is_csv") and column.value.is_null(scope)
            if not with_defaults and column.is_missing(value) and not is_null:
                del values[name]
        return values


def _plain_type(column: ColumnEntry) -> Any:
    """That of the values which are stored just as they are."""
    return None if column.lookup or column.decimal else {"text": str, "integer": int}.get(column.type)


def _only_object(line: Line) -> Line:
    is_fit = isinstance(line.value, dict | Invalid)
    return line if is_fit else line._replace(value=Invalid(f"line {line.number}: not a JSON object"))
