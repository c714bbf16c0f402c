"""`identities`, `user_profiles` and `push_tokens`: who a user is, and how to reach them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from assets.storage.catalogue import (
    WRITE_TIME,
    Index,
    Invalid,
    Kind,
    Merge,
    Note,
    Outcome,
    Phase,
    Row,
    Search,
    Source,
    Table,
    Unit,
    Values,
)
from assets.storage.voicedrop.common import BY_USER, SCOPE, USERS, integer, json_object, scope_in, text
from assets.storage.voicedrop.inverses import object_per_row
from resources import javascript
from resources.javascript import either, member, truthy

LINKS = Source("links/", r"links/(?P<provider>apple|wechat)-(?P<external_id>.+)\.json", personal=["external_id"])
PROFILES = Source(USERS, rf"{SCOPE}ACCOUNT\.json")
PROFILE_FIELDS = {
    "apple_sub": "appleSub",
    "wechat_openid": "wechatOpenid",
    "wechat_unionid": "wechatUnionid",
    "email": "email",
    "name": "name",
    "avatar": "avatar",
    "linked_at": "linkedAt",
    "wechat_linked_at": "wechatLinkedAt",
    "last_seen_at": "lastSeenAt",
}
LINK_NAMES = {"apple_sub": "apple", "wechat_unionid": "wechat-unionid", "wechat_openid": "wechat-openid"}


def sanitise(sign_in_id: str) -> str:
    # JavaScript replaces each half of a surrogate pair.
    return re.sub(r"[^A-Za-z0-9._-]", lambda found: "__" if found[0] > "\uffff" else "_", sign_in_id)


def link_key(id_column: str, sign_in_id: Any) -> str:
    return f"links/{LINK_NAMES[id_column]}-{sanitise(str(sign_in_id))}.json"


def _identity(unit: Unit) -> Iterator[dict[str, Any]]:
    link = json_object(unit)
    yield {**unit.parts, "user_sub": scope_in(link, "scope"), "linked_at": link.get("linkedAt")}


def _profile(unit: Unit) -> Iterator[Row | Note]:
    account = json_object(unit)
    values = {**unit.parts, **{column: account.get(field) for column, field in PROFILE_FIELDS.items()}}
    yield Row(values, before_write=partial(_review_ids, unit, values))
    for column in [column for column in LINK_NAMES if values[column] and _is_anothers(unit, column, values)]:
        yield Note(f"its {column} is another account's too, so one user may have two accounts", Outcome.CONFLICT)


def _is_anothers(unit: Unit, column: str, values: Values) -> bool:
    if scope := _linked_scope(unit, link := link_key(column, values[column])):
        return bool(scope != values["user_sub"])
    return len(unit.search(_HOLDERS, link)) > 1


def _links_of(body: bytes) -> Iterator[str]:
    with suppress(ValueError):
        account = javascript.parse(body)
        yield from (link_key(c, sign_in) for c in LINK_NAMES if (sign_in := member(account, PROFILE_FIELDS[c])))


def _review_ids(unit: Unit, values: Values, stored: Values | None) -> Note | Values | None:
    """Any id marks the user as verified, and a client can upload an `ACCOUNT.json` of its own making.

    The app never clears a field in D1. So once it writes there, an object that lacks one leaves it as it is.
    """
    scope, stored = values["user_sub"], stored or {}
    new_ids = [column for column in LINK_NAMES if values[column] not in (None, stored.get(column))]
    kept = {column: old for column, old in stored.items() if old is not None and values[column] is None}
    kept = kept if kept and unit.phase("user_profiles") is not Phase.R2_ONLY else {}
    if not new_ids:
        return kept or None
    linked = {column: _linked_scope(unit, link_key(column, values[column])) for column in LINK_NAMES if values[column]}
    if scope not in linked.values():
        return Note("no link ties its sign-in ids to this account, so a client may have uploaded it")
    if taken := [column for column in new_ids if linked.get(column) not in (None, scope)]:
        return kept | {column: stored.get(column) for column in taken}
    return kept or None


def _linked_scope(unit: Unit, key: str) -> Any:
    with suppress(Invalid):
        if listed := unit.find(key):
            return member(unit.json(listed), "scope")
    return None


def _push_token(unit: Unit) -> Iterator[dict[str, Any] | Note]:
    body = json_object(unit)
    if not truthy(body.get("token")):
        yield Note("the object holds no token")
        return
    env, updated = either(body.get("env"), None), either(body.get("updatedAt"), WRITE_TIME)
    yield {**unit.parts, "token": body["token"], "env": env, "updated_at": updated}


_HOLDERS = Search("accounts by sign-in id", PROFILES, _links_of)

IDENTITIES = Table(
    name="identities",
    description="One row per Apple or WeChat sign-in id, bound for good to the account that first used it.",
    kind=Kind.MOVED,
    optional=True,
    step="P3",
    columns=[
        text("provider", required=True),
        text("external_id", required=True, personal=True),
        text("user_sub", required=True, merge=Merge.FIRST),
        integer("linked_at", required=True, merge=Merge.FIRST),
    ],
    key=["provider", "external_id"],
    indexes=[Index("idx_identities_user", ["user_sub"])],
    owner="user_sub",
    sources=[LINKS],
    derive=_identity,
    inverse=object_per_row("links/{provider}-{external_id}.json", {"user_sub": "scope", "linked_at": "linkedAt"}),
    returns_with_account=True,
)

USER_PROFILES = Table(
    name="user_profiles",
    description="One row per user who has signed in.",
    kind=Kind.MOVED,
    optional=True,
    step="P3",
    columns=[
        text("user_sub"),
        text("apple_sub", merge=Merge.NEWEST, personal=True),
        text("wechat_openid", merge=Merge.NEWEST, personal=True),
        text("wechat_unionid", merge=Merge.NEWEST, personal=True),
        text("email", merge=Merge.NEWEST, personal=True),
        text("name", merge=Merge.FIRST, personal=True),
        text("avatar", merge=Merge.NEWEST, personal=True),
        integer("linked_at", merge=Merge.FIRST),
        integer("wechat_linked_at", merge=Merge.FIRST),
        integer("last_seen_at", merge=Merge.NEWEST),
    ],
    key=["user_sub"],
    owner="user_sub",
    timestamp="last_seen_at",
    sharding=BY_USER,
    sources=[PROFILES],
    also_reads=[LINKS],
    derive=_profile,
    inverse=object_per_row("{user_sub}ACCOUNT.json", PROFILE_FIELDS),
)

PUSH_TOKENS = Table(
    name="push_tokens",
    description="One row per user whose device takes push notifications.",
    kind=Kind.MOVED,
    optional=True,
    step="P3",
    columns=[
        text("user_sub"),
        text("token", required=True, merge=Merge.NEWEST, personal=True),
        text("env", merge=Merge.NEWEST_OR_NULL),
        integer("updated_at", required=True, default=0, merge=Merge.NEWEST),
    ],
    key=["user_sub"],
    owner="user_sub",
    timestamp="updated_at",
    sharding=BY_USER,
    sources=[Source(USERS, rf"{SCOPE}push-token\.json")],
    derive=_push_token,
    inverse=object_per_row("{user_sub}push-token.json", {"token": "token", "env": "env", "updated_at": "updatedAt"}),
)
