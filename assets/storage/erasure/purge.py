"""Removing an account from what Edgekeeper itself has recorded."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from assets.storage.apply.lease import Lease
from assets.storage.catalogue import Catalogue, Table
from assets.storage.catalogue.account_data import RowValues
from assets.storage.catalogue.schema import Key
from assets.storage.compare.cache import clear_cache
from assets.storage.erasure.scope import accounts_of
from assets.storage.introspection import folded
from assets.storage.state.clean_days import REPAIRS
from assets.storage.state.differences import DIFFERENCES
from assets.storage.state.journal import JOURNAL, PARTS, REQUESTS, of_requests, parts_of_entry, without_entry
from assets.storage.state.notices import NOTICES
from assets.storage.state.object_journal import delete_copies
from assets.storage.state.verdicts import VERDICTS
from resources.database.statements import among


def purge_records(lease: Lease, catalogue: Catalogue, scope: str, rows: RowValues, objects: Collection[str]) -> None:
    """Called before each round of deletes, and once more at the end.

    Under each table's key, `rows` has at least those that are about to go. Its other columns reach earlier ones.
    """
    journal = JOURNAL.c
    names_scope = [sa.func.instr(column, scope) > 0 for column in (journal.row_key, journal.before_row)]
    names_scope.append(sa.exists().where(parts_of_entry(), sa.func.instr(PARTS.c.text, scope) > 0))
    if not accounts_of(catalogue).is_scope(scope):  # A bare id, such as 7, is part of many a text.
        names_scope = []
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
    examples = [
        sa.update(VERDICTS).values(
            examples="[]", coverage=sa.func.json_remove(VERDICTS.c.coverage, "$.unclaimed_example")
        ),
        sa.update(NOTICES).values(example=None, listed=None),
        sa.update(REPAIRS).values(example=None),
        sa.delete(DIFFERENCES),
    ]
    entries = [sa.delete(JOURNAL).where(condition) for condition in conditions]
    copies = delete_copies(accounts_of(catalogue).id_of(scope), objects)
    lease.write([*entries, copies, sa.delete(PARTS).where(without_entry()), *examples])
    clear_cache(lease.services.settings)


def _journalled_with(table: Table, columns: Sequence[str], values: Collection[Key]) -> sa.ColumnElement[bool]:
    """Also where the row went with another table's, and so was journalled in that one's name."""
    journal = JOURNAL.c
    # The start of a long row is not JSON. Version 0.1 wrote a row as an array.
    row = sa.func.iif(sa.func.json_valid(journal.before_row), journal.before_row, None)
    fields = [
        sa.func.coalesce(
            sa.func.json_extract(row, f'$."{folded(name)}"'),
            sa.func.json_extract(journal.row_key, f"$[{list(table.key).index(name)}]")
            if name in table.key
            else sa.func.json_extract(row, f"$[{table.names.index(name)}]"),
        )
        for name in columns
    ]
    is_its_row = of_requests(sa.func.lower(REQUESTS.c.target) == folded(table.name))
    return is_its_row & among([sa.cast(field, sa.Text) for field in fields], [list(map(str, v)) for v in values])
