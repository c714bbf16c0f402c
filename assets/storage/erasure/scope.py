"""Naming exactly one account, and doing so in a run's record without its sign-in id."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import sqlalchemy as sa

from assets.storage.catalogue import Accounts, Catalogue
from assets.storage.records.tombstones import TOMBSTONES, account_digest
from resources.errors import UsageError
from resources.services import Services

# What a pattern, a list or an unfilled variable would bring, and a masked scope too.
_NOT_ONE_ID = re.compile(r"[\s*?\[\]{}<>$,;\\\"']|^\.\.?$")
_REFERENCE = re.compile(r"[0-9a-f]{24}")
_in_hand: ContextVar[str | None] = ContextVar("scope", default=None)


def accounts_of(catalogue: Catalogue) -> Accounts:
    if catalogue.accounts is None:
        raise UsageError(
            "This catalogue declares no accounts, so there is none to erase. One written in Python can: "
            "give it `accounts=Accounts(prefix)`."
        )
    return catalogue.accounts


def one_scope(catalogue: Catalogue, text: str) -> str:
    """Nothing is guessed or completed. The refusal does not repeat the text, which may be personal."""
    accounts = accounts_of(catalogue)
    if not (accounts.is_scope(text) and text.isprintable()) or _NOT_ONE_ID.search(text[len(accounts.prefix) : -1]):
        raise UsageError(f"That is not exactly one scope. Write it as {accounts.prefix}<id>/, with the last slash.")
    return text


def fit_for_the_record(catalogue: Catalogue, account: str) -> str:
    """What a run may be configured with: a reference, or a scope that holds no sign-in id."""
    account = account.strip()
    if not _REFERENCE.fullmatch(account) and accounts_of(catalogue).mask(one_scope(catalogue, account)) != account:
        raise UsageError(
            "This scope holds a sign-in id, which a run's record must not. "
            "Give the reference that `edgekeeper erase SCOPE` prints instead."
        )
    return account


@contextmanager
def in_hand(scope: str) -> Iterator[str]:
    """Gives the scope's reference, which a job that runs in this thread meanwhile can resolve."""
    token = _in_hand.set(scope)
    try:
        yield account_digest(scope)
    finally:
        _in_hand.reset(token)


def resolve(services: Services, catalogue: Catalogue, account: str) -> str:
    """A reference is a digest, so it is resolved by trying the scopes that it could stand for."""
    if _REFERENCE.fullmatch(account):
        scope = next((scope for scope in _candidates(services, catalogue) if account_digest(scope) == account), None)
        if scope is None:
            raise UsageError(
                "No account with objects, or with an unfinished erasure, has this reference. "
                "`edgekeeper erase SCOPE` also reaches what a deleted account left behind."
            )
        account = scope
    return one_scope(catalogue, account)


def _candidates(services: Services, catalogue: Catalogue) -> Iterator[str]:
    if scope := _in_hand.get():
        yield scope
    unfinished = sa.select(TOMBSTONES.c.remaining).where(
        TOMBSTONES.c.bucket_id == services.bucket.identity, TOMBSTONES.c.remaining.is_not(None)
    )
    yield from (json.loads(remaining)["scope"] for (remaining,) in services.ops.execute(unfinished).rows)
    yield from services.bucket.children(accounts_of(catalogue).prefix)[0]
