"""Three checks on each filled table: count parity, what needs a person, and the gate."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.control.gate import Gate, gates
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.keys import table_key
from assets.storage.records.verdicts import FOR_A_PERSON, OUT_OF_PARITY, Parity, read_parities
from assets.storage.setup import usable_tables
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


def table_checks(catalogue: Catalogue) -> dg.AssetChecksDefinition:
    specs = [
        dg.AssetCheckSpec(key.name, asset=key.asset_key, description=_DESCRIPTIONS[key.name])
        for key in check_keys(catalogue.tables, *_DESCRIPTIONS)
    ]

    @dg.multi_asset_check(specs=specs, can_subset=True)
    def check_tables(
        context: dg.AssetCheckExecutionContext, services: dg.ResourceParam[Services]
    ) -> Iterator[dg.AssetCheckResult]:
        selected = context.selected_asset_check_keys
        tables = [table for table in catalogue.tables if table_key(table) in {key.asset_key for key in selected}]
        parities = _parities(services.reporting_to(context.log.info), catalogue, tables, context.run.run_id)
        gated = [parity for table, parity in parities.items() if check_keys([table], GATE)[0] in selected]
        found_gates = {gate.table: gate for gate in gates(services, gated)} if gated else {}
        for table in tables:
            for key in filter(selected.__contains__, check_keys([table], *_DESCRIPTIONS)):
                if table not in parities:
                    result = _result(False, f"{table.name} does not exist. `edgekeeper init` creates it.", {})
                elif key.name == GATE:
                    result = _gate(found_gates[table])
                else:
                    result = (_parity if key.name == PARITY else _attention)(parities[table])
                yield dg.AssetCheckResult(asset_key=key.asset_key, check_name=key.name, **result)

    return check_tables


def _parities(services: Services, catalogue: Catalogue, tables: list[Table], run_id: str) -> dict[Table, Parity]:
    """What this run has just compared is not compared again."""
    tables = usable_tables(services, tables)
    parities = {parity.table: parity for parity in read_parities(services, tables)}
    if stale := [t for t in tables if all(verdict.run_id != run_id for verdict in parities[t].shards.values())]:
        report = sync(services, catalogue, Request(mode=Mode.CHECK, tables=stale, run_id=run_id))
        parities |= {found.table: found.parity for found in report.tables.values()}
    return parities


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
    return "".join(f" ({found['object'] or found['row']}: {found['reason']})" for found in parity.examples(outcomes, 1))


def _examples(parity: Parity, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """As a table and not as Markdown, so that a key stays text."""
    records = [dg.TableRecord(dict(example)) for example in parity.examples(outcomes)]
    return {"examples": dg.MetadataValue.table(records)} if records else {}


def _result(
    passed: bool, description: str, metadata: dict[str, Any], severity: dg.AssetCheckSeverity = _WARN
) -> dict[str, Any]:
    return {"passed": passed, "description": description, "metadata": metadata, "severity": severity}
