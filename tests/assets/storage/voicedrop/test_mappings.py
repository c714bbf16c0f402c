"""From objects to rows, for the tables and cases that the golden bucket leaves out."""

import json

import pytest

from assets.storage.catalogue import Invalid
from assets.storage.voicedrop.articles import document_columns
from assets.storage.voicedrop.mining import OUTSTANDING
from assets.storage.voicedrop.post_text import cover_path, preview
from resources import javascript
from resources.clock import HOUR, to_iso
from tests.support.migration import ADA, BEN, post, prompt


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("[1.0, 1.75e12, -0, -0.0, 1e21, 1e-7, 0.000001, 1e400]", "[1,1750000000000,0,0,1e+21,1e-7,0.000001,null]"),
        ("[9007199254740993, 123456789012345678901, -1.5e-9]", "[9007199254740992,123456789012345680000,-1.5e-9]"),
        ('{"b":1,"10":2,"9":3,"01":4,"4294967295":5,"b":6}', '{"9":3,"10":2,"b":6,"01":4,"4294967295":5}'),
        (r'"\ud83d \ud83d\ude00 \u0001\b\u007f\u2028\/é"', '"\\ud83d 😀 \\u0001\\b\x7f\u2028/é"'),
    ],
)
def test_json_is_written_as_javascript_writes_it(source, text):
    assert javascript.stringify(javascript.parse(source)) == text


@pytest.mark.parametrize("body", [b"NaN", b'{"a":Infinity}', b"\xef\xbb\xbf{}", b"{cut", b""])
def test_a_document_that_javascript_would_refuse_has_no_entry(body):
    assert document_columns("s", body, "e") == {"entry": None, "fp": "e", "created_ms": 0}


@pytest.mark.parametrize(
    ("created", "ms"),
    [
        ("2026-07-01T02:03:04.005Z", 1782871384005),
        ("2026-07-01 02:03:04.0059", 1782871384005),
        ("2026-07-01T10:03+08:00", 1782871380000),
        ("2026-07-01", 1782864000000),
        ("2026-07-01 10:03:00+08", 1782871380000),
        ("2026/7/1 2:03:00 UTC", 1782871380000),
        ("+010000-01-01T00:00:00.000Z", 253402300800000),
        ("2026-07-01T10:03 +08:00", 0),
        ("2026-07-01+08:00", 0),
        ("2026-13-01", 0),
        ("1750000000000", 0),
        (1750000000000.5, 1750000000000.5),
        (True, 0),
    ],
)
def test_created_ms(created, ms):
    columns = document_columns("s", json.dumps({"createdAt": created}).encode(), "e")
    assert (columns["created_ms"], json.loads(columns["entry"])["createdAt"]) == (ms, created)


def test_a_document_too_deep_to_read_is_reported_and_not_taken_for_broken():
    with pytest.raises(Invalid, match="nested too deeply"):
        document_columns("s", b"[" * 100_000 + b"]" * 100_000, "e")


def test_the_head_version_must_match_strictly():
    document = {"head": "1", "versions": [{"v": 1, "articles": [{"title": "New"}]}], "articles": [{"title": "Old"}]}
    entry = document_columns("s", json.dumps(document).encode(), "e")["entry"]
    assert entry == '{"stem":"s","title":"Old","head":"1","createdAt":0,"updatedAt":0,"count":1}'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<!-- a\nb -->## Head\u2028# Next [[photo:1]] *x*\x1c\x85", "Head Next x\x1c\x85"),
        ("a <!-- open [[photo:]] [[photo:x] [[photo:y]]", "a <!-- open [[photo:]] [[photo:x]"),
        ("x" * 59 + "😀", "x" * 59 + "\ud83d"),
        ("[[photo:" * 50_000 + "<!--" * 50_000, ("[[photo:" * 8)[:60]),
        (" \ufeff`_` ", None),
    ],
    ids=range(5),
)
def test_preview(body, expected):
    assert preview(body) == expected


