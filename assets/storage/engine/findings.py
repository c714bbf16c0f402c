"""What a comparison finds."""

from collections import Counter, defaultdict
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
    table: Table
    started_at: int
    listings: dict[str, str]  # The shards that were compared, and a digest of each one's objects.
    table_counts: Counter[str]
    findings: list[Finding] = field(default_factory=list)

    def having(self, *outcomes: Outcome) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome in outcomes]

    def count_as_repaired(self, finding: Finding) -> None:
        self.table_counts[finding.shard] += {"insert": 1, "update": 0, "delete": -1}[finding.action]
        if finding.after is None:  # With neither key nor source, it is no longer counted.
            finding.outcome, finding.key = Outcome.EXPECTED, None
        else:
            finding.outcome, finding.reason = finding.outcome_once_repaired, finding.remark
        finding.before = finding.after = None

    def update(self, later: "Comparison") -> None:
        """Take a second look at some shards in place of the first."""
        self.findings = [finding for finding in self.findings if finding.shard not in later.listings] + later.findings
        self.listings |= later.listings
        for shard in later.listings:
            self.table_counts[shard] = later.table_counts[shard]

    def verdicts(
        self, catalogue: Catalogue, run_id: str, earlier: dict[str, Verdict], repaired: set[str]
    ) -> dict[str, Verdict]:
        by_shard = defaultdict(list)
        for finding in self.findings:
            if finding.key or finding.source:
                by_shard[finding.shard].append(finding)
        verdicts = {}
        for shard, listing in self.listings.items():
            findings = by_shard[shard]
            outcomes = Counter(finding.outcome.value for finding in findings)
            examples = [
                finding.describe(catalogue, self.table)
                for outcome in sorted(outcomes.keys() - {Outcome.SAME})
                for finding in [found for found in findings if found.outcome == outcome][:_EXAMPLES_PER_OUTCOME]
            ]
            is_clean = shard not in repaired and not any(outcomes[outcome] for outcome in OUT_OF_PARITY)
            clean_since = (earlier[shard].clean_since if shard in earlier else None) or self.started_at
            verdicts[shard] = Verdict(
                run_id,
                self.started_at,
                source_count=sum(finding.source is not None for finding in findings),
                table_count=self.table_counts[shard],
                outcomes=outcomes,
                examples=examples,
                listing=listing,
                clean_since=clean_since if is_clean else None,
            )
        return verdicts
