"""Lists a bucket, sorts its keys into patterns, and reads a few objects of those that may hold state."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from threading import Lock
from typing import Any

from assets.storage.catalogue import Invalid, parse_json
from assets.storage.survey.draft import Drafter
from assets.storage.survey.listing import list_everything
from assets.storage.survey.patterns import Pattern, settle
from assets.storage.survey.shapes import REST, ShapeCounter
from assets.storage.survey.words import Vocabulary, looks_secret, mentions
from resources.errors import StoreError
from resources.stores.base import Fetched, Listed, Store

SMALL_JSON_BYTES = 256 * 1024
_SMALL_UNNAMED_BYTES = 16 * 1024  # Without an extension, only size and place tell state from a blob.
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


@dataclass(frozen=True)
class Surveyed:
    pattern: str
    objects: int
    bytes: int
    holds: Holds
    sampled: int
    table: str | None = None
    draft: str | None = None


def survey(
    bucket: Store, *, samples: int = 50, words: Collection[str] = (), on_listed: Callable[[int], None] = lambda _: None
) -> list[Surveyed]:
    vocabulary = Vocabulary(words)
    counter, lock = ShapeCounter(vocabulary, keep=max(samples, 50)), Lock()

    def take(page: list[Listed]) -> None:
        with lock:
            counter.take(page)
            on_listed(counter.objects)

    list_everything(bucket, take)
    patterns = settle(counter)
    drafter = Drafter(vocabulary, patterns)
    return [_examine(bucket, pattern, samples, drafter) for pattern in patterns]


def _examine(bucket: Store, pattern: Pattern, samples: int, drafter: Drafter) -> Surveyed:
    tally = pattern.tally
    if holds := _evident(pattern):
        return Surveyed(pattern.template, tally.objects, tally.bytes, holds, 0)
    keys = [listed.key for listed in tally.sample if _may_be_read(pattern, listed)][:samples]
    bodies: dict[str, Any] = {}
    read: list[str] = []

    def take(key: str, outcome: Fetched | StoreError | None) -> None:
        if isinstance(outcome, Fetched):
            read.append(key)
            with suppress(Invalid):
                if isinstance(body := parse_json(outcome.body), dict | list | int) or pattern.ending:
                    bodies[key] = body

    bucket.read_many(keys, take)
    if 2 * len(bodies) <= len(read):
        return Surveyed(
            pattern.template, tally.objects, tally.bytes, Holds.OTHER if read else Holds.UNREADABLE, len(read)
        )
    in_order = [bodies[key] for key in keys if key in bodies]
    objects = [body for body in in_order if isinstance(body, dict)]
    table, draft = drafter.draft(pattern, objects if 10 * len(objects) >= 9 * len(in_order) else in_order)
    return Surveyed(pattern.template, tally.objects, tally.bytes, Holds.STATE, len(read), table, draft)


def _may_be_read(pattern: Pattern, listed: Listed) -> bool:
    if looks_secret(listed.key) or not 0 < listed.size <= SMALL_JSON_BYTES:
        return False
    return bool(pattern.ending) or not _SOME_EXTENSION.fullmatch(listed.key.rpartition("/")[2])


def _evident(pattern: Pattern) -> Holds | None:
    """What a pattern holds, if the listing says so."""
    tally, names = pattern.tally, " ".join(pattern.names)
    if pattern.ending.lower() not in ("", ".json") or tally.bytes > SMALL_JSON_BYTES * tally.objects:
        return Holds.BLOB
    if all(looks_secret(listed.key) for listed in tally.sample):
        return Holds.SECRET
    if not pattern.ending and (tally.largest > _SMALL_UNNAMED_BYTES or mentions(names, _BLOB_WORDS)):
        return Holds.BLOB
    if _LOGS.search(names):
        return Holds.LOG
    is_mostly_readable = 2 * sum(_may_be_read(pattern, listed) for listed in tally.sample) >= len(tally.sample)
    is_declarable = REST[1:] not in pattern.template and not pattern.template.startswith(("/", "./"))
    return None if is_mostly_readable and is_declarable and not pattern.template.endswith("/") else Holds.OTHER
