"""Backfill, reconcile and the checks, started by a command and summed up for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from assets.storage.actions.status import written_by
from assets.storage.actions.sync import Mode
from assets.storage.catalogue import SHARDS, Catalogue, Table
from assets.storage.definitions.checks import COMPARING
from assets.storage.definitions.specs import keys_to_fill
from assets.storage.definitions.tables import table_assets
from jobs.storage.sync import over_shards, sync_job
from orchestration.launch import FinishedRun, run_job, run_job_on_executor
from resources.errors import EdgekeeperError
from resources.services import Services


@dataclass
class CheckedRun:
    run_id: str
    failure: EdgekeeperError | None
    checks: list[dict[str, Any]]  # The last result of each, by asset and name.
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def failed_checks(self) -> list[dict[str, Any]]:
        return [check for check in self.checks if not check["passed"]]

    @property
    def exit_status(self) -> int:
        """A failed check leaves its run green, so the checks are asked too."""
        if self.failure:
            return self.failure.exit_status
        return int(any(check["severity"] == "error" for check in self.failed_checks))


def run_sync(
    services: Services,
    catalogue: Catalogue,
    mode: Mode,
    tables: Sequence[Table],
    shards: Sequence[str] = (),
    confirm: Mapping[str, int] = {},
) -> CheckedRun:
    keys = keys_to_fill(catalogue, tables, sharded=True if shards else None)
    is_everything = keys == keys_to_fill(catalogue, catalogue.tables)
    options = over_shards(mode, (shards or SHARDS) if any(table.sharding for table in tables) else (), confirm)
    options["asset_selection"] = None if is_everything else keys
    if services.settings.cluster.redis:
        run = _checked(run_job_on_executor(services.settings, mode.value, **options))
    else:
        job = sync_job(catalogue, mode, dg.in_process_executor)
        alone = dg.Definitions(assets=[table_assets(catalogue)], jobs=[job])
        run = _checked(run_job(services, job.name, among=alone, may_fail=True, **options))
    run.checks = [check for check in run.checks if check["name"] in COMPARING]  # Not the audits.
    if run.checks:  # Otherwise it never got as far as the tables.
        run.tables = written_by(services, [run.run_id], tables)
    return run


def run_checks(services: Services) -> CheckedRun:
    return _checked(run_job(services, "audit", may_fail=True))


def _checked(run: FinishedRun[Any]) -> CheckedRun:
    evaluations = run.execution.get_asset_check_evaluations()
    last = {(each.asset_key.to_user_string(), each.check_name): each for each in evaluations}
    checks = [
        {
            "asset": asset,
            "name": name,
            "passed": evaluation.passed,
            "severity": "error" if evaluation.severity is dg.AssetCheckSeverity.ERROR else "warning",
            "description": evaluation.description,
            "metadata": {label: _plain(entry) for label, entry in evaluation.metadata.items()},
        }
        for (asset, name), evaluation in sorted(last.items())
    ]
    return CheckedRun(run.run_id, run.failure, checks)


def _plain(entry: dg.MetadataValue[Any]) -> Any:
    if isinstance(entry, dg.TableMetadataValue):
        return [dict(record.data) for record in entry.records]
    return entry.value if isinstance(entry.value, str | int | float | list | dict | None) else str(entry.value)
