"""A JSON file of pairs, as `wrangler kv bulk put` takes, in place of a namespace."""

import base64
import codecs
import json
import tempfile
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, PositiveInt, TypeAdapter, ValidationError

from resources.clock import SECOND, Clock, wall_clock
from resources.errors import StoreError, UsageError
from resources.settings import setting_name
from resources.stores.base import Fetched, Listed, OnPage, OnRead
from resources.stores.metadata import NO_METADATA, Metadata
from resources.stores.pairs import PairStore, fetched, metadata_of, pair_of


class _Pair(BaseModel):
    key: str
    value: str
    base64: bool | None = None
    metadata: Any = None
    expiration: FiniteFloat | None = None
    expiration_ttl: PositiveInt | None = None


class KvFile(PairStore):
    """It is read whole, and again when it has changed."""

    def __init__(self, name: str, path: Path, clock: Clock = wall_clock) -> None:
        self.name, self.path, self.identity, self._clock = name, path, str(path), clock
        self._lock = threading.Lock()
        self._stamp: tuple[int, ...] = ()
        self._pairs: dict[str, Fetched] = {}

    def scan(self, prefixes: Iterable[str], on_page: OnPage) -> None:
        pairs, starts = self._current(), tuple(prefixes)
        on_page(
            [
                Listed(key, len(found.body), 0, found.version, found.metadata)
                for key, found in pairs.items()
                if key.startswith(starts)
            ]
        )

    def read_many(self, keys: Collection[str], on_read: OnRead) -> None:
        pairs = self._current()
        for key in keys:
            on_read(key, pairs.get(key))

    def put(self, key: str, body: bytes, metadata: Metadata = NO_METADATA) -> str:
        self._save(self._current() | {key: (stored := fetched(body, metadata))})
        return stored.etag

    def delete(self, keys: Sequence[str]) -> None:
        pairs, gone = self._current(), set(keys)
        if not gone.isdisjoint(pairs):
            self._save({key: found for key, found in pairs.items() if key not in gone})

    def close(self) -> None:
        pass

    def _current(self) -> dict[str, Fetched]:
        try:
            with self._lock:
                status = self.path.stat()
                if (stamp := (status.st_ino, status.st_ctime_ns, status.st_size)) != self._stamp:
                    self._pairs, self._stamp = self._parse(self.path.read_bytes(), int(status.st_mtime)), stamp
                return self._pairs
        except OSError as error:
            raise self._mistake(f"cannot be read: {error.strerror}") from None

    def _parse(self, content: bytes, written_at: int) -> dict[str, Fetched]:
        try:
            pairs = TypeAdapter(list[_Pair]).validate_json(content.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            problem = error.errors()[0]
            place = [f"pair {part + 1}" if isinstance(part, int) else f"`{part}`" for part in problem["loc"]]
            cause = ": ".join([*place, problem["msg"]])
            raise self._mistake(f"is not what `wrangler kv bulk put` takes ({cause})") from None
        found = {}
        for number, pair in enumerate(pairs, start=1):
            try:
                value = base64.b64decode(pair.value, validate=True) if pair.base64 else pair.value.encode()
            except ValueError:
                raise self._mistake(f"has a value that is not base64, in pair {number}") from None
            metadata = metadata_of(vars(pair))
            if lifetime := pair.expiration_ttl:
                metadata = replace(metadata, expiration=self._end_of(lifetime, written_at))
            found[pair.key] = fetched(value, metadata)
        return found

    def _end_of(self, lifetime: int, written_at: int) -> int:
        """Loading the file would make a live key. Whole lifetimes since it was written keep the time steady."""
        return written_at + lifetime * (max(self._clock() // SECOND - written_at, 0) // lifetime + 1)

    def _save(self, pairs: dict[str, Fetched]) -> None:
        written = [pair_of(key, found.body, found.metadata or NO_METADATA) for key, found in pairs.items()]
        try:
            with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
                (fresh := Path(scratch, "pairs")).write_text(json.dumps(written, indent=1), "ascii")
                fresh.chmod(self.path.stat().st_mode)
                fresh.replace(self.path)
        except OSError as error:
            raise StoreError(f"The file {self.path} could not be written: {error.strerror}.") from None
        self._stamp = ()

    def _mistake(self, what: str) -> UsageError:
        return UsageError(f"The file {self.path} {what}. Check {setting_name(f'kv.{self.name}')}.")
