"""Taking a run back from its journal."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Outcome, Table
from assets.storage.catalogue.schema import Key, row_digest
from assets.storage.engine.findings import Finding
from assets.storage.engine.owners import with_rows_of_their_own
from assets.storage.engine.stored import ROWS_PER_PAGE, rows_by_key
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.engine.writer import Writer
from assets.storage.records.journal import JOURNAL, UNDO_MS, Fate, decode_record, set_fate
from assets.storage.records.lease import writer_lease
from assets.storage.records.pair import about
from assets.storage.records.state import State, read_state
from resources.errors import UsageError
from resources.services import Services

Entry = dict[str, Any]


@dataclass
class Undone:
    changed: Counter[str] = field(default_factory=Counter)  # By what the undo itself did.
    left: list[dict[str, str]] = field(default_factory=list)  # Masked rows that were not reverted, and why.


def undo(services: Services, catalogue: Catalogue, undone_run: str, run_id: str) -> dict[str, Undone]:
    """The undo is a run like any other, so it can itself be undone."""
    of_run = (JOURNAL.c.run_id == undone_run) & about(services, JOURNAL, catalogue.tables)
    names = [name for (name,) in services.ops.execute(sa.select(JOURNAL.c.table_name).where(of_run).distinct()).rows]
    if not names:
        raise UsageError(f"The journal has no change by run {undone_run} to these tables. It keeps seven days.")
    tables = catalogue.select(names)
    with writer_lease(services, tables, f"undo run {run_id}") as lease:
        state = read_state(services, catalogue)
        undoing = _Undoing(services, catalogue, state, Writer(lease, state, run_id, is_repair=False), undone_run)
        results = {table.name: undoing.revert(table) for table in reversed(tables)}
    sync(services, catalogue, Request(mode=Mode.CHECK, tables=tables, run_id=run_id))  # Or old verdicts would stand.
    return results


@dataclass
class _Undoing:
    services: Services
    catalogue: Catalogue
    state: State
    writer: Writer
    undone_run: str

    def revert(self, table: Table) -> Undone:
        result, histories = Undone(), self._histories(table)

        def leave(key: Key, reason: str) -> None:
            result.left.append({"row": ", ".join(self.catalogue.mask_row_key(table, key)), "reason": reason})

        keys, database = list(histories), self.services.database(table.database)
        pages = (
            rows_by_key(table, keys[start : start + ROWS_PER_PAGE]) for start in range(0, len(keys), ROWS_PER_PAGE)
        )
        current = {table.key_of(row): row for page in pages for row in database.execute(page).rows}
        gone = self._gone({history[0]["owner"] for history in histories.values() if history[0]["before_row"]})
        changes = []
        for key, history in histories.items():
            first, row = history[0], current.get(key)
            restored = decode_record(first["before_row"]) if first["before_row"] else None
            if reason := self._obstacle(table, history, row and row_digest(row)):
                leave(key, reason)
            elif restored and first["owner"] in gone:
                leave(key, "its account has gone")
            elif restored and any(isinstance(value, bytes) for value in restored):
                leave(key, "it held a BLOB")
            elif record := row or restored:
                change = Finding(Outcome.DIFFERENT, table.shard_of(record), key=key, before=row, after=restored)
                change.owner, change.is_ours = first["owner"], bool(first["was_authored"])
                changes.append(change)

        done = {change.key: change for change in self.writer.apply(table, changes)}
        result.changed.update(change.action for change in done.values())
        steps = defaultdict(list)
        for key in (change.key for change in changes if change.key):
            if key not in done:
                leave(key, "the row has changed since")
            for entry in histories[key] if key in done else ():
                steps[entry["step"]].append(key)
        self.services.ops.batch(set_fate(self.undone_run, step, Fate.UNDONE, keys) for step, keys in steps.items())
        # The app may have deleted an account while its rows were being put back.
        restored_rows = [change for change in done.values() if change.before is None and change.after]
        gone = self._gone({change.owner for change in restored_rows})
        late = [
            Finding(Outcome.EXTRA, change.shard, key=change.key, before=change.after, owner=change.owner)
            for change in restored_rows
            if change.owner in gone
        ]
        result.changed["insert"] -= len(self.writer.apply(table, late))
        return result

    def _histories(self, table: Table) -> dict[Key, list[Entry]]:
        """Each row's entries in order: one run can write a row more than once."""
        histories, order = defaultdict(list), JOURNAL.c["step", "row_key"]
        page = query = (
            sa.select(JOURNAL)
            .where(JOURNAL.c.run_id == self.undone_run, about(self.services, JOURNAL, [table]))
            .where(JOURNAL.c.state != Fate.SKIPPED)
            .order_by(*order)
            .limit(ROWS_PER_PAGE)
        )
        while entries := self.services.ops.execute(page).dicts():
            for entry in entries:
                histories[decode_record(entry["row_key"])].append(entry)
            page = query.where(sa.tuple_(*order) > sa.tuple_(entries[-1]["step"], entries[-1]["row_key"]))
        return histories

    def _obstacle(self, table: Table, history: list[Entry], current_digest: Any) -> str | None:
        fates = {entry["state"] for entry in history}
        if Fate.UNDONE in fates:
            return "it has been undone already"
        if fates != {Fate.APPLIED}:
            return "it is not known whether the change was applied"
        if history[0]["epoch"] != self.state.stays[table.name].epoch:
            return "the phase has changed since"
        if history[0]["written_at"] < self.services.now() - UNDO_MS:
            return "the change is more than seven days old"
        befores = [entry["before_row"] and row_digest(decode_record(entry["before_row"])) for entry in history[1:]]
        if [entry["after_digest"] for entry in history] != [*befores, current_digest]:
            return "the row has changed since"
        return None

    def _gone(self, owners: set[str | None]) -> set[str]:
        scopes = {owner for owner in owners if owner}
        if not (scopes and self.catalogue.accounts):
            return set()
        erased = set(filter(self.state.is_erased, scopes))
        empty = scopes - set(self.services.bucket.children(self.catalogue.accounts.prefix)[0])
        return erased | (empty - with_rows_of_their_own(self.services, self.catalogue, self.state, empty))
