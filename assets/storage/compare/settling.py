"""The rules for a store whose reads lag, or whose keys expire.

A read may show any state of the last settling time. So a difference is believed only if a look that begins that long
after the first has ended finds the same source beside the same row. Until then it is `pending`.
"""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from functools import cached_property
from typing import Any

from assets.storage.agreement import Place
from assets.storage.catalogue import Invalid, Outcome, Phase
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.conflicts import change_id
from assets.storage.compare.expiry import EXPIRED
from assets.storage.findings import Comparison, Finding, ShardFindings
from assets.storage.state.sightings import NO_SIGHTING, Sighting
from assets.storage.state.state import TableState
from resources.clock import SECOND
from resources.stores.base import Listed


def needs_sightings(known: TableState) -> bool:
    return known.phase is not Phase.NONE and bool(known.traits.settling_ms or known.traits.has_expiry)


class ShardSettling:
    def __init__(
        self, known: TableState, earlier: Mapping[str, Sighting], expired: Iterable[Listed], started_at: int
    ) -> None:
        """`expired`: keys that the store still lists, though their time has passed."""
        self._known, self._earlier, self._started_at = known, earlier, started_at
        self._expiries: dict[Key, int | None] = {}  # Of the rows that some key calls for, by their key's identity.
        self._expired: dict[frozenset[tuple[str, Any]], int] = {}  # By the column values that follow from the key.
        for listed in expired:
            with suppress(Invalid):
                if given := known.table.known(known.table.parts_of(listed.key)):
                    self._expired[frozenset(given.items())] = listed.expires_at or 0

    def note(self, objects: Iterable[Listed], findings: Iterable[Finding]) -> None:
        """A row lasts as long as the last of its keys."""
        expiry = _latest(listed.expires_at for listed in objects)
        for key in (self._known.fit.identity(finding.key) for finding in findings if finding.key):
            self._expiries[key] = _latest([expiry, self._expiries.get(key, expiry)])

    def review(self, result: ShardFindings, stored: Mapping[Key, Record]) -> None:
        """Holds back what is not yet believed, and gives `result` the sightings that have changed."""
        now, key_digest = self._known.services.now(), self._known.fit.key_digest
        current = {key_digest(key): Sighting(expires_at=at) for key, at in self._expiries.items() if at}
        for key in stored.keys() - self._expiries.keys():
            name = key_digest(key)
            current[name] = Sighting(expires_at=self._listed_expiry(stored[key]) or self._sighting(name).expires_at)
        for finding in result.others:
            if not (finding.key and (finding.change or finding.outcome is Outcome.CONFLICT)):
                continue
            expiry = current.get(name := key_digest(finding.key), NO_SIGHTING).expires_at
            if finding.change and finding.outcome is Outcome.EXTRA and expiry and expiry <= self._started_at:
                finding.change.is_expiry = True
            if wait := self._wait(finding, expiry):
                difference, earlier = change_id(self._known.table, finding), self._sighting(name)
                seen_at = earlier.seen_at if earlier.difference == difference and earlier.seen_at else now
                current[name] = Sighting(difference, seen_at, expiry)
                if self._started_at < seen_at + wait:
                    _hold(finding, wait)
            if finding.change and finding.change.is_expiry:  # The app has done nothing wrong.
                finding.outcome, finding.reason = Outcome.EXPECTED, EXPIRED
        result.sightings = current, self._earlier

    def _wait(self, finding: Finding, expiry: int | None) -> int:
        """How long after the first look the second must begin. Zero if one look will do."""
        known, settling = self._known, self._known.traits.settling_ms
        if known.phase is not Phase.DUAL_WRITE:
            # The store alone rules the row, so the next run mends what a stale value does. Only a deletion waits.
            is_long_expired = expiry and expiry + settling <= self._started_at
            return settling if finding.outcome is Outcome.EXTRA and not is_long_expired else 0
        second_write = known.services.settings.storage.pending_seconds * SECOND
        is_new = finding.outcome is Outcome.MISSING and not finding.was_seen
        if is_new and (not second_write or self._is_first_backfill):
            return 0
        return settling and max(settling, second_write)

    @cached_property
    def _is_first_backfill(self) -> bool:
        """An app that reads D1 first needs those rows now."""
        parity = self._known.parity
        return not self._known.is_filled and bool(parity.uncompared or parity.count([Outcome.MISSING]))

    def _sighting(self, name: str) -> Sighting:
        return self._earlier.get(name, NO_SIGHTING)

    def _listed_expiry(self, row: Record) -> int | None:
        if not self._expired:
            return None
        named, columns = self._known.table.named(row), (name for name, _ in next(iter(self._expired)))
        return self._expired.get(frozenset((name, named[name]) for name in columns))


def changed_sightings(comparison: Comparison, written: Set[Place]) -> dict[Place, Sighting]:
    """A difference that has been repaired is forgotten: if it comes again, it needs two looks again."""
    current, earlier = (
        {(name, key): each for name, shard in comparison.shards.items() for key, each in shard.sightings[side].items()}
        for side in (0, 1)
    )
    for place in current.keys() & written:
        current[place] = Sighting(expires_at=current[place].expires_at)
    places = current.keys() | earlier.keys()
    return {at: new for at in places if (new := current.get(at, NO_SIGHTING)) != earlier.get(at, NO_SIGHTING)}


def _hold(finding: Finding, wait: int) -> None:
    if finding.change and finding.change.is_expiry:
        finding.outcome, finding.reason = Outcome.EXPECTED, EXPIRED
    else:
        finding.outcome = Outcome.PENDING
        finding.reason = f"the read may be stale: a run {wait // SECOND} s after the first to see this will decide"
    finding.change = finding.conflict = None


def _latest(times: Iterable[int | None]) -> int | None:
    """None stands for never."""
    given = list(times)
    return None if None in given else max(filter(None, given), default=None)
