"""Alerts about servers, from raised to sent. They are rows in `ops`, so that any machine sends each of them once."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from uuid import uuid4

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.tables import Expression, incidents, is_active, is_watched, server_alerts, servers
from resources.clock import HOUR, MINUTE
from resources.database.statements import ROWS_PER_STATEMENT, Statement, among, json_rows
from resources.services import Services

THE_FLEET = 0
RECOVERED = "recovered"

_LEASE = 2 * MINUTE  # If the sender dies, another takes its alerts after this.
_RECENTLY = HOUR
_is_unsent = server_alerts.c.sent_at.is_(None)


@dataclass(frozen=True, slots=True)
class ServerAlert:
    server_id: int
    kind: str
    occasion: str
    subject: str
    text: str


_COLUMNS = [field.name for field in fields(ServerAlert)]


def _was_raised(kind: str, occasion: Expression) -> Expression:
    return sa.exists().where(
        server_alerts.c.server_id == servers.c.id,
        server_alerts.c.kind == kind,
        server_alerts.c.occasion == sa.cast(occasion, sa.Text),
    )


# Reading what changed costs requests, so it is done only for these.
NEWLY_DRIFTED = (
    sa.select(servers.c.id)
    .where(is_watched, is_active, servers.c.drifted_at.is_not(None), ~_was_raised("drifted", servers.c.drifted_at))
    .limit(10)
)


def recoveries_query(now: Expression) -> Statement:
    """Incidents that are over, and whose end is still to be raised: those that were told, and any of the last hour."""
    was_told = _was_raised("down", incidents.c.started_at)
    # The `+ 0` makes SQLite begin with the few servers that are watched.
    return (
        sa.select(servers.c.id, servers.c.url, *incidents.c["started_at", "ended_at", "reason"], was_told)
        .where(is_watched, incidents.c.server_id == servers.c.id + 0, incidents.c.has_recovered == 1)
        .where(incidents.c.started_at > _tenth_latest_start(), ~_was_raised(RECOVERED, incidents.c.started_at))
        .where(was_told | (incidents.c.ended_at > now - _RECENTLY))
        .order_by(incidents.c.started_at)
        .limit(ROWS_PER_STATEMENT)
    )


def _tenth_latest_start() -> Expression:
    """So that a server's whole history is not read each time."""
    earlier = incidents.alias("earlier")
    starts = sa.select(earlier.c.started_at).where(earlier.c.server_id == servers.c.id).correlate(servers)
    return sa.func.coalesce(starts.order_by(earlier.c.started_at.desc()).offset(10).limit(1).scalar_subquery(), 0)


def raise_and_claim(
    services: Services, alerts: Sequence[ServerAlert], destinations: Sequence[str]
) -> tuple[str, dict[str, list[ServerAlert]]]:
    """Record the alerts that are new, and take all that are unsent. Returns a token, and them by destination.

    A destination that another sender is busy with is left alone, so that no recovery overtakes its alert.
    """
    now, token = services.database_now(), uuid4().hex
    columns = ["destination", *_COLUMNS]
    new = json_rows(columns, [(destination, *astuple(alert)) for destination in destinations for alert in alerts])
    record = insert(server_alerts).from_select([*columns, "raised_at"], sa.select(new, now).where(sa.true()))
    held = server_alerts.alias("held")
    busy = sa.select(held.c.destination).where(held.c.sent_at.is_(None), held.c.lease_until > now)
    claim = (
        sa.update(server_alerts)
        .where(_is_unsent, among([server_alerts.c.destination], [(each,) for each in destinations]))
        .where(server_alerts.c.destination.not_in(busy))
        .values(token=token, lease_until=now + _LEASE)
    )
    mine = sa.select(*server_alerts.c[tuple(columns)], sa.literal_column("rowid"))
    claimed = services.probe_ops.batch(
        [record.on_conflict_do_nothing(), claim, mine.where(_is_unsent, server_alerts.c.token == token)]
    )[-1]
    by_destination: dict[str, list[ServerAlert]] = {}
    for destination, *values, _ in sorted(claimed.rows, key=lambda row: row[-1]):
        by_destination.setdefault(destination, []).append(ServerAlert(*values))
    return token, by_destination


def mark_sent(services: Services, destination: str, alerts: Sequence[ServerAlert]) -> None:
    keys = [(alert.server_id, alert.kind, alert.occasion, destination) for alert in alerts]
    these = among(list(server_alerts.c["server_id", "kind", "occasion", "destination"]), keys)
    services.probe_ops.execute(sa.update(server_alerts).where(these).values(sent_at=services.database_now()))


def release(services: Services, token: str) -> None:
    """What could not be sent is for the next sender to try."""
    unsent = sa.update(server_alerts).where(_is_unsent, server_alerts.c.token == token)
    services.probe_ops.execute(unsent.values(lease_until=0))
