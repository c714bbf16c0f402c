"""Digests that spare a comparison from reading objects again. Deleting them costs only time.

An entry says: with these objects, these answers to the mapping's questions, and rows with these digests, the outcomes
were these. Rows are read and digested on every run, so one that was tampered with misses the cache.
"""

import json
import shutil
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from assets.storage.catalogue import Outcome, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.findings import DRIFT, Finding
from assets.storage.engine.inquiry import Inquiry
from assets.storage.records.pair import pair_of
from assets.storage.records.state import State
from resources import javascript
from resources.digest import digest
from resources.services import Services
from resources.settings import Settings

_OUTCOMES = {outcome.value: outcome for outcome in Outcome}


def clear_cache(settings: Settings) -> None:
    shutil.rmtree(settings.home / "cache", ignore_errors=True)


@cache
def _code_digest() -> str:
    """After an upgrade, the same object may make another row."""
    files = [*sorted(Path(__file__).parents[1].rglob("*.py")), Path(javascript.__file__)]
    return digest([zlib.crc32(file.read_bytes()) for file in files])


def _name(unit: Inquiry) -> str:
    return digest([(listed.key, listed.uploaded, listed.version) for listed in unit.objects])


class ShardCache:
    def __init__(self, services: Services, state: State, table: Table, shard: str, *, is_trusted: bool) -> None:
        name = digest((pair_of(services, table), table.name, shard))
        self._file = services.settings.home / "cache" / name
        stay = state.stays[table.name]
        self._salt = digest((_code_digest(), table.mapping_version, stay.phase, stay.frozen_at, sorted(state.erasing)))
        self._earlier: dict[str, str] = {}
        self._entries: dict[str, str] = {}
        self._digest = ""
        with suppress(OSError, ValueError):
            self._digest, _, lines = self._file.read_text("ascii").partition("\n")
            if is_trusted and self._digest == digest((self._salt, lines)):
                self._earlier = dict(line.split("\t") for line in lines.splitlines())

    def recall(self, unit: Inquiry, stored: Mapping[Key, Record]) -> tuple[list[Finding], bool] | None:
        """The unit's findings, and whether it could not be mapped. May raise `Need`."""
        if not self._earlier or (entry := self._earlier.get(name := _name(unit))) is None:
            return None
        questions, answers, is_unmapped, rows = json.loads(entry)
        findings, source = [], unit.objects[0].key
        for key, row_digest, outcome, reason, conflict in rows:
            key = key and tuple(key)
            if key and digest(stored.get(key)) != row_digest:
                return None
            findings.append(Finding(_OUTCOMES[outcome], unit.shard, source, key, reason, conflict=conflict))
        if questions and digest([unit.facts.answer(tuple(question)) for question in questions]) != answers:
            return None
        self._entries[name] = self._earlier.pop(name)
        return findings, is_unmapped

    def remember(self, unit: Inquiry, stored: Mapping[Key, Record], findings: list[Finding], is_unmapped: bool) -> None:
        """Drift is remembered as it will be once repaired. Until then its row does not match, so it is not recalled."""
        if not (unit.bodies and unit.is_cacheable):
            return
        rows: list[tuple[object, ...]] = []
        for found in findings:
            if found.outcome in (Outcome.EXTRA, Outcome.UNREADABLE):
                return
            if found.outcome in DRIFT:
                rows.append((found.key, digest(found.after), found.outcome_once_repaired, found.remark, None))
            else:
                row_digest = found.key and digest(stored.get(found.key))
                rows.append((found.key, row_digest, found.outcome, found.reason, found.conflict))
        answers = digest(list(unit.asked.values())) if unit.asked else ""
        self._entries[_name(unit)] = json.dumps([list(unit.asked), answers, is_unmapped, rows])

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
