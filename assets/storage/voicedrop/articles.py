"""`articles` and `recordings`: what a user's two lists show."""

from collections.abc import Iterator
from typing import Any

from assets.storage.catalogue import Index, Invalid, Kind, Row, Source, Table, Unit
from assets.storage.voicedrop.common import BY_USER, SCOPE, USERS, integer, text
from resources import javascript
from resources.clock import to_iso
from resources.javascript import either, member, truthy

UNTITLED = "(无题)"
FLAGS = ("empty", "blocked", "tags")
DOCUMENTS = Source(USERS, rf"{SCOPE}articles/(?P<stem>.*)(?<!\.asr)(?<!\.asrdone)\.json")
FLAG_FILES = Source(USERS, rf"{SCOPE}articles/(?P<stem>[^/]*)\.(?:{'|'.join(FLAGS)})")


def current_articles(document: Any) -> list[Any]:
    """The articles of a document of any of the three variants, which only their shape tells apart."""
    versions, head = member(document, "versions"), member(document, "head")
    if isinstance(versions, list) and truthy(head):
        version = next((version for version in versions if _strictly_equal(member(version, "v"), head)), None)
        if articles := _filled(member(version, "articles")):
            return articles
    if articles := _filled(member(document, "articles")):
        return articles
    if truthy(member(document, "body")):
        return [{"title": either(document.get("title"), UNTITLED), "body": document["body"]}]
    return []


def document_columns(stem: str, body: bytes, etag: str) -> dict[str, Any]:
    """`entry`, `fp` and `created_ms`. The entry equals the app's byte for byte."""
    try:
        document = javascript.parse(body)
    except javascript.TooDeepError as error:  # An empty entry beside the right `fp` is one that the app never repairs.
        raise Invalid(f"the document is {error}") from None
    except ValueError:
        return {"entry": None, "fp": etag, "created_ms": 0}
    if document is None:
        raise Invalid("the document is `null`")
    articles = current_articles(document)
    created = either(member(document, "createdAt"), 0)
    entry = {
        "stem": stem,
        "title": either(member(articles[0], "title") if articles else None, UNTITLED),
        "head": either(member(document, "head"), 1),
        "createdAt": created,
        "updatedAt": either(member(document, "updatedAt"), 0),
        "count": len(articles),
    }
    if tags := _filled(member(document, "tags")):
        entry["tags"] = tags
    created_ms = javascript.parse_date(created) if isinstance(created, str) else created
    return {
        "entry": javascript.stringify(entry),
        "fp": etag,
        "created_ms": created_ms if javascript.is_number(created_ms) else 0,
    }


def _article(unit: Unit) -> Iterator[Row]:
    values: dict[str, Any] = dict(unit.parts)
    for listed in unit.objects:
        extension = listed.key.rpartition(".")[2]
        if extension == "json":
            fetched = unit.read(listed)
            values |= document_columns(values["stem"], fetched.body, fetched.etag)
        else:
            values[f"flag_{extension}"] = 1
    is_broken = "fp" in values and values["entry"] is None
    yield Row(values, remark="the document is not valid JSON, so its row has no entry" if is_broken else None)


def _recording(unit: Unit) -> Iterator[dict[str, Any]]:
    yield {**unit.parts, "uploaded": to_iso(unit.objects[0].uploaded)}


def _filled(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _strictly_equal(left: Any, right: Any) -> bool:
    return not isinstance(left, list | dict) and left == right and isinstance(left, bool) == isinstance(right, bool)


ARTICLES = Table(
    name="articles",
    description="One row per stem that has an article document or a flag file: a line of the user's article list.",
    kind=Kind.DERIVED,
    optional=True,
    step="P2",
    columns=[
        text("user_sub", required=True),
        text("stem", required=True),
        text("entry", description="The list entry as JSON. NULL without a valid document."),
        text("fp", description="The document's ETag."),
        integer("created_ms", required=True, default=0),
        *(integer(f"flag_{flag}", required=True, default=0) for flag in FLAGS),
    ],
    key=["user_sub", "stem"],
    indexes=[Index("idx_articles_user_created", ["user_sub", "created_ms DESC"])],
    owner="user_sub",
    sharding=BY_USER,
    sources=[DOCUMENTS, FLAG_FILES],
    derive=_article,
)

RECORDINGS = Table(
    name="recordings",
    description="One row per audio file directly under a user's scope.",
    kind=Kind.DERIVED,
    optional=True,
    step="P2",
    columns=[
        text("user_sub", required=True),
        text("leaf", required=True),
        text("uploaded", required=True, default="", description="The object's upload time, as ISO text."),
    ],
    key=["user_sub", "leaf"],
    owner="user_sub",
    sharding=BY_USER,
    sources=[Source(USERS, rf"{SCOPE}(?P<leaf>VoiceDrop-[^/]*\.m4a)")],
    derive=_recording,
)
