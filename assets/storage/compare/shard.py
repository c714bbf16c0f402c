"""One shard of one table, while its findings come in."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache as cache_of
from itertools import islice
from typing import Any

from assets.storage.agreement import ABSENT, NO_AGREEMENT, Agreement, filled_columns
from assets.storage.catalogue import Invalid, Inverse, Kind, Note, Outcome, Phase, Row
from assets.storage.catalogue.mapping import MAX_ROWS_PER_UNIT, TOO_MANY_ROWS
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.ahead import review_ahead
from assets.storage.compare.cache import NoCache, UnitFindings
from assets.storage.compare.conflicts import SETTLED, conflict_id
from assets.storage.compare.expiry import EXPIRED, expired, expiry_of
from assets.storage.compare.listing import Listing
from assets.storage.compare.lookups import FetchRequired, LookupKey
from assets.storage.compare.rows import compare_row
from assets.storage.compare.sides import Sides
from assets.storage.compare.sourceless import EXPIRING, compare_sourceless
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import DRIFT, Finding, ShardFindings, is_named_by
from assets.storage.state.agreements import NOT_STORED, AgreementRows, Revision, StoredAgreement
from assets.storage.state.state import TableState
from assets.storage.state.verdicts import Coverage
from resources.errors import ObjectTooLargeError, StoreError

SECOND_WRITE = "the app's second write may be on its way"
_MAY_BE_PENDING = (Outcome.MISSING, Outcome.DIFFERENT, Outcome.CONFLICT)
_AGREEING = (Outcome.SAME, Outcome.EXPECTED)


class ShardComparison:
    def __init__(
        self,
        known: TableState,
        name: str,
        rows: list[Record],
        agreements: dict[str, StoredAgreement],
        cache: NoCache,
        now: int,
        pending_after: int | None,
    ) -> None:
        """An object that was uploaded after `pending_after` may still get the app's second write."""
        self.known, self.table, self.name, self._fit = known, known.table, name, known.fit
        self.stored: dict[Key, Record] = {}  # Here, rows go by their key's identity.
        self._repeated: dict[Key, int] = {}
        self._row_count = 0
        self._take_rows(rows)
        self.has_shared_rows = False
        self._agreements, self._cache, self._now, self._pending_after = agreements, cache, now, pending_after
        self._as_read, self._key_digest = dict(agreements), cache_of(known.fit.key_digest)
        self._is_moved, self._is_adopted = known.table.kind is Kind.MOVED, bool(known.adoption(name))
        self._made: dict[Key, Finding] = {}
        self._rowless: list[Finding] = []
        self._protected: dict[tuple[str, ...], set[tuple[Any, ...]]] = defaultdict(set)  # Values by their columns.
        self._expired: set[Key] = set()
        self._units = self._matched = 0

    def _take_rows(self, rows: list[Record]) -> None:
        keys = list(map(self._fit.identity, map(self.table.key_of, rows)))
        self.stored |= (taken := dict(zip(keys, rows, strict=True)))
        self._row_count += len(rows)
        self._repeated |= {key: n for key, n in Counter(keys).items() if n > 1} if len(taken) < len(rows) else {}

    def examine(self, unit: TrackedUnit) -> list[Finding]:
        """Raises `FetchRequired` until all is at hand."""
        expiry, source = self.table.expiry, unit.objects[0].key
        if expiry and expiry.is_near(self._from_key(source).get(expiry.column), self._now):
            result = UnitFindings([Finding(Outcome.EXPECTED, self.name, source, reason=EXPIRING)], True, -1)
        elif not unit.is_mapped and (recalled := self._cache.recall(unit, self._stored_row, self._agreed)):
            result = recalled
        else:
            self._cache.remember(unit, self._stored_row, result := self._map(unit))
        self._units += 1
        self._matched |= result.matched
        if result.is_incomplete:
            self._protect_from_deletion(source)
        for finding in result.findings:
            if finding.outcome is not Outcome.SAME:
                self._date(finding, unit)
            self.has_shared_rows = self.has_shared_rows or not is_named_by(unit.parts, finding.key)
            self._add(finding)
        return result.findings

    def finish(self, listing: Listing) -> ShardFindings:
        matched = [name for position, name in enumerate(self.table.names) if self._matched >> position & 1]
        coverage = Coverage(self._units, matched, *listing.unclaimed_beside(self.table, self.name))
        coverage.has_shared_rows = self.has_shared_rows
        result = ShardFindings(listing.digest(self.table, self.name), self._row_count, coverage)
        protected = []
        for key, record in self.stored.items():
            if key in self._made:
                continue
            is_protected = self._is_protected(record)
            agreement = self._agreement(key, record, None if is_protected else ())
            found = self._sourceless(key, record, agreement)
            # An unmapped object may be the source of any row, but that must not hide from write-back what is new in D1.
            if is_protected and (agreement.source or not found.ahead or self._is_protected(record, by_key=True)):
                protected.append(Finding(Outcome.INVALID, self.name, key=key, agreement=agreement))
            else:
                self._made[key] = found
        if self.table.expires and self.known.phase is Phase.CUT_OVER:
            self._expire_beside_frozen_objects()
        self._made |= {key: self._ambiguous(key) for key in self._repeated.keys() & self._made if None not in key}
        review_ahead(self.known, self._made.items(), self.stored)
        result.add([*self._made.values(), *self._rowless])
        for finding in [*self._made.values(), *protected] if self._is_moved else ():
            if finding.agreement is NO_AGREEMENT and not self._agreements:  # As in a first backfill.
                continue
            if revision := self._revision(self._key_digest(finding.key or ()), finding.agreement):
                (result.losses if finding.is_loss else result.revisions).append(revision)
        result.revisions += self._left_over()
        return result

    def once_settled(self) -> tuple[list[Record], AgreementRows] | None:
        """The rows and agreements as they will be after their repair, if each row will then be `same`."""
        if self._protected or self._repeated or self.table.expiry or self.table.expires:
            return None
        if any(found.outcome is not Outcome.EXPECTED or found.conflict for found in self._rowless):
            return None
        rows, agreements = [], []
        for key, found in self._made.items():
            if found.outcome is Outcome.SAME:
                row, agreement = self.stored[key], found.agreement
            elif found.outcome in DRIFT and found.change and found.change.after and not found.reason_once_repaired:
                row, agreement = found.change.after, found.change.agreement
            else:
                return None
            rows.append(row)
            if self._is_moved:
                name = self._key_digest(key)
                agreements.append((name, self._as_read[name].agreed if agreement is None else agreement.encode(), ""))
        return rows, agreements

    def _sourceless(self, key: Key, record: Record, agreement: Agreement) -> Finding:
        found = compare_sourceless(self.known, self.name, record, agreement, self._now)
        if self._has_expired(record) or (key in self._expired and found.outcome is Outcome.EXTRA):
            return expired(self.known, self.name, record, agreement)
        found.ahead = None if key in self._expired else found.ahead
        return found

    def _expire_beside_frozen_objects(self) -> None:
        """After cut-over a row's own time counts, whatever its object says."""
        for key, found in self._made.items():
            if found.source and found.outcome in _AGREEING and (row := self.stored.get(key)) and self._has_expired(row):
                agreement = found.agreement or self._agreement(key, row)
                self._made[key] = expired(self.known, self.name, row, agreement, Agreement(agreement.source, ABSENT))
                self._made[key].source = found.source

    def _has_expired(self, row: Record) -> bool:
        return (time := expiry_of(self.table, row)) is not None and time <= self._now

    def _ambiguous(self, key: Key) -> Finding:
        reason, row = f"the table has {self._repeated[key]} rows with this key", self.stored[key]
        found = Finding(Outcome.INVALID, self.name, self._made[key].source, self.table.key_of(row), reason)
        found.agreement = self._agreement(key, None)
        return self._acknowledged(found, key)

    def _stored_row(self, key: Key) -> Record | None:
        return self.stored.get(self._fit.identity(key))

    def _map(self, unit: TrackedUnit) -> UnitFindings:
        unit.asked, unit.is_mapped = {}, True
        try:
            return self._compare_rows(unit)
        except Invalid as problem:
            outcome, reason = Outcome.INVALID, str(problem)
        except RecursionError:
            outcome, reason = Outcome.INVALID, "it is nested too deeply"
        except ObjectTooLargeError as error:
            outcome, reason = Outcome.INVALID, str(error)
        except StoreError as error:
            outcome, reason = Outcome.UNREADABLE, str(error)
        except Exception as error:  # The mapping's fault, not the object's. The error's text could hold its values.
            outcome, reason = Outcome.UNREADABLE, f"the mapping raised {type(error).__name__}"
        return UnitFindings([self._unmapped(unit, outcome, reason)], True, 0)

    def _compare_rows(self, unit: TrackedUnit) -> UnitFindings:
        made = list(islice(self.table.derive(unit), MAX_ROWS_PER_UNIT + 1))
        if len(made) > MAX_ROWS_PER_UNIT:
            raise Invalid(TOO_MANY_ROWS)
        unit.mark_mapped()
        findings, is_incomplete, matched = [], False, 0
        every_column = 0 if self.table.optional else (1 << len(self.table.names)) - 1
        needed: list[LookupKey] = []  # Of all rows at once, or each row would cost a request of its own.
        for position, item in enumerate(made):
            try:
                if isinstance(item, Note):
                    findings.append(self._unmapped(unit, item.outcome, item.reason))
                    continue
                if isinstance(item, Invalid):
                    findings.append(self._invalid_row(unit, item))
                    continue
                row = item if isinstance(item, Row) else Row(item)
                findings.append(self._compare_row(unit, row))
                if matched != every_column:
                    matched |= filled_columns(tuple(map(row.values.get, self.table.names)))
            except FetchRequired as required:
                needed += required.questions
            except Invalid as problem:
                where = f"row {position + 1} of {len(made)}: " if len(made) > 1 and problem is not item else ""
                findings.append(self._unmapped(unit, Outcome.INVALID, f"{where}{problem}"))
                is_incomplete = True
        if needed:
            raise FetchRequired(*dict.fromkeys(needed))
        return UnitFindings(findings, is_incomplete, matched)

    def _compare_row(self, unit: TrackedUnit, row: Row) -> Finding:
        wanted = self._fit.record(row.values)
        if stored := self._stored_row(key := self.table.key_of(wanted)):
            key = self.table.key_of(wanted := self._fit.spelled_as(wanted, stored))
        is_over = self.table.expires and (time := expiry_of(self.table, wanted)) and unit.has_passed(time)
        if row.is_expired or (is_over and (not stored or self._has_expired(stored))):
            self._expired.add(self._fit.identity(key))
            unit.is_cacheable &= stored is None  # No cache entry says why a row goes.
            return self._unmapped(unit, Outcome.EXPECTED, EXPIRED)
        agreement = self._agreement(key, stored, wanted)
        return compare_row(Sides(self.known, unit, row, wanted, key, self._key_digest, stored, agreement, self._now))

    def _invalid_row(self, unit: TrackedUnit, problem: Invalid) -> Finding:
        if not problem.row:
            raise problem
        key = tuple(self._fit.comparable(n, self.table.column[n].store(problem.row[n])) for n in self.table.key)
        found = Finding(Outcome.INVALID, self.name, unit.objects[0].key, key, str(problem))
        found.agreement = self._agreement(key, self._stored_row(key))
        return self._acknowledged(found, key)

    def _unmapped(self, unit: TrackedUnit, outcome: Outcome, reason: str) -> Finding:
        return self._acknowledged(
            Finding(outcome, self.name, unit.objects[0].key, reason=reason), unit.objects[0].version or unit.version()
        )

    def _acknowledged(self, found: Finding, version: object) -> Finding:
        """A person can accept that an object makes no row, until it changes."""
        if found.outcome is not Outcome.EXPECTED:
            found.conflict = conflict_id(self.table.name, found.source, version, found.reason)
            if found.conflict in self.known.settled:
                found.outcome, found.reason = Outcome.EXPECTED, f"{SETTLED}: {found.reason}"
        return found

    def _date(self, finding: Finding, unit: TrackedUnit) -> None:
        finding.uploaded = unit.last_upload()
        # A time in the future says nothing, and must not keep a difference from being reported.
        finding.is_moving = unit.changed_since_listing or self._now < finding.uploaded <= self.known.services.now()
        if self._pending_after is None or finding.outcome not in _MAY_BE_PENDING:
            return
        if unit.changed_since_listing or finding.uploaded > self._pending_after:
            finding.outcome, finding.reason = Outcome.PENDING, SECOND_WRITE
            finding.change = finding.conflict = None

    def _add(self, finding: Finding) -> None:
        if finding.key is None:
            self._rowless.append(finding)
        elif (rival := self._made.setdefault(key := self._fit.identity(finding.key), finding)) is finding:
            return
        elif _make_the_same_row(rival, finding):
            self.has_shared_rows |= rival.source != finding.source
            kept, other = sorted([rival, finding], key=lambda each: (each.outcome is Outcome.PENDING, each.source))
            if kept.ahead and isinstance(self.table.inverse, Inverse):
                kept.other_sources += (str(other.source), *other.other_sources)
            self._made[key] = kept
        else:
            self.has_shared_rows |= rival.source != finding.source
            loser, self._made[key] = sorted([rival, finding], key=self._precedence)
            reason = "its row is made twice, with other values"
            reason += " (the table's UNIQUE key is NOCASE or RTRIM)" * self._fit.has_collated_key
            twice = Finding(Outcome.INVALID, self.name, loser.source, reason=reason)
            self._rowless.append(self._acknowledged(twice, finding.key))

    def _precedence(self, finding: Finding) -> tuple[bool, str]:
        """Of two objects that make one row, the one named after it wins, whichever was read first."""
        named = dict(zip(self.table.key, self._fit.identity(finding.key or ()), strict=True))
        given = self._from_key(str(finding.source))
        return all(given[name] == named[name] for name in given.keys() & named), str(finding.source)

    def _from_key(self, source: str) -> dict[str, Any]:
        with suppress(Invalid):
            given = self.table.known(self.table.parts_of(source))
            return {name: self._fit.comparable(name, value) for name, value in given.items()}
        return {}

    def _protect_from_deletion(self, source: str) -> None:
        """An error is not an absence: leave alone every row that this object might have made."""
        given = self._from_key(source)
        self._protected[tuple(given)].add(tuple(given.values()))

    def _is_protected(self, record: Record, *, by_key: bool = False) -> bool:
        """`by_key`: by an object whose key gives this very row's."""
        if not self._protected:
            return False
        row = self.table.named(self._fit.in_one_spelling(record))
        fitting = (names for names in self._protected if not by_key or set(self.table.key) <= set(names))
        return any(tuple(row[name] for name in names) in self._protected[names] for names in fitting)

    def _agreed(self, key: Key) -> str | None:
        """None while a write is unconfirmed, which no cache entry can speak for."""
        stored = self._agreements.get(self._key_digest(key), NOT_STORED)
        return None if stored.intent else stored.agreed

    def _agreement(self, key: Key, row: Record | None, wanted: Record | None = None) -> Agreement:
        if not self._is_moved or not (self._agreements or self._is_adopted):
            return NO_AGREEMENT
        stored = self._agreements.get(self._key_digest(key), NOT_STORED)
        return self.known.agreement(self.name, stored, row, wanted)

    def _revision(self, digest: str, agreement: Agreement | None) -> Revision | None:
        stored = self._agreements.pop(digest, NOT_STORED)
        if agreement is None:
            return None
        new = agreement.encode()
        return Revision(self.name, digest, stored, new) if stored != (new, "") else None

    def _left_over(self) -> Iterator[Revision]:
        """Agreements with neither a row nor a source are forgotten, unless an unmapped object might be their source."""
        key = self.table.key
        is_any_protected = any(not set(key) <= set(names) for names in self._protected)
        protected = {
            self._fit.key_digest(tuple(values[names.index(name)] for name in key))
            for names, each in self._protected.items()
            for values in (() if is_any_protected else each)
        }
        for digest, stored in list(self._agreements.items()):
            is_kept = is_any_protected or digest in protected
            agreement = self.known.agreement(self.name, stored, None) if is_kept else NO_AGREEMENT
            if revision := self._revision(digest, agreement):
                yield revision


def _make_the_same_row(one: Finding, other: Finding) -> bool:
    """As each post that has a tag makes that tag's row."""
    are_known = Outcome.INVALID not in (one.outcome, other.outcome)
    return are_known and one.source_digest == other.source_digest
