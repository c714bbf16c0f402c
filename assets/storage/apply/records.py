"""Keeps `ops` and the record in `_edgekeeper` in step: claiming a table, and recording its phase and agreements."""

import socket
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from assets.storage.apply.lease import Lease
from assets.storage.catalogue import Kind, Phase
from assets.storage.introspection import folded
from assets.storage.state import ownership
from assets.storage.state.agreements import (
    ADOPTIONS,
    AGREEMENTS,
    AUTHORED,
    Adoption,
    Revision,
    offer_agreements,
    store_agreements,
)
from assets.storage.state.identity import for_tables
from assets.storage.state.ownership import RECORDS, TAKE_OVER, TRACKED, OwnerRecord, Tracking
from assets.storage.state.phases import PhaseRecord, store_phases
from assets.storage.state.state import TableState, layout_of
from resources.database.base import Result
from resources.database.paging import ROWS_PER_PAGE, delete_all, in_pages
from resources.database.statements import Statement, insert_rows
from resources.errors import EdgekeeperError
from resources.services import Services

Send = Callable[[Iterable[Statement]], list[Result]]  # To `ops`.


class OwnershipError(EdgekeeperError):
    pass


def require_ownership(tables: Iterable[TableState]) -> None:
    if foreign := [known for known in tables if known.problem]:
        more = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        raise OwnershipError(f"Nothing is written to {foreign[0].table.name}{more}: {foreign[0].problem}. {TAKE_OVER}")


def lost_ownership(known: TableState) -> OwnershipError:
    return OwnershipError(
        f"Table {known.table.name} was taken over, rewound or given another phase during this run. Run it again."
    )


def is_owned(known: TableState, serial: int, *later_epochs: str) -> sa.ColumnElement[bool]:
    assert known.tracking
    assert known.owner_record
    return ownership.is_owned(known.table, known.tracking, [known.owner_record.phase.epoch, *later_epochs], serial)


def confirm_serial(known: TableState, serial: int) -> Statement:
    assert known.tracking
    known.tracking.confirmed = max(known.tracking.confirmed, serial)
    return ownership.confirm_serial(known.id, serial)


def claim(lease: Lease, tables: Sequence[TableState]) -> None:
    """Gives a record to each table that has none, and brings `ops` up to date with its declaration and phase."""
    if stale := [known for known in tables if not known.is_up_to_date]:
        _track(lease, {known: _tracking(known) for known in stale}, {k: k.adoption("") for k in stale})
    if unclaimed := [known for known in tables if not known.owner_record]:
        _write_records(lease, unclaimed, "OR IGNORE")
    if newer := {known.table: known.recorded for known in tables if known.is_phase_stale}:
        lease.write([store_phases(lease.services, newer)])
    if displaced := [known for known in tables if known.table.name in lease.displaced]:
        # A write that the last holder has already sent must not land after ours.
        lease.write(_advance(lease.services, lease.write, displaced, lambda known, serial: {"floor": serial}))


def take_over(lease: Lease, tables: Sequence[TableState], *, is_empty: bool = False) -> None:
    """Makes this `ops` the one that writes the tables, in the phases that their records give.

    `is_empty`: the tables have only just been created, so nothing that is known about their rows holds.
    """
    fresh = {}
    for known in tables:
        was_cut_over = known.phase is Phase.CUT_OVER and ownership.is_rewound(known.tracking, known.owner_record)
        is_held = bool(known.tracking and known.tracking.is_held)
        # A database without the record is from before any cut-over, so it may lack rows that were there at one.
        known.recorded = known.owner_record.phase if known.owner_record else known.recorded._replace(frozen_at=None)
        fresh[known] = tracking = _tracking(known)
        tracking.token, tracking.sent, tracking.confirmed = uuid4().hex, 1, 0
        tracking.is_held = (was_cut_over or is_held) and known.phase is not Phase.CUT_OVER
        tracking.has_prior_rows, tracking.agreed_at = _has_rows(known), known.recorded.frozen_at
        if is_empty:
            _forget_agreements(known)
            tracking.is_filled = False
    _track(lease, fresh, dict.fromkeys(tables, None if is_empty else Adoption.DOUBTED), replace=True)
    _write_records(lease, tables, "OR REPLACE")


