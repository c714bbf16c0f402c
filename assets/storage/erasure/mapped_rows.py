"""The account's rows in a table that declares no owner: those that the account's objects map to."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from assets.storage.catalogue import AccountData, Invalid, Kind, Table
from assets.storage.catalogue.reader import object_groups
from assets.storage.catalogue.schema import Key, Record
from resources.database.statements import among, to_json
from resources.errors import EdgekeeperError, StoreError
from resources.settings import BUCKET
from resources.stores.base import Listed

_GROUPS_AT_ONCE = 100


@dataclass
class _Mapped:
    records: dict[Key, Record] = field(default_factory=dict)
    has_invalid: bool = False
    failures: dict[str, str] = field(default_factory=dict)  # By object key: the cause.


def has_account_objects(data: AccountData, table: Table) -> bool:
    """Whether the table is, or at an earlier search was, made from any of the account's objects."""
    is_under_scope = table.store == BUCKET and any(
        key.startswith(source.prefix) for source in table.sources for key in (data.scope, *data.objects)
    )
    return is_under_scope or bool(_outside_sources(data, table)) or f"keys:{table.name}" in data.related_ids


def add_mapped_rows(data: AccountData, table: Table) -> list[str]:
    """The keys are remembered, because the objects will be gone at the next search. Returns what may be left."""
    outside = data.services.store(table.store).stat(keys).values() if (keys := _outside_sources(data, table)) else ()
    groups = object_groups(table, [*(data.objects.values() if table.store == BUCKET else ()), *outside])
    mine = _map(data, table, groups)
    data.unreadable |= mine.failures
    shared = _shared_keys(data, table, groups, mine)
    own = {*mine.records, *_keys_in_names(table, groups)} - shared
    data.add_rows_by(table, table.key, _remember(data, f"keys:{table.name}", own))
    shared_count = len(_remember(data, f"shared:{table.name}", shared))
    has_invalid = bool(data.remember(f"invalid:{table.name}", ["some"] if mine.has_invalid else []))
    left = {
        f"rows that other accounts' objects also make ({shared_count:,})": shared_count > 0,
        "any row of an object that has become invalid": has_invalid,
        "any row that the app wrote without an object, as no column names the account": table.kind is Kind.MOVED,
    }
    return [description for description, applies in left.items() if applies]


def _outside_sources(data: AccountData, table: Table) -> list[str]:
    keys = [key for store, key in data.outside_objects if store == table.store]
    return [key for key in keys if any(source.pattern.fullmatch(key) for source in table.sources)]


def _remember(data: AccountData, name: str, keys: Iterable[Key]) -> list[Key]:
    return [tuple(json.loads(text)) for text in data.remember(name, map(to_json, keys))]


def _keys_in_names(table: Table, groups: Sequence[Sequence[Listed]]) -> Iterator[Key]:
    """Where row keys and object keys determine each other, even an invalid object gives its row's key."""
    for group in groups if _is_keyed_by_name(table) else ():
        with suppress(Invalid):
            yield tuple(map(table.known(table.parts_of(group[0].key)).get, table.key))


def _is_keyed_by_name(table: Table) -> bool:
    return not table.from_key and set(table.sources[0].parts) == set(table.key)


def _map(data: AccountData, table: Table, groups: Sequence[Sequence[Listed]]) -> _Mapped:
    mapped, reads_bodies = _Mapped(), False
    for start in range(0, 0 if _is_keyed_by_name(table) else len(groups), _GROUPS_AT_ONCE):
        reader, some = data.new_reader(), groups[start : start + _GROUPS_AT_ONCE]
        if reads_bodies:  # Only then, since a mapping that goes by names alone may be indexing blobs.
            with suppress(StoreError):  # Each group meets its own error below.
                reader.fetch([group[0].key for group in some], table.store)
        for group in some:
            try:
                records = map(table.record, reader.rows_of_group(table, group, reviewed=False))
                mapped.records |= {table.key_of(record): record for record in records}
            except Invalid:
                mapped.has_invalid = True
            except Exception as error:  # Of a crash only the kind is told: its message may quote the object.
                is_ours = isinstance(error, EdgekeeperError)
                cause = str(error) if is_ours else f"the mapping of {table.name} raised {type(error).__name__}"
                mapped.failures |= {listed.key: cause for listed in group}
        reads_bodies = all((table.store, group[0].key) in reader.bodies for group in some)
    return mapped


def _shared_keys(data: AccountData, table: Table, groups: Sequence[Sequence[Listed]], mine: _Mapped) -> set[Key]:
    """A key that comes from a body, such as a tag or an id that a client chose, may be another account's too."""
    doubtful = {key for key in mine.records if data.id not in key and data.scope not in key}
    if not doubtful or (not table.from_key and set(table.sources[0].parts) <= set(table.key)):
        return set()
    own = {listed.key for group in groups for listed in group}
    listing = data.services.store(table.store).listing(*{source.start for source in table.sources})
    others = _map(data, table, object_groups(table, (listed for listed in listing if listed.key not in own)))
    if others.failures:  # Nothing can be told apart, so the account's objects must stay for the next try.
        data.unreadable |= others.failures | dict.fromkeys(own, "another account's object could not be read")
        mine.records.clear()
        return set()
    both = doubtful & others.records.keys()
    stored = {
        table.key_of(row): row for row in map(table.record, data.select(table, among(table.key_columns, [*both])))
    }
    holds_our_values = {key for key in both if stored.get(key) == mine.records[key] != others.records[key]}
    return both - holds_our_values
