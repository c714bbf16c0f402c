"""Finds what the app has changed in D1, from the rows and their agreements alone. D1 tells nobody of its changes."""

import marshal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from assets.storage.actions.carrying import locate
from assets.storage.agreement import Agreement
from assets.storage.catalogue import Invalid, Inverse, Kind, Phase, Table
from assets.storage.catalogue.schema import Record
from assets.storage.compare.stored import StoredRows
from assets.storage.findings import Finding
from assets.storage.packing import unpacked
from assets.storage.state.agreements import AgreementPages
from assets.storage.state.phases import read_phases
from assets.storage.state.state import State, TableState
from resources.clock import MINUTE
from resources.database.budget import WINDOW, probe_reserve
from resources.digest import digest
from resources.services import Services

_EXAMPLES = 3
_ROWS_PER_MINUTE = 250_000  # Under half of the rows read that D1's paid plan includes.
_BUDGET_SHARE = 0.1


class _Seen(NamedTuple):
    stamp: int  # Of the row and its agreement. Zero if they are to be looked at again.
    object_key: str | None  # Kept, since a row that has been deleted no longer says it.


@dataclass
class RowChanges:
    objects: set[str] = field(default_factory=set)  # The keys of those that may be behind their rows.
    has_unknown_objects: bool = False
    examples: set[str] = field(default_factory=set)  # Keys of objects that exist, to show the form of a new one.
    digest: str = ""  # Of the changes. Empty if there is none.
    rows_read: int = 0
    seen: dict[tuple[str, str], bytes] = field(default_factory=dict)  # By table id and shard, packed.

    def forget(self, known: TableState, findings: Sequence[Finding]) -> None:
        """So that the next look finds these rows again."""
        for shard in {found.shard for found in findings}:
            rows = {known.fit.key_digest(found.key) for found in findings if found.key and found.shard == shard}
            sources = {found.source for found in findings if found.source and not found.key}
            seen = _unpacked(self.seen.get((known.id, shard)))
            again = {
                at: each._replace(stamp=0) for at, each in seen.items() if at in rows or each.object_key in sources
            }
            self.seen[known.id, shard] = _packed(seen | again)


def switching_tables(services: Services, tables: Sequence[Table]) -> list[Table]:
    moved = [table for table in tables if table.kind is Kind.MOVED]
    phases = read_phases(services, moved) if moved else {}
    return [table for table in moved if phases[table.name].phase is Phase.SWITCHING]


def find_row_changes(services: Services, state: State, tables: Sequence[Table], earlier: RowChanges) -> RowChanges:
    """Those that `earlier` has not found. They may include rows that turn out to need nothing."""
    changes, stored = RowChanges(), StoredRows(services, state, {table: table.shards() for table in tables})
    agreements = AgreementPages(services.ops, {state[table].id: table.shards() for table in tables})
    for known in map(state.__getitem__, tables):
        examples: list[str] = []
        for shard in known.table.shards():
            records = unpacked(stored.take(known.table, shard))
            rows = {known.fit.key_digest(known.table.key_of(row)): row for row in records}
            agreed = {at: (agreement, intent) for at, agreement, intent in unpacked(agreements.take(known.id, shard))}
            before, seen = _unpacked(earlier.seen.get((known.id, shard))), {}
            for at in sorted(rows.keys() | agreed.keys()):
                row, (agreement, intent), last = rows.get(at), agreed.get(at, ("", "")), before.get(at, _Seen(0, None))
                if (stamp := hash((repr(row), agreement, intent))) == last.stamp:
                    seen[at] = last
                    continue
                seen[at] = _Seen(stamp, _object_key(known, row) if row else last.object_key)
                row_digest, then = known.digests.row(row), Agreement.decode(agreement)
                if intent or not row_digest == then.row == then.source:
                    changes.objects.update(filter(None, [seen[at].object_key, last.object_key]))
                    changes.has_unknown_objects |= not seen[at].object_key
                    changes.digest = digest([changes.digest, at, row_digest, agreement])
            examples = [*examples, *(each.object_key for each in seen.values() if each.object_key)][:_EXAMPLES]
            changes.seen[known.id, shard] = _packed(seen)
            changes.rows_read += len(rows) + len(agreed) * services.ops.is_metered
        changes.examples.update(examples)
    return changes


def pause_ms(services: Services, rows_read: int, requests: int) -> int:
    """From one look to the next: a minute, or as long as its price and its requests call for."""
    budget = services.settings.d1.requests_per_five_minutes
    for_requests = requests / ((budget - probe_reserve(budget)) * _BUDGET_SHARE) * WINDOW
    return round(max(MINUTE, rows_read / _ROWS_PER_MINUTE * MINUTE, for_requests))


def _object_key(known: TableState, row: Record) -> str | None:
    with suppress(Invalid):
        return locate(known, row) if isinstance(known.table.inverse, Inverse) else None
    return None


def _packed(seen: dict[str, _Seen]) -> bytes:
    return marshal.dumps({at: tuple(each) for at, each in seen.items()})


def _unpacked(packed: bytes | None) -> dict[str, _Seen]:
    return {at: _Seen(*each) for at, each in marshal.loads(packed).items()} if packed else {}