def record_phase(
    lease: Lease, tables: Sequence[TableState], phase: Phase, agreed_until: Mapping[str, int] | None = None
) -> None:
    """With no questions asked: `actions.phase` is the guarded way.

    `agreed_until` is by table: every object that is older was found to agree with its rows.
    """
    services, now, epoch = lease.services, lease.services.now(), uuid4().hex
    records = {}
    for known in tables:
        # Back in dual-write the frozen objects are still there. Back in r2-only they are the truth again.
        kept = known.recorded.frozen_at if phase is Phase.DUAL_WRITE else None
        is_frozen = phase is Phase.CUT_OVER and known.parity.holds
        frozen_at = (agreed_until or {}).get(known.table.name, now) if is_frozen else kept
        records[known] = PhaseRecord(phase, now, epoch, frozen_at)
    confirmations = _advance(
        services, lease.write, tables, lambda k, _: {**records[k]._asdict(), "set_by": _name(services)}
    )
    thawed = {"agreed_at": None} if phase in (Phase.R2_ONLY, Phase.SWITCHING) else {}
    released = [ownership.update_tracking(known.id, is_held=False, **thawed) for known in tables]
    lease.write([store_phases(services, {k.table: r for k, r in records.items()}), *released, *confirmations])
    for known, record in records.items():
        assert known.tracking
        known.recorded, known.tracking.is_held = record, False
        known.owner_record = OwnerRecord(record, known.tracking.token, _name(services), known.tracking.confirmed)


def record_agreements(
    services: Services,
    lease: Lease | None,
    revisions: Mapping[TableState, Sequence[Revision]],
    about_to_be_written: Collection[TableState] = (),
) -> None:
    """Without the lease, only what no writer has touched meanwhile is stored. A write advances the record itself."""
    send = lease.write if lease else services.ops.batch
    if not (tables := [known for known in revisions if revisions[known]]):
        return
    try:
        unwritten = [known for known in tables if known not in about_to_be_written]
        statements = _advance(services, send, unwritten) if unwritten else []
    except OwnershipError:
        if lease:
            raise
        return
    rows = 0
    for known in tables:
        for page in in_pages(revisions[known]):
            agreed = {(revision.shard, revision.key_digest): revision.new for revision in page}
            statements += store_agreements(known.id, agreed) if lease else offer_agreements(known.id, page)
            if (rows := rows + len(page)) >= ROWS_PER_PAGE:
                send(statements)
                statements, rows = [], 0
    if statements:
        send(statements)


def advance(lease: Lease, tables: Sequence[TableState]) -> None:
    """Before a write to a store, which cannot check the record in its own statement. Raises unless it is still ours."""
    lease.write(_advance(lease.services, lease.write, tables))


def finish_adoptions(lease: Lease, shards: Mapping[TableState, Iterable[str]]) -> None:
    """Call once the agreements of these shards have been stored."""
    statements: list[Statement] = []
    for known, compared in shards.items():
        if done := {shard: known.adoptions.pop(shard) for shard in compared if shard in known.adoptions}:
            statements.append(sa.delete(ADOPTIONS).where(ADOPTIONS.c.table_id == known.id, ADOPTIONS.c.shard.in_(done)))
            if not known.adoptions and Adoption.AUTHORED in done.values():
                lease.write(statements)
                marks = for_tables(lease.services, AUTHORED, [known.table])
                delete_all(lease.services.ops, AUTHORED, marks, ["pair", "table_name", "digest"])
    if statements:
        lease.write(statements)


