"""Answers to what mappings ask about the world beyond their own objects, fetched in bulk."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Invalid, Outcome, Search
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.listing import Listing
from assets.storage.state.accounts import gone_accounts
from assets.storage.state.state import State
from resources.database.paging import Scan, in_pages, read_all
from resources.database.statements import among
from resources.digest import digest
from resources.errors import StoreError
from resources.services import Services
from resources.stores.base import MAX_OBJECT_BYTES, Fetched

_LONGEST_LOOKUP = 100_000  # One that D1 refuses would fail everyone's questions, which share its statement.

LookupKey = tuple[Any, ...]
"""A kind and its arguments, such as `("rows", table, column, value)`."""


class FetchRequired(BaseException):
    """Stops a mapping until its questions have answers. No `except Exception` in the mapping can swallow it."""

    def __init__(self, *questions: LookupKey) -> None:
        self.questions = questions


class Lookups:
    def __init__(self, services: Services, catalogue: Catalogue, state: State, listing: Listing) -> None:
        self.services, self.catalogue, self.state, self.listing = services, catalogue, state, listing
        self.assumed: dict[str, dict[Key, Record | None]] = {}  # By table: what a dry run would have written.
        self._known: dict[LookupKey, Any] = {}
        self.now = services.now()  # One for all tables, so that a row and its children expire together.

    def answer(self, question: LookupKey) -> Any:
        match question:
            case ("object", store, key):
                return self.listing.of[store].objects.get(key)
            case ("passed", time):
                return time <= self.now
            case ("phase", table):
                return self.state.tables[table].phase.value
            case ("parity", table):
                parity = self.state.tables[table].parity
                return parity.holds and not parity.count([Outcome.CONFLICT, Outcome.PENDING])
            case ("erased", scope):
                return self.state.is_erased(scope)
            case ("alive", scope) if self.state.is_erased(scope):
                return False
            case ("alive" | "has objects", scope) if ("scopes",) not in self._known:
                raise FetchRequired(("scopes",))
            case ("alive" | "has objects", scope) if scope in self._scopes:
                return True
            case ("has objects", _):
                return False
        if question not in self._known:
            if any(isinstance(part, str) and len(part) > _LONGEST_LOOKUP for part in question):
                raise Invalid(f"a value to look up is longer than {_LONGEST_LOOKUP:,} characters")
            raise FetchRequired(question)
        return self._known[question]

    def learn(self, questions: Collection[LookupKey]) -> None:
        values, owners = defaultdict(list), []
        for question in questions:
            match question:
                case ("rows", table, column, value):
                    values[table, column].append(value)
                case ("alive", scope):
                    owners.append(scope)
                case ("scopes",):
                    self._known[question] = self._scopes
                case ("everywhere", store, start, pattern):
                    self._known[question] = digest(sorted(self.listing.of[store].everywhere(start, pattern)))
                case ("index", store, search):
                    self._known[question] = self._index(store, search)
        for (table, column), wanted in values.items():
            self._learn_rows(table, column, wanted)
        gone = gone_accounts(self.services, self.catalogue, owners, self.state, self._scopes) if owners else ()
        self._known |= {("alive", scope): scope not in gone for scope in owners}

    def forget_rows(self) -> None:
        """After a write."""
        self._known = {question: known for question, known in self._known.items() if question[0] != "rows"}

    @cached_property
    def _scopes(self) -> set[str]:
        return set(self.listing.scopes())

    def _learn_rows(self, name: str, column: str, values: list[Any]) -> None:
        table = self.catalogue.table(name)
        database, rows = self.services.database(table.database), dict[Key, Record | None]()
        for page in in_pages(values):
            query = sa.select(table.sql).where(among([table.sql.c[column]], [(value,) for value in page]))
            rows |= {table.key_of(row): row for row in read_all(database, Scan(query, table.key_columns))}
        by_value = defaultdict(list)
        for row in filter(None, (rows | self.assumed.get(name, {})).values()):
            by_value[row[table.names.index(column)]].append(row)
        self._known |= {("rows", name, column, value): sorted(by_value[value], key=ascii) for value in values}

    def _index(self, store: str, search: Search) -> dict[str, list[str]] | StoreError:
        index, errors = defaultdict(list), []

        def take(key: str, outcome: Fetched | StoreError | None) -> None:
            if isinstance(outcome, StoreError):
                errors.append(outcome)
            elif outcome:
                for term in search.terms(outcome.body):
                    index[term].append(key)

        objects = self.listing.of[store].everywhere(search.source.start, search.source.pattern.pattern)
        keys = [listed.key for listed in objects if listed.size <= MAX_OBJECT_BYTES]
        self.services.store(store).read_many(keys, take)
        return errors[0] if errors else dict(index)
