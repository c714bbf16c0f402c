"""Erasing an account, as a job."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.catalogue import Catalogue
from assets.storage.erasure.scope import fit_for_the_record, resolve
from assets.storage.records.tombstones import account_digest
from jobs.storage.sync import STORAGE_TAGS
from resources.errors import EdgekeeperError
from resources.services import Databases, Services, Stores

STEP = "erase_account"


class EraseConfig(dg.Config):
    account: str = Field(description="An anonymous scope, or the reference that `edgekeeper erase SCOPE` prints.")
    confirm: bool = Field(False, description="Erase for good. Without it, the run only counts what would go.")


def erase_job(catalogue: Catalogue) -> dg.JobDefinition:
    @dg.op(out=dg.Out(dict))
    @records_errors
    def remove(
        context: dg.OpExecutionContext,
        config: EraseConfig,
        databases: dg.ResourceParam[Databases],
        stores: dg.ResourceParam[Stores],
        catalogue: dg.ResourceParam[Catalogue],
        caller: dg.ResourceParam[Caller],
    ) -> Iterator[dg.Output[dict[str, Any]]]:
        from assets.storage.erasure.erase import erase, preview  # Every run pays for what the definitions import.

        services = Services.using(databases, stores).reporting_to(context.log.info)
        scope, run_id = resolve(services, catalogue, config.account), context.run.run_id
        erasure = erase(services, catalogue, scope, run_id) if config.confirm else preview(services, catalogue, scope)
        summary: dict[str, Any] = {"reference": account_digest(scope), "erased": config.confirm and not erasure.problem}
        summary |= erasure.to_json()
        caller.send(summary)
        yield dg.Output(summary, metadata=summary)
        if erasure.problem:
            raise EdgekeeperError(erasure.problem)

    # Dagster calls this while it plans a run, so a scope that it refuses is never stored.
    @dg.configured(remove, config_schema=EraseConfig.to_fields_dict())
    def erase_account(config: dict[str, Any]) -> dict[str, Any]:
        return config | {"account": fit_for_the_record(catalogue, config["account"])}

    return dg.GraphDefinition("erase", node_defs=[erase_account]).to_job(
        description="Remove one account's rows and objects for good, or only count them.",
        executor_def=dg.in_process_executor,
        tags=STORAGE_TAGS,
    )
