"""Which side a read or a write goes to in each phase, and which failures the caller hears of."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import Insert, insert

from assets.storage.catalogue import Kind, ObjectReader, Phase, Table
from assets.storage.state.accounts import gone_accounts
from assets.storage.state.phases import PhaseRecord, read_phases
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources import javascript
from resources.clock import SECOND
from resources.database.base import Result
from resources.database.statements import Statement, insert_rows
from resources.errors import DatabaseError, StoreError, UsageError
from resources.services import Services
from resources.stores.base import Fetched, Listed

PHASE_MS = 30 * SECOND

NamedRow = dict[str, Any]
FindObjects = Callable[[ObjectReader], Sequence[Listed]]

_log = logging.getLogger(__name__)


class Router:
    """Shared by all parts of one `App`, so that they follow the same phases."""

    def __init__(self, services: Services) -> None:
        self.services, self.bucket, self.now = services, services.bucket, services.now
        self.tolerated_failures: Counter[tuple[str, str]] = Counter()
        self._phases: dict[str, PhaseRecord] = {}
        self._phases_read_at: int | None = None
        self._lock = threading.Lock()
        self._key_locks = [threading.RLock() for _ in range(64)]

    def phase(self, table: Table) -> Phase:
        """One query serves all tables for half a minute. While `ops` is down, the last answer stands."""
        with self._lock:
            if self._phases_read_at is None or abs(self.now() - self._phases_read_at) >= PHASE_MS:
                with suppress(*[DatabaseError] if self._phases else []):
                    self._phases = read_phases(self.services, VOICEDROP.tables)
                self._phases_read_at = self.now()
        if (phase := self._phases[table.name].phase) is Phase.NONE:
            raise UsageError(f"Table {table.name} has no phase. Record one with `edgekeeper phase set`.")
        return phase

    def forget_phases(self) -> None:
        with self._lock:
            self._phases_read_at = None

    def is_in_d1_only(self, table: Table) -> bool:
        """Whether D1 alone holds the table's state."""
        return table.kind is Kind.MOVED and self.phase(table) in (Phase.SWITCHING, Phase.CUT_OVER)

    def reader(self) -> ObjectReader:
        return ObjectReader(self.services, VOICEDROP, self.phase)

    def run_on_d1(self, table: Table, *statements: Statement) -> list[Result] | None:
        """None in `r2-only`, and if D1 fails while R2 can stand in."""
        if self.phase(table) is not Phase.R2_ONLY:
            with self.tolerating_d1_failure(table):
                return self.services.database(table.database).batch(statements)
        return None

    @contextmanager
    def tolerating_d1_failure(self, table: Table) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            if self.is_in_d1_only(table):
                raise
            self._tolerate(table, "d1", error)

    @contextmanager
    def tolerating_r2_failure(self, table: Table, *, is_in_d1: bool) -> Iterator[None]:
        """A write to a moved table has succeeded once either side has it."""
        try:
            yield
        except StoreError as error:
            if not is_in_d1:
                raise
            self._tolerate(table, "r2", error)

    def write(self, table: Table, statement: Statement, key: str, document: Mapping[str, Any]) -> None:
        """A moved table's row, and until cut-over its object."""
        is_in_d1 = self.run_on_d1(table, statement) is not None
        if not self.is_in_d1_only(table):
            with self.tolerating_r2_failure(table, is_in_d1=is_in_d1):
                self.put(key, document)

    def delete_rows(self, table: Table, **values: Any) -> None:
        """For a moved table. No repair ever finishes a deletion there, so a failure is raised in every phase."""
        if self.phase(table) is not Phase.R2_ONLY:
            self.services.database(table.database).execute(sa.delete(table.sql).where(where_equal(table, **values)))

    def read(self, table: Table, where: sa.ColumnElement[bool], find: FindObjects) -> list[NamedRow]:
        """D1 first. If it fails or has no such row, the rows that the objects make, which are then put into D1."""
        results = self.run_on_d1(table, sa.select(table.sql).where(where))
        if results and (results[0].rows or self.is_in_d1_only(table)):
            return results[0].dicts()
        rows = self.from_objects(table, find)
        if results and rows:
            self.run_on_d1(table, insert_rows(table.sql, rows).on_conflict_do_nothing())
        return rows

    def from_objects(self, table: Table, find: FindObjects) -> list[NamedRow]:
        """In `dual-write`, without what a deleted account left behind and what the mapping does not trust."""
        reader = self.reader()
        found = find(reader)
        if self.phase(table) is Phase.R2_ONLY:
            return reader.rows(table, found, reviewed=False)
        stale = self.stale_since_cut_over(table, [listed.key for listed in found])
        rows = reader.rows(table, [listed for listed in found if listed.key not in stale])
        owners = {row[table.owner] for row in rows} if table.owner else set()
        gone = {owner for owner in owners if not found[0].key.startswith(owner) and self._has_gone(owner)}
        return [row for row in rows if row.get(str(table.owner)) not in gone]

    def stale_since_cut_over(self, table: Table, keys: Sequence[str]) -> set[str]:
        """After going back to `dual-write`: the objects not written since, whose rows the app may have deleted."""
        is_back = table.kind is Kind.MOVED and self.phase(table) is Phase.DUAL_WRITE
        if not (is_back and keys and (frozen_at := self._phases[table.name].frozen_at)):
            return set()
        return {key for key, listed in self.bucket.stat(keys).items() if listed.uploaded < frozen_at}

    def put(self, key: str, content: Any) -> Fetched:
        """Bytes as they are, anything else as JSON."""
        body = content if isinstance(content, bytes) else javascript.stringify(content).encode()
        etag = self.bucket.put(key, body)
        return Fetched(body, etag, etag)

    def get(self, key: str) -> NamedRow:
        """An object's JSON members. One that is absent or is no JSON object has none."""
        if fetched := self.bucket.get(key):
            with suppress(ValueError):
                return document if isinstance(document := javascript.parse(fetched.body), dict) else {}
        return {}

    def lock(self, key: str) -> "threading.RLock":
        """Keeps this process's threads from losing each other's edits of an object. Across processes only D1 can."""
        return self._key_locks[hash(key) % len(self._key_locks)]

    def _has_gone(self, scope: str) -> bool:
        with_objects = [scope] if any(self.bucket.children(scope)) else []
        with suppress(DatabaseError):  # With D1 down, the objects are all there is to go by.
            return bool(gone_accounts(self.services, VOICEDROP, [scope], with_objects=with_objects))
        return not with_objects

    def _tolerate(self, table: Table, side: str, error: Exception) -> None:
        with self._lock:
            self.tolerated_failures[table.name, side] += 1
        _log.warning("%s carries on without %s: %s", table.name, side.upper(), error)


