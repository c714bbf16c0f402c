"""Writes to a store: journal the objects, record the intents, write each if it is still as read, and record that."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from assets.storage.agreement import Agreement, Mark, Place
from assets.storage.apply import records
from assets.storage.apply.writer import Writer
from assets.storage.changes import Action
from assets.storage.state import agreements
from assets.storage.state.brake_counts import record_count
from assets.storage.state.journal import WriteStatus
from assets.storage.state.object_journal import CarriedRow, ObjectChange, record_objects, set_results
from assets.storage.state.state import TableState
from resources.database.paging import in_pages
from resources.database.statements import Statement
from resources.errors import EdgekeeperError, NotWrittenError, StoreError, UsageError
from resources.stores.base import Fetched, Listed, Store

_CERTAIN = (NotWrittenError, UsageError)
_Rows = Mapping[TableState, Mapping[Place, CarriedRow]]


def read_objects(
    store: Store, keys: Sequence[str], listed: Mapping[str, Listed]
) -> dict[str, Fetched | StoreError | None]:
    """With all their metadata. In KV only a listing is sure to give a key's expiry."""
    found: dict[str, Fetched | StoreError | None] = {}
    store.read_many(keys, found.__setitem__)
    for key, outcome in found.items():
        if isinstance(outcome, Fetched) and key in listed and listed[key].metadata:
            found[key] = outcome._replace(metadata=listed[key].metadata)
    return found


def write_objects(
    writer: Writer, changes: Sequence[ObjectChange], *, counts: bool = True
) -> dict[ObjectChange, EdgekeeperError]:
    """All are for one store. Returns those that were not written, or may not have been. The brake `counts` deletes."""
    lease, services, step = writer.lease, writer.lease.services, writer.next_step()
    if needed := [change for change in changes if change.write.before != change.write.after]:
        for statement in record_objects(services, writer.run_id, step, needed):
            lease.write([statement])
    places = _by_table(writer, changes)
    lease.write([*_intents(places), *(_counts(writer, step, places) if counts else ())])
    records.advance(lease, list(places))
    outcomes = services.store(changes[0].table.store).write_many([change.write for change in needed])
    failed = {c: outcome for c, outcome in zip(needed, outcomes, strict=True) if not isinstance(outcome, str)}

    results = {c.write.key: _result(outcome) for c, outcome in zip(needed, outcomes, strict=True)}
    statements = [set_results(writer.run_id, step, results)] if results else []
    for known, rows in _by_table(writer, (change for change in changes if change not in failed)).items():
        statements += agreements.store_agreements(known.id, {at: row.agreement.encode() for at, row in rows.items()})
    unwritten = [change for change, error in failed.items() if isinstance(error, _CERTAIN)]
    for known, rows in _by_table(writer, unwritten).items():
        statements += [each for page in in_pages(list(rows)) for each in agreements.drop_intents(known.id, page)]
    if unwritten and counts:
        left = _by_table(writer, (change for change in changes if change not in unwritten))
        statements += _counts(writer, step, {known: left.get(known, {}) for known in places})
    lease.write(statements)
    if mistake := next((error for error in failed.values() if isinstance(error, UsageError)), None):
        raise mistake
    return failed


def _by_table(writer: Writer, changes: Iterable[ObjectChange]) -> dict[TableState, Mapping[Place, CarriedRow]]:
    found: dict[TableState, dict[Place, CarriedRow]] = defaultdict(dict)
    for row in (row for change in changes for row in change.rows if row.table in writer.state.tables):
        found[writer.state.tables[row.table]][row.place] = row
    return dict(found)


def _intents(places: _Rows) -> Iterator[Statement]:
    for known, rows in places.items():
        for page in in_pages(list(rows)):
            intents: dict[Place, Agreement] = {at: rows[at].agreement.replace(mark=Mark.TO_STORE) for at in page}
            yield agreements.record_intents(known.id, intents)


def _counts(writer: Writer, step: int, places: _Rows) -> Iterator[Statement]:
    for known, rows in places.items():
        deleted = Counter(row.action for row in rows.values())[Action.DELETE]
        yield record_count(known, writer.run_id, step, step // 1000, deleted)


def _result(outcome: str | EdgekeeperError) -> tuple[WriteStatus, str | None]:
    if isinstance(outcome, str):
        return WriteStatus.APPLIED, outcome
    return WriteStatus.SKIPPED if isinstance(outcome, _CERTAIN) else WriteStatus.UNKNOWN, None
