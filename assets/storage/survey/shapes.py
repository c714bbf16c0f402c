"""Counts keys by their shape as they stream by, in memory that does not grow with the bucket."""

import heapq
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from assets.storage.survey.words import Vocabulary, looks_plural
from resources.stores.base import Listed

ANY = "{}"  # One part of a key that is not shown.
REST = "{*}"
MAX_NAMES = 100  # In one place. Beyond that they are data.
_MAX_SHAPES = 5000
_MAX_DEPTH = 12

# Only these are split off, since `jane.doe` has the form of a file name too.
BLOB_ENDINGS = (
    "7z aac avi avif avro bin bmp br css csv dat db doc docx epub flac gif gz heic htm html ico jpeg jpg js jsonl log "
    "m3u8 m4a m4s map md mkv mov mp3 mp4 ndjson ogg opus parquet pdf png ppt pptx sql sqlite srt svg tar tgz tif tiff "
    "ts tsv ttf txt vtt wasm wav webm webp woff woff2 xls xlsx xml yaml yml zip zst"
)
_ENDINGS = {"json", *BLOB_ENDINGS.split()}
_LED = re.compile(r"([A-Za-z]+)([-_=.])(?=.*\d)[^@]+", re.DOTALL)
_PACKED = re.compile(r"(.+)(\.(?:jsonl?|ndjson|csv|tsv)\.gz)", re.DOTALL | re.IGNORECASE)
_INNER_SEPARATOR = re.compile(r"(:+|@(?![\w-]+\.\w))")  # Not the @ of an e-mail address.


class Segment(NamedTuple):
    stem: str  # A name, `ANY`, or a word that leads `ANY`, as in `order-{}`.
    ending: str  # A separator, an extension with its dot, or nothing.

    @property
    def is_last(self) -> bool:
        return self.ending[:1] in ("", ".")


Shape = tuple[Segment, ...]


@dataclass
class Tally:
    objects: int = 0
    bytes: int = 0
    largest: int = 0
    # The keys with the highest checksums: a fair sample, and the same one in whatever order pages arrive.
    ranked: list[tuple[int, Listed]] = field(default_factory=list)

    @property
    def sample(self) -> list[Listed]:
        return [listed for _, listed in sorted(self.ranked, reverse=True)]

    @classmethod
    def sum(cls, tallies: list["Tally"], keep: int) -> "Tally":
        return cls(
            sum(tally.objects for tally in tallies),
            sum(tally.bytes for tally in tallies),
            max(tally.largest for tally in tallies),
            heapq.nlargest(keep, (entry for tally in tallies for entry in tally.ranked)),
        )


class ShapeCounter:
    def __init__(self, vocabulary: Vocabulary, keep: int) -> None:
        self.vocabulary, self.keep = vocabulary, keep
        self.tallies: dict[Shape, Tally] = defaultdict(Tally)
        self.objects = 0
        self._names: dict[tuple[Shape, str], set[str]] = defaultdict(set)
        self._folder = lru_cache(4096)(self._folder_shape)
        self._knows = lru_cache(4096)(vocabulary.knows)
        self._stem = lru_cache(4096)(self._stem_of)

    def take(self, page: Iterable[Listed]) -> None:
        for listed in page:
            tally = self.tallies[self._shape(listed.key)]
            self.objects += 1
            tally.objects += 1
            tally.bytes += listed.size
            tally.largest = max(tally.largest, listed.size)
            entry = (zlib.crc32(listed.key.encode(errors="replace")), listed)
            (heapq.heappush if len(tally.ranked) < self.keep else heapq.heappushpop)(tally.ranked, entry)

    def split(self, key: str) -> list[Segment]:
        """A key's own texts, one for each segment of its shape."""
        *folders, name = key.split("/")
        return [*(s for folder in folders for s in self._within(folder, "/")), *self._within(*_without_extension(name))]

    def _within(self, name: str, ending: str) -> list[Segment]:
        """`:` and `@` separate only beside a name of structure. Elsewhere they are part of an id, a time or a URL."""
        if ":" not in name and "@" not in name:
            return [Segment(name, ending)]
        first, *rest = _INNER_SEPARATOR.split(name)
        segments, text, is_named = [], first, self._stem(first) == first != ""
        for separator, piece in zip(rest[::2], rest[1::2], strict=True):
            was_named, is_named = is_named, not piece.isdecimal() and self._knows(piece)
            if was_named or (is_named and text):
                segments.append(Segment(text, separator))
                text = piece
            else:
                text += separator + piece
        return [*segments, Segment(text, ending)]

    def _shape(self, key: str) -> Shape:
        stem, ending = _without_extension(name := key[key.rfind("/") + 1 :])
        if key.count("/") < _MAX_DEPTH:
            shape = self._after(self._folder(key.removesuffix(name)), stem, ending)
            if len(shape) <= _MAX_DEPTH and (shape in self.tallies or len(self.tallies) < _MAX_SHAPES):
                return shape
        return (Segment(REST, ending.lower() if ending.islower() else ""),)

    def _folder_shape(self, path: str) -> Shape:
        if not path:
            return ()
        parent, slash, name = path[:-1].rpartition("/")
        return self._after(self._folder(parent + slash), name, "/")

    def _after(self, shape: Shape, name: str, ending: str) -> Shape:
        for segment in self._within(name, ending)[: _MAX_DEPTH + 1]:
            shape = self._below(shape, *segment)
        return shape

    def _below(self, parent: Shape, name: str, ending: str) -> Shape:
        if (stem := self._stem(name)) != ANY and len(self.tallies) < _MAX_SHAPES:
            names = self._names[parent, ending]
            if len(names) < MAX_NAMES:
                names.add(stem)
            elif stem not in names:
                stem = ANY
        return (*parent, Segment(stem, ending))

    def _stem_of(self, name: str) -> str:
        if not name or self.vocabulary.knows(name) or looks_plural(name):
            return name
        led = _LED.fullmatch(name)
        return led[1] + led[2] + ANY if led and self.vocabulary.knows(led[1]) else ANY


def _without_extension(name: str) -> tuple[str, str]:
    stem, dot, extension = name.rpartition(".")
    if extension.lower() == "gz" and (packed := _PACKED.fullmatch(name)):
        return packed[1], packed[2]
    return (stem, dot + extension) if stem and extension.lower() in _ENDINGS else (name, "")
