"""Stops runs that would remove or overwrite more than the app's own work can explain."""

from collections.abc import Sequence
from dataclasses import dataclass

from assets.storage.catalogue import Kind, Phase, Table
from assets.storage.changes import Change


@dataclass(frozen=True, kw_only=True)
class Harm:
    """What one run would do to one table, as far as it counts."""

    rows: int  # In all, with those that the run has changed already.
    cascaded: int = 0  # Of those, in other tables.
    prior: int = 0  # Of those, rows that may have been there before Edgekeeper knew the table.
    earlier: int = 0  # Counted for other runs in the last 24 hours.
    table_rows: int = 0
    empties_table: bool = False
    emptied_by_triggers: Sequence[str] = ()
    is_in_store: bool = False  # It is write-back's.


def is_counted(table: Table, phase: Phase, change: Change, *, is_filled: bool, is_object_new: bool) -> bool:
    """A first backfill does not count, nor an edit that is carried over from the side that rules.

    `is_object_new`: it was uploaded since the last comparison. That is asked only of a row with no agreement.
    """
    earlier = change.earlier
    if change.after is None or (table.kind is Kind.MOVED and phase is Phase.DUAL_WRITE and is_filled):
        return True
    is_edit = change.agreement.objects != earlier.objects if earlier.objects else is_object_new
    if change.before is None:
        return bool(earlier) and (table.kind is Kind.MOVED or not is_edit)
    return not is_edit and any(old not in (None, new) for old, new in zip(change.before, change.after, strict=True))


def objection(table: Table, harm: Harm) -> str | None:
    """Why the run must wait for a person, if it must."""
    total = harm.rows + harm.earlier
    if harm.rows and total > table.brake.rows and total > table.brake.share * harm.table_rows:
        cause = f"delete, overwrite or repair {_rows(harm.rows - harm.cascaded)} of its {harm.table_rows:,}"
        if harm.is_in_store:
            cause = f"remove {_rows(harm.rows)} of its {harm.table_rows:,} from the store"
        cause += f", and take {_rows(harm.cascaded)} of other tables along" if harm.cascaded else ""
        cause += f", after {harm.earlier:,} in the last 24 hours" if harm.earlier else ""
    elif harm.empties_table and 0 < table.brake.share < 1:  # A limit in rows holds for a table's last ones too.
        cause = "remove all its rows from the store" if harm.is_in_store else "empty the table"
    elif harm.prior:
        cause = f"delete {_rows(harm.prior)} that the table may have had before Edgekeeper first wrote to it"
    elif harm.emptied_by_triggers:
        cause = f"fire a trigger that deletes from {', '.join(harm.emptied_by_triggers)}, which `undo` cannot take back"
    else:
        return None
    look, again = (" --all", "`edgekeeper write-back`") if harm.is_in_store else ("", "again")
    return (
        f"The brake left {table.name} alone: the run would {cause}. See `edgekeeper diff {table.name}{look}`; if that "
        f"is right, run {again} with `--confirm {table.name}={harm.rows}`, or set `confirm` in the launchpad."
    )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
