"""All that the engine needs to know from `ops` and from `_edgekeeper`, read at the start of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sqlalchemy as sa

from assets.storage.agreement import ABSENT, NO_AGREEMENT, UNKNOWN, Agreement, Digests, Mark, Place, filled_columns
from assets.storage.catalogue import Catalogue, Column, Kind, Outcome, Phase, Schema, Table, account_digest
from assets.storage.catalogue.schema import Record, first_format_digest
from assets.storage.fit import TableFit
from assets.storage.introspection import Introspection, TableInfo, folded
from assets.storage.state import ownership
from assets.storage.state.agreements import ADOPTIONS, AUTHORED, Adoption, StoredAgreement
from assets.storage.state.identity import for_tables, table_id
from assets.storage.state.ownership import OwnerRecord, Tracking
from assets.storage.state.phases import PhaseRecord, phases_in, phases_query
from assets.storage.state.tombstones import TOMBSTONES
from assets.storage.state.verdicts import FOR_A_PERSON, Parity, Verdict, verdicts_in, verdicts_query
from resources.database.paging import Scan, read_all, read_together
from resources.digest import digest
from resources.ops.schema import ops_table
from resources.services import Services
from resources.stores.base import Traits

SETTLEMENTS = ops_table("settlements")
REFUSALS = ops_table("refusals")


def introspect(services: Services, catalogue: Catalogue) -> Introspection:
    databases = {table.database for table in catalogue.tables}
    records = [Schema(name=ownership.RECORDS.name, database=name, columns=[Column("")], key=[]) for name in databases]
    return Introspection(services, [*catalogue.schemas, *records])


def layout_of(table: Table) -> str:
    return digest((list(table.key), repr(table.sharding), *table.lookups.items()))


@dataclass(eq=False)
class TableState:
    services: Services
    introspection: Introspection
    table: Table
    id: str
    recorded: PhaseRecord
    verdicts: dict[str, Verdict]  # By shard.
    tracking: Tracking | None  # None until this `ops` first writes the table.
    adoptions: dict[str, Adoption] = field(default_factory=dict)  # By shard.
    settled: set[str] = field(default_factory=set)  # Ids that were settled for D1.
    refusals: dict[str, tuple[str, str]] = field(default_factory=dict)  # By a change's id: its shard, and the cause.
    owner_record: OwnerRecord | None = None
    problem: str | None = None  # Why this `ops` may not write the table.
    is_phase_stale: bool = False  # `ops` has an older phase than `recorded`.

    @property
    def phase(self) -> Phase:
        return self.recorded.phase

    @property
    def parity(self) -> Parity:
        return Parity(self.table, self.verdicts)

    @cached_property
    def traits(self) -> Traits:
        return self.services.store(self.table.store).traits

    @cached_property
    def info(self) -> TableInfo:
        return self.introspection.of(self.table) or TableInfo(self.table.name, "", [], [])

    @cached_property
    def _layout(self) -> str:
        return layout_of(self.table)

    @cached_property
    def fit(self) -> TableFit:
        return TableFit(self.table, self.introspection)

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.table, self.fit, self.info.stamped)

    @property
    def refers_to_itself(self) -> bool:
        parents = [*(key.parent for key in self.info.parents), *(each.table for each in self.table.lookups.values())]
        return self.info.name in map(folded, parents)

    @property
    def is_up_to_date(self) -> bool:
        """Whether it is tracked, and as it is declared now."""
        tracking = self.tracking
        return tracking is not None and tracking.kind == self.table.kind and tracking.layout == self._layout

    @property
    def agreed_at(self) -> int | None:
        """Each object that is older had its row then, though no agreement says so."""
        if self.phase in (Phase.R2_ONLY, Phase.SWITCHING):
            return None
        if self.tracking is None:
            return self.recorded.frozen_at
        is_clean = self.parity.holds and not self.parity.count([*FOR_A_PERSON, Outcome.PENDING])
        if is_clean and not self.is_up_to_date:
            return min(verdict.compared_at for verdict in self.verdicts.values())
        return self.tracking.agreed_at

    @property
    def is_filled(self) -> bool:
        """Whether its first backfill is complete."""
        if self.tracking:
            return self.tracking.is_filled
        return self.phase is not Phase.NONE and self.parity.is_filled

    @property
    def may_have_prior_rows(self) -> bool:
        """Whether rows that Edgekeeper did not insert may have been there before it knew the table."""
        if self.tracking:
            return self.tracking.has_prior_rows or self.tracking.kind != self.table.kind == Kind.DERIVED
        return self.phase is Phase.NONE or bool(self.parity.uncompared or self.parity.count([Outcome.EXTRA]))

    @property
    def hold(self) -> str | None:
        """Why no difference is repaired without a person, whatever the phase would allow."""
        if self.table.kind is Kind.DERIVED and self.phase is Phase.CUT_OVER:
            cause = "a derived table cannot be in cut-over: declare it as moved, or record another phase:"
        elif self.tracking and self.tracking.is_held:
            cause = "it was in cut-over before the database was rewound: say what the app is doing with"
        else:
            return None
        return f"{cause} `edgekeeper phase set {self.table.name} PHASE`"

    def place(self, row: Record) -> Place:
        return self.table.shard_of(row), self.fit.key_digest(self.table.key_of(row))

    def adoption(self, shard: str) -> Adoption | None:
        if self.table.kind is Kind.DERIVED:
            return None
        if self.tracking is None:
            return None if self.phase is Phase.NONE else Adoption.AUTHORED
        return self.adoptions.get(shard) or (None if self.is_up_to_date else Adoption.UNRECORDED)

    def agreement(
        self, shard: str, stored: StoredAgreement, row: Record | None, wanted: Record | None = None
    ) -> Agreement:
        """What is to be believed about one row, given what `ops` holds. `wanted` is empty if it has no source."""
        agreement = Agreement.decode(stored.agreed) if stored.agreed else NO_AGREEMENT
        if stored.intent:
            agreement = self._after_intent(agreement, Agreement.decode(stored.intent), row, wanted)
        if (
            agreement.mark == Mark.OURS and self.phase is Phase.CUT_OVER
        ):  # Every row is now the app's, also if it goes back.
            agreement = agreement.replace(mark=Mark.NONE)
        adoption = self.adoption(shard)
        if adoption is None or agreement.mark == Mark.ACCOUNT_GONE:
            return agreement
        if agreement:
            return agreement.doubted() if adoption is Adoption.DOUBTED else agreement
        if adoption is not Adoption.AUTHORED:
            # With the old agreements gone, nothing says which of the missing rows the app has deleted.
            may_be_deleted = adoption is Adoption.UNRECORDED and self.is_filled and self.phase is not Phase.R2_ONLY
            return agreement.doubted() if row or may_be_deleted else agreement
        if row and first_format_digest(row) in self._authored:
            return Agreement(UNKNOWN, self.digests.row(row), Mark.OURS, filled=filled_columns(row))
        if wanted and not row and first_format_digest(wanted) in self._authored:
            return Agreement(self.digests.source(wanted), ABSENT)
        return agreement

    def _after_intent(
        self, agreed: Agreement, intent: Agreement, row: Record | None, wanted: Record | None
    ) -> Agreement:
        """A side that equals an unconfirmed intent is our own write, or a crash would make it look like the app's."""
        if intent.mark == Mark.TO_STORE:
            if wanted is not None and intent.source == (self.digests.source(wanted) if wanted else ABSENT):
                return intent.replace(mark=Mark.WRITTEN_BACK)
            may_be_deleted = intent.source and not (agreed.source or wanted)
        elif intent.row == self.digests.row(row):
            return intent
        else:
            may_be_deleted = intent.row and not (agreed.row or row)
        # What we were creating is absent. Either the write was lost, or the app has since deleted it.
        return intent.doubted() if may_be_deleted and self.phase is Phase.SWITCHING else agreed

    @cached_property
    def _authored(self) -> set[str]:
        query = sa.select(AUTHORED.c.digest).where(for_tables(self.services, AUTHORED, [self.table]))
        return {mark for (mark,) in read_all(self.services.ops, Scan(query, [AUTHORED.c.digest]))}


