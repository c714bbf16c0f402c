import json
import os
from contextlib import ExitStack

import pytest

from resources.clock import DAY
from resources.database.budget import RequestBudget
from resources.errors import StoreError, UsageError
from resources.services import Services
from resources.stores.metadata import Metadata
from tests.support.kv import failure, success
from tests.support.seams import Killed

ODD_KEYS = ["user:ann@example.com", "a/b", "a/../b", "a b+c%2F?d#e", "café", "dir/", "__proto__"]
BINARY = b"\xff\x00\xfe"


@pytest.fixture
def open_at(settings, clock):
    def opened(address, **more):
        chosen = settings.model_copy(update={"kv": {"links": address}, **more})
        store = stack.enter_context(Services(chosen, clock=clock)).store("links")
        store.first_retry_seconds = 0
        return store

    with ExitStack() as stack:
        yield opened


@pytest.fixture(params=["stand-in", "file", pytest.param("workerd", marks=pytest.mark.real)])
def store(request, open_at, tmp_path):
    if request.param == "file":
        (tmp_path / "pairs.json").write_text("[]")
        return open_at("pairs.json")
    is_real = request.param == "workerd"
    return open_at(request.getfixturevalue("workerd").new_namespace() if is_real else request.getfixturevalue("kv").url)


def read(store, keys):
    outcomes = {}
    store.read_many(keys, outcomes.__setitem__)
    return {key: found and found.body for key, found in outcomes.items()}


def test_keys_and_values_come_back_exactly(store):
    values = {key: BINARY + key.encode() for key in ODD_KEYS}
    values |= {"empty": b"", "big": b"9007199254740993", "replacement": "\ufffd".encode(), "lines": b" a\r\n\0"}
    for key, value in values.items():
        store.put(key, value)

    assert sorted(listed.key for listed in store.listing("")) == sorted(values)
    assert read(store, [*values, "absent"]) == values | {"absent": None}
    assert [listed.key for listed in store.listing("a b+")] == ["a b+c%2F?d#e"]

    store.delete([*ODD_KEYS, "absent"])
    assert len(store.listing("")) == 4


def test_a_listing_has_metadata_and_expiration(store, clock):
    metadata = Metadata({"user": "é", "tags": [1]}, expiration=(clock() + DAY) // 1000)
    store.put("a", BINARY, metadata)

    assert store.listing("a")[0].metadata == metadata
    assert store.get("a").metadata.custom == metadata.custom


def test_a_thousand_keys_cost_eleven_requests_and_a_binary_value_one_more(kv, open_at):
    for number in range(1000):
        kv.put(f"k{number}", "x" if number else BINARY)
    store = open_at(kv.url)

    assert len(read(store, [listed.key for listed in store.listing("k")])) == 1000
    assert kv.requests == {"keys": 1, "bulk/get": 10, "values": 1}


def test_short_and_empty_pages_are_not_the_end(kv, open_at):
    for key in ["a1", "a2", "a3", "b"]:
        kv.put(key)
    kv.page_sizes = [0, 1, 0, 0, 1]

    assert [listed.key for listed in open_at(kv.url).listing("a")] == ["a1", "a2", "a3"]
    assert open_at(kv.url).any_object("a").key == "a1"


def test_a_read_that_is_too_large_is_halved(kv, open_at):
    values = {"a": b"x" * 6, "b": b"y" * 6, "c": b"z" * 20}
    for key, value in values.items():
        kv.put(key, value)
    kv.most_bytes = 10

    assert read(open_at(kv.url), list(values)) == values


@pytest.mark.real
def test_a_read_that_is_too_large_for_workerd_is_halved(workerd, open_at):
    store, values = open_at(workerd.new_namespace()), dict.fromkeys("ab", b"x" * 14 * 2**20)
    for key, value in values.items():
        store.put(key, value)

    assert {key: len(value) for key, value in read(store, list(values)).items()} == dict.fromkeys("ab", 14 * 2**20)


@pytest.mark.parametrize(
    ("reply", "error", "said"),
    [
        (failure(503, 10001), StoreError, "HTTP 503, code 10001"),
        (failure(403, 10000), UsageError, "Workers KV Storage Read"),
        (failure(404, 10013), UsageError, "does not exist"),
        ((200, {}, b"<html>"), StoreError, "not KV's"),
        (success({}), StoreError, "not KV's"),
        (success([], result_info={"cursor": "same"}), StoreError, "repeats a page|not KV's"),
    ],
)
def test_a_failure_is_never_an_absence(kv, open_at, reply, error, said):
    kv.interfere, store = lambda route: reply, open_at(kv.url)

    for call in (store.listing, store.get):
        with pytest.raises(error, match=said) as raised:
            call("a")
        assert "about a key" not in str(raised.value)


def test_passing_faults_and_keys_that_a_write_left_out_are_tried_again(kv, open_at):
    kv.put("a")
    replies = [failure(429, 971), success({"unsuccessful_keys": ["a"]})]
    kv.interfere = lambda route: replies and replies.pop(0)

    open_at(kv.url).delete(["a"])

    assert (kv.pairs.present(""), kv.requests["bulk/delete"]) == ({}, 3)


def test_requests_come_out_of_the_budget_that_d1_has_and_a_wait_is_told(kv, open_at, settings):
    def interrupt(line):
        raise Killed(line)

    store = open_at(kv.url, d1=settings.d1.model_copy(update={"requests_per_five_minutes": 3}))
    store.listing("a", "b")

    with pytest.raises(Killed, match="Waiting for the budget"):
        RequestBudget(3, settings.home, for_probes=False).spend(interrupt)


def test_a_lifetime_in_a_file_gives_a_live_key_and_a_steady_time(open_at, tmp_path, clock):
    (file := tmp_path / "pairs.json").write_text(json.dumps([{"key": "a", "value": "", "expiration_ttl": 3600}]))
    os.utime(file, (clock() // 1000 - 4000,) * 2)
    first = open_at("pairs.json").listing("")
    clock.advance(5000)

    assert first == open_at("pairs.json").listing("")
    assert first[0].expires_at > clock()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot be read"),
        ("{", "Invalid JSON"),
        ('[{"name": "a"}]', "pair 1: `key`: Field required"),
        ('[{"key": "a", "value": {}}]', "pair 1: `value`"),
        ('[{"key": "a", "value": "?", "base64": true}]', "not base64, in pair 1"),
    ],
)
def test_a_wrong_file_is_named_with_the_place(open_at, tmp_path, content, said):
    if content:
        (tmp_path / "pairs.json").write_text(content)

    with pytest.raises(UsageError, match=said):
        open_at("pairs.json").listing("")


@pytest.mark.parametrize(
    ("address", "more", "said"),
    [
        ("kv://abc", {}, "CLOUDFLARE_ACCOUNT_ID"),
        ("kv://abc", {"cloudflare_account_id": "a"}, "CLOUDFLARE_API_TOKEN"),
        ("d1://abc", {}, "must be kv://"),
        ("", {}, "There is no store links"),
    ],
)
def test_a_wrong_address_is_refused_before_any_request(open_at, address, more, said):
    with pytest.raises(UsageError, match=said):
        open_at(address, **more)


@pytest.mark.parametrize(
    ("address", "db", "said"), [("kv://abc", {}, "databases named"), ("pairs.json", {"core": "d1://x"}, "is a file")]
)
def test_a_rehearsal_is_not_mixed_with_the_real_thing(settings, address, db, said):
    mixed = settings.model_copy(update={"bucket": None, "kv": {"links": address}, "db": db})

    with pytest.raises(UsageError, match=said):
        Services(mixed).database("core")
