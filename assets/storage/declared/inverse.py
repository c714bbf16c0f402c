"""The inverse of a declared table, where each of its columns is a plain path."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from assets.storage.catalogue import Implied, Invalid, Inverse, Kind, NoInverse, ObjectDraft, RowEdit, Source, Values
from assets.storage.catalogue.mapping import is_gzip
from assets.storage.declared.documents import Document
from assets.storage.declared.entry import ColumnEntry, TableEntry
from assets.storage.declared.expression import Path
from assets.storage.declared.fields import as_field
from assets.storage.declared.values import Unfit, as_text
from resources.settings import BUCKET
from resources.stores.base import Content
from resources.stores.metadata import NO_METADATA, AnyCase, Metadata

_WRITABLE = ("key", "body", "item", "index", "metadata", "http", "expiration")
_PART = re.compile(r"\{(\w+)\*?\}")

Scope = dict[str, Any]


def inverse_of(entry: TableEntry, entries: Sequence[TableEntry]) -> Inverse | Implied | NoInverse:
    if reason := _not_plain(entry):
        return NoInverse(reason)
    siblings = [other for other in entries if _objects(other) == _objects(entry)]
    if not (lacking := _lacking_parts(entry)):
        inverse = _EntryInverse(entry, siblings)
        return Inverse(inverse.locate, inverse.rewrite)
    for other in siblings:
        is_whole = other.kind == entry.kind and not (_not_plain(other) or _lacking_parts(other))
        if is_whole and entry.paths <= other.paths and bool(entry.each) == bool(other.each):
            return Implied()
    return NoInverse(f"no column is just `key.{lacking[0]}`, so a row does not say which object it belongs in")


def _objects(entry: TableEntry) -> tuple[str, str]:
    return entry.plain_options["store"], _PART.sub(lambda part: "{*}" if "*" in part[0] else "{}", entry.source)


def _not_plain(entry: TableEntry) -> str | None:
    if entry.each and (entry.each.path or ("",))[0] not in ("body", "metadata"):
        return f"`each` is `{entry.each.text}`, which is not a plain path"
    for name, column in entry.columns.items():
        root = (column.value.path or ("",))[0]
        if column.value.roots and root not in _WRITABLE:
            why = "the store sets" if root else "is not a plain path"
            return f"its column {name} comes from `{column.value.text}`, which {why}"
        if root == "key" and column.type == "time" and not (column.format or column.unit):
            return f"its column {name} is a time in the key, and needs the `format` or `unit` that the key has"
    return None


def _lacking_parts(entry: TableEntry) -> list[str]:
    paths = {column.value.path for column in entry.columns.values()}
    return [part for part in entry.parts if ("key", part) not in paths]


def _unwritable_parent(siblings: Sequence[TableEntry]) -> str | None:
    """The moved table with an object's own fields, if only its elements can be written back."""
    parents = [entry for entry in siblings if entry.kind is Kind.MOVED and not entry.each and _has_body(entry)]
    has_inverse = any(not (_not_plain(entry) or _lacking_parts(entry)) for entry in parents)
    return parents[0].name if parents and not has_inverse else None


