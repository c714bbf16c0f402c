"""From one unit to its findings: its rows, then the phase, the account, the merge rule and the mapping's review."""

from collections.abc import Mapping
from dataclasses import replace

from assets.storage.catalogue import Invalid, Kind, Note, Outcome, Phase, Row, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.facts import Need, Question
from assets.storage.engine.findings import Finding
from assets.storage.engine.guarded import seal_excess
from assets.storage.engine.inquiry import Inquiry
from assets.storage.engine.merge import Merged, agrees, merge
from assets.storage.records.journal import encode_record
from resources.database.statements import MAX_VALUE_BYTES, row_bytes, to_json
from resources.digest import digest

ONLY_IN_D1 = "only in D1, which holds state that R2 lacks"
EXPIRING = "about to expire"

_SURELY_SMALL = MAX_VALUE_BYTES // 40  # Characters that no escaping can blow up to the limit.
_ROOM = MAX_VALUE_BYTES - 2000


def judge(unit: Inquiry, stored: Mapping[Key, Record], now: int) -> list[Finding]:
    """Raises `Need` until all is at hand, `Invalid` for a source that cannot be mapped, or a read's error."""
    findings = []
    needed: list[Question] = []  # Of all rows at once, or each row would cost a request of its own.
    for made in list(unit.table.derive(unit)):
        if isinstance(made, Note):
            findings.append(Finding(made.outcome, unit.shard, unit.objects[0].key, reason=made.reason))
            continue
        try:
            findings.append(_judge_row(unit, made if isinstance(made, Row) else Row(made), stored, now))
        except Need as need:
            needed += need.questions
    if needed:
        raise Need(*dict.fromkeys(needed))
    return findings


def judge_sourceless(table: Table, shard: str, record: Record, *, is_ours: bool, now: int) -> Finding:
    """A row that no object makes."""
    key = table.key_of(record)
    if table.expiry and table.expiry.is_near(table.named(record)[table.expiry.column], now):
        return Finding(Outcome.EXPECTED, shard, key=key, reason=EXPIRING)
    if table.kind is Kind.MOVED and not is_ours:
        return Finding(Outcome.EXPECTED, shard, key=key, reason=ONLY_IN_D1)
    if None in key:
        return Finding(Outcome.INVALID, shard, key=key, reason="the row's key is NULL")
    owner = table.owner_of(record)
    return _if_it_fits(Finding(Outcome.EXTRA, shard, key=key, reason="no object makes it", before=record, owner=owner))


def _judge_row(unit: Inquiry, row: Row, stored: Mapping[Key, Record], now: int) -> Finding:
    table, state = unit.table, unit.facts.state
    wanted = table.record(row.values)
    key = table.key_of(wanted)
    before, phase = stored.get(key), state.phase(table.name)
    owner = row.owner or table.owner_of(wanted)
    found = Finding(Outcome.EXPECTED if row.remark else Outcome.SAME, unit.shard, unit.objects[0].key, key, row.remark)
    is_moved, is_same = table.kind is Kind.MOVED, agrees(wanted, before)
    if table.shard_of(wanted) != unit.shard:
        raise Invalid("its row belongs to another shard than its key")
    if is_moved and phase is Phase.CUT_OVER:
        return found if is_same else replace(found, outcome=Outcome.EXPECTED, reason="the object is frozen")

    is_ours = is_moved and before is not None and state.is_ours(table, before)
    if isinstance(owner, str) and owner and _has_gone(unit, owner):
        if before and (is_ours or not (is_moved or unit.ask("has objects", owner))):
            return replace(found, outcome=Outcome.EXTRA, reason="its account has gone", before=before, owner=owner)
        return replace(found, outcome=Outcome.EXPECTED, reason="its account has gone")
    if is_same:
        return found
    former = table.owner_of(before) if before and is_ours and phase is Phase.DUAL_WRITE else None
    if isinstance(former, str) and former != owner and _has_gone(unit, former):  # The next look inserts the new row.
        return replace(found, outcome=Outcome.EXTRA, reason="its account has gone", before=before, owner=former)

    merged = merge(table, phase, wanted, before, is_ours=is_ours, now=now)
    if row.review and merged.outcome is not Outcome.EXPECTED:
        asked = dict(unit.asked)
        review = row.review(table.named(before) if before else None)
        if isinstance(review, Note):
            found.outcome, found.reason = review.outcome, review.reason
            return (
                _disputed(found, table, wanted, before, merged, owner) if review.outcome is Outcome.CONFLICT else found
            )
        if review:
            merged = merge(table, phase, table.record({**row.values, **review}), before, is_ours=is_ours, now=now)
            if merged.outcome is Outcome.SAME:
                return replace(found, outcome=Outcome.EXPECTED, reason=f"{', '.join(review)} cannot be trusted yet")
            unit.is_cacheable = False
        elif merged.outcome is not Outcome.CONFLICT:
            unit.asked = asked  # Once the row is written, nothing that the review looked at matters to it.

    frozen_at = state.stays[table.name].frozen_at
    if is_moved and before is None and frozen_at and max(listed.uploaded for listed in unit.objects) < frozen_at:
        found.outcome, found.reason = Outcome.CONFLICT, "the object was frozen, and the app may have deleted its row"
        return _disputed(found, table, wanted, before, merged, owner)

    columns = ", ".join(merged.columns)
    if merged.outcome is Outcome.EXPECTED:
        return replace(found, outcome=Outcome.EXPECTED, reason=f"D1 is ahead in {columns}")
    found.outcome, found.reason = merged.outcome, f"differs in {columns}" if columns else row.remark
    if merged.outcome is Outcome.CONFLICT:
        return _disputed(found, table, wanted, before, merged, owner)
    found.before, found.after, found.owner = before, merged.after, owner
    if row.remark or (is_moved and before):
        left = merge(table, phase, wanted, merged.after, is_ours=is_ours, now=now).columns
        found.remark = f"D1 is ahead in {', '.join(left)}" if left else row.remark
    return _if_it_fits(found)


def _has_gone(unit: Inquiry, owner: str) -> bool:
    accounts = unit.facts.catalogue.accounts
    if accounts is None:
        return False
    if unit.objects[0].key.startswith(owner) and accounts.is_scope(owner):
        return unit.facts.state.is_being_erased(owner)
    return not unit.ask("alive", owner)


def _disputed(
    found: Finding, table: Table, wanted: Record, before: Record | None, merged: Merged, owner: str | None
) -> Finding:
    """A settlement holds for as long as both sides say what they said."""
    positions = [table.names.index(name) for name in merged.columns]
    sides = [(wanted[position], before[position]) for position in positions] if before else wanted
    conflict = digest((table.name, found.key, sides))[:12]
    return replace(found, before=before, after=merged.after, owner=owner, conflict=conflict)


def _if_it_fits(change: Finding) -> Finding:
    """The statement carries the new row and its guard; the journal the key and the old row, as JSON inside JSON."""
    values = (*(change.before or ()), *(change.after or ()))
    if sum([len(value) for value in values if isinstance(value, str | bytes)]) < _SURELY_SMALL:
        return change
    key, old = (len(to_json(encode_record(record or ())).encode()) for record in (change.key, change.before))
    old = old + seal_excess(change.before) if change.before else 0
    if key + old + row_bytes(change.after or ()) < _ROOM:
        return change
    reason = "the row is over D1's limit of 2 MB" + (", counted with the row that it replaces" if old else "")
    return replace(change, outcome=Outcome.INVALID, reason=reason, before=None, after=None)
