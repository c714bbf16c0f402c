import json
import random
import tomllib
import tracemalloc
from uuid import UUID

import pytest

from assets.storage.survey.listing import list_everything
from assets.storage.survey.shapes import ShapeCounter
from assets.storage.survey.survey import survey as survey_stores
from assets.storage.survey.words import Vocabulary
from orchestration.demo.bucket import invent_objects
from resources.errors import StoreError
from resources.stores.base import Listed
from tests.support.declared import declared
from tests.support.seams import WatchedBucket

PEOPLE = ["alice", "james", "thomas", "jane.doe", "roberts", "kim@example.com", "203.0.113.9", "+4915112345678"]


@pytest.fixture
def bucket(services):
    return WatchedBucket(services.bucket)


def survey(bucket, **options):
    return survey_stores({"bucket": bucket}, **options)


def fill(bucket, objects):
    for key, body in dict(objects).items():
        bucket.put(key, body if isinstance(body, bytes) else json.dumps(body).encode())


def by_pattern(bucket, **options):
    return {found.pattern: found for found in survey(bucket, **options)}


def columns(found):
    drafted = tomllib.loads(found.draft)["table"][0]["columns"]
    return {column["from"]: column.get("type", "text") for column in drafted.values()}


def test_an_apps_bucket_is_counted_and_sorted_into_state_and_the_rest(bucket):
    objects = dict(invent_objects(0.03)) | {"users/anon-1/WECHAT.json": b'{"secret": 1}'}
    fill(bucket, objects)
    found = by_pattern(bucket)
    assert sum(each.objects for each in found.values()) == len(objects)
    assert sum(each.bytes for each in found.values()) == sum(map(len, objects.values()))
    expected = {
        "users/{user}/articles/{id}.json": (60, "state"),
        "users/{user}/WECHAT.json": (1, "secret"),
        "llmlogs/{date}/{id}.json": (249, "log"),
        "debug/{id}.txt": (2, "blob"),
    }
    found = {pattern.replace("anon-", ""): each for pattern, each in found.items()}
    assert {pattern: (found[pattern].objects, found[pattern].holds) for pattern in expected} == expected
    assert len([key for key in bucket.fetched if "/articles/" in key]) == 50


def test_blobs_and_secrets_are_never_fetched(bucket):
    names = ["config/a.json", "a/b/WECHAT.json", "api-keys/1.json", "users/7/credentials.json", ".env", "sessions/1"]
    names += ["photos/1.jpg", "images/5d41402a", "models/1.safetensors", "docs/oauth-client-7.json"]
    fill(bucket, dict.fromkeys([*names, "docs/1.json", "docs/2.json"], b"{}") | {"exports/1.json": b" " * 300_000})
    survey(bucket)
    assert sorted(bucket.fetched) == ["docs/1.json", "docs/2.json"]


@pytest.mark.parametrize(
    "layout",
    [
        "{who}/notes/{n}.json",
        "users/{who}.json",
        "users/{who}/profile.json",
        "rooms/{n}/{who}.json",
        "{who}",
        "a/{who}/{n}",
    ],
)
@pytest.mark.parametrize("people", [PEOPLE, *([person] for person in PEOPLE[:5]), PEOPLE[:2]], ids=str)
def test_no_name_in_a_key_is_shown_however_few_or_frequent(bucket, layout, people):
    fill(bucket, {layout.format(who=who, n=n): {"title": "x"} for who in people for n in range(5)})
    [found] = survey(bucket)
    assert not [who for who in people if who in repr(found)]


def test_names_of_structure_are_shown_and_more_can_be_vouched_for(bucket):
    layouts = ["app/v2/users/{n}/zebrafinch.json", "app/v2/users/{n}/gadgets/7.json", "order-{n}.json", "cart:{n}"]
    fill(bucket, {layout.format(n=n): {} for layout in layouts for n in range(3)})
    patterns = {"app/v2/users/{user}/gadgets/{id}.json", "order-{id}.json", "cart:{id}"}
    assert set(by_pattern(bucket)) == patterns | {"app/v2/users/{user}/{id}.json"}
    assert set(by_pattern(bucket, words=["zebrafinch"])) == patterns | {"app/v2/users/{user}/zebrafinch.json"}


def test_a_draft_has_field_names_and_types_but_no_value(bucket):
    for n in range(4):
        body = {"total": {"cents": 4711 if n else "4711"}, "paid": True, "weight": 0.5, "zip": "01234", "isbn": "hush"}
        body |= {"createdAt": 1782900000 if n else "2026-07-01", "ref-id": 2**60, "tags": ["hush"]}
        fill(bucket, {f"orders/{n}.json": body})
    [found] = survey(bucket)
    assert columns(found) == {
        "key.id": "text",
        "body.total.cents": "integer",
        "body.paid": "boolean",
        "body.weight": "real",
        "body.zip": "text",
        "body.isbn": "text",
        "body.createdAt": "time",
        'body."ref-id"': "text",
        "body.tags": "json",
    }
    assert not [value for value in ("hush", "4711", "01234", "2026") if value in found.draft]


