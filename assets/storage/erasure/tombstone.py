"""What `ops` remembers of an erasure, so that one that was killed is noticed and can be finished."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.catalogue import account_digest
from resources.clock import to_iso
from resources.database.base import Database
from resources.database.paging import Scan, read_all
from resources.database.statements import ROWS_PER_STATEMENT, Statement, insert_rows, to_json
from resources.ops.schema import ops_table
from resources.services import Services

_TOMBSTONES, _IDS = ops_table("tombstones"), ops_table("erasure_ids")


@dataclass(frozen=True)
class UnfinishedErasure:
    reference: str
    started_at: str

    def __str__(self) -> str:
        return (
            f"An erasure that began at {self.started_at} is unfinished. "
            f"Unless it is still running, finish it with `edgekeeper erase {self.reference} --yes`."
        )


def unfinished_erasures(ops: Database) -> list[UnfinishedErasure]:
    """Those that are running, and those that were killed or failed and have not been run again."""
    row = _TOMBSTONES.c
    query = sa.select(row.bucket_id, row.account_digest, row.started_at).where(row.finished_at.is_(None))
    found = read_all(ops, Scan(query, [row.bucket_id, row.account_digest]))
    return [UnfinishedErasure(reference, to_iso(started_at)) for _, reference, started_at in found]


def unfinished_scope(services: Services, reference: str) -> str | None:
    query = sa.select(_TOMBSTONES.c.remaining).where(about_account(services, _TOMBSTONES, reference))
    remaining = services.ops.execute(query).scalar()
    return str(json.loads(remaining)["scope"]) if remaining else None


def about_account(services: Services, table: sa.TableClause, reference: str) -> sa.ColumnElement[bool]:
    return (table.c.bucket_id == services.stores.identity) & (table.c.account_digest == reference)


@dataclass
class Tombstone:
    """While it is unfinished, no run makes a row for the account. Once finished it holds a digest and two times."""

    services: Services
    scope: str
    related_ids: dict[str, set[str]] = field(default_factory=dict)
    has_found_data: bool = False  # In this run, or in an earlier one that did not finish.
    earlier_finish: int | None = None  # Of an earlier erasure of the same account.
    _saved: set[tuple[str, str]] = field(default_factory=set)

    @classmethod
    def read(cls, services: Services, scope: str) -> Self:
        tombstone = cls(services, scope)
        query = sa.select(_TOMBSTONES.c.finished_at, _TOMBSTONES.c.remaining).where(tombstone._rows_in(_TOMBSTONES))
        tombstone.earlier_finish, remaining = next(iter(services.ops.execute(query).rows), (None, None))
        if remaining:
            progress = json.loads(remaining)  # Version 0.1.0 wrote only `scope` and `clues`.
            tombstone.has_found_data = progress.get("has_found_data", True)
            tombstone.earlier_finish = progress.get("earlier_finish")
            tombstone.related_ids = {name: set(ids) for name, ids in progress.get("clues", {}).items()}
            key = [_IDS.c.name, _IDS.c.value]
            tombstone._saved = set(read_all(services.ops, Scan(sa.select(*key).where(tombstone._rows_in(_IDS)), key)))
            for name, value in tombstone._saved:
                tombstone.related_ids.setdefault(name, set()).add(value)
        return tombstone

    def save(self) -> Iterator[Statement]:
        """As unfinished, with the ids that are new."""
        new = sorted({(name, value) for name, ids in self.related_ids.items() for value in ids} - self._saved)
        for start in range(0, len(new), ROWS_PER_STATEMENT):
            rows = [{"name": name, "value": value} for name, value in new[start : start + ROWS_PER_STATEMENT]]
            yield insert_rows(_IDS, rows, **self._key).on_conflict_do_nothing()
        self._saved.update(new)
        progress = {"scope": self.scope, "has_found_data": self.has_found_data, "earlier_finish": self.earlier_finish}
        unfinished = {"finished_at": None, "remaining": to_json(progress)}
        statement = insert(_TOMBSTONES).values(**self._key, started_at=self.services.now(), **unfinished)
        yield statement.on_conflict_do_update(list(self._key), set_=unfinished)

    def finish(self) -> Iterator[Statement]:
        """If there was nothing to erase, all is as before: a mistyped scope must not bar a future account."""
        yield sa.delete(_IDS).where(self._rows_in(_IDS))
        if finished_at := self.services.now() if self.has_found_data else self.earlier_finish:
            this = self._rows_in(_TOMBSTONES)
            yield sa.update(_TOMBSTONES).where(this).values(finished_at=finished_at, remaining=None)
        else:
            yield sa.delete(_TOMBSTONES).where(self._rows_in(_TOMBSTONES))

    @property
    def _key(self) -> Mapping[str, str]:
        return {"bucket_id": self.services.stores.identity, "account_digest": account_digest(self.scope)}

    def _rows_in(self, table: sa.TableClause) -> sa.ColumnElement[bool]:
        return about_account(self.services, table, account_digest(self.scope))
