"""The keys whose comparison decided nothing yet, and when each is worth another.

They are held in memory only, since a key can be personal. Each has left a notice in `ops`, so one that is forgotten
here is still taken up, by a run over its shard.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from assets.storage.catalogue import Outcome
from assets.storage.compare.keyed import FOR_A_FULL_RUN
from assets.storage.compare.shard import SECOND_WRITE
from assets.storage.findings import DRIFT, Finding
from resources.clock import MINUTE, SECOND

_MOST_KEYS = 50_000
_MOST_TRIES = 8  # Each after twice the last one's wait.


@dataclass(slots=True)
class _Revisit:
    heard_at: int
    due_at: int
    tries: int
    database: str | None = None  # It refused the row, and only a write to it can change its mind.


class Revisits:
    def __init__(self, pending_ms: int) -> None:
        self._pending_ms = pending_ms
        self._keys: dict[str, _Revisit] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def due(self, now: int) -> dict[str, int]:
        """With the time at which each was last heard of."""
        return {key: each.heard_at for key, each in self._keys.items() if each.due_at <= now and not each.database}

    def take_tries(self, keys: Iterable[str]) -> dict[str, int]:
        """Forgets the keys. Returns how often each has been tried."""
        return {key: each.tries for key in keys if (each := self._keys.pop(key, None))}

    def note(self, key: str, findings: Iterable[Finding], database: str, heard_at: int, tries: int, now: int) -> None:
        """What the brake holds, or only a person or a new object can put right, is not tried again."""
        later = now + min(SECOND << min(tries, _MOST_TRIES), MINUTE)
        for found in findings:
            if found.is_refused:
                self._add(key, _Revisit(heard_at, later - SECOND, tries + 1, database))
            elif tries >= _MOST_TRIES or found.reason == FOR_A_FULL_RUN or (found.change and found.change.counted):
                continue
            elif found.reason == SECOND_WRITE:
                waited = max(heard_at, min(found.uploaded, now)) + self._pending_ms + 1
                self._add(key, _Revisit(heard_at, waited if waited > now else later, tries + 1))
            elif found.outcome in (*DRIFT, Outcome.PENDING, Outcome.UNREADABLE):
                self._add(key, _Revisit(heard_at, later, tries + 1))

    def wake(self, databases: Collection[str]) -> None:
        """A write may have brought an orphan's parent, or freed a unique value."""
        for each in self._keys.values() if databases else ():
            if each.database in databases:
                each.database = None

    def _add(self, key: str, revisit: _Revisit) -> None:
        earlier = self._keys.get(key)
        if earlier.database and not revisit.database if earlier else len(self._keys) < _MOST_KEYS:
            self._keys[key] = revisit
