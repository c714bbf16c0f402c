"""The public API: all that a catalogue imports of Edgekeeper's storage. docs/python-catalogue.md describes it."""

from assets.checks import Check, CheckResult, Severity
from assets.storage.catalogue.account_data import AccountData
from assets.storage.catalogue.accounts import Accounts, account_digest
from assets.storage.catalogue.audit import Audit, table_check
from assets.storage.catalogue.catalogue import Catalogue, Prefix
from assets.storage.catalogue.formats import parse_csv, parse_json, parse_jsonl, parse_text
from assets.storage.catalogue.invariants import Breach, Invariants, breach_result, confirmed, find_breaches
from assets.storage.catalogue.inverse import Implied, Inverse, NoInverse, ObjectDraft, RowEdit
from assets.storage.catalogue.log_format import LogFormat
from assets.storage.catalogue.mapping import WRITE_TIME, Invalid, Note, Outcome, Phase, Row, Search, Unit, Values
from assets.storage.catalogue.ops_table import OpsTable
from assets.storage.catalogue.reader import ObjectReader
from assets.storage.catalogue.schema import Column, Index, Lookup, Merge, Schema
from assets.storage.catalogue.settings import CatalogueSettings
from assets.storage.catalogue.sharding import SHARDS, ByHash, ByLeadingHex, Sharding
from assets.storage.catalogue.source import Source
from assets.storage.catalogue.table import Brake, Expiry, Kind, Table

__all__ = [
    "SHARDS",
    "WRITE_TIME",
    "AccountData",
    "Accounts",
    "Audit",
    "Brake",
    "Breach",
    "ByHash",
    "ByLeadingHex",
    "Catalogue",
    "CatalogueSettings",
    "Check",
    "CheckResult",
    "Column",
    "Expiry",
    "Implied",
    "Index",
    "Invalid",
    "Invariants",
    "Inverse",
    "Kind",
    "LogFormat",
    "Lookup",
    "Merge",
    "NoInverse",
    "Note",
    "ObjectDraft",
    "ObjectReader",
    "OpsTable",
    "Outcome",
    "Phase",
    "Prefix",
    "Row",
    "RowEdit",
    "Schema",
    "Search",
    "Severity",
    "Sharding",
    "Source",
    "Table",
    "Unit",
    "Values",
    "account_digest",
    "breach_result",
    "confirmed",
    "find_breaches",
    "parse_csv",
    "parse_json",
    "parse_jsonl",
    "parse_text",
    "table_check",
]
