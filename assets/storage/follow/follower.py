"""One step of following: reconcile the units that some keys name, and remember those that need another look."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace

from assets.storage.actions.sync import Mode, SyncReport, SyncRequest, TableReport, sync
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.changes import Counts
from assets.storage.compare.key_lookups import empty_accounts
from assets.storage.compare.key_scope import is_read_by
from assets.storage.follow.revisits import Revisits
from assets.storage.introspection import Introspection
from assets.storage.preflight import usable_tables
from assets.storage.state.notices import leave_to_full_run
from assets.storage.state.ownership import RECORDS
from assets.storage.state.phases import read_phases
from assets.storage.state.state import introspect
from resources.clock import MINUTE, SECOND
from resources.errors import UsageError
from resources.services import Services
from resources.settings import BUCKET

_SCHEMA_LIFE_MS = MINUTE  # The app may migrate its tables during the run.


def followed_tables(catalogue: Catalogue) -> list[Table]:
    if not (tables := [table for table in catalogue.tables if table.store == BUCKET]):
        raise UsageError("No table is made from the bucket, and KV tells nobody of its changes.")
    return tables


class Follower:
    def __init__(self, services: Services, catalogue: Catalogue, run_id: str) -> None:
        self.services, self.catalogue, self.run_id = services, catalogue, run_id
        self.tables = followed_tables(catalogue)
        self.counts: dict[str, Counts] = defaultdict(Counts)  # Of the whole run.
        self.reports: dict[str, TableReport] = {}  # The latest of each table that has been compared.
        self.objections: dict[str, str] = {}  # The brake's, by table.
        self.revisits = Revisits(services.settings.storage.pending_seconds * SECOND)
        self._held, self._bookmarks = ExitStack(), dict[str, str | None]()
        self._writer: Writer | None = None
        self._introspection: Introspection | None = None
        self._introspected_at = 0

    def step(self, keys: Collection[str] = (), *, keeps_lease: bool = False) -> SyncReport | None:
        """With the keys that are due for another look. None if no table reads any.

        Raises `LeaseTakenError` while another run is writing. A lease that is kept saves the next step a request.
        """
        now = self.services.now()
        fresh = [key for key in keys if any(is_read_by(table, key) for table in self.tables)]
        if not (heard_at := self.revisits.due(now) | dict.fromkeys(fresh, now)):
            return None
        try:
            writer = self.writer()
            read = [table for table in self._written(writer) if any(is_read_by(table, key) for key in heard_at)]
            request = SyncRequest(
                mode=Mode.RECONCILE, tables=read, keys={BUCKET: heard_at}, heard_at=heard_at, run_id=self.run_id
            )
            report = sync(self.services, self.catalogue, request, writer)
            self._notice_emptied_accounts(writer, fresh, report)
        except BaseException:
            self.release()  # What the writer remembers may no longer hold.
            raise
        self.revisits.take_tries(fresh)
        self._remember_undecided(report, heard_at)
        self.note(report.tables)
        if not keeps_lease:
            self.release()
        return report

    def writer(self) -> Writer:
        """For one piece of work. The lease is taken if need be, and held until `release`."""
        if self.services.now() - self._introspected_at > _SCHEMA_LIFE_MS:
            self.release()
            self._introspection = None
        if not self._writer:
            self._writer = self._open()
        self._writer = replace(self._writer, missed=set(), refused_requests=Counter(), bookmarks=self._bookmarks)
        return self._writer

    @property
    def is_in_the_way(self) -> bool:
        """Whether another writer waits for the lease."""
        return bool(self._writer and self._writer.lease.is_wanted.is_set())

    def release(self) -> None:
        self._writer = None
        self._held.close()

    def written_tables(self) -> list[Table]:
        """Those that have a phase."""
        phases = read_phases(self.services, self.tables)
        return [table for table in self.tables if phases[table.name].phase is not Phase.NONE]

    def note(self, reports: Mapping[str, TableReport]) -> None:
        """Adds a run's work to the totals. What a run over whole shards left pending is looked at again by its key."""
        for name, compared in reports.items():
            for found in () if compared.comparison.is_partial else compared.comparison.having(Outcome.PENDING):
                if found.source:
                    self.revisits.note(found.source, [found], compared.table.database, 0, 0, self.services.now())
            self.counts[name] += compared.counts
            findings = replace(compared.comparison, shards={})  # They would be held for as long as the run lasts.
            self.reports[name] = replace(compared, comparison=findings, counts=self.counts[name])
            if compared.objection:
                self.objections[name] = compared.objection
            elif compared.parity.holds:
                self.objections.pop(name, None)

    def _open(self) -> Writer:
        if not (introspection := self._introspection):
            introspection, self._introspected_at = introspect(self.services, self.catalogue), self.services.now()
        tables = usable_tables(self.services, self.tables, introspection)
        # One that has not seen our record would go on missing it.
        has_records = all(RECORDS.name in introspection.tables(table.database) for table in tables)
        self._introspection = introspection if has_records else None
        return self._held.enter_context(
            open_writer(
                self.services,
                self.catalogue,
                tables,
                self.run_id,
                "follow",
                introspection=introspection,
                gives_way=True,
            )
        )

    def _written(self, writer: Writer) -> list[Table]:
        state = writer.state
        return [table for table in self.tables if state[table].phase is not Phase.NONE and state[table].info.columns]

    def _remember_undecided(self, report: SyncReport, heard_at: Mapping[str, int]) -> None:
        tries, now = self.revisits.take_tries(heard_at), self.services.now()
        self.revisits.wake({compared.table.database for compared in report.tables.values() if compared.counts.total})
        for compared in report.tables.values():
            for shard in compared.comparison.shards.values():
                for keys, findings in shard.by_unit.items():
                    if findings:
                        heard = max(heard_at.get(key, 0) for key in keys)
                        self.revisits.note(
                            keys[0], findings, compared.table.database, heard, tries.get(keys[0], 0), now
                        )

    def _notice_emptied_accounts(self, writer: Writer, keys: Collection[str], report: SyncReport) -> None:
        """An account goes with its last object, and its rows in any table go with it."""
        accounts = self.catalogue.accounts
        if accounts and BUCKET in report.listing.of:
            gone = set(keys) - report.listing.of[BUCKET].objects.keys()
            scopes = set(filter(None, map(accounts.scope_of, gone)))
            if empty_accounts(self.services, self.catalogue, scopes, report.listing):
                leave_to_full_run(self.services, [table for table in self._written(writer) if table.owner])
