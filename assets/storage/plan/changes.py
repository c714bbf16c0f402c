"""Which findings a run acts on."""

from collections.abc import Collection, Iterable
from enum import StrEnum

from assets.storage.catalogue import Outcome
from assets.storage.catalogue.schema import Key
from assets.storage.findings import DRIFT, Finding


class Mode(StrEnum):
    CHECK = "check"  # Changes no row.
    BACKFILL = "backfill"  # Inserts and updates.
    RECONCILE = "reconcile"  # Also deletes.
    # A reconcile as a phase is left. It waits for no second write, and puts back no row that the app has deleted.
    CATCH_UP = "catch-up"
    EXPIRE = "expire"  # Deletes the rows that have expired, and nothing else.
    SETTLE = "settle"  # Writes R2's side of the conflicts named, and nothing else.


def to_act_on(
    findings: Iterable[Finding], mode: Mode, *, is_complete: bool, inserted: Collection[Key], conflicts: Collection[str]
) -> list[Finding]:
    """`is_complete`: no object was unreadable. `inserted`: by this run, which may take its own rows back."""
    chosen = []
    for finding in findings:
        if not (change := finding.change) or mode is Mode.CHECK:
            continue
        if mode is Mode.SETTLE:
            is_wanted = finding.conflict in conflicts and finding.outcome is not Outcome.EXPECTED
        elif change.is_expiry or mode is Mode.EXPIRE:
            is_wanted = change.is_expiry and mode is not Mode.BACKFILL
        elif finding.outcome not in DRIFT and not finding.is_refused:
            is_wanted = False
        elif change.after is None:
            is_wanted = mode is not Mode.BACKFILL or change.key in inserted
        else:
            is_wanted = not (mode is Mode.CATCH_UP and change.before is None and finding.was_seen)
        if is_wanted and (is_complete or change.after is not None):
            chosen.append(finding)
    return chosen