@pytest.mark.parametrize(
    ("marker", "path"),
    [
        ("02", "photos/b.PNG"),
        ("photos/c.jpeg", "photos/c.jpeg"),
        ("0", None),
        ("1", None),
        ("9" * 5000, None),
        ("２", None),
    ],
    ids=range(6),
)
def test_only_the_first_marker_gives_the_cover(marker, path):
    assert cover_path(f"[[photo:{marker}]] [[photo:photos/z.jpg]]", ["elsewhere/a.jpg", "photos/b.PNG"]) == path


def test_the_eight_moved_tables(either_migration):
    m = either_migration
    hit = m.clock() - HOUR
    m.put(f"refhits/2001:db8::1/{hit}", {"owner": ADA, "token": "0A1B2C", "ts": hit})
    m.put(f"refhits/tester/{hit}", {"owner": "users/test-1/", "ts": hit})
    m.put(f"refhits/old/{hit - 47 * HOUR}", {"owner": ADA})
    m.put("invites/0a1b2c", {"owner": ADA, "ts": 5})
    m.put("shares/4821", prompt(ADA, importCount=3))
    m.put("shares/4822", prompt(ADA, itemId="p_2"))
    m.put("shares/AbCdEfGhIj", f" {ADA}articles/x.json\n")
    by_item = {"p_1": {"code": 4821, "createdAt": "then"}, "p_2": {"code": ""}, "p_3": {"code": "77", "borrowed": []}}
    m.put(f"{ADA}prompt-shares.json", {"byItem": by_item, "mintLog": ["x"]})
    m.put("links/wechat-unionid-u_1.json", {"scope": ADA, "linkedAt": 7})
    m.put(f"{ADA}ACCOUNT.json", {"wechatUnionid": "u/1", "wechatOpenid": "o1", "name": "a\0b", "lastSeenAt": 9})
    m.put(f"{ADA}push-token.json", {"token": "00ff", "updatedAt": "2026-07-01T00:00:00Z"})
    m.put(f"{BEN}push-token.json", {"token": ""})
    reporters = [{"reason": "é" * 201, "at": 1, "by": BEN}, {"by": BEN, "at": 2}, {"by": "admin", "at": 3}]
    m.put("community/reports/P1.json", {"shareId": "other", "firstAt": 1, "reporters": reporters})

    m.backfill()

    def rows(table):
        return [tuple(row.values()) for row in m.rows(table)]

    assert rows("refhits") == [("2001:db8::1", hit, ADA, "0A1B2C")]
    assert rows("invites") == [("0A1B2C", ADA, "", 5)]
    assert rows("share_stats") == [("4821", 3, m.clock())]
    assert rows("prompt_shares") == [(ADA, "p_1", "4821", "then", 0), (ADA, "p_3", "77", to_iso(m.clock()), 1)]
    assert rows("identities") == [("wechat", "unionid-u_1", ADA, 7)]
    assert rows("user_profiles") == [(ADA, None, "o1", "u/1", None, "a\0b", None, None, None, 9)]
    assert rows("push_tokens") == [(ADA, "00ff", None, "2026-07-01T00:00:00Z")]
    reported = f'[{{"by":"{BEN}","at":1,"reason":"{"é" * 200}"}},{{"by":"admin","at":3}}]'
    assert rows("community_reports") == [("P1", "pending", 1, reported)]
    assert rows("shares") == [
        ("4821", "prompt", ADA, "p_1"),
        ("4822", "prompt", ADA, "p_2"),
        ("AbCdEfGhIj", "article", ADA, f"{ADA}articles/x.json"),
    ]
    for cached in (True, False):
        m.forget_calls()
        m.clock.advance(HOUR)
        assert all(table.parity.holds for table in m.reconcile(cached=cached).tables.values())
        assert m.app_writes() == []
        assert (m.bucket.fetched == []) is cached


def test_a_prompt_post_takes_its_text_from_the_share(migration):
    migration.put(f"{ADA}a.m4a")
    migration.put("shares/4821", prompt(ADA, groupPath=[" A ", ""], instruction="[[photo:photos/a.jpg]]Cut."))
    migration.put("community/P1.json", {"shareId": "P1", "owner": ADA, "kind": "prompt", "promptCode": 4821})
    migration.put("community/P2.json", {"shareId": "P2", "owner": ADA, "kind": "prompt", "promptCode": "1"})
    migration.backfill()
    (row,) = migration.rows("community_posts")
    assert (row["title"], row["preview"], row["has_photo"], row["kind"]) == ("A｜Shorten", "Cut.", 0, "prompt")


