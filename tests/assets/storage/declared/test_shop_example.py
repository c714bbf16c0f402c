import json
import runpy
import shutil
import sqlite3
from contextlib import closing

from tests.support.servers import CHECKOUT


def test_the_shop_goes_from_init_to_cut_over(tmp_path, edgekeeper, monkeypatch):
    shutil.copy(CHECKOUT / "examples/shop/edgekeeper.toml", tmp_path)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(CHECKOUT / "examples/shop/fill_bucket.py")

    def sql(statement, database="core"):
        with closing(sqlite3.connect(tmp_path / f".edgekeeper/{database}.sqlite", isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    edgekeeper("init")
    inserted = {name: counts["inserted"] for name, counts in edgekeeper.json("backfill")["tables"].items()}
    assert inserted == {"orders": 3, "order_lines": 3, "invoices": 1, "customers": 2, "short_links": 1}
    assert sql("SELECT * FROM orders ORDER BY shop, id") == [
        ("café & co", "7 (copy)", "open", 500, 1782900000123, None, "[]"),
        ("north", "1001", "paid", 4200, 1782892800000, "9007199254740993", '["gift"]'),
        ("north", "1002", "open", 1999, 1782900000000, None, "[]"),
    ]
    assert sql("SELECT * FROM short_links") == [("summer", "https://shop.example/summer-sale")]

    sql("UPDATE orders SET cents = 1 WHERE id = '1001'")
    sql("DELETE FROM customers WHERE visits = 3", "crm")
    (tmp_path / "bucket/shops/north/orders/1002.json").unlink()
    checked = edgekeeper.json("check", status=1)
    failed = {check["asset"] for check in checked["checks"] if not check["passed"]}
    assert failed == {"d1/core/orders", "d1/core/order_lines", "d1/crm/customers"}
    assert "example.com" not in json.dumps(checked)

    repair = edgekeeper.json("reconcile")
    assert [repair["tables"]["orders"][action] for action in ("inserted", "updated", "deleted")] == [0, 1, 1]
    assert sql("SELECT count(*) FROM customers", "crm") == [(2,)]
    edgekeeper("undo", repair["run_id"])
    assert sql("SELECT cents FROM orders WHERE id = '1001'") == [(1,)]
    edgekeeper("reconcile")

    edgekeeper("phase", "set", "all", "dual-write")
    gates = edgekeeper.json("gate", status=1)
    assert (list(gates["tables"]), gates["left_out"]) == (
        ["customers", "short_links"],
        ["orders", "order_lines", "invoices"],
    )
    assert "Nothing can be cut over" in edgekeeper("phase", "set", "orders", "cut-over", "--force", status=1).stderr
    assert edgekeeper.json("phase", "set", "all", "cut-over", "--force")["changed"] == ["customers", "short_links"]
