"""A check of an asset, its result, and the one place where both are turned into Dagster's types.

Dagster is imported only inside the methods that need it, so plain logic and commands can use this module cheaply.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import dagster as dg

Scalar = str | int | float | bool | None

ROOM_CHECK = "database_has_room"  # Storage evaluates it, also for the fleet's database.


def as_code(text: str) -> str:
    """Outside text for a description: in a Markdown code span that it cannot end."""
    return "`" + re.sub(r"[`\r\n]", "?", text) + "`"


class Severity(StrEnum):
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    description: str  # Dagster shows it as Markdown, so text from outside belongs in `examples`.
    figures: Mapping[str, Scalar] = field(default_factory=dict)
    examples: Sequence[Mapping[str, Scalar]] = ()  # Rows with the same columns, shown as a table of plain text.
    severity: Severity | None = None  # By default, that of its check.


@dataclass(frozen=True)
class Check:
    asset: tuple[str, ...]  # The asset key's path, such as ("d1", "core", "orders").
    name: str
    description: str
    severity: Severity = Severity.ERROR

    def severity_of(self, result: CheckResult) -> Severity:
        return result.severity or self.severity

    @property
    def key(self) -> "dg.AssetCheckKey":
        import dagster as dg

        return dg.AssetCheckKey(dg.AssetKey(self.asset), self.name)

    def spec(self) -> "dg.AssetCheckSpec":
        """For `specs` of a `multi_asset_check`, or `check_specs` of a `multi_asset`."""
        import dagster as dg

        return dg.AssetCheckSpec(self.name, asset=self.key.asset_key, description=self.description)

    def output(self, result: CheckResult) -> "dg.AssetCheckResult":
        """What the step that has this check's spec yields."""
        import dagster as dg

        return dg.AssetCheckResult(**self._dagster_fields(result))

    def evaluation(self, result: CheckResult) -> "dg.AssetCheckEvaluation":
        """What any other op passes to `context.log_event`, or a command to `instance.report_runless_asset_event`."""
        import dagster as dg

        return dg.AssetCheckEvaluation(**self._dagster_fields(result))

    def _dagster_fields(self, result: CheckResult) -> dict[str, Any]:
        import dagster as dg

        from assets.steps import as_advice

        metadata: dict[str, Any] = dict(result.figures)
        if result.examples:
            metadata["examples"] = dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in result.examples])
        is_error = self.severity_of(result) is Severity.ERROR
        return {
            "asset_key": self.key.asset_key,
            "check_name": self.name,
            "passed": result.passed,
            "severity": dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
            "description": as_advice(result.description),
            "metadata": metadata,
        }
