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
from orchestration.launch import FinishedRun, run_job, run_job_on_executor
from orchestration.storage.triggers import over_shards
from resources.errors import EdgekeeperError
from resources.services import Services


@dataclass
class Runs:
    run_ids: list[str] = field(default_factory=list)
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    checks: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)  # The last result of each.
    failure: EdgekeeperError | None = None

    def add(self, run: FinishedRun[Any]) -> None:
        result = run.execution
        self.run_ids.append(result.run_id)
        self.failure = self.failure or run.failure
        for evaluation in result.get_asset_check_evaluations():
            asset = evaluation.asset_key.to_user_string()
            self.checks[asset, evaluation.check_name] = {
                "asset": asset,
                "name": evaluation.check_name,
                "passed": evaluation.passed,
                "severity": "error" if evaluation.severity is dg.AssetCheckSeverity.ERROR else "warning",
                "description": evaluation.description,
                "metadata": {label: _plain(entry) for label, entry in evaluation.metadata.items()},
            }

    @property
    def failed_checks(self) -> list[dict[str, Any]]:
        return [check for _, check in sorted(self.checks.items()) if not check["passed"]]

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
) -> Runs:
    runs = Runs()
    keys = keys_to_fill(catalogue, tables, sharded=True if shards else None)
    is_everything = keys == keys_to_fill(catalogue, catalogue.tables)
    options = over_shards(mode, (shards or SHARDS) if any(table.sharding for table in tables) else (), confirm)
    options["asset_selection"] = None if is_everything else keys
    if services.settings.cluster.redis:
        runs.add(run_job_on_executor(services.settings, mode.value, **options))
    else:
        runs.add(run_job(services, mode.value, may_fail=True, **options))
    runs.checks = {key: found for key, found in runs.checks.items() if found["name"] in COMPARING}  # Not the audits.
    if runs.checks:  # Otherwise it never got as far as the tables.
        runs.tables = written_by(services, runs.run_ids, tables)
    return runs


def run_checks(services: Services) -> Runs:
    runs = Runs()
    runs.add(run_job(services, "audit", may_fail=True))
    return runs


def _plain(entry: dg.MetadataValue[Any]) -> Any:
    if isinstance(entry, dg.TableMetadataValue):
        return [dict(record.data) for record in entry.records]
    return entry.value if isinstance(entry.value, str | int | float | list | dict | None) else str(entry.value)
