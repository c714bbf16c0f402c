"""When a run can take its large tables a shard at a time, so that only one shard's rows are in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

import sqlalchemy as sa

from assets.storage.catalogue import Phase, Table
from assets.storage.compare.listing import Listing
from assets.storage.introspection import folded
from assets.storage.plan.changes import Mode
from assets.storage.state.state import State


@dataclass
class Portions:
    state: State
    listing: Listing
    mode: Mode
    is_summary: bool
    _is_empty: dict[Table, bool] = field(default_factory=dict)

    def go_by_shard(self, tables: Sequence[Table]) -> bool:
        """A run that may delete needs all of its findings first, for the brake and for the order of its writes."""
        if self.mode is Mode.CHECK:
            return self.is_summary and any(self.listing.is_large(t) or self._had_many_rows(t) for t in tables)
        if not all(table.sharding and self.listing.is_large(table) for table in tables):
            return False
        are_apart = all(self._refers_within_shards(child, parent) for child in tables for parent in tables)
        return are_apart and all(self._is_first_fill(t) and not self.state[t].refers_to_itself for t in tables)

    def parents_to_wait_for(self, tables: Sequence[Table]) -> dict[Table, list[Table]]:
        """Where no child is deleted, a table can be filled after its parents, and need not be in memory with them."""
        refers, waits = self.state.introspection.refers, {table: list[Table]() for table in tables}
        for group in self._tied_groups(tables) if self.mode is not Mode.CHECK else ():
            if not any(self.listing.is_large(t) and self._is_first_fill(t) for t in group) or self.go_by_shard(group):
                continue
            parents = {child: [table for table in group if refers(child, table)] for child in group}
            keeps_children = all(self.mode is Mode.BACKFILL or not parents[t] or self._has_no_rows(t) for t in group)
            if keeps_children and not _has_ring(parents):
                waits |= parents
        return waits

    def _tied_groups(self, tables: Sequence[Table]) -> list[list[Table]]:
        refers, groups = self.state.introspection.refers, list[list[Table]]()
        for table in tables:
            tied = [g for g in groups if any(refers(table, t) or refers(t, table) or _is_after(table, t) for t in g)]
            groups = [*(group for group in groups if group not in tied), [table, *(t for g in tied for t in g)]]
        return [group for group in groups if group[1:]]

    def _is_first_fill(self, table: Table) -> bool:
        known = self.state[table]
        if known.is_filled and (known.parity.table_count or known.phase is not Phase.R2_ONLY):
            return False
        return not known.may_have_prior_rows or self._has_no_rows(table)

    def _had_many_rows(self, table: Table) -> bool:
        """After cut-over its objects may have been tidied away."""
        known = self.state[table]
        return known.parity.table_count > known.services.settings.storage.large_table

    def _has_no_rows(self, table: Table) -> bool:
        if table not in self._is_empty:
            any_row = sa.select(sa.literal(1)).select_from(sa.table(table.name)).limit(1)
            self._is_empty[table] = not self.state[table].services.database(table.database).execute(any_row).rows
        return self._is_empty[table]

    def _refers_within_shards(self, child: Table, parent: Table) -> bool:
        """Whether each parent of a row is in that row's shard, as an order is in that of its lines."""
        own, theirs = child.sharding, parent.sharding
        references = self.state.introspection.references(child, parent)
        if not (own and theirs and replace(own, column=theirs.column, part=theirs.part) == theirs):
            return not references
        keys = [key for key in self.state[child].info.parents if key.parent == folded(parent.name)]
        tie = folded(own.column), folded(theirs.column)
        are_tied = all(tie in zip(key.columns, key.parent_columns, strict=True) for key in keys)
        return not references or (are_tied and len(keys) == len(references))


def _is_after(one: Table, other: Table) -> bool:
    return one.name in other.after or other.name in one.after


def _has_ring(parents: Mapping[Table, Sequence[Table]]) -> bool:
    before = {table.name: [*table.after, *(parent.name for parent in own)] for table, own in parents.items()}
    try:
        TopologicalSorter(before).prepare()
    except CycleError:
        return True
    return False
