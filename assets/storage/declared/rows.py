"""The mapping of a declared table: from one object to its rows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from assets.storage.catalogue import Invalid, Note, Unit
from assets.storage.catalogue.mapping import MAX_ROWS_PER_UNIT, TOO_MANY_ROWS, parsable
from assets.storage.declared.entry import TableEntry
from assets.storage.declared.values import Unfit, parse_json, parse_text
from resources.stores.metadata import AnyCase

_METADATA = {"metadata", "http", "expiration"}
_LEFT_OUT = Note("left out by `where`")
_NO_ELEMENTS = Note("`each` finds no element")


class EntryMapping:
    def __init__(self, entry: TableEntry) -> None:
        self._entry = entry
        paths = {path for expression in entry.expressions.values() for path in expression.paths}
        self._roots = {path[0] for path in paths}
        self._known = [name for name in entry.from_key if name in entry.key]
        self._needs_object = ("body",) not in paths
        self._filters_unread = entry.where is not None and entry.where.roots <= {"key", "uploaded", "size"}
        where = entry.where.roots if entry.where else set()
        self._filters_by_metadata = bool(where & _METADATA) and where <= {"key", "uploaded", "size", *_METADATA}
        self._metadata_names = sorted(path[1] for path in paths if path[0] == "metadata" and path[1:])

    def from_key(self, parts: Mapping[str, str]) -> dict[str, Any]:
        """A part that does not fit its column stands for itself: a stray key says nothing about other rows."""
        scope, known = {"key": dict(parts)}, dict[str, Any]()
        for name in self._known:
            try:
                known |= self._values([name], scope)
            except Invalid:
                known[name] = "".join(parts[part] for part in sorted(self._entry.parts_in(name)))
        return known

    def derive(self, unit: Unit) -> list[dict[str, Any] | Note | Invalid]:
        try:
            return list(self._rows(unit))
        except Unfit as error:
            raise Invalid(str(error)) from None

    def _rows(self, unit: Unit) -> Iterator[dict[str, Any] | Note | Invalid]:
        entry, listed = self._entry, unit.objects[0]
        scope: dict[str, Any] = {"key": dict(unit.parts), "uploaded": listed.uploaded, "size": listed.size}
        if entry.where and self._filters_unread and not entry.where.holds(scope):
            yield _LEFT_OUT
            return
        if self._filters_by_metadata and entry.where and not entry.where.holds(scope | self._metadata(unit)):
            yield _LEFT_OUT
            return
        if "body" in self._roots:
            fetched = unit.read()
            scope |= {"body": self._body(fetched.body), "etag": fetched.etag}
        elif "etag" in self._roots:
            scope["etag"] = unit.etag()
        if self._roots & _METADATA:
            scope |= self._metadata(unit)
        if entry.each:
            yield from self._rows_of_elements(entry.each(scope), scope)
        else:
            yield self._row(scope) if not entry.where or entry.where.holds(scope) else _LEFT_OUT

    def _metadata(self, unit: Unit) -> dict[str, Any]:
        found = unit.describe()
        custom = found.custom.spelled(self._metadata_names) if isinstance(found.custom, AnyCase) else found.custom
        return {"metadata": custom, "http": found.http, "expiration": found.expiration}

    def _rows_of_elements(self, found: Any, scope: dict[str, Any]) -> list[dict[str, Any] | Note | Invalid]:
        """One bad element stops no other. It is named by its key, or else by its place."""
        if not isinstance(found, list | dict | None):
            raise Invalid("`each` finds neither an array nor an object")
        if not found:
            return [_NO_ELEMENTS]
        if len(found) > MAX_ROWS_PER_UNIT:
            raise Invalid(TOO_MANY_ROWS)
        rows: dict[Any, dict[str, Any] | Note | Invalid] = {}
        for place, (index, item) in enumerate(found.items() if isinstance(found, dict) else enumerate(found)):
            each, key = scope | {"index": index, "item": item}, None
            try:
                if self._entry.where and not self._entry.where.holds(each):
                    continue
                key = self._values(self._entry.key, each)
                if (name := tuple(key.values())) in rows:
                    raise Invalid("two elements have this key")
                rows[name] = self._row(each)
            except (Invalid, Unfit) as error:
                reason = str(error) if key else f"element {place + 1} of {len(found)}: {error}"
                rows[tuple(key.values()) if key else place] = Invalid(reason, key)
        return list(rows.values()) or [_LEFT_OUT]

    def _row(self, scope: Mapping[str, Any]) -> dict[str, Any]:
        """Without the columns that take their default, so that one which never matches is noticed."""
        return self._values(self._entry.columns, scope, with_defaults=False)

    def _body(self, content: bytes) -> Any:
        if self._entry.format == "text":
            return parse_text(content)
        body = parse_json(parsable(content))
        if self._needs_object and not isinstance(body, dict):  # It would pass for one whose fields are all missing.
            raise Invalid("not a JSON object")
        return body

    def _values(self, names: Iterable[str], scope: Mapping[str, Any], *, with_defaults: bool = True) -> dict[str, Any]:
        values = {}
        for name in names:
            column = self._entry.columns[name]
            try:
                values[name] = column.convert(value := column.value(scope))
            except Unfit as error:
                raise Invalid(f"{name} is {error}") from None
            if values[name] is None and (column.required or name in self._entry.key):
                raise Invalid(f"no value for {name}")
            if not with_defaults and column.is_missing(value):
                del values[name]
        return values
