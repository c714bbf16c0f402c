import json
import tomllib
from collections import Counter

import pytest

from assets.storage.actions.diff import differences
from assets.storage.declared.tables import catalogue_of
from resources.settings import Settings

ORDERS = """
[[table]]
name = "orders"
kind = "derived"
source = "shops/{shop}/orders/{id}.json"
key = ["shop", "id"]
columns.shop = { from = "key.shop" }
columns.id = { from = "key.id" }
columns.cents = { from = "body.total.cents", type = "integer" }
"""
NOTES = """
[[table]]
name = "notes"
kind = "derived"
source = "notes/{id}.json"
"""
CUSTOMERS = """
[[table]]
name = "customers"
kind = "moved"
source = "customers/{email}.json"
key = ["email"]
timestamp = "updated"
columns.email = { from = "key.email", personal = true }
columns.plan = "body.plan"
columns.source = { from = "body.source", merge = "first" }
columns.visits = { from = "body.visits", type = "integer", merge = "counter" }
columns.updated = { from = "body.updated", type = "time", stored = "iso" }
"""


def values(app, table):
    return [tuple(row.values()) for row in app.rows(table)]


def reasons(app, table):
    return list(differences(app.services, app.catalogue, app.catalogue.table(table), expected=False, reveal=False)[1])


def test_objects_as_apps_write_them_become_rows(declare):
    app = declare(ORDERS)
    app.put("shops/a/orders/1.json", '\ufeff{"total": {"cents": "250"}}')
    app.put("shops/a/orders/2.json", {})
    app.put("shops/é & 'b'/orders/50% +{x}?.json", {"total": {"cents": 7.0}})
    app.put("shops/a/orders/old/3.json", {})
    app.backfill()
    assert values(app, "orders") == [("a", "1", 250), ("a", "2", None), ("é & 'b'", "50% +{x}?", 7)]
    app.forget_calls()
    app.reconcile()
    assert (app.bucket.fetched, app.app_writes()) == ([], [])


@pytest.mark.parametrize(
    "body",
    [
        '{"total": {"cents": "hush"}}',
        '{"total": {"cents": 9223372036854775808}}',
        '{"hush',
        '"{\\"hush\\": 1}"',
        b"\xffhush",
    ],
)
def test_a_bad_object_keeps_its_row_and_stops_no_other(declare, body):
    app = declare(ORDERS)
    app.put("shops/a/orders/1.json", {"total": {"cents": 1}})
    app.backfill()
    app.put("shops/a/orders/1.json", body)
    app.put("shops/a/orders/2.json", {"total": {"cents": 2}})
    app.reconcile()
    assert app.column("orders", "cents") == [1, 2]
    [found] = reasons(app, "orders")
    assert (found["outcome"], found["object"]) == ("invalid", "shops/a/orders/1.json")
    assert "hush" not in found["reason"]
    assert "900719" not in found["reason"]


def test_functions_pass_a_missing_field_on_and_keep_a_wrong_one_secret(declare):
    app = declare(NOTES + 'key = "id"\ncolumns.id = "key.id"\ncolumns.n = "abs(body.a) || length(body.b)"')
    for number, body in enumerate([{"b": [1, 2]}, {}, {"a": "hush"}]):
        app.put(f"notes/{number}.json", body)
    app.backfill()
    assert values(app, "notes") == [("0", "2"), ("1", None)]
    assert [found["reason"] for found in reasons(app, "notes")] == [
        "n is a value of the wrong type for `abs(body.a) || length(body.b)`"
    ]


def test_a_table_without_body_fetches_nothing(declare):
    columns = 'columns = { id = "key.id", tag = "etag", n = "size", note = "\'body\'" }'
    app = declare(NOTES + f'key = "id"\n{columns}')
    etag = app.put("notes/1.json", "four")
    app.backfill()
    assert values(app, "notes") == [("1", etag, "4", "body")]
    assert app.bucket.fetched == []


def test_where_leaves_objects_out_and_takes_their_rows_back(declare):
    app = declare(ORDERS + 'where = "!(body.void)"' + ORDERS.replace('"orders"', '"b"') + "where = \"key.shop == 'b'\"")
    app.put("shops/a/orders/1.json", {})
    app.backfill("b")
    assert (app.rows("b"), app.bucket.fetched) == ([], [])
    assert app.backfill().tables["orders"].counts.inserted == 1
    app.put("shops/a/orders/1.json", {"void": True})
    app.reconcile(confirm={"orders": 1})
    assert app.rows("orders") == []


def test_each_makes_a_row_for_every_element_or_member(declare):
    columns = 'columns = { id = "key.id", at = "index", sku = "item.sku" }'
    app = declare(NOTES + f'each = "body.lines"\nkey = ["id", "sku"]\n{columns}')
    app.put("notes/1.json", {"lines": [{"sku": "a"}, {"sku": "b"}]})
    app.put("notes/2.json", {"lines": {"first": {"sku": "c"}}})
    app.put("notes/3.json", {})
    app.put("notes/4.json", {"lines": [{"sku": "a"}, {"sku": "a"}]})
    app.backfill()
    assert values(app, "notes") == [("1", "0", "a"), ("1", "1", "b"), ("2", "first", "c")]
    assert [found["object"] for found in reasons(app, "notes")] == ["notes/4.json"]
    app.put("notes/1.json", {"lines": [{"sku": "b"}]})
    app.reconcile()
    assert values(app, "notes") == [("1", "0", "b"), ("2", "first", "c")]


