"""Applies changes under a lease: first the journal, then guarded statements, then what came of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from assets.storage.catalogue import Kind, Phase, Table
from assets.storage.catalogue.schema import Key, row_digest
from assets.storage.engine import guarded
from assets.storage.engine.findings import Finding
from assets.storage.engine.merge import agrees
from assets.storage.engine.progress import Ticker
from assets.storage.engine.stored import rows_by_key
from assets.storage.records import authored
from assets.storage.records.clean_days import record_repair
from assets.storage.records.journal import BOOKMARKS, JOURNAL, Fate, encode_record, set_fate
from assets.storage.records.lease import Lease
from assets.storage.records.pair import pair_of
from assets.storage.records.state import State
from resources.database.base import Database
from resources.database.statements import ROWS_PER_STATEMENT, Statement, insert_rows
from resources.errors import EdgekeeperError

_STATEMENTS_PER_REQUEST = 5
_CHARACTERS_PER_STATEMENT = 900_000


class Writer:
    def __init__(self, lease: Lease, state: State, run_id: str, *, is_repair: bool = True) -> None:
        self._services, self._lease, self._state, self._run_id = lease.services, lease, state, run_id
        self._is_repair = is_repair
        self._step = 0
        self._written = 0
        self._ticker = Ticker(self._services.progress, "Wrote {:,} rows")
        self.bookmarks: dict[str, str | None] = {}  # By database.

    def apply(self, table: Table, changes: Sequence[Finding]) -> list[Finding]:
        """Returns the changes that took effect. Deletes go first, since one may free a unique value."""
        done = []
        for action in ("delete", "update", "insert"):
            groups = list(_statement_groups([change for change in changes if change.action == action]))
            for start in range(0, len(groups), _STATEMENTS_PER_REQUEST):
                done += self._request(table, action, groups[start : start + _STATEMENTS_PER_REQUEST])
        return done

    def _request(self, table: Table, action: str, groups: list[list[Finding]]) -> list[Finding]:
        database = self._services.database(table.database)
        seals = {} if action == "insert" else _seals(database, table, [c for group in groups for c in group])
        groups = [[change for change in group if action == "insert" or change.key in seals] for group in groups]
        if not (changes := {_key(change): change for group in groups for change in group}):
            return []
        # Ordered within a run, and apart from the steps of an earlier try under the same run id.
        self._step = max(self._step + 1, self._services.now())
        ours = {key for key, change in changes.items() if self._stays_ours(table, change)}
        self._lease.renew(then=self._intentions(database, table, changes, ours))
        try:
            results = database.batch(_statement(table, action, group, seals) for group in groups if group)
        except EdgekeeperError:
            with suppress(EdgekeeperError):
                self._services.ops.execute(set_fate(self._run_id, self._step, Fate.UNKNOWN))
            raise
        applied = {key for result in results for key in result.rows} & changes.keys()
        rest = changes.keys() - applied
        is_uncertain = results[0].repeated
        fates = (
            [set_fate(self._run_id, self._step, Fate.UNKNOWN if is_uncertain else Fate.SKIPPED, rest)] if rest else []
        )
        if rest and is_uncertain:
            now = {table.key_of(row): row for row in database.execute(rows_by_key(table, rest)).rows}
            applied |= {
                key
                for key in rest
                if (agrees(after, now.get(key)) if (after := changes[key].after) else key not in now)
            }
        self._services.ops.batch(
            [*fates, set_fate(self._run_id, self._step, Fate.APPLIED), *self._remark(table, changes, ours, applied)]
        )
        self._written += len(applied)
        self._ticker.show(self._written)
        return [change for key, change in changes.items() if key in applied]

    def _stays_ours(self, table: Table, change: Finding) -> bool:
        if table.kind is Kind.DERIVED or change.after is None:
            return False
        if change.is_ours is not None:
            return change.is_ours
        return change.before is None or self._state.is_ours(table, change.before)

    def _intentions(
        self, database: Database, table: Table, changes: dict[Key, Finding], ours: set[Key]
    ) -> Iterator[Statement]:
        """What must be on record even if the run is killed right after its write."""
        services, stay = self._services, self._state.stays[table.name]
        if database.name not in self.bookmarks:
            self.bookmarks[database.name] = bookmark = database.bookmark()
            if bookmark:
                taken = {"database_id": database.identity, "bookmark": bookmark, "taken_at": services.now()}
                yield insert_rows(BOOKMARKS, [{"run_id": self._run_id, **taken}]).on_conflict_do_nothing()
        entries = [
            {
                "row_key": encode_record(key),
                "owner": change.owner if isinstance(change.owner, str) else None,
                "action": change.action,
                "before_row": change.before and encode_record(change.before),
                "after_digest": change.after and row_digest(change.after),
                "was_authored": change.before is not None and self._state.is_ours(table, change.before),
            }
            for key, change in changes.items()
        ]
        common = {
            "run_id": self._run_id,
            "step": self._step,
            "pair": pair_of(services, table),
            "table_name": table.name,
            "epoch": stay.epoch,
            "state": Fate.INTENDED,
            "written_at": services.now(),
        }
        yield insert_rows(JOURNAL, entries, **common).on_conflict_do_nothing()
        if ours:
            yield authored.mark(services, table, [after for key in ours if (after := changes[key].after)])
        if self._is_repair and stay.phase is Phase.DUAL_WRITE:
            yield record_repair(table, stay, services.now())

    def _remark(self, table: Table, changes: dict[Key, Finding], ours: set[Key], applied: set[Key]) -> list[Statement]:
        """Bring the marks of authorship in line with what was really written."""
        if table.kind is Kind.DERIVED:
            return []
        marks = self._state.authored[table.name]
        stale = {row_digest(changes[key].before) for key in applied} & marks.keys()
        stale |= {row_digest(changes[key].after) for key in ours - applied}
        for mark in stale:
            marks.pop(mark, None)
        marks |= {row_digest(changes[key].after): changes[key].shard for key in ours & applied}
        return [authored.unmark(self._services, table, stale)] if stale else []


def _key(change: Finding) -> Key:
    assert change.key is not None
    return change.key


def _seals(database: Database, table: Table, changes: list[Finding]) -> dict[Key, str]:
    """The seals of the rows that are still as they were read."""
    as_read = {_key(change): change.before for change in changes}
    rows = database.execute(guarded.rows_with_seals(table, as_read)).rows
    return {table.key_of(row): row[-1] for row in rows if row[:-1] == as_read.get(table.key_of(row))}


def _statement(table: Table, action: str, changes: list[Finding], seals: dict[Key, str]) -> Statement:
    if action == "delete":
        return guarded.delete_sealed(table, [(_key(change), seals[_key(change)]) for change in changes])
    records = [change.after for change in changes if change.after]
    if action == "insert":
        return guarded.insert_absent(table, records)
    return guarded.update_sealed(table, [(record, seals[table.key_of(record)]) for record in records])


def _statement_groups(changes: list[Finding]) -> Iterator[list[Finding]]:
    """About 1,000 rows a statement, but never part of a user's inserts: the app would serve a partial list."""
    group: list[Finding] = []
    characters = 0
    ordered = sorted(changes, key=lambda change: str(change.owner))
    for _, alike in groupby(ordered, lambda c: c.owner if c.owner and c.before is None else id(c)):
        together = list(alike)
        size = sum([len(v) for c in together for v in (*(c.before or ()), *(c.after or ())) if type(v) is str])
        if group and (len(group) + len(together) > ROWS_PER_STATEMENT or characters + size > _CHARACTERS_PER_STATEMENT):
            yield group
            group, characters = [], 0
        group += together
        characters += size
    if group:
        yield group
