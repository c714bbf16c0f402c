"""Sign-in, profiles and push tokens."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assets.storage.access.router import NamedRow, Router, new_row, require_scope, upsert, where_equal
from assets.storage.catalogue import Merge, ObjectReader
from assets.storage.voicedrop.accounts import (
    IDENTITIES,
    LINK_NAMES,
    PROFILE_FIELDS,
    PUSH_TOKENS,
    USER_PROFILES,
    link_key,
)
from resources.errors import UsageError
from resources.javascript import is_number
from resources.stores.base import Listed

_KEPT_FIRST = {column.name for column in USER_PROFILES.columns if column.merge is Merge.FIRST}


@dataclass(frozen=True)
class Users:
    _router: Router

    def sign_in(self, scope: str, id_column: str, sign_in_id: str, **profile: str | None) -> str:
        """Returns the account that the id belongs to, which is `scope` only if no account had it before.

        `id_column` is `apple_sub`, `wechat_unionid` or `wechat_openid`. The winner's profile is brought up to date.
        """
        if id_column not in LINK_NAMES or not sign_in_id:
            raise UsageError(f"A sign-in needs an id, and its kind: {', '.join(LINK_NAMES)}.")
        _require_columns(profile)
        owner = self._link(link_key(id_column, sign_in_id), require_scope(scope))
        linked = "linked_at" if id_column == "apple_sub" else "wechat_linked_at"
        self.save_profile(owner, **{**profile, id_column: sign_in_id, linked: self._router.now()})
        return owner

    def profile(self, scope: str) -> NamedRow | None:
        rows = self._router.read(
            USER_PROFILES, where_equal(USER_PROFILES, user_sub=scope), _AccountObject(scope, "ACCOUNT.json")
        )
        return rows[0] if rows else None

    def save_profile(self, scope: str, **columns: Any) -> None:
        """Merges by column: None changes nothing, and `name` and the times of linking keep their first value."""
        _require_columns(columns)
        router, own = self._router, _AccountObject(scope, "ACCOUNT.json")
        with router.lock(own.key):
            results = router.run_on_d1(
                USER_PROFILES, sa.select(USER_PROFILES.sql).where(where_equal(USER_PROFILES, user_sub=scope))
            )
            stored, copied = results[0].dicts() if results else [], []
            if not router.is_in_d1_only(USER_PROFILES):
                copied = router.from_objects(USER_PROFILES, own)
            # Either side may have missed a write, so each is given what the other knows.
            earlier = sorted(copied + stored, key=lambda row: seen if is_number(seen := row["last_seen_at"]) else 0)
            merged = _merged([*earlier, {"last_seen_at": router.now(), **columns}])
            merged |= {name: row[name] for row in stored for name in _KEPT_FIRST if row[name] is not None}
            news = {name: value for name, value in merged.items() if not stored or stored[0][name] != value}
            is_in_d1 = router.run_on_d1(USER_PROFILES, _merge_profile(scope, news)) is not None
            if not router.is_in_d1_only(USER_PROFILES):
                with router.tolerating_r2_failure(USER_PROFILES, is_in_d1=is_in_d1):
                    others = {k: v for k, v in router.get(own.key).items() if k not in PROFILE_FIELDS.values()}
                    router.put(own.key, others | {PROFILE_FIELDS[name]: value for name, value in merged.items()})

    def save_push_token(self, scope: str, token: str, env: str | None = None) -> None:
        """The last write wins. This one object is still written after cut-over."""
        if not token:
            raise UsageError("A push token cannot be empty. `drop_push_token` removes one.")
        router, now = self._router, self._router.now()
        row = {"user_sub": require_scope(scope), "token": token, "env": env or None, "updated_at": now}
        with router.tolerating_r2_failure(
            PUSH_TOKENS, is_in_d1=router.run_on_d1(PUSH_TOKENS, upsert(PUSH_TOKENS, row)) is not None
        ):
            router.put(_AccountObject(scope, "push-token.json").key, {"token": token, "env": env, "updatedAt": now})

    def push_token(self, scope: str) -> NamedRow | None:
        rows = self._router.read(
            PUSH_TOKENS, where_equal(PUSH_TOKENS, user_sub=scope), _AccountObject(scope, "push-token.json")
        )
        return rows[0] if rows else None

    def drop_push_token(self, scope: str) -> None:
        """The object goes first: left alone, it would bring the row back."""
        self._router.bucket.delete([_AccountObject(scope, "push-token.json").key])
        self._router.delete_rows(PUSH_TOKENS, user_sub=scope)

    def _link(self, key: str, scope: str) -> str:
        router, identity = self._router, IDENTITIES.parts_of(key)
        this = where_equal(IDENTITIES, **identity)
        with router.lock(key):
            if rows := router.read(IDENTITIES, this, lambda reader: reader.fetch([key])):
                return str(rows[0]["user_sub"])
            link = {**identity, "user_sub": scope, "linked_at": router.now()}
            reserve = new_row(IDENTITIES, link).on_conflict_do_nothing()
            if results := router.run_on_d1(IDENTITIES, reserve, sa.select(IDENTITIES.sql).where(this)):
                link = next(iter(results[1].dicts()), link)
            if not router.is_in_d1_only(IDENTITIES):
                with router.tolerating_r2_failure(IDENTITIES, is_in_d1=bool(results)):
                    router.put(key, {"scope": link["user_sub"], "linkedAt": link["linked_at"]})
            return str(link["user_sub"])


class _AccountObject:
    """Finds one of an account's own objects."""

    def __init__(self, scope: str, name: str) -> None:
        self.key = require_scope(scope) + name

    def __call__(self, reader: ObjectReader) -> list[Listed]:
        return reader.fetch([self.key])


def _require_columns(columns: NamedRow) -> None:
    if unknown := columns.keys() - PROFILE_FIELDS.keys():
        raise UsageError(f"A profile has no column {min(unknown)}. Its columns: {', '.join(PROFILE_FIELDS)}.")


def _merged(oldest_first: list[NamedRow]) -> NamedRow:
    given = {name: [row[name] for row in oldest_first if row.get(name) is not None] for name in PROFILE_FIELDS}
    return {name: values[0 if name in _KEPT_FIRST else -1] for name, values in given.items() if values}


def _merge_profile(scope: str, columns: NamedRow) -> sa.ClauseElement:
    statement = new_row(USER_PROFILES, {"user_sub": scope, **columns})
    sides = {name: (statement.excluded[name], USER_PROFILES.sql.c[name]) for name in PROFILE_FIELDS}
    merged = {name: sa.func.coalesce(*(pair[::-1] if name in _KEPT_FIRST else pair)) for name, pair in sides.items()}
    return statement.on_conflict_do_update(["user_sub"], set_=merged)
