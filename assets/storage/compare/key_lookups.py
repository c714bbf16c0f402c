"""A comparison's view of a store without a listing: each object is asked for by its key."""

from collections.abc import Collection, Iterable
from typing import Any

from assets.storage.catalogue import Catalogue, Table
from assets.storage.compare.key_scope import NamedUnit
from assets.storage.compare.listing import Listing, StoreListing
from assets.storage.compare.lookups import FetchRequired, LookupKey, Lookups
from assets.storage.compare.unit import TrackedUnit
from assets.storage.state.accounts import gone_accounts
from assets.storage.state.state import State
from resources.errors import ObjectTooLargeError, StoreError
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.base import Fetched, Listed

_BYTES_KEPT = 16 * 2**20  # Of the bodies that came with the first look. The others are read again in their turn.


class ListingRequired(BaseException):
    """Stops a mapping that searches other objects, which only a run over whole shards does."""


class NamedObjects(StoreListing):
    """The objects that were asked for. `objects` has those that exist."""

    def __init__(self, whole: Listing, name: str) -> None:
        super().__init__(whole, name, {})
        self.forget()

    def forget(self) -> None:
        """Each key is then looked at afresh."""
        self.versions: dict[str, str | None] = {}  # Of each key that was answered. None if it is absent.
        self.errors: dict[str, StoreError] = {}
        self.bodies: dict[str, Fetched] = {}
        self.heads: dict[str, Fetched] = {}
        self.roughly_timed: set[str] = set()  # Only a listing has the upload time to the millisecond.
        self._bytes_kept = 0

    def look(self, keys: Iterable[str], *, with_bodies: bool = False) -> None:
        def take(key: str, outcome: Fetched | StoreError | None) -> None:
            if isinstance(outcome, ObjectTooLargeError):
                return
            if isinstance(outcome, StoreError):
                self.errors[key] = outcome
                return
            listed = outcome and outcome.listed(key)
            self.objects.pop(key, None)
            self.versions[key] = outcome and outcome.version
            if outcome and listed and not listed.is_folder_marker:
                self.objects[key], self.heads[key] = listed, outcome._replace(body=b"")
                self.roughly_timed.update([] if outcome.uploaded else [key])
                if with_bodies and self._bytes_kept + len(outcome.body) <= _BYTES_KEPT:
                    self.bodies[key], self._bytes_kept = outcome, self._bytes_kept + len(outcome.body)

        if unseen := [key for key in dict.fromkeys(keys) if not self.has_seen(key)]:
            (self.store.read_many if with_bodies else self.store.describe_many)(unseen, take)
            self.look(unseen if with_bodies else ())  # Those that are too large to read.
            if untimed := [key for key in unseen if key in self.roughly_timed and not self.objects[key].uploaded]:
                self.time_exactly(untimed)

    def has_seen(self, key: str) -> bool:
        return key in self.versions or key in self.errors

    def time_exactly(self, keys: Collection[str]) -> None:
        for key, listed in self.store.stat(keys).items():
            if key in self.objects:
                self.objects[key] = self.objects[key]._replace(uploaded=listed.uploaded)
        self.roughly_timed.difference_update(keys)

    def changed(self, keys: Collection[str]) -> set[str]:
        """The second look: those that are not surely as they were at the first."""
        changed = set()

        def take(key: str, outcome: Fetched | StoreError | None) -> None:
            if isinstance(outcome, StoreError) or (outcome and outcome.version) != self.versions.get(key, ""):
                changed.add(key)

        if keys:
            self.store.describe_many(keys, take)
        return changed


class _NamedPairs(NamedObjects):
    """Only a listing is sure to tell when a key expires, so each is listed by itself."""

    def look(self, keys: Iterable[str], *, with_bodies: bool = False) -> None:
        if unseen := [key for key in dict.fromkeys(keys) if not self.has_seen(key)]:
            for key, listed in self._listed(unseen).items():
                self.objects.pop(key, None)
                self.objects |= {key: listed} if listed else {}
                self.versions[key] = listed and listed.version

    def changed(self, keys: Collection[str]) -> set[str]:
        return {key for key, listed in self._listed(keys).items() if listed != self.objects.get(key)}

    def _listed(self, keys: Collection[str]) -> dict[str, Listed | None]:
        found = self.store.stat(keys) if keys else {}
        return dict.fromkeys(keys) | {key: listed for key, listed in found.items() if not self._has_expired(listed)}


