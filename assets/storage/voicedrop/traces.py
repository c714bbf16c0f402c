"""What a VoiceDrop account has outside its scope. Only an object's body says whose it is, so each one is read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from assets.storage.access.objects import Objects
from assets.storage.catalogue import Invalid, Outcome, Phase, Schema
from assets.storage.catalogue.schema import Key
from assets.storage.engine.findings import Finding
from assets.storage.engine.progress import Ticker
from assets.storage.erasure.traces import Clues, Tracer, Traces
from assets.storage.voicedrop.common import USERS
from assets.storage.voicedrop.community import COMMUNITY_POSTS, COMMUNITY_REPORTS, REPORT_OBJECTS
from assets.storage.voicedrop.observed import ENGAGEMENT
from assets.storage.voicedrop.sharing import PROMPT_SHARES, SHARE_STATS, share_columns
from resources import javascript
from resources.bucket.base import Fetched, Listed
from resources.database.statements import among
from resources.errors import BucketError
from resources.javascript import member
from resources.services import Services

_SHARES, _COMMENTS, _MARKET = "shares/", "community/comments/", "market/prompt-market-cache.json"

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


class VoiceDropTracer(Tracer):
    def __init__(self, services: Services, tables: Sequence[Schema], scope: str, clues: Clues) -> None:
        super().__init__(services, tables, scope, clues)
        self._id = scope.removeprefix(USERS)[:-1]
        self._others: set[Listed] = set()  # Read once, and found to be someone else's.
        self._ticker = Ticker(services.progress, "Read {:,} objects outside the scope")

    def look_further(self, traces: Traces) -> None:
        marker = f"ops/feedback-last/{self._id}.json"
        listing = {o.key: o for o in self.services.bucket.listing(_SHARES, *_OWNERS, marker, _MARKET)}
        unread = [
            key for key, listed in listing.items() if listed not in self._others and key.startswith((_SHARES, *_OWNERS))
        ]
        self.services.bucket.read_many(unread, lambda key, outcome: self._sort(traces, listing[key], outcome))

        posts, codes = self._posts(traces), self._codes(traces, listing)
        self.clues = {"posts": posts, "codes": codes}
        reports = {f"community/reports/{share_id}.json" for share_id in posts}
        comments = tuple(f"{_COMMENTS}{share_id}/" for share_id in posts)
        named = {marker, *reports, *([_MARKET] if codes else [])}
        traces.leftovers = sorted({*traces.leftovers, *(k for k in listing if k in named or k.startswith(comments))})
        traces.mentioning_objects = [key for key in traces.mentioning_objects if key not in reports]
        traces.objects = [key for key in traces.objects if key not in traces.unreadable]

        for table, column, ids in (
            (SHARE_STATS, "code", self._uncontested(codes, traces, listing)),
            (COMMUNITY_REPORTS, "share_id", posts),
            (ENGAGEMENT, "share_id", posts),
        ):
            if table in self.tables and ids:
                named_rows = among([table.sql.c[column]], [(value,) for value in ids])
                traces.conditions[table] = traces.conditions.get(table, sa.false()) | named_rows
        if changes := self._reports_by_the_user(posts):
            traces.mentioning_rows[COMMUNITY_REPORTS] = changes

    def unmention(self, key: str) -> None:
        """The report stays pending even with no reporter left: whether the post is shown is a moderator's call."""
        if fetched := self.services.bucket.get(key):
            report = _parsed(fetched.body)
            if (others := self._other_reporters(member(report, "reporters"))) is not None:
                self.services.bucket.put(key, javascript.stringify(report | {"reporters": others}).encode())

    def ownerless_keys(self) -> dict[str, list[Key]]:
        ids = {SHARE_STATS.name: self.clues["codes"], COMMUNITY_REPORTS.name: self.clues["posts"]}
        return {table: [(value,) for value in values] for table, values in ids.items()}

    def _sort(self, traces: Traces, listed: Listed, outcome: Fetched | BucketError | None) -> None:
        self._ticker.show(len(self._others))
        if isinstance(outcome, BucketError):
            traces.unreadable[listed.key] = str(outcome)
        elif outcome is None:
            return
        elif self._id.encode() not in outcome.body and self._id.isascii():  # Spares parsing megabytes of logs.
            self._others.add(listed)
        elif self._owns(listed.key, outcome.body):
            traces.leftovers.append(listed.key)
        elif REPORT_OBJECTS.pattern.fullmatch(listed.key):
            if self._other_reporters(member(_parsed(outcome.body), "reporters")) is not None:
                traces.mentioning_objects.append(listed.key)
        else:
            self._others.add(listed)

    def _owns(self, key: str, body: bytes) -> bool:
        if key.startswith(_SHARES):
            with suppress(Invalid):
                return bool(share_columns(body)["owner"] == self.scope)
        if (document := _parsed(body)) is None or key.startswith(_SHARES):
            # A broken object that names the account is taken for its own, but a report is other users' too.
            return self.scope.encode() in body and not REPORT_OBJECTS.pattern.fullmatch(key)
        owner = _OWNERS[key[: key.find("/") + 1]](document)
        return isinstance(owner, str) and owner.startswith(self.scope)

    def _posts(self, traces: Traces) -> list[str]:
        pattern = COMMUNITY_POSTS.sources[0].pattern
        objects = [found["share_id"] for key in traces.leftovers if (found := pattern.fullmatch(key))]
        rows = [row["share_id"] for row in self.select(COMMUNITY_POSTS, COMMUNITY_POSTS.sql.c.owner == self.scope)]
        return sorted({*self.clues.get("posts", ()), *objects, *filter(None, rows)})

    def _codes(self, traces: Traces, listing: dict[str, Listed]) -> list[str]:
        """The codes that the account shares or claims as its own, unless another's share has them now."""
        claims = self.select(PROMPT_SHARES, PROMPT_SHARES.sql.c.user_sub == self.scope)
        if (key := f"{self.scope}prompt-shares.json") in traces.objects:
            objects = Objects(self.services, lambda _: Phase.NONE)
            try:
                claims += objects.rows(PROMPT_SHARES, objects.fetch([key]), reviewed=False)
            except BucketError as error:
                traces.unreadable[key] = str(error)
        codes = {*self.clues.get("codes", ()), *(str(row["code"]) for row in claims if not row["borrowed"])}
        codes |= {key.removeprefix(_SHARES) for key in traces.leftovers if key.startswith(_SHARES)}
        return sorted(code for code in codes if listing.get(_SHARES + code) not in self._others)

    def _uncontested(self, codes: list[str], traces: Traces, listing: dict[str, Listed]) -> list[str]:
        """A client writes its own list, so a claim counts only if no share and no other user's row says otherwise."""
        table, shared = PROMPT_SHARES.sql, set(traces.leftovers)
        rivals = among([table.c.code], [(code,) for code in codes]) & (table.c.user_sub != self.scope)
        held = {row["code"] for row in self.select(PROMPT_SHARES, rivals & (table.c.borrowed == 0))}
        return [code for code in codes if _SHARES + code in shared or not (_SHARES + code in listing or code in held)]

    def _reports_by_the_user(self, own_posts: list[str]) -> list[Finding]:
        table, changes = COMMUNITY_REPORTS, []
        for row in self.select(table, sa.func.instr(table.sql.c.reporters, self.scope) > 0):
            others = self._other_reporters(_parsed(row["reporters"]))
            if others is not None and row["share_id"] not in own_posts:
                before, after = tuple(row.values()), table.record(row | {"reporters": javascript.stringify(others)})
                key, shard = table.key_of(before), table.shard_of(before)
                changes.append(Finding(Outcome.DIFFERENT, shard, key=key, before=before, after=after))
        return changes

    def _other_reporters(self, reporters: Any) -> list[Any] | None:
        """None unless the account is among them."""
        everyone = reporters if isinstance(reporters, list) else []
        others = [reporter for reporter in everyone if member(reporter, "by") != self.scope]
        return others if len(others) < len(everyone) else None


def _parsed(body: bytes | str) -> Any:
    with suppress(ValueError):
        return javascript.parse(body)
    return None
