"""Invite codes, and which visit a sign-up is owed to."""

from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.access.router import NamedRow, Router, require_scope, source_key, upsert, where_equal
from assets.storage.catalogue import ObjectReader
from assets.storage.voicedrop.referrals import INVITES, REFHITS
from resources import javascript
from resources.digest import digest
from resources.errors import EdgekeeperError
from resources.settings import BUCKET
from resources.stores.base import Fetched, Listed

_CODE_LENGTHS = (6, 10, 16)


@dataclass(frozen=True)
class Referrals:
    _router: Router

    def record_visit(self, fingerprint: str, owner: str, token: str | None = None) -> None:
        """A visit to one of the owner's pages. Test users' visits are not recorded."""
        router, now = self._router, self._router.now()
        key = source_key(REFHITS, f"refhits/{fingerprint}/{now}", fingerprint=fingerprint, ts=str(now))
        hit = {"owner": require_scope(owner), "token": token, "ts": now}
        reader = router.reader()
        reader.bodies[BUCKET, key] = Fetched(javascript.stringify(hit).encode(), "", "")
        for row in reader.rows(REFHITS, reader.fetch([key])):
            router.write(REFHITS, upsert(REFHITS, row), key, hit)

    def attribute(self, fingerprint: str) -> NamedRow | None:
        """The latest visit from this fingerprint in the last 48 hours: one SELECT, by the primary key."""
        assert REFHITS.expiry
        prefix, oldest = f"refhits/{fingerprint}/", self._router.now() - REFHITS.expiry.after_ms

        def find(reader: ObjectReader) -> list[Listed]:
            times = {listed.key: listed.key.removeprefix(prefix) for listed in self._router.bucket.listing(prefix)}
            return reader.fetch([key for key, time in times.items() if time.isdecimal() and int(time) > oldest])

        recent = where_equal(REFHITS, fingerprint=fingerprint) & (REFHITS.sql.c.ts > oldest)
        return max(self._router.read(REFHITS, recent, find), key=lambda row: row["ts"], default=None)

    def invite_code(self, scope: str, name: str = "") -> str:
        """The user's code, with its name and time refreshed. If another user holds it, a longer one."""
        router = self._router
        for code in (digest(require_scope(scope)).upper()[:length] for length in _CODE_LENGTHS):
            key, invite = f"invites/{code}", {"owner": scope, "name": name, "ts": router.now()}
            with router.lock(key):
                if (held := self.invite(code)) and held["owner"] != scope:
                    continue
                reserve = upsert(INVITES, {"code": code, **invite}, where_equal(INVITES, owner=scope))
                results = router.run_on_d1(
                    INVITES, reserve, sa.select(INVITES.sql.c.owner).where(where_equal(INVITES, code=code))
                )
                if results and results[1].scalar() != scope:
                    continue
                if not router.is_in_d1_only(INVITES):
                    with router.tolerating_r2_failure(INVITES, is_in_d1=bool(results)):
                        router.put(key, invite)
                return code
        raise EdgekeeperError("Other users hold every invite code that this account can have.")

    def invite(self, code: str) -> NamedRow | None:
        """Who is inviting. The code may be typed in either case."""
        code = code.strip().upper()
        rows = self._router.read(
            INVITES, where_equal(INVITES, code=code), lambda reader: reader.fetch([f"invites/{code}"])
        )
        return rows[0] if rows else None
