"""Erasure in a catalogue that says as little as the manual lets it."""

import json
from dataclasses import replace

import pytest

from assets.storage.actions.init import initialise
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import Accounts, Catalogue, Column, Kind, OpsTable, Schema, Source, Table, account_digest
from assets.storage.erasure.erase import erase, preview
from assets.storage.erasure.tombstone import unfinished_erasures
from resources.database.statements import insert_rows
from resources.errors import StoreError, UsageError
from resources.services import Services
from tests.support.seams import Killed, WatchedBucket

ANN, BOB = "shops/ann/", "shops/bob/"


def table(name, source, derive, *columns, kind=Kind.DERIVED, key=None, **options):
    shape = {"columns": list(map(Column, columns)), "key": key or columns[:1], "kind": kind}
    return Table(name=name, sources=[Source.template(source)], derive=derive, **shape, **options)


def listed(unit):
    return [{**unit.parts, **row} for row in unit.json()]


LINES = table("lines", "shops/{shop}/lines/{file}", listed, "id", "text")


class Shop:
    def __init__(self, services, *tables, accounts=None, **options):
        self.catalogue = Catalogue(tables=tables, accounts=accounts or Accounts("shops/"), **options)
        initialise(services, self.catalogue, create_on_d1=True)
        self.bucket = WatchedBucket(services.bucket)
        self.services = Services(services.settings, bucket=self.bucket, clock=services.now)

    def fill(self, objects):
        for key, body in objects.items():
            self.bucket.inner.put(key, json.dumps(body).encode())
        sync(self.services, self.catalogue, SyncRequest(mode=Mode.RECONCILE, tables=self.catalogue.tables))

    def sql(self, statement, database="core"):
        return sorted(self.services.database(database).execute(statement).rows)

    def erase(self, scope=ANN):
        return erase(self.services, self.catalogue, scope, "run")


@pytest.fixture
def shop_with(either_settings, clock):
    shops = []

    def start(*tables, **options):
        shops.append(Shop(services, *tables, **options))
        return shops[-1]

    with Services(either_settings, clock=clock) as services:
        yield start
    for shop in shops:
        shop.services.databases.close()


def test_a_column_named_owner_counts_in_any_database(shop_with):
    notes = table("notes", "notes/{id}", listed, "id", "owner")
    payments = Schema(name="payments", database="usage", columns=[Column("owner")], key=["owner"])
    shop = shop_with(notes, observed=[payments])
    shop.fill({"notes/1": [{"owner": ANN}], "notes/2": [{"owner": BOB}], "notes/3": [{"owner": "ann"}]})
    shop.sql(f"INSERT INTO payments VALUES ('{ANN}')", "usage")

    erasure = shop.erase()

    assert (erasure.erased, erasure.rows, list(erasure.kept)) == (True, {"notes": 1, "payments": 1}, ["notes"])
    assert "the id and not the scope" in erasure.kept["notes"]
    assert shop.sql("SELECT id FROM notes") == [("2",), ("3",)]


def test_a_column_that_is_the_accounts_key_part_finds_rows_without_an_object(shop_with):
    orders = table("orders", "shops/{shop}/orders/{id}", listed, "shop", "id", key=["shop", "id"], kind=Kind.MOVED)
    shop = shop_with(orders)
    shop.fill({f"{ANN}orders/1": [{}], f"{ANN}orders/2": [{}], f"{BOB}orders/1": [{}]})
    shop.bucket.delete([f"{ANN}orders/2"])
    shop.fill({})
    shop.sql("INSERT INTO orders VALUES ('ann', 'by the app')")

    assert shop.erase().kept == {}

    assert shop.sql("SELECT * FROM orders") == [("bob", "1")]
    assert "ann" not in str(shop.sql("SELECT * FROM journal_rows", "ops"))


