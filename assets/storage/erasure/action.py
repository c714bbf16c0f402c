"""Previewing or erasing an account, for the command and the launchpad alike."""

from dataclasses import dataclass

from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.catalogue import Catalogue, account_digest
from assets.storage.erasure.erase import Erasure, erase, preview
from assets.storage.erasure.previews import record_preview, use_preview
from assets.storage.erasure.scope import scope_named
from assets.storage.erasure.tombstone import unfinished_scope
from resources.errors import UsageError
from resources.services import Services


@dataclass(frozen=True)
class EraseRequest:
    account: str  # A scope, or its reference.
    confirm: str = ""  # The account's reference. Without it, a preview.
    needs_preview: bool = True  # Not so for `--yes`, which is typed afresh each time.


def erase_account(services: Services, catalogue: Catalogue, request: EraseRequest, run_id: str) -> Erasure:
    scope = scope_named(services, catalogue, request.account)
    reference = account_digest(scope)
    if not request.confirm:
        shown = preview(services, catalogue, scope)
        record_preview(services, reference)
        return shown
    advice = "Nothing was erased. Launch it without `confirm` for a preview, and then with that preview's reference."
    if request.confirm != reference:
        raise UsageError(f"`confirm` is not this account's reference. {advice}")
    if not use_preview(services, reference) and request.needs_preview and not unfinished_scope(services, reference):
        raise UsageError(f"This account has no preview of the last hour that has not been used. {advice}")
    return erase(services, catalogue, scope, run_id)


def compare_afterwards(services: Services, catalogue: Catalogue, run_id: str) -> list[TableReport]:
    """Or the verdicts and row counts from before the erasure would stand."""
    request = SyncRequest(mode=Mode.CHECK, tables=catalogue.tables, is_summary=True, run_id=run_id)
    return list(sync(services, catalogue, request).tables.values())
