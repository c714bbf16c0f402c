"""One server's record, as text."""

from typing import Any

from assets.fleet.probe.reasons import REASON_MEANINGS
from orchestration.cli.console import print_table, say

_FACTS = {
    "state": "State",
    "status": "Status",
    "source": "Added by",
    "maintainer": "Claimed by",
    "checked_at": "Last check",
    "next_check_at": "Next check",
    "toolset_fingerprint": "Toolset",
    "schema_fingerprint": "Schemas",
    "approved_at": "Approved",
}


def print_server(server: dict[str, Any]) -> None:
    facts = [(label, server[name]) for name, label in _FACTS.items() if server[name]]
    facts.append(("Period", f"{server['period_seconds'] / 3600:.3g} h"))
    print_table(["Server", server["url"]], facts + [("Listed as", name) for name in server["names"]])
    _section(
        ["Check", "Result", "Reason"],
        [(found["check_id"], found["assertion_status"], _in_words(found["reason"])) for found in server["assertions"]],
    )
    _section(
        ["Requested", "Ending", "Status", "Attestation"],
        [(job["requested_at"], job["ending"] or "open", job["status"], _attested(job)) for job in server["jobs"]],
    )
    changes = [("since approval", server["changes_since_approval"])]
    changes += [(event["seen_at"], event["changes"]) for event in server["tool_history"]]
    _section(
        ["Changed", "Tool", "How"],
        [(when, one["tool"][:80], one["change"].replace("_", " ")) for when, several in changes for one in several],
    )


def _section(headings: list[str], rows: list[tuple[Any, ...]]) -> None:
    if rows:
        say()
        print_table(headings, rows)


def _in_words(reason: dict[str, Any] | None) -> str:
    return REASON_MEANINGS.get(reason["key"], reason["key"]) if reason else ""


def _attested(job: dict[str, Any]) -> str | None:
    return (
        f"signed by {job['key_id']}"
        if job["key_id"]
        else job["unsigned_reason"] and f"unsigned, {job['unsigned_reason']}"
    )
