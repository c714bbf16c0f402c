"""A user's articles and recordings. R2 rules both for good, so the object is written first and must succeed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assets.storage.access.router import NamedRow, Router, require_scope, source_key, upsert, where_equal
from assets.storage.catalogue import Invalid, ObjectReader, Phase
from assets.storage.voicedrop.articles import ARTICLES, DOCUMENTS, FLAGS, RECORDINGS, document_columns
from resources import javascript
from resources.errors import StoreError, UsageError
from resources.settings import BUCKET
from resources.stores.base import Fetched, Listed


@dataclass(frozen=True)
class Articles:
    _router: Router

    def save(self, scope: str, stem: str, document: Mapping[str, Any]) -> None:
        """One PUT and one upsert, which keeps the row's flags."""
        self._index(scope, stem, self._router.put(_key(scope, stem, "json"), dict(document)))

    def get(self, scope: str, stem: str) -> Any:
        """The document, or None. A row that is missing or out of date is put right on the way."""
        if (fetched := self._router.bucket.get(_key(scope, stem, "json"))) is None:
            return None
        try:
            self._index(scope, stem, fetched)
            return javascript.parse(fetched.body)
        except (Invalid, ValueError):
            return None

    def list(self, scope: str) -> list[NamedRow]:
        """The user's rows, newest first, with `entry` parsed. A row with only flags has None there."""

        def find(reader: ObjectReader) -> list[Listed]:
            listing = self._router.bucket.listing(f"{scope}articles/")
            documents = reader.fetch([listed.key for listed in listing if DOCUMENTS.pattern.fullmatch(listed.key)])
            return documents + [listed for listed in listing if (BUCKET, listed.key) not in reader.bodies]

        rows = self._router.read(ARTICLES, where_equal(ARTICLES, user_sub=require_scope(scope)), find)
        rows.sort(key=lambda row: (-row["created_ms"], row["stem"]))
        return [row | {"entry": row["entry"] and javascript.parse(row["entry"])} for row in rows]

    def delete(self, scope: str, stem: str) -> None:
        """Removes the document. With its audio kept, that asks for the recording to be mined again."""
        self._unset(scope, stem, _key(scope, stem, "json"), entry=None, fp=None, created_ms=0)

    def set_flag(self, scope: str, stem: str, flag: str, content: Any = b"{}") -> None:
        """Writes the sidecar `empty`, `blocked` or `tags`, and only its column."""
        self._router.put(_flag_key(scope, stem, flag), content)
        self._router.run_on_d1(ARTICLES, upsert(ARTICLES, {"user_sub": scope, "stem": stem, f"flag_{flag}": 1}))

    def clear_flag(self, scope: str, stem: str, flag: str) -> None:
        self._unset(scope, stem, _flag_key(scope, stem, flag), **{f"flag_{flag}": 0})

    def _index(self, scope: str, stem: str, document: Fetched) -> None:
        columns = document_columns(stem, document.body, document.etag)
        is_stale = sa.or_(*(ARTICLES.sql.c[name].is_distinct_from(value) for name, value in columns.items()))
        self._router.run_on_d1(ARTICLES, upsert(ARTICLES, {"user_sub": scope, "stem": stem, **columns}, is_stale))

    def _unset(self, scope: str, stem: str, key: str, **columns: Any) -> None:
        self._router.bucket.delete([key])
        row = where_equal(ARTICLES, user_sub=scope, stem=stem)
        is_bare = where_equal(ARTICLES, fp=None, **{f"flag_{flag}": 0 for flag in FLAGS})
        table = ARTICLES.sql
        self._router.run_on_d1(
            ARTICLES, sa.update(table).where(row).values(columns), sa.delete(table).where(row, is_bare)
        )


@dataclass(frozen=True)
class Recordings:
    _router: Router

    def save(self, scope: str, leaf: str, audio: bytes) -> None:
        """`leaf` is `VoiceDrop-….m4a`. The row takes its time from a listing, since nothing else has milliseconds."""
        router, key = self._router, source_key(RECORDINGS, scope + leaf, user_sub=scope, leaf=leaf)
        router.put(key, audio)
        if router.phase(RECORDINGS) is not Phase.R2_ONLY:
            with suppress(StoreError):  # The upload has succeeded, and the next reconcile adds its row.
                for row in router.reader().rows(RECORDINGS, router.bucket.stat([key]).values()):
                    router.run_on_d1(RECORDINGS, upsert(RECORDINGS, row))

    def list(self, scope: str) -> list[NamedRow]:
        """The user's rows, the latest upload first."""
        mine = where_equal(RECORDINGS, user_sub=require_scope(scope))
        rows = self._router.read(RECORDINGS, mine, lambda _: self._router.bucket.listing(f"{scope}VoiceDrop-"))
        return sorted(rows, key=lambda row: (row["uploaded"], row["leaf"]), reverse=True)

    def delete(self, scope: str, leaf: str) -> None:
        self._router.bucket.delete([source_key(RECORDINGS, scope + leaf, user_sub=scope, leaf=leaf)])
        self._router.run_on_d1(
            RECORDINGS, sa.delete(RECORDINGS.sql).where(where_equal(RECORDINGS, user_sub=scope, leaf=leaf))
        )


def _key(scope: str, stem: str, extension: str) -> str:
    return source_key(ARTICLES, f"{scope}articles/{stem}.{extension}", user_sub=scope, stem=stem)


def _flag_key(scope: str, stem: str, flag: str) -> str:
    if flag not in FLAGS:
        raise UsageError(f"There is no flag {flag!r}. Flags: {', '.join(FLAGS)}.")
    return _key(scope, stem, flag)
