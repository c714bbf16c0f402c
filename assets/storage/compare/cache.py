"""Digests that spare a comparison from reading objects again. Deleting them costs only time.

An entry says: with these objects, these answers to the mapping's questions, and these rows and agreements, the outcomes
were these. Rows are read and digested on every run, so one that was tampered with misses the cache.
"""

import json
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from assets.storage.catalogue import Kind, Outcome
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Action
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import DRIFT, Finding
from assets.storage.state.state import State, TableState
from resources import javascript
from resources.digest import digest
from resources.settings import Settings

_OUTCOMES = {outcome.value: outcome for outcome in Outcome}

StoredRow = Callable[[Key], Record | None]


class UnitFindings(NamedTuple):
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
    """All else that a table's outcomes depend on."""
    rules = (
        known.phase,
        known.agreed_at,
        known.hold,
        known.info.sql,
        known.info.index_sql,
        known.info.triggers,
        sorted(known.settled),
        sorted(state.erasing),
    )
    return digest((_code_digest(), known.table.mapping_version, rules))


def _name(unit: TrackedUnit) -> str:
    return digest([(listed.key, listed.uploaded, listed.version, listed.metadata) for listed in unit.objects])


def _row_digest(row: Record | None, agreed: str | None) -> str:
    """Without the agreement's `objects`, which names just one of them where several make the same row."""
    parts = agreed.split(":") if agreed else []
    return digest((row, agreed and parts[:3] + parts[4:]))


class NoCache:
    """For a comparison of a few units, to which a shard's file would cost more than it saves."""

    def recall(self, unit: TrackedUnit, stored: StoredRow, agreed: Callable[[Key], str | None]) -> UnitFindings | None:
        return None

    def remember(self, unit: TrackedUnit, stored: StoredRow, result: UnitFindings) -> None:
        pass

    def save(self) -> None:
        pass


class ShardCache(NoCache):
    def __init__(self, known: TableState, shard: str, salt: str, *, is_trusted: bool) -> None:
        self._file = known.services.settings.home / "cache" / digest((known.id, shard))
        self._salt, self._is_moved = salt, known.table.kind is Kind.MOVED
        self._earlier: dict[str, str] = {}
        self._entries: dict[str, str] = {}
        self._digest = ""
        with suppress(OSError, ValueError):
            self._digest, _, lines = self._file.read_text("ascii").partition("\n")
            if is_trusted and self._digest == digest((self._salt, lines)):
                self._earlier = dict(line.split("\t") for line in lines.splitlines())

    def recall(self, unit: TrackedUnit, stored: StoredRow, agreed: Callable[[Key], str | None]) -> UnitFindings | None:
        """May raise `FetchRequired`."""
        if not self._earlier or (entry := self._earlier.get(name := _name(unit))) is None:
            return None
        questions, answers, is_incomplete, matched, rows = json.loads(entry)
        findings, source = [], unit.objects[0].key
        for key, row_digest, outcome, reason, conflict, source_digest, ahead in rows:
            key = key and tuple(key)
            if key and _row_digest(stored(key), agreed(key) if self._is_moved else "") != row_digest:
                return None
            findings.append(Finding(_OUTCOMES[outcome], unit.shard, source, key, reason, conflict, agreement=None))
            findings[-1].source_digest, findings[-1].ahead = source_digest, ahead and Action(ahead)
        if questions and digest([unit.lookups.answer(tuple(question)) for question in questions]) != answers:
            return None
        self._entries[name] = self._earlier.pop(name)
        return UnitFindings(findings, is_incomplete, matched)

    def remember(self, unit: TrackedUnit, stored: StoredRow, result: UnitFindings) -> None:
        """As it will be once drift is repaired and agreements are stored. Until then it does not match."""
        if not ((unit.bodies or unit.heads) and unit.is_cacheable):
            return
        rows: list[tuple[object, ...]] = []
        for found in result.findings:
            if found.outcome in (Outcome.EXTRA, Outcome.UNREADABLE):
                return
            row, agreement = found.key and stored(found.key), found.agreement
            outcome: Outcome
            outcome, reason, conflict = found.outcome, found.reason, found.conflict
            if outcome in DRIFT and found.change:
                row, agreement = found.change.after, found.change.agreement
                outcome, reason = found.outcome_once_repaired, found.reason_once_repaired
            agreed = agreement.encode() if agreement and self._is_moved else ""
            source_digest = "" if outcome is Outcome.SAME else found.source_digest
            ahead = Action.UPDATE if found.is_ahead_once_repaired and found.outcome in DRIFT else found.ahead
            seen = found.key and _row_digest(row, agreed)
            rows.append((found.key, seen, outcome, reason, conflict, source_digest, ahead))
        answers = digest(list(unit.asked.values())) if unit.asked else ""
        self._entries[_name(unit)] = json.dumps([list(unit.asked), answers, *result[1:], rows])

    def save(self) -> None:
        lines = "".join(f"{name}\t{entry}\n" for name, entry in sorted(self._entries.items()))
        checksum = digest((self._salt, lines))
        if checksum == self._digest or not (lines or self._digest):
            return
        with suppress(OSError):  # A full disk must not fail a run for the sake of a cache.
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._file.parent) as scratch:
                (fresh := Path(scratch, "entries")).write_text(f"{checksum}\n{lines}", "ascii")
                fresh.replace(self._file)
