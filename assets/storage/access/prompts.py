"""Prompt codes: minting them within the daily limit, borrowing them, and counting their imports."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.access.router import NamedRow, Router, new_row, require_scope, upsert, where_equal
from assets.storage.catalogue import Invalid, Phase
from assets.storage.voicedrop.common import USERS
from assets.storage.voicedrop.sharing import PROMPT_SHARES, SHARE_STATS, prompt_share, share_columns
from resources.clock import to_iso
from resources.database.statements import compile_statement
from resources.errors import EdgekeeperError, TransientDatabaseError
from resources.javascript import is_number, member

_CODES_TO_TRY = 8


class DailyLimitReached(EdgekeeperError):
    pass


@dataclass(frozen=True)
class Prompts:
    _router: Router
    _daily_limit: int
    _new_code: Callable[[], str]

    def share(self, scope: str, item_id: str, label: str, instruction: str) -> str:
        """Switches sharing on and returns the code. A prompt keeps its code, and only a new one counts to the limit."""
        router, now = self._router, to_iso(self._router.now())
        with router.lock(_list_key(scope)):
            code = self._own_code(scope, item_id, now)
        with router.lock(f"shares/{code}"):
            share = {"type": "prompt", "sub": scope.removeprefix(USERS)[:-1], "itemId": item_id, "label": label}
            fresh = {"importCount": 0, "createdAt": now} | router.get(f"shares/{code}")
            router.put(f"shares/{code}", fresh | share | {"instruction": instruction, "updatedAt": now})
        return code

    def borrow(self, scope: str, item_id: str, code: str) -> None:
        """Passes on another user's code for a prompt that was imported from it."""
        row = {"user_sub": scope, "item_id": item_id, "code": code, "created_at": to_iso(self._router.now())}
        with self._router.lock(_list_key(scope)):
            self.stop_sharing(scope, item_id)
            results = self._router.run_on_d1(PROMPT_SHARES, upsert(PROMPT_SHARES, row | {"borrowed": 1}))
            self._write_list(scope, item_id, row | {"borrowed": 1}, is_in_d1=bool(results))

    def stop_sharing(self, scope: str, item_id: str) -> None:
        """An own code keeps its row and loses its share. A borrowed one loses its row, and its owner nothing."""
        with self._router.lock(_list_key(scope)):
            row = next((row for row in self.codes(scope) if row["item_id"] == item_id), None)
            if row and row["borrowed"]:
                self._write_list(scope, item_id, None, is_in_d1=False)
                self._router.delete_rows(PROMPT_SHARES, user_sub=scope, item_id=item_id)
        if row and not row["borrowed"] and self._holder(row["code"]) == scope:
            self._router.bucket.delete([f"shares/{row['code']}"])

    def codes(self, scope: str) -> list[NamedRow]:
        mine = where_equal(PROMPT_SHARES, user_sub=scope)
        rows = self._router.read(PROMPT_SHARES, mine, lambda reader: reader.fetch([_list_key(scope)]))
        return sorted(rows, key=lambda row: row["item_id"])

    def count_import(self, code: str) -> int | None:
        """Adds one and returns the count, or None if no prompt is shared under the code."""
        router, key = self._router, f"shares/{code}"
        if (share := self._shared(code)) is None:
            return None
        count = None
        if router.phase(SHARE_STATS) is not Phase.R2_ONLY:
            with router.tolerating_d1_failure(SHARE_STATS):
                count = self._add_one(code, 0 if router.is_in_d1_only(SHARE_STATS) else _imports(share))
        if not router.is_in_d1_only(SHARE_STATS):
            with router.tolerating_r2_failure(SHARE_STATS, is_in_d1=count is not None), router.lock(key):
                if share := self._shared(code):
                    count = count or _imports(share) + 1
                    router.put(key, share | {"importCount": max(count, _imports(share))})
        return count

    def import_count(self, code: str) -> int:
        counted = where_equal(SHARE_STATS, code=code)
        rows = self._router.read(SHARE_STATS, counted, lambda reader: reader.fetch([f"shares/{code}"]))
        return int(rows[0]["import_count"]) if rows else 0

    def _add_one(self, code: str, seed: int) -> int:
        """An increment is not safe to repeat, so it is sent once. Later tries apply only to a row not written since."""
        database, row, now = self._router.services.database(SHARE_STATS.database), SHARE_STATS.sql.c, self._router.now()
        first = new_row(SHARE_STATS, {"code": code, "import_count": seed + 1, "updated_at": now})
        more = {"import_count": sa.func.max(row.import_count, seed) + 1, "updated_at": sa.func.max(row.updated_at, now)}
        with suppress(TransientDatabaseError):
            once = first.on_conflict_do_update(["code"], set_=more).returning(row.import_count)
            return int(database.send([compile_statement(once)])[0].scalar())
        again = first.on_conflict_do_update(["code"], set_=more, where=row.updated_at < now)
        return int(database.batch([again, sa.select(row.import_count).where(row.code == code)])[1].scalar())

    def _own_code(self, scope: str, item_id: str, now: str) -> str:
        router, today = self._router, now[:10]
        listed = self._read_list(scope)
        known = [row for row in self.codes(scope) if row["item_id"] == item_id]
        if not known and member(listed.get("byItem"), item_id):  # D1 can have the user's other rows and lack this one.
            reader = router.reader()
            rows = reader.rows(PROMPT_SHARES, reader.fetch([_list_key(scope)]), reviewed=False)
            known = [row for row in rows if row["item_id"] == item_id]
        own = [row for row in known if not row["borrowed"] and self._holder(row["code"]) in (None, scope)]
        lost = [row["code"] for row in known if row not in own]
        for _ in range(_CODES_TO_TRY):
            is_new = not own
            row: NamedRow = own.pop() if own else {"code": self._new_code(), "created_at": now}
            row |= {"user_sub": scope, "item_id": item_id, "borrowed": 0}
            if is_new and self._holder(row["code"]):
                continue
            if is_new and sum(time.startswith(today) for time in _mint_log(listed)) >= self._daily_limit:
                raise self._limit_reached()
            if results := router.run_on_d1(PROMPT_SHARES, *self._reserve_code(row, today, lost, is_new=is_new)):
                stored, minted = results[1].dicts(), results[2].scalar()
                if not stored and is_new and minted >= self._daily_limit:
                    raise self._limit_reached()
                if not stored:  # Another user's row holds the code.
                    continue
                row = stored[0]
            self._write_list(scope, item_id, row, is_in_d1=bool(results), minted_at=now if is_new else None)
            return str(row["code"])
        raise EdgekeeperError("No free prompt code was found. Try again.")

    def _reserve_code(self, row: NamedRow, today: str, lost: list[str], *, is_new: bool) -> list[sa.ClauseElement]:
        """The limit and the insert are one statement, so racing requests cannot pass the limit together."""
        table, mine = PROMPT_SHARES.sql, where_equal(PROMPT_SHARES, user_sub=row["user_sub"], borrowed=0)
        minted = sa.select(sa.func.count()).where(mine, table.c.created_at >= today)
        is_taken = sa.select(table.c.code).where(where_equal(PROMPT_SHARES, code=row["code"], borrowed=0)).exists()
        is_allowed = minted.scalar_subquery() < self._daily_limit if is_new else sa.true()
        values = sa.select(*map(sa.literal, PROMPT_SHARES.record(row))).where(is_allowed, ~is_taken)
        reserve = insert(table).from_select(PROMPT_SHARES.names, values)
        is_replaceable = (table.c.borrowed != 0) | table.c.code.in_(lost)
        replaced = {name: reserve.excluded[name] for name in ("code", "created_at", "borrowed")}
        reserve = reserve.on_conflict_do_update(list(PROMPT_SHARES.key), set_=replaced, where=is_replaceable)
        return [reserve, sa.select(table).where(mine, table.c.item_id == row["item_id"], ~is_replaceable), minted]

    def _write_list(
        self, scope: str, item_id: str, row: NamedRow | None, *, is_in_d1: bool, minted_at: str | None = None
    ) -> None:
        """Until cut-over, sets or removes the item in the user's list."""
        router = self._router
        if router.is_in_d1_only(PROMPT_SHARES):
            return
        with router.tolerating_r2_failure(PROMPT_SHARES, is_in_d1=is_in_d1):
            listed = self._read_list(scope)
            items = by_item if isinstance(by_item := listed.get("byItem"), dict) else {}
            items.pop(item_id, None)
            if row:
                items[item_id] = _item(row)
            log = [*_mint_log(listed), *filter(None, [minted_at])][-max(self._daily_limit, 1) :]
            router.put(_list_key(scope), listed | {"byItem": items, "mintLog": log})

    def _read_list(self, scope: str) -> NamedRow:
        """A list from before cut-over is made anew from the rows. As it is, it would revive items withdrawn since."""
        router, key = self._router, _list_key(scope)
        if router.is_in_d1_only(PROMPT_SHARES):
            return {}
        if router.stale_since_cut_over(PROMPT_SHARES, [key]):
            mine = sa.select(PROMPT_SHARES.sql).where(where_equal(PROMPT_SHARES, user_sub=scope))
            if results := router.run_on_d1(PROMPT_SHARES, mine):
                return {"byItem": {row["item_id"]: _item(row) for row in results[0].dicts()}}
        return router.get(key)

    def _shared(self, code: str) -> NamedRow | None:
        fetched = self._router.bucket.get(f"shares/{code}")
        return fetched and prompt_share(fetched.body)

    def _holder(self, code: str) -> str | None:
        """The account whose share has the code, `?` if a share does not say, or None if there is none."""
        if fetched := self._router.bucket.get(f"shares/{code}"):
            with suppress(Invalid):
                return str(share_columns(fetched.body)["owner"] or "?")
            return "?"
        return None

    def _limit_reached(self) -> DailyLimitReached:
        return DailyLimitReached(f"The limit of {self._daily_limit} new prompt codes a day is used up until 00:00 UTC.")


def _list_key(scope: str) -> str:
    return f"{require_scope(scope)}prompt-shares.json"


def _item(row: NamedRow) -> NamedRow:
    return {"code": row["code"], "createdAt": row["created_at"], **({"borrowed": True} if row["borrowed"] else {})}


def _mint_log(listed: NamedRow) -> list[str]:
    log: Any = listed.get("mintLog")
    return [time for time in log if isinstance(time, str)] if isinstance(log, list) else []


def _imports(share: NamedRow) -> int:
    with suppress(Invalid):
        count = SHARE_STATS.column["import_count"].store(share.get("importCount"))
        return max(int(count), 0) if is_number(count) else 0
    return 0
