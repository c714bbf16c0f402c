"""Where an account is to be found in any catalogue: under its scope, and in the tables that have an `owner`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Schema, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.findings import Finding
from resources.services import Services

Clues = dict[str, list[str]]
"""Ids that lead to further rows and objects, and that can no longer be worked out once their source has gone."""


@dataclass
class Traces:
    """What one look found."""

    objects: list[str]
    leftovers: list[str] = field(default_factory=list)  # Objects outside the scope.
    conditions: dict[Schema, sa.ColumnElement[bool]] = field(default_factory=dict)
    rows: dict[Schema, list[Record]] = field(default_factory=dict)  # Those that meet the conditions.
    mentioning_objects: list[str] = field(default_factory=list)  # Other users', to be rewritten without the account.
    mentioning_rows: dict[Table, list[Finding]] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)  # By key: the cause. None of them is deleted.

    def __bool__(self) -> bool:
        return any((self.objects, self.leftovers, self.rows, self.mentioning_objects, self.mentioning_rows))


class Tracer:
    """An app whose accounts reach further extends this."""

    def __init__(self, services: Services, tables: Sequence[Schema], scope: str, clues: Clues) -> None:
        self.services, self.tables, self.scope, self.clues = services, tables, scope, clues

    def look(self) -> Traces:
        traces = Traces(sorted({listed.key for listed in self.services.bucket.listing(self.scope)}))
        traces.conditions = {table: table.sql.c[table.owner] == self.scope for table in self.tables if table.owner}
        self.look_further(traces)
        for database in dict.fromkeys(table.database for table in traces.conditions):
            here = {table: where for table, where in traces.conditions.items() if table.database == database}
            found = self.services.database(database).batch(sa.select(t.sql).where(where) for t, where in here.items())
            traces.rows |= {table: result.rows for table, result in zip(here, found, strict=True) if result.rows}
        return traces

    def look_further(self, traces: Traces) -> None:
        """Add what lies outside the scope, and the rows that no column ties to the account."""

    def unmention(self, key: str) -> None:
        """Rewrite one of `mentioning_objects`."""

    def ownerless_keys(self) -> dict[str, list[Key]]:
        """By table: the account's rows that the journal cannot know to be its."""
        return {}

    def select(self, table: Schema, where: sa.ColumnElement[bool]) -> list[dict[str, Any]]:
        """A catalogue that extends another may have left the table out."""
        if table not in self.tables:
            return []
        return self.services.database(table.database).execute(sa.select(table.sql).where(where)).dicts()
