"""What `switching` needs: to enter, a way back for every row; to go on to cut-over, an app that writes no object."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from assets.storage.actions.carrying import locate
from assets.storage.actions.sync import Mode, SyncReport, SyncRequest, sync
from assets.storage.catalogue import Catalogue, Invalid, Inverse, NoInverse, Phase
from assets.storage.catalogue.schema import Record
from assets.storage.compare.drafts import Drafting, RowName, Rows
from assets.storage.state.clean_days import record_repair
from assets.storage.state.object_journal import our_etags
from assets.storage.state.phases import read_phases
from assets.storage.state.state import State, TableState
from resources.clock import SECOND
from resources.database.paging import Scan, in_pages, read_all
from resources.services import Services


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
    objects: dict[tuple[str, str], Rows] = defaultdict(dict)
    for known in (known for known in tables if isinstance(known.table.inverse, Inverse)):
        table = known.table
        for row in read_all(services.database(table.database), Scan(sa.select(table.sql), table.key_columns)):
            try:
                objects[table.store, locate(known, row)][known, known.fit.identity(table.key_of(row))] = row
            except Invalid as problem:
                yield known, row, str(problem)
    drafting = Drafting(services, catalogue, state, tables)
    compared = sync(services, catalogue, SyncRequest(mode=Mode.CHECK, tables=[k.table for k in tables], dry_run=True))
    sourceless = {  # The app is live, and may have deleted their objects since they were written.
        (known, known.fit.identity(found.key))
        for known in tables
        for found in compared.tables[known.table.name].comparison.findings
        if found.key and not found.source
    }
    for store in dict.fromkeys(store for store, _ in objects):
        drafting.learn_from(store, listed := compared.listing.of[store].objects)
        spellings = {key.casefold() for key in listed}
        for key in (key for name, key in objects if name == store and key.casefold() not in spellings):
            for (known, row_key), stored in objects[store, key].items():
                may_lack_one = known.table.outlives_objects or known.table.expiry or known.phase.is_read_from_d1
                if stored and not may_lack_one and (known, row_key) not in sourceless:
                    yield known, stored, "the key that its values make is not the key of its object"

    def refused(place: tuple[str, str]) -> dict[RowName, str]:
        return drafting.rewrite(place[1], None, {}, objects[place]).refused

    for page in in_pages(list(objects)):
        for place, causes in drafting.each(page, refused).items():
            yield from ((name[0], objects[place][name] or (), cause) for name, cause in causes.items())


def record_apps_last_write(services: Services, catalogue: Catalogue, compared: SyncReport) -> None:
    """A write that changes no row also shows that the old version is still running. Only a listing tells of it."""
    since = services.now() - services.settings.storage.quiet_seconds * SECOND
    tables = [report.table for report in compared.tables.values() if report.phase is Phase.SWITCHING]
    for table in tables:
        recorded, store = read_phases(services, [table])[table.name], services.store(table.store)
        recent = [
            listed
            for listed in compared.listing.objects_in(table.store).values()
            if listed.uploaded > max(since, recorded.since)
            and any(source.pattern.fullmatch(listed.key) for source in table.sources)
        ]
        ours = our_etags(services, [listed.key for listed in recent], recorded.since)
        theirs = [each for each in recent if each.key not in ours or store.etag(each) != ours[each.key][-1]]
        if last := max(theirs, key=lambda listed: listed.uploaded, default=None):
            at = min(last.uploaded, services.now())
            services.ops.execute(record_repair(table, recorded, at, catalogue.mask_object_key(last.key)))
