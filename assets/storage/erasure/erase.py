"""The steps of an erasure. Each run looks afresh at what is left, so one that was killed is simply run again."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.catalogue import Catalogue, Kind, Phase, Schema, Table
from assets.storage.catalogue.schema import row_digest
from assets.storage.engine.cache import clear_cache
from assets.storage.engine.writer import Writer
from assets.storage.erasure.scope import one_scope
from assets.storage.erasure.traces import Clues, Tracer, Traces
from assets.storage.records import authored
from assets.storage.records.journal import BOOKMARKS, JOURNAL, encode_record
from assets.storage.records.lease import Lease, writer_lease
from assets.storage.records.state import read_state
from assets.storage.records.tombstones import TOMBSTONES, account_digest
from assets.storage.records.verdicts import VERDICTS
from assets.storage.setup import is_named, schema_problems, usable_tables
from assets.storage.voicedrop.catalogue import VOICEDROP
from assets.storage.voicedrop.traces import VoiceDropTracer
from resources.database.sqlite import SqliteDatabase
from resources.database.statements import Statement, among, insert_rows, to_json
from resources.errors import UsageError
from resources.services import Services

OBJECTS_PER_DELETE = 1000

_LOOKS = 5
_MONEY = "usage"


@dataclass
class Erasure:
    """What went, or in a preview what would. It holds no key that is not masked."""

    objects: Counter[str] = field(default_factory=Counter)  # By prefix.
    rows: Counter[str] = field(default_factory=Counter)  # By table.
    mentions: Counter[str] = field(default_factory=Counter)  # In other users' objects and rows, by prefix or table.
    unreadable: list[str] = field(default_factory=list)
    problem: str | None = None  # Why it has not finished.

    def add(self, catalogue: Catalogue, traces: Traces) -> None:
        self.objects.update(map(_prefix, (*traces.objects, *traces.leftovers)))
        self.rows.update({table.name: len(rows) for table, rows in traces.rows.items()})
        self.mentions.update(map(_prefix, traces.mentioning_objects))
        self.mentions.update({table.name: len(changes) for table, changes in traces.mentioning_rows.items()})
        self.unreadable = [
            f"{catalogue.mask_object_key(_folder(key))}: {why}" for key, why in traces.unreadable.items()
        ]

    def to_json(self) -> dict[str, Any]:
        counts = {"objects": dict(self.objects), "rows": dict(self.rows), "mentions": dict(self.mentions)}
        return counts | {"unreadable": sorted(set(self.unreadable))[:20]}


def preview(services: Services, catalogue: Catalogue, scope: str) -> Erasure:
    erasure = Erasure()
    traces = _tracer(services, catalogue, one_scope(catalogue, scope)).look()
    erasure.add(catalogue, traces)
    if traces.unreadable:
        erasure.problem = f"{len(traces.unreadable):,} of the objects could not be read, so there may be more."
    return erasure


def erase(services: Services, catalogue: Catalogue, scope: str, run_id: str) -> Erasure:
    tracer = _tracer(services, catalogue, one_scope(catalogue, scope))
    filled = [table for table in tracer.tables if isinstance(table, Table)]
    with writer_lease(services, filled, f"erase run {run_id}") as lease:
        state = read_state(services, catalogue)
        if unknown := [table.name for table in filled if state.phase(table.name) is Phase.NONE]:
            raise UsageError(
                f"Table {unknown[0]} has no phase with this bucket, so it may be another app's. "
                "Record one with `edgekeeper phase set`."
            )
        # Read again: another run may have added to them while this one waited for the lease.
        tracer.clues = _clues(services, scope)
        return _Run(catalogue, tracer, lease, Writer(lease, state, run_id, is_repair=False), run_id).erase()


@dataclass
class _Run:
    catalogue: Catalogue
    tracer: Tracer
    lease: Lease
    writer: Writer
    run_id: str

    def erase(self) -> Erasure:
        """Until a look finds nothing: the app can rebuild rows from objects that have yet to go."""
        services, erasure = self.lease.services, Erasure()
        self.lease.renew(then=[self._tombstone(), *self._bookmarks()])
        for _ in range(_LOOKS):
            traces = self.tracer.look()
            erasure.add(self.catalogue, traces)
            self.lease.renew(then=[self._tombstone()])
            if not traces:
                break
            self._remove_rows(traces)
            self._remove_objects(traces)
        self._purge_records()
        if traces.unreadable:
            erasure.problem = (
                f"{len(traces.unreadable):,} of the objects could not be read and may be the account's, such as "
                f"{erasure.unreadable[0]}. The rest has gone. Run it again to finish."
            )
        elif traces:
            erasure.problem = "The app keeps writing to this account. Revoke its token, then run it again to finish."
        else:
            finish = sa.update(TOMBSTONES).where(_tombstone_of(services, self.tracer.scope))
            self.lease.renew(then=[finish.values(finished_at=services.now(), remaining=None)])
        self._flush_files()
        return erasure

    def _tombstone(self) -> Statement:
        """While it is unfinished, no run makes a row from the account's objects."""
        services, scope = self.lease.services, self.tracer.scope
        unfinished = {"finished_at": None, "remaining": to_json({"scope": scope, "clues": self.tracer.clues})}
        key = {"bucket_id": services.bucket.identity, "account_digest": account_digest(scope)}
        statement = insert(TOMBSTONES).values(**key, started_at=services.now(), **unfinished)
        return statement.on_conflict_do_update(list(key), set_=unfinished)

    def _bookmarks(self) -> list[Statement]:
        services = self.lease.services
        databases = [services.database(name) for name in {table.database for table in self.tracer.tables}]
        marks = [{"database_id": db.identity, "bookmark": mark} for db in databases if (mark := db.bookmark())]
        record = insert_rows(BOOKMARKS, marks, run_id=self.run_id, taken_at=services.now())
        return [record.on_conflict_do_nothing()] if marks else []

    def _remove_rows(self, traces: Traces) -> None:
        services = self.lease.services
        self.lease.renew(
            then=[
                authored.unmark(services, table, [row_digest(row) for row in rows])
                for table, rows in traces.rows.items()
                if isinstance(table, Table) and table.kind is Kind.MOVED
            ]
        )
        for name in dict.fromkeys(table.database for table in traces.rows):
            here = [table for table in traces.rows if table.database == name]
            services.database(name).batch(sa.delete(table.sql).where(traces.conditions[table]) for table in here)
        for table, changes in traces.mentioning_rows.items():
            self.writer.apply(table, changes)

    def _remove_objects(self, traces: Traces) -> None:
        services = self.lease.services
        for keys, place in ((traces.objects, "in"), (traces.leftovers, "outside")):
            for start in range(0, len(keys), OBJECTS_PER_DELETE):
                self.lease.renew()
                services.bucket.delete(batch := keys[start : start + OBJECTS_PER_DELETE])
                services.progress(f"Deleted {start + len(batch):,} of {len(keys):,} objects {place} the scope")
        for key in traces.mentioning_objects:
            self.tracer.unmention(key)

    def _purge_records(self) -> None:
        services, scope, journal = self.lease.services, self.tracer.scope, JOURNAL.c
        keys = [(table, encode_record(key)) for table, keys in self.tracer.ownerless_keys().items() for key in keys]
        is_theirs = sa.or_(
            journal.owner == scope,
            sa.func.instr(journal.row_key, scope) > 0,
            sa.func.instr(journal.before_row, scope) > 0,
            among([journal.table_name, journal.row_key], keys),
        )
        self.lease.renew(
            then=[
                sa.delete(JOURNAL).where(is_theirs),
                # An example's key need not say whose it is. The next comparison brings new ones.
                sa.update(VERDICTS).where(VERDICTS.c.examples != "[]").values(examples="[]"),
                *(
                    sa.delete(t.sql).where(t.sql.c[t.owner] == account_digest(scope))
                    for t in self.catalogue.ops_tables
                    if t.owner
                ),
            ]
        )
        clear_cache(services.settings)

    def _flush_files(self) -> None:
        """A SQLite file's log would keep the deleted rows for as long as another process has it open."""
        for name in {"ops", *(table.database for table in self.tracer.tables)}:
            if isinstance(database := self.lease.services.database(name), SqliteDatabase):
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _tracer(services: Services, catalogue: Catalogue, scope: str) -> Tracer:
    kind = VoiceDropTracer if catalogue.accounts is VOICEDROP.accounts else Tracer
    return kind(services, _erasable_tables(services, catalogue), scope, _clues(services, scope))


def _erasable_tables(services: Services, catalogue: Catalogue) -> list[Schema]:
    """Never the money ledger, whatever a catalogue declares."""
    observed = [t for t in catalogue.observed if t.owner and is_named(services.settings, t.database)]
    absent = {problem.table for problem in schema_problems(services, observed) if problem.is_absent}
    tables = [*usable_tables(services, catalogue.tables), *(table for table in observed if table not in absent)]
    return [table for table in tables if table.database != _MONEY]


def _clues(services: Services, scope: str) -> Clues:
    remaining = services.ops.execute(sa.select(TOMBSTONES.c.remaining).where(_tombstone_of(services, scope))).scalar()
    return dict(json.loads(remaining)["clues"]) if remaining else {}


def _tombstone_of(services: Services, scope: str) -> sa.ColumnElement[bool]:
    return (TOMBSTONES.c.bucket_id == services.bucket.identity) & (TOMBSTONES.c.account_digest == account_digest(scope))


def _prefix(key: str) -> str:
    return key[: key.find("/") + 1]


def _folder(key: str) -> str:
    """Without the name, which in a log's key is a recording's."""
    return key.rpartition("/")[0] + "/…"
