"""Finding an account's objects and rows, in any catalogue."""

import re
from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.catalogue import AccountData, Catalogue, ObjectReader, Phase, Schema, Table
from assets.storage.catalogue.account_data import ObjectTest
from assets.storage.catalogue.schema import Key
from assets.storage.erasure.mapped_rows import add_mapped_rows, has_account_objects
from assets.storage.erasure.scope import accounts_of
from assets.storage.preflight import is_named, schema_problems, usable_tables
from resources.database.paging import Scan, read_together
from resources.errors import UsageError
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.base import Listed


@dataclass(frozen=True)
class Found:
    """What one search found. It is false if there is nothing to delete or rewrite."""

    data: AccountData
    objects: list[tuple[str, str]]  # By store and key. Those under the scope come first.
    rows: dict[Schema, list[Key]]
    kept: dict[str, str]  # By table: what is left there, and why.

    def __bool__(self) -> bool:
        return any((self.objects, self.rows, self.data.object_redactions, self.data.row_redactions))


class AccountSearch:
    def __init__(self, services: Services, catalogue: Catalogue, scope: str) -> None:
        self._services, self._catalogue, self._scope = services, catalogue, scope
        self._accounts = accounts_of(catalogue)
        self._rejected: set[tuple[ObjectTest | str, Listed]] = set()
        self.tables = self._existing_tables()

    def run(self, related_ids: dict[str, set[str]]) -> Found:
        """Adds to `related_ids` what a later search could no longer work out."""
        services, scope = self._services, self._scope
        folders = self._accounts.scopes_of(scope)
        data = AccountData(
            services,
            lambda: ObjectReader(services, self._catalogue, lambda _: Phase.NONE),
            scope,
            self._accounts.id_of(scope),
            self.tables,
            {listed.key: listed for listed in services.bucket.listing(*folders)} if folders else {},
            related_ids,
            self._rejected,
        )
        if self._accounts.trace:
            self._accounts.trace(data)
        traced, kept = set(data.wanted), dict(self._accounts.keep)
        for table in self._catalogue.schemas:
            for column, values in self._account_columns(table).items():
                data.add_rows(table, column, values)
            is_covered = table.owner or table in traced or table.name in kept
            if not is_covered and (left := self._search_without_owner(data, table)):
                kept[table.name] = left
        under_scope = [(BUCKET, key) for key in sorted(data.objects)]
        objects = [each for each in (*under_scope, *sorted(data.outside_objects)) if each[1] not in data.unreadable]
        return Found(data, objects, self._keys(data), kept)

    def _search_without_owner(self, data: AccountData, table: Schema) -> str:
        """Returns what may be left in the table, or nothing."""
        columns = self._account_columns(table)
        if isinstance(table, Table) and has_account_objects(data, table):
            doubts = add_mapped_rows(data, table) if table in self.tables else []
            return "" if columns else "; ".join(doubts)
        if not columns:
            return "every row, as no column or object ties one to the account"
        if columns == {"owner": [data.scope]} and data.select(table, table.sql.c.owner == data.id):
            return "rows whose `owner` is the id and not the scope. Declare that column as the owner to erase them"
        return ""

    def _account_columns(self, table: Schema) -> dict[str, list[str]]:
        """The columns that name an account, each with the ways in which it may name this one."""
        either = [*self._accounts.scopes_of(self._scope), self._accounts.id_of(self._scope)]
        if table.owner:
            return {table.owner: either}
        if self._accounts.prefix is None:
            return {}
        # Undeclared, so a bare id there could be anything's.
        columns = {"owner": [self._scope]} if "owner" in table.names else {}
        if isinstance(table, Table) and not table.from_key:
            parts = {_account_part(self._accounts.prefix, source.pattern.pattern) for source in table.sources}
            columns |= {part: either for part in parts if part in table.names and len(parts) == 1}
        return columns

    def _keys(self, data: AccountData) -> dict[Schema, list[Key]]:
        found: dict[Schema, list[Key]] = {}
        for database in dict.fromkeys(table.database for table in data.wanted):
            here = [table for table in data.wanted if table.database == database]
            scans = {t: Scan(sa.select(*t.key_columns).where(data.condition(t)), t.key_columns) for t in here}
            for table, page in read_together(self._services.database(database), scans):
                found.setdefault(table, []).extend(page)
        return {table: found[table] for table in self.tables if table in found}

    def _existing_tables(self) -> list[Schema]:
        services, keep = self._services, self._accounts.keep
        observed = [table for table in self._catalogue.observed if table.name not in keep]
        for table in observed:
            if self._account_columns(table) and not is_named(services.settings, table.database):
                raise UsageError(
                    f"Table {table.name} can hold rows of the account, but its database is not named. "
                    f"Set EDGEKEEPER_DB__{table.database.upper()}."
                )
        observed = [table for table in observed if is_named(services.settings, table.database)]
        absent = {problem.table for problem in schema_problems(services, observed) if problem.is_absent}
        filled = usable_tables(services, [table for table in self._catalogue.tables if table.name not in keep])
        return [*filled, *(table for table in observed if table not in absent)]


def _account_part(prefix: str, pattern: str) -> str:
    """The key part that is the account's id or scope: `user` in `users/{user}/notes/{id}`. Empty if there is none."""
    start, one_id = re.escape(re.escape(prefix)), re.escape("[^/]+")
    found = re.match(rf"{start}\(\?P<(\w+)>{one_id}\)/|\(\?P<(\w+)>{start}{one_id}/\)", pattern)
    return (found[1] or found[2]) if found else ""
