"""Erasure where tables refer to each other."""

import json

import pytest

from assets.storage.actions.init import initialise
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import Accounts, Catalogue, Column, Kind, Source, Table
from assets.storage.erasure.erase import erase
from tests.support.migration import record_phase

ANN, BOB = "users/ann/", "users/bob/"


def table(name, *columns):
    return Table(
        name=name,
        kind=Kind.MOVED,
        sources=[Source.template(f"users/{{user}}/{name}/{{id}}")],
        derive=lambda unit: [{"id": unit.parts["id"], "owner": f"users/{unit.parts['user']}/", **unit.json()}],
        columns=list(map(Column, ["id", "owner", *columns])),
        key=["id"],
        owner="owner",
    )


CATALOGUE = Catalogue(tables=[table("posts"), table("comments", "post", "text")], accounts=Accounts("users/"))


def reconcile(services):
    sync(services, CATALOGUE, SyncRequest(mode=Mode.RECONCILE, tables=CATALOGUE.tables))


def start(services, on_delete, objects):
    (database := services.database("core")).create()
    database.execute("CREATE TABLE posts (id TEXT PRIMARY KEY, owner TEXT)")
    link = f"REFERENCES posts ON DELETE {on_delete}"
    database.execute(f"CREATE TABLE comments (id TEXT PRIMARY KEY, owner TEXT, post TEXT {link}, text TEXT)")
    database.execute(f"CREATE TABLE drafts (post {link}, text)")
    initialise(services, CATALOGUE)
    record_phase(services, CATALOGUE, CATALOGUE.tables, "r2-only")
    for key, body in (objects | {f"{BOB}posts/kept": {}}).items():
        services.bucket.put(key, json.dumps(body).encode())
    reconcile(services)
    return database


@pytest.mark.parametrize("on_delete", ["CASCADE", "RESTRICT", "SET NULL"])
def test_children_go_before_their_parents(services, on_delete):
    database = start(services, on_delete, {f"{ANN}posts/p": {}, f"{ANN}comments/c": {"post": "p"}})
    assert erase(services, CATALOGUE, ANN, "run").erased
    assert database.execute("SELECT id FROM posts UNION SELECT id FROM comments").rows == [("kept",)]


def test_a_row_that_another_accounts_row_holds_back_is_not_called_erased(services):
    start(services, "RESTRICT", {f"{ANN}posts/p": {}, f"{BOB}comments/c": {"post": "p"}})
    erasure = erase(services, CATALOGUE, ANN, "run")
    assert (erasure.erased, "rows of comments refer to it" in erasure.problem) == (False, True)


def test_rows_that_once_cascaded_leave_the_journal(services):
    objects = {f"{ANN}posts/p": {}, f"{BOB}posts/q": {}, f"{ANN}comments/c": {"post": "q", "text": "secret"}}
    database = start(services, "CASCADE", objects)
    database.execute("INSERT INTO drafts VALUES ('p', 'secret')")
    services.bucket.delete([f"{ANN}posts/p", f"{BOB}posts/q"])
    reconcile(services)
    journalled = "SELECT count(*) FROM journal_rows WHERE before_row LIKE '%secret%'"
    assert services.ops.execute(journalled).scalar() == 2
    assert erase(services, CATALOGUE, ANN, "run").erased
    assert services.ops.execute(journalled).scalar() == 0
