"""Finds an account's objects, and its elements in shared ones, by the column that each entry names as `owner`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from assets.storage.catalogue import AccountData, Accounts, Invalid, Table, Unit
from assets.storage.catalogue.formats import split_lines
from assets.storage.catalogue.mapping import inflated
from assets.storage.catalogue.reader import object_groups
from assets.storage.declared.documents import Document
from assets.storage.declared.entry import TableEntry
from assets.storage.declared.mistakes import ELEMENT_ROOTS
from assets.storage.declared.rows import Element, EntryMapping
from assets.storage.declared.values import Unfit
from resources.errors import StoreError
from resources.settings import BUCKET
from resources.stores.base import Fetched, Listed
from resources.stores.metadata import NO_METADATA

_OBJECTS_AT_ONCE, _BYTES_AT_ONCE = 5000, 32 * 2**20


def accounts_by_owner(declared: Sequence[tuple[TableEntry, Table]]) -> Accounts | None:
    if not (owned := [(entry, table) for entry, table in declared if entry.owner]):
        return None
    folders = sorted({folder for entry, table in owned if (folder := _folder(entry, table)) is not None})

    def trace(data: AccountData) -> None:
        for entry, table in owned:
            _OwnerSearch(data, accounts, entry, table).run()

    accounts = Accounts(trace=trace, folders=folders)
    return accounts


def _folder(entry: TableEntry, table: Table) -> str | None:
    """`users/`, if the source starts with `users/{user}/` and the owner is just that part."""
    found = re.match(r"([^{]+/)\{(\w+)\}/", entry.source)
    is_owner = found and entry.columns[str(entry.owner)].value.path == ("key", found[2])
    return found[1] if found and is_owner and table.store == BUCKET else None


def _batches(objects: Iterable[Listed]) -> Iterator[list[Listed]]:
    """Large enough to keep a bucket's connections busy."""
    batch, size = list[Listed](), 0
    for listed in objects:
        batch.append(listed)
        size += listed.size if listed.version else _BYTES_AT_ONCE // 100  # KV lists no sizes.
        if size >= _BYTES_AT_ONCE or len(batch) == _OBJECTS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _OwnerSearch:
    """It goes by the owner alone, so an object that `where` leaves out or that has a bad value is found too."""

    def __init__(self, data: AccountData, accounts: Accounts, entry: TableEntry, table: Table) -> None:
        self._data, self._accounts, self._entry, self._table = data, accounts, entry, table
        self._column, self._mapping = entry.columns[str(entry.owner)], EntryMapping(entry)
        self._store = data.services.store(table.store)
        self._each = entry.each if self._column.value.roots & set(ELEMENT_ROOTS) else None
        self._roots = self._column.value.roots | (self._each.roots if self._each else set())

    def run(self) -> None:
        groups = object_groups(self._table, self._store.listing(self._table.sources[0].start))
        # Someone else's object is read again only if it changes, where a listing can tell.
        is_told = self._store.traits.has_versions and not self._roots & {"metadata", "http"}
        name, rejected = self._table.name, self._data.rejected
        for objects in _batches(each for each, *_ in groups if not (is_told and (name, each) in rejected)):
            reader = self._data.new_reader()
            if "body" in self._roots:
                with suppress(StoreError):  # Each object meets its own error below.
                    reader.fetch([listed.key for listed in objects], self._table.store)
            elif self._roots & {"metadata", "http"}:
                objects = self._described(objects)
            for listed in objects:
                try:
                    if not self._examine(reader.unit(self._table, [listed])) and is_told:
                        rejected.add((name, listed))
                except StoreError as error:
                    self._data.unreadable[listed.key] = str(error)
                except (Invalid, Unfit) as problem:
                    if self._may_name_account(listed, reader.bodies.get((self._table.store, listed.key))):
                        self._data.unreadable[listed.key] = str(problem)

    def _described(self, objects: Sequence[Listed]) -> list[Listed]:
        outcomes: dict[str, Fetched | StoreError | None] = {}
        self._store.describe_many([each.key for each in objects if each.metadata is None], outcomes.__setitem__)
        found = {key: each.metadata or NO_METADATA for key, each in outcomes.items() if isinstance(each, Fetched)}
        return [each._replace(metadata=found.get(each.key, each.metadata)) for each in objects]

    def _examine(self, unit: Unit) -> bool:
        """Returns whether anything in it is the account's."""
        key, store = unit.objects[0].key, self._table.store
        scope, lines = self._mapping.scope(unit, self._roots)
        if not self._each:
            if is_owned := self._is_owner(scope):
                self._data.add_objects([key], store)
        elif is_owned := bool(list(self._own_elements(scope, self._mapping.elements(scope, lines), unit.read().body))):
            if (self._each.path or ("",))[0] != "body":
                raise Invalid("it has elements of the account, which `each` does not reach by a plain path in `body`")
            earlier = self._data.object_redactions.get((store, key), bytes)
            self._data.redact_object(key, lambda body: self._without_own(key, scope, earlier(body)), store)
        return is_owned

    def _is_owner(self, scope: dict[str, Any]) -> bool:
        owner = self._column.convert(self._column.value(scope))
        return owner is not None and self._accounts.id_of(str(owner)) == self._data.id

    def _own_elements(self, scope: dict[str, Any], elements: list[Element], body: bytes) -> Iterator[Element]:
        texts: list[str] = []
        for element in elements:
            if isinstance(element.item, Invalid):
                texts = texts or split_lines(inflated(body), self._entry.encoding, is_csv=True)[0]
                if element.line and self._data.id in texts[element.line.number - 1]:
                    raise element.item
                continue
            with suppress(Unfit):
                if self._is_owner(scope | {"index": element.position, "item": element.item}):
                    yield element

    def _without_own(self, key: str, scope: dict[str, Any], stored: bytes) -> bytes:
        """Worked out again from the object as it is now, since the app may have written it meanwhile."""
        assert self._each
        body, lines = self._mapping.parse(key, stored)
        scope = scope | {"body": body}
        own = list(self._own_elements(scope, self._mapping.elements(scope, lines), stored))
        document = Document(self._entry, key, stored)
        collection = self._each(scope | {"body": document.value})
        for element in reversed(own):
            del collection[element.position]
        return document.saved()

    def _may_name_account(self, listed: Listed, fetched: Fetched | None) -> bool:
        """Another user's broken object must not keep this erasure from finishing."""
        with suppress(Invalid):
            content = inflated(fetched.body) if fetched else b""
            return self._data.id in listed.key or self._data.id.encode() in content.replace(b"\0", b"")
        return True
