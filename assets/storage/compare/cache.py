"""Digests that spare a comparison from reading objects again. Deleting them costs only time.

An entry says: with these objects, these answers to the mapping's questions, and these rows and agreements, the outcomes
were these. Rows are read and digested on every run, so one that was tampered with misses the cache.
"""

import marshal
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache, cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from msgspec import Struct

from assets.storage.agreement import NO_AGREEMENT, Agreement
from assets.storage.catalogue import Kind, Outcome, Phase
from assets.storage.catalogue.schema import Key, Record, row_digest
from assets.storage.changes import Action
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import DRIFT, Finding, ShardFindings
from assets.storage.packing import Pages, packed, unpacked
from assets.storage.state.agreements import AgreementRows
from assets.storage.state.state import State, TableState
from assets.storage.state.verdicts import Coverage
from resources import javascript
from resources.digest import digest, short_digest
from resources.settings import Settings

_OUTCOMES = {outcome.value: outcome for outcome in Outcome}

StoredRow = Callable[[Key], Record | None]


class UnitFindings(Struct):
    findings: list[Finding]
    is_incomplete: bool  # It may call for rows that it could not give.
    matched: int  # One bit for each column for which it had a value.


def clear_cache(settings: Settings) -> None:
    shutil.rmtree(settings.home / "cache", ignore_errors=True)


@cache
def _code_digest() -> str:
    """After an upgrade, the same object may make another row."""
    files = [*sorted(Path(__file__).parents[1].rglob("*.py")), Path(javascript.__file__)]
    return digest([zlib.crc32(file.read_bytes()) for file in files])


def cache_salt(state: State, known: TableState) -> str:
    """All else that it depends on whether a row is the same as its source, and what then agrees."""
    rules = (
        known.phase is Phase.CUT_OVER,
        known.info.sql,
        known.info.index_sql,
        known.info.triggers,
        sorted(state.erasing),
    )
    return digest((_code_digest(), known.table.mapping_version, rules))


def _versions(unit: TrackedUnit) -> list[tuple[str, int, str, str]]:
    return [(o.key, o.uploaded, o.version, digest(o.metadata) if o.metadata else "") for o in unit.objects]


def _is_alike(agreed: str | None, remembered: str) -> bool:
    """Apart from `objects`, which names just one of them where several make the same row."""
    if agreed == remembered or agreed is None:
        return agreed is not None
    return Agreement.decode(agreed).replace(objects="") == Agreement.decode(remembered).replace(objects="")


class NoCache:
    """For a comparison of a few units, to which a shard's file would cost more than it saves."""

    def recall(self, unit: TrackedUnit, stored: StoredRow, agreed: Callable[[Key], str | None]) -> UnitFindings | None:
        return None

    def remember(self, unit: TrackedUnit, stored: StoredRow, result: UnitFindings) -> None:
        pass


