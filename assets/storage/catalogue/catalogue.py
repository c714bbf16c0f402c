"""Everything that is declared about one app. Edgekeeper knows an app through this alone."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING

from assets.storage.catalogue.accounts import Accounts
from assets.storage.catalogue.audit import Audit
from assets.storage.catalogue.log_format import LogFormat
from assets.storage.catalogue.ops_table import OpsTable
from assets.storage.catalogue.schema import Key, Schema
from assets.storage.catalogue.settings import CatalogueSettings
from assets.storage.catalogue.source import MASK, Source
from assets.storage.catalogue.table import Table
from resources.errors import UsageError
from resources.settings import BUCKET, Settings

if TYPE_CHECKING:
    import dagster as dg

# A client may put anything into a key, whatever the catalogue says about it.
_ADDRESS = re.compile(
    r"[^\s/@]+(@|%40)[\w.-]+|(?<![\d.])\d{1,3}(\.\d{1,3}){3}(?!\d)|[0-9a-f:]*::[0-9a-f:]*|([0-9a-f]{1,4}:){7}[0-9a-f]+",
    re.IGNORECASE,
)
_LONGEST_KEY = 1024  # R2's limit. A longer one comes from a body, and is too costly to search and to store.


@dataclass(frozen=True)
class Prefix:
    path: str  # One level and its slash, or empty for the whole bucket.
    description: str = ""
    lead: str | None = None  # Partitioned by the hex digit after this text, as a table is by `ByLeadingHex`.
    daily: bool = False  # Logs under `<path><UTC date>/`, which have their own job.
    format: LogFormat | None = None  # Of those logs. Without one they are counted and not read.

    @property
    def name(self) -> str:
        return re.sub(r"\W", "_", self.path[:-1], flags=re.ASCII) or "bucket"


@dataclass(frozen=True, kw_only=True, eq=False)
class Catalogue:
    tables: Sequence[Table]
    prefixes: Sequence[Prefix] = ()  # Those that the tables' sources lie under are added.
    observed: Sequence[Schema] = ()
    ignore: Sequence[str] = ()  # Templates of the keys that no table is meant to claim.
    accounts: Accounts | None = None
    audits: Sequence[Audit] = ()
    audited_daily: Collection[str] = ()  # Databases that are too large to count and audit every hour.
    settings: Sequence[type[CatalogueSettings]] = ()
    ops_tables: Sequence[OpsTable] = ()
    definitions: "Callable[[Settings], dg.Definitions] | None" = None  # Merged into Edgekeeper's own.

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(table.name for table in self.tables).items() if count > 1]:
            raise UsageError(f"Table {repeated[0]} is declared twice.")
        for template in self.ignore:
            try:
                Source.check(template)
            except ValueError as error:
                raise UsageError(f"ignore = [{template!r}]: {error}.") from None
        looked_up = {(table.name, table.names[at]) for table in self.tables for at in table.lookups}
        for position, table in enumerate(self.tables):
            for lookup in table.lookups.values():
                if nested := [name for name in lookup.by if (lookup.table, name) in looked_up]:
                    raise UsageError(
                        f"Table {table.name} looks {lookup.table} up by {nested[0]}, which is itself looked up. "
                        "Name columns that hold their own values."
                    )
            if late := set(table.after) - {earlier.name for earlier in self.tables[:position]}:
                raise UsageError(f"Table {table.name} comes after {late.pop()}, which must be declared before it.")

    @cached_property
    def all_prefixes(self) -> dict[str, Prefix]:
        """Of the bucket."""
        paths = (source.prefix for source in self.sources_in(BUCKET))
        return {path: Prefix(path) for path in paths} | {prefix.path: prefix for prefix in self.prefixes}

    @cached_property
    def stores(self) -> list[str]:
        """The names of those that it uses."""
        needs_bucket = self.prefixes or not self.tables
        return list(dict.fromkeys([*([BUCKET] if needs_bucket else []), *(table.store for table in self.tables)]))

    @property
    def namespaces(self) -> list[str]:
        return [name for name in self.stores if name != BUCKET]

    def sources_in(self, store: str) -> list[Source]:
        return [source for t in self.tables if t.store == store for source in (*t.sources, *t.also_reads)]

    @property
    def schemas(self) -> list[Schema]:
        return [*self.tables, *self.observed]

    def table(self, name: str) -> Table:
        for table in self.tables:
            if table.name == name:
                return table
        names = [table.name for table in self.tables]
        hint = f"Did you mean {close[0]}?" if (close := get_close_matches(name, names, 1)) else ""
        raise UsageError(f"There is no table {name!r} to fill. {hint or 'Tables: ' + ', '.join(names)}")

    def select(self, names: Collection[str]) -> list[Table]:
        """Tables by name or by migration step, in the catalogue's order. No name, or `all`, is every table."""
        if not names or "all" in names:
            return list(self.tables)
        steps = {table.step for table in self.tables}
        named = [self.table(name) for name in names if name not in steps]
        return [table for table in self.tables if table in named or table.step in names]

    def is_claimed(self, store: str, key: str) -> bool:
        """Whether some table reads the object, or none is meant to."""
        claims = self._claims[store]
        patterns = claims.get(key[: key.find("/") + 1]) or claims[""]
        return any(pattern.fullmatch(key) for pattern in patterns)

    @cached_property
    def _claims(self) -> dict[str, dict[str, list[re.Pattern[str]]]]:
        return {store: self._claims_in(store) for store in {BUCKET, *self.stores}}

    def _claims_in(self, store: str) -> dict[str, list[re.Pattern[str]]]:
        """By the prefix of the keys that they can match."""
        logs = [Source(prefix.path, f"{re.escape(prefix.path)}.*") for prefix in self.prefixes if prefix.daily]
        sources = [*map(Source.template, self.ignore), *logs, *self.sources_in(store)]
        paths = {"", *(source.prefix for source in sources)}
        return {path: [source.pattern for source in sources if source.prefix in (path, "")] for path in paths}

    def mask_object_key(self, key: str) -> str:
        for table in self.tables:
            for source in (*table.sources, *table.also_reads):
                key = source.mask(key) if source.personal else key
        return self._mask(key)

    def mask_row_key(self, table: Schema, key: Key) -> list[str]:
        personal = {column.name for column in table.columns if column.personal}
        return [MASK if name in personal else self._mask(str(part)) for name, part in zip(table.key, key, strict=True)]

    def _mask(self, text: str) -> str:
        return mask_addresses(self.accounts.mask(text) if self.accounts else text)


def mask_addresses(text: str) -> str:
    """Without e-mail and IP addresses."""
    return MASK if len(text) > _LONGEST_KEY else _ADDRESS.sub(MASK, text)
