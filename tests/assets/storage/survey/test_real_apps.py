"""Keys, formats and schemas as other people's apps have them."""

import gzip
import json
import tomllib

import pytest

from assets.storage.survey.existing import existing_tables
from assets.storage.survey.survey import survey
from resources.services import Services
from resources.stores.metadata import Metadata
from tests.support.declared import declared

SCHEMA = [
    """CREATE TABLE short_links (id INTEGER PRIMARY KEY AUTOINCREMENT, slug TEXT NOT NULL UNIQUE, target_url TEXT,
       ownerId TEXT, click_count INTEGER, created_at DATETIME DEFAULT CURRENT_TIMESTAMP, expires_at INTEGER, flair)""",
    "CREATE TABLE posts (user_id TEXT, number TEXT, title TEXT, PRIMARY KEY (user_id, number))",
    "CREATE VIRTUAL TABLE search USING fts5 (title)",
]


@pytest.fixture
def settings(settings):
    (settings.folder / "kv.json").write_text("[]")
    return settings.model_copy(update={"kv": {"app": "kv.json"}})


def surveyed(services, store, objects, existing=()):
    for key, body in objects.items():
        body, metadata = body if isinstance(body, tuple) else (body, Metadata())
        services.store(store).put(key, body if isinstance(body, bytes) else json.dumps(body).encode(), metadata)
    return {found.pattern: found for found in survey({store: services.store(store)}, existing=existing)}


def drafts(found):
    return "\n".join(each.draft for each in found.values() if each.draft)


def backfilled(settings, clock, found, phase=None):
    with declared(settings, clock, drafts(found)) as app:
        if phase:
            app.set_phase(phase)
        assert not [report for report in app.backfill().tables.values() if report.parity.outcomes["invalid"]]
        return {table.name: app.rows(table.name) for table in app.catalogue.tables}


def test_colons_and_at_signs_separate_beside_a_name_and_nowhere_else(services):
    keys = [*(f"link:{slug}" for slug in ("about", "docs", "sale", "news", "x3")), "manage@index_0", "manage@sys@theme"]
    keys += [f"user:{who}:{leaf}" for who in ("kim@example.com", "admin@example.com") for leaf in ("profile", "post:1")]
    keys += ["event:2027-01-02T10:00:00Z", "event:2027-01-02T11:00:00Z"]
    found = surveyed(services, "bucket", {key: {} for key in keys})
    assert {pattern: each.objects for pattern, each in found.items()} == {
        "link:{id}": 5,
        "manage@index_{id}": 1,
        "manage@sys@theme": 1,
        "user:{user}:profile": 2,
        "user:{user}:post:{id}": 2,
        "event:{id}": 2,
    }


def test_lines_gzip_and_a_map_of_items_give_a_row_each(services, settings, clock):
    items = {name: {"size": 1, "title": "x"} for name in ("home", "docs", "k7")}
    objects = {
        "events/1.jsonl.gz": gzip.compress(b'{"type": "a"}\n{"type": "b"}\n'),
        "sales/1.csv": b"Order Date;Total;Zip\n2027-01-02;12;01234\n",
        "orders/1.json.gz": gzip.compress(b'{"total": 3}'),
        "index.json": {"version": 2, "files": items, "padding": " " * 300_000},
    }
    rows = backfilled(settings, clock, surveyed(services, "bucket", objects))
    assert [row["type"] for row in rows["events"]] == ["a", "b"]
    assert rows["sales"] == [{"id": "1", "position": 0, "order_date": 1798848000000, "total": 12, "zip": "01234"}]
    assert (rows["orders"][0]["total"], [row["entry"] for row in rows["files"]]) == (3, ["docs", "home", "k7"])


def test_a_namespace_gives_text_metadata_and_expiration(services, settings, clock):
    metadata = Metadata({"owner": "kim", "views": 2}, expiration=4_000_000_000)
    objects = {"link:x1": (b"https://example.com/", metadata), "image:x1": (b"\xff\xd8", Metadata({"width": 8}))}
    found = surveyed(services, "app", objects)
    assert (found["image:{id}"].holds, found["image:{id}"].sampled) == ("blob", 0)
    assert "kim" not in drafts(found)
    assert backfilled(settings, clock, found) == {
        "image": [{"id": "x1", "width": 8}],
        "link": [{"id": "x1", "value": "https://example.com/", "owner": "kim", "views": 2, "expires_at": 4 * 10**12}],
    }


def test_drafts_go_onto_the_columns_of_tables_that_exist(services, settings, clock):
    services.database("core").create()
    services.database("core").batch(SCHEMA)
    link = {"slug": "x1", "targetUrl": "https://example.com/", "clicks": 3, "createdAt": 1798911000000, "color": "red"}
    objects = {"link:x1": (link, Metadata({"owner": "kim"}, expiration=4_000_000_000)), "user:7:post:1": {"title": "t"}}
    existing = existing_tables(services, pytest.fail)
    assert [table.info.name for table in existing] == ["short_links", "posts"]
    found = surveyed(services, "app", objects, existing)
    assert "# No field was found for flair.\n# No column was found for body.color.\n" in drafts(found)
    assert tomllib.loads(drafts(found))["table"][0]["key"] == ["slug"]
    rows = backfilled(settings, clock, found, "r2-only")
    assert [tuple(table[0].values()) for table in rows.values()] == [
        ("x1", "https://example.com/", "kim", 3, "2027-01-02 17:30:00", 4_000_000_000),
        ("7", "1", "t"),
    ]


@pytest.mark.real
def test_uploads_of_any_type_and_depth_are_one_table_made_of_their_metadata(real_settings):
    with Services(real_settings) as services:
        metadata = Metadata({"uploadedBy": "kim", "width": "8"})
        found = surveyed(
            services, "bucket", dict.fromkeys(["files/k.png", "files/k/z.pdf", "files/z.txt"], (b"x", metadata))
        )
    assert [(each.pattern, each.holds, each.sampled) for each in found.values()] == [("files/{path*}", "blob", 0)]
    assert tomllib.loads(drafts(found))["table"][0]["columns"] == {
        "path": {"from": "key.path"},
        "uploadedby": {"from": "metadata.uploadedby"},
        "width": {"from": "metadata.width", "type": "integer"},
    }


def test_a_database_that_cannot_be_read_is_told_of(settings):
    told = []
    with Services(settings.model_copy(update={"db": {"core": "sqlite:///absent"}})) as services:
        assert existing_tables(services, told.append) == []
    assert "absent" in told[0]
