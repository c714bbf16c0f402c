"""Proposes which fields go into the columns of a table that the app already has."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from assets.storage.catalogue import Schema
from assets.storage.catalogue.formats import plain_name
from assets.storage.declared.mistakes import RESERVED_TABLE
from assets.storage.declared.values import evident_unit
from assets.storage.introspection import Introspection, TableInfo
from assets.storage.survey.draft import Draft
from assets.storage.survey.fields import Field
from assets.storage.survey.words import singular, words_of
from resources.database.address import OPS
from resources.errors import EdgekeeperError
from resources.services import Services

_FILLERS = {"at", "on", "is", "has", "ms", "json"}
_SYNONYMS = {"bytes": "size", "mime": "content", "expiration": "expires", "expiry": "expires", "target": "url"}
_FOR_A_WHOLE_VALUE = ("value", "content", "body", "text", "url", "target", "data", "json", "document", "count")
_TIME_TYPE = re.compile(r"DATE|TIME", re.IGNORECASE)


class ExistingTable(NamedTuple):
    database: str
    info: TableInfo


@dataclass(frozen=True)
class Proposal:
    table: ExistingTable
    key: list[str]
    fields: dict[str, Field]  # By column, in the spelling of `TableInfo`.
    score: float


def existing_tables(services: Services, on_error: Callable[[str], None]) -> list[ExistingTable]:
    """A survey is often the first command, so a database that cannot be read yet is told of and passed over."""
    settings, found = services.settings, []
    has_default = (settings.home / "core.sqlite").exists()
    for database in sorted({*settings.db, *["core"] * has_default} - {OPS}):
        try:
            listed = services.database(database).execute("SELECT name FROM sqlite_master WHERE type = 'table'").rows
            names = [name for (name,) in listed if not RESERVED_TABLE.fullmatch(name)]
            wanted = [Schema(name=name, database=database, columns=(), key=()) for name in names]
            tables = list(filter(None, map(Introspection(services, wanted).of, wanted)))
        except EdgekeeperError as error:
            on_error(f"The drafts do not go by the tables of database {database}. {error}")
            continue
        of_search = tuple(f"{info.name}_" for info in tables if info.is_virtual)  # A virtual table's own storage.
        found += [ExistingTable(database, t) for t in tables if not (t.is_virtual or t.name.startswith(of_search))]
    return found


def names_in(tables: Sequence[ExistingTable]) -> set[str]:
    """The words of a schema are structure, so the survey may show them."""
    names = [name for _, info in tables for name in (info.name, *(column["name"] for column in info.columns))]
    words = {form for name in names for word in words_of(name) for form in (word, singular(word))}
    return words | set(map(plain_name, names))  # R2's metadata comes in lower case.


def proposals(drafts: Sequence[Draft], tables: Sequence[ExistingTable]) -> dict[Draft, Proposal]:
    """Each table goes to the draft that fits it best."""
    possible = [(draft, found) for draft in drafts for table in tables if (found := _propose(draft, table))]
    chosen: dict[Draft, Proposal] = {}
    for draft, proposal in sorted(possible, key=lambda pair: -pair[1].score):
        if all(other.table is not proposal.table for other in chosen.values()):
            chosen.setdefault(draft, proposal)
    return chosen


def options_for(info: TableInfo, column: str, field: Field) -> dict[str, Any]:
    """A column's type, and for a time the form that the table seems to hold."""
    declared, default = info.column[column]["type"].upper(), str(info.column[column]["dflt_value"]).lower()
    is_text = any(word in declared for word in ("CHAR", "CLOB", "TEXT"))
    if field.type != "time":
        kind = "text" if is_text and field.type in ("integer", "real") else field.type
        return {"type": "integer" if "INT" in declared and column in info.primary_key else kind}
    if "unixepoch" in default or "'%s'" in default:
        stored = "ms" if "1000" in default else "s"
    elif "current_timestamp" in default or "datetime(" in default:
        stored = "sqlite"
    elif "strftime" in default or is_text or _TIME_TYPE.search(declared):
        stored = "sqlite" if _TIME_TYPE.search(declared) and "strftime" not in default else "iso"
    else:
        stored = "s" if any(type(v) is int and evident_unit(v) == "s" for v in field.values) else "ms"
    return {"type": "time", "stored": stored != "ms" and stored}


