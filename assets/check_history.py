"""A materialisation turns an asset's checks to "not evaluated", failed ones too. This keeps their results in view."""

from collections.abc import Iterable

import dagster as dg

from resources.clock import SECOND, to_iso
from resources.dagster_internals import last_check_results

AS_OF = "as_of"


def log_events(
    context: dg.OpExecutionContext, events: Iterable[dg.AssetMaterialization | dg.AssetCheckEvaluation]
) -> None:
    for event in events:
        context.log_event(event)  # type: ignore[arg-type]  # Its annotation leaves out evaluations.


def earlier_results(instance: dg.DagsterInstance, keys: Iterable[dg.AssetCheckKey]) -> list[dg.AssetCheckEvaluation]:
    """To be logged again, for checks that cost too much to evaluate each time. Each says when it was evaluated."""
    return [
        dg.AssetCheckEvaluation(
            asset_key=last.key.asset_key,
            check_name=last.key.name,
            passed=last.result.passed,
            severity=last.result.severity,
            description=last.result.description,
            metadata={AS_OF: f"{to_iso(int(last.logged_at * SECOND))[:19]}Z", **last.result.metadata},
        )
        for last in last_check_results(instance, keys)
    ]
