"""Where in a table a run wrote, and some of the rows, for its record."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from assets.storage.changes import Action, Change, Counts
from assets.storage.findings import Finding

_EXAMPLES_PER_ACTION = 3


@dataclass
class WrittenRows:
    by_shard: dict[str, Counts] = field(default_factory=dict)
    examples: list[Change] = field(default_factory=list)

    def add(self, repairs: Iterable[Finding]) -> None:
        groups: dict[tuple[str, Action], list[Change]] = defaultdict(list)
        for found in repairs:
            if found.change:
                groups[found.shard, found.change.action].append(found.change)
        for (shard, action), changes in groups.items():
            self.by_shard.setdefault(shard, Counts()).add(changes)
            self.examples += changes[: _EXAMPLES_PER_ACTION - sum(each.action is action for each in self.examples)]