def _propose(draft: Draft, table: ExistingTable) -> Proposal | None:
    info, own = table.info, _words(draft.names[-1])
    named = _words(info.name)
    likeness = 2 if named == own else 1 if named and named in (own[-len(named) :], own[: len(named)]) else 0
    columns = [name for name, column in info.column.items() if not column["hidden"]]
    by_name = _match(info, columns, [*draft.fields, *draft.extras], set(named))
    if not likeness and (len(by_name) < 2 or 2 * len(by_name) < len(draft.fields)):
        return None
    for key in _keys(info, columns, draft, by_name):
        if fields := _with_identity(info, key, draft, by_name):
            free = [name for name in columns if name not in fields and name != info.generated_id]
            fields |= _match(info, free, [part for part in draft.identity if part not in fields.values()], set())
            fields |= _whole_value([name for name in free if name not in fields], draft)
            return Proposal(
                table, key, {name: fields[name] for name in columns if name in fields}, 2 * likeness + len(by_name)
            )
    return None


def _words(name: str) -> list[str]:
    return [singular(_SYNONYMS.get(word, word)) for word in words_of(name) if word not in _FILLERS]


def _match(info: TableInfo, columns: Sequence[str], fields: Sequence[Field], implied: set[str]) -> dict[str, Field]:
    """First by the whole name, then by its end, and then without a word such as `id` or the table's own name."""
    forms: list[Callable[[str], str]] = [
        plain_name,
        lambda name: "".join(_words(name)),
        lambda name: "".join(word for word in _words(name) if word not in {"id", "count", *implied}),
    ]
    matched: dict[str, Field] = {}
    for start, form, field in product(range(3), forms, fields):
        name = form("_".join(field.words[start:]))
        fitting = [c for c in columns if c not in matched and form(info.column[c]["name"]) == name != ""]
        fitting = [c for c in fitting if c != info.generated_id or field.type == "integer"]
        if fitting and field not in matched.values():
            matched[fitting[0]] = field
    return matched


def _keys(info: TableInfo, columns: list[str], draft: Draft, by_name: dict[str, Field]) -> Iterator[list[str]]:
    """What may identify a row, the likeliest first."""
    unique = [list(index.collations) for index in info.unique_indexes if not index.is_partial]
    if info.primary_key and not info.generated_id:
        yield info.primary_key
    yield from unique
    if info.generated_id:
        yield [info.generated_id]
    free = [name for name in columns if name not in by_name and name != info.generated_id]
    if len(parts := _match(info, free, draft.identity, set())) == len(draft.identity) > 0:
        yield list(parts)


def _with_identity(info: TableInfo, key: list[str], draft: Draft, by_name: dict[str, Field]) -> dict[str, Field] | None:
    """The fields with a value for each column of the key, from the object's own key where that has it."""
    fields = dict(by_name)
    for name in key:
        if name in fields and (same := [part for part in draft.identity if _repeats(fields[name], part)]):
            fields[name] = same[0]
    spare = [part for part in draft.identity if part not in fields.values()]
    fields |= _match(info, [name for name in key if name not in fields], spare, set())
    spare = [part for part in spare if part not in fields.values()]
    missing = [name for name in key if name not in fields]
    if not any(name == "position" or "INT" in info.column[name]["type"].upper() for name in missing):
        spare = [part for part in spare if part.words != ["position"]]
    if len(missing) > len(spare):
        return None
    fields |= zip(reversed(missing), reversed(spare), strict=False)
    if info.generated_id in missing and not _are_numbers(fields[str(info.generated_id)]):
        return None
    return fields


def _repeats(field: Field, part: Field) -> bool:
    return bool(field.values) and set(map(str, field.values)) <= set(part.values)


def _are_numbers(part: Field) -> bool:
    return bool(part.values) and all(value.isdecimal() for value in part.values)


def _whole_value(free: list[str], draft: Draft) -> dict[str, Field]:
    """A value that has no fields, such as a URL or a count, goes by what such columns are usually called."""
    whole = [field for field in draft.fields if field.path in ("body", "item")]
    fitting = [name for name in _FOR_A_WHOLE_VALUE if name in free] or (free if len(free) == 1 else [])
    is_alone = sum(field.path.startswith(("body", "item")) for field in draft.fields) == 1
    return {fitting[0]: whole[0]} if whole and fitting and is_alone else {}