class _EntryInverse:
    def __init__(self, entry: TableEntry, siblings: Sequence[TableEntry]) -> None:
        self._entry, self._is_in_bucket = entry, entry.plain_options["store"] == BUCKET
        self._paths = {name: path for name, column in entry.columns.items() if (path := column.value.path)}
        self._index = next((name for name, path in self._paths.items() if path == ("index",)), None)
        self._has_body, self._pattern = _has_body(entry), Source.template(entry.source).pattern
        self._with_body = next((other for other in (entry, *siblings) if _has_body(other)), None)
        self._unwritable_parent = _unwritable_parent(siblings)
        self._samples: tuple[Sequence[Content], dict[str, Any]] = (), {}

    def locate(self, row: Values) -> str:
        def part(found: re.Match[str]) -> str:
            name = next(name for name, path in self._paths.items() if path == ("key", found[1]))
            if row[name] is None:
                raise Invalid(f"it has no {name}, which its object's key needs")
            return as_text(self._field(name, row, None))

        return _PART.sub(part, self._entry.source)

    def rewrite(self, draft: ObjectDraft, edits: Sequence[RowEdit]) -> None:
        if not any(edit.after for edit in edits) and (draft.body is None or not self._entry.each):
            draft.body, draft.metadata = None, NO_METADATA
            return
        if draft.examples is not self._samples[0]:
            self._samples = draft.examples, self._sampled(draft)
        if draft.body is None:
            draft.body, draft.metadata = self._new_object(draft)
        document = Document(self._entry, draft.key, draft.body) if self._has_body else None
        scope = self._scope(draft.key, document, draft.metadata)
        if self._entry.each:
            self._edit_elements(scope, edits)
        else:
            self._edit(scope, edits[0])
        if document:
            document.value = scope["body"]
            draft.body = document.saved()
        draft.metadata = self._metadata(scope)

    def _new_object(self, draft: ObjectDraft) -> tuple[bytes, Metadata]:
        """It takes the type that the table's other objects have."""
        example = draft.examples[0] if draft.examples else None
        if parent := self._unwritable_parent:
            raise Invalid(f"its object does not exist, and would lack the fields of {parent}, which has no inverse")
        if not (entry := self._with_body):
            if self._is_in_bucket:
                raise Invalid("its object does not exist, and no column says what that would hold")
            return b"", NO_METADATA
        document = Document(entry, draft.key, None, example.body if example else None)
        if document.value is None and entry.format_of(draft.key) == "json":
            is_array = entry.each and entry.each.path == ("body",) and not self._samples[1].get("is a map")
            document.value = [] if is_array else {}
        kept = ("content_type", "content_encoding") if example and is_gzip(example.body) else ["content_type"]
        http = {name: value for name, value in example.metadata.http.items() if name in kept} if example else {}
        return document.saved(), Metadata(None, http)

    def _scope(self, key: str, document: Document | None, metadata: Metadata) -> Scope:
        names = [path[1] for path in self._entry.paths if path[0] == "metadata" and path[1:]]
        custom = metadata.custom.spelled(names) if isinstance(metadata.custom, AnyCase) else deepcopy(metadata.custom)
        parts = self._pattern.fullmatch(key)
        described = {"metadata": custom, "http": dict(metadata.http), "expiration": metadata.expiration}
        return {"key": parts.groupdict() if parts else {}, "body": document and document.value, **described}

    def _metadata(self, scope: Scope) -> Metadata:
        custom, http = scope["metadata"], {name: value for name, value in scope["http"].items() if value is not None}
        if self._is_in_bucket and custom is not None:  # R2's is names with text.
            custom = AnyCase({name.lower(): as_text(v) for name, v in custom.items() if v is not None}) or None
        return Metadata(custom, http, scope["expiration"] and int(scope["expiration"]))

    def _edit(self, scope: Scope, edit: RowEdit) -> None:
        """A new row leaves out what is NULL, unless the table would then put a DEFAULT there."""
        assert edit.after
        for name in edit.changed:
            if (path := self._paths.get(name)) and path[0] not in ("key", "index"):
                present = self._entry.columns[name].value(scope)
                if edit.after[name] is not None or present is not None or name in edit.with_defaults:
                    _put(scope, path, self._field(name, edit.after, present))

    def _edit_elements(self, scope: Scope, edits: Sequence[RowEdit]) -> None:
        assert self._entry.each
        found = self._entry.each(scope)
        members: dict[Any, Any] = dict(found) if isinstance(found, dict) else dict(enumerate(found or ()))
        is_map = isinstance(found, dict) if found else self._starts_as_map(edits, found)
        places, moved = self._places(scope, members), {}
        for edit in sorted(edits, key=lambda edit: edit.after is None):  # No new element takes a deleted one's place.
            row = edit.before or edit.after or {}
            own = places.get(tuple(str(row[name]) for name in self._entry.key), [])
            if not edit.after:
                for place in own:
                    del members[place]
                continue
            for place in own or [self._new_place(members, edit.after, is_map=is_map)]:
                element = scope | {"item": members.get(place), "index": place}
                self._edit(element, edit)
                members[place] = element.pop("item")
                scope |= {root: element[root] for root in scope}
                if self._index and self._index in edit.changed:
                    moved[place] = self._position(edit.after, is_map=is_map)
        if is_map:
            collection: Any = {str(moved.get(place, place)): item for place, item in members.items()}
        else:
            collection = [members[place] for place in sorted(members, key=lambda place: moved.get(place, place))]
        _put(scope, self._entry.each.path or (), collection)

    def _places(self, scope: Scope, members: Mapping[Any, Any]) -> dict[tuple[str, ...], list[Any]]:
        """By the key of the row that each element makes."""
        places: dict[tuple[str, ...], list[Any]] = {}
        columns, where = [self._entry.columns[name] for name in self._entry.key], self._entry.where
        for place, item in members.items():
            element = scope | {"item": item, "index": place}
            with suppress(Unfit):
                if not isinstance(item, Invalid) and (not where or where.holds(element)):
                    key = tuple(str(column.convert(column.value(element))) for column in columns)
                    places.setdefault(key, []).append(place)
        return places

    def _new_place(self, members: dict[Any, Any], row: Values, *, is_map: bool) -> Any:
        if not is_map:
            return next(reversed(members), -1) + 1
        if (name := self._position(row, is_map=True)) in members:
            raise Invalid("another element has its name", row)
        return name

    def _position(self, row: Values, *, is_map: bool) -> Any:
        value = row[self._index or self._entry.key[-1]]
        if not is_map and not str(value).isdecimal():
            raise Invalid(f"its {self._index} is no position in an array", row)
        return str(value) if is_map else int(value)

    def _starts_as_map(self, edits: Sequence[RowEdit], empty: Any) -> bool:
        names = [edit.after[self._index] for edit in edits if edit.after and self._index]
        if not all(str(name).isdecimal() for name in names):
            return True
        return isinstance(empty, dict) if empty is not None else bool(self._samples[1].get("is a map"))

    def _field(self, name: str, row: Values, present: Any) -> Any:
        column: ColumnEntry = self._entry.columns[name]
        try:
            return as_field(column, row[name], self._samples[1].get(name) if present in (None, "") else present)
        except Unfit as error:
            raise Invalid(f"its {name} is {error}", row) from None

    def _sampled(self, draft: ObjectDraft) -> dict[str, Any]:
        """By column: a value as the app writes it."""
        samples: dict[str, Any] = {}
        for scope in (scope for example in draft.examples for scope in self._scopes_in(draft.key, example)):
            samples.setdefault("is a map", isinstance(scope.get("index"), str))
            for name, path in self._paths.items():
                if path[0] != "key" and (value := self._entry.columns[name].value(scope)) not in (None, ""):
                    samples.setdefault(name, value)
        return samples

    def _scopes_in(self, key: str, example: Content) -> Iterator[Scope]:
        with suppress(Invalid):
            document = Document(self._entry, key, example.body) if self._has_body else None
            scope = self._scope(key, document, example.metadata)
            if not self._entry.each:
                yield scope
            elif isinstance(found := self._entry.each(scope), list | dict):
                members = found.items() if isinstance(found, dict) else enumerate(found)
                yield from (scope | {"item": item, "index": place} for place, item in members)


def _has_body(entry: TableEntry) -> bool:
    return any(path[0] == "body" for path in entry.paths)


def _put(scope: Scope, path: Path, value: Any) -> None:
    parent = scope
    for name in path[:-1]:
        if parent.get(name) is None:
            parent[name] = {}
        if not isinstance(parent := parent[name], dict):
            raise Invalid(f"{name} in its object is not a JSON object, and would be lost")
    parent[path[-1]] = value
