"""Which audits a catalogue calls for, and what each of them finds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from assets.audits.invariants import Breach, find_breaches
from assets.audits.reco import RECO, RECO_TABLES, misplaced_posts
from assets.audits.usage import USAGE, USAGE_TABLES
from assets.checks import Check, CheckResult, Severity
from assets.storage.catalogue import Catalogue
from assets.storage.catalogue.source import MASK
from assets.storage.setup import is_named
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.database.address import OPS
from resources.database.sqlite import SqliteDatabase
from resources.errors import EdgekeeperError
from resources.services import Services

D1_MAX_BYTES = 10_000_000_000
_WARN_AT, _FAIL_AT = 0.8, 0.95
_EXAMPLES = 5


@dataclass(frozen=True)
class Audit:
    """One look at a database, which answers several checks."""

    database: str
    checks: Sequence[Check]
    look: Callable[[Services], Sequence[CheckResult]]

    def results(self, services: Services) -> Sequence[CheckResult]:
        if self.database != OPS and not _is_present(services, self.database):
            summary = f"Not audited: no {self.database} database is named in EDGEKEEPER_DB__{self.database.upper()}."
            return [CheckResult(True, summary)] * len(self.checks)
        try:
            return self.look(services)
        except EdgekeeperError as error:
            return [CheckResult(False, f"Could not be audited. {error}")] * len(self.checks)


def audits_for(catalogue: Catalogue | None) -> Iterator[Audit]:
    """Without a bucket there is no catalogue, and only `ops` to look at."""
    yield _size_audit(OPS, "attestations")
    if catalogue is None:
        return
    for database, table in {table.database: table.name for table in reversed(catalogue.schemas)}.items():
        yield _size_audit(database, table)
    if _holds(catalogue, USAGE_TABLES):
        checks = [
            Check(("d1", "usage", "ledger"), "usage_is_valid", "What always holds in the usage database."),
            Check(
                ("d1", "usage", "account"),
                "usage_adds_up",
                "What holds there unless the app crashed or raced.",
                Severity.WARNING,
            ),
        ]
        yield Audit("usage", checks, partial(_usage, catalogue))
    if _holds(catalogue, RECO_TABLES):
        checks = [
            Check(("d1", "reco", "engagement"), "actions_are_valid", "What always holds for views, likes and reports."),
            Check(("d1", "reco", "community_posts"), "posts_are_valid", "What always holds for a post."),
            Check(
                ("d1", "reco", "community_posts"),
                "posts_are_current",
                "What holds for a post after a clean rebuild.",
                Severity.WARNING,
            ),
        ]
        yield Audit("reco", checks, partial(_reco, catalogue))
    if _holds(catalogue, ["refhits"]):
        check = Check(
            ("d1", "core", "refhits"),
            "no_plain_addresses",
            "Visitors are stored as hashes, not as IP addresses.",
            Severity.WARNING,
        )
        yield Audit("core", [check], _plain_addresses)


def _holds(catalogue: Catalogue, names: Sequence[str]) -> bool:
    """Another app's `ledger` is not VoiceDrop's, so the name alone does not do."""
    declared = {(table.database, table.name, table.names) for table in catalogue.schemas}
    return all((t.database, t.name, t.names) in declared for t in VOICEDROP.schemas if t.name in names)


def _is_present(services: Services, name: str) -> bool:
    if not is_named(services.settings, name):
        return False
    database = services.database(name)
    return name in services.settings.db or not isinstance(database, SqliteDatabase) or database.path.exists()


def _usage(catalogue: Catalogue, services: Services) -> list[CheckResult]:
    breaches = find_breaches(services.database("usage"), USAGE)
    return [_result(catalogue, [b for b in breaches if b.is_error == is_error]) for is_error in (True, False)]


def _reco(catalogue: Catalogue, services: Services) -> list[CheckResult]:
    reco = services.database("reco")
    breaches = find_breaches(reco, RECO) + misplaced_posts(reco, services.database("core"))
    return [
        _result(catalogue, [b for b in breaches if b.scan.table == table and b.is_error == is_error])
        for table, is_error in (("engagement", True), ("community_posts", True), ("community_posts", False))
    ]


def _result(catalogue: Catalogue, breaches: Sequence[Breach]) -> CheckResult:
    rows: list[dict[str, str | int]] = [
        {
            "invariant": breach.invariant,
            "broken": breach.count,
            "examples": ", ".join(_example(catalogue, breach, subject) for subject in breach.subjects[:_EXAMPLES]),
        }
        for breach in breaches
    ]
    broken = " ".join(f"{row['invariant']}: not so for {row['broken']:,} ({row['examples']})." for row in rows)
    return CheckResult(not rows, broken or "Every invariant holds.", {"broken": sum(b.count for b in breaches)}, rows)


def _example(catalogue: Catalogue, breach: Breach, subject: object) -> str:
    if not breach.scan.by_account:
        return f"{breach.scan.table} rowid {subject}"
    # An operator can grant credit to any text, which may be anybody's name.
    is_scope = catalogue.accounts and catalogue.accounts.is_scope(subject)
    return catalogue.mask_object_key(str(subject)) if is_scope else MASK


def _plain_addresses(services: Services) -> list[CheckResult]:
    """A hash is base64url, so a dot or a colon marks an address."""
    query = "SELECT count(*), count(DISTINCT fingerprint) FROM refhits WHERE fingerprint GLOB '*[.:]*'"
    [(rows, addresses)] = services.database("core").execute(query).rows
    summary = f"Plain IP addresses: {addresses:,}. Rows that hold one: {rows:,}."
    return [CheckResult(not rows, summary, {"rows": rows, "addresses": addresses})]


def _size_audit(database: str, table: str) -> Audit:
    def look(services: Services) -> list[CheckResult]:
        size = (services.ops if database == OPS else services.database(database)).size()
        used = size / D1_MAX_BYTES
        summary = f"Database {database} holds {size / 1e6:,.1f} MB, {used:.0%} of D1's 10 GB."
        figures = {"bytes": size, "percent": round(100 * used, 2)}
        return [CheckResult(used < _WARN_AT, summary, figures, severity=Severity.ERROR if used >= _FAIL_AT else None)]

    description = f"The {database} database is under {_WARN_AT:.0%} of D1's limit. From {_FAIL_AT:.0%} it is an error."
    return Audit(database, [Check(("d1", database, table), "database_has_room", description, Severity.WARNING)], look)
