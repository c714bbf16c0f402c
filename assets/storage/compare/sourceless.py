"""A row that no object calls for."""

from assets.storage.agreement import ABSENT, NO_AGREEMENT, UNKNOWN, UNUSED, Agreement
from assets.storage.catalogue import Implied, Kind, Outcome, Phase
from assets.storage.catalogue.schema import Record
from assets.storage.changes import Action, Change
from assets.storage.compare.conflicts import SETTLED, conflict_id, unless_held
from assets.storage.findings import Finding
from assets.storage.plan.policy import Rule, Situation, rule_for, situation_of
from assets.storage.state.state import TableState

EXPIRING = "about to expire"


def compare_sourceless(known: TableState, shard: str, stored: Record, agreement: Agreement, now: int) -> Finding:
    table, key = known.table, known.table.key_of(stored)
    found = Finding(Outcome.EXPECTED, shard, key=key, agreement=agreement)
    if table.expiry and table.expiry.is_near(table.named(stored)[table.expiry.column], now):
        found.reason = EXPIRING
        return found
    situation, rule = Situation.SOURCE_WENT, Rule.TO_D1
    only_in_d1 = NO_AGREEMENT if known.phase is Phase.CUT_OVER else Agreement(ABSENT, UNKNOWN)
    if table.kind is Kind.MOVED:
        situation = situation_of(agreement, ABSENT, known.digests.row(stored))
        rule = rule_for(situation, known.phase)
        if table.outlives_objects:
            rule, only_in_d1 = Rule.KEEP, agreement.replace(source=ABSENT) or only_in_d1
    if isinstance(table.inverse, Implied) and agreement == UNUSED:
        if known.phase.is_read_from_d1:
            found.reason = "write-back has removed its last use"
            return found
        rule = Rule.TO_D1
    if rule is Rule.KEEP:
        found.reason, found.agreement = Situation.ROW_APPEARED.value, only_in_d1
        has_outlived = table.outlives_objects and agreement.row == known.digests.row(stored)
        found.ahead = None if has_outlived else Action.INSERT
        return found
    if None in key:
        found.outcome, found.reason = Outcome.INVALID, "the row's key is NULL"
        found.conflict = conflict_id(table.name, stored)
    else:
        owner = owner if isinstance(owner := table.owner_of(stored), str) else None
        found.change = Change(key, stored, None, known.place(stored), owner, earlier=agreement)
        found.outcome, found.reason = Outcome.EXTRA, situation.value
    if rule is Rule.CONFLICT and found.change:
        found.outcome, found.conflict = Outcome.CONFLICT, conflict_id(table.name, key, None, stored)
        found.agreement = agreement or only_in_d1
    if found.conflict in known.settled:
        ahead = Action.INSERT if found.change and table.kind is Kind.MOVED else None
        return Finding(Outcome.EXPECTED, shard, key=key, reason=SETTLED, agreement=only_in_d1, ahead=ahead)
    return unless_held(known, found) if found.outcome is Outcome.EXTRA else found
