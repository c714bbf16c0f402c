"""One moved table of five columns, from small objects under one flat prefix."""

import json
from hashlib import md5

PREFIX = "orders/"
ALL_ROWS = "SELECT id, customer, status, cents, placed_at FROM orders ORDER BY id"
DECLARATION = """
[[table]]
name = "orders"
kind = "moved"
source = "orders/{id}.json"
key = ["id"]
columns.id = "key.id"
columns.customer = "body.customer.id"
columns.status = "body.status"
columns.cents = { from = "body.total.cents", type = "integer" }
columns.placed_at = { from = "body.placedAt", type = "integer" }
"""


def invent_orders(count):
    for number in range(count):
        order = {
            "customer": {"id": f"c{number * 7919 % 20_011}", "country": ("DE", "JP", "US")[number % 3]},
            "status": ("open", "paid", "shipped", "refunded")[number % 4],
            "total": {"cents": 199 + number * 31 % 90_000, "currency": "EUR"},
            "placedAt": 1_700_000_000_000 + number * 1009,
            "lines": [{"sku": f"sku-{(number + line) % 997}", "quantity": line + 1} for line in range(1 + number % 3)],
        }
        yield f"{PREFIX}{md5(b'%d' % number).hexdigest()[:16]}.json", json.dumps(order).encode()
