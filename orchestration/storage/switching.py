"""Write-back in `switching` for a bucket that has no queue. With one, its follower does that."""

import json

import dagster as dg

from assets.storage.actions.cadence import comparison_cost_ms
from assets.storage.catalogue import Catalogue
from assets.storage.follow.row_changes import RowChanges, find_row_changes, pause_ms, switching_tables
from assets.storage.follow.throttle import requests_so_far
from assets.storage.state.state import read_state
from jobs.storage.write_back import carry_rows_to_store
from orchestration.storage.triggers import UNDER_WAY
from resources.clock import HOUR, MINUTE, to_iso
from resources.services import Databases, Services, Stores


@dg.sensor(
    job_name=carry_rows_to_store.name,
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Writes back the tables in `switching` whose rows have changed.",
)
def row_changes(
    context: dg.SensorEvaluationContext,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
) -> dg.SensorResult | dg.SkipReason:
    services, last = Services.using(databases, stores), json.loads(context.cursor or "{}")
    if (now := services.now()) < last.get("next_at", 0):
        return dg.SkipReason(f"To fit the budget, the rows are next read at {to_iso(last['next_at'])}.")
    if context.instance.get_runs_count(dg.RunsFilter(job_name=carry_rows_to_store.name, statuses=UNDER_WAY)):
        return dg.SkipReason("A write-back is under way.")
    if not (tables := switching_tables(services, catalogue.tables)):
        return dg.SensorResult(skip_reason="No table is in `switching`.")
    state = read_state(services, catalogue, tables)
    changes = find_row_changes(services, state, tables, RowChanges())
    pause = pause_ms(services, changes.rows_read, requests_so_far(services, tables))
    found = changes.digest and f"{changes.digest}@{now // HOUR}"  # What a run has left is tried again hourly.
    if is_due := bool(found) and found != last.get("found"):
        pause = max(pause, comparison_cost_ms(services, [state[table].parity for table in tables]))
    config = {"ops": {carry_rows_to_store.nodes[0].name: {"config": {"tables": [table.name for table in tables]}}}}
    return dg.SensorResult(
        [dg.RunRequest(run_config=config)] if is_due else [],
        None if is_due else "No row has changed.",
        json.dumps({"found": found, "next_at": now + pause - MINUTE}),  # Ticks are a minute apart by themselves.
    )