@dataclass
class State:
    introspection: Introspection
    tables: dict[str, TableState]
    erased: set[str]  # Account digests.
    erasing: set[str]  # Those whose erasure has not finished.

    def __getitem__(self, table: Schema) -> TableState:
        return self.tables[table.name]

    def is_erased(self, scope: str) -> bool:
        return bool(self.erased) and account_digest(scope) in self.erased

    def is_being_erased(self, scope: str) -> bool:
        return bool(self.erasing) and account_digest(scope) in self.erasing


def read_state(
    services: Services, catalogue: Catalogue, tables: Sequence[Table], introspection: Introspection | None = None
) -> State:
    """Of the whole catalogue, since a mapping may ask about any table. Ownership is checked for `tables` alone."""
    every, introspection = catalogue.tables, introspection or introspect(services, catalogue)
    phases, verdicts, tracked, adoptions = services.ops.batch(
        [
            phases_query(services, every),
            verdicts_query(services, every),
            ownership.tracking_query(services, every),
            sa.select(ADOPTIONS).where(for_tables(services, ADOPTIONS, every)),
        ]
    )
    recorded, compared, tracking = (
        phases_in(phases, every),
        verdicts_in(verdicts, every),
        ownership.tracking_in(tracked),
    )
    state = State(introspection, {}, set(), set())
    for table in every:
        own_id = table_id(services, table)
        known = TableState(
            services, introspection, table, own_id, recorded[table.name], compared[table.name], tracking.get(own_id)
        )
        known.adoptions = {shard: Adoption(cause) for owner, shard, cause in adoptions.rows if owner == own_id}
        state.tables[table.name] = known
    _read_lists(services, state, tables)
    _check_ownership(services, state, tables)
    return state


