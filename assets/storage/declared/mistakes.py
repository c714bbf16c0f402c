"""Mistakes that are well-formed, and would only show in a run, or never. Each comes with its fix."""

import re
from collections.abc import Iterator, Sequence

from assets.storage.catalogue import Catalogue, Kind, Merge, Schema
from assets.storage.declared.entry import TableEntry, suggest
from resources.database.address import OPS
from resources.settings import BUCKET
from resources.stores.metadata import HTTP_FIELDS

MAX_COLUMNS = 99  # D1 allows 100 in a result, and a guarded write reads one more than the table has.
OBJECT_ROOTS = ("key", "body", "etag", "uploaded", "size", "metadata", "http", "expiration")
ELEMENT_ROOTS = ("item", "index")
_PLAIN_ROOTS = ("etag", "uploaded", "size", "expiration", "index")
RESERVED_TABLE = re.compile(r"all|d1_migrations|_edgekeeper|(sqlite|_cf)_.*", re.IGNORECASE)

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_NAME_RULE = "Use up to 64 letters, digits and underscores, with no digit first"


def entry_mistakes(entry: TableEntry) -> Iterator[str]:
    """Only the first is sure to make sense: later ones assume that there were none before."""
    yield from _unknown_names(entry)
    yield from _expression_mistakes(entry)
    yield from _key_mistakes(entry)
    yield from _merge_mistakes(entry)
    owner = entry.columns[entry.owner] if entry.owner else None
    if owner and (owner.type not in ("text", "integer") or (owner.lookup and owner.lookup.by[1:])):
        yield f"owner: {entry.owner} cannot hold an account's id. Choose a column of one text or integer"
    if entry.encoding and entry.format in (None, "json"):
        yield 'encoding: JSON is always Unicode. Remove it, or add format = "csv", "jsonl" or "text"'
    if (expires := entry.plain_options["expires"]) and entry.columns[expires].type not in ("time", "integer"):
        yield f'expires: {expires} is not a time. Give it type = "time"'
    if entry.asset is not None and (store := entry.plain_options["store"]) != BUCKET:
        yield f"asset: the asset of a namespace is called after it, kv/{store}. Remove it"
    if entry.plain_options["outlives_objects"] and entry.kind is Kind.DERIVED:
        yield 'outlives_objects: the rows of a derived table follow their objects. Write kind = "moved"'


def schema_mistakes(table: Schema, earlier: Sequence[Schema]) -> Iterator[str]:
    if not _NAME.fullmatch(table.name):
        yield f"its name cannot be an asset's name. {_NAME_RULE}"
    if RESERVED_TABLE.fullmatch(table.name):
        yield "that name is reserved. Choose another"
    if table.name.lower() in (other.name.lower() for other in earlier):
        yield "an earlier table has the same name. Rename one"
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", table.database):
        yield 'database: give a short name in lower case, such as "shop", and its address under [db]'
    if table.database == OPS:
        yield f"database: `{OPS}` is Edgekeeper's own. Choose another"
    if len(table.names) > MAX_COLUMNS:
        yield f'it has more than {MAX_COLUMNS} columns. Keep some together in one of type = "json"'
    for position, name in enumerate(table.names):
        if not _NAME.fullmatch(name):
            yield f"`{name}` cannot be a column's name. {_NAME_RULE}"
        if name.lower() in map(str.lower, table.names[:position]):
            yield f"two columns are called {name.lower()}, as SQL ignores case. Rename one"


