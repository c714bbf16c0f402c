"""Health from the runs that release 0.1.0 recorded, after an upgrade or a restore. It may be stopped and repeated."""

import sqlalchemy as sa

from assets.fleet.ledger.tables import Expression, jobs, runs, samples, servers
from assets.fleet.ledger.terms import Health
from assets.fleet.probe.hygiene.scan import HygieneHit
from assets.fleet.probe.reasons import REASON_MEANINGS
from resources.database.statements import Statement, to_json
from resources.services import Services

_SERVERS_PER_STATEMENT = 200
_STATEMENTS_PER_REQUEST = 5
# That release's statuses, and the places of its checks in `runs.assertions`.
_UP, _DOWN = ("ok", "auth_gated"), ("not_mcp", "error", "timeout", "unreachable")
_LATENCY, _HANDSHAKE, _TLS, _HYGIENE = 1, 4, 7, 10
_HYGIENE_HIT = HygieneHit("tool", "", "", "hidden_characters_or_wording_aimed_at_the_agent")  # It kept no place.

lacks_health = servers.c.checked_at.is_not(None) & servers.c.health.is_(None)


def _asserted(place: int, path: str) -> Expression:
    return sa.func.json_extract(runs.c.assertions, f"$[{place}].{path}")


_http_status = _asserted(_HANDSHAKE, "reason.params.status")
_was_refused = _http_status.in_([401, 402, 403]) | (runs.c.reason == "auth_challenge_malformed")
_health = sa.case(
    (runs.c.status.in_(_UP), Health.UP),
    (_was_refused, Health.UNKNOWN),  # That release called these errors.
    (runs.c.status.in_(_DOWN), Health.DOWN),
    else_=Health.UNKNOWN,
)
_meaning = sa.func.json_extract(to_json(REASON_MEANINGS), sa.func.printf("$.%s", runs.c.reason))
_detail = sa.case((_http_status.is_not(None), sa.func.printf(" (status: %d)", _http_status)), else_="")
_problem = sa.case((runs.c.reason.is_not(None), sa.func.coalesce(_meaning, runs.c.reason).concat(_detail)))
_of_the_server = sa.and_(runs.c.job_id == jobs.c.id, jobs.c.server_id == servers.c.id, runs.c.is_our_fault == 0)


def derive_health(services: Services) -> None:
    services.progress("Working out uptime and incidents from the checks on record…")
    request = [*_next_servers() * _STATEMENTS_PER_REQUEST, sa.select(sa.exists().where(lacks_health))]
    while services.probe_ops.batch(request)[-1].scalar():
        pass


def _next_servers() -> list[Statement]:
    page = sa.select(servers.c.id).where(lacks_health).order_by(servers.c.id).limit(_SERVERS_PER_STATEMENT)
    in_page = servers.c.id.in_(page.correlate(None))
    # Samples last a day, so a repeat is kept out by the newest one, which is never deleted.
    newest = sa.select(sa.func.max(samples.c.checked_at)).where(samples.c.server_id == servers.c.id).scalar_subquery()
    found = (
        sa.select(
            servers.c.id, runs.c.recorded_at, _health == Health.UP, _asserted(_LATENCY, "evidence.p50_ms"), _problem
        )
        .where(in_page, _of_the_server, _health != Health.UNKNOWN, runs.c.recorded_at > sa.func.coalesce(newest, 0))
        .order_by(jobs.c.id)
    )
    has_tools, expiry = runs.c.tools_digest.is_not(None), _asserted(_TLS, "evidence.expires_at")
    has_hit = _asserted(_HYGIENE, "assertion_status") == "OBSERVED_RISK"
    hygiene = sa.func.coalesce(_latest(sa.case((has_hit, to_json([_HYGIENE_HIT.to_json()]))), has_tools), "[]")
    has_drifted = servers.c.approved_tools_digest != servers.c.tools_digest
    return [
        sa.insert(samples).prefix_with("OR IGNORE").from_select(samples.c.keys(), found),
        sa.update(servers)
        .where(in_page)
        .values(
            health=sa.func.coalesce(_latest(_health), Health.UNKNOWN),
            problem=_latest(_problem),
            certificate_expires_at=_latest(sa.func.strftime("%s", expiry) * 1000, expiry.is_not(None)),
            tools_seen_at=_latest(runs.c.recorded_at, has_tools),
            drifted_at=sa.case((has_drifted, servers.c.checked_at)),
            hygiene=hygiene,
        ),
    ]


def _latest(value: Expression, *conditions: Expression) -> Expression:
    latest = sa.select(value).where(_of_the_server, *conditions).order_by(jobs.c.id.desc()).limit(1)
    return latest.correlate(servers).scalar_subquery()