def _read_lists(services: Services, state: State, tables: Sequence[Table]) -> None:
    """Those that can be of any length."""
    by_id = {state[table].id: state[table] for table in tables}
    settled, refused, erased = SETTLEMENTS.c, REFUSALS.c, TOMBSTONES.c
    scans = {
        "settled": Scan(
            sa.select(settled.table_name, settled.conflict).where(for_tables(services, SETTLEMENTS, tables)),
            [settled.table_name, settled.conflict],
        ),
        "refused": Scan(
            sa.select(REFUSALS).where(for_tables(services, REFUSALS, tables)),
            [refused.table_id, refused.shard, refused.change_id],
        ),
        "erased": Scan(
            sa.select(erased.account_digest, erased.finished_at).where(erased.bucket_id == services.stores.identity),
            [erased.account_digest],
        ),
    }
    for name, page in read_together(services.ops, scans):
        for row in page:
            if name == "settled":
                state.tables[row[0]].settled.add(row[1])
            elif name == "refused":
                by_id[row[0]].refusals[row[2]] = row[1], row[3]
            else:
                state.erased.add(row[0])
                state.erasing.update([row[0]] if row[1] is None else [])


def _check_ownership(services: Services, state: State, tables: Sequence[Table]) -> None:
    records = ownership.read_owner_records(services, state.introspection, tables)
    ahead = [state[t] for t in tables if (r := records.get(t)) and r.serial > getattr(state[t].tracking, "sent", 0)]
    if ahead:  # One of our own runs may have written since `ops` was read.
        again = ownership.tracking_in(services.ops.execute(ownership.tracking_query(services, tables)))
        for known in ahead:
            if (fresh := again.get(known.id)) and known.tracking:
                known.tracking.sent = fresh.sent
            elif fresh:
                known.tracking = fresh
                fresh.confirmed = 0
    for table in tables:
        known, record = state[table], records.get(table)
        known.owner_record, known.problem = record, ownership.ownership_problem(table, known.tracking, record)
        # A change of phase reaches the record first, so after a crash it is the newer one.
        if record and not known.problem:
            theirs = record.phase.phase
            if Phase.NONE not in (known.phase, theirs) or theirs is Phase.CUT_OVER:
                known.is_phase_stale, known.recorded = known.recorded != record.phase, record.phase
