"""The probe round as Dagster ops: a planner, one mapped op for each shard, and a closing op."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from assets.display import MOST_ROWS, SERVERS_PAGE, counted, link, server_page, tables
from assets.fleet.definitions.events import show_round
from assets.fleet.health.alerting import send_server_alerts
from assets.fleet.ledger.expiry import trim_tool_history
from assets.fleet.ledger.history import refusal_to_check
from assets.fleet.ledger.rounds import RoundSummary, latest_opener, open_round, summarise_round
from assets.fleet.ledger.table_figures import round_figures, round_servers
from assets.fleet.probe.reasons import REASON_MEANINGS
from assets.fleet.rounds.plan import ShardPlan, plan_shards, with_late_shard
from assets.fleet.rounds.shard import ShardResult, raise_shard_errors, run_shard
from assets.fleet.site.masking import masked, url_secrets
from assets.steps import OUTCOME, records_errors
from jobs.fleet.naming import ServerConfig, named_server, secrets_masked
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
        with named_server(services, config.only_url) as url:
            plans = [ShardPlan(opened.id, shard=0, most_jobs=1, only_url=url)]
    else:
        plans = plan_shards(opened, probe, services.settings)
        if "dagster/schedule_name" in context.run.tags:
            plans = with_late_shard(opened, plans, probe, services.now())
    due = opened.backlog
    context.log.info(f"Due: {due.servers} servers on {due.hosts} hosts. Left by dead workers: {opened.closed_jobs}.")
    for plan in plans:
        yield dg.DynamicOutput(plan, mapping_key=str(plan.shard))


@dg.op(description="Open a round for one server.")
@records_errors
def plan_check(
    context: dg.OpExecutionContext, config: ServerConfig, databases: dg.ResourceParam[Databases]
) -> ShardPlan:
    with named_server(services := Services.using(databases), config.url) as url:
        return ShardPlan(open_round(services, context.run_id).id, shard=0, most_jobs=1, only_url=url)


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
    if plan.only_url and not (result.claimed or result.error):
        with secrets_masked(plan.only_url):
            raise refusal_to_check(Services.using(databases), plan.only_url)
    context.add_output_metadata({name: value for name, value in asdict(result).items() if value is not None})
    return result


@dg.op(description="Send alerts, list what the round found, and fail if a shard failed.")
@records_errors
def close_round(
    context: dg.OpExecutionContext, results: list[ShardResult], databases: dg.ResourceParam[Databases]
) -> RoundSummary:
    services = Services.using(databases)
    for error in send_server_alerts(services):
        context.log.warning(error)
    run_id = _opening_run(context, services)
    trim_tool_history(services, run_id)
    summary, figures = summarise_round(services, run_id), round_figures(services, run_id)
    figures["rounds"] |= {"shards": len(results), "seconds": summary.seconds}
    rows = list(map(_shown, round_servers(services, run_id, MOST_ROWS)))
    figures["runs"] |= tables(servers=rows)
    show_round(context, services, figures)
    raise_shard_errors([result.error for result in results])
    page = server_page(rows[0]["server"]) if len(rows) == 1 else SERVERS_PAGE
    context.add_output_metadata(
        {OUTCOME: _outcome(summary, figures["runs"], rows), **tables(servers=rows), **link(page)}
    )
    return summary


@dg.graph(description="Check the MCP servers that are due, in parallel, and attest each check.")
def probe_round() -> None:
    close_round(plan_round().map(probe_shard).collect())


@dg.graph(description="Check one server now, unless it was checked in the last ten minutes (an own one: four).")
def check_server() -> None:
    close_round([probe_shard(plan_check())])


def _opening_run(context: dg.OpExecutionContext, services: Services) -> str:
    """A re-execution that leaves out the planner goes on with the round of an earlier run."""
    run: dg.DagsterRun | None = context.run
    run_ids = [context.run_id]
    while run and run.parent_run_id:
        run_ids.append(run.parent_run_id)
        run = context.instance.get_run_by_id(run.parent_run_id)
    return (latest_opener(services, run_ids) if run_ids[1:] else None) or context.run_id


def _shown(job: dict[str, Any]) -> dict[str, str]:
    """Three columns, since a run's log has little room."""
    secrets = url_secrets(job["url"])
    reason = job["problem"] or REASON_MEANINGS.get(job["reason"], job["reason"])
    reason = reason or (job["unsigned_reason"] and f"unsigned: {job['unsigned_reason']}")
    status = f"{job['health']}, {job['status'].replace('_', ' ')}" if job["status"] else job["ending"] or "still open"
    return {"server": masked(job["url"], secrets), "status": status, "reason": masked(reason or "", secrets)}


def _outcome(summary: RoundSummary, runs: dict[str, int], rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "No server was ready for a check."
    if len(rows) == 1:
        found = "; ".join(filter(None, [rows[0]["status"], rows[0]["reason"]]))
        return f"Checked {rows[0]['server']}: {found.rstrip('.')}."
    listed = f" The first {len(rows)} are listed." if summary.jobs > len(rows) else ""
    found = f"{runs['up']:,} up, {runs['down']:,} down, {runs['unknown']:,} not known"
    return f"Checked {counted(summary.runs, 'server')} in {summary.seconds:.1f} s: {found}.{listed}"
