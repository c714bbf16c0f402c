"""Erased accounts. Only a digest of the scope is kept, since a scope can hold a sign-in id."""

from assets.storage.catalogue import account_digest
from resources.ops.schema import ops_table

__all__ = ["TOMBSTONES", "account_digest"]

TOMBSTONES = ops_table("tombstones")
