"""What holds in VoiceDrop's `reco` database. Engagement on a post that has gone is normal, and so is a dead reply."""

import sqlalchemy as sa

from assets.storage.catalogue import (
    Audit,
    Breach,
    CheckResult,
    Invariants,
    Severity,
    breach_result,
    confirmed,
    find_breaches,
    table_check,
)
from assets.storage.voicedrop.community import COMMUNITY_POSTS, COMMUNITY_REPORTS
from assets.storage.voicedrop.observed import ENGAGEMENT
from resources.database.base import Database
from resources.database.paging import Scan, read_all
from resources.database.statements import among
from resources.services import Services

_EXAMPLES = 200

_ACTIONS = Invariants(
    table="engagement",
    always={
        "An action is a view, a finish, a like or a report": "action NOT IN ('view', 'finish', 'like', 'report')",
        "An action's post id is 1 to 32 base64url characters": (
            "length(share_id) NOT BETWEEN 1 AND 32 OR share_id GLOB '*[^A-Za-z0-9_-]*'"
        ),
    },
)

_POSTS = Invariants(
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

RECO = (_ACTIONS, _POSTS)
HIDDEN_WHILE_REPORTED = "A post is hidden exactly when a report on it is pending"


def _wrongly_hidden_or_shown(reco: Database, core: Database) -> list[Breach]:
    """Reports are in another database, and may outlive their post."""

    def read() -> list[Breach]:
        report = COMMUNITY_REPORTS.sql.c
        pending = list(
            read_all(core, Scan(sa.select(report.share_id).where(report.status == "pending"), [report.share_id]))
        )
        posts = sa.table("community_posts", sa.column("rowid"), sa.column("share_id"), sa.column("hidden"))
        misplaced = (posts.c.hidden == 1) != among([posts.c.share_id], pending)
        rows = reco.execute(sa.select(posts.c.rowid, sa.func.count().over()).where(misplaced).limit(_EXAMPLES)).rows
        return [Breach(_POSTS, HIDDEN_WHILE_REPORTED, rows[0][1], [rowid for rowid, _ in rows])] if rows else []

    return confirmed(read(), read)


def _evaluate(services: Services) -> list[CheckResult]:
    reco, core = services.database(COMMUNITY_POSTS.database), services.database(COMMUNITY_REPORTS.database)
    breaches = find_breaches(reco, RECO) + _wrongly_hidden_or_shown(reco, core)
    return [
        breach_result([breach for breach in breaches if breach.scan is scan and breach.is_error == is_error])
        for scan, is_error in ((_ACTIONS, True), (_POSTS, True), (_POSTS, False))
    ]


RECO_AUDIT = Audit(
    "reco",
    [
        table_check(ENGAGEMENT, "actions_are_valid", "What always holds for views, likes and reports."),
        table_check(COMMUNITY_POSTS, "posts_are_valid", "What always holds for a post."),
        table_check(
            COMMUNITY_POSTS, "posts_are_current", "What holds for a post after a clean rebuild.", Severity.WARNING
        ),
    ],
    _evaluate,
)
