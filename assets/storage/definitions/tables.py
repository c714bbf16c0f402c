"""The prefixes, the tables that are filled from them, and their checks: one step, so that a run lists only once."""

from collections.abc import Iterator, Sequence, Set
from typing import Any

import dagster as dg
from pydantic import Field

from assets import display
from assets.checks import CheckResult
from assets.steps import OUTCOME, records_errors
from assets.storage.actions.sync import Mode, SyncReport, SyncRequest, TableReport, sync
from assets.storage.catalogue import SHARDS, Catalogue, Phase
from assets.storage.catalogue.sharding import WHOLE, parse_shards
from assets.storage.changes import Counts
from assets.storage.compare.listing import Listing, namespace_path
from assets.storage.definitions import results
from assets.storage.definitions.checks import CLAIMED, checks_of, claim_checks, evaluate, evaluate_claims
from assets.storage.definitions.events import show_audits, table_events, table_figures
from assets.storage.definitions.keys import table_key, table_name
from assets.storage.definitions.specs import prefix_specs, table_spec
from resources.dagster_internals import log_with_metadata
from resources.errors import EdgekeeperError, UsageError
from resources.services import Databases, Services, Stores
from resources.settings import BUCKET

STEP = "sync_tables"
# A job's default for `delete`. Its default config cannot be that: of a partitioned job, Dagster uses it neither in the
# launchpad nor in a launch without a partition, and refuses a partition backfill that brings config of its own.
DELETES_TAG = "edgekeeper/deletes"

Figures = dict[str, Any]


class ConfirmConfig(dg.Config):
    confirm: dict[str, int] = Field({}, description="By table: the number of rows that the brake has asked about.")

    def confirmed(self, catalogue: Catalogue) -> dict[str, int]:
        return {catalogue.table(table_name(name)).name: rows for name, rows in self.confirm.items()}


class SyncConfig(ConfirmConfig):
    delete: bool | None = Field(
        None, description="Also delete the rows whose source has gone. By default, only the job `reconcile` does."
    )
    shards: list[str] = Field(
        [], description="In place of partitions: 0 to f, other, or ranges such as 0-7. None is all."
    )