def test_rows_without_an_owner_are_found_by_their_objects_also_after_a_kill(shop_with):
    shop = shop_with(LINES)
    shop.fill({f"{ANN}lines/a": [{"id": "1"}, {"id": "2"}], f"{BOB}lines/a": [{"id": "3"}]})
    assert preview(shop.services, shop.catalogue, ANN).rows == {"lines": 2}

    def die_once_the_objects_have_gone(call, keys):
        if call == "delete":
            shop.bucket.inner.delete(keys)
            shop.sql("INSERT INTO lines VALUES ('2', 'rebuilt by the app')")
            raise Killed

    shop.bucket.before, quiet = die_once_the_objects_have_gone, shop.bucket.before
    with pytest.raises(Killed):
        shop.erase()
    shop.bucket.before = quiet
    assert [found.reference for found in unfinished_erasures(shop.services.ops)] == [account_digest(ANN)]

    assert shop.erase().erased
    assert shop.sql("SELECT id FROM lines") == [("3",)]
    assert (unfinished_erasures(shop.services.ops), shop.sql("SELECT * FROM erasure_ids", "ops")) == ([], [])


def test_an_object_cannot_take_another_accounts_row_with_it(shop_with):
    shop = shop_with(LINES)
    shop.fill({f"{BOB}lines/a": [{"id": "bobs"}, {"id": "same"}], f"{ANN}lines/a": [{"id": "anns", "text": "Ann"}]})
    shop.bucket.put(f"{ANN}lines/b", b'[{"id": "bobs", "text": "Ann"}, {"id": "same"}]')
    shop.bucket.put(f"{BOB}lines/b", b'[{"id": "anns", "text": "Bob"}]')
    shop.bucket.broken[f"{BOB}lines/a"] = StoreError("InternalError")

    assert "could not be read" in shop.erase().problem
    assert (len(shop.sql("SELECT * FROM lines")), len(shop.bucket.listing(ANN))) == (3, 2)
    shop.bucket.broken.clear()
    erasure = shop.erase()

    assert (erasure.erased, shop.sql("SELECT id FROM lines")) == (True, [("bobs",), ("same",)])
    assert erasure.kept == {"lines": "rows that other accounts' objects also make (2)"}


def test_a_mapping_that_crashes_keeps_its_object_and_quotes_nothing(shop_with):
    shop = shop_with(replace(LINES, derive=lambda unit: [{"id": int(unit.json())}]))
    shop.bucket.put(f"{ANN}lines/a", b'"private"')

    erasure = shop.erase()

    assert (erasure.erased, len(shop.bucket.listing(ANN))) == (False, 1)
    assert erasure.unreadable == ["shops/***/lines/…: the mapping of lines raised ValueError"]


def test_an_object_that_a_trace_cannot_test_stops_no_other(shop_with):
    def trace(account):
        invites = account.bucket.listing("invites/")
        account.add_objects(account.matching(invites, lambda scope, key, body: json.loads(body) == scope))

    shop = shop_with(LINES, accounts=Accounts("shops/", trace=trace))
    shop.fill({"invites/1": ANN, "invites/2": BOB})
    shop.bucket.put("invites/3", b"private")

    erasure = shop.erase()

    assert (erasure.erased, erasure.objects) == (False, {"invites/": 1})
    assert erasure.unreadable == ["invites/…: the catalogue's test of it raised JSONDecodeError"]


def test_whatever_may_be_left_is_said(shop_with):
    tables = [
        replace(LINES, kind=Kind.MOVED),
        table("products", "products/{id}", listed, "id"),
        table("invoices", "invoices/{id}", listed, "id", "owner"),
    ]
    shop = shop_with(*tables, accounts=Accounts("shops/", keep={"invoices": "the tax office needs them"}))
    shop.fill({"invoices/1": [{"owner": ANN}], f"{ANN}lines/broken": []})
    shop.bucket.put(f"{ANN}lines/broken", b"{")

    kept = shop.erase().kept

    assert (kept["invoices"], shop.sql("SELECT id FROM invoices")) == ("the tax office needs them", [("1",)])
    assert kept["products"].startswith("every row")
    assert "invalid" in kept["lines"]
    assert "wrote without an object" in kept["lines"]


