"""Checking one server now, as a gate for CI does. It needs neither the ledger nor a key."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from assets.fleet.probe.baseline_file import read_baseline, write_baseline
from assets.fleet.probe.observation import AssertionStatus, Baseline, CheckId, Observation
from assets.fleet.probe.prober import Prober
from resources.clock import SECOND
from resources.errors import EdgekeeperError, UsageError
from resources.mcp.credentials import check_header
from resources.mcp.urls import parse_server_url
from resources.own_servers import read_own_servers
from resources.settings import Settings


@dataclass(frozen=True, slots=True)
class ProbeOutcome:
    observation: Observation
    failures: list[str]
    """Why the server does not pass, in words. Empty if it does."""
    is_saved: bool


def probe_once(
    settings: Settings,
    url: str,
    *,
    header_lines: Iterable[str] = (),
    seconds: float | None = None,
    baseline_file: Path | None = None,
    save_to: Path | None = None,
    strict: bool = False,
    warn: Callable[[str], None] = lambda line: None,
) -> ProbeOutcome:
    """Nothing is signed or recorded. What is not given comes from the URL's `[[server]]` entry and its approval."""
    url, headers = parse_server_url(url).url, dict(map(_header, header_lines))
    if own := next((server for server in read_own_servers(settings.folder) if server.url == url), None):
        headers = {name.lower(): value for name, value in own.headers.items()} | headers
        seconds = seconds or (own.timeout_ms and own.timeout_ms / SECOND)
    if baseline_file:
        baseline: Baseline | None = read_baseline(baseline_file)
    else:
        baseline = None if save_to else _approved_baseline(settings, url, warn)

    prober = Prober(settings.probe.allow, settings.probe.contact)
    seen = asyncio.run(prober.check(url, baseline, headers=headers, seconds=seconds))
    failures = list(_failures(seen, strict))
    if baseline_file and seen.changes is None:
        failures.append("no tools could be compared with the baseline")
    if save_to and seen.tools and seen.schema_fingerprint:
        write_baseline(save_to, seen.tools)
        return ProbeOutcome(seen, failures, is_saved=True)
    if save_to:
        failures.append("no baseline was saved, because there is no tool list with fingerprints")
    return ProbeOutcome(seen, failures, is_saved=False)


def _failures(seen: Observation, strict: bool) -> Iterator[str]:
    checks = seen.checks
    if not seen.was_examined:
        yield f"the server could not be examined: {seen.reason}"
    yield from (f"{check} failed" for check, status in checks.items() if status == AssertionStatus.FAILED)
    if seen.changes:
        yield "the server differs from the baseline"
    if strict:
        yield from (f"{check} is a risk" for check, status in checks.items() if status == AssertionStatus.OBSERVED_RISK)
        if not (seen.tools and seen.tools.parse()):
            yield "no tools were seen"
        elif checks[CheckId.TOOL_DESCRIPTION_HYGIENE] == AssertionStatus.UNVERIFIED:
            yield "not all of the server's text could be searched"


def _header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    if not colon:
        raise UsageError('A header has no colon. Write it in quotes, like --header "Authorization: Bearer $TOKEN".')
    check_header(name.strip(), value)
    return name.strip().lower(), value.strip()


def _approved_baseline(settings: Settings, url: str, warn: Callable[[str], None]) -> Baseline | None:
    """A ledger is read if there is one, and never made. `probe` is what one runs when other things are broken."""
    address = settings.db.get("ops", f"sqlite:///{settings.home / 'ops.sqlite'}")
    file = settings.folder / Path(address.removeprefix("sqlite:///")).expanduser()
    if address.startswith("sqlite:///") and not file.exists():
        return None
    from assets.fleet.ledger.baselines import approved_baseline
    from resources.services import Services

    try:
        with Services(settings) as services:
            return approved_baseline(services, url)
    except EdgekeeperError as error:
        warn(f"No approved baseline is compared, because the ledger cannot be read. {error}")
        return None
