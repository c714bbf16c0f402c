"""One shard of one table, while its findings come in."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from assets.storage.catalogue import Invalid, Outcome, Phase, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.cache import ShardCache
from assets.storage.engine.facts import Facts
from assets.storage.engine.findings import Finding
from assets.storage.engine.inquiry import Inquiry
from assets.storage.engine.judge import EXPIRING, judge, judge_sourceless
from resources.clock import SECOND
from resources.errors import BucketError

_MAY_BE_PENDING = (Outcome.MISSING, Outcome.DIFFERENT, Outcome.CONFLICT)


class Shard:
    def __init__(
        self, facts: Facts, table: Table, name: str, stored: dict[Key, Record], now: int, *, cached: bool
    ) -> None:
        services, self._state = facts.services, facts.state
        self.table, self.name, self.stored = table, name, stored
        self._now = now
        self._cache = ShardCache(services, self._state, table, name, is_trusted=cached)
        self.size = len(stored) + len(facts.listing.members[table.name, name])
        self._made: dict[Key, Finding] = {}
        self._rowless: list[Finding] = []
        self._spared: dict[tuple[str, ...], set[tuple[Any, ...]]] = defaultdict(set)  # Values by their columns.
        is_dual = self._state.phase(table.name) is Phase.DUAL_WRITE
        self._recent = self._now - services.settings.storage.pending_seconds * SECOND if is_dual else None

    def examine(self, unit: Inquiry) -> None:
        expiry = self.table.expiry
        if expiry and expiry.is_near(self._known(unit.objects[0].key).get(expiry.column), self._now):
            self._rowless.append(Finding(Outcome.EXPECTED, self.name, unit.objects[0].key, reason=EXPIRING))
            return self._spare(unit)
        recalled = None if unit.is_judged else self._cache.recall(unit, self.stored)
        findings, is_unmapped = recalled or self._judge(unit)
        if is_unmapped:
            self._spare(unit)
        for finding in findings:
            if finding.conflict in self._state.kept:
                finding.outcome, finding.reason = Outcome.EXPECTED, "a conflict that was settled for D1"
            elif self._recent is not None and finding.outcome in _MAY_BE_PENDING and self._is_recent(unit):
                finding.outcome, finding.reason = Outcome.PENDING, "the app's second write may be on its way"
            self._add(finding)
        return None

    def finish(self) -> Iterator[Finding]:
        self._cache.save()
        yield from self._made.values()
        yield from self._rowless
        for key, record in self.stored.items():
            if key not in self._made and not self._is_spared(record):
                is_ours = self._state.is_ours(self.table, record)
                yield judge_sourceless(self.table, self.name, record, is_ours=is_ours, now=self._now)

    def _judge(self, unit: Inquiry) -> tuple[list[Finding], bool]:
        unit.asked, unit.is_judged = {}, True
        outcome, reason = Outcome.INVALID, None
        try:
            findings = judge(unit, self.stored, self._now)
        except Invalid as problem:
            reason = str(problem)
        except BucketError as error:
            outcome, reason = Outcome.UNREADABLE, str(error)
        except Exception as error:  # One bad object never stops the others. The error's text could hold its values.
            reason = f"the mapping raised {type(error).__name__}"
        if reason is not None:
            findings = [Finding(outcome, self.name, unit.objects[0].key, reason=reason)]
        self._cache.remember(unit, self.stored, findings, reason is not None)
        return findings, reason is not None

    def _is_recent(self, unit: Inquiry) -> bool:
        return unit.is_shifting or unit.last_upload() > (self._recent or 0)

    def _add(self, finding: Finding) -> None:
        if finding.key is None:
            self._rowless.append(finding)
        elif (rival := self._made.setdefault(finding.key, finding)) is not finding:
            loser, self._made[finding.key] = sorted([rival, finding], key=self._claim)
            self._rowless.append(Finding(Outcome.INVALID, self.name, loser.source, reason="its row is made twice"))

    def _claim(self, finding: Finding) -> tuple[bool, str]:
        """Of two objects that make one row, the one named after it wins, whichever was read first."""
        named = dict(zip(self.table.key, finding.key or (), strict=True))
        known = self._known(str(finding.source))
        return all(known[name] == named[name] for name in known.keys() & named), str(finding.source)

    def _known(self, source: str) -> dict[str, Any]:
        with suppress(Invalid):
            return self.table.known(self.table.parts_of(source))
        return {}

    def _spare(self, unit: Inquiry) -> None:
        """An error is not an absence: leave alone every row that this unit might have made."""
        known = self._known(unit.objects[0].key)
        self._spared[tuple(known)].add(tuple(known.values()))

    def _is_spared(self, record: Record) -> bool:
        row = self.table.named(record)
        return any(tuple(row[name] for name in names) in values for names, values in self._spared.items())
