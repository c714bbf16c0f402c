"""What holds in VoiceDrop's `reco` database. Engagement on a post that has gone is normal, and so is a dead reply."""

import sqlalchemy as sa

from assets.audits.invariants import SAMPLE, Breach, Scan, confirmed
from resources.database.base import Database
from resources.database.statements import among

ENGAGEMENT = Scan(
    table="engagement",
    always={
        "An action is a view, a finish, a like or a report": "action NOT IN ('view', 'finish', 'like', 'report')",
        "An action's post id is 1 to 32 base64url characters": (
            "length(share_id) NOT BETWEEN 1 AND 32 OR share_id GLOB '*[^A-Za-z0-9_-]*'"
        ),
    },
)

POSTS = Scan(
    table="community_posts",
    always={
        "A post has a photo exactly when it has a cover": "(has_photo = 1) <> (cover_photo_key IS NOT NULL)",
        "A post counts at least one article": "article_count < 1 OR typeof(article_count) <> 'integer'",
        "A post is hidden or not": "hidden NOT IN (0, 1)",
        "A post is an article or a prompt": "kind NOT IN ('article', 'prompt')",
        "A post's article and cover belong to its owner": (
            "substr(article_key, 1, length(owner)) <> owner OR substr(cover_photo_key, 1, length(owner)) <> owner"
        ),
        "A prompt post has no article": "kind = 'prompt' AND article_key IS NOT NULL",
    },
    normally={"A prompt post has no cover": "kind = 'prompt' AND cover_photo_key IS NOT NULL"},
)

RECO_TABLES = ("engagement", "community_posts", "community_reports")
RECO = (ENGAGEMENT, POSTS)
HIDDEN_WHILE_REPORTED = "A post is hidden exactly when a report on it is pending"


def misplaced_posts(reco: Database, core: Database) -> list[Breach]:
    """Reports are in another database, and may outlive their post."""

    def read() -> list[Breach]:
        pending = core.execute("SELECT share_id FROM community_reports WHERE status = 'pending'").rows
        posts = sa.table("community_posts", sa.column("rowid"), sa.column("share_id"), sa.column("hidden"))
        misplaced = (posts.c.hidden == 1) != among([posts.c.share_id], pending)
        rows = reco.execute(sa.select(posts.c.rowid, sa.func.count().over()).where(misplaced).limit(SAMPLE)).rows
        return [Breach(POSTS, HIDDEN_WHILE_REPORTED, rows[0][1], [rowid for rowid, _ in rows])] if rows else []

    return confirmed(read(), read)