def asset_clashes(catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    """The prefixes whose asset name cannot be used, each with the reason."""
    taken = {"other": "all remaining objects"}
    for path, prefix in catalogue.all_prefixes.items():
        shown = f"`{path}`" if path else "the whole bucket"
        if not re.fullmatch(r"\w+", prefix.name, re.ASCII):
            yield path, f"r2/{prefix.name} is not a name of letters, digits and underscores"
        if prefix.name in taken:
            yield path, f"the asset r2/{prefix.name} would stand for both {shown} and {taken[prefix.name]}"
        taken[prefix.name] = shown


def _unknown_names(entry: TableEntry) -> Iterator[str]:
    named = {
        "key": entry.key,
        "timestamp": [entry.timestamp] if entry.timestamp is not None else [],
        "expires": [name] if (name := entry.plain_options["expires"]) is not None else [],
        "owner": [entry.owner] if entry.owner is not None else [],
        "shard": [entry.shard.column] if entry.shard and entry.shard.column is not False else [],
        "indexes": [name.removesuffix(" DESC") for index in entry.indexes for name in index.columns],
    }
    for place, names in named.items():
        for name in names:
            if name not in entry.columns:
                value = f"{'key' if name in entry.parts else 'body'}.{name}"
                yield f'{place}: there is no column {name}. Correct it, or add columns.{name} = {{ from = "{value}" }}'
    for name in entry.personal:
        if name not in entry.parts and name not in entry.columns:
            choices = dict.fromkeys([*entry.parts, *entry.columns])
            yield f"personal: {name} is neither a part of the source nor a column. {suggest(name, choices)}"


def _expression_mistakes(entry: TableEntry) -> Iterator[str]:
    for place, expression in entry.expressions.items():
        for root, *fields in sorted(expression.paths):
            if root in ELEMENT_ROOTS and (not entry.each or place == "each"):
                yield f'{place}: `{root}` exists only for the elements of an array. Name that in each = "body.lines"'
            if root in ("null", "true", "false") and not fields:
                yield f"{place}: a bare {root} names a field. Put the value in backticks, as in body.x == `{root}`"
            if root not in OBJECT_ROOTS + ELEMENT_ROOTS:
                meant = f"{'key' if root in entry.parts else 'body'}.{root}"
                yield f"{place}: `{root}` is none of {', '.join(OBJECT_ROOTS)}. Write {meant}, or '{root}' for text"
            if root == "key" and fields and fields[0] not in entry.parts:
                fix = suggest(fields[0], entry.parts) if entry.parts else "Put it into the source"
                yield f"{place}: the source has no part {{{fields[0]}}}. {fix}"
            yield from (f"{place}: {mistake}" for mistake in _metadata_mistakes(entry, root, fields))
            is_plain = root in _PLAIN_ROOTS or (root == "body" and entry.format == "text")
            if (is_plain and fields) or (root == "key" and fields[1:]):
                plain = f"key.{fields[0]}" if root == "key" else root
                yield f"{place}: {plain} has no fields. Write {plain} alone"
            if root == "body" and fields and entry.format in ("jsonl", "csv"):
                yield f"{place}: a line of the file is `item`. Write item.{fields[0]}"
        if expression.uses_now and place != "where":
            yield f"{place}: now() is for `where`, which leaves out the rows that have expired. Move it there"
        if expression.text == "key":
            yield f"{place}: `key` holds the parts of the source. Name one, as in key.{(*entry.parts, 'id')[0]}"


def _metadata_mistakes(entry: TableEntry, root: str, fields: Sequence[str]) -> Iterator[str]:
    if entry.plain_options["store"] == BUCKET:
        if root == "expiration":
            yield "only KV keys have an `expiration`. Name the namespace with `store`, or write body.expiration"
        if root == "http" and fields and fields[0] not in HTTP_FIELDS.values():
            yield f"http has no field {fields[0]}. {suggest(fields[0], HTTP_FIELDS.values())}"
    elif root in ("uploaded", "size", "http"):
        yield f"KV keeps no `{root}` for a key. Take it from `body` or `metadata`"


def _key_mistakes(entry: TableEntry) -> Iterator[str]:
    if len(set(entry.key)) < len(entry.key):
        yield "key: it names a column twice. Remove one"
    for name in entry.key:
        if entry.columns[name].type in ("json", "real"):
            yield f"key: {name} is of type {entry.columns[name].type}, which cannot identify a row. Make it text"
    roots = {root for name in entry.key for root in entry.columns[name].value.roots}
    if entry.each and not roots & set(ELEMENT_ROOTS):
        yield "key: all elements would get the same one. Add a column from `index`, or from a field of `item`"
    if entry.parts and roots <= {"index"}:
        yield f"key: different objects would get the same one. Add a column from key.{entry.parts[-1]}"
    if entry.shard and (column := entry.shard.column):
        if column not in entry.from_key:
            yield f"shard: {column} does not follow from the object's key. Choose one that does, or shard = false"
        if column not in entry.key:
            yield f"shard: {column} is not in `key`, so a row could change shards. Add it there, or choose another"
        if entry.shard.hex_after is not None and entry.columns[column].type != "text":
            yield f"shard: hex_after needs a text column. Remove it, or make {column} text"


def _merge_mistakes(entry: TableEntry) -> Iterator[str]:
    moved_only = 'a derived table always follows its objects. Remove it, or write kind = "moved"'
    for name, column in entry.columns.items():
        if column.merge and entry.kind is Kind.DERIVED:
            yield f"columns.{name}.merge: {moved_only}"
        if column.merge and name in entry.key:
            yield f"columns.{name}.merge: a key column never changes. Remove it"
        if column.merge in (Merge.NEWEST, Merge.NEWEST_OR_NULL) and not entry.timestamp:
            yield f'columns.{name}.merge: nothing says which side is newer. Add timestamp = "<column>" to the table'
    if entry.timestamp:
        if entry.kind is Kind.DERIVED:
            yield f"timestamp: {moved_only}"
        if entry.columns[entry.timestamp].type not in ("time", "integer", "real"):
            yield f'timestamp: {entry.timestamp} cannot be put in order. Give it type = "time"'
        if entry.timestamp in entry.key:
            yield "timestamp: a key column never changes. Choose another"
        if entry.columns[entry.timestamp].merge not in (None, Merge.NEWEST):
            yield f"columns.{entry.timestamp}.merge: the timestamp always takes the newer value. Remove it"
