"""`shares`, `share_stats` and `prompt_shares`: article links and prompt codes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from assets.storage.catalogue import (
    WRITE_TIME,
    Index,
    Invalid,
    Inverse,
    Kind,
    Merge,
    Note,
    Outcome,
    Row,
    Search,
    Source,
    Table,
    Unit,
    Values,
)
from assets.storage.voicedrop.common import BY_USER, SCOPE, USERS, integer, json_object, text
from assets.storage.voicedrop.inverses import rewrite_import_count, rewrite_prompt_list
from resources import javascript
from resources.javascript import either, member, truthy

SHARE_OBJECTS = Source.template("shares/{code}")
PROMPT_LISTS = Source(USERS, rf"{SCOPE}prompt-shares\.json")


def prompt_share(body: bytes) -> dict[str, Any] | None:
    """The prompt that a `shares/` object holds. Only the body tells it from an article link, which is plain text."""
    with suppress(ValueError):
        share = javascript.parse(body)
        if member(share, "type") == "prompt" and isinstance(share.get("instruction"), str):
            return dict(share)
    return None


def prompt_behind(unit: Unit, code: Any) -> dict[str, Any] | None:
    listed = unit.find(f"shares/{_code_text(code)}")
    return prompt_share(unit.read(listed).body) if listed else None


def share_columns(body: bytes) -> dict[str, Any]:
    """`type`, `owner` and `target` of either kind of share."""
    if share := prompt_share(body):
        return {"type": "prompt", "owner": _sharer(share), "target": share.get("itemId")}
    target = body.decode(errors="replace").strip(javascript.WHITESPACE)
    if not target.startswith(USERS) or target.count("/") < 2:
        raise Invalid("neither a prompt share nor a link to an article")
    return {"type": "article", "owner": "/".join(target.split("/")[:2]) + "/", "target": target}


def _share(unit: Unit) -> Iterator[dict[str, Any]]:
    yield {**unit.parts, **share_columns(unit.read().body)}


def _share_stat(unit: Unit) -> Iterator[Row | Note]:
    body = unit.read().body
    if not (share := prompt_share(body)):
        share_columns(body)  # Raises unless it is an article link.
        yield Note("an article link has no import count")
        return
    count = SHARE_STATS.column["import_count"].store(either(share.get("importCount"), 0))
    if not javascript.is_number(count):
        raise Invalid("`importCount` is not a number")
    unseeded = None if count > 0 else Note("the prompt has not been imported")
    values = {**unit.parts, "import_count": max(count, 0), "updated_at": WRITE_TIME}
    yield Row(values, owner=_sharer(share), before_write=lambda _: unseeded)


def _prompt_codes(unit: Unit) -> Iterator[Row]:
    items = _items(json_object(unit))
    claims = Counter(_owned(items))
    for item_id, item in items.items():
        is_borrowed = truthy(item.get("borrowed"))
        values = {
            **unit.parts,
            "item_id": item_id,
            "code": _code_text(item["code"]),
            "created_at": either(item.get("createdAt"), WRITE_TIME),
            "borrowed": is_borrowed,
        }
        yield Row(values, before_write=None if is_borrowed else partial(_review_ownership, unit, values, claims))


def _review_ownership(unit: Unit, values: Values, claims: Counter[str], stored: Values | None) -> Note | None:
    """A code that was switched off can be reissued, so more than one list may claim it."""
    code = values["code"]
    if stored and stored["code"] == code and not stored["borrowed"]:
        return None
    if share := prompt_behind(unit, code):
        if _sharer(share) != values["user_sub"]:
            return Note("the code has been reissued to another user")
        if claims[code] > 1 and share.get("itemId") != values["item_id"]:
            return Note("the code belongs to another of the user's prompts")
    elif len(unit.search(_CLAIMANTS, code)) > 1:
        return Note("several prompts claim the code, and no share says whose it is", Outcome.CONFLICT)
    if any(not row["borrowed"] for row in unit.rows("prompt_shares", "code", code)):
        return Note("another row holds the code", Outcome.CONFLICT)
    return None


def _items(prompt_list: Any) -> dict[str, dict[str, Any]]:
    by_item = member(prompt_list, "byItem")
    entries = by_item.items() if isinstance(by_item, dict) else ()
    return {item_id: item for item_id, item in entries if truthy(member(item, "code"))}


def _owned(items: dict[str, dict[str, Any]]) -> Iterator[str]:
    return (_code_text(item["code"]) for item in items.values() if not truthy(item.get("borrowed")))


def _owned_codes(body: bytes) -> Iterator[str]:
    with suppress(ValueError):
        yield from _owned(_items(javascript.parse(body)))


def _code_text(code: Any) -> str:
    return code if isinstance(code, str) else javascript.stringify(code)


def _sharer(share: dict[str, Any]) -> str | None:
    return f"{USERS}{sub}/" if isinstance(sub := share.get("sub"), str) and sub else None


_CLAIMANTS = Search("owned prompt codes", PROMPT_LISTS, _owned_codes)

SHARE_STATS = Table(
    name="share_stats",
    description="One row per prompt code that has been imported, with a count that only rises.",
    kind=Kind.MOVED,
    optional=True,
    step="P1",
    columns=[
        text("code"),
        integer("import_count", required=True, default=0, merge=Merge.COUNTER),
        integer("updated_at", required=True, default=0),
    ],
    key=["code"],
    sources=[SHARE_OBJECTS],
    derive=_share_stat,
    inverse=Inverse("shares/{code}".format_map, rewrite_import_count),
    outlives_objects=True,  # The app keeps the count while sharing is switched off.
)

PROMPT_SHARES = Table(
    name="prompt_shares",
    description="One row per prompt of a user that has a code, whether the user's own or a borrowed one.",
    kind=Kind.MOVED,
    optional=True,
    step="P1",
    columns=[
        text("user_sub", required=True),
        text("item_id", required=True),
        text("code", required=True),
        text("created_at", required=True),
        integer("borrowed", required=True, default=0),
    ],
    key=["user_sub", "item_id"],
    indexes=[Index("idx_prompt_shares_code", ["code"], unique=True, where="borrowed = 0")],
    owner="user_sub",
    sharding=BY_USER,
    sources=[PROMPT_LISTS],
    also_reads=[SHARE_OBJECTS],
    derive=_prompt_codes,
    inverse=Inverse("{user_sub}prompt-shares.json".format_map, rewrite_prompt_list),
)

SHARES = Table(
    name="shares",
    description="One row per `shares/` object, telling article links from prompt shares. Edgekeeper's own table.",
    kind=Kind.DERIVED,
    optional=True,
    auxiliary=True,
    columns=[
        text("code", required=True),
        text("type", required=True, description="`article` or `prompt`."),
        text("owner"),
        text("target", description="The article's key, or the prompt's item id."),
    ],
    key=["code"],
    indexes=[Index("idx_shares_owner", ["owner"])],
    owner="owner",
    sources=[SHARE_OBJECTS],
    derive=_share,
)
