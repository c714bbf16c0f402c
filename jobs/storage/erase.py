"""Erasing an account, as a job."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import dagster as dg
from pydantic import Field

from assets.display import TABLES_PAGE, counted
from assets.steps import Caller
from assets.storage.audits.audits import run_audit
from assets.storage.catalogue import Catalogue, account_digest
from assets.storage.definitions.events import show_tables
from assets.storage.erasure import action
from assets.storage.erasure.check import erasure_audit
from assets.storage.erasure.erase import Erasure
from assets.storage.erasure.scope import accounts_of, is_non_personal, one_scope
from jobs.actions import Ending, action_job, finish
from jobs.storage.sync import STORAGE_TAGS
from resources.dagster_internals import forget_run_config
from resources.errors import UsageError
from resources.services import Databases, Services, Stores

_REMOVED = "(removed)"


class EraseConfig(dg.Config):
    account: str = Field(description="One account's id or scope, or the reference that a preview shows.")
    confirm: str = Field(
        "", description="Leave it out for a preview. To erase for good, give that preview's reference within an hour."
    )


@action_job("erase", STORAGE_TAGS)
def erase_account(
    context: dg.OpExecutionContext,
    config: EraseConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
    erase_request: dg.ResourceParam[action.EraseRequest | None],
) -> Ending:
    """Remove one account's rows and objects for good, or only count them."""
    services = Services.using(databases, stores).reporting_to(context.log.info)
    request = erase_request or _request_from(config, context, catalogue)
    try:
        erasure = action.erase_account(services, catalogue, request, context.run.run_id)
    finally:
        if request.confirm:
            audit = erasure_audit(catalogue)
            context.instance.report_runless_asset_event(audit.checks[0].evaluation(run_audit(services, audit)[0]))
    if request.confirm and erasure.objects + erasure.rows + erasure.mentions:
        show_tables(context, services, action.compare_afterwards(services, catalogue, context.run.run_id))
    caller.send(erasure)
    counts = {"rows": erasure.rows, "objects": erasure.objects, "mentions": erasure.mentions}
    yield from finish(
        _outcome(erasure),
        TABLES_PAGE,
        failure=erasure.problem,
        value=erasure.to_json(),
        found=({"what": what, "in": place, "count": n} for what, each in counts.items() for place, n in each.items()),
        examples=erasure.examples,
        kept=({"table": table, "because": reason} for table, reason in erasure.kept.items()),
        unreadable=({"object": problem} for problem in erasure.unreadable),
    )


erase = erase_account
NO_REQUEST = dg.ResourceDefinition.none_resource("Set by `edgekeeper erase`, whose scope no run's record may hold.")


def without_sign_in_ids(catalogue: Catalogue, run_config: Mapping[str, Any]) -> dict[str, Any]:
    """What the web server stores in place of the launchpad's config: a reference for a scope, and no other text."""
    given = run_config["ops"]["erase_account"]["config"]
    config = {name: text if is_non_personal(catalogue, text.strip()) else _REMOVED for name, text in given.items()}
    if config["account"] == _REMOVED:
        with suppress(UsageError):
            config["account"] = account_digest(one_scope(catalogue, given["account"].strip()))
    return {**run_config, "ops": {"erase_account": {"config": config}}}


def _request_from(config: EraseConfig, context: dg.OpExecutionContext, catalogue: Catalogue) -> action.EraseRequest:
    account, confirm = config.account.strip(), config.confirm.strip()
    if not (is_non_personal(catalogue, account) and is_non_personal(catalogue, confirm)):
        forget_run_config(context.instance, context.run.run_id)  # Another web server than ours has stored it.
        prefix = accounts_of(catalogue).prefix
        raise UsageError(
            f"Nothing was erased: `account` must be one whole {'id' if prefix is None else f'scope, {prefix}<id>/'}, "
            "or take the reference that a preview shows, as `confirm` must. The text was not kept."
        )
    return action.EraseRequest(account, confirm)


def _outcome(erasure: Erasure) -> str:
    counts = {"row": erasure.rows, "object": erasure.objects, "mention": erasure.mentions}
    found = ", ".join(counted(each.total(), noun) for noun, each in counts.items() if each)
    if erasure.erased:
        return f"Erased {found or 'what an earlier run had left'}."
    if not found:
        return "There is nothing to erase: no row or object of this account was found."
    return f"A preview: {found} would go. To erase them for good, add `confirm: '{erasure.reference}'`."
