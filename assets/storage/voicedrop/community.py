"""`community_reports` and `community_posts`: the public feed, and what is hidden from it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from assets.storage.catalogue import Brake, Index, Invalid, Kind, Note, Outcome, Phase, Row, Source, Table, Unit, Values
from assets.storage.voicedrop.articles import DOCUMENTS, current_articles
from assets.storage.voicedrop.common import integer, json_object, text
from assets.storage.voicedrop.inverses import object_per_row
from assets.storage.voicedrop.post_text import cover_path, preview
from assets.storage.voicedrop.sharing import SHARE_OBJECTS, prompt_behind
from resources import javascript
from resources.javascript import either, member, truthy

REASON_UNITS = 200
REPORT_OBJECTS = Source.template("community/reports/{share_id}.json")


def reporters_text(reporters: list[Any]) -> str:
    """The `reporters` column: one entry for each reporter, the first kept."""
    entries: dict[str, dict[str, Any]] = {}
    for reporter in reporters:
        if not isinstance(reporter, dict):
            raise Invalid("a reporter is not a JSON object")
        entry = {field: reporter[field] for field in ("by", "at", "reason") if field in reporter}
        if isinstance(entry.get("reason"), str):
            entry["reason"] = javascript.first_units(entry["reason"], REASON_UNITS)
        entries.setdefault(javascript.stringify(entry.get("by")), entry)
    return javascript.stringify(list(entries.values()))


def _report(unit: Unit) -> Iterator[Row]:
    report = json_object(unit)
    if not isinstance(reporters := either(report.get("reporters"), []), list):
        raise Invalid("`reporters` is not an array")
    values = {
        **unit.parts,
        "status": either(report.get("status"), "pending"),
        "first_at": report.get("firstAt"),
        "reporters": reporters_text(reporters),
    }
    yield Row(values, before_write=partial(_review_report, unit, values))


def _review_report(unit: Unit, values: Values, stored: Values | None) -> Note | None:
    """Resolving a report deletes row and object. If the second delete failed, a new row would hide the post again."""
    phase = unit.phase("community_reports")
    if stored and phase is not Phase.R2_ONLY and stored["status"] == values["status"]:
        # Of two reports at once, D1 takes both, and the object whichever was written last.
        is_covered = _reporters(values) <= _reporters(stored)
        return Note("the row has every reporter that the object has") if is_covered else None
    if stored or phase is not Phase.DUAL_WRITE:
        return None
    if any(post["hidden"] for post in unit.rows("community_posts", "share_id", unit.parts["share_id"])):
        return None
    return Note("the post is not hidden, so the report may have been resolved", Outcome.CONFLICT)


def _reporters(report: Values) -> set[str]:
    with suppress(ValueError, TypeError):
        return {javascript.stringify(member(entry, "by")) for entry in javascript.parse(report["reporters"])}
    return set()


def _is_reported(unit: Unit, share_id: str, rows: list[dict[str, Any]]) -> bool:
    """While the app uses R2 alone, a report whose object has gone is resolved, even if its row is still there."""
    if not any(row["status"] == "pending" for row in rows):
        return False
    return unit.phase("community_reports") is not Phase.R2_ONLY or bool(unit.find(f"community/reports/{share_id}.json"))


def _post(unit: Unit) -> Iterator[Row | Note]:
    try:
        post = json_object(unit)
    except Invalid as problem:
        yield Note(str(problem), Outcome.INVALID)  # Not raised: the app drops such a post's row too.
        return
    content = _content(unit, post)
    if isinstance(content, Note):
        yield content
        return
    articles, photos = content
    first = articles[0] if articles else None
    body = either(member(first, "body"), "")
    body = body if isinstance(body, str) else javascript.stringify(body)
    owner, share_id = either(post.get("owner"), ""), post.get("shareId")
    if not isinstance(share_id, str) or not share_id:
        raise Invalid("`shareId` is missing")
    cover = None if post.get("kind") == "prompt" else cover_path(body, photos)
    reports = unit.rows("community_reports", "share_id", share_id)
    values = {
        "share_id": share_id,
        "owner": owner,
        "article_key": either(post.get("articleKey"), None),
        "author": either(post.get("author"), ""),
        "title": next(title for title in (member(first, "title"), post.get("title"), "") if title is not None),
        "preview": preview(body),
        "cover_photo_key": f"{owner}{cover}" if cover else None,
        "has_photo": cover is not None,
        "article_count": len(articles) or 1,
        "first_shared_at": either(post.get("firstSharedAt"), None),
        "updated_at": either(post.get("updatedAt"), post.get("firstSharedAt"), None),
        "reply_to": either(post.get("replyTo"), None),
        "hidden": _is_reported(unit, share_id, reports),
        "kind": either(post.get("kind"), "article"),
    }
    yield Row(
        values, before_write=None if values["hidden"] else partial(_review_showing, unit, share_id, bool(reports))
    )


def _content(unit: Unit, post: dict[str, Any]) -> tuple[list[Any], Any] | Note:
    """The post's articles and photos, or why it has none."""
    if post.get("kind") == "prompt":
        if not (share := prompt_behind(unit, post.get("promptCode"))):
            return Note("its prompt is no longer shared")
        group = share.get("groupPath")
        names = [*(group if isinstance(group, list) else ()), share.get("label")]
        trimmed = (name.strip(javascript.WHITESPACE) for name in names if isinstance(name, str))
        return [{"title": "｜".join(filter(None, trimmed)), "body": share["instruction"]}], None
    if not truthy(key := post.get("articleKey")):
        articles = post.get("articles")
        return articles if isinstance(articles, list) else [], post.get("photos")
    if not (listed := unit.find(str(key))):
        return Note("its article is gone, or is being mined again")
    try:
        document = javascript.parse(unit.read(listed).body)
    except ValueError:
        document = None
    if document is None:
        return Note("its article is not valid JSON")
    return current_articles(document), member(document, "photos")


