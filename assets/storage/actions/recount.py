"""Keeps a table's verdicts true across a change of a few rows, without comparing their shards.

The rows' units are compared by key before and after the change, and each verdict moves by the difference. A verdict
keeps its time and gives no evidence to the gate. It loses a finding only if it lists that very row.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.agreement import ABSENT, UNKNOWN
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Catalogue, Kind, Outcome, Table
from assets.storage.findings import EXAMPLES_PER_OUTCOME, Finding, ShardFindings
from assets.storage.state.differences import Difference, listed_with, store_differences
from assets.storage.state.state import TableState
from assets.storage.state.verdicts import (
    OUT_OF_PARITY,
    UNRESOLVED,
    Verdict,
    read_parities,
    store_verdicts,
    stored_verdicts,
)
from resources.database.statements import Statement

MOST_ROWS = 1000
_ALWAYS_FEW, _SHARE = 20, 0.05


def can_recount(known: TableState, rows: int) -> bool:
    """Whether the rows are few enough to cost less than a listing, and no trigger may change others with them."""
    tables = known.introspection.tables(known.table.database).values()
    are_few = rows <= min(MOST_ROWS, max(_ALWAYS_FEW, known.parity.table_count * _SHARE))
    return are_few and not any(info.triggers_change(known.table) for info in tables)


class Recount:
    """Make it before the change, and `conclude` after."""

    def __init__(self, writer: Writer, table: Table, keys: Collection[str], *, tells_unanswered: bool = True) -> None:
        self._writer, self._services, self._table = writer, writer.lease.services, table
        self.request = SyncRequest(
            mode=Mode.CHECK,
            tables=[table],
            keys={table.store: keys},
            tells_unanswered=tells_unanswered,
            run_id=writer.run_id,
        )
        self._verdicts = stored_verdicts(self._services, table)
        self._listed = listed_with(self._services, table, self._verdicts)
        self.before = sync(self._services, writer.catalogue, replace(self.request, dry_run=True)).tables[table.name]

    def conclude(self, after: TableReport | None = None) -> TableReport | None:
        """`after` is from a run of `request`. Returns None if only a comparison of the shards can give the counts."""
        services, table, catalogue = self._services, self._table, self._writer.catalogue
        if not self._is_answered(self.before):
            return None
        after = after or sync(services, catalogue, self.request).tables[table.name]
        if not self._is_answered(after) or after.comparison.having(Outcome.UNREADABLE):
            return None
        verdicts, statements = {}, list[Statement]()
        for name, now in after.comparison.shards.items():
            amendment = _Amendment(table, self._verdicts[name], self._listed.get(name, ()))
            if not amendment.move(self.before.comparison.shards[name], now):
                return None
            verdicts[name] = amendment.verdict(catalogue, self.request.run_id, is_repaired=bool(after.counts.total))
            own_id, compared_at = self._writer.state[table].id, verdicts[name].compared_at
            statements += store_differences(table, own_id, compared_at, {name: amendment.listed})
        if verdicts:
            self._writer.lease.write([*statements, store_verdicts(services, table, verdicts)])
        [parity] = read_parities(services, [table])
        # A comparison that has ended meanwhile may have read the rows before they changed.
        is_overtaken = any(parity.shards[name].compared_at != each.compared_at for name, each in verdicts.items())
        return None if is_overtaken else replace(after, parity=parity)

    def _is_answered(self, report: TableReport) -> bool:
        return all(
            name in self._verdicts and not shard.is_unanswered and not any(found.is_loss for found in shard.others)
            for name, shard in report.comparison.shards.items()
        )


class _Amendment:
    """One shard's counts and listed differences, on their way from one verdict to the next."""

    def __init__(self, table: Table, verdict: Verdict, listed: Iterable[Difference]) -> None:
        self._table, self._verdict, self.listed = table, verdict, list(listed)
        self._outcomes, self._sources, self._rows = verdict.outcomes.copy(), verdict.source_count, verdict.table_count
        self._gone: list[Finding] = []
        self._new: list[Finding] = []

    def move(self, before: ShardFindings, after: ShardFindings) -> bool:
        """Returns False if it is not known how the verdict counted a row that has changed."""
        gone, self._new = list(_without(before.others, after.others)), list(_without(after.others, before.others))
        self._outcomes[Outcome.SAME] += after.same - before.same
        self._sources += after.same - before.same
        self._rows += after.table_count - before.table_count
        if not all(map(self._subtract, gone)) or {*map(_row, gone + self._new)} & {*map(_row, self.listed)}:
            return False
        self._outcomes.update(found.outcome for found in self._new)
        self._sources += sum(found.source is not None for found in self._new)
        self.listed += [found.difference() for found in self._new if found.outcome in UNRESOLVED]
        has_examples = all(self._count_listed(outcome) for outcome in UNRESOLVED if self._outcomes[outcome])
        return has_examples and min(self._sources, self._rows, *self._outcomes.values()) >= 0

    def verdict(self, catalogue: Catalogue, run_id: str, *, is_repaired: bool) -> Verdict:
        gone, current = (
            [found.describe(catalogue, self._table) for found in findings]
            for findings in (self._gone, [*map(_as_finding, self.listed), *self._new])
        )
        kept = [example for example in self._verdict.examples if example not in gone]
        examples: list[dict[str, str]] = []
        for outcome in sorted(+self._outcomes):
            alike = {tuple(each.values()): each for each in kept + current if each["outcome"] == outcome}
            examples += list(alike.values())[:EXAMPLES_PER_OUTCOME]
        is_clean = not (is_repaired or any(self._outcomes[outcome] for outcome in OUT_OF_PARITY))
        return replace(
            self._verdict,
            run_id=run_id,
            source_count=self._sources,
            table_count=self._rows,
            outcomes=+self._outcomes,
            examples=examples,
            clean_since=self._verdict.clean_since if is_clean else None,
        )

    def _subtract(self, found: Finding) -> bool:
        outcome = found.outcome
        if listed := next((each for each in self.listed if (each.outcome, _row(each)) == (outcome, _row(found))), None):
            self.listed.remove(listed)
            found = _as_finding(listed)
        elif self._outcomes[outcome] <= self._count_listed(outcome):
            return self._subtract_as_agreed(found)
        elif outcome is not Outcome.EXPECTED:  # It may be one of those that are counted and not listed, or a new one.
            return False
        self._gone.append(found)
        self._outcomes[outcome] -= 1
        self._sources -= found.source is not None
        return True

    def _subtract_as_agreed(self, found: Finding) -> bool:
        """The finding is newer than the verdict, which saw the row as its agreement has it, or not at all."""
        if not found.change or self._table.kind is not Kind.MOVED:
            return False
        earlier = found.change.earlier
        self._outcomes[Outcome.SAME] -= bool(earlier)
        self._sources -= bool(earlier)
        self._rows += (found.change.before is not None) - bool(earlier)
        return not earlier or {earlier.source, earlier.row}.isdisjoint([ABSENT, UNKNOWN])

    def _count_listed(self, outcome: Outcome) -> int:
        return sum(each.outcome is outcome for each in self.listed)


def _row(found: Finding | Difference) -> object:
    return found.key or (found.source, found.conflict)


def _as_finding(listed: Difference) -> Finding:
    return Finding(listed.outcome, "", listed.source, listed.key, listed.reason, listed.conflict)


def _without(findings: Sequence[Finding], others: Sequence[Finding]) -> Iterator[Finding]:
    left = Counter(found.difference() for found in others)
    for found in findings:
        left[name := found.difference()] -= 1
        if left[name] < 0:
            yield found
