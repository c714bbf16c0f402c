import gzip
from contextlib import closing

import pytest

from resources.clock import HOUR, wall_clock
from resources.errors import UsageError
from resources.stores.metadata import Metadata, from_headers
from resources.stores.s3 import S3Bucket
from tests.support.declared import declared
from tests.support.migration import once
from tests.support.servers import http_server, wait_until

FILES = """
[[table]]
name = "files"
kind = "derived"
source = "files/{id*}"
key = ["id"]
columns.id = "key.id"
columns.uploader = "metadata.uploadedBy"
columns.type = "http.content_type"
"""


def put(migration, key, body=b"x", **custom):
    migration.bucket.inner.put(key, body, Metadata(custom, {"content_type": "image/png"}))
    migration.clock.advance(HOUR)


def test_metadata_is_mapped_without_the_body_and_a_change_of_it_alone_is_noticed(either_settings, clock):
    with declared(either_settings, clock, FILES) as migration:
        for uploader in ("Zoë 李", "ben"):
            for number in range(12):
                put(migration, f"files/{number}", uploadedBy=uploader)
            assert migration.reconcile().tables["files"].objection is None
            assert migration.rows("files")[0] == {"id": "0", "uploader": uploader, "type": "image/png"}
        assert (migration.bucket.calls["get"], migration.bucket.calls["head"]) == (0, 24)

        migration.reconcile()
        assert migration.bucket.calls["head"] == 24


def test_metadata_comes_with_the_body_and_a_filter_on_it_spares_the_read(either_settings, clock):
    toml = FILES + 'format = "text"\ncolumns.text = "body"\n'
    with declared(either_settings, clock, toml) as migration:
        put(migration, "files/a", uploadedBy="ann")
        migration.backfill()
        assert (migration.bucket.calls["get"], migration.bucket.calls["head"]) == (1, 0)
    with declared(either_settings, clock, toml + "where = \"http.content_type == 'text/plain'\"") as migration:
        assert (migration.outcomes("files")["expected"], migration.bucket.calls["get"]) == (1, 0)


def test_a_file_without_metadata_makes_a_row_and_the_gap_is_told(settings, clock):
    with declared(settings, clock, FILES) as migration:
        migration.put("files/a", "x")
        parity = migration.backfill().tables["files"].parity

        assert migration.rows("files") == [{"id": "a", "uploader": None, "type": None}]
        assert "no object has a value for uploader, type" in parity.gaps[0]


@pytest.mark.real
def test_folder_markers_make_no_row_and_a_gzip_encoding_is_seen(real_settings, clock):
    toml = FILES + 'columns.n = "body.n"\ncolumns.encoding = "http.content_encoding"'
    with declared(real_settings, clock, toml) as migration:
        migration.put("files/a/")
        migration.bucket.put("files/a/b", gzip.compress(b'{"n": "1"}'), Metadata(None, {"content_encoding": "gzip"}))

        assert migration.backfill().tables["files"].parity.outcomes == {"same": 1}
        assert [(row["id"], row["n"], row["encoding"]) for row in migration.rows("files")] == [("a/b", "1", "gzip")]


@pytest.mark.real
def test_metadata_that_changes_during_a_run_is_pending(real_settings, clock):
    with declared(real_settings, clock, FILES) as migration:
        put(migration, "files/a", uploadedBy="ann")
        migration.backfill()
        listed_at = migration.bucket.listing("")[0].uploaded

        def edit():
            wait_until(lambda: wall_clock() > listed_at + 2000, "a later time")
            put(migration, "files/a", uploadedBy="ben")

        migration.bucket.before = once(edit, lambda call, keys: call == "head")
        assert migration.outcomes("files", cached=False) == {"pending": 1}


def test_an_object_that_the_server_inflates_is_asked_for_again_as_stored():
    def respond(method, path, headers, body):
        if headers["Accept-Encoding"] == "gzip":
            return 200, {"ETag": '"e"', "Content-Encoding": "gzip"}, b"packed"
        return 200, {"ETag": 'W/"e"'}, b"inflated"

    with http_server(respond) as url, closing(S3Bucket("b", endpoint=url, key_id="dummy", secret="dummy")) as bucket:
        fetched = bucket.get("a")

    assert (fetched.body, fetched.metadata.http) == (b"packed", {"content_encoding": "gzip"})


@pytest.mark.parametrize(
    ("sent", "meant"), [("=?utf-8?B?Wm/Dqw==?=", "Zoë"), ("Zoë", "Zoë"), ("=?nonsense?Q?a?=", "=?nonsense?Q?a?=")]
)
def test_custom_metadata_is_decoded_and_found_in_any_case(sent, meant):
    assert from_headers([("X-Amz-Meta-Filename", sent)]).custom["fileName"] == meant


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ('columns.x = "http.contentType"', "Did you mean content_type"),
        ('columns.x = "expiration"', "only KV keys"),
        ('store = "links"', "KV keeps no `http`"),
    ],
)
def test_what_a_store_does_not_keep_is_refused(settings, clock, lines, said):
    with pytest.raises(UsageError, match=said), declared(settings, clock, FILES + lines):
        pass