@pytest.mark.parametrize("objects", [1, 6])
@pytest.mark.parametrize(
    "body",
    [
        {"alice": 3, "james": 4},
        {"alice": {"score": 1}, "kim@example.com": {"score": 2}},
        {"title": "x", "votes": {"alice": True}},
        {"title": "x", "members": {"alice": "admin", "james": "guest", "admin": "admin"}},
        {"updatedAt": 1782900000, "alice": {}, "james": {}},
        {"title": "x", "count": 1, "owner": "alice", "alice": 1, "kim@example.com": 2},
        [{"alice": 1}],
    ],
    ids=range(7),
)
def test_field_names_that_are_data_stay_out_of_drafts(bucket, body, objects):
    fill(bucket, {f"boards/{n}.json": body for n in range(objects)})
    [found] = survey(bucket)
    assert not [who for who in PEOPLE if who in found.draft]


def test_drafts_backfill_as_printed_and_each_object_goes_to_one_table(bucket, settings, clock):
    state = {f"posts/{n}.json": {"title": "x", "id": n, "Title": 1.5, "order": None} for n in range(3)}
    state |= {"posts/index.json": [1], "settings.json": {"theme": "dark"}, "other/1.json": {}, "all/1.json": 5}
    state |= {"zebrafinch/1.json": {"alice": {"score": 1}}, "items/1": {"name": "x"}, "user-data/1.json": {"a b": None}}
    state |= {"user_data/1.json": [{"sku": "a"}], f"orders/{UUID(int=1)}/é '.json": {"count": ""}}
    state |= {"items/2": {"name": 2}}
    fill(bucket, state | {"items/3.png": b"blob", "config/1.json": {}, "posts/WECHAT.json": {}})
    drafts = "\n".join(found.draft for found in survey(bucket) if found.draft)
    with declared(settings, clock, drafts) as app:
        reports = app.backfill().tables.values()
        assert sorted(app.bucket.fetched) == sorted(state)
        assert not [report.table.name for report in reports if report.parity.outcomes["invalid"]]
        assert sum(report.counts.inserted for report in reports) == len(state), drafts


def test_an_error_is_not_taken_for_an_answer(bucket):
    fill(bucket, {"orders/1.json": {}})
    bucket.broken["orders/1.json"] = StoreError("HTTP 500")
    assert [(found.holds, found.draft) for found in survey(bucket)] == [("unreadable", None)]


def test_many_folders_are_listed_side_by_side_in_few_requests_and_once(bucket):
    keys = [f"users/u{n}{rest}" for n in range(300) for rest in ("/a.txt", ".txt")] + ["top.txt", "a/b/c/d/e.txt"]
    fill(bucket, dict.fromkeys(keys, b""))
    listed = []
    list_everything(bucket, listed.extend)
    assert sorted(each.key for each in listed) == sorted(keys)
    assert 16 <= bucket.calls["list"] + bucket.calls["children"] <= 60


def test_memory_does_not_grow_with_the_bucket():
    letters, counter = random.Random(0), ShapeCounter(Vocabulary(), keep=50)

    def memory_after(count):
        for _ in range(count):
            counter.take([Listed(f"users/{''.join(letters.choices('bcdfg', k=9))}ts/profile.json", 1, 0, "")])
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        filled, later = memory_after(6000), memory_after(6000)
    finally:
        tracemalloc.stop()
    assert later < filled * 1.2


def test_the_command_prints_text_json_and_a_draft_to_append(bucket, edgekeeper, tmp_path):
    fill(bucket, {"orders/1.json": {"total": 1}})
    (tmp_path / "edgekeeper.toml").write_text(start := 'bucket = "bucket"')
    assert "orders/{id}.json" in edgekeeper("survey").stdout
    document = edgekeeper.json("survey")
    assert (document["objects"], document["bytes"], document["patterns"][0]["holds"]) == (1, 12, "state")
    assert tomllib.loads(start + edgekeeper("survey", "--draft").stdout)["table"][0]["name"] == "orders"


def test_a_counter_without_an_extension_is_state(bucket):
    fill(bucket, {f"counters/{number}": b"%d\n" % (number * 7) for number in range(20)})
    (found,) = survey(bucket)
    assert (found.holds, columns(found)["body"]) == ("state", "integer")
