"""One set of tests for both back ends."""

import hashlib

import pytest

from resources.clock import MINUTE, wall_clock
from resources.errors import ObjectTooLargeError, UsageError
from resources.services import Services
from resources.stores.base import MAX_OBJECT_BYTES
from tests.support.servers import S3_KEYS

ODD_KEYS = ["k/a b", "k/a+b", "k/%E4%B8%8A", "k/上海", "k/it's?x=1&y#z", "k/<&>", "k/~*(a)", "k/d/deep"]


@pytest.fixture(scope="module")
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(params=["folder", "moto", pytest.param("workerd", marks=pytest.mark.real)])
def bucket_settings(request, tmp_path):
    if request.param == "workerd":
        return request.getfixturevalue("real_settings")
    settings = request.getfixturevalue("settings")
    if request.param == "folder":
        return settings
    import boto3

    endpoint, name = request.getfixturevalue("moto_endpoint"), hashlib.md5(bytes(tmp_path)).hexdigest()
    boto3.Session(*S3_KEYS.values(), region_name="us-east-1").client("s3", endpoint_url=endpoint).create_bucket(
        Bucket=name
    )
    return type(settings)(home=settings.home, bucket=f"s3://{name}", r2={"endpoint": endpoint, **S3_KEYS})


@pytest.fixture
def bucket(bucket_settings):
    with Services(bucket_settings) as services:
        yield services.bucket


def test_keys_are_opaque(bucket):
    for key in ODD_KEYS:
        bucket.put(key, key.encode())
    assert sorted(listed.key for listed in bucket.listing("k/")) == sorted(ODD_KEYS)
    assert {key: bucket.get(key).body.decode() for key in ODD_KEYS} == {key: key for key in ODD_KEYS}
    assert set(bucket.stat([*ODD_KEYS, "k/a", "k/none", "k/北京"])) == set(ODD_KEYS)


def test_a_listing_and_a_read_agree(bucket):
    etag = bucket.put("a/one", b"body")
    (listed,), fetched = bucket.listing("a/"), bucket.get("a/one")
    assert etag == fetched.etag == bucket.etag(listed) == hashlib.md5(b"body").hexdigest()
    assert (listed.size, listed.version) == (4, fetched.version)
    assert abs(listed.uploaded - wall_clock()) < 5 * MINUTE
    bucket.put("a/one", b"more")
    assert bucket.listing("a/")[0].version != listed.version


def test_a_prefix_need_not_end_at_a_slash(bucket):
    for key in ("u/ab/1", "u/ac/2", "u/b/3", "u/a", "top"):
        bucket.put(key, b"")
    assert sorted(listed.key for listed in bucket.listing("u/a")) == ["u/a", "u/ab/1", "u/ac/2"]
    folders, objects = bucket.children("u/")
    assert (sorted(folders), [listed.key for listed in objects]) == (["u/ab/", "u/ac/", "u/b/"], ["u/a"])
    beside = []
    assert bucket.scan_beside_levels(["u/b"], beside.extend, ["u/"])["u/"][1] == objects
    assert [listed.key for listed in beside] == ["u/b/3"]


def test_deleted_objects_are_absent(bucket):
    bucket.put("a/b/c", b"")
    bucket.delete(["a/b/c", "never/there"])
    assert (bucket.get("a/b/c"), bucket.listing(""), bucket.children("")) == (None, [], ([], []))


def test_a_missing_bucket_is_not_an_empty_one(bucket_settings):
    missing = bucket_settings.model_copy(update={"bucket": bucket_settings.bucket + "-missing"})
    with Services(missing) as services, pytest.raises(UsageError, match="EDGEKEEPER_BUCKET"):
        services.bucket.listing("users/")


def test_a_key_cannot_leave_the_folder(services, tmp_path):
    (tmp_path / "outside").write_text("secret")
    assert services.bucket.get("../outside") is None
    assert services.bucket.stat(["../outside", "/etc"]) == {}


@pytest.mark.real
@pytest.mark.parametrize("key", ["a/../b", "./b"])
def test_dots_in_a_key_are_not_resolved(real_settings, key):
    with Services(real_settings) as services:
        services.bucket.put("b", b"another object")
        assert services.bucket.get(key) is None


def test_an_object_past_the_limit_is_refused_and_stops_no_other(bucket):
    sizes, outcomes = {"at": MAX_OBJECT_BYTES, "past": MAX_OBJECT_BYTES + 1, "empty": 0}, {}
    for key, size in sizes.items():
        bucket.put(key, bytes(size))
    bucket.read_many(sizes, outcomes.__setitem__)
    assert (len(outcomes["at"].body), outcomes["empty"].body) == (MAX_OBJECT_BYTES, b"")
    assert isinstance(outcomes["past"], ObjectTooLargeError)