def test_a_key_from_the_body_is_followed_when_it_changes(declare):
    app = declare(NOTES + 'key = "slug"\ncolumns = { slug = "body.slug", id = "key.id" }')
    for slug in ("old", "new"):
        app.put("notes/1.json", {"slug": slug})
        app.reconcile()
    assert values(app, "notes") == [("new", "1")]


def test_a_stray_key_does_not_hide_other_drift(declare):
    app = declare(NOTES + 'key = "id"\nshard = false\ncolumns.id = { from = "key.id", type = "integer" }')
    for name in ("1", "2", "index"):
        app.put(f"notes/{name}.json")
    app.backfill()
    app.remove("notes/2.json")
    assert app.outcomes("notes") == {"same": 1, "invalid": 1, "extra": 1}


def test_merge_rules_decide_between_the_object_and_the_apps_row(declare):
    app = declare(CUSTOMERS)
    app.set_phase("dual-write")
    for email, updated in (("older", "2026-01-01"), ("newer", "2026-03-01"), ("rival", "2026-03-01")):
        source = "ad" if email == "rival" else "web"
        app.insert("customers", email=email, plan="free", source=source, visits=5, updated="2026-02-01T00:00:00.000Z")
        app.put(
            f"customers/{email}.json", {"plan": "pro", "source": "web", "visits": len(email) + 1, "updated": updated}
        )
    app.backfill()
    assert [row[:4] for row in values(app, "customers")] == [
        ("newer", "pro", "web", 6),
        ("older", "free", "web", 6),
        ("rival", "free", "ad", 5),
    ]
    assert app.outcomes("customers") == {"same": 1, "expected": 1, "conflict": 1}


def test_a_personal_part_is_masked_in_every_table_that_has_it(declare):
    carts = '[[table]]\nname = "carts"\nkind = "derived"\nsource = "customers/{who}/cart"\nkey = "who"\n'
    app = declare(CUSTOMERS + carts + 'columns.who = "key.who"')
    app.put("customers/hush.json", {})
    app.put("customers/hush/cart")
    shown = json.dumps(reasons(app, "customers") + reasons(app, "carts"))
    assert shown.count("missing") == 2
    assert "hush" not in shown


def test_an_edited_entry_is_not_answered_from_the_cache(declare):
    app = declare(ORDERS)
    app.put("shops/a/orders/1.json", {"total": {"cents": 1, "net": 2}})
    app.backfill()
    app.reconcile()
    edited = declare(ORDERS.replace("total.cents", "total.net"))
    edited.reconcile()
    assert edited.column("orders", "cents") == [2]


def test_the_version_is_the_same_in_a_child_process():
    written = ORDERS + 'columns.at = { from = "body.at", type = "time", default = 2026-07-01T00:00:00Z }'
    here = Settings(table=tomllib.loads(written)["table"])
    there = Settings.model_validate_json(here.model_dump_json())
    assert len({catalogue_of(settings.table).tables[0].mapping_version for settings in (here, there)}) == 1


def test_the_default_shards_are_even_and_a_rule_of_ones_own_is_followed(declare):
    own = ORDERS.replace('"orders"', '"own"') + 'shard = { column = "shop", hex_after = "s-" }'
    app = declare(ORDERS + own)
    spread = Counter(app.catalogue.table("orders").shard_of(("one shop", str(n), 0)) for n in range(1600))
    assert len(spread) == 16
    assert max(spread.values()) < 130
    for shop in ("s-a1", "s-b2", "main"):
        app.put(f"shops/{shop}/orders/1.json", {})
    app.backfill("own", shards=["a", "other"])
    assert app.column("own", "shop") == ["main", "s-a1"]


def test_sql_words_as_names_and_the_widest_table_survive_every_write(declare):
    names = ["order", "group", "index", "values", "keys", "item", "part", "value", "stored", "rowid", "c0", "Mixed"]
    names += [f"n{number}" for number in range(98 - len(names))]
    columns = "".join(f'columns.{name} = "body.v"\n' for name in names)
    app = declare(NOTES.replace('"notes"', '"select"') + f'key = "key"\ncolumns.key = "key.id"\n{columns}')
    for value in ("a", "b"):
        app.put("notes/1.json", {"v": value})
        app.reconcile()
        assert values(app, "select") == [("1", *[value] * 98)]
    app.remove("notes/1.json")
    app.reconcile(confirm={"select": 1})
    assert app.rows("select") == []


def test_a_source_that_starts_with_a_part_lives_beside_prefixes(declare):
    anywhere = '[[table]]\nname = "logos"\nkind = "derived"\nsource = "{path*}.png"\nkey = "p"\ncolumns.p = "key.path"'
    app = declare(ORDERS + anywhere)
    for key in ("top.png", "shops/a/logo.png", "shops/a/orders/1.json"):
        app.put(key, {})
    app.backfill()
    assert (app.column("logos", "p"), app.column("orders", "id")) == (["shops/a/logo", "top"], ["1"])
