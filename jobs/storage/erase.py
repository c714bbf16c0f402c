"""Erasing an account, as a job."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.audits.audits import run_audit
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.events import show_tables
from assets.storage.erasure import action
from assets.storage.erasure.check import erasure_audit
from assets.storage.erasure.scope import accounts_of, is_non_personal
from jobs.storage.sync import STORAGE_TAGS
from resources.dagster_internals import forget_run_config
from resources.errors import EdgekeeperError, UsageError
from resources.services import Databases, Services, Stores


class EraseConfig(dg.Config):
    account: str = Field(description="The reference that `edgekeeper erase SCOPE` prints, or an anonymous scope.")
    confirm: str = Field(
        "", description="Leave it out for a preview. To erase for good, give that preview's reference within an hour."
    )


@dg.op(out=dg.Out(dict))
@records_errors
def erase_account(
    context: dg.OpExecutionContext,
    config: EraseConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
    erase_request: dg.ResourceParam[action.EraseRequest | None],
) -> Iterator[dg.Output[dict[str, Any]]]:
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
    yield dg.Output(erasure.to_json(), metadata=erasure.to_json())
    if erasure.problem:
        raise EdgekeeperError(erasure.problem)


NO_REQUEST = dg.ResourceDefinition.none_resource("Set by `edgekeeper erase`, whose scope no run's record may hold.")


@dg.job(executor_def=dg.in_process_executor, tags=STORAGE_TAGS)
def erase() -> None:
    """Remove one account's rows and objects for good, or only count them."""
    erase_account()


def _request_from(config: EraseConfig, context: dg.OpExecutionContext, catalogue: Catalogue) -> action.EraseRequest:
    account, confirm = config.account.strip(), config.confirm.strip()
    if not (is_non_personal(catalogue, account) and is_non_personal(catalogue, confirm)):
        forget_run_config(context.instance, context.run.run_id)
        anonymous = accounts_of(catalogue).anonymous
        raise UsageError(
            "Nothing was erased. `account` and `confirm` take the reference that `edgekeeper erase SCOPE` prints"
            + (f", and `account` also one whole scope, {anonymous}…/" if anonymous else "")
            + ". Other text may hold a sign-in id, so this run's configuration has been removed from its record."
        )
    return action.EraseRequest(account, confirm)
