"""The recorded state of both halves, as Prometheus gauges. Only watched servers and tables have series of their own."""

import logging
from collections.abc import Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from assets.fleet.health.availability import WINDOWS, read_availability
from assets.fleet.health.status import fleet_status
from assets.fleet.health.watched import watched_servers
from assets.fleet.ledger.terms import Health
from assets.fleet.site.masking import masked_url
from assets.storage.erasure.tombstone import unfinished_erasures
from assets.storage.follow.lag import follow_status
from assets.storage.load import load_catalogue
from assets.storage.state.phases import read_phases
from assets.storage.state.verdicts import read_parities
from resources.clock import SECOND, from_iso
from resources.errors import EdgekeeperError
from resources.services import Services

log = logging.getLogger(__name__)

Series = Iterable[tuple[dict[str, str], float | None]]
"""Labels and a value. What is not known has no series, since a zero would be a claim."""


def read_metrics(services: Services) -> list[Metric]:
    """A half that cannot be read says so, and leaves the other's metrics in place."""
    halves = {"fleet": _fleet, **({"storage": _storage} if services.settings.has_storage else {})}
    metrics, was_read = list[Metric](), dict.fromkeys(halves, False)
    for half, read in halves.items():
        try:
            metrics += list(read(services))
            was_read[half] = True
        except EdgekeeperError as error:
            log.warning("The metrics of %s could not be read: %s", half, error)
    series = (({"half": half}, value) for half, value in was_read.items())
    return [_gauge("scrape_success", "Whether this half's records could be read.", series), *metrics]


def _fleet(services: Services) -> Iterator[Metric]:
    fleet = fleet_status(services)
    by_status = (({"status": status}, count) for status, count in fleet["statuses"].items())
    yield _gauge("fleet_servers", "Active servers, by what their latest check found.", by_status)
    for name, meaning, value in [
        ("due_servers", "Servers that are due.", fleet["due"]),
        ("overdue_servers", "Servers that have been due for over an hour.", fleet["overdue"]),
        ("open_jobs", "Probe jobs that are open.", fleet["open_jobs"]),
        ("last_job_timestamp_seconds", "The latest claim.", (at := fleet["last_job_at"]) and from_iso(at) / SECOND),
    ]:
        yield _gauge(f"fleet_{name}", meaning, [({}, value)])
    yield from _watched(services)


def _watched(services: Services) -> Iterator[Metric]:
    # Two URLs can look the same once they are masked.
    watched = [({"url": masked_url(each.url), "id": str(each.id)}, each) for each in watched_servers(services)]
    availability = read_availability(services, [server.id for _, server in watched], days=30)
    values = [
        {
            "up": None if server.health in (None, Health.UNKNOWN) else server.health == Health.UP,
            "drifted": server.has_drifted,
            "hygiene_hits": len(server.new_hygiene_hits) if server.tools_digest else None,
            "last_check_timestamp_seconds": _seconds(server.checked_at),
            "certificate_expiry_timestamp_seconds": _seconds(server.certificate_expires_at),
        }
        for _, server in watched
    ]
    for name, meaning in {
        "up": "1 if its latest check found it up, 0 if down.",
        "drifted": "1 if its tools differ from those approved.",
        "hygiene_hits": "Hygiene hits that no approval has accepted.",
        "last_check_timestamp_seconds": "Its latest check.",
        "certificate_expiry_timestamp_seconds": "When its certificate expires.",
    }.items():
        series = ((labels, value[name]) for (labels, _), value in zip(watched, values, strict=True))
        yield _gauge(f"server_{name}", meaning, series)
    windows = [
        (labels | {"window": name}, availability[server.id].window(name))
        for labels, server in watched
        for name in WINDOWS
    ]
    yield _gauge("server_uptime_ratio", "The share of checks that found it up.", ((at, w.uptime) for at, w in windows))
    latencies = (
        (labels | {"percentile": name}, _seconds(ms))
        for labels, window in windows
        if (latency := window.latency)
        for name, ms in latency._asdict().items()
    )
    yield _gauge("server_latency_seconds", "The time to a reply's headers.", latencies)


def _storage(services: Services) -> Iterator[Metric]:
    tables = load_catalogue(services.settings).tables
    phases = read_phases(services, tables)
    in_phase = (({"table": name, "phase": record.phase.value}, 1) for name, record in phases.items())
    yield _gauge("table_phase", "1 for the phase that the table is in.", in_phase)
    compared = [({"table": each.table.name}, each) for each in read_parities(services, tables) if each.shards]
    yield _gauge("table_rows", "Its rows at the latest comparison.", ((at, p.table_count) for at, p in compared))
    yield _gauge("table_parity", "1 if both sides agreed then.", ((at, p.holds) for at, p in compared))
    outcomes = ((at | {"outcome": str(name)}, count) for at, p in compared for name, count in p.outcomes.items())
    yield _gauge("table_outcome_rows", "Rows by their outcome at the latest comparison.", outcomes)
    oldest = ((at, _seconds(min(verdict.compared_at for verdict in p.shards.values()))) for at, p in compared)
    yield _gauge("table_compared_timestamp_seconds", "The oldest of its shards' latest comparisons.", oldest)
    if following := follow_status(services):
        yield _gauge("follow_running", "1 while a follower runs.", [({}, following["state"] == "following")])
        yield _gauge("follow_lag_seconds", "How long a change may have waited.", [({}, following["lag_seconds"])])
        yield _gauge("follow_backlog_events", "Events that are not yet applied.", [({}, following["backlog"])])
    yield _gauge("unfinished_erasures", "Erasures that did not end.", [({}, len(unfinished_erasures(services.ops)))])


def _gauge(name: str, meaning: str, series: Series) -> Metric:
    gauge = GaugeMetricFamily(f"edgekeeper_{name}", meaning)
    for labels, value in series:
        if value is not None:
            gauge.add_sample(gauge.name, labels, float(value))
    return gauge


def _seconds(ms: int | None) -> float | None:
    return None if ms is None else ms / SECOND
