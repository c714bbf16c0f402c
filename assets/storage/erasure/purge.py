"""Removing an account from what Edgekeeper itself has recorded."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from assets.storage.catalogue import Kind, Table
from assets.storage.catalogue.account_data import RowValues
from assets.storage.catalogue.schema import Key, row_digest
from assets.storage.engine.cache import clear_cache
from assets.storage.records import authored
from assets.storage.records.journal import JOURNAL
from assets.storage.records.lease import Lease
from assets.storage.records.verdicts import VERDICTS
from resources.database.paging import Scan, read_pages
from resources.database.statements import among


def purge_records(lease: Lease, scope: str, rows: RowValues) -> None:
    """Called before each round of deletes, and once more at the end.

    Under each table's key, `rows` has at least those that are about to go. Its other columns reach earlier ones.
    """
    services, journal = lease.services, JOURNAL.c
    for table, by_columns in rows.items():
        if isinstance(table, Table) and table.kind is Kind.MOVED and (keys := by_columns.get(tuple(table.key))):
            scan = Scan(sa.select(table.sql).where(among(table.key_columns, list(keys))), table.key_columns)
            for page in read_pages(services.database(table.database), scan):
                lease.renew(then=[authored.unmark(services, table, list(map(row_digest, page)))])
    names_scope = (sa.func.instr(column, scope) > 0 for column in (journal.row_key, journal.before_row))
    conditions = [
        sa.or_(journal.owner == scope, *names_scope),
        *(
            _journalled_with(table, columns, values)
            for table, by_columns in rows.items()
            for columns, values in by_columns.items()
            if values and isinstance(table, Table)
        ),
    ]
    # An example's key need not say whose it is. The next comparison brings new ones.
    no_examples = sa.update(VERDICTS).where(VERDICTS.c.examples != "[]").values(examples="[]")
    lease.renew(then=[*(sa.delete(JOURNAL).where(condition) for condition in conditions), no_examples])
    clear_cache(services.settings)


def _journalled_with(table: Table, columns: Sequence[str], values: Collection[Key]) -> sa.ColumnElement[bool]:
    is_in_key = set(columns) <= set(table.key)
    array, names = (JOURNAL.c.row_key, list(table.key)) if is_in_key else (JOURNAL.c.before_row, list(table.names))
    fields = [sa.cast(sa.func.json_extract(array, f"$[{names.index(name)}]"), sa.Text) for name in columns]
    return (JOURNAL.c.table_name == table.name) & among(fields, [list(map(str, value)) for value in values])