class _RoughlyTimed(Listed):
    """What a mapping is given in place of an object whose exact time has not been fetched. Few ask for it."""

    store: str

    @property
    def uploaded(self) -> int:
        raise FetchRequired(("time", self.store, self.key))


class KeyedUnit(TrackedUnit):
    __slots__ = ("named",)

    def __init__(self, lookups: Lookups, table: Table, named: NamedUnit, objects: list[Listed]) -> None:
        super().__init__(lookups, table, named.shard, named.parts, objects)
        self.named = named

    @property
    def objects(self) -> list[Listed]:
        return list(map(self._guarded, self._objects))

    def find(self, key: str) -> Listed | None:
        return self._guarded(listed) if (listed := super().find(key)) else None

    def _check_time(self, listed: Listed, fetched: Fetched) -> None:
        """No listing is older than the metadata, and nothing is cached."""

    def _guarded(self, listed: Listed) -> Listed:
        named = self.lookups.listing.of[self.table.store]
        assert isinstance(named, NamedObjects)
        if listed.key not in named.roughly_timed:
            return named.objects.get(listed.key, listed)
        rough = _RoughlyTimed(*listed)
        rough.store = self.table.store
        return rough


class KeyedLookups(Lookups):
    def __init__(self, services: Services, catalogue: Catalogue, state: State, stores: Iterable[str]) -> None:
        super().__init__(services, catalogue, state, listing := Listing(services, catalogue, {}))
        self.named = {
            name: (_NamedPairs if services.store(name).traits.has_expiry else NamedObjects)(listing, name)
            for name in stores
        }
        listing.of |= self.named
        self._has_objects: dict[str, bool] = {}

    def forget(self) -> None:
        self.forget_rows()
        for named in self.named.values():
            named.forget()

    def answer(self, question: LookupKey) -> Any:
        match question:
            case ("object", store, key) if not self.named[store].has_seen(key):
                raise FetchRequired(question)
            case ("object", store, key) if key in self.named[store].errors:
                raise self.named[store].errors[key]
            case ("everywhere" | "index", *_):
                raise ListingRequired
            case ("alive", scope) if self.state.is_erased(scope):
                return False
            case ("alive" | "has objects" as kind, scope):
                if scope not in self._has_objects:
                    raise FetchRequired(("has objects", scope))
                if self._has_objects[scope] or kind == "has objects":
                    return self._has_objects[scope]
                if question not in self._known:
                    raise FetchRequired(question)
                return self._known[question]
        return super().answer(question)

    def learn(self, questions: Collection[LookupKey]) -> None:
        for store, named in self.named.items():
            named.look(question[2] for question in questions if question[:2] == ("object", store))
            if timed := [question[2] for question in questions if question[:2] == ("time", store)]:
                named.time_exactly(timed)
        if scopes := {question[1] for question in questions if question[0] == "has objects"}:
            empty = empty_accounts(self.services, self.catalogue, scopes, self.listing)
            self._has_objects |= {scope: scope not in empty for scope in scopes}
        owners = [question[1] for question in questions if question[0] == "alive"]
        gone = gone_accounts(self.services, self.catalogue, owners, self.state, with_objects=())
        self._known |= {("alive", scope): scope not in gone for scope in owners}
        super().learn([question for question in questions if question[0] == "rows"])


def empty_accounts(services: Services, catalogue: Catalogue, scopes: set[str], seen: Listing) -> set[str]:
    """Those that have no object. An account's folder is listed only if none of its objects has been seen."""
    assert catalogue.accounts
    accounts = catalogue.accounts
    empty = scopes - set(map(accounts.scope_of, seen.of[BUCKET].objects if BUCKET in seen.of else ()))
    if folders := list(filter(accounts.is_scope, empty)):
        services.bucket.scan(folders, lambda page: empty.difference_update(accounts.scope_of(o.key) for o in page))
    return empty
