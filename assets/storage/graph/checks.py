"""Three checks on each filled table: count parity, what needs a person, and the gate."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import Any

import dagster as dg

from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.control.gate import Gate, gates
from assets.storage.engine.sync import Mode, Report, Request, sync
from assets.storage.keys import table_key
from assets.storage.records.verdicts import FOR_A_PERSON, OUT_OF_PARITY, Parity
from resources.clock import to_iso
from resources.services import Services

PARITY, ATTENTION, GATE = "count_parity", "nothing_invalid_or_in_conflict", "cut_over_gate"
_DESCRIPTIONS = {
    PARITY: "Source and table add up, with nothing missing, different, extra or unreadable.",
    ATTENTION: "Every object can be mapped, and no row waits for a person to settle it.",
    GATE: "In dual-write: nothing blocks cut-over. `edgekeeper gate` asks the same without the cache.",
}
COMPARING = frozenset(_DESCRIPTIONS)
_WARN, _ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR


def check_keys(tables: Sequence[Table], *names: str) -> list[dg.AssetCheckKey]:
    return [dg.AssetCheckKey(table_key(table), name) for table in tables for name in names]


def check_specs(catalogue: Catalogue) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(key.name, asset=key.asset_key, description=_DESCRIPTIONS[key.name])
        for key in check_keys(catalogue.tables, *_DESCRIPTIONS)
    ]


def check_results(
    services: Services, catalogue: Catalogue, selected: Set[dg.AssetCheckKey], known: Report | None, run_id: str
) -> Iterator[dg.AssetCheckResult]:
    """What the run has just compared is not compared again."""
    tables = [table for table in catalogue.tables if selected & set(check_keys([table], *_DESCRIPTIONS))]
    reports = dict(known.tables) if known else {}
    if rest := [table for table in tables if table.name not in reports]:
        reports |= sync(services, catalogue, Request(mode=Mode.CHECK, tables=rest, run_id=run_id)).tables
    gated = [found.parity for found in reports.values() if check_keys([found.table], GATE)[0] in selected]
    found_gates = {gate.table: gate for gate in gates(services, gated)} if gated else {}
    for table in tables:
        for key in filter(selected.__contains__, check_keys([table], *_DESCRIPTIONS)):
            if table.name not in reports:
                result = _result(False, f"{table.name} does not exist. `edgekeeper init` creates it.", {})
            elif key.name == GATE:
                result = _gate(found_gates[table])
            else:
                result = (_parity if key.name == PARITY else _attention)(reports[table.name].parity)
            yield dg.AssetCheckResult(asset_key=key.asset_key, check_name=key.name, **result)


def _parity(parity: Parity) -> dict[str, Any]:
    metadata = {
        "source_count": parity.source_count,
        "table_count": parity.table_count,
        **{outcome.value: parity.outcomes[outcome] for outcome in Outcome},
        **_examples(parity, [*OUT_OF_PARITY, *FOR_A_PERSON, Outcome.PENDING, Outcome.EXPECTED]),
    }
    name = parity.table.name
    if found := parity.describe(OUT_OF_PARITY):
        shards = [shard for shard, verdict in parity.shards.items() if shard and verdict.count(OUT_OF_PARITY)]
        where = {"shards": ", ".join(shards)} if shards else {}
        said = f"{found}{_first_cause(parity, [Outcome.UNREADABLE])}. See `edgekeeper diff {name}`."
        return _result(False, said, metadata | where, _ERROR)
    if parity.uncompared:
        return _result(False, f"Shards not compared yet: {', '.join(parity.uncompared)}.", metadata)
    return _result(True, f"{parity.source_count:,} sources and {parity.table_count:,} rows add up.", metadata, _ERROR)


def _attention(parity: Parity) -> dict[str, Any]:
    metadata = {outcome.value: parity.outcomes[outcome] for outcome in FOR_A_PERSON} | _examples(parity, FOR_A_PERSON)
    if found := parity.describe(FOR_A_PERSON):
        cause = _first_cause(parity, FOR_A_PERSON)
        return _result(False, f"{found}{cause}. See `edgekeeper diff {parity.table.name}`.", metadata)
    return _result(True, "Nothing needs a person.", metadata)


def _gate(gate: Gate) -> dict[str, Any]:
    metadata = {
        "phase": gate.phase.value,
        "blockers": "; ".join(gate.blockers) or "none",
        "earliest": to_iso(gate.earliest),
    }
    if gate.phase is not Phase.DUAL_WRITE:
        return _result(True, f"The gate is watched in dual-write, and the phase is {gate.phase}.", metadata)
    closed = f"Closed until {to_iso(gate.earliest)[:10]} at the earliest: {metadata['blockers']}."
    return _result(gate.is_open, "The gate is open." if gate.is_open else closed, metadata)


def _first_cause(parity: Parity, outcomes: Sequence[Outcome]) -> str:
    """A description is Markdown and a client chooses its keys, so the key stands in a code span that it cannot end."""
    for found in parity.examples(outcomes, 1):
        key = re.sub(r"[`\r\n]", "?", found["object"] or found["row"])
        return f" (`{key}`: {found['reason']})"
    return ""


def _examples(parity: Parity, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """As a table and not as Markdown, so that a key stays text."""
    records = [dg.TableRecord(dict(example)) for example in parity.examples(outcomes)]
    return {"examples": dg.MetadataValue.table(records)} if records else {}


def _result(
    passed: bool, description: str, metadata: dict[str, Any], severity: dg.AssetCheckSeverity = _WARN
) -> dict[str, Any]:
    return {"passed": passed, "description": description, "metadata": metadata, "severity": severity}
