"""The S3 client against a server that pages and fails as R2 may."""

import hashlib
import threading
import time
import tracemalloc
import unicodedata
from contextlib import closing, contextmanager
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from resources.errors import ObjectTooLargeError, StoreError, UsageError
from resources.services import Services
from resources.stores.base import MAX_BYTES_IN_FLIGHT, MAX_OBJECT_BYTES, Listed
from resources.stores.s3 import S3Bucket
from tests.support.servers import http_server


def page(keys, token=None, truncated=None):
    contents = "".join(
        f"<Contents><Key>{key}</Key><Size>1</Size><ETag>&quot;e&quot;</ETag>"
        "<LastModified>2026-07-01T02:03:04.005Z</LastModified></Contents>"
        if not key.endswith("/")
        else f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
        for key in keys
    )
    more = f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
    flag = f"<IsTruncated>{str(truncated or bool(token)).lower()}</IsTruncated>"
    return 200, {}, f"<ListBucketResult>{flag}{contents}{more}</ListBucketResult>".encode()


def error(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Key>links/apple-private.json</Key></Error>".encode()


@contextmanager
def bucket_at(respond, concurrency=8):
    with (
        http_server(lambda method, path, headers, body: respond(path)) as url,
        closing(S3Bucket("app", endpoint=url, key_id="dummy", secret="dummy", concurrency=concurrency)) as bucket,
    ):
        yield bucket


def test_short_empty_and_unordered_pages_are_followed_to_the_end():
    pages = {
        None: [page(["z"], "a+/=")],
        "a+/=": [error(503, "SlowDown"), None, page([], "2")],
        "2": [page(["b", "a"])],
    }
    with bucket_at(lambda path: pages[parse_qs(urlsplit(path).query).get("continuation-token", [None])[0]].pop(0)) as b:
        assert [(o.key, o.uploaded, o.version) for o in b.listing("")] == [(key, 1782871384005, "e") for key in "zba"]


def paging(keys, start=lambda keys, after: next((n for n, key in enumerate(keys) if key > after), len(keys))):
    """Serves the keys in their order, in pages of uneven size, and notes each `start-after`."""

    def respond(path):
        query = {name: value for name, [value] in parse_qs(urlsplit(path).query).items()}
        respond.starts += [query["start-after"]] if "start-after" in query and "max-keys" not in query else []
        first = int(query.get("continuation-token") or start(keys, query.get("start-after", "")))
        end = first + int(query.get("max-keys", 30 + first % 23))
        return page(keys[first:end], str(end) if end < len(keys) else None)

    respond.starts = []
    return respond


HASHES = sorted(f"k/{hashlib.md5(bytes(number)).hexdigest()}" for number in range(900))


@pytest.mark.parametrize(
    "keys",
    [
        HASHES,
        sorted([*HASHES, "k/g", "k/~", "k/订单", "k/\U0010ffff", *(f"k/{digit}" for digit in "0123456789abcdef")]),
        sorted(f"k/{number}.json" for number in range(900)),
        [f"k/order-{number:08}.json" for number in range(900)],
        HASHES[:260],
    ],
)
def test_a_long_listing_is_divided_and_gives_each_key_once(keys):
    with bucket_at(respond := paging(keys)) as bucket:
        assert sorted(listed.key for listed in bucket.listing("k/")) == keys
    assert len(respond.starts) > 2


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        (HASHES[::-1], {}),
        (HASHES, {"start": lambda keys, after: 0}),
        ([*HASHES[:300], *HASHES[301:], HASHES[300]], {}),
        ([*HASHES[:300], HASHES[-1], *HASHES[300:-1]], {}),
    ],
)
def test_a_server_with_another_order_or_without_start_after_loses_no_key(keys, options):
    with bucket_at(paging(keys, **options)) as bucket:
        assert sorted(listed.key for listed in bucket.listing("k/")) == HASHES


def test_a_long_level_is_divided_and_keeps_its_folders():
    folders = [f"{key}/" for key in HASHES[::3]]
    with bucket_at(respond := paging(sorted(HASHES + folders))) as bucket:
        found, objects = bucket.children("k/")
    assert (found, sorted(listed.key for listed in objects), len(respond.starts)) == (folders, HASHES, 7)


def test_one_failed_chain_fails_the_listing():
    served = paging(HASHES)
    with (
        bucket_at(lambda path: error(400, "Bad") if b"k/f0" in (reply := served(path))[2] else reply) as bucket,
        pytest.raises(StoreError, match="could not be listed"),
    ):
        bucket.listing("k/")


@pytest.mark.parametrize("key", ["a.json", "a b+c/~*%é订单?#&=", "a/../b//"])
def test_requests_are_signed_as_botocore_signs_them(key):
    requests, signer = [], S3SigV4Auth(Credentials("id", "se/cret"), "s3", "auto")
    with (
        http_server(lambda method, path, headers, body: requests.append((method, path, headers)) or page([])) as url,
        closing(S3Bucket("app", endpoint=f"{url}/base", key_id="id", secret="se/cret")) as bucket,
    ):
        bucket.get(key)
        bucket.children(key)
    assert len(requests) == 2
    for method, path, sent in requests:
        request = AWSRequest(method, url + path, {name: sent[name] for name in ("X-Amz-Date", "X-Amz-Content-SHA256")})
        request.context["timestamp"] = sent["X-Amz-Date"]
        signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        assert sent["Authorization"].endswith(f"Signature={signature}")


