"""How the fleet's commands show their results."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from assets.fleet.probe.tools import visible
from orchestration.cli.console import note, print_json, print_table, say
from resources.clock import SECOND, duration_in_words, to_iso

if TYPE_CHECKING:
    from assets.fleet.actions.servers import AddResult, ImportResult, StateChange
    from assets.fleet.discovery.registry_sync import RegistrySync
    from assets.fleet.ledger.membership import AddedServers

_DRIFT = {None: None, False: "as approved", True: "drifted"}
_FACTS = {
    "state": "State",
    "status": "Status",
    "summary": "Health",
    "certificate_expires_at": "Certificate expires",
    "source": "Added by",
    "maintainer": "Maintainer",
    "checked_at": "Last check",
    "next_check_at": "Next check",
    "toolset_fingerprint": "Toolset",
    "schema_fingerprint": "Schemas",
    "approved_at": "Approved",
}


def print_result(document: dict[str, Any], sentence: str, as_json: bool) -> None:
    if as_json:
        return print_json(document)
    say(sentence)


def note_each(lines: Iterable[str]) -> None:
    for line in lines:
        note(line)


def print_added(result: "AddResult", as_json: bool) -> None:
    note_each(result.warnings)
    print_result(result.servers.to_json(), _added_in_words(result.servers, {}, due_now=True), as_json)


def print_imported(result: "ImportResult", due_now: bool, as_json: bool) -> None:
    note_each([*result.bad_lines, *result.warnings])
    document = result.servers.to_json() | {"repeats": result.repeats, "bad": result.bad_lines}
    document["headers_left_out"] = [asdict(entry) for entry in result.entries]
    left_out = {"Repeats": result.repeats, "Bad lines": len(result.bad_lines)}
    print_result(document, _added_in_words(result.servers, left_out, due_now), as_json)
    if result.entries and not as_json:
        variables = ", ".join(dict.fromkeys(name for entry in result.entries for name in entry.variables))
        say("\nTheir headers were left out. To send them, and to keep those servers off published pages,")
        say(f"add this to edgekeeper.toml, and set {variables} in .env:\n")
        say("\n".join(entry.toml for entry in result.entries).rstrip())


def print_synced(run_id: str, sync: "RegistrySync", as_json: bool) -> None:
    figures = sync.to_json()
    sentences = (
        "The registry lists {listed:,} servers: {added:,} added, {removed:,} removed, {opted_out:,} opted out."
        " Entries without a usable address: {unusable:,}.\n{capacity}"
    )
    print_result({"run_id": run_id, **figures}, sentences.format(**figures), as_json)


def print_state(change: "StateChange", as_json: bool) -> None:
    print_result(asdict(change), f"{change.url} is {change.state.replace('_', ' ')}.", as_json)


def print_servers(servers: list[dict[str, Any]]) -> None:
    if not servers:
        return say(
            "The fleet is empty. Add servers with `edgekeeper servers add`, `import` or `sync`, or as [[server]]."
        )
    print_table(
        ["Server", "State", "Status", "Tools", "Last check", "Next check"],
        (
            [*(server[name] for name in ("url", "state", "status")), _DRIFT[server["has_drifted"]]]
            + [_to_seconds(server[name]) for name in ("checked_at", "next_check_at")]
            for server in servers
        ),
    )


def print_failing(servers: list[dict[str, Any]]) -> None:
    if not servers:
        return say("No server is known to be down, drifted, near its certificate's expiry or to have a hygiene hit.")
    rows = ((server["url"], visible(problem["text"])) for server in servers for problem in server["problems"])
    print_table(["Server", "Problem"], rows)


def print_server(server: dict[str, Any]) -> None:
    facts = [(label, server[name]) for name, label in _FACTS.items() if server[name]]
    facts += [("Period", duration_in_words(server["period_seconds"] * SECOND)), *_own(server)]
    facts += [("Problem", visible(problem["text"])) for problem in server["problems"]]
    print_table(["Server", server["url"]], facts + [("Listed as", name) for name in server["names"]])
    _section(
        ["Last", "Uptime", "Latency p50", "p95"],
        [
            (window, _percent(uptime), *_latencies(server["latency_ms"][window]))
            for window, uptime in server["uptime"].items()
            if uptime is not None
        ],
    )
    _section(
        ["Down from", "Until", "Reason"],
        [(_to_seconds(one["started_at"]), _to_seconds(one["ended_at"]), one["reason"]) for one in server["incidents"]],
    )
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
        [
            (when, visible(one["tool"][:80]) or None, one["change"].replace("_", " "))
            for when, several in changes
            for one in several
        ],
    )


def _own(server: dict[str, Any]) -> list[tuple[str, str]]:
    return [("Own server", "public" if server["is_public"] else "private")] if server["is_own"] else []


def _percent(share: float) -> str:
    """Rounded down, so that only a server that never failed has 100%."""
    return f"{int(share * 10_000 + 1e-9) / 100:g}%"


def _latencies(latency: dict[str, int] | None) -> list[str | None]:
    return [f"{latency[name]:,} ms" if latency else None for name in ("p50", "p95")]


def _added_in_words(added: "AddedServers", left_out: dict[str, int], due_now: bool) -> str:
    others = {"Already in the fleet": added.known, "Opted out": added.opted_out, **left_out}
    sentences = [f"Added: {added.added:,}.", *(f"{what}: {number:,}." for what, number in others.items() if number)]
    if due_now and added.added:
        sentences.append("They are due now. Run `edgekeeper round`, or leave `edgekeeper ui` running.")
    elif added.first_due_at and added.last_due_at:
        first, last = (_to_seconds(to_iso(due)) for due in (added.first_due_at, added.last_due_at))
        sentences.append(f"Their first checks are due from {first} to {last}.")
    return " ".join(sentences)


def _to_seconds(iso: str | None) -> str | None:
    return iso and f"{iso[:19]}Z"


def _section(headings: list[str], rows: list[tuple[Any, ...]]) -> None:
    if rows:
        say()
        print_table(headings, rows)


def _in_words(reason: dict[str, Any] | None) -> str:
    from assets.fleet.probe.reasons import REASON_MEANINGS

    return REASON_MEANINGS.get(reason["key"], reason["key"]) if reason else ""


def _attested(job: dict[str, Any]) -> str | None:
    if job["key_id"]:
        return f"signed by {job['key_id']}"
    return f"unsigned, {job['unsigned_reason']}" if job["unsigned_reason"] else None
