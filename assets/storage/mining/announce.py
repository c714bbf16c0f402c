"""Posting each outstanding item to a webhook once."""

import logging
import time
from typing import Any
from uuid import uuid4

import httpx
import sqlalchemy as sa

from assets.storage.mining.queue import outstanding_work
from assets.storage.records.pair import pair_of
from assets.storage.records.tombstones import account_digest
from assets.storage.voicedrop.mining import MINING_QUEUE
from resources.database.statements import among, insert_rows
from resources.digest import digest
from resources.errors import EdgekeeperError
from resources.ops.schema import ops_table
from resources.services import Services

ANNOUNCEMENTS = ops_table("mining_announcements")
ITEMS_PER_POST = 500

_POSTS_PER_CALL = 10
_POST_SECONDS = 15
_CALL_SECONDS = 30  # With one more post, still within the minute that Dagster gives a sensor.


def announce_new_work(services: Services, webhook: str) -> int:
    """Returns how many items were posted. A large backlog takes several calls."""
    deadline, pair = time.monotonic() + _CALL_SECONDS, pair_of(services, MINING_QUEUE)
    ours, item = ANNOUNCEMENTS.c.pair == pair, ANNOUNCEMENTS.c.item
    known = {row["item"]: row for row in services.ops.execute(sa.select(ANNOUNCEMENTS).where(ours)).dicts()}
    work = {digest((row["user_sub"], row["path"])): row for row in outstanding_work(services)}
    if finished := [(name,) for name in known.keys() - work.keys()]:  # Forgotten, so that they can be new again.
        services.ops.execute(sa.delete(ANNOUNCEMENTS).where(ours, among([item], finished)))

    unposted = [name for name in work if name not in known or known[name]["posted_at"] is None]
    posted = 0
    for start in range(0, len(unposted), ITEMS_PER_POST)[:_POSTS_PER_CALL]:
        names = unposted[start : start + ITEMS_PER_POST]
        these = ours & among([item], [(name,) for name in names])
        fresh = [
            {"item": name, "account_digest": account_digest(work[name]["user_sub"]), "announcement": uuid4().hex}
            for name in names
        ]
        # The ids are on record before the post, so a post whose answer was lost is repeated under the same ones.
        _, ids = services.ops.batch(
            [
                insert_rows(ANNOUNCEMENTS, fresh, pair=pair).on_conflict_do_nothing(),
                sa.select(item, ANNOUNCEMENTS.c.announcement).where(these),
            ]
        )
        _post(webhook, [_describe(work[name], announcement) for name, announcement in ids.rows])
        services.ops.execute(sa.update(ANNOUNCEMENTS).where(these).values(posted_at=services.now()))
        posted += len(names)
        if time.monotonic() > deadline:
            break
    return posted


def _describe(row: dict[str, Any], announcement: str) -> dict[str, Any]:
    return {"id": announcement, "key": row["user_sub"] + row["path"], **row}


def _post(webhook: str, items: list[dict[str, Any]]) -> None:
    """The address can hold a secret, so neither an error nor the log repeats it."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    is_https = webhook.lower().startswith("https:")
    try:
        response = httpx.post(
            webhook, json={"items": items}, timeout=_POST_SECONDS, trust_env=is_https, verify=is_https
        )
        problem = None if response.is_success else f"answered HTTP {response.status_code}"
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        problem = "is no http(s) address"
    except httpx.HTTPError as error:
        problem = f"did not answer ({type(error).__name__})"
    if problem:
        raise EdgekeeperError(f"The mining webhook {problem}. Check EDGEKEEPER_MINING__WEBHOOK; the items are kept.")
