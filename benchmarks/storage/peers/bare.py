"""The limit: scripts that do the I/O and no more, with no retry, no validation, no journal and no comparison.

    bare.py load SOURCE                            fills `orders` in core.sqlite
    bare.py look SOURCE PREFIXES DATABASE...       lists the prefixes, and then reads every row of the databases

SOURCE is a folder, or an S3 bucket's URL. The scripts know how the keys are spread, which Edgekeeper has to find out.
"""

import json
import os
import sqlite3
import sys


def row(key, body):
    order = json.loads(body)
    return key[7:-5], order["customer"]["id"], order["status"], order["total"]["cents"], order["placedAt"]


def insert(rows):
    with sqlite3.connect("core.sqlite") as database:
        database.execute(
            "CREATE TABLE orders (id TEXT PRIMARY KEY, customer TEXT, status TEXT, cents INT, placed_at INT)"
        )
        database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", rows)


def files(folder):
    for entry in os.scandir(f"{folder}/orders"):
        with open(entry, "rb", buffering=0) as file:  # noqa: PTH123
            yield row(f"orders/{entry.name}", file.read())


def count_rows(path):
    database = sqlite3.connect(path)
    tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_edge*'")
    return sum(len(database.execute(f"SELECT * FROM {name}").fetchall()) for (name,) in tables.fetchall())


def main(work, source, prefixes="", *databases):
    if is_s3 := source.startswith("http"):
        from benchmarks.storage.peers import bare_s3
    if work == "load":
        insert(bare_s3.read_all(source, row) if is_s3 else files(source))
        return
    if is_s3:
        objects = bare_s3.list_all(source, prefixes.split(","))
    else:  # Only a file's status tells that it has not changed.
        objects = [(entry.name, entry.stat().st_mtime_ns) for entry in os.scandir(f"{source}/{prefixes}")]
    print(json.dumps({"objects": len(objects), "rows": sum(map(count_rows, databases))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
