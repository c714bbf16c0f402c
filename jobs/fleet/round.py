"""The probe round as Dagster ops: a planner, one mapped op for each shard, and a closing op."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict

import dagster as dg
from pydantic import Field

from assets.fleet.definitions.tables import ledger_key
from assets.fleet.health.alerting import send_server_alerts
from assets.fleet.health.watched import WATCHED_CHECK, check_watched
from assets.fleet.ledger.expiry import trim_tool_history
from assets.fleet.ledger.rounds import RoundSummary, open_round, summarise_round
from assets.fleet.rounds.plan import ShardPlan, plan_shards, with_late_shard
from assets.fleet.rounds.shard import ShardResult, raise_shard_errors, run_shard
from assets.steps import records_errors
from resources.mcp.urls import parse_server_url
from resources.services import Databases, Services, Signing


class RoundConfig(dg.Config):
    """What is left out comes from the settings."""

    shards: int | None = Field(None, ge=0, le=100, description="The most shards. 0 is one plain loop.")
    batch: int | None = Field(None, ge=1, description="The servers that a shard takes, unless the fleet needs more.")
    concurrency: int | None = Field(None, ge=1, le=200, description="The checks that a shard keeps in flight.")
    only_url: str | None = Field(None, description="Check this one server now, whether it is due or not.")


@dg.op(out=dg.DynamicOut(ShardPlan), description="Close what dead workers left, and emit the shards that are needed.")
@records_errors
def plan_round(
    context: dg.OpExecutionContext, config: RoundConfig, databases: dg.ResourceParam[Databases]
) -> Iterator[dg.DynamicOutput[ShardPlan]]:
    services = Services.using(databases)
    opened = open_round(services, context.run_id)
    probe = services.settings.probe.model_copy(update=config.model_dump(exclude={"only_url"}, exclude_none=True))
    if config.only_url:
        plans = [ShardPlan(opened.id, shard=0, most_jobs=1, only_url=parse_server_url(config.only_url).url)]
    else:
        plans = plan_shards(opened, probe, services.settings)
        if "dagster/schedule_name" in context.run.tags:
            plans = with_late_shard(opened, plans, probe, services.now())
    due = opened.backlog
    context.log.info(f"Due: {due.servers} servers on {due.hosts} hosts. Left by dead workers: {opened.closed_jobs}.")
    for plan in plans:
        yield dg.DynamicOutput(plan, mapping_key=str(plan.shard))


@dg.op(description="Claim servers, check them, and record a probe run and an attestation for each.")
@records_errors
def probe_shard(
    context: dg.OpExecutionContext,
    plan: ShardPlan,
    databases: dg.ResourceParam[Databases],
    signer: dg.ResourceParam[Signing],
) -> ShardResult:
    try:
        result = asyncio.run(run_shard(Services.using(databases, signer=signer), plan))
    except Exception as error:  # The closing op would not run after a shard that raised.
        context.log.exception("The shard failed.")
        result = ShardResult(error=str(error))
    context.add_output_metadata(asdict(result))
    return result


@dg.op(description="Send alerts, count what the round did, and fail if a shard failed.")
@records_errors
def close_round(
    context: dg.OpExecutionContext, results: list[ShardResult], databases: dg.ResourceParam[Databases]
) -> RoundSummary:
    services = Services.using(databases)
    for error in send_server_alerts(services):
        context.log.warning(error)
    health = WATCHED_CHECK.evaluation(check_watched(services))
    context.log_event(health)  # type: ignore[arg-type]  # Its annotation leaves out evaluations.
    raise_shard_errors([result.error for result in results])
    trim_tool_history(services, context.run_id)
    summary = summarise_round(services, context.run_id)
    written: dict[str, dict[str, float]] = {
        "rounds": {"shards": len(results), "seconds": summary.seconds},
        "jobs": {"added": summary.jobs},
        "runs": {"added": summary.runs},
        "attestations": {"added": summary.runs, "signed": summary.signed},
    }
    for table, metadata in written.items():
        context.log_event(dg.AssetMaterialization(ledger_key(table), metadata=metadata))
    return summary


@dg.graph(description="Check the MCP servers that are due, in parallel, and attest each check.")
def probe_round() -> None:
    close_round(plan_round().map(probe_shard).collect())
