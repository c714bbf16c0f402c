"""Reads a few objects of a pattern, and tells what the pattern holds."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import Any

from assets.storage.catalogue import Invalid, parse_csv, parse_json, parse_jsonl, parse_text
from assets.storage.declared.entry import Format, format_by_name
from assets.storage.survey.fields import typed
from assets.storage.survey.patterns import Pattern
from assets.storage.survey.shapes import REST, Tally
from assets.storage.survey.words import looks_secret, mentions, words_of
from resources.errors import StoreError
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed, OnRead, Store
from resources.stores.metadata import NO_METADATA, Metadata

SMALL_JSON_BYTES = 256 * 1024
_SMALL_LINES_BYTES = 4 * 2**20
_SMALL_UNNAMED_BYTES = 16 * 1024  # Without an extension, only size and place tell state from a blob.
_FILES_OF_LINES, _LINES_OF_A_FILE = 5, 200
_BLOB_WORDS = {"asset", "attachment", "audio", "avatar", "backup", "blob", "chunk", "file", "icon", "image", "img"}
_BLOB_WORDS |= {"media", "photo", "picture", "thumb", "thumbnail", "tile", "upload", "video"}
_LOGS = re.compile(r"(?<!b)(?<!cata)(?<!dia)logs?\b", re.IGNORECASE)
_SOME_EXTENSION = re.compile(r"[^@]*\.\d?[A-Za-z]\w*")


class Holds(StrEnum):
    STATE = "state"
    BLOB = "blob"
    LOG = "log"
    SECRET = "secret"
    OTHER = "other"
    UNREADABLE = "unreadable"


@dataclass
class Sample:
    holds: Holds
    read: int = 0
    format: Format = "json"
    bodies: dict[str, Any] = field(default_factory=dict)  # By key.
    metadata: dict[str, Metadata] = field(default_factory=dict)  # Only of the keys that have any.


def take_sample(store: Store, pattern: Pattern, samples: int) -> Sample:
    holds = _evident(pattern)
    if holds in (Holds.SECRET, Holds.LOG) or not _is_declarable(pattern):
        return Sample(holds or Holds.OTHER)
    objects = [listed for listed in pattern.tally.sample if not looks_secret(listed.key)][:samples]
    if holds:
        return _without_bodies(store, holds, objects)
    form = format_by_name(pattern.ending) or "json"
    objects = [listed for listed in objects if _may_be_read(store, pattern, listed)]
    if 2 * len(objects) < min(len(pattern.tally.sample), samples):
        return _without_bodies(store, Holds.OTHER, pattern.tally.sample[:samples])
    fetched = _fetch(store.read_many, objects if form == "json" else objects[:_FILES_OF_LINES])
    sample = Sample(Holds.STATE, len(fetched), form, metadata=_metadata(objects, fetched))
    sample.bodies = _parse(fetched, lambda body: _state_in(body, form, is_named=bool(pattern.ending)))
    if 2 * len(sample.bodies) <= len(fetched) and not store.traits.has_folders:  # KV often holds plain text.
        sample.format, sample.bodies = "text", _parse(fetched, _short_text)
    if 2 * len(sample.bodies) <= len(fetched):
        sample.format, sample.bodies = "json", {}
        sample.holds = Holds.STATE if sample.metadata else Holds.OTHER if fetched else Holds.UNREADABLE
    return sample


def join_files(sampled: list[tuple[Pattern, Sample]], keep: int) -> list[tuple[Pattern, Sample]]:
    """Uploads have any ending and depth. If all under a top folder are files with metadata, they are one pattern."""
    joined = []
    for folder, group in groupby(sampled, lambda pair: pair[0].template[: pair[0].template.find("/") + 1]):
        members = list(group)
        looked_at = [sample for _, sample in members if sample.holds is not Holds.SECRET]
        are_files = all(each.metadata for each in looked_at) and any(each.holds is Holds.BLOB for each in looked_at)
        if are_files and len(members) > 1 and folder and "{" not in folder:
            tally = Tally.sum([pattern.tally for pattern, _ in members], keep)
            metadata = {key: found for each in looked_at for key, found in each.metadata.items()}
            sample = Sample(Holds.BLOB, sum(each.read for each in looked_at), metadata=metadata)
            members = [(Pattern(folder + "{path*}", [folder[:-1]], "", tally), sample)]
        joined += members
    return joined


def _without_bodies(store: Store, holds: Holds, objects: list[Listed]) -> Sample:
    objects = [listed for listed in objects if not looks_secret(listed.key)]
    unknown = [listed for listed in objects if listed.metadata is None]
    metadata = _metadata(objects, _fetch(store.describe_many, unknown))
    return Sample(Holds.STATE if metadata and holds is Holds.OTHER else holds, metadata=metadata)


def _fetch(read: Callable[[Collection[str], OnRead], None], objects: list[Listed]) -> dict[str, Fetched]:
    outcomes: dict[str, Fetched | StoreError | None] = dict.fromkeys(listed.key for listed in objects)
    if outcomes:
        read(list(outcomes), outcomes.__setitem__)
    return {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, Fetched)}


def _metadata(objects: list[Listed], fetched: dict[str, Fetched]) -> dict[str, Metadata]:
    found = {key: each.metadata or NO_METADATA for key, each in fetched.items()}
    found |= {listed.key: listed.metadata for listed in objects if listed.metadata}
    return {key: each for key, each in found.items() if each.custom or each.expiration}


def _parse(fetched: dict[str, Fetched], parse: Callable[[bytes], Any]) -> dict[str, Any]:
    bodies = {}
    for key, each in fetched.items():
        with suppress(Invalid):
            bodies[key] = parse(each.body)
    return bodies


def _state_in(body: bytes, form: Format, *, is_named: bool) -> Any:
    if form == "json":
        if isinstance(value := parse_json(body), dict | list | int) or is_named:
            return value
        raise Invalid("a lone value")
    lines = parse_csv(body) if form == "csv" else parse_jsonl(body)
    if not (values := [line.value for line in lines[:_LINES_OF_A_FILE] if not isinstance(line.value, Invalid)]):
        raise Invalid("no record")
    return (
        [{_field_name(name): typed(cell) for name, cell in row.items()} for row in values] if form == "csv" else values
    )


def _field_name(heading: str) -> str:
    """`paid_on` for `Paid On`, which a mapping finds by either."""
    return "_".join(words_of(heading)) if re.fullmatch(r"[A-Za-z][A-Za-z _-]*", heading) else heading


def _short_text(body: bytes) -> str:
    if not 0 < len(body) <= SMALL_JSON_BYTES or b"\0" in body:
        raise Invalid("no short text")
    return parse_text(body)


def _largest_read(pattern: Pattern) -> int:
    if format_by_name(pattern.ending):
        return _SMALL_LINES_BYTES
    return SMALL_JSON_BYTES if "{" in pattern.template else MAX_OBJECT_BYTES  # One object may be the app's index.


def _may_be_read(store: Store, pattern: Pattern, listed: Listed) -> bool:
    is_empty = store.traits.has_versions and not listed.size
    if is_empty or listed.size > _largest_read(pattern):
        return False
    return bool(pattern.ending) or not _SOME_EXTENSION.fullmatch(listed.key.rpartition("/")[2])


def _is_declarable(pattern: Pattern) -> bool:
    template = pattern.template
    return not (REST[1:] in template or template.startswith(("/", "./")) or template.endswith("/") or "://" in template)


def _evident(pattern: Pattern) -> Holds | None:
    """What a pattern holds, if the listing says so."""
    tally, names = pattern.tally, " ".join(pattern.names)
    is_json = pattern.ending.lower() in (".json", ".json.gz")
    if (pattern.ending and not (is_json or format_by_name(pattern.ending))) or (
        tally.bytes > _largest_read(pattern) * tally.objects
    ):
        return Holds.BLOB
    if all(looks_secret(listed.key) for listed in tally.sample):
        return Holds.SECRET
    if (not is_json and mentions(names, _BLOB_WORDS)) or (not pattern.ending and tally.largest > _SMALL_UNNAMED_BYTES):
        return Holds.BLOB
    return Holds.LOG if _LOGS.search(names) else None
