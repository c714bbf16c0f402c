"""An asset for each table of the ledger. Rounds write most of them, so only `servers` can be materialised."""

import dagster as dg

from assets.display import SERVERS_PAGE, link
from assets.fleet.ledger.tables import asset_path
from resources.ops.schema import ops_columns

GROUP = "probes"
REGISTRY = dg.AssetKey(["registry", "servers"])


def ledger_key(table: str) -> dg.AssetKey:
    return dg.AssetKey(asset_path(table))


def _table(name: str, description: str, *sources: str | dg.AssetKey) -> dg.AssetSpec:
    columns = [dg.TableColumn(column, declared) for column, declared in ops_columns()[name].items()]
    return dg.AssetSpec(
        ledger_key(name),
        description=f"{description} Each round brings it up to date. [See the servers]({SERVERS_PAGE})",
        deps=[ledger_key(source) if isinstance(source, str) else source for source in sources],
        group_name=GROUP,
        kinds={"sqlite"},
        metadata={"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": f"ops.{name}"}
        | link(SERVERS_PAGE),
    )


SERVERS = _table(
    "servers",
    "One row per MCP server: its state, period, next due time and approved tools. Materialise it to sync the registry.",
    REGISTRY,
    "opt_outs",
)
WRITTEN_ELSEWHERE = [
    dg.AssetSpec(REGISTRY, description="One record per name in the MCP registry.", group_name=GROUP),
    _table("opt_outs", "One row per URL or host whose operator asked not to be checked."),
    _table("hosts", "One row per host: when it may next be checked, and how long a 429 has postponed it.", "servers"),
    _table("rounds", "One row per Dagster run of `probe_round`: its deadline, and the requests that it made.", "hosts"),
    _table("jobs", "One row per probe job: its server, shard, lease and ending.", "servers", "hosts", "rounds"),
    _table("runs", "One row per probe run: its status, fingerprints and assertions.", "jobs"),
    _table("attestations", "One row per probe run: a signed DSSE envelope, or the reason why there is none.", "runs"),
    _table("tool_lists", "One row per part of each distinct tool list that a probe run read.", "runs"),
    _table("tool_changes", "One row per probe run that found other tools than the one before.", "runs", "tool_lists"),
    _table("daily_health", "One row per server and UTC day: its checks that were up and down, and latencies.", "runs"),
    _table("incidents", "One row per outage of a server: its start, end and reason.", "runs"),
    _table("server_alerts", "One row per alert and destination: its text, and when it was sent.", "incidents"),
]
