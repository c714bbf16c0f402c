"""What an account has outside its scope. Only an object's body says whose it is, so each one is read."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import AccountData, Invalid
from assets.storage.voicedrop.common import USERS
from assets.storage.voicedrop.community import COMMUNITY_POSTS, COMMUNITY_REPORTS, REPORT_OBJECTS
from assets.storage.voicedrop.observed import ENGAGEMENT
from assets.storage.voicedrop.sharing import PROMPT_SHARES, SHARE_STATS, share_columns
from resources import javascript
from resources.database.statements import among
from resources.javascript import member
from resources.stores.base import Listed

_SHARES, _MARKET_CACHE = "shares/", "market/prompt-market-cache.json"

# By prefix: the member that is the owner's scope, or a key under it.
_OWNERS: dict[str, Callable[[Any], Any]] = {
    "community/": lambda body: member(body, "owner"),
    "invites/": lambda body: member(body, "owner"),
    "refhits/": lambda body: member(body, "owner"),
    "links/": lambda body: member(body, "scope"),
    "feedback/": lambda body: member(body, "scope"),
    "llmlogs/": lambda body: member(body, "user_scope") or member(member(body, "meta"), "user_scope"),
    "minelogs/": lambda body: member(body, "audioKey"),
}


def trace_account(account: AccountData) -> None:
    last_feedback = f"ops/feedback-last/{account.id}.json"
    listing = {o.key: o for o in account.bucket.listing(_SHARES, *_OWNERS, last_feedback, _MARKET_CACHE)}
    reports = {key: listed for key, listed in listing.items() if REPORT_OBJECTS.pattern.fullmatch(key)}
    with_owner = (o for o in listing.values() if o.key.startswith((_SHARES, *_OWNERS)) and o.key not in reports)
    owned = account.matching(with_owner, _is_owned)
    account.add_objects([*owned, *listing.keys() & {last_feedback}])
    posts = _trace_posts(account, owned, listing)
    _trace_reports(account, posts, reports)
    _trace_prompt_codes(account, owned, listing)


def _is_owned(scope: str, key: str, body: bytes) -> bool:
    account_id = scope.removeprefix(USERS)[:-1]
    if account_id.isascii() and account_id.encode() not in body:  # Spares parsing megabytes of logs.
        return False
    if key.startswith(_SHARES):
        with suppress(Invalid):
            return bool(share_columns(body)["owner"] == scope)
    elif (document := _parsed(body)) is not None:
        owner = _OWNERS[key[: key.find("/") + 1]](document)
        return isinstance(owner, str) and owner.startswith(scope)
    return scope.encode() in body  # A broken object that names the account is taken for its own.


def _trace_posts(account: AccountData, owned: list[str], listing: Mapping[str, Listed]) -> list[str]:
    """The account's posts take their comments, reports and engagement with them. Returns their ids."""
    pattern = COMMUNITY_POSTS.sources[0].pattern
    rows = account.select(COMMUNITY_POSTS, COMMUNITY_POSTS.sql.c.owner == account.scope)
    ids = [*(found["share_id"] for key in owned if (found := pattern.fullmatch(key))), *(r["share_id"] for r in rows)]
    posts = account.remember("posts", filter(None, ids))
    comments = tuple(f"community/comments/{share_id}/" for share_id in posts)
    reports = {f"community/reports/{share_id}.json" for share_id in posts}
    account.add_objects(key for key in listing if key in reports or key.startswith(comments))
    account.add_rows(COMMUNITY_REPORTS, "share_id", posts)
    account.add_rows(ENGAGEMENT, "share_id", posts)
    return posts


def _trace_reports(account: AccountData, own_posts: list[str], reports: Mapping[str, Listed]) -> None:
    """A report stays pending even with no reporter left: whether the post is shown is a moderator's call."""
    on_others = (listed for key, listed in reports.items() if not account.has_object(key))
    for key in account.matching(on_others, _is_reporter):
        account.redact_object(key, partial(_without_reporter, account.scope))
    for row in account.select(COMMUNITY_REPORTS, sa.func.instr(COMMUNITY_REPORTS.sql.c.reporters, account.scope) > 0):
        others = _other_reporters(account.scope, _parsed(row["reporters"]))
        if others is not None and row["share_id"] not in own_posts:
            account.redact_row(COMMUNITY_REPORTS, row, reporters=javascript.stringify(others))


def _is_reporter(scope: str, key: str, body: bytes) -> bool:
    return _other_reporters(scope, member(_parsed(body), "reporters")) is not None


def _without_reporter(scope: str, body: bytes) -> bytes:
    report = _parsed(body)
    others = _other_reporters(scope, member(report, "reporters"))
    return body if others is None else javascript.stringify(report | {"reporters": others}).encode()


def _other_reporters(scope: str, reporters: Any) -> list[Any] | None:
    """None unless the account is among them."""
    everyone = reporters if isinstance(reporters, list) else []
    others = [reporter for reporter in everyone if member(reporter, "by") != scope]
    return others if len(others) < len(everyone) else None


def _trace_prompt_codes(account: AccountData, owned: list[str], listing: Mapping[str, Listed]) -> None:
    """A client writes its own list of codes, so a code on it counts only if no other user's share or row has it."""
    table = PROMPT_SHARES.sql
    listed = account.select(PROMPT_SHARES, table.c.user_sub == account.scope)
    if (key := f"{account.scope}prompt-shares.json") in account.objects:
        listed += account.mapped_rows(PROMPT_SHARES, key)
    shared = {key.removeprefix(_SHARES) for key in owned if key.startswith(_SHARES)}
    codes = account.remember("codes", shared | {str(row["code"]) for row in listed if not row["borrowed"]})
    unshared = [(code,) for code in codes if _SHARES + code not in listing]
    is_held_by_another = among([table.c.code], unshared) & (table.c.user_sub != account.scope) & (table.c.borrowed == 0)
    held = {row["code"] for row in account.select(PROMPT_SHARES, is_held_by_another)} if unshared else set()
    account.add_rows(SHARE_STATS, "code", shared | {code for (code,) in unshared if code not in held})
    if shared or unshared:
        account.add_objects(listing.keys() & {_MARKET_CACHE})


def _parsed(body: bytes | str) -> Any:
    with suppress(ValueError):
        return javascript.parse(body)
    return None
