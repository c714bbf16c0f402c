"""What the bucket's follower last said of itself."""

from dataclasses import asdict, dataclass, fields

import sqlalchemy as sa

from resources.database.statements import insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

FOLLOWERS = ops_table("followers")


@dataclass
class Heartbeat:
    run_id: str
    seen_at: int = 0
    expires_at: int = 0  # With no later one by then, the follower has died.
    is_stopped: bool = False
    lag_ms: int = 0  # The age of the oldest event in hand, or in the last batch when that was applied.
    backlog: int = 0  # Events that it has not applied yet.
    events: int = 0  # Dealt with by this run.
    ignored: int = 0  # Of those: malformed, or about another bucket.
    problem: str | None = None  # What keeps it from going on.
    write_back_failure: str | None = None  # Why its last write-back left rows.

    def is_alive(self, now: int) -> bool:
        return not self.is_stopped and now < self.expires_at


def store_heartbeat(services: Services, heartbeat: Heartbeat) -> None:
    row = {"bucket_id": services.bucket.identity, **asdict(heartbeat)}
    services.ops.execute(insert_rows(FOLLOWERS, [row]).prefix_with("OR REPLACE"))


def read_heartbeat(services: Services) -> Heartbeat | None:
    columns = (FOLLOWERS.c[field.name] for field in fields(Heartbeat))
    rows = services.ops.execute(sa.select(*columns).where(FOLLOWERS.c.bucket_id == services.bucket.identity)).rows
    return Heartbeat(*rows[0]) if rows else None


def is_being_followed(services: Services) -> bool:
    """By a follower that is getting on."""
    heartbeat = read_heartbeat(services)
    return bool(heartbeat and heartbeat.is_alive(services.now()) and not heartbeat.problem)