def test_children_go_before_their_parents(shop_with):
    notes = table("notes", "shops/{shop}/notes/{id}", listed, "id", "shop")
    shop = shop_with(notes, LINES)
    shop.sql("DROP TABLE lines")
    shop.sql("CREATE TABLE lines (id TEXT PRIMARY KEY, text TEXT REFERENCES notes (id))")
    shop.fill({f"{ANN}notes/n": [{}], f"{ANN}lines/a": [{"id": "1", "text": "n"}]})

    assert shop.erase().rows == {"notes": 1, "lines": 1}


def test_a_row_that_will_not_go_is_not_called_erased(shop_with):
    shop = shop_with(LINES)
    shop.fill({f"{ANN}lines/a": [{"id": "1"}]})
    shop.sql("CREATE TRIGGER stay BEFORE DELETE ON lines BEGIN SELECT RAISE(IGNORE); END")

    erasure = shop.erase()

    assert (erasure.erased, erasure.rows) == (False, {})
    assert "still has data in lines" in erasure.problem


def test_nothing_to_erase_leaves_the_tombstones_as_they_were(shop_with, clock):
    shop = shop_with(LINES)
    shop.fill({f"{ANN}lines/a": []})
    assert shop.erase().erased
    before = shop.sql("SELECT * FROM tombstones", "ops")
    clock.advance(1)

    for scope in (ANN, "shops/mistyped/"):
        erasure = shop.erase(scope)
        assert (erasure.erased, erasure.problem) == (False, None)
    assert shop.sql("SELECT * FROM tombstones", "ops") == before != []


def test_more_rows_than_a_page_go_and_so_do_the_catalogues_rows_in_ops(shop_with):
    visits = Schema(name="visits", columns=[Column("id", "INTEGER"), Column("shop")], key=["id"], owner="shop")
    sent = OpsTable(name="sent", columns=[Column("account")], key=["account"], owner="account")
    shop = shop_with(LINES, observed=[visits], ops_tables=[sent])
    shop.sql(insert_rows(visits.sql, [{"id": number} for number in range(10_001)], shop=ANN))
    sent.open(shop.services).execute(insert_rows(sent.sql, [{"account": account_digest(s)} for s in (ANN, BOB)]))

    assert shop.erase().rows == {"visits": 10_001}
    assert shop.sql("SELECT * FROM sent", "ops") == [(account_digest(BOB),)]


def test_an_erasure_that_the_first_release_left_unfinished_keeps_its_ids(shop_with):
    def trace(account):
        account.add_rows(LINES, "id", account.remember("lines", []))

    shop = shop_with(LINES, accounts=Accounts("shops/", trace=trace))
    shop.sql("INSERT INTO lines VALUES ('1', NULL), ('2', NULL)")
    row = f"'{shop.bucket.identity}', '{account_digest(ANN)}', 1, NULL"
    remaining = json.dumps({"scope": ANN, "clues": {"lines": ["1"]}})
    shop.services.ops.execute(f"INSERT INTO tombstones VALUES ({row}, '{remaining}')")

    assert (shop.erase().erased, shop.sql("SELECT id FROM lines")) == (True, [("2",)])


def test_a_catalogue_without_accounts_or_with_an_unnamed_database_is_refused(settings):
    visits = Schema(name="visits", database="stats", columns=[Column("owner")], key=["owner"])
    with Services(settings.model_copy(update={"bucket": "s3://app"})) as services:
        with pytest.raises(UsageError, match="declares no accounts"):
            erase(services, Catalogue(tables=[LINES]), ANN, "run")
        with pytest.raises(UsageError, match="EDGEKEEPER_DB__STATS"):
            erase(services, Catalogue(tables=[], observed=[visits], accounts=Accounts("shops/")), ANN, "run")
