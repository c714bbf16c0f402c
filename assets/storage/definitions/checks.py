"""The checks on each filled table, and the one on the objects that no table claims."""

from collections.abc import Iterator, Sequence

from assets.checks import Check, CheckResult, Scalar, Severity, as_code
from assets.storage.actions.gate import Gate, gates
from assets.storage.actions.sync import TableReport
from assets.storage.catalogue import Catalogue, Kind, Outcome, Phase, Table, table_check
from assets.storage.compare.listing import StoreListing
from assets.storage.state.ownership import TAKE_OVER
from assets.storage.state.verdicts import FOR_A_PERSON, OUT_OF_PARITY, Parity
from resources.clock import to_iso
from resources.services import Services
from resources.settings import BUCKET

PARITY, ATTENTION, GATE = "count_parity", "nothing_invalid_or_in_conflict", "cut_over_gate"
MATCHING = "declaration_matches_objects"
CLAIMED = Check(
    ("r2", "other"),
    "every_json_object_is_claimed",
    "Each JSON object in the bucket is read by a table, or named under `ignore`.",
    Severity.WARNING,
)
KEYS_CLAIMED = "every_key_is_claimed"
_CHECKS = {
    PARITY: (
        "Source and table add up, with nothing missing, different, extra, unreadable or stranded.",
        Severity.ERROR,
    ),
    ATTENTION: ("Every object can be mapped, and no row waits for a person to settle it.", Severity.WARNING),
    MATCHING: ("The source and each column match something, and nothing beside them is left out.", Severity.WARNING),
    GATE: ("Nothing blocks cut-over. `edgekeeper gate` asks the same without the cache.", Severity.WARNING),
}
COMPARING = frozenset({*_CHECKS, CLAIMED.name, KEYS_CLAIMED})  # The checks that need a store.

Evaluated = tuple[Check, CheckResult]


def claim_checks(catalogue: Catalogue) -> dict[str, Check]:
    """By store."""
    said = "Each key in the namespace is read by a table, or named under `ignore`. It lists the whole namespace."
    return {
        name: CLAIMED if name == BUCKET else Check(("kv", name), KEYS_CLAIMED, said, Severity.WARNING)
        for name in catalogue.stores
    }


def checks_of(table: Table) -> list[Check]:
    left_out = {GATE} if table.kind is Kind.DERIVED else set()
    left_out |= {MATCHING} if table.optional else set()
    return [table_check(table, name, *described) for name, described in _CHECKS.items() if name not in left_out]


def evaluate(
    services: Services, reports: Sequence[TableReport], *, with_gate: bool | None = None
) -> Iterator[Evaluated]:
    """By default the gate is left out before dual-write, where it is neither open nor anything to put right."""
    is_due = {report.table: report.phase.is_read_from_d1 for report in reports}
    gated = [
        r.parity
        for r in reports
        if r.table.kind is Kind.MOVED and (is_due[r.table] if with_gate is None else with_gate)
    ]
    gate_of = {gate.table: gate for gate in gates(services, gated)} if gated else {}
    for report in reports:
        for check in checks_of(report.table):
            if check.name == PARITY:
                yield check, _parity(report.parity)
            elif check.name == ATTENTION:
                yield check, _attention(report.parity)
            elif check.name == MATCHING:
                yield check, _matching(report)
            elif report.table in gate_of:
                yield check, _gate(gate_of[report.table])


def evaluate_claims(catalogue: Catalogue, store: str, listing: StoreListing) -> CheckResult:
    noun = "JSON object" if store == BUCKET else "key"
    keys = sorted(catalogue.mask_object_key(key) for key in listing.unclaimed_examples.values())
    if not (count := listing.unclaimed.total()):
        return CheckResult(True, f"No {noun} is left out.", {"unclaimed": 0})
    return CheckResult(
        False,
        f"No table claims {count:,} {noun}{'s' * (count > 1)}, such as {as_code(keys[0])}. "
        "`edgekeeper survey` shows their patterns: declare a table, or name the keys under `ignore`.",
        {"unclaimed": count},
        [{"object": key} for key in keys],
    )


def _parity(parity: Parity) -> CheckResult:
    figures: dict[str, Scalar] = {"source_count": parity.source_count, "table_count": parity.table_count}
    figures |= {outcome.value: parity.outcomes[outcome] for outcome in Outcome}
    examples = parity.examples([*OUT_OF_PARITY, *FOR_A_PERSON, Outcome.PENDING, Outcome.EXPECTED])
    if parity.problem:
        return CheckResult(False, f"Nothing is written to it: {parity.problem}. {TAKE_OVER}", figures, examples)
    if found := parity.describe(OUT_OF_PARITY):
        shards = [shard for shard, verdict in parity.shards.items() if shard and verdict.count(OUT_OF_PARITY)]
        figures |= {"shards": ", ".join(shards)} if shards else {}
        cause = _first_cause(parity, [Outcome.UNREADABLE, Outcome.STRANDED])
        return CheckResult(False, f"{found}{cause}. See `edgekeeper diff {parity.table.name}`.", figures, examples)
    if parity.uncompared:
        said = f"Shards not compared yet: {', '.join(parity.uncompared)}."
        return CheckResult(False, said, figures, examples, Severity.WARNING)
    return CheckResult(
        True, f"{parity.source_count:,} sources and {parity.table_count:,} rows add up.", figures, examples
    )


def _attention(parity: Parity) -> CheckResult:
    figures = {outcome.value: parity.outcomes[outcome] for outcome in FOR_A_PERSON}
    if found := parity.describe(FOR_A_PERSON):
        said = f"{found}{_first_cause(parity, FOR_A_PERSON)}. See `edgekeeper diff {parity.table.name}`."
        return CheckResult(False, said, figures, parity.examples(FOR_A_PERSON))
    if parity.uncompared:
        return CheckResult(False, f"Shards not compared yet: {', '.join(parity.uncompared)}.", figures)
    return CheckResult(True, "Nothing needs a person.", figures)


def _matching(report: TableReport) -> CheckResult:
    if report.phase is Phase.CUT_OVER:
        return CheckResult(True, "In cut-over the objects may go.")
    if gaps := report.parity.gaps:
        return CheckResult(False, " ".join(f"{gap[0].upper()}{gap[1:]}." for gap in gaps))
    if report.parity.uncompared:
        return CheckResult(False, f"Shards not compared yet: {', '.join(report.parity.uncompared)}.")
    return CheckResult(True, "The source and each column match something.")


def _gate(gate: Gate) -> CheckResult:
    blockers = "; ".join(gate.blockers) or "none"
    figures = {"phase": gate.phase.value, "blockers": blockers, "earliest": to_iso(gate.earliest)}
    if gate.phase is Phase.CUT_OVER:
        return CheckResult(
            gate.is_open, "It has been cut over." if gate.is_open else f"Already cut over, but: {blockers}.", figures
        )
    closed = f"Closed until {to_iso(gate.earliest)[:10]} at the earliest: {blockers}."
    return CheckResult(gate.is_open, "The gate is open." if gate.is_open else closed, figures)


def _first_cause(parity: Parity, outcomes: Sequence[Outcome]) -> str:
    for found in parity.examples(outcomes, 1):
        return f" ({as_code(found['object'] or found['row'])}: {found['reason']})"
    return ""
