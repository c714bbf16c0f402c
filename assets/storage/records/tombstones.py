"""Erased accounts. Only a digest of the scope is kept, since a scope can hold a sign-in id."""

from resources.digest import digest
from resources.ops.schema import ops_table

TOMBSTONES = ops_table("tombstones")


def account_digest(scope: str) -> str:
    return digest(("account", scope))
