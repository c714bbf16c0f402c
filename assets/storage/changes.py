"""What `apply` is handed, by a run, an undo, expiry and erasure alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from enum import StrEnum

from msgspec import Struct

from assets.storage.agreement import NO_AGREEMENT, Agreement, Place
from assets.storage.catalogue import Schema, Table
from assets.storage.catalogue.schema import Key, Record

OR_ANOTHER_ROW = ", or a row that was written with it"  # Ends a cause that was not narrowed down to one row.


class Action(StrEnum):
    DELETE = "delete"
    UPDATE = "update"
    INSERT = "insert"


class Change(Struct, eq=False, gc=False):
    """It applies only if the row is still `before`. An update writes only the columns in which `after` differs."""

    key: Key
    before: Record | None
    after: Record | None
    place: Place | None = None  # None leaves its agreement alone.
    owner: str | None = None  # The account, so that erasing it reaches the journal.
    agreement: Agreement = NO_AGREEMENT  # What holds once it is written.
    earlier: Agreement = NO_AGREEMENT  # What held before, and holds again after an undo.
    counted: int = 0  # Rows that it counts as for the brake.
    is_expiry: bool = False  # A delete of a row that has had its time: no repair, and the brake does not count it.
    refusal: str | None = None  # Why the database refused it at an earlier try.
    origin: "Change | None" = None  # The same change as it was planned, before its lookups became ids.

    @property
    def action(self) -> Action:
        return Action.DELETE if self.after is None else Action.INSERT if self.before is None else Action.UPDATE


@dataclass(frozen=True, eq=False)
class ChangeSet:
    """Changes to one table, whose records have the columns of `target`."""

    target: Schema
    changes: Sequence[Change]
    # The filled table whose record in `_edgekeeper` guards the writes. An undo also restores other tables in its name.
    table: Table | None = None

    def having(self, action: Action) -> list[Change]:
        return [change for change in self.changes if change.action is action]


@dataclass
class Applied:
    """A change that is in neither place found its row changed by the app."""

    done: list[Change] = field(default_factory=list)
    incomplete: list[Change] = field(default_factory=list)  # Of those, the rows that wait for a parent with a NULL.
    refused: dict[Change, str] = field(default_factory=dict)  # With the cause.
    cascaded: Counter[str] = field(default_factory=Counter)  # By table: rows that the deletes took along or unlinked.


@dataclass
class Counts:
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    cascaded: int = 0

    def add(self, changes: Sequence[Change], cascaded: int = 0) -> None:
        actions = Counter(change.action for change in changes)
        self.inserted += actions[Action.INSERT]
        self.updated += actions[Action.UPDATE]
        self.deleted += actions[Action.DELETE]
        self.cascaded += cascaded

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def total(self) -> int:
        return self.inserted + self.updated + self.deleted + self.cascaded