def _advance(
    services: Services,
    send: Send,
    tables: Sequence[TableState],
    values: Callable[[TableState, int], dict[str, Any]] = lambda known, serial: {},
) -> list[Statement]:
    """Gives each table's record the next serial number. Returns the confirmations, for `ops`."""
    results = send(ownership.next_serial(known.id) for known in tables)
    serials = {known: int(result.scalar()) for known, result in zip(tables, results, strict=True)}
    for database in dict.fromkeys(known.table.database for known in tables):
        here = {known: values(known, serials[known]) for known in tables if known.table.database == database}
        advanced = services.database(database).batch(
            # The new epoch is there already if the reply to a first try was lost.
            ownership.advance_record(is_owned(known, serials[known], new.get("epoch", "")), serials[known], **new)
            for known, new in here.items()
        )
        if lost := [known for known, result in zip(here, advanced, strict=True) if not result.rows]:
            raise lost_ownership(lost[0])
    return [confirm_serial(known, serial) for known, serial in serials.items()]


def _tracking(known: TableState) -> Tracking:
    earlier = known.tracking
    return Tracking(
        known.id,
        earlier.token if earlier else uuid4().hex,
        earlier.sent if earlier else 1,
        earlier.confirmed if earlier else 0,
        known.table.kind,
        layout_of(known.table),
        known.is_filled,
        has_prior_rows=known.may_have_prior_rows and _has_rows(known),
        is_held=bool(earlier and earlier.is_held),
        agreed_at=known.agreed_at,
    )


def _track(
    lease: Lease,
    fresh: Mapping[TableState, Tracking],
    causes: Mapping[TableState, Adoption | None],
    *,
    replace: bool = False,
) -> None:
    services, statements = lease.services, list[Statement]()
    for known, tracking in fresh.items():
        if known.tracking and known.tracking.layout != tracking.layout:
            _forget_agreements(known)
        if (cause := causes[known]) and known.table.kind is Kind.MOVED:
            earlier = {} if replace else {s: c for s, c in known.adoptions.items() if s in known.table.shards()}
            known.adoptions = dict.fromkeys(known.table.shards(), cause) | earlier
            rows = [{"shard": shard, "cause": cause} for shard, cause in known.adoptions.items()]
            statements.append(insert_rows(ADOPTIONS, rows, table_id=known.id).prefix_with("OR REPLACE"))
        row = asdict(tracking)
        # Another run of this `ops`, on other shards, may be doing the same.
        changed = row if replace else {name: row[name] for name in ("kind", "layout", "has_prior_rows", "agreed_at")}
        statements.append(insert_rows(TRACKED, [row]).on_conflict_do_update(["table_id"], set_=changed))
    phases = {known.table: known.recorded for known in fresh if known.phase is not Phase.NONE}
    statements += [store_phases(services, phases)] if phases else []
    query = ownership.tracking_query(services, [known.table for known in fresh])
    stored = ownership.tracking_in(lease.write([*statements, query])[-1])
    for known in fresh:
        known.tracking = stored[known.id]


def _write_records(lease: Lease, tables: Sequence[TableState], on_conflict: str) -> None:
    services = lease.services
    for database in dict.fromkeys(known.table.database for known in tables):
        rows = [
            {"table_name": known.table.name, **known.recorded._asdict(), "token": known.tracking.token}
            for known in tables
            if known.table.database == database and known.tracking
        ]
        insert = insert_rows(RECORDS, rows, set_by=_name(services), serial=1, floor=0).prefix_with(on_conflict)
        *_, stored = services.database(database).batch([ownership.CREATE_RECORDS, insert, sa.select(RECORDS)])
        records = ownership.owner_records_in(stored)
        for known in [known for known in tables if known.table.database == database]:
            known.owner_record = record = records[folded(known.table.name)]
            known.problem = None
            if not (known.tracking and record.token == known.tracking.token):
                known.problem = ownership.ownership_problem(known.table, known.tracking, record)
    require_ownership(tables)
    lease.write(confirm_serial(known, 1) for known in tables)


def _has_rows(known: TableState) -> bool:
    some = sa.select(sa.literal(1)).select_from(known.table.sql).limit(1)
    return bool(known.info.columns and known.services.database(known.table.database).execute(some).rows)


def _forget_agreements(known: TableState) -> None:
    delete_all(known.services.ops, AGREEMENTS, AGREEMENTS.c.table_id == known.id, ["table_id", "shard", "key_digest"])


def _name(services: Services) -> str:
    """How another installation is told of this one."""
    return f"{services.settings.home} on {socket.gethostname()}"
