"""What a table made from a pattern's objects could hold."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from assets.storage.catalogue import Prefix, Source
from assets.storage.survey.fields import Field, FieldFinder, texts_in, typed
from assets.storage.survey.patterns import Pattern, is_impersonal, unused
from assets.storage.survey.samples import Holds, Sample
from assets.storage.survey.words import Vocabulary, looks_secret, words_of
from resources.settings import BUCKET
from resources.stores.metadata import AnyCase

_MAX_FIELDS = 60
_MAX_ELEMENTS = 200  # Of each sampled object.
_OF_A_BLOB = [
    Field("size", ["size"], "integer"),
    Field("uploaded", ["uploaded", "at"], "time"),
    Field("http.content_type", ["content", "type"], "text"),
    Field("etag", ["etag"], "text"),
]


@dataclass(frozen=True, eq=False)
class Draft:
    names: list[str]  # What its table could be called, from the top of the key down.
    settings: dict[str, Any]
    identity: list[Field]  # What tells its rows apart: the key's parts, and an element's `index`.
    fields: list[Field]
    personal: list[str]  # Of the parts.
    has_secrets: bool
    # Worth having only if the database has a place for them, such as a blob's size.
    extras: Sequence[Field] = ()


class Drafter:
    """One for all patterns of a store, since their assets' names must differ."""

    def __init__(
        self, store: str, vocabulary: Vocabulary, patterns: Sequence[Pattern], tables: Collection[str]
    ) -> None:
        """`tables` are the names of those that exist."""
        self._store, self._vocabulary, self._patterns, self._tables = store, vocabulary, patterns, tables
        self._assets = {"/": "other"}

    def drafts(self, pattern: Pattern, sample: Sample) -> list[Draft]:
        """One for the objects, and one for each collection of records in them."""
        if not (sample.bodies or sample.metadata):
            return []
        bodies = list(sample.bodies.values())
        objects = [body for body in bodies if isinstance(body, dict)]
        bodies = objects if 10 * len(objects) >= 9 * len(bodies) else bodies
        whole = self._without_body(pattern, sample)
        data = set(texts_in([*bodies, *(list(part.values) for part in whole.identity)]))
        finder = FieldFinder(self._vocabulary, data)
        if not bodies:
            return [whole]
        if any(bodies) and (all(isinstance(body, list) for body in bodies) or _is_map(bodies, finder)):
            return [_of_elements(whole, Field("body", [], "json", bodies), finder)]
        fields = _fields(finder, "body", bodies)
        collections = [field for field in fields if field.words and self._is_collection(field, pattern, finder)]
        rest = [field for field in fields if field not in collections]
        parents = [replace(whole, fields=[*rest, *whole.fields])] if rest or whole.fields else []
        return [*parents, *(_of_elements(replace(whole, fields=[]), field, finder) for field in collections)]

    def _without_body(self, pattern: Pattern, sample: Sample) -> Draft:
        source = Source.template(pattern.template)
        keys = [found for listed in pattern.tally.sample if (found := source.pattern.fullmatch(listed.key))]
        parts = [Field(f"key.{part}", [part], "text", [key[part] for key in keys]) for part in source.parts]
        names = ["_".join(words_of(name)) for name in pattern.names if not re.fullmatch(r"v\d+", name)]
        is_bucket, is_leaf_named = self._store == BUCKET, "{" not in re.split("[/:@]", pattern.template)[-1]
        settings = {
            "kind": "derived" if sample.holds is Holds.BLOB else "moved",
            "store": None if is_bucket else self._store,
            "source": pattern.template,
            "asset": self._asset(source.prefix) if is_bucket else None,
            "format": None if sample.format == "json" else sample.format,
            "where": " && ".join(self._exclusions(pattern, source)),
        }
        return Draft(
            [*names[:-2], "_".join(names[-2:])] if is_leaf_named and names else names or [self._unnamed],
            settings,
            parts,
            list(self._metadata_fields(sample)),
            [part.words[0] for part in parts if not is_impersonal(list(part.values))],
            any(looks_secret(listed.key) for listed in pattern.tally.sample),
            _OF_A_BLOB if sample.holds is Holds.BLOB and is_bucket else (),
        )

    @property
    def _unnamed(self) -> str:
        return "objects" if self._store == BUCKET else self._store

    def _metadata_fields(self, sample: Sample) -> Iterator[Field]:
        customs = [each.custom for each in sample.metadata.values() if each.custom]
        customs = [{n: typed(v) for n, v in each.items()} if isinstance(each, AnyCase) else each for each in customs]
        if customs:
            yield from _fields(
                FieldFinder(self._vocabulary, set(texts_in(customs)), has_maps=False), "metadata", customs
            )
        if times := [each.expiration for each in sample.metadata.values() if each.expiration]:
            yield Field("expiration", ["expires", "at"], "time", times)

    def _is_collection(self, field: Field, pattern: Pattern, finder: FieldFinder) -> bool:
        """A map of records always is. An array of them stays in its row, unless it is an index or has a table."""
        if not _is_map(field.values, finder):
            has_table = any(name.endswith("_".join(field.words)) for name in self._tables)
            if not (
                all(isinstance(value, list) for value in field.values) and (has_table or pattern.tally.objects == 1)
            ):
                return False
        items = _items(field.values)
        return bool(items) and all(item and isinstance(item, dict) for item in items)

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


def _fields(finder: FieldFinder, root: str, values: Sequence[Any]) -> list[Field]:
    fields = list(finder.fields(root, values))
    return [*fields[:_MAX_FIELDS], Field(root, [], "json")] if len(fields) > _MAX_FIELDS else fields


def _of_elements(whole: Draft, collection: Field, finder: FieldFinder) -> Draft:
    are_arrays = isinstance(collection.values[0], list)
    index = Field("index", ["position"], "integer") if are_arrays else Field("index", ["entry"], "text")
    name = "_".join([whole.names[-1], *collection.words] if whole.identity else collection.words) or whole.names[-1]
    return replace(
        whole,
        names=[*whole.names[:-1], name],
        settings=whole.settings | {"each": collection.path},
        identity=[*whole.identity, index],
        fields=[*_fields(finder, "item", _items(collection.values)), *whole.fields],
    )


def _items(collections: Sequence[Any]) -> list[Any]:
    members = (each.values() if isinstance(each, dict) else each for each in collections)
    return [item for items in members for item in islice(items, _MAX_ELEMENTS)]


def _is_map(values: Sequence[Any], finder: FieldFinder) -> bool:
    if not all(isinstance(value, dict) for value in values):
        return False
    return len(set(map(type, _items(values)))) == 1 and not finder.named(values)
