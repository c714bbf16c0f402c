"""What storage's actions found or wrote, as rows for the tables that a run shows. Every key is masked."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from assets.storage.actions.gate import Gate
from assets.storage.actions.sync import TableReport
from assets.storage.catalogue import Catalogue, Kind, Phase
from assets.storage.changes import Counts
from assets.storage.state.verdicts import UNRESOLVED
from resources.clock import to_minute

Row = dict[str, Any]


def in_words(counts: Iterable[Counts]) -> str:
    """Such as "3 inserted, 1 deleted". Empty if nothing was written."""
    each = list(map(vars, counts))
    sums = {name: sum(one[name] for one in each) for name in vars(Counts())}
    return ", ".join(f"{count:,} {name}" for name, count in sums.items() if count)


def count_columns(counts: Counts) -> Row:
    return vars(counts) | {"cascaded": counts.cascaded or None}


def table_rows(reports: Iterable[TableReport]) -> Iterator[Row]:
    for report in reports:
        state = {"rows": report.parity.table_count, "unresolved": report.parity.describe(UNRESOLVED)}
        yield {"table": report.table.name, "phase": report.phase.value, **count_columns(report.counts), **state}


def shard_rows(reports: Iterable[TableReport]) -> Iterator[Row]:
    for report in reports:
        for shard in report.table.shards() if report.table.sharding else ():
            if counts := report.written.by_shard.get(shard):
                yield {"table": report.table.name, "shard": shard, **count_columns(counts)}


def example_rows(catalogue: Catalogue, reports: Iterable[TableReport]) -> Iterator[Row]:
    for report in reports:
        for change in report.written.examples:
            cells = zip(report.table.names, change.before or (), change.after or (), strict=False)
            yield {
                "table": report.table.name,
                "change": change.action.value,
                "row": ", ".join(catalogue.mask_row_key(report.table, change.key)),
                "columns": ", ".join(name for name, old, new in cells if old != new),
            }


def finding_rows(findings: Iterable[Mapping[str, str]], **more: str) -> Iterator[Row]:
    """With the id that `settle` takes in front, where a narrow screen still shows it."""
    for found in findings:
        yield {**more, "id": found.get("conflict")} | {name: found[name] for name in found if name != "conflict"}


def findings_by_table(by_table: Mapping[str, Iterable[Mapping[str, str]]]) -> Iterator[Row]:
    for name, findings in by_table.items():
        yield from finding_rows(findings, table=name)


def unresolved_rows(reports: Iterable[TableReport]) -> Iterator[Row]:
    return findings_by_table({report.table.name: report.parity.examples(UNRESOLVED) for report in reports})


def gate_rows(gates: Iterable[Gate]) -> Iterator[Row]:
    for gate in gates:
        can_open = not gate.is_open and gate.table.kind is Kind.MOVED and gate.phase is not Phase.CUT_OVER
        yield {
            "table": gate.table.name,
            "phase": gate.phase.value,
            "gate": "open" if gate.is_open else "closed",
            "earliest": to_minute(gate.earliest) if can_open else None,
            "blocked by": "; ".join(gate.blockers),
        }
