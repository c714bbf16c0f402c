"""Writes a few invented objects into the folder `bucket`, as untidy as a real app's."""

import json
from pathlib import Path

OBJECTS = {
    "shops/north/orders/1001.json": {
        "status": "paid",
        "total": {"cents": 4200},
        "placedAt": "2026-07-01T10:00:00+02:00",
        "payment": {"id": 9007199254740993},
        "tags": ["gift"],
        "lines": [{"sku": "MUG", "quantity": 2, "weight": 0.35}, {"sku": "TEA"}],
    },
    "shops/north/orders/1002.json": {"total": {"cents": "1999"}, "placedAt": 1782900000, "lines": [{"sku": "POT"}]},
    "shops/north/orders/1003.json": {"status": "draft", "lines": [{"sku": "MUG"}]},
    "shops/café & co/orders/7 (copy).json": '\ufeff{"total": {"cents": 500}, "placedAt": 1782900000123}',
    "shops/north/invoices/1001.pdf": "%PDF-1.7",
    "customers/first@example.com.json": {
        "name": "First Customer",
        "newsletter": True,
        "visits": 3,
        "joinedAt": "2025-01-05",
        "updatedAt": 1782900000000,
    },
    "customers/second@example.com.json": {"name": "Second Customer", "updatedAt": "2026-06-01T00:00:00Z"},
    "go/summer": "https://shop.example/summer-sale\n",
}

for key, body in OBJECTS.items():
    file = Path("bucket", key)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(body if isinstance(body, str) else json.dumps(body), encoding="utf-8")
print(f"Wrote {len(OBJECTS)} objects to {Path('bucket').resolve()}.")
