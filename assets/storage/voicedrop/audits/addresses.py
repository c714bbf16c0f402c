"""Whether visitors are stored under their IP addresses."""

from assets.storage.catalogue import Audit, CheckResult, Severity, table_check
from assets.storage.voicedrop.referrals import REFHITS
from resources.services import Services


def _evaluate(services: Services) -> list[CheckResult]:
    """A hash is base64url, so a dot or a colon marks an address."""
    query = "SELECT count(*), count(DISTINCT fingerprint) FROM refhits WHERE fingerprint GLOB '*[.:]*'"
    [(rows, addresses)] = services.database(REFHITS.database).execute(query).rows
    summary = f"Plain IP addresses: {addresses:,}. Rows that hold one: {rows:,}."
    return [CheckResult(not rows, summary, {"rows": rows, "addresses": addresses})]


_DESCRIPTION = "Visitors are stored as hashes, not as IP addresses."
ADDRESS_AUDIT = Audit(
    REFHITS.database, [table_check(REFHITS, "no_plain_addresses", _DESCRIPTION, Severity.WARNING)], _evaluate
)
