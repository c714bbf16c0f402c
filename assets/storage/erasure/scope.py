"""Naming exactly one account: by its scope, or by a reference that gives no sign-in id away."""

import re

from assets.storage.catalogue import Accounts, Catalogue, account_digest
from assets.storage.erasure.tombstone import unfinished_scope
from resources.errors import UsageError
from resources.services import Services

# What a pattern, a list or an unfilled variable would bring, and a masked scope too.
_NOT_ONE_ID = re.compile(r"[\s*?\[\]{}<>$,;\\\"']|^\.\.?$")
_REFERENCE = re.compile(r"[0-9a-f]{24}")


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
    if not (accounts.is_scope(text) and text.isprintable()) or _NOT_ONE_ID.search(accounts.id_of(text)):
        raise UsageError(f"That is not exactly one scope. Write it as {accounts.prefix}<id>/, with the last slash.")
    return text


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def is_non_personal(catalogue: Catalogue, text: str) -> bool:
    """Whether a run's record may keep it: a reference, or a scope that holds no sign-in id."""
    accounts = accounts_of(catalogue)
    return not text or is_reference(text) or (accounts.is_scope(text) and accounts.mask(text) == text)


def scope_named(services: Services, catalogue: Catalogue, account: str) -> str:
    """From a scope or a reference. A reference is a digest, so the scopes that it could stand for are tried."""
    if not is_reference(account):
        return one_scope(catalogue, account)
    if scope := unfinished_scope(services, account):
        return scope
    for scope in services.bucket.children(accounts_of(catalogue).prefix)[0]:
        if account_digest(scope) == account:
            return one_scope(catalogue, scope)
    raise UsageError(
        "No account with objects, or with an unfinished erasure, has this reference. "
        "`edgekeeper erase SCOPE` also reaches what a deleted account left behind."
    )
