"""A follower's other direction: the rows of tables in `switching` go to their objects every minute."""

from collections.abc import Sequence

from assets.storage.actions.cadence import comparison_cost_ms
from assets.storage.actions.write_back import WriteBackReport, WriteBackRequest, write_back
from assets.storage.catalogue import Implied, Outcome, Phase, Table
from assets.storage.compare.key_scope import Keys
from assets.storage.findings import Finding
from assets.storage.follow.follower import Follower
from assets.storage.follow.row_changes import RowChanges, find_row_changes, pause_ms, switching_tables
from assets.storage.follow.throttle import requests_so_far
from resources.clock import MINUTE, SECOND
from resources.settings import BUCKET

_MOST_KEYS = 20_000  # Each object is read. For more, a listing costs less.
_PAUSE_AFTER_REFUSAL = 5 * MINUTE


class RegularWriteBack:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._services = follower, follower.services
        self._handled = RowChanges()
        self._due_at = self._listing_due_at = 0
        self._needs_listing, self._pause = False, MINUTE
        self.failure: str | None = None

    def run_if_due(self) -> None:
        services, started = self._services, self._services.now()
        if started < self._due_at:
            return
        if not (tables := switching_tables(services, self._follower.tables)):
            self._handled, self._needs_listing, self.failure = RowChanges(), False, None
            self._due_at = started + MINUTE
            return
        state, spent = self._follower.writer().state, requests_so_far(services, self._follower.tables)
        tables = [table for table in tables if state[table].phase is Phase.SWITCHING]  # As read under the lease.
        changes = find_row_changes(services, state, tables, self._handled)
        pause = pause_ms(services, changes.rows_read, requests_so_far(services, self._follower.tables) - spent)
        if pause >= 2 * self._pause:
            services.progress(f"To fit the budget, rows are written back every {pause / SECOND:,.0f} s.")
        try:
            is_refused = self._carry(tables, changes)
        except BaseException:
            self._follower.release()  # What the writer remembers may no longer hold.
            raise
        self._handled, self._pause = changes, pause
        self._due_at = started + max(pause, _PAUSE_AFTER_REFUSAL * is_refused)

    def _carry(self, tables: Sequence[Table], changes: RowChanges) -> bool:
        """By their keys where that can be done, and else with a listing, as often as one can be afforded."""
        has_implied = any(isinstance(table.inverse, Implied) for table in tables)
        has_keys = 0 < len(changes.objects) <= _MOST_KEYS and not has_implied
        self._needs_listing |= changes.has_unknown_objects or bool(changes.objects and not has_keys)
        report = None
        if has_keys and not self._is_time_to_list():
            report = self._write_back(tables, changes, {BUCKET: changes.objects | changes.examples})
        if self._is_time_to_list():
            report = self._write_back(tables, changes, None)
            parities = [compared.parity for compared in report.compared.values()]
            self._needs_listing = False
            self._listing_due_at = self._services.now() + comparison_cost_ms(self._services, parities)
        failure = report.failure if report and _is_stuck(report) else None
        if failure and failure != self.failure:
            self._services.progress(failure)
        self.failure = failure
        return bool(report and report.refusals)

    def _is_time_to_list(self) -> bool:
        return self._needs_listing and self._services.now() >= self._listing_due_at

    def _write_back(self, tables: Sequence[Table], changes: RowChanges, keys: Keys | None) -> WriteBackReport:
        follower, writer = self._follower, self._follower.writer()
        request = WriteBackRequest(tables=tables, run_id=follower.run_id, keys=keys)
        report = write_back(self._services, follower.catalogue, request, writer)
        for compared in report.compared.values():
            changes.forget(writer.state[compared.table], [*filter(_is_unfinished, compared.comparison.findings)])
            self._needs_listing |= any(shard.is_unanswered for shard in compared.comparison.shards.values())
        if report.refusals and not report.compared:
            changes.seen.clear()
        follower.note(report.compared)
        return report


def _is_stuck(report: WriteBackReport) -> bool:
    """A conflict is for the table's own checks to show, and a busy object gets its turn next time."""
    findings = (found for compared in report.compared.values() for found in compared.comparison.findings)
    has_written = any(each.written or each.deleted for each in report.tables.values())
    return bool(report.refusals) or (
        not has_written and any(f.ahead and f.outcome is Outcome.EXPECTED for f in findings)
    )


def _is_unfinished(found: Finding) -> bool:
    """What stands in a row's way may pass with no change to the row or its agreement."""
    return bool(found.ahead) or found.outcome not in (Outcome.SAME, Outcome.EXPECTED)