class ShardCache(NoCache):
    """Has an entry for each unit, and a summary that answers for the whole shard if nothing in it has changed."""

    def __init__(self, known: TableState, shard: str, salt: str, *, is_trusted: bool) -> None:
        self._file = known.services.settings.home / "cache" / digest((known.id, shard))
        self._table, self._shard, self._salt, self.is_trusted = known.table, shard, salt, is_trusted
        self._known, self._is_moved = known, known.table.kind is Kind.MOVED
        self._entries: dict[str, bytes] = {}
        self._has_news = False
        self.is_self_contained = True  # Every outcome follows from the listing, the rows and the agreements alone.

    @property
    def is_empty(self) -> bool:
        """As before a first comparison, and after a change of mapping or code."""
        with suppress(OSError), self._file.open("rb") as file:
            return not (self.is_trusted and file.read(len(self._salt)) == self._salt.encode())
        return not self._file.with_suffix(".summary").exists()

    @cached_property
    def _policy(self) -> str:
        """What any outcome but `same` also depends on. So a new phase or settlement reads only objects that differ."""
        known = self._known
        return short_digest((known.phase, known.agreed_at, known.hold, sorted(known.settled)), 8)

    @cached_property
    def entries(self) -> dict[str, bytes]:
        """As last saved. Each goes once it has been recalled."""
        return self._load(self._file) or {}

    def recall(self, unit: TrackedUnit, stored: StoredRow, agreed: Callable[[Key], str | None]) -> UnitFindings | None:
        """May raise `FetchRequired`."""
        source = unit.objects[0].key
        if source not in self.entries:
            return None
        versions, policy, questions, answers, is_incomplete, matched, rows = marshal.loads(self.entries[source])
        if versions != _versions(unit) or policy not in (None, self._policy):
            return None
        findings = []
        for key, row, agreement, outcome, reason, conflict, source_digest, ahead in rows:
            if key and (row_digest(stored(key)) != row or (self._is_moved and not _is_alike(agreed(key), agreement))):
                return None
            findings.append(Finding(_OUTCOMES[outcome], unit.shard, source, key, reason, conflict, agreement=None))
            findings[-1].source_digest, findings[-1].ahead = source_digest, ahead and Action(ahead)
        if questions and digest([unit.lookups.answer(question) for question in questions]) != answers:
            return None
        self._entries[source] = self.entries.pop(source)
        self.is_self_contained &= not questions
        return UnitFindings(findings, is_incomplete, matched)

    def remember(self, unit: TrackedUnit, stored: StoredRow, result: UnitFindings) -> None:
        """As it will be once drift is repaired and agreements are stored. Until then it does not match."""
        self.is_self_contained &= unit.is_cacheable and not unit.asked
        if not ((unit.bodies or unit.heads) and unit.is_cacheable):
            return
        rows: list[tuple[object, ...]] = []
        is_same = True
        for found in result.findings:
            outcome, key, ahead = found.outcome, found.key, found.ahead
            if outcome is Outcome.EXTRA or outcome is Outcome.UNREADABLE:
                return
            if outcome in DRIFT and found.change:
                row, agreement = found.change.after, found.change.agreement
                outcome, reason = found.outcome_once_repaired, found.reason_once_repaired
                ahead = Action.UPDATE if found.is_ahead_once_repaired else None
            else:
                row, agreement, reason = key and stored(key), found.agreement or NO_AGREEMENT, found.reason
            is_same &= outcome is Outcome.SAME
            seen = key and row_digest(row), agreement.encode() if self._is_moved else ""
            source_digest = "" if outcome is Outcome.SAME else found.source_digest
            rows.append((key, *seen, str(outcome), reason, found.conflict, source_digest, ahead and str(ahead)))
        answers = digest(list(unit.asked.values())) if unit.asked else ""
        policy = None if is_same else self._policy
        entry = _versions(unit), policy, list(unit.asked), answers, result.is_incomplete, result.matched, rows
        try:
            self._entries[unit.objects[0].key] = packed(entry)
        except ValueError:  # A mapping has asked or said something that is no plain value.
            return
        self._has_news = True

    def recall_whole(self, listing: str, stored: Pages, agreements: Pages) -> ShardFindings | None:
        summary = self._load(self._file.with_suffix(".summary"))
        if not summary or summary[0] != listing:
            return None
        if summary[1] != self._contents(rows := list(unpacked(stored)), unpacked(agreements)):
            return None
        _, _, coverage, notes = summary
        others = [Finding(Outcome.EXPECTED, self._shard, source, reason=reason) for source, reason in notes]
        return ShardFindings(listing, len(rows), Coverage(**coverage), len(rows), others)

    def save(self, result: ShardFindings, settled: tuple[list[Record], AgreementRows] | None) -> None:
        """`settled`: the rows and the agreements as they will be, if every row will then be the same as its source."""
        summary = None
        if settled and self.is_self_contained:
            notes = [(found.source, found.reason) for found in result.others if not found.key]
            with suppress(ValueError):  # A row has a value that only the database can work out.
                summary = result.listing, self._contents(*settled), asdict(result.coverage), notes
        self._store(self._file.with_suffix(".summary"), summary)
        if self._has_news or self.entries or not self.is_trusted:
            self._store(self._file, self._entries)

    def _contents(self, rows: list[Record], agreements: Iterable[tuple[str, ...]]) -> str:
        with suppress(TypeError):  # Keys of mixed types have no order, and their shard is then compared by its units.
            rows = sorted(rows, key=self._table.key_of)
        return blake2b(packed((rows, sorted(agreements)))).hexdigest()

    def _load(self, file: Path) -> Any:
        with suppress(OSError, ValueError, EOFError):
            checksum, _, content = file.read_bytes().partition(b"\n") if self.is_trusted else (b"", b"", b"")
            return marshal.loads(content) if checksum == self._checksum(content) else None

    def _store(self, file: Path, value: Any) -> None:
        with suppress(OSError, ValueError):  # A full disk must not fail a run for the sake of a cache.
            if not value:
                return file.unlink(missing_ok=True)
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                content = packed(value)
                (fresh := Path(scratch, "entries")).write_bytes(self._checksum(content) + b"\n" + content)
                fresh.replace(file)

    def _checksum(self, content: bytes) -> bytes:
        return f"{self._salt} {sys.implementation.cache_tag} {zlib.crc32(content)} {len(content)}".encode()
