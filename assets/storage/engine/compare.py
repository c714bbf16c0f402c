"""Compares tables with their objects, reading only what the cache cannot vouch for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from assets.storage.catalogue import Catalogue, Invalid, Outcome, Phase, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.cache import ShardCache
from assets.storage.engine.facts import Facts, Need, Question
from assets.storage.engine.findings import Comparison, Finding
from assets.storage.engine.inquiry import Inquiry
from assets.storage.engine.judge import EXPIRING, judge, judge_sourceless
from assets.storage.engine.listing import Listing, Scope
from assets.storage.engine.progress import Ticker
from assets.storage.engine.stored import read_stored
from assets.storage.records.state import State
from resources.bucket.base import Fetched, Listed
from resources.clock import SECOND
from resources.errors import BucketError
from resources.services import Services

_MAY_BE_PENDING = (Outcome.MISSING, Outcome.DIFFERENT, Outcome.CONFLICT)


class Look:
    """One look at both sides. Rows are read before their sources, so a row is never newer than what it is judged by."""

    def __init__(
        self,
        services: Services,
        catalogue: Catalogue,
        state: State,
        scope: Scope,
        counted: Mapping[str, Collection[str]] = {},
    ) -> None:
        self._services, self._scope = services, scope
        self.started_at = services.now()
        self._stored = read_stored(services, scope)
        self.listing = Listing(services, catalogue, scope, counted)
        self.facts = Facts(services, catalogue, state, self.listing)
        self.objects_read = 0
        self._waiting: dict[Question, list[tuple[_Shard, Inquiry]]] = defaultdict(list)
        self._ticker = Ticker(services.progress, "Read {:,} objects")

    def compare(self, tables: Collection[Table], *, cached: bool) -> list[Comparison]:
        """Each table can be compared once."""
        self.facts.forget_rows()
        shards: dict[Table, list[_Shard]] = defaultdict(list)
        for table in tables:
            for name in self._scope[table]:
                shard = _Shard(self, table, name, self._stored.pop((table.name, name)), cached=cached)
                shards[table].append(shard)
                for objects in _units(table, self.listing.members.pop((table.name, name), [])):
                    self._advance(shard, Inquiry(self.facts, table, name, objects))
        while self._waiting:
            self._fetch_what_is_needed()
        return [
            Comparison(
                table,
                self.started_at,
                {shard.name: self.listing.digest(table, shard.name) for shard in shards[table]},
                Counter({shard.name: len(shard.stored) for shard in shards[table]}),
                [finding for shard in shards.pop(table) for finding in shard.finish()],
            )
            for table in tables
        ]

    def _advance(self, shard: "_Shard", unit: Inquiry) -> None:
        try:
            shard.examine(unit)
        except Need as need:
            self._waiting[need.question].append((shard, unit))

    def _fetch_what_is_needed(self) -> None:
        if questions := [question for question in self._waiting if question[0] != "body"]:
            self.facts.learn(questions)
            for shard, unit in [waiter for question in questions for waiter in self._waiting.pop(question)]:
                self._advance(shard, unit)
            return
        waiting, self._waiting = self._waiting, defaultdict(list)

        def on_read(key: str, outcome: Fetched | BucketError | None) -> None:
            self.objects_read += 1
            self._ticker.show(self.objects_read)
            for shard, unit in waiting.pop(("body", key)):
                unit.receive(key, outcome)
                if unit.objects:
                    self._advance(shard, unit)

        self._services.bucket.read_many([key for _, key in waiting], on_read)


class _Shard:
    """One table's shard, while its findings come in."""

    def __init__(self, look: Look, table: Table, name: str, stored: dict[Key, Record], *, cached: bool) -> None:
        services, self._state = look.facts.services, look.facts.state
        self.table, self.name, self.stored = table, name, stored
        self._now = look.started_at
        self._cache = ShardCache(services, self._state, table, name, is_trusted=cached)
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
        recalled = None if unit.bodies else self._cache.recall(unit, self.stored)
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
        unit.asked = {}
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


def _units(table: Table, members: list[Listed]) -> list[list[Listed]]:
    units: dict[tuple[str, ...], list[Listed]] = defaultdict(list)
    for listed in sorted(set(members)):
        units[tuple(table.parts_of(listed.key).values())].append(listed)
    return list(units.values())
