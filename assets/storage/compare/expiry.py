"""Rows that have had their time. Deleting one is no repair, so it is `expected`, and the brake does not count it."""

from assets.storage.agreement import NO_AGREEMENT, Agreement
from assets.storage.catalogue import Outcome, Table
from assets.storage.catalogue.schema import Record
from assets.storage.changes import Change
from assets.storage.findings import Finding
from assets.storage.plan.merge import instant
from assets.storage.state.state import TableState
from resources.clock import SECOND, from_iso

EXPIRED = "it has expired"
_EARLIEST = from_iso("1990-01-01")  # Apps write 0 or -1 for "never", and a lifetime in place of a time by mistake.


def expiry_of(table: Table, row: Record) -> int | None:
    """In epoch milliseconds, from a date, or from a number of seconds or milliseconds."""
    time = instant(row[table.names.index(table.expires)]) if table.expires else None
    if time is not None and time < _EARLIEST / 10:
        time *= SECOND
    return int(time) if time is not None and time >= _EARLIEST else None


def expired(
    known: TableState, shard: str, stored: Record, agreement: Agreement, then: Agreement = NO_AGREEMENT
) -> Finding:
    """`then` holds once the row has gone."""
    table, key = known.table, known.table.key_of(stored)
    found = Finding(Outcome.EXPECTED, shard, key=key, reason=EXPIRED, agreement=agreement)
    if not known.hold and None not in key:
        owner = owner if isinstance(owner := table.owner_of(stored), str) else None
        found.change = Change(key, stored, None, known.place(stored), owner, then, agreement, is_expiry=True)
    return found