@pytest.mark.parametrize(
    ("reply", "kind", "cause"),
    [
        (page(["a"], truncated=True), StoreError, "not a complete S3 listing"),
        (page(["a"], "same"), StoreError, "repeats a page"),
        ((200, {}, b"<html>Sign in</html>"), StoreError, "not a complete S3 listing"),
        ((200, {}, b"<ListBucketResult><Conte"), StoreError, "not an S3 listing"),
        (error(403, "SignatureDoesNotMatch"), UsageError, "EDGEKEEPER_R2__ACCESS_KEY_ID"),
    ],
)
def test_a_listing_that_is_not_whole_is_an_error(reply, kind, cause):
    with bucket_at(lambda path: reply) as bucket, pytest.raises(kind, match=cause):
        bucket.listing("users/")


def test_only_no_such_key_is_an_absence_and_no_error_holds_a_key():
    replies = {"gone": error(404, "NoSuchKey"), "proxy": (404, {}, b""), "denied": error(403, "AccessDenied")}
    replies["weak"] = (200, {"ETag": 'W/"e"'}, b"body")
    outcomes = {}
    with bucket_at(lambda path: replies[path.rpartition("/")[2]]) as bucket:
        bucket.read_many(list(replies), outcomes.__setitem__)
    assert (outcomes["gone"], outcomes["weak"].etag) == (None, "e")
    assert (str(outcomes["proxy"]), str(outcomes["denied"])) == ("HTTP 404", "AccessDenied")


def test_reads_back_off_until_the_server_stops_pushing_back():
    room, refusals = threading.Semaphore(8), []

    def respond(path):
        if not room.acquire(blocking=False):
            refusals.append(path)
            return error(503, "SlowDown")
        time.sleep(0.01)
        room.release()
        return 200, {"ETag": '"e"'}, b"body"

    outcomes = {}
    with bucket_at(respond, concurrency=64) as bucket:
        bucket.read_many([str(number) for number in range(600)], outcomes.__setitem__)
    assert [outcome.body for outcome in outcomes.values()] == [b"body"] * 600
    assert len(refusals) < 300


def test_reading_stops_when_every_read_is_refused():
    asked = []
    with bucket_at(lambda path: asked.append(path) or error(403, "AccessDenied")) as bucket, pytest.raises(UsageError):
        bucket.read_many([str(number) for number in range(5000)], lambda key, outcome: None)
    assert len(asked) < 200


def test_large_objects_are_not_all_in_memory_at_once():
    body, sizes = bytes(8 * 2**20), []
    with bucket_at(lambda path: (200, {}, body), concurrency=64) as bucket:
        tracemalloc.start()
        try:
            bucket.read_many([str(number) for number in range(48)], lambda key, read: sizes.append(len(read.body)))
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert sizes == [len(body)] * 48
    assert peak < 2 * MAX_BYTES_IN_FLIGHT < sum(sizes)


def test_objects_past_the_limit_are_not_downloaded_and_are_no_outage():
    outcomes = []
    with bucket_at(lambda path: (200, {"Content-Length": MAX_OBJECT_BYTES + 1}, b"")) as bucket:
        bucket.read_many([str(number) for number in range(150)], lambda key, outcome: outcomes.append(type(outcome)))
    assert outcomes == [ObjectTooLargeError] * 150


def test_the_limit_holds_for_a_reply_that_gives_no_length():
    def respond(path):
        size = int(path.rpartition("/")[2])
        return 200, {"Transfer-Encoding": "chunked"}, b"%x\r\n%s\r\n0\r\n\r\n" % (size, bytes(size))

    with bucket_at(respond) as bucket:
        assert bucket.get("3").body == bytes(3)
        with pytest.raises(ObjectTooLargeError):
            bucket.get(str(MAX_OBJECT_BYTES + 1))


def test_a_key_that_r2_lists_in_another_spelling_exists():
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))

    def respond(path):
        if "list-type" in path:
            return page([decomposed])
        if unicodedata.normalize("NFC", unquote(path)) != f"/app/{composed}":
            return 404, {}, b""
        return 200, {"ETag": '"e"', "Last-Modified": "Wed, 01 Jul 2026 02:03:04 GMT", "Content-Length": 1}, b""

    with bucket_at(respond) as bucket:
        found = bucket.stat([composed, decomposed, "thé"])
    times = {composed: 1782871384000, decomposed: 1782871384005}
    assert found == {key: Listed(key, 1, time, "e") for key, time in times.items()}


@pytest.mark.real
def test_a_wrong_secret_is_named(real_settings):
    r2 = type(real_settings.r2)(
        endpoint=real_settings.r2.endpoint, access_key_id="dummy-key", secret_access_key="wrong"
    )
    with Services(real_settings.model_copy(update={"r2": r2})) as services, pytest.raises(UsageError, match="secret"):
        services.bucket.listing("users/")


@pytest.mark.real
def test_a_listing_of_several_pages(real_settings):
    keys = {f"many/{number} +%" for number in range(1100)}
    with Services(real_settings) as services:
        for key in keys:
            services.bucket.put(key, b"")
        assert {listed.key for listed in services.bucket.listing("many/")} == keys
        services.bucket.delete(sorted(keys))
        assert services.bucket.listing("many/") == []
