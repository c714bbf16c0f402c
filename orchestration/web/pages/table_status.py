"""How each table stands, in the words of the pages. From the records alone, in four requests for any number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from assets.storage.actions.gate import Gate, gates
from assets.storage.catalogue import Kind, Outcome, Phase, Table
from assets.storage.findings import DRIFT
from assets.storage.follow.lag import follow_status
from assets.storage.state.verdicts import UNRESOLVED, Parity, read_parities
from orchestration.web.pages.context import link
from orchestration.web.pages.todo import Todo
from resources.clock import MINUTE, SECOND, duration_in_words
from resources.services import Services
from resources.settings import BUCKET

_FAIL_PARITY = (Outcome.STRANDED, Outcome.UNREADABLE)
_TO_SETTLE = (Outcome.CONFLICT, Outcome.INVALID, *_FAIL_PARITY)


@dataclass(frozen=True)
class TableStatus:
    parity: Parity
    gate: Gate
    now: int
    following: dict[str, Any] | None  # Of the bucket, while a follower is alive.

    @property
    def table(self) -> Table:
        return self.parity.table

    @property
    def phase(self) -> Phase:
        return self.gate.phase

    @property
    def is_moved(self) -> bool:
        return self.table.kind is Kind.MOVED

    @property
    def compared_at(self) -> int | None:
        """Of the shard that was compared longest ago."""
        return min((verdict.compared_at for verdict in self.parity.shards.values()), default=None)

    @property
    def verdict(self) -> tuple[str, str]:
        """In words, and its tone."""
        parity = self.parity
        if parity.problem:
            return "Written by another installation", "bad"
        if found := self._in_words(UNRESOLVED):
            return found, "warn" if parity.holds else "bad"
        if parity.uncompared:
            return "Partly compared" if parity.shards else "Not compared", "none"
        return "In parity", "good"

    @property
    def lag(self) -> str:
        """How long a change to an object may have waited."""
        if self.phase in (Phase.NONE, Phase.CUT_OVER) or self.parity.uncompared or not self.compared_at:
            return "–"
        if self.following and self.table.store == BUCKET:
            return f"{self.following['lag_seconds']:,} s"
        return f"Up to {duration_in_words(max(self.now - self.compared_at, MINUTE))}"

    @property
    def to_settle(self) -> int:
        """What settling all would reach."""
        return self.parity.count([Outcome.CONFLICT, Outcome.STRANDED, Outcome.INVALID])

    @property
    def awaits_gate(self) -> bool:
        return self.is_moved and self.phase is not Phase.CUT_OVER

    @property
    def gate_in_words(self) -> str:
        if not self.awaits_gate:
            return "Cut over" if self.is_moved else "None: derived"
        if self.gate.is_open:
            return "Open"
        wait = self.gate.earliest - self.now
        return f"In {duration_in_words(wait)}" if self.phase.is_read_from_d1 and wait > SECOND else "Closed"

    def todos(self) -> Iterator[Todo]:
        parity, name = self.parity, self.table.name
        page = link("tables", name)
        if parity.problem:
            yield Todo("bad", name, f"Nothing is written: {parity.problem}", "Review", page)
            return
        if self.phase is Phase.NONE:
            if not self.table.auxiliary:
                yield Todo("warn", name, "No phase is recorded, so nothing is written", "Set a phase", f"{page}#phase")
            return
        if parity.uncompared:
            yield Todo("warn", name, "Not every shard has been compared yet", "Fill", link("tables", name, "repair"))
        if found := self._in_words(_TO_SETTLE):
            text, href = f"{found} to settle", f"{page}#differences"
            yield Todo("bad" if parity.count(_FAIL_PARITY) else "warn", name, text, "Review and settle", href)
        if found := parity.describe(sorted(DRIFT)):
            yield Todo("bad", name, f"Out of parity: {found}", "Repair", link("tables", name, "repair"))
        for gap in parity.gaps if self.phase is not Phase.CUT_OVER else ():
            yield Todo("warn", name, gap, "Open the table", page)
        if self.awaits_gate and self.gate.is_open:
            preview = link("tables", name, "phase", phase=Phase.CUT_OVER)
            yield Todo("good", name, "Its gate to cut-over is open", "Cut over", preview)

    def _in_words(self, outcomes: Sequence[Outcome]) -> str:
        """Of the outcomes, only `conflict` is a noun."""
        plural = "conflicts" if self.parity.outcomes[Outcome.CONFLICT] > 1 else "conflict"
        return self.parity.describe(outcomes).replace("conflict", plural)


def table_statuses(services: Services, tables: Sequence[Table]) -> list[TableStatus]:
    parities = read_parities(services, tables)
    found = zip(parities, gates(services, parities), strict=True)
    following = status if (status := follow_status(services)) and status["state"] == "following" else None
    return [TableStatus(parity, gate, services.now(), following) for parity, gate in found]
