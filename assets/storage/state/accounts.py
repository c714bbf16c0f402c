"""Whether an account has gone. An app can delete one and leave objects behind, with nothing to say so.

An account has gone if it was erased, or if it has neither an object nor a row that the app itself wrote.
"""

from collections.abc import Callable, Collection

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Kind, account_digest
from assets.storage.state.agreements import NOT_STORED, read_agreements
from assets.storage.state.state import State, read_state
from assets.storage.state.tombstones import TOMBSTONES
from resources.database.paging import Scan, in_pages, read_together
from resources.database.statements import among
from resources.services import Services


def gone_accounts(
    services: Services,
    catalogue: Catalogue,
    scopes: Collection[str],
    state: State | None = None,
    with_objects: Collection[str] | None = None,
) -> set[str]:
    """`state` and `with_objects`, the accounts that have any object, save requests where they are at hand."""
    if not (scopes and catalogue.accounts):
        return set()
    if catalogue.accounts.prefix is None:
        return set(filter(_erased(services, scopes), scopes))
    if with_objects is None:
        with_objects = set(services.bucket.children(catalogue.accounts.prefix)[0])
    erased = set(filter(state.is_erased if state else _erased(services, scopes), scopes))
    if not (empty := {scope for scope in scopes if scope not in with_objects} - erased):
        return erased
    state = state or read_state(services, catalogue, [])
    return erased | (empty - _accounts_with_app_rows(services, catalogue, state, empty))


def _erased(services: Services, scopes: Collection[str]) -> Callable[[str], bool]:
    chosen = among([TOMBSTONES.c.account_digest], [(account_digest(scope),) for scope in scopes])
    query = sa.select(TOMBSTONES.c.account_digest).where(TOMBSTONES.c.bucket_id == services.stores.identity, chosen)
    found = services.ops.execute(query).rows
    return lambda scope: (account_digest(scope),) in found


def _accounts_with_app_rows(services: Services, catalogue: Catalogue, state: State, scopes: set[str]) -> set[str]:
    """Derived tables say nothing, since their rows only ever follow objects."""
    tables = [table for table in catalogue.tables if table.kind is Kind.MOVED and table.owner]
    found = set()
    for database in {table.database for table in tables}:
        for wanted in in_pages([(scope,) for scope in scopes]):
            scans = {
                table: Scan(
                    sa.select(table.sql).where(among([table.sql.c[str(table.owner)]], wanted)), table.key_columns
                )
                for table in tables
                if table.database == database
            }
            for table, rows in read_together(services.database(database), scans):
                known = state[table]
                places = [known.place(row) for row in rows]
                stored = read_agreements(services.ops, known.id, places)
                for row, place in zip(rows, places, strict=True):
                    agreement = known.agreement(place[0], stored.get(place, NOT_STORED), row)
                    if not (agreement.is_ours and agreement.row == known.digests.row(row)):
                        found.add(table.owner_of(row))
    return found
