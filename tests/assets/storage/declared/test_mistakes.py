import tomllib

import pytest

from assets.storage.declared.tables import catalogue_of
from resources.errors import UsageError

ORDERS = {
    "name": "orders",
    "kind": "derived",
    "source": "shops/{shop}/orders/{id}.json",
    "key": ["shop", "id"],
    "columns": {"shop": "key.shop", "id": "key.id", "cents": {"from": "body.cents", "type": "integer"}},
}


def entry(changes):
    changed = tomllib.loads(changes)
    return ORDERS | changed | {"columns": ORDERS["columns"] | changed.get("columns", {})}


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ('name = "my-orders"', "letters, digits and underscores"),
        ('name = "all"', "reserved"),
        ('name = "First"', "same name"),
        ('kind = "copied"', "'derived' or 'moved'"),
        ('sorce = "x"', "Did you mean source?"),
        ('database = "ops"', "Edgekeeper's own"),
        ('database = "../x"', "lower case"),
        ('source = "/shops/{shop}/{id}"', "top of the bucket"),
        ('source = "shops/{shop}/*.json"', "{name}"),
        ('source = "shops/{shop/{id}"', "{name}"),
        ('source = "shops/{id}/{id}"', "Rename one"),
        ('source = "shops/{shop}/{id}/"', "whole keys"),
        ('source = "other/{shop}/{id}"', 'asset = "orders_objects"'),
        ('source = "my_shops/{shop}/{id}"', "both `my_shops/` and `my-shops/`"),
        ('source = "other/{shop}/{id}"\nasset = "a b"', "letters, digits"),
        ("key = []", 'key = ["id"]'),
        ('key = ["shop", "number"]', "add columns.number"),
        ('key = ["id", "id"]', "twice"),
        ('columns.id = { from = "key.order" }', "no part {order}. Choose from shop, id"),
        ('columns.id = { from = "key" }', "key.shop"),
        ('columns.ID = "key.id"', "SQL ignores case"),
        ('columns."a b" = "key.id"', "letters, digits"),
        ('columns.x = { type = "text" }', "columns.x: `from` is missing"),
        ('columns.x = { form = "body.x" }', "Did you mean from?"),
        ("columns.x = 5", "JMESPath in quotes"),
        ('columns.x = "body.user-id"', 'body."odd-name"'),
        ('columns.x = "total.cents"', "Write body.total"),
        ('columns.x = "{a: shop}"', "Write key.shop"),
        ('columns.x = "to_string(@)"', "Start from body"),
        ('columns.x = "title(body.x)"', "no function title()"),
        ('columns.x = "body.x[*].length(a, b)"', "Give it 1"),
        ('columns.x = "item.sku"', "each ="),
        ('columns.x = "uploaded.year"', "no fields"),
        ('columns.x = { from = "body.x", type = "int" }', "'integer'"),
        ('columns.x = { from = "body.x", type = "integer", default = "none" }', "default is not a number"),
        ('columns.x = { from = "body.x", unit = "s" }', 'type = "time"'),
        ('columns.x = { from = "body.x", merge = "first" }', 'kind = "moved"'),
        ('kind = "moved"\ncolumns.x = { from = "body.x", merge = "newest" }', "timestamp ="),
        ('kind = "moved"\ncolumns.x = { from = "body.x", merge = "counter" }', 'type = "integer"'),
        ('kind = "moved"\ntimestamp = "x"\ncolumns.x = "body.x"', 'type = "time"'),
        ('where = "body.status == paid"', "'paid'"),
        ('where = "body.paid == true"', "body.x == `true`"),
        ('where = "!body.deleted"', "!(body.field)"),
        ('each = "body.lines"', "from `index`"),
        ('personal = ["shops"]', "Did you mean shop?"),
        ('shard = "cents"', "does not follow from the object's key"),
        ('shard = "shop"\ncolumns.shop = "body.shop"', "does not follow from the object's key"),
        ('shard = "shop"\nkey = "id"', "could change shards"),
        ("shard = true", "shard = false"),
        ('indexes = [["price"]]', "no column price"),
        ('format = "text"', "Write body alone"),
    ],
)
def test_a_mistake_names_its_entry_and_the_fix_in_one_line(changes, fix):
    first = ORDERS | {"name": "first", "source": "my-shops/{shop}/{id}"}
    with pytest.raises(UsageError) as refusal:
        catalogue_of([first, entry(changes)])
    message = str(refusal.value)
    assert message.startswith(f"edgekeeper.toml, [[table]] 2 ({entry(changes)['name']}): ")
    assert fix in message
    assert "\n" not in message


@pytest.mark.parametrize("field", ORDERS)
def test_a_missing_field_comes_with_an_example(field):
    with pytest.raises(UsageError, match=f"`{field}` is missing. Add, for example, {field}"):
        catalogue_of([{name: value for name, value in ORDERS.items() if name != field}])


def test_the_advised_asset_name_ends_a_clash():
    catalogue = catalogue_of([entry('source = "other/{shop}/{id}"\nasset = "orders_objects"')])
    assert catalogue.all_prefixes["other/"].name == "orders_objects"