def _review_showing(unit: Unit, share_id: str, has_report_row: bool, stored: Values | None) -> Values | None:
    """A post is shown only when the reports table can be believed."""
    if stored and not stored["hidden"]:
        return None
    phase = unit.phase("community_reports")
    lacks_row = not has_report_row and unit.find(f"community/reports/{share_id}.json") and phase is not Phase.CUT_OVER
    if stored:
        return {"hidden": 1} if lacks_row or not unit.in_parity("community_reports") else None
    return {"hidden": 1} if lacks_row and phase is not Phase.DUAL_WRITE else None


COMMUNITY_REPORTS = Table(
    name="community_reports",
    description="One row per reported post. A pending report hides the post.",
    kind=Kind.MOVED,
    optional=True,
    step="P3",
    columns=[
        text("share_id"),
        text("status", required=True, default="pending"),
        integer("first_at", required=True),
        text("reporters", required=True, default="[]", personal=True, description="A JSON array of who, when and why."),
    ],
    key=["share_id"],
    sources=[REPORT_OBJECTS],
    derive=_report,
    inverse=object_per_row(
        "community/reports/{share_id}.json",
        {"share_id": "shareId", "status": "status", "first_at": "firstAt", "reporters": "reporters"},
        reporters=javascript.parse,
    ),
    brake=Brake(rows=100, share=0),  # A moderator empties it in the ordinary course of work.
)

COMMUNITY_POSTS = Table(
    name="community_posts",
    database="reco",
    description="One row per post in the community feed, with its title, preview and cover.",
    kind=Kind.DERIVED,
    optional=True,
    columns=[
        text("share_id"),
        text("owner", required=True),
        text("article_key"),
        text("author"),
        text("title"),
        text("preview"),
        text("cover_photo_key"),
        integer("has_photo", required=True, default=0),
        integer("article_count", required=True, default=1),
        integer("first_shared_at"),
        integer("updated_at"),
        text("reply_to"),
        integer("hidden", required=True, default=0),
        text("kind", required=True, default="article"),
    ],
    key=["share_id"],
    indexes=[Index("idx_posts_feed", ["hidden", "first_shared_at DESC"]), Index("idx_posts_owner", ["owner"])],
    owner="owner",
    sources=[Source.template("community/{share_id}.json")],
    also_reads=[DOCUMENTS, SHARE_OBJECTS, REPORT_OBJECTS],
    after=["community_reports"],
    derive=_post,
)
