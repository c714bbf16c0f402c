"""The asset check that fails while an erasure is unfinished."""

from dataclasses import asdict

from assets.storage.catalogue import Audit, Catalogue, Check, CheckResult
from assets.storage.erasure.scope import accounts_of
from assets.storage.erasure.tombstone import unfinished_erasures
from resources.database.address import OPS
from resources.services import Services

_EXAMPLES = 20


def erasure_audit(catalogue: Catalogue) -> Audit:
    """On the asset that holds the accounts' objects, or else on the first table with an owner."""
    asset: tuple[str, ...]
    if (start := accounts_of(catalogue).prefix) is None:
        table = min(catalogue.tables, key=lambda table: not table.owner)
        asset = ("d1", table.database, table.name)
    else:
        prefix = catalogue.all_prefixes.get(start[: start.find("/") + 1])
        asset = ("r2", prefix.name if prefix else "other")
    return Audit(OPS, [Check(asset, "erasures_are_finished", "No erasure was killed or failed halfway.")], _evaluate)


def _evaluate(services: Services) -> list[CheckResult]:
    unfinished = unfinished_erasures(services.ops)
    description = str(unfinished[0]) if unfinished else "No erasure is unfinished."
    examples = [asdict(erasure) for erasure in unfinished[:_EXAMPLES]]
    return [CheckResult(not unfinished, description, {"unfinished": len(unfinished)}, examples)]
