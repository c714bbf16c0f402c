"""Telling the miner of each outstanding item of `mining_queue`, once."""

import time
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from pydantic import SecretStr

from assets.storage.catalogue import CatalogueSettings, OpsTable, account_digest
from assets.storage.voicedrop.common import integer, text
from assets.storage.voicedrop.mining import MINING_QUEUE
from assets.storage.voicedrop.work import outstanding_work
from resources.database.paging import Scan, read_all
from resources.database.statements import among, insert_rows
from resources.digest import digest
from resources.errors import EdgekeeperError
from resources.services import Services

ANNOUNCEMENTS = OpsTable(
    name="mining_announcements",
    description="One row per outstanding item that the sensor has seen.",
    columns=[
        text("pair", required=True, description="A digest of the bucket and the database."),
        text("item", required=True, description="A digest of the object's key."),
        text("account_digest", required=True),
        text("announcement", required=True, description="The id that the webhook is given, the same on every try."),
        integer("posted_at"),
    ],
    key=["pair", "item"],
    owner="account_digest",
)
ITEMS_PER_POST = 500

_POSTS_PER_CALL = 10
_POST_SECONDS = 15
_CALL_SECONDS = 30  # With one more post, still within the minute that Dagster gives a sensor.


class MiningSettings(CatalogueSettings):
    section = "mining"
    webhook: SecretStr | None = None


def announce_new_work(services: Services, webhook: str) -> int:
    """Returns how many items were posted. A large backlog takes several calls."""
    deadline, ops, table = time.monotonic() + _CALL_SECONDS, ANNOUNCEMENTS.open(services), ANNOUNCEMENTS.sql
    pair = digest((services.bucket.identity, services.database(MINING_QUEUE.database).identity))
    ours, item = table.c.pair == pair, table.c.item
    seen = Scan(sa.select(item, table.c.posted_at).where(ours), [item])
    posted_at = {row[0]: row[1] for row in read_all(ops, seen)}
    work = {digest((row["user_sub"], row["path"])): row for row in outstanding_work(services)}
    if finished := [(name,) for name in posted_at.keys() - work.keys()]:  # Forgotten, so that they can be new again.
        ops.execute(sa.delete(table).where(ours, among([item], finished)))

    unposted = [name for name in work if posted_at.get(name) is None]
    posted = 0
    for start in range(0, len(unposted), ITEMS_PER_POST)[:_POSTS_PER_CALL]:
        names = unposted[start : start + ITEMS_PER_POST]
        these = ours & among([item], [(name,) for name in names])
        fresh = [
            {"item": name, "account_digest": account_digest(work[name]["user_sub"]), "announcement": uuid4().hex}
            for name in names
        ]
        # The ids are on record before the post, so a post whose answer was lost is repeated under the same ones.
        _, ids = ops.batch(
            [
                insert_rows(table, fresh, pair=pair).on_conflict_do_nothing(),
                sa.select(item, table.c.announcement).where(these),
            ]
        )
        _post(webhook, [_describe(work[name], announcement) for name, announcement in ids.rows])
        ops.execute(sa.update(table).where(these).values(posted_at=services.now()))
        posted += len(names)
        if time.monotonic() > deadline:
            break
    return posted


def _describe(row: dict[str, Any], announcement: str) -> dict[str, Any]:
    return {"id": announcement, "key": row["user_sub"] + row["path"], **row}


def _post(webhook: str, items: list[dict[str, Any]]) -> None:
    """The address can hold a secret, so neither an error nor the log repeats it."""
    import httpx

    from resources.http import client_for

    try:
        with client_for(webhook, timeout=_POST_SECONDS) as client:
            response = client.post(webhook, json={"items": items})
        problem = None if response.is_success else f"answered HTTP {response.status_code}"
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        problem = "is no http(s) address"
    except httpx.HTTPError as error:
        problem = f"did not answer ({type(error).__name__})"
    if problem:
        raise EdgekeeperError(f"The mining webhook {problem}. Check EDGEKEEPER_MINING__WEBHOOK; the items are kept.")
