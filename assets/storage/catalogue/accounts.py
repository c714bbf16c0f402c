"""How an app's data is divided among its users."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from assets.storage.catalogue.source import MASK
from resources.digest import digest

if TYPE_CHECKING:
    from assets.storage.catalogue.account_data import AccountData


@dataclass(frozen=True, eq=False)
class Accounts:
    """Each account has a scope, `<prefix><id>/`, under which its objects lie.

    With no prefix, an account is the id in the tables' `owner` columns, and only `trace` finds its objects.
    """

    prefix: str | None = None
    anonymous: str | None = None  # Scopes that start with this hold no sign-in id, and are shown unmasked.
    trace: "Callable[[AccountData], None] | None" = None  # Finds what neither the scope nor a column ties to one.
    keep: Mapping[str, str] = field(default_factory=dict)  # Tables that an erasure leaves alone, each with the reason.
    folders: Sequence[str] = ()  # With no prefix: the places in the bucket where `<folder><id>/` is the account's.

    def is_scope(self, text: object) -> bool:
        return self.prefix is not None and _is_folder(self.prefix, text)

    def scope_of(self, key: str) -> str | None:
        """The scope under which an object lies."""
        scope = key[: key.find("/", len(self.prefix or "")) + 1]
        return scope if self.is_scope(scope) else None

    def id_of(self, scope: str) -> str:
        prefixes = self.folders if self.prefix is None else [self.prefix]
        return next((scope[len(prefix) : -1] for prefix in prefixes if _is_folder(prefix, scope)), scope)

    def scopes_of(self, scope: str) -> list[str]:
        """The prefixes under which all is the account's."""
        return [f"{folder}{scope}/" for folder in self.folders] if self.prefix is None else [scope]

    def mask(self, text: str) -> str:
        if self.prefix is None:
            return text
        if not text.startswith(self.prefix) or (self.anonymous and text.startswith(self.anonymous)):
            return text
        _, slash, rest = text.removeprefix(self.prefix).partition("/")
        return self.prefix + MASK + slash + rest


def _is_folder(prefix: str, text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(f"{re.escape(prefix)}[^/]+/", text) is not None


def account_digest(scope: str) -> str:
    """Stands for an account in Edgekeeper's records, since a scope can hold a sign-in id."""
    return digest(("account", scope))