def where_equal(table: Table | sa.TableClause, **values: Any) -> sa.ColumnElement[bool]:
    columns = table.sql.c if isinstance(table, Table) else table.c
    return sa.and_(*(columns[name] == value for name, value in values.items()))


def new_row(table: Table, values: Mapping[str, Any]) -> Insert:
    return insert(table.sql).values(table.named(table.record(values)))


def upsert(table: Table, values: Mapping[str, Any], where: sa.ColumnElement[bool] | None = None) -> Insert:
    """Sets the given columns, and leaves a stored row's other columns alone."""
    statement = new_row(table, values)
    changed = {name: statement.excluded[name] for name in values if name not in table.key}
    return statement.on_conflict_do_update(list(table.key), set_=changed, where=where)


def require_scope(scope: str) -> str:
    if not (VOICEDROP.accounts and VOICEDROP.accounts.is_scope(scope)):
        raise UsageError("A scope is written users/<id>/, with both slashes.")
    return scope


def source_key(table: Table, key: str, **parts: str) -> str:
    """The key, once it is certain that the catalogue reads these very parts back from it."""
    with suppress(KeyError):
        if table.parts_of(key) == parts:
            return key
    raise UsageError(f"This {' or '.join(parts)} cannot name a row of {table.name}. A scope is written users/<id>/.")
