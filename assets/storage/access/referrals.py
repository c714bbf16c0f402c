"""Invite codes, and which visit a sign-up is owed to."""

from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.access.objects import Objects, Values
from assets.storage.access.stores import Stores, checked, having, source_key, upsert
from assets.storage.voicedrop.referrals import INVITES, REFHITS
from resources import javascript
from resources.bucket.base import Fetched, Listed
from resources.digest import digest
from resources.errors import EdgekeeperError

_CODE_LENGTHS = (6, 10, 16)


@dataclass(frozen=True)
class Referrals:
    _stores: Stores

    def record_visit(self, fingerprint: str, owner: str, token: str | None = None) -> None:
        """A visit to one of the owner's pages. Test users' visits are not recorded."""
        stores, now = self._stores, self._stores.now()
        key = source_key(REFHITS, f"refhits/{fingerprint}/{now}", fingerprint=fingerprint, ts=str(now))
        hit = {"owner": checked(owner), "token": token, "ts": now}
        objects = stores.objects()
        objects.bodies[key] = Fetched(javascript.stringify(hit).encode(), "", "")
        for row in objects.rows(REFHITS, objects.fetch([key])):
            stores.write(REFHITS, upsert(REFHITS, row), key, hit)

    def attribute(self, fingerprint: str) -> Values | None:
        """The latest visit from this fingerprint in the last 48 hours: one SELECT, by the primary key."""
        assert REFHITS.expiry
        prefix, oldest = f"refhits/{fingerprint}/", self._stores.now() - REFHITS.expiry.after_ms

        def find(objects: Objects) -> list[Listed]:
            times = {listed.key: listed.key.removeprefix(prefix) for listed in self._stores.bucket.listing(prefix)}
            return objects.fetch([key for key, time in times.items() if time.isdecimal() and int(time) > oldest])

        recent = having(REFHITS, fingerprint=fingerprint) & (REFHITS.sql.c.ts > oldest)
        return max(self._stores.read(REFHITS, recent, find), key=lambda row: row["ts"], default=None)

    def invite_code(self, scope: str, name: str = "") -> str:
        """The user's code, with its name and time refreshed. If another user holds it, a longer one."""
        stores = self._stores
        for code in (digest(checked(scope)).upper()[:length] for length in _CODE_LENGTHS):
            key, invite = f"invites/{code}", {"owner": scope, "name": name, "ts": stores.now()}
            with stores.lock(key):
                if (held := self.invite(code)) and held["owner"] != scope:
                    continue
                claim = upsert(INVITES, {"code": code, **invite}, having(INVITES, owner=scope))
                results = stores.d1(INVITES, claim, sa.select(INVITES.sql.c.owner).where(having(INVITES, code=code)))
                if results and results[1].scalar() != scope:
                    continue
                if not stores.is_frozen(INVITES):
                    with stores.r2_half(INVITES, is_in_d1=bool(results)):
                        stores.put(key, invite)
                return code
        raise EdgekeeperError("Other users hold every invite code that this account can have.")

    def invite(self, code: str) -> Values | None:
        """Who is inviting. The code may be typed in either case."""
        code = code.strip().upper()
        rows = self._stores.read(
            INVITES, having(INVITES, code=code), lambda objects: objects.fetch([f"invites/{code}"])
        )
        return rows[0] if rows else None
