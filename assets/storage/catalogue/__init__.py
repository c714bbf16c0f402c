"""The pieces that a catalogue is written with. Assets, checks, DDL and the engine all work from a catalogue."""

from assets.storage.catalogue.catalogue import Accounts, Catalogue, Prefix
from assets.storage.catalogue.mapping import WRITE_TIME, Invalid, Note, Outcome, Phase, Row, Search, Unit
from assets.storage.catalogue.schema import Column, Index, Merge, Schema
from assets.storage.catalogue.sharding import SHARDS, ByHash, ByLeadingHex, Sharding
from assets.storage.catalogue.source import Source
from assets.storage.catalogue.table import Expiry, Kind, Table

__all__ = [
    "SHARDS",
    "WRITE_TIME",
    "Accounts",
    "ByHash",
    "ByLeadingHex",
    "Catalogue",
    "Column",
    "Expiry",
    "Index",
    "Invalid",
    "Kind",
    "Merge",
    "Note",
    "Outcome",
    "Phase",
    "Prefix",
    "Row",
    "Schema",
    "Search",
    "Sharding",
    "Source",
    "Table",
    "Unit",
]
