"""Puts rows back exactly as they were, where inserting them would not."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from assets.storage.apply.writer import Writer
from assets.storage.catalogue.schema import Record
from assets.storage.changes import Action, Applied, Change, ChangeSet
from assets.storage.images import read_images_by_key


def apply_exactly(writer: Writer, sets: Sequence[ChangeSet]) -> dict[ChangeSet, Applied]:
    """A row that is back but for some column is among the refused."""
    wanted = {each: {c: c.after for c in each.changes if c.after and c.action is Action.INSERT} for each in sets}
    results = writer.apply_all(sets)
    for each, applied in results.items():
        # To a trigger, a row that is put back is a new one: it stamps the time, or counts each child a second time.
        tables = writer.state.introspection.tables(each.target.database)
        columns = set[str]().union(*(info.sets_by_trigger(each.target.name) for info in tables.values()))
        if applied.incomplete:
            columns.update(name for link in tables[each.target.name].parents for name in link.columns)
        if columns and (inserted := {c: wanted[each][c] for c in applied.done if c in wanted[each]}):
            applied.refused |= _correct(writer, each, inserted, columns)
            applied.done = [change for change in applied.done if change not in applied.refused]
    return results


def _correct(
    writer: Writer, changes: ChangeSet, wanted: dict[Change, Record], columns: Collection[str]
) -> dict[Change, str]:
    """Gives these columns of the inserted rows their values. Returns the rows that did not take them, and why."""
    target, by_key, corrections = changes.target, {change.key: change for change in wanted}, []
    whole = writer.state.introspection.tables(target.database)[target.name].whole
    for image in read_images_by_key(writer.lease.services.database(target.database), whole, target.key, list(by_key)):
        now, values = image.record(target.names), target.named(wanted[by_key[image.key]])
        after = tuple(values[name] if name in columns else image.values[name] for name in target.names)
        corrections += [Change(image.key, now, after)] if after != now else []
    # These values are in the journal already, with the delete that is being undone.
    (applied,) = replace(writer, is_journalled=False).apply([ChangeSet(target, corrections, changes.table)]).values()
    return {by_key[change.key]: f"it is back, but {cause}" for change, cause in applied.refused.items()}
