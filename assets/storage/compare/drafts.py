"""Rewrites objects in memory by their tables' inverses, and proves by the mappings that they then give D1's rows."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import nlargest
from typing import TypeVar

from assets.storage.catalogue import Catalogue, Invalid, Inverse, Note, ObjectDraft, ObjectReader, Row, RowEdit, Values
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.expiry import expiry_of
from assets.storage.plan.merge import differing
from assets.storage.state.state import State, TableState
from resources import javascript
from resources.errors import StoreError
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.base import MAX_OBJECT_BYTES, Content, Fetched, Listed, content_of

Item = TypeVar("Item")
Result = TypeVar("Result")
RowName = tuple[TableState, Key]  # With the key's identity.
Rows = dict[RowName, Record | None]

_EXAMPLES, _LARGE_EXAMPLE = 20, 2**20
_ROUNDS = 20  # Of leaving out the rows at fault and trying the rest.


@dataclass
class Rewritten:
    content: Content | None
    sources: Rows  # What the object then calls for, of the rows that it carries.
    refused: dict[RowName, str] = field(default_factory=dict)  # With the cause.


class _UnreadObjects(BaseException):
    def __init__(self, store: str, keys: Collection[str]) -> None:
        self.store, self.keys = store, keys


class _RowsAtFaultError(Exception):
    def __init__(self, causes: Mapping[RowName, str]) -> None:
        self.causes = causes


class _DeferringReader(ObjectReader):
    """Stops a mapping that looks at another object, so that those can be fetched together."""

    def fetch(self, keys: Collection[str], store: str = BUCKET) -> list[Listed]:
        if unread := [key for key in keys if (store, key) not in self.bodies]:
            raise _UnreadObjects(store, unread)
        return super().fetch(keys, store)


class Drafting:
    def __init__(self, services: Services, catalogue: Catalogue, state: State, tables: Sequence[TableState]) -> None:
        """`tables` are those whose rows a rewritten object must not disturb."""
        self._tables, self._now = tables, services.now()
        self._services, self._examples = services, dict[TableState, list[Content]]()
        self._reader = _DeferringReader(services, catalogue, lambda table: state[table].phase)

    def learn_from(self, store: str, listed: Callable[[], Iterable[Listed]]) -> None:
        """Reads a few of each table's objects, the newest first, as examples for its inverse."""
        for known in self._tables:
            if known.table.store == store and known not in self._examples:
                own = (each for each in listed() if any(s.pattern.fullmatch(each.key) for s in known.table.sources))
                chosen = nlargest(_EXAMPLES, own, lambda each: (each.size < _LARGE_EXAMPLE, each.uploaded))
                chosen = chosen[:1] + [each for each in chosen[1:] if each.size < _LARGE_EXAMPLE]
                found: dict[str, Fetched | StoreError | None] = {}
                self._services.store(store).read_many([each.key for each in chosen], found.__setitem__)
                read = (content_of(each) for _, each in sorted(found.items()) if isinstance(each, Fetched))
                self._examples[known] = list(filter(None, read))

    def each(self, items: Iterable[Item], work: Callable[[Item], Result]) -> dict[Item, Result]:
        """`work` may use the other methods. It is run again once what its mappings asked for has been fetched."""
        results, waiting = {}, list(items)
        while waiting:
            stopped, needed = [], defaultdict[str, set[str]](set)
            for item in waiting:
                try:
                    results[item] = work(item)
                except _UnreadObjects as required:
                    stopped.append(item)
                    needed[required.store].update(required.keys)
            for store, keys in needed.items():
                ObjectReader.fetch(self._reader, keys, store)
            waiting = stopped
        self._reader.bodies.clear()
        return results

    def rows(self, key: str, content: Content | None) -> dict[RowName, Record]:
        """What an object calls for. Raises `Invalid`."""
        return {name: record for name, (record, _) in self._made(key, content).items()}

    def rewrite(self, key: str, content: Content | None, old: Mapping[RowName, Record], wanted: Rows) -> Rewritten:
        """A row that cannot be carried stops no other, unless the fault cannot be laid at any one row."""
        refused: dict[RowName, str] = {}
        for _ in range(_ROUNDS):
            if not (rest := {name: row for name, row in wanted.items() if name not in refused}):
                break
            try:
                new = self._edited(key, content, old, rest)
                return Rewritten(new, self._verified(key, new, old, rest), refused)
            except _RowsAtFaultError as error:
                refused |= error.causes
            except Invalid as problem:
                refused |= dict.fromkeys(rest, str(problem))
        return Rewritten(content, {}, dict.fromkeys(wanted, "too many other rows of its object fail") | refused)

    def _edited(self, key: str, content: Content | None, old: Mapping[RowName, Record], wanted: Rows) -> Content | None:
        draft, edits = ObjectDraft(key, *(content or ())), defaultdict(list)
        for (known, identity), row in wanted.items():
            before, after = (each and known.table.named(each) for each in (old.get((known, identity)), row))
            edits[known].append(RowEdit(before or None, after or None, known.fit.with_defaults))
        for known in (known for known in self._tables if known in edits):
            inverse = known.table.inverse
            assert isinstance(inverse, Inverse)
            draft.examples = self._examples.get(known, ())
            try:
                inverse.rewrite(draft, edits[known])
            except Invalid as problem:
                if problem.row and (name := _name(known, problem.row)) in wanted:
                    raise _RowsAtFaultError({name: str(problem)}) from None
                raise
            except Exception as error:  # Its text could hold the object's values.
                raise Invalid(f"the inverse of {known.table.name} raised {type(error).__name__}") from None
        if draft.body is not None and len(draft.body) > MAX_OBJECT_BYTES:
            raise Invalid(f"its object would pass the limit of {MAX_OBJECT_BYTES >> 20} MiB")
        return None if draft.body is None else Content(draft.body, draft.metadata)

    def _verified(self, key: str, content: Content | None, old: Mapping[RowName, Record], wanted: Rows) -> Rows:
        made, faults = self._made(key, content), {}
        for (known, identity), row in wanted.items():
            record, mapped = made.get((known, identity), (None, None))
            if row and record and (columns := _lost_columns(known, record, row)):
                faults[known, identity] = f"its object would not give {', '.join(columns)} back"
            elif row and not record and (content or not known.table.outlives_objects):
                faults[known, identity] = "its object would not give the row back"
            elif not row and mapped and not (mapped.before_write and isinstance(mapped.before_write(None), Note)):
                faults[known, identity] = "its object would still make the deleted row"
        if faults:
            raise _RowsAtFaultError(faults)
        for known, identity in old.keys() - wanted.keys():
            if _is_disturbed(known, old[known, identity], made.get((known, identity), (None,))[0], content):
                raise Invalid(f"writing its object would also change or remove a row of {known.table.name}")
        for known, _ in made.keys() - old.keys() - wanted.keys():
            if isinstance(known.table.inverse, Inverse):  # The app may have deleted that row, with the object.
                raise Invalid(f"writing its object would also make a row of {known.table.name}")
        return {name: made[name][0] if row and name in made else None for name, row in wanted.items()}

    def _made(self, key: str, content: Content | None) -> dict[RowName, tuple[Record, Row]]:
        made = {}
        for known in self._tables:
            if content and any(source.pattern.fullmatch(key) for source in known.table.sources):
                for row in self._mapped(known, key, content):
                    record = known.fit.record(row.values)
                    if not row.is_expired and (expiry_of(known.table, record) or self._now + 1) > self._now:
                        made[known, known.fit.identity(known.table.key_of(record))] = record, row
        return made

    def _mapped(self, known: TableState, key: str, content: Content) -> list[Row]:
        table = known.table
        self._reader.bodies[table.store, key] = Fetched(content.body, "", "", content.metadata)
        try:
            made = list(table.derive(self._reader.unit(table, [Listed(key, len(content.body), 0, "", content[1])])))
        except (Invalid, StoreError):
            raise
        except Exception as error:
            raise Invalid(f"the mapping of {table.name} raised {type(error).__name__}") from None
        return [each if isinstance(each, Row) else Row(each) for each in made if not isinstance(each, Note | Invalid)]


def _is_disturbed(known: TableState, old: Record, new: Record | None, content: Content | None) -> bool:
    """An implied row comes and goes with the others, and one that outlives its object stays when that is deleted."""
    if new is None:
        return isinstance(known.table.inverse, Inverse) and bool(content or not known.table.outlives_objects)
    return bool(_lost_columns(known, new, old))


def _lost_columns(known: TableState, mapped: Record, row: Record) -> list[str]:
    """Those that differ in more than the spelling of a date or of JSON, which a mapping gives in one form only."""
    table, mapped = known.table, known.fit.spelled_as(mapped, row)
    positions = map(table.names.index, differing(table, mapped, row, known.info.stamped))
    return [table.names[at] for at in positions if _meaning(mapped[at]) != _meaning(row[at])]


def _meaning(value: object) -> object:
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        if value.lstrip().startswith(("[", "{")):
            return [json.loads(value)]
    return (time,) if len(value) >= len("2027-01-02") and (time := javascript.parse_date(value)) else value


def _name(known: TableState, key: Values) -> RowName:
    return known, known.fit.identity(tuple(key.get(name) for name in known.table.key))