def test_a_post_cannot_make_us_read_a_secret_or_a_blob(migration):
    secrets = [f"{ADA}WECHAT.json", "config/wechat-component.json", f"{ADA}VoiceDrop-a.m4a"]
    for number, key in enumerate(secrets):
        migration.put(key, {"body": "secret"})
        migration.put(f"community/P{number}.json", {"shareId": f"P{number}", "owner": ADA, "articleKey": key})
    migration.reconcile(counted={"config/": [""]})
    assert migration.rows("community_posts") == []
    assert not set(secrets) & set(migration.bucket.fetched)
    assert migration.bucket.calls["put"] == migration.bucket.calls["delete"] == 0


def test_of_two_posts_with_one_id_the_one_named_after_it_wins(migration):
    migration.put(f"{ADA}a.m4a")
    for name in ("A", "P1", "Z"):
        migration.put(f"community/{name}.json", post("P1", author=name))
    migration.backfill()
    assert migration.column("community_posts", "author") == ["P1"]
    assert migration.outcomes("community_posts") == {"same": 1, "invalid": 2}


def test_a_profile_is_trusted_only_as_far_as_its_links(migration):
    migration.put("links/apple-ada.json", {"scope": ADA, "linkedAt": 1})
    migration.put("links/wechat-openid-ben.json", {"scope": BEN, "linkedAt": 1})
    migration.put(f"{ADA}ACCOUNT.json", {"appleSub": "ada", "wechatOpenid": "ben"})
    migration.put(f"{BEN}ACCOUNT.json", {"appleSub": "ada"})
    migration.backfill()
    assert [(r["user_sub"], r["apple_sub"], r["wechat_openid"]) for r in migration.rows("user_profiles")] == [
        (ADA, "ada", None)
    ]
    assert migration.outcomes("user_profiles") == {"expected": 2, "conflict": 2}


@pytest.mark.parametrize(
    ("path", "sidecars", "expected"),
    [
        ("VoiceDrop-a.m4a", {}, ("audio", "pending", 0)),
        ("upload/VoiceDrop-a.M4A", {"json": "{cut", "empty": ""}, ("audio", "mined", 0)),
        ("VoiceDrop-a.m4a", {"empty": "", "blocked": ""}, ("audio", "empty", 0)),
        ("VoiceDrop-a.m4a", {"minefail": {"count": 5.9}, "blocked": ""}, ("audio", "failed", 5)),
        ("VoiceDrop-TaskX1.m4a", {"minefail": {"count": 5}, "blocked": ""}, ("task", "blocked", 5)),
        ("VoiceDrop-Taskx.m4a", {"minefail": {"count": 1}, "asrdone.json": ""}, ("audio", "in_progress", 1)),
        ("VoiceDrop-mine-a.md", {"minefail": {"count": 7}}, ("text", "retrying", 7)),
        ("VoiceDrop-a.m4a", {"minefail": "{cut"}, ("audio", "pending", 0)),
        ("VoiceDrop-style-a.m4a", {"json": {}}, ("style", "pending", 0)),
        ("articles/VoiceDrop-a.m4a", {}, None),
        ("VoiceDrop-a.txt", {}, None),
    ],
)
def test_mining_state(migration, path, sidecars, expected):
    migration.put(ADA + path)
    for extension, body in sidecars.items():
        migration.put(f"{ADA}articles/{path.split('/')[-1].rpartition('.')[0]}.{extension}", body)
    migration.backfill("mining_queue")
    found = [(row["kind"], row["mine_state"], row["fail_count"]) for row in migration.rows("mining_queue")]
    assert found == ([expected] if expected else [])


def test_outstanding_work_is_found_by_index(migration):
    plan = migration.sql(f"EXPLAIN QUERY PLAN SELECT * FROM mining_queue WHERE {OUTSTANDING}").rows
    assert "idx_mining_outstanding" in plan[0][3]
