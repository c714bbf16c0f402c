"""Posts in the feed, and the reports that hide them."""

from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.access.router import NamedRow, Router, new_row, require_scope, source_key, upsert, where_equal
from assets.storage.catalogue import Phase
from assets.storage.voicedrop.community import COMMUNITY_POSTS, COMMUNITY_REPORTS, reporters_text
from resources import javascript
from resources.errors import StoreError
from resources.settings import BUCKET


@dataclass(frozen=True)
class Community:
    _router: Router

    def publish(self, scope: str, stem: str, share_id: str, author: str = "") -> None:
        """Shares one of the user's articles in the feed."""
        router, key = self._router, source_key(COMMUNITY_POSTS, f"community/{share_id}.json", share_id=share_id)
        post = {
            "schema": 2,
            "shareId": share_id,
            "owner": require_scope(scope),
            "articleKey": f"{scope}articles/{stem}.json",
        }
        reader = router.reader()
        reader.bodies[BUCKET, key] = router.put(key, post | {"author": author, "firstSharedAt": router.now()})
        if router.phase(COMMUNITY_POSTS) is not Phase.R2_ONLY:
            # The post is stored, so if this fails the next reconcile adds its row.
            with router.tolerating_d1_failure(COMMUNITY_POSTS), suppress(StoreError):
                for row in reader.rows(COMMUNITY_POSTS, reader.fetch([key])):
                    router.run_on_d1(COMMUNITY_POSTS, upsert(COMMUNITY_POSTS, row))

    def report(self, share_id: str, by: str, reason: str = "") -> None:
        """Hides the post. Each reporter is kept once, with what they said first."""
        router, key, now = self._router, _report_key(share_id), self._router.now()
        with router.lock(key):
            report = self._report_in_r2(key) or {"share_id": share_id, "first_at": now, "reporters": []}
            reporters = [*report["reporters"], {"by": by, "at": now, "reason": reason}]
            # The object's reporters go along, in case D1 has missed one.
            stored = self._report_in_d1(share_id, *(_append(report, entry) for entry in reporters))
            if not router.is_in_d1_only(COMMUNITY_REPORTS):
                with router.tolerating_r2_failure(COMMUNITY_REPORTS, is_in_d1=stored is not None):
                    self._put_report(key, stored or report, reporters)
                    # Another process may have put a later report, which that has just replaced.
                    while stored and (latest := self._report_in_d1(share_id)) and latest != stored:
                        self._put_report(key, stored := latest, reporters)
        self._set_hidden(share_id, 1)

    def reported(self, share_id: str) -> NamedRow | None:
        """The post's report, with `reporters` parsed."""
        this = where_equal(COMMUNITY_REPORTS, share_id=share_id)
        rows = self._router.read(COMMUNITY_REPORTS, this, lambda reader: reader.fetch([_report_key(share_id)]))
        return _parsed(rows[0]) if rows else None

    def resolve(self, share_id: str) -> None:
        """Drops the report and shows the post again. The object goes first: left alone, it would hide the post."""
        self._router.bucket.delete([_report_key(share_id)])
        self._router.delete_rows(COMMUNITY_REPORTS, share_id=share_id)
        self._set_hidden(share_id, 0)

    def _report_in_d1(self, share_id: str, *writes: sa.ClauseElement) -> NamedRow | None:
        """As it is after the writes."""
        query = sa.select(COMMUNITY_REPORTS.sql).where(where_equal(COMMUNITY_REPORTS, share_id=share_id))
        results = self._router.run_on_d1(COMMUNITY_REPORTS, *writes, query)
        return next(map(_parsed, results[-1].dicts()), None) if results else None

    def _put_report(self, key: str, report: NamedRow, more_reporters: list[NamedRow]) -> None:
        reporters = javascript.parse(reporters_text([*report["reporters"], *more_reporters]))
        fields = {"shareId": report["share_id"], "status": "pending", "firstAt": report["first_at"]}
        self._router.put(key, fields | {"reporters": reporters})

    def _report_in_r2(self, key: str) -> NamedRow | None:
        router = self._router
        if router.is_in_d1_only(COMMUNITY_REPORTS) or router.stale_since_cut_over(COMMUNITY_REPORTS, [key]):
            return None
        reader = router.reader()
        return next(map(_parsed, reader.rows(COMMUNITY_REPORTS, reader.fetch([key]), reviewed=False)), None)

    def _set_hidden(self, share_id: str, hidden: int) -> None:
        post = where_equal(COMMUNITY_POSTS, share_id=share_id)
        self._router.run_on_d1(COMMUNITY_POSTS, sa.update(COMMUNITY_POSTS.sql).where(post).values(hidden=hidden))


def _report_key(share_id: str) -> str:
    return source_key(COMMUNITY_REPORTS, f"community/reports/{share_id}.json", share_id=share_id)


def _parsed(row: NamedRow) -> NamedRow:
    return row | {"reporters": javascript.parse(row["reporters"])}


def _append(report: NamedRow, reporter: NamedRow) -> sa.ClauseElement:
    """One statement, so that racing reporters are all kept and a repeat adds nobody."""
    row, by = report | {"reporters": reporters_text([reporter])}, str(reporter.get("by"))
    reporters = sa.literal_column(f"{COMMUNITY_REPORTS.name}.reporters", sa.Text)
    earlier = sa.func.json_each(reporters).table_valued("value")
    is_new = ~sa.select(earlier.c.value).where(sa.func.json_extract(earlier.c.value, "$.by") == by).exists()
    longer = sa.func.json_insert(reporters, "$[#]", sa.func.json(row["reporters"][1:-1]))
    return new_row(COMMUNITY_REPORTS, row).on_conflict_do_update(["share_id"], set_={"reporters": longer}, where=is_new)
