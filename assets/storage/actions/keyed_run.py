"""A table's part in a run over some keys. It proves nothing about a shard, so it records no verdict and no evidence."""

from collections import Counter
from collections.abc import Iterator

from assets.storage.actions.table_run import TableRun
from assets.storage.catalogue import Catalogue, Outcome, Phase
from assets.storage.changes import Applied, Change
from assets.storage.findings import Comparison
from assets.storage.plan.changes import Mode
from assets.storage.state.notices import NOTICED, WHOLE_SHARD, Notice, replace_notices
from assets.storage.state.state import TableState
from assets.storage.state.verdicts import UNRESOLVED, count_written, mark_shared_rows
from resources.database.statements import Statement
from resources.digest import digest

_LISTED_PER_UNIT = 5


class KeyedRun(TableRun):
    def __init__(self, known: TableState, comparison: Comparison, mode: Mode, *, is_followed: bool) -> None:
        """`is_followed`: whatever happens to an object during the run will be told of."""
        super().__init__(known, comparison, mode)
        self._confirms_deletes = False  # The comparison has looked twice.
        if is_followed and known.phase in (Phase.R2_ONLY, Phase.SWITCHING):
            self._checks_writes = False
            self._again.clear()
        self._gained = Counter[str]()  # Rows, for each shard that was written.

    def ready_changes(self) -> list[Change]:
        """The brake holds only what it counts. The app's other edits keep coming, and should not wait for a person."""
        objection, self.objection = self.objection, None
        if objection:
            self.planned = [found for found in self.planned if found.change and not found.change.counted]
        ready, self.objection = super().ready_changes(), objection
        return ready

    def note(self, applied: Applied) -> None:
        done = set(applied.done)
        for found in self.planned:
            if found.change and found.change in done:
                self._gained[found.shard] += (found.change.after is not None) - (found.change.before is not None)
        super().note(applied)

    def _record(self, catalogue: Catalogue, run_id: str) -> list[Statement]:
        known, shards = self.known, self.comparison.shards
        services, verdicts = known.services, known.verdicts
        units = [(name, digest(keys[0])) for name, shard in shards.items() for keys in shard.by_unit]
        notices = list(self._notices(catalogue))
        # A shard without notices has none to replace.
        units = [unit for unit in units if unit[0] not in verdicts or verdicts[unit[0]].noticed_at]
        statements = list(replace_notices(services, self.table, units, notices, services.now()))
        if self._gained:
            statements.append(count_written(services, self.table, self._gained))
        trusted = [
            name for name in shards if (v := verdicts.get(name)) and v.coverage and not v.coverage.has_shared_rows
        ]
        if shared := [name for name in trusted if shards[name].coverage.has_shared_rows]:
            statements.append(mark_shared_rows(services, self.table, shared))
        return statements

    def _notices(self, catalogue: Catalogue) -> Iterator[Notice]:
        for name, shard in self.comparison.shards.items():
            if shard.is_unanswered:
                yield Notice(name, Outcome.PENDING, WHOLE_SHARD)
            for keys, findings in shard.by_unit.items():
                for outcome in {found.outcome for found in findings}.intersection(NOTICED):
                    alike = [found for found in findings if found.outcome is outcome]
                    listed = [found.difference() for found in alike[:_LISTED_PER_UNIT] if outcome in UNRESOLVED]
                    example = alike[0].describe(catalogue, self.table)
                    yield Notice(name, outcome, digest(keys[0]), len(alike), example, listed)
