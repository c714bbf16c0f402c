"""What a comparison finds."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec import Struct

from assets.storage.agreement import NO_AGREEMENT, Agreement
from assets.storage.catalogue import Catalogue, Outcome, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Action, Change
from assets.storage.packing import compressed, unpacked
from assets.storage.state.agreements import Revision
from assets.storage.state.differences import LISTED_PER_OUTCOME, Difference
from assets.storage.state.sightings import Sighting
from assets.storage.state.verdicts import OUT_OF_PARITY, UNRESOLVED, Coverage, Verdict

DRIFT = frozenset({Outcome.MISSING, Outcome.DIFFERENT, Outcome.EXTRA})
CHANGED_MEANWHILE = "it changed during the run"
EXAMPLES_PER_OUTCOME = 3
_LOSSES_THAT_ARE_ORDINARY = 10


def is_named_by(parts: Mapping[str, str], key: Iterable[object] | None) -> bool:
    """Whether a row's key spells out each part of its object's, so that no other object is likely to make it."""
    if key is None or key == tuple(parts.values()):
        return True
    spelled = "\0".join(map(str, key))
    return all(map(spelled.__contains__, parts.values()))


class Finding(Struct, eq=False, gc=False):
    """The outcome of one row, or of an object that makes none."""

    outcome: Outcome
    shard: str
    source: str | None = None
    key: Key | None = None
    reason: str | None = None
    conflict: str | None = None  # Names this very disagreement, for settling it.
    change: Change | None = None  # The repair of drift, or what settling for R2 would write.
    wanted: Record | None = None  # With a change: the row that the source calls for.
    reason_once_repaired: str | None = None  # Why the outcome will then be `expected`, and not `same`.
    agreement: Agreement | None = NO_AGREEMENT  # What holds now. None: whatever is stored.
    source_digest: str = ""  # Of the row that the source calls for, unless that is the stored one.
    uploaded: int = 0  # When its objects last changed.
    ahead: Action | None = None  # What the app has done to the row, and the store lacks.
    ahead_id: str = ""  # Names that very change.
    is_ahead_once_repaired: bool = False  # A merge has left the row some values of its own.
    other_sources: tuple[str, ...] = ()  # Of a row that is ahead: the further objects that make it.
    is_moving: bool = False  # The app changed it while the run looked.
    is_refused: bool = False  # The database would not take its repair.
    is_loss: bool = False  # After cut-over, its row has gone since the last comparison.

    @property
    def was_seen(self) -> bool:
        return bool(self.change and self.change.earlier)

    @property
    def outcome_once_repaired(self) -> Outcome:
        return Outcome.EXPECTED if self.reason_once_repaired else Outcome.SAME

    def describe(self, catalogue: Catalogue, table: Table, *, reveal: bool = False) -> dict[str, str]:
        key = self.key and (map(str, self.key) if reveal else catalogue.mask_row_key(table, self.key))
        source = self.source and (self.source if reveal else catalogue.mask_object_key(self.source))
        return {
            "outcome": self.outcome.value,
            "row": ", ".join(key or ()),
            "object": source or "",
            "reason": self.reason or "",
            "conflict": (self.outcome is not Outcome.EXPECTED and self.conflict) or "",
        }

    def difference(self) -> Difference:
        # The cache keeps a conflict without its change.
        can_take_source = bool(self.change) or self.outcome in (Outcome.CONFLICT, Outcome.STRANDED)
        return Difference(self.outcome, self.key, self.source, self.reason or "", self.conflict, can_take_source)


@dataclass
class ShardFindings:
    listing: str  # A digest of the objects that were compared.
    table_count: int
    coverage: Coverage
    same: int = 0  # Nearly all rows are, so they are only counted.
    others: list[Finding] = field(default_factory=list)
    further: Counter[Outcome] = field(default_factory=Counter)  # Those that `pack` has taken out of `others`.
    further_sources: int = 0
    _packed: list[bytes] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)  # Agreements that are not yet stored.
    losses: list[Revision] = field(default_factory=list)  # Those that would accept a loss.
    sightings: tuple[Mapping[str, Sighting], Mapping[str, Sighting]] = ({}, {})  # As they are now, and as stored.
    # The rest is of a partial comparison. By the keys of each unit that was compared: its part of `others`.
    by_unit: dict[tuple[str, ...], list[Finding]] = field(default_factory=dict)
    is_unanswered: bool = False  # A key may have changed rows that only a comparison of the whole shard can find.

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.outcome is Outcome.SAME:
                self.same += 1
            else:
                self.others.append(finding)

    def pack(self, refused: Container[str | None]) -> None:
        """Keeps the first of each outcome, and any that the run still needs. The rest take a fiftieth of the memory."""
        kept, rest, seen = list[Finding](), list[Finding](), Counter[Outcome]()
        for found in self.others:
            seen[found.outcome] += 1
            is_needed = found.is_moving or found.is_loss or found.conflict in refused
            (kept if is_needed or seen[found.outcome] <= LISTED_PER_OUTCOME else rest).append(found)
        if rest:
            fields = [(f.outcome.value, f.shard, f.source, f.key, f.reason, f.conflict, f.uploaded) for f in rest]
            self.others, self._packed = kept, [*self._packed, compressed(fields)]
            self.further.update(found.outcome for found in rest)
            self.further_sources += sum(found.source is not None for found in rest)

    def every(self, outcomes: Collection[Outcome]) -> Iterator[Finding]:
        """With those that are packed, which have lost their changes."""
        yield from (found for found in self.others if found.outcome in outcomes)
        wanted = {outcome.value: outcome for outcome in outcomes if self.further[outcome]}
        for outcome, shard, source, key, reason, conflict, uploaded in unpacked(self._packed if wanted else ()):
            if outcome in wanted:
                yield Finding(wanted[outcome], shard, source, key, reason, conflict, uploaded=uploaded)


@dataclass
class Comparison:
    table: Table
    started_at: int
    shards: dict[str, ShardFindings] = field(default_factory=dict)
    is_partial: bool = False  # It is of some units, and says nothing of the rest of their shards.

    @property
    def findings(self) -> list[Finding]:
        """All but those that are `same`, or packed."""
        return list(self.findings_in(self.shards))

    @property
    def table_count(self) -> int:
        return sum(shard.table_count for shard in self.shards.values())

    @property
    def ahead(self) -> list[Finding]:
        """What write-back is to carry."""
        return [found for found in self.having(Outcome.EXPECTED, Outcome.INVALID) if found.ahead and found.ahead_id]

    @property
    def agreed_until(self) -> int:
        """Every object that is older was looked at, and has nothing that D1 is still to take."""
        refused = (finding for finding in self.having(Outcome.INVALID) if finding.is_refused)
        waiting = chain(self.every(*DRIFT, Outcome.CONFLICT, Outcome.PENDING), refused)
        return min(chain([self.started_at], (finding.uploaded for finding in waiting if finding.source)))

    def findings_in(self, shards: Iterable[str]) -> Iterator[Finding]:
        return (finding for shard in shards for finding in self.shards[shard].others)

    def having(self, *outcomes: Outcome) -> list[Finding]:
        return [finding for finding in self.findings_in(self.shards) if finding.outcome in outcomes]

    def every(self, *outcomes: Outcome) -> Iterator[Finding]:
        """`having`, and those that are packed."""
        return chain.from_iterable(shard.every(outcomes) for shard in self.shards.values())

    def update(self, later: "Comparison") -> None:
        """Take a later comparison of some shards in place of the earlier. What is new in it has only just changed."""
        earlier = chain.from_iterable(self.shards[name].every(list(Outcome)) for name in later.shards)
        known = {(found.key, found.outcome) for found in earlier if not (found.is_moving and found.outcome in DRIFT)}
        for finding in later.findings:
            finding.is_moving |= (finding.key, finding.outcome) not in known
        self.shards |= later.shards

    def question_losses(self, fresh: Iterable[str]) -> None:
        """After cut-over the app deletes rows as it likes. But most of a table, all at once, is for a person to see."""
        if self.is_partial:
            return
        lost, rows = [finding for finding in self.findings if finding.is_loss], self.table_count
        is_emptied = not rows and len(self.shards) == len(self.table.shards())
        if lost and (is_emptied or len(lost) > max(rows, _LOSSES_THAT_ARE_ORDINARY)):
            for finding in lost:
                finding.outcome = Outcome.CONFLICT
                finding.reason = "the row has gone since the last comparison, with most of the table"
        else:
            for name in fresh:
                self.shards[name].revisions += self.shards[name].losses

    def count_as_repaired(self, done: Sequence[Finding]) -> None:
        for finding in done:
            shard, change = self.shards[finding.shard], finding.change
            assert change
            shard.table_count += (change.after is not None) - (change.before is not None)
            if change.after is None:  # If an object is left, it is one that makes no row.
                finding.outcome, finding.key = Outcome.EXPECTED if finding.source else Outcome.SAME, None
            else:
                finding.outcome, finding.reason = finding.outcome_once_repaired, finding.reason_once_repaired
                shard.same += finding.outcome is Outcome.SAME
            finding.change, finding.conflict, finding.is_refused = None, None, False
        for name in {finding.shard for finding in done}:
            shard = self.shards[name]
            shard.others = [finding for finding in shard.others if finding.outcome is not Outcome.SAME]

    def differences(self) -> dict[str, list[Difference]]:
        """By shard: the first of each outcome that is unresolved."""
        most, by_shard = LISTED_PER_OUTCOME // len(self.table.shards()), {}
        for name, shard in self.shards.items():
            outcomes = sorted({finding.outcome for finding in shard.others}.intersection(UNRESOLVED))
            alike = ([found for found in shard.others if found.outcome is outcome][:most] for outcome in outcomes)
            by_shard[name] = [finding.difference() for findings in alike for finding in findings]
        return by_shard

    def verdicts(
        self, catalogue: Catalogue, run_id: str, earlier: Mapping[str, Verdict], repaired: set[str], problem: str | None
    ) -> dict[str, Verdict]:
        verdicts = {}
        for name, shard in self.shards.items():
            outcomes = Counter(finding.outcome.value for finding in shard.others)
            outcomes.update({outcome.value: count for outcome, count in shard.further.items()})
            examples = [
                finding.describe(catalogue, self.table)
                for outcome in sorted(outcomes)
                for finding in [found for found in shard.others if found.outcome == outcome][:EXAMPLES_PER_OUTCOME]
            ]
            is_clean = not (name in repaired or problem or any(outcomes[outcome] for outcome in OUT_OF_PARITY))
            clean_since = (earlier[name].clean_since if name in earlier else None) or self.started_at
            verdicts[name] = Verdict(
                run_id,
                self.started_at,
                source_count=shard.same
                + shard.further_sources
                + sum(finding.source is not None for finding in shard.others),
                table_count=shard.table_count,
                outcomes=outcomes + Counter({Outcome.SAME.value: shard.same}),
                examples=examples,
                listing=shard.listing,
                clean_since=clean_since if is_clean else None,
                coverage=shard.coverage,
                problem=problem,
            )
        return verdicts
