"""Writes `[[table]]` entries for the patterns that hold state."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from assets.storage.catalogue import Prefix, Source
from assets.storage.declared.mistakes import RESERVED_TABLE
from assets.storage.survey.fields import Field, FieldFinder, texts_in
from assets.storage.survey.patterns import Pattern, is_impersonal, unused
from assets.storage.survey.words import Vocabulary, looks_secret, mentions, words_of

_MAX_FIELDS = 60
_PERSONAL = {"address", "bio", "birth", "birthday", "email", "ip", "mail", "name", "nickname", "phone", "username"}


class Drafter:
    """One for all drafts of a bucket, since their names must differ."""

    def __init__(self, vocabulary: Vocabulary, patterns: Sequence[Pattern]) -> None:
        self._vocabulary, self._patterns = vocabulary, patterns
        self._tables: list[str] = []
        self._assets = {"/": "other"}

    def draft(self, pattern: Pattern, bodies: Sequence[Any]) -> tuple[str, str]:
        """A table's name and its entry."""
        source = Source.template(pattern.template)
        keys = [found for listed in pattern.tally.sample if (found := source.pattern.fullmatch(listed.key))]
        personal = [part for part in source.parts if not is_impersonal([key[part] for key in keys])]
        data = set(texts_in([*bodies, *(list(key.groups()) for key in keys)]))
        finder = FieldFinder(self._vocabulary, data)
        columns: dict[str, dict[str, Any]] = {part: {"from": f"key.{part}"} for part in source.parts}
        settings: dict[str, Any] = {"name": self._table_name(pattern), "kind": "moved", "source": pattern.template}
        settings |= {"asset": self._asset(source.prefix), "where": " && ".join(self._exclusions(pattern, source))}

        root, values = "body", bodies
        are_arrays = all(isinstance(body, list) for body in bodies)
        if any(bodies) and (are_arrays or (all(isinstance(body, dict) for body in bodies) and _is_map(bodies, finder))):
            root, settings["each"] = "item", "body"
            values = [item for body in bodies for item in (body if are_arrays else body.values())]
            index = unused("position" if are_arrays else "entry", columns)
            columns[index] = {"from": "index", "type": "integer"} if are_arrays else {"from": "index", "personal": True}
        if not columns:
            columns["id"] = {"from": "'only'"}
        settings |= {"key": list(columns), "personal": personal}

        fields = list(finder.fields(root, values))
        if len(fields) > _MAX_FIELDS:
            fields = [*fields[:_MAX_FIELDS], Field(root, [], "json")]
        for field in fields:
            name = unused("_".join(field.words)[:56] or ("document" if root == "body" else "value"), columns)
            columns[name] = {
                "from": field.path,
                "type": field.type != "text" and field.type,
                "personal": mentions(name, _PERSONAL),
            }
        lines = [f"{name} = {_toml(value)}" for name, value in settings.items() if value]
        lines += [f"columns.{name} = {_toml(column)}" for name, column in columns.items()]
        if any(looks_secret(listed.key) for listed in pattern.tally.sample):
            lines.insert(0, "# Some of its keys look secret. The survey skipped them; a backfill would read them.")
        return settings["name"], "\n".join(["[[table]]", *lines])

    def _table_name(self, pattern: Pattern) -> str:
        names = ["_".join(words_of(name)) for name in pattern.names if not re.fullmatch(r"v\d+", name)] or ["objects"]
        is_leaf_named = "{" not in pattern.template.rpartition("/")[2]
        name = "_".join(names[-2:] if is_leaf_named or names[-1] in self._tables else names[-1:])[:50]
        self._tables.append(unused(f"app_{name}" if RESERVED_TABLE.fullmatch(name) else name, self._tables))
        return self._tables[-1]

    def _asset(self, prefix: str) -> str | None:
        """A name for the prefix's asset, if its own is taken."""
        usual = Prefix(prefix).name
        name = self._assets.setdefault(prefix, unused(usual, self._assets.values()))
        return None if name == usual else name

    def _exclusions(self, pattern: Pattern, source: Source) -> Iterator[str]:
        """Conditions that keep out narrower patterns, such as `posts/index.json` among `posts/{id}.json`."""
        matches = (source.pattern.fullmatch(other.template) for other in self._patterns if other is not pattern)
        conditions = {
            frozenset(test for part, text in found.groupdict().items() for test in _tests(f"key.{part}", text))
            for found in filter(None, matches)
        } - {frozenset()}
        widest = (tests for tests in conditions if not any(other < tests for other in conditions))
        yield from sorted(f"!({' && '.join(sorted(tests))})" for tests in widest)


def _tests(part: str, text: str) -> Iterator[str]:
    """What tells that a part matches a piece of another template."""
    start, *end = (piece.replace("'", "\\'") for piece in re.split(r"\{.*\}", text))
    if not end:
        yield f"{part} == '{start}'"
    if end and start:
        yield f"starts_with({part}, '{start}')"
    if end and end[0]:
        yield f"ends_with({part}, '{end[0]}')"


def _is_map(bodies: Sequence[dict[str, Any]], finder: FieldFinder) -> bool:
    return not finder.named(bodies) and len({type(value) for body in bodies for value in body.values()}) == 1


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_toml(member)}" for name, member in value.items() if member) + " }"
    return json.dumps(value, ensure_ascii=False)
