"""What `switching` needs: to enter, a way back for every row; to go on to cut-over, an app that writes no object."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import sqlalchemy as sa

from assets.storage.actions.carrying import locate
from assets.storage.actions.sync import Mode, SyncReport, SyncRequest, sync
from assets.storage.catalogue import Catalogue, Invalid, Inverse, NoInverse, Outcome, Phase
from assets.storage.catalogue.schema import Record
from assets.storage.compare.drafts import Drafting, RowName, Rows
from assets.storage.packing import compressed, unpacked
from assets.storage.state.clean_days import record_repair
from assets.storage.state.object_journal import our_etags
from assets.storage.state.phases import read_phases
from assets.storage.state.state import State, TableState
from resources.clock import SECOND
from resources.database.paging import Scan, read_together
from resources.services import Services

_PORTIONS = 64


def unfit_for_switching(tables: Sequence[TableState]) -> str | None:
    """What no `--force` gets past."""
    for known in tables:
        name, inverse = known.table.name, known.table.inverse
        if isinstance(inverse, NoInverse):
            return f"Table {name} cannot be written back, so it cannot switch: {inverse.reason}."
        if not known.traits.takes_conditions:
            return f"Table {name} cannot switch, since KV takes no conditional writes. Use dual-write."
    for store in dict.fromkeys(known.table.store for known in tables):
        if not tables[0].services.store(store).honours_conditions():
            return "The store ignores the conditions on a write, so write-back could replace what the app wrote."
    return None


def rows_without_way_back(
    services: Services, catalogue: Catalogue, state: State, tables: Sequence[TableState]
) -> Iterator[tuple[TableState, Record, str]]:
    """Makes each object anew from its rows alone, in memory, and yields the rows that it does not give back."""
    portions: dict[int, list[bytes]] = defaultdict(list)  # Packed, and each object's rows in the same one.
    for position, known in enumerate(tables):
        table, database = known.table, services.database(known.table.database)
        scans = {table: Scan(sa.select(table.sql), table.key_columns)} if isinstance(table.inverse, Inverse) else {}
        for _, page in read_together(database, scans):
            located = defaultdict(list)
            for row in page:
                try:
                    key = locate(known, row)
                    located[_name(table.store, key) % _PORTIONS].append((position, key, row))
                except Invalid as problem:
                    yield known, row, str(problem)
            for portion, rows in located.items():
                portions[portion].append(compressed(rows))
    trial = _Trial(services, catalogue, state, tables)
    while portions:
        objects: dict[tuple[str, str], Rows] = defaultdict(dict)
        portion, pages = portions.popitem()
        for position, key, row in unpacked(pages):
            known = tables[position]
            objects[known.table.store, key][known, known.fit.identity(known.table.key_of(row))] = row
        yield from trial.misplaced(portion, objects)
        yield from trial.refused(objects)


class _Trial:
    """Of objects that are made from rows, against those that the store has."""

    def __init__(self, services: Services, catalogue: Catalogue, state: State, tables: Sequence[TableState]) -> None:
        request = SyncRequest(mode=Mode.CHECK, tables=[known.table for known in tables], dry_run=True, is_summary=True)
        compared = sync(services, catalogue, request)
        self._sourceless = {  # The app is live, and may have deleted their objects since they were written.
            (known, known.fit.identity(found.key))
            for known in filter(_needs_objects, tables)
            for found in compared.tables[known.table.name].comparison.every(*Outcome)
            if found.key and not found.source
        }
        self._drafting = Drafting(services, catalogue, state, tables)
        self._listed = [array("q") for _ in range(_PORTIONS)]
        for store in compared.listing.of:
            self._drafting.learn_from(store, partial(compared.listing.objects_in, store))
            for name in (_name(store, each.key) for each in compared.listing.objects_in(store)):
                self._listed[name % _PORTIONS].append(name)

    def misplaced(
        self, portion: int, objects: Mapping[tuple[str, str], Rows]
    ) -> Iterator[tuple[TableState, Record, str]]:
        listed = set(self._listed[portion])
        for place, rows in objects.items():
            for name, row in () if _name(*place) in listed else rows.items():
                if row and _needs_objects(name[0]) and name not in self._sourceless:
                    yield name[0], row, "the key that its values make is not the key of its object"

    def refused(self, objects: Mapping[tuple[str, str], Rows]) -> Iterator[tuple[TableState, Record, str]]:
        def causes_in(place: tuple[str, str]) -> dict[RowName, str]:
            return self._drafting.rewrite(place[1], None, {}, objects[place]).refused

        for place, causes in self._drafting.each(objects, causes_in).items():
            yield from ((name[0], objects[place][name] or (), cause) for name, cause in causes.items())


def _name(store: str, key: str) -> int:
    return hash((store, key.casefold()))


def _needs_objects(known: TableState) -> bool:
    """Whether each of its rows should have an object now."""
    return not (known.table.outlives_objects or known.table.expiry or known.phase.is_read_from_d1)


def record_apps_last_write(services: Services, catalogue: Catalogue, compared: SyncReport) -> None:
    """A write that changes no row also shows that the old version is still running. Only a listing tells of it."""
    since = services.now() - services.settings.storage.quiet_seconds * SECOND
    tables = [report.table for report in compared.tables.values() if report.phase is Phase.SWITCHING]
    for table in tables:
        recorded, store = read_phases(services, [table])[table.name], services.store(table.store)
        recent = [
            listed
            for listed in compared.listing.objects_in(table.store)
            if listed.uploaded > max(since, recorded.since)
            and any(source.pattern.fullmatch(listed.key) for source in table.sources)
        ]
        ours = our_etags(services, [listed.key for listed in recent], recorded.since)
        theirs = [each for each in recent if each.key not in ours or store.etag(each) != ours[each.key][-1]]
        if last := max(theirs, key=lambda listed: listed.uploaded, default=None):
            at = min(last.uploaded, services.now())
            services.ops.execute(record_repair(table, recorded, at, catalogue.mask_object_key(last.key)))