def table_assets(catalogue: Catalogue) -> dg.AssetsDefinition:
    prefixes = prefix_specs(catalogue)
    checks = [*claim_checks(catalogue).values(), *(check for table in catalogue.tables for check in checks_of(table))]

    @dg.multi_asset(
        name=STEP,
        description="List the stores, compare them with the tables, and write what the phase allows.",
        specs=[*prefixes.values(), *(table_spec(catalogue, table) for table in catalogue.tables)],
        check_specs=[check.spec() for check in checks],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    @records_errors
    def sync_tables(
        context: dg.AssetExecutionContext,
        config: SyncConfig,
        databases: dg.ResourceParam[Databases],
        stores: dg.ResourceParam[Stores],
        catalogue: dg.ResourceParam[Catalogue],
    ) -> Iterator[Any]:
        services = Services.using(databases, stores).reporting_to(context.log.info)
        selected, report = context.selected_asset_keys, None
        shards = context.partition_keys if selected and _is_ranged(context) else SHARDS
        if config.shards:
            if _is_ranged(context):  # Dagster would show all its partitions as filled.
                raise UsageError("Choose either partitions or `shards`, and not both.")
            shards = parse_shards(config.shards)
        counted = {path: spec for path, spec in prefixes.items() if spec.key in selected}
        if selected:
            deletes = context.run.tags.get(DELETES_TAG) == "true" if config.delete is None else config.delete
            tables = [table for table in catalogue.tables if table_key(table) in selected]
            in_part = {namespace_path(table.store) for table in tables}  # Listed only as far as the tables need.
            whole = {path: spec for path, spec in counted.items() if path not in in_part}
            request = SyncRequest(
                mode=Mode.RECONCILE if deletes else Mode.BACKFILL,
                tables=tables,
                shards=shards,
                confirm=config.confirmed(catalogue),
                is_summary=True,
                counted={path: shards if spec.partitions_def else SHARDS for path, spec in whole.items()},
                run_id=context.run.run_id,
            )
            report = sync(services, catalogue, request)
            for path, spec in counted.items():
                figures = _listed(report.listing, path, shards if spec.partitions_def else [WHOLE])
                yield from _materialised(context, spec.key, figures)
            yield from _tables_materialised(context, report)
            others = [each for name, each in report.cascaded_into.items() if name not in report.tables]
            for event in table_events(services, others):
                context.log_event(event)
        has_listed_all = all(path in counted for path in _paths(catalogue, BUCKET)) and len(shards) == len(SHARDS)
        yield from _check_results(services, catalogue, context, report, has_listed_all=has_listed_all)
        if report:
            compared = [*report.tables.values(), *report.cascaded_into.values()]
            show_audits(
                context.op_execution_context,
                services,
                {*selected, *(table_key(each.table) for each in compared)},
                compared,
            )
            _show_what_was_written(context, catalogue, list(report.tables.values()))
            if objections := [table.objection for table in report.tables.values() if table.objection]:
                raise EdgekeeperError(" ".join(objections))

    return sync_tables


def _show_what_was_written(context: dg.AssetExecutionContext, catalogue: Catalogue, reports: list[TableReport]) -> None:
    changed = [report for report in reports if report.counts.total]
    said = f"Compared {display.counted(len(reports), 'table')}: "
    said += f"{results.in_words(report.counts for report in changed) or 'nothing was written'}."
    shown = display.tables(
        tables=results.table_rows(changed),
        shards=results.shard_rows(changed),
        examples=results.example_rows(catalogue, changed),
        unresolved=results.unresolved_rows(reports),
    )
    page = display.link(display.page_of_tables([report.table for report in reports]))
    log_with_metadata(context.op_execution_context, "What this run wrote.", {OUTCOME: said, **shown, **page})


def _check_results(
    services: Services,
    catalogue: Catalogue,
    context: dg.AssetExecutionContext,
    report: SyncReport | None,
    *,
    has_listed_all: bool,
) -> Iterator[dg.AssetCheckResult]:
    """What the run has just compared is not compared again."""
    selected: Set[dg.AssetCheckKey] = context.selected_asset_check_keys
    tables = [table for table in catalogue.tables if any(check.key in selected for check in checks_of(table))]
    claims = {store: check for store, check in claim_checks(catalogue).items() if check.key in selected}
    reports = dict(report.tables) if report else {}
    listings = {BUCKET: report.listing.of[BUCKET]} if report and has_listed_all and BUCKET in claims else {}
    unlisted = [] if report else list(claims)
    if (rest := [table for table in tables if table.name not in reports]) or unlisted:
        counted = {path: SHARDS for store in unlisted for path in _paths(catalogue, store)}
        request = SyncRequest(mode=Mode.CHECK, tables=rest, counted=counted, is_summary=True, run_id=context.run.run_id)
        reports |= (checked := sync(services, catalogue, request)).tables
        listings |= {store: checked.listing.of[store] for store in unlisted}
    for check, result in evaluate(services, [reports[table.name] for table in tables if table.name in reports]):
        if check.key in selected:
            yield check.output(result)
    for table in [table for table in tables if table.name not in reports]:
        absent = CheckResult(
            False, f"{table.name} does not exist. `edgekeeper init` creates it.", severity=CLAIMED.severity
        )
        yield from (check.output(absent) for check in checks_of(table) if check.key in selected)
    for store, listing in listings.items():
        yield claims[store].output(evaluate_claims(catalogue, store, listing))


def _paths(catalogue: Catalogue, store: str) -> list[str]:
    """Those that cover a store."""
    if store != BUCKET:
        return [namespace_path(store)]
    return [path for path, spec in prefix_specs(catalogue).items() if spec.group_name == "bucket"]


def _listed(listing: Listing, path: str, shards: Sequence[str]) -> dict[str, Figures]:
    for store, found in listing.of.items():
        if path == namespace_path(store):
            return {WHOLE: {"keys": found.counts.total()}}
    counts, sizes = listing.of[BUCKET].counts, listing.of[BUCKET].sizes
    return {shard: {"objects": counts[path, shard], "bytes": sizes[path, shard]} for shard in shards}


def _tables_materialised(context: dg.AssetExecutionContext, report: SyncReport) -> Iterator[Any]:
    for name, found in report.tables.items():
        if found.phase is Phase.NONE:
            context.log.warning(f"{name} has no phase, so it was compared and not written.")
        if found.objection:
            continue
        figures = table_figures(found)
        if bookmark := report.bookmarks.get(found.table.database):
            figures["time_travel_bookmark"] = bookmark
        by_shard = {
            shard: figures | (_shard_figures(found, shard) if shard else {}) for shard in found.comparison.shards
        }
        yield from _materialised(context, table_key(found.table), by_shard)


def _shard_figures(report: TableReport, shard: str) -> Figures:
    """Which shard's deletes took other rows along is not known, so the first with a delete shows them all."""
    by_shard = report.written.by_shard
    first = min((name for name, counts in by_shard.items() if counts.deleted), default=None)
    counts = vars(by_shard.get(shard, Counts())) | {"cascaded": report.counts.cascaded * (shard == first)}
    return counts | {"dagster/partition_row_count": report.comparison.shards[shard].table_count}


def _materialised(context: dg.AssetExecutionContext, key: dg.AssetKey, by_shard: dict[str, Figures]) -> Iterator[Any]:
    if not _is_ranged(context):
        # Without a partition, Dagster takes no result for an asset that is partitioned, or made from one that is.
        for shard, figures in by_shard.items():
            yield dg.AssetMaterialization(key, metadata=figures, partition=shard or None)
    elif WHOLE in by_shard:
        yield dg.MaterializeResult(asset_key=key, metadata=by_shard[WHOLE])
    else:
        for shard, figures in by_shard.items():
            context.add_asset_metadata(figures, key, shard)
        yield dg.MaterializeResult(asset_key=key)


def _is_ranged(context: dg.AssetExecutionContext) -> bool:
    return bool(context.has_partition_key or context.has_partition_key_range)
