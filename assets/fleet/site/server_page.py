"""All that one server's page shows, read from the ledger for many servers at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from assets.fleet.health.availability import Availability, read_availability
from assets.fleet.ledger.history import ToolsChanged, tool_histories
from assets.fleet.ledger.records import LatestRun, ServerRecord, latest_runs
from assets.fleet.ledger.terms import Health, ServerState
from assets.fleet.ledger.tool_lists import read_lists
from assets.fleet.probe.reasons import REASON_MEANINGS
from assets.fleet.site.masking import masked, url_secrets
from assets.fleet.site.tool_text import ShownEvent, ShownTools, shown_history, shown_tools
from resources.clock import DAY, to_iso
from resources.services import Services

Tone = Literal["good", "warn", "bad", "none"]

DAYS_SHOWN = 90

_RESULTS: dict[str, tuple[str, Tone]] = {
    "VERIFIED": ("Verified", "good"),
    "FAILED": ("Failed", "bad"),
    "OBSERVED_RISK": ("Risk", "warn"),
    "UNVERIFIED": ("Unverified", "none"),
}


class ShownCheck(NamedTuple):
    id: str
    result: str
    tone: Tone
    detail: str


@dataclass
class ServerPage:
    server: ServerRecord
    availability: Availability
    run: LatestRun | None
    tools: ShownTools | None
    tool_changes: list[ToolsChanged]

    @cached_property
    def secrets(self) -> list[str]:
        """The server may repeat them, so whatever is published of it goes through `masking.masked`."""
        return url_secrets(self.server.url)

    @cached_property
    def url(self) -> str:
        return masked(self.server.url, self.secrets)

    @property
    def envelope(self) -> str | None:
        """It holds the whole URL, and would not verify if that were masked."""
        return self.run.envelope if self.run and not self.secrets else None

    @cached_property
    def status(self) -> tuple[str, Tone]:
        """In a word or two."""
        if self.server.state != ServerState.ACTIVE:
            return self.server.summary, "none"
        if self.server.health == Health.UP:
            return "Up", "good"
        if self.server.health == Health.DOWN:
            return "Down", "bad"
        return "Not known" if self.server.checked_at else "Not checked yet", "none"

    @cached_property
    def checks(self) -> list[ShownCheck]:
        assertions = self.run.assertions if self.run else []
        return [ShownCheck(each["check_id"], *_RESULTS[each["assertion_status"]], _detail(each)) for each in assertions]

    @property
    def flags(self) -> list[tuple[str, Tone]]:
        """What a status of "Up" does not tell."""
        tones = {check.tone for check in self.checks}
        possible: list[tuple[Any, tuple[str, Tone]]] = [
            ("bad" in tones and self.server.health != Health.DOWN, ("Failed check", "bad")),
            ("warn" in tones, ("Risk", "warn")),
            (self.server.has_drifted, ("Drifted", "warn")),
        ]
        return [flag for holds, flag in possible if holds]

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Uptime, latency and incidents, as `servers show --json` gives them."""
        return self.availability.to_json()

    @cached_property
    def history(self) -> list[ShownEvent]:
        return shown_history(self.tool_changes)

    def to_json(self) -> dict[str, Any]:
        server, run = self.server, self.run
        times = ("checked_at", "down_since", "certificate_expires_at", "tools_seen_at", "approved_at")
        plain = ("names", "state", "status", "health", "toolset_fingerprint", "schema_fingerprint", "has_drifted")
        return {
            "url": self.url,
            "summary": server.summary,
            **{name: getattr(server, name) for name in plain},
            **{name: (ms := getattr(server, name)) and to_iso(ms) for name in times},
            "protocol_revision": run and run.protocol_revision,
            "transport": run and run.transport,
            **self.figures,
            "days": [
                {"day": date_of(day), "up": counts.up, "down": counts.down}
                for day, counts in sorted(self.availability.days.items())
            ],
            "assertions": run.assertions if run else [],
            "hygiene_hits": [hit.to_json() for hit in server.hygiene],
            "tool_count": self.tools and self.tools.total,
            "tools": self.tools and [tool._asdict() for tool in self.tools.listed],
            "tool_history": [
                {
                    "seen_at": to_iso(event.seen_at),
                    "changes": [{"tool": c.tool, "change": c.kind} for c in event.listed],
                }
                for event in self.history
            ],
        }


def read_server_pages(services: Services, servers: Sequence[ServerRecord]) -> list[ServerPage]:
    """A few requests, for up to a thousand servers."""
    ids, checked = [server.id for server in servers], [server.id for server in servers if server.checked_at]
    availability = read_availability(services, ids, DAYS_SHOWN)
    runs, histories = latest_runs(services, checked), tool_histories(services, checked)
    lists = read_lists(services.probe_ops, (server.tools_digest for server in servers if server.tools_digest))
    tools = {digest: shown_tools(each) for digest, each in lists.items()}
    return [
        ServerPage(
            server,
            availability[server.id],
            runs.get(server.id),
            tools.get(server.tools_digest or ""),
            histories.get(server.id, []),
        )
        for server in servers
    ]


@cache
def date_of(day: int) -> str:
    return to_iso(day * DAY)[:10]


def _detail(assertion: dict[str, Any]) -> str:
    reason = assertion["reason"]
    values = reason["params"] if reason else assertion["evidence"]
    details = ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in values.items())
    if not reason:
        return details
    meaning: str = REASON_MEANINGS.get(reason["key"], reason["key"])
    return meaning[0].upper() + meaning[1:] + (f" ({details})" if details else "")
