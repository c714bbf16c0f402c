"""Stops a run that would change more than drift can explain, as one against the wrong bucket would."""

from collections.abc import Sequence

import sqlalchemy as sa

from assets.storage.catalogue import Table
from assets.storage.engine.findings import Finding
from resources.services import Services

FREE_ROWS = 10
FREE_SHARE = 0.05


def objection(
    services: Services, table: Table, changes: Sequence[Finding], *, rows_in_scope: int, done: int, confirmed: int
) -> str | None:
    """`done` counts the rows that the run has already deleted or overwritten, and `confirmed` those it was allowed."""
    deletes = sum(change.action == "delete" for change in changes)
    total = done + sum(change.action != "insert" for change in changes)
    if total <= max(confirmed, done):
        return None
    if total > FREE_ROWS and total > FREE_SHARE * rows_in_scope:
        harm = f"delete or overwrite {total:,} of {rows_in_scope:,} rows"
    elif deletes == len(changes) and deletes >= rows_in_scope and deletes >= _count(services, table):
        harm = "empty the table"
    else:
        return None
    return (
        f"The brake left {table.name} alone: the run would {harm}. See `edgekeeper diff {table.name}`; if that is "
        f"right, run again with `--confirm {table.name}={total}`, or set `confirm` in the launchpad."
    )


def _count(services: Services, table: Table) -> int:
    return int(services.database(table.database).execute(sa.select(sa.func.count()).select_from(table.sql)).scalar())
