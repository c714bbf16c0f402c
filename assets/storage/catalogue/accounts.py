"""How an app's data is divided among its users."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from assets.storage.catalogue.source import MASK
from resources.digest import digest

if TYPE_CHECKING:
    from assets.storage.catalogue.account_data import AccountData


@dataclass(frozen=True, eq=False)
class Accounts:
    """Each account has a scope, `<prefix><id>/`, under which its objects lie."""

    prefix: str
    anonymous: str | None = None  # Scopes that start with this hold no sign-in id, and are shown unmasked.
    trace: "Callable[[AccountData], None] | None" = None  # Finds what neither the scope nor a column ties to one.
    keep: Mapping[str, str] = field(default_factory=dict)  # Tables that an erasure leaves alone, each with the reason.

    def is_scope(self, text: object) -> bool:
        return isinstance(text, str) and re.fullmatch(f"{re.escape(self.prefix)}[^/]+/", text) is not None

    def id_of(self, scope: str) -> str:
        return scope[len(self.prefix) : -1]

    def mask(self, text: str) -> str:
        if not text.startswith(self.prefix) or (self.anonymous and text.startswith(self.anonymous)):
            return text
        _, slash, rest = text.removeprefix(self.prefix).partition("/")
        return self.prefix + MASK + slash + rest


def account_digest(scope: str) -> str:
    """Stands for an account in Edgekeeper's records, since a scope can hold a sign-in id."""
    return digest(("account", scope))
