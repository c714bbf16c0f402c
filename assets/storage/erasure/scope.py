"""Naming exactly one account: by its scope, or by a reference that gives no sign-in id away."""

import re
from collections.abc import Iterator

import sqlalchemy as sa

from assets.storage.catalogue import Accounts, Catalogue, account_digest
from assets.storage.erasure.tombstone import unfinished_scope
from assets.storage.preflight import usable_tables
from resources.database.paging import Scan, read_pages
from resources.errors import UsageError
from resources.services import Services

# What a pattern, a list or an unfilled variable would bring, and a masked scope too.
_NOT_ONE_ID = re.compile(r"[\s*?\[\]{}<>$,;\\\"']|^\.\.?$")
_REFERENCE = re.compile(r"[0-9a-f]{24}")


def accounts_of(catalogue: Catalogue) -> Accounts:
    if catalogue.accounts is None:
        raise UsageError(
            "This catalogue declares no accounts, so there is none to erase. Name the column that holds the account "
            'in each [[table]], as in owner = "user". In Python, give the catalogue `accounts=Accounts(prefix)`.'
        )
    return catalogue.accounts


def one_scope(catalogue: Catalogue, text: str) -> str:
    """Nothing is guessed or completed. The refusal does not repeat the text, which may be personal."""
    accounts = accounts_of(catalogue)
    if accounts.prefix is None:
        if not (text and text.isprintable()) or _NOT_ONE_ID.search(text):
            raise UsageError("That is not exactly one account. Write its id as the `owner` column has it.")
        return accounts.id_of(text)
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
    if (prefix := accounts_of(catalogue).prefix) is None:  # An id can look just like a reference.
        return next((owner for owner in _owners(services, catalogue) if account_digest(owner) == account), account)
    for scope in services.bucket.children(prefix)[0]:
        if account_digest(scope) == account:
            return one_scope(catalogue, scope)
    raise UsageError(
        "No account with objects, or with an unfinished erasure, has this reference. "
        "`edgekeeper erase SCOPE` also reaches what a deleted account left behind."
    )


def _owners(services: Services, catalogue: Catalogue) -> Iterator[str]:
    for table in usable_tables(services, [table for table in catalogue.tables if table.owner]):
        column = table.sql.c[str(table.owner)]
        scan = Scan(sa.select(column).distinct().where(column.is_not(None)), [column])
        for page in read_pages(services.database(table.database), scan):
            yield from (accounts_of(catalogue).id_of(str(owner)) for (owner,) in page)
