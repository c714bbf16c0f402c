"""Writes drafts as `[[table]]` entries: onto a table that exists if one fits, and else for a new one."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from assets.storage.declared.mistakes import RESERVED_TABLE
from assets.storage.survey.draft import Draft
from assets.storage.survey.existing import ExistingTable, Proposal, options_for, proposals
from assets.storage.survey.fields import Field
from assets.storage.survey.patterns import unused
from assets.storage.survey.words import mentions

_PERSONAL = {"address", "bio", "birth", "birthday", "email", "ip", "mail", "name", "nickname", "phone", "username"}
_WHOLE_VALUES = {"body": "document", "item": "value", "metadata": "metadata"}
_SECRETS = "Some of its keys look secret. The survey skipped them; a backfill would read them."


class WrittenEntry(NamedTuple):
    name: str
    text: str


def write_entries(drafts: Sequence[Draft], existing: Sequence[ExistingTable]) -> dict[Draft, WrittenEntry]:
    proposed, taken, entries = proposals(drafts, existing), {table.info.name for table in existing}, {}
    for draft in drafts:
        entries[draft] = _onto(draft, proposed[draft]) if draft in proposed else _new(draft, taken)
        taken.add(entries[draft].name)
    return entries


def _new(draft: Draft, taken: Collection[str]) -> WrittenEntry:
    name = "_".join(draft.names[-2:] if draft.names[-1] in taken else draft.names[-1:])[:50]
    name = unused(f"app_{name}" if RESERVED_TABLE.fullmatch(name) else name, taken)
    identity, columns = draft.identity or [Field("'only'", ["id"], "text")], dict[str, dict[str, Any]]()
    for field in (*identity, *draft.fields):
        is_text = draft.settings["format"] == "text" and field.path == "body"
        column = unused("_".join(field.words)[:56] or ("value" if is_text else _WHOLE_VALUES[field.path]), columns)
        columns[column] = _column(column, field, {"type": field.type})
    return _entry(draft, {"name": name}, list(columns)[: len(identity)], columns, [])


def _onto(draft: Draft, proposal: Proposal) -> WrittenEntry:
    database, info = proposal.table
    spelled = {name: column["name"] for name, column in info.column.items()}
    columns = {
        spelled[name]: _column(name, field, options_for(info, name, field)) for name, field in proposal.fields.items()
    }
    start = {"name": info.name, "database": database != "core" and database}
    return _entry(draft, start, [spelled[name] for name in proposal.key], columns, list(_remarks(draft, proposal)))


def _remarks(draft: Draft, proposal: Proposal) -> Iterator[str]:
    info = proposal.table.info
    yield "The table exists. Its columns were matched to fields by name."
    for name, column in info.column.items():
        if not (name in proposal.fields or column["hidden"] or name == info.generated_id):
            is_needed = not info.is_nullable(name) and column["dflt_value"] is None
            yield f"No field was found for {column['name']}" + ", which needs a value" * is_needed + "."
    for key in info.parents:
        field = proposal.fields.get(key.columns[0])
        if field and field.type == "text" and "INT" in info.column[key.columns[0]]["type"].upper():
            yield f'{key.columns[0]} holds ids of {key.parent}. To find them, add lookup = "{key.parent}.<column>".'
    left = [field for field in draft.fields if field not in proposal.fields.values()]
    if paths := [field.path for field in left if "_".join(field.words) not in proposal.key]:
        yield f"No column was found for {', '.join(paths)}."


def _column(name: str, field: Field, options: dict[str, Any]) -> dict[str, Any]:
    is_personal = field.type == "text" if field.path == "index" else mentions(name, _PERSONAL)
    return {
        "from": field.path,
        **{option: value != "text" and value for option, value in options.items()},
        "personal": is_personal and not field.path.startswith("key."),
        "optional": field.path == "expiration",  # The last key that has one will go.
    }


def _entry(
    draft: Draft, start: dict[str, Any], key: list[str], columns: dict[str, dict[str, Any]], remarks: list[str]
) -> WrittenEntry:
    settings = start | draft.settings | {"key": key, "personal": draft.personal}
    lines = [f"# {' '.join(remark.split())}" for remark in [*remarks, *[_SECRETS] * draft.has_secrets]]
    lines += ["[[table]]", *(f"{name} = {_toml(value)}" for name, value in settings.items() if value)]
    lines += [f"columns.{n if n.isascii() and n.isidentifier() else _toml(n)} = {_toml(c)}" for n, c in columns.items()]
    return WrittenEntry(start["name"], "\n".join(lines))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_toml(member)}" for name, member in value.items() if member) + " }"
    return json.dumps(value, ensure_ascii=False)
