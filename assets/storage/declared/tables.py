"""From `[[table]]` entries to a catalogue."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from assets.storage.catalogue import (
    ByHash,
    ByLeadingHex,
    Catalogue,
    Column,
    Index,
    Lookup,
    Merge,
    Prefix,
    Sharding,
    Source,
    Table,
)
from assets.storage.declared.entry import TableEntry, parse_entry
from assets.storage.declared.inverse import inverse_of
from assets.storage.declared.mistakes import asset_clashes, entry_mistakes, schema_mistakes
from assets.storage.declared.owners import accounts_by_owner
from assets.storage.declared.rows import EntryMapping
from resources.digest import digest
from resources.errors import UsageError
from resources.settings import BUCKET, SETTINGS_FILE

_SQL_TYPES: dict[str, Literal["INTEGER", "REAL"]] = {
    "integer": "INTEGER",
    "boolean": "INTEGER",
    "time": "INTEGER",
    "real": "REAL",
}


@dataclass(frozen=True)
class NamedPrefix(Prefix):
    """A prefix whose asset is not called after its path."""

    asset: str = ""

    @property
    def name(self) -> str:
        return self.asset


def catalogue_of(written: Sequence[dict[str, Any]], ignore: Sequence[str] = ()) -> Catalogue:
    entries = []
    for position, fields in enumerate(written):
        with _blaming(position, fields.get("name")):
            entries.append(parse_entry(fields))
            _refuse(entry_mistakes(entries[-1]))
    personal = {place for entry in entries for place in _personal_places(entry)}
    code = digest([file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))])
    ignored = [key for each in entries for key in each.ignore]
    tables: list[Table] = []
    prefixes: dict[str, Prefix] = {}
    for position, entry in enumerate(entries):
        with _blaming(position, entry.name):
            store = entry.plain_options["store"]
            sources = [other.source for other in entries if other.plain_options["store"] == store]
            version = digest((entry.model_dump_json(exclude={"brake", "ignore"}), code))
            table = _table(entry, personal, None if store == BUCKET else [*sources, *ignored, *ignore], version)
            table = replace(table, inverse=inverse_of(entry, entries))
            _refuse(schema_mistakes(table, tables))
            tables.append(table)
            if entry.asset is not None:
                named = NamedPrefix(table.sources[0].prefix, asset=entry.asset)
                if prefixes.setdefault(named.path, named) != named:
                    raise ValueError("asset: an earlier entry gives the same prefix another name. Remove one")
    catalogue = Catalogue(
        accounts=accounts_by_owner(list(zip(entries, tables, strict=True))),
        tables=tables,
        prefixes=list(prefixes.values()),
        ignore=ignored,
    )
    for path, clash in asset_clashes(catalogue):
        position = [(table.store, table.sources[0].prefix) for table in tables].index((BUCKET, path))
        with _blaming(position, tables[position].name):
            raise ValueError(f'{clash}. Name it with asset = "{tables[position].name}_objects"')
    return catalogue


@contextmanager
def _blaming(position: int, name: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        entry = f"[[table]] {position + 1}" + (f" ({name})" if isinstance(name, str) else "")
        line = " ".join(f"{SETTINGS_FILE}, {entry}: {error}".split())
        raise UsageError(line if line.endswith("?") else f"{line}.") from None


def _refuse(mistakes: Iterable[str]) -> None:
    for mistake in mistakes:
        raise ValueError(mistake)


def _place(entry: TableEntry, part: str) -> str:
    """What comes before a part in a key, whatever the entry calls the parts."""
    return re.sub(r"\{.*?\}", "{}", re.split(rf"\{{{part}\*?\}}", entry.source)[0])


def _personal_places(entry: TableEntry) -> set[str]:
    """What one table calls personal in `customers/{email}/` is personal in every table."""
    columns = [
        name for name, column in entry.columns.items() if column.personal or name in (*entry.personal, entry.owner)
    ]
    parts = set(entry.personal).intersection(entry.parts).union(*map(entry.parts_in, columns))
    # A body often repeats a part of its key.
    parts |= {name for name in columns if name in entry.parts}
    return {_place(entry, part) for part in parts}


def _table(entry: TableEntry, personal_places: set[str], beside: Sequence[str] | None, version: str) -> Table:
    personal = {part for part in entry.parts if _place(entry, part) in personal_places}
    mapping = EntryMapping(entry)
    return Table(
        name=entry.name,
        database=entry.database,
        description=entry.description or f"One row per {'element in ' if entry.each else ''}`{entry.source}`.",
        kind=entry.kind,
        columns=[_column(entry, name, personal) for name in entry.columns],
        key=entry.key,
        indexes=[
            Index(
                f"idx_{entry.name}_{digest((entry.name, index.columns, index.unique))[:6]}", index.columns, index.unique
            )
            for index in entry.indexes
        ],
        sources=[Source.template(entry.source, personal=personal, beside=beside)],
        derive=mapping.derive,
        from_key=mapping.from_key,
        reads_every_object=mapping.reads_every_object,
        has_elements=bool(entry.each),
        sharding=_with_part(entry, _sharding(entry)),
        reads_only_itself=True,
        timestamp=entry.timestamp,
        owner=entry.owner,
        brake=entry.brake,
        version=version,
        **entry.plain_options,
    )


def _column(entry: TableEntry, name: str, personal_parts: set[str]) -> Column:
    column = entry.columns[name]
    is_personal = name in (*entry.personal, entry.owner) or bool(personal_parts & {name, *entry.parts_in(name)})
    return Column(
        name,
        type="TEXT" if column.stored in ("iso", "sqlite") else _SQL_TYPES.get(column.type, "TEXT"),
        required=column.required or name in entry.key,
        default=column.convert(None),
        merge=column.merge or (Merge.NEWEST if entry.timestamp and name not in entry.key else Merge.FILL),
        personal=column.personal or is_personal,
        optional=column.optional,
        description=column.description,
        assumes_ms=column.type == "time" and not column.stored,
        lookup=Lookup(**column.lookup.model_dump()) if column.lookup else None,
    )


def _with_part(entry: TableEntry, sharding: Sharding | None) -> Sharding | None:
    column = entry.columns[sharding.column] if sharding else None
    if sharding and column and column.type == "text" and column.value.path:
        return replace(sharding, part=column.value.path[1])
    return sharding


def _sharding(entry: TableEntry) -> Sharding | None:
    if entry.shard is None:
        # The last part of a key tends to have the most values, so its hash spreads rows the most evenly.
        given = (name for part in reversed(entry.parts) for name in entry.key if part in entry.parts_in(name))
        return next((ByHash(name) for name in given if name in entry.from_key), None)
    if entry.shard.column is False:
        return None
    if entry.shard.hex_after is None:
        return ByHash(entry.shard.column)
    return ByLeadingHex(entry.shard.column, entry.shard.hex_after)
