"""What a comparison finds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from assets.storage.catalogue import Catalogue, Outcome, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.records.verdicts import OUT_OF_PARITY, Verdict

DRIFT = frozenset({Outcome.MISSING, Outcome.DIFFERENT, Outcome.EXTRA})
_EXAMPLES_PER_OUTCOME = 3


@dataclass(slots=True)
class Finding:
    """The outcome of one row, or of an object that makes none. For drift, `before` and `after` are its repair."""

    outcome: Outcome
    shard: str
    source: str | None = None
    key: Key | None = None
    reason: str | None = None
    before: Record | None = None
    after: Record | None = None
    owner: str | None = None
    conflict: str | None = None  # Names this very disagreement, for settling it.
    remark: str | None = None  # Why the outcome will be `expected`, and not `same`, once it is repaired.
    is_ours: bool | None = None  # Whose `after` is, when an undo knows better than the writer's rule.

    @property
    def action(self) -> str:
        return "delete" if self.after is None else "insert" if self.before is None else "update"

    @property
    def outcome_once_repaired(self) -> Outcome:
        return Outcome.EXPECTED if self.remark else Outcome.SAME

    def describe(self, catalogue: Catalogue, table: Table, *, reveal: bool = False) -> dict[str, str]:
        key = self.key and (map(str, self.key) if reveal else catalogue.mask_row_key(table, self.key))
        source = self.source and (self.source if reveal else catalogue.mask_object_key(self.source))
        return {
            "outcome": self.outcome.value,
            "row": ", ".join(key or ()),
            "object": source or "",
            "reason": self.reason or "",
        }


@dataclass
class Comparison:
    """Each field but the first two is by shard."""

    table: Table
    started_at: int
    listings: dict[str, str] = field(default_factory=dict)  # A digest of the objects that were compared.
    table_counts: dict[str, int] = field(default_factory=dict)
    same: dict[str, int] = field(default_factory=dict)  # Nearly all rows are, so they are only counted.
    others: dict[str, list[Finding]] = field(default_factory=dict)

    @property
    def findings(self) -> list[Finding]:
        return [finding for findings in self.others.values() for finding in findings]

    @property
    def table_count(self) -> int:
        return sum(self.table_counts.values())

    def having(self, *outcomes: Outcome) -> list[Finding]:
        return [finding for findings in self.others.values() for finding in findings if finding.outcome in outcomes]

    def add(self, shard: str, listing: str, table_count: int, findings: Sequence[Finding]) -> None:
        self.listings[shard], self.table_counts[shard] = listing, table_count
        self.others[shard] = [finding for finding in findings if finding.outcome is not Outcome.SAME]
        self.same[shard] = len(findings) - len(self.others[shard])

    def update(self, later: "Comparison") -> None:
        """Take a second look at some shards in place of the first."""
        self.listings |= later.listings
        self.table_counts |= later.table_counts
        self.same |= later.same
        self.others |= later.others

    def count_as_repaired(self, done: Sequence[Finding]) -> None:
        for change in done:
            self.table_counts[change.shard] += (change.after is not None) - (change.before is not None)
            if change.after is None:  # If an object is left, it is one that makes no row.
                change.outcome, change.key = Outcome.EXPECTED if change.source else Outcome.SAME, None
            else:
                change.outcome, change.reason = change.outcome_once_repaired, change.remark
                self.same[change.shard] += change.outcome is Outcome.SAME
            change.before = change.after = None
        for shard in {change.shard for change in done}:
            self.others[shard] = [finding for finding in self.others[shard] if finding.outcome is not Outcome.SAME]

    def verdicts(
        self, catalogue: Catalogue, run_id: str, earlier: dict[str, Verdict], repaired: set[str]
    ) -> dict[str, Verdict]:
        verdicts = {}
        for shard, findings in self.others.items():
            outcomes = Counter(finding.outcome.value for finding in findings)
            examples = [
                finding.describe(catalogue, self.table)
                for outcome in sorted(outcomes)
                for finding in [found for found in findings if found.outcome == outcome][:_EXAMPLES_PER_OUTCOME]
            ]
            is_clean = shard not in repaired and not any(outcomes[outcome] for outcome in OUT_OF_PARITY)
            clean_since = (earlier[shard].clean_since if shard in earlier else None) or self.started_at
            verdicts[shard] = Verdict(
                run_id,
                self.started_at,
                source_count=self.same[shard] + sum(finding.source is not None for finding in findings),
                table_count=self.table_counts[shard],
                outcomes=outcomes + Counter({Outcome.SAME.value: self.same[shard]}),
                examples=examples,
                listing=self.listings[shard],
                clean_since=clean_since if is_clean else None,
            )
        return verdicts
