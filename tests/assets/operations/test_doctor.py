import asyncio
import json

import pytest

from assets.fleet.attestation.payload import PAYLOAD_FORMAT
from assets.operations.doctor import diagnose, trials
from resources.clock import wall_clock
from resources.database.statements import Compiled
from resources.services import Services
from resources.settings import Settings
from resources.signing.key_file import KeyFile
from resources.signing.service import serve
from tests.support.inbox import inbox
from tests.support.servers import S3_KEYS, http_server

TOKEN = "0123456789abcdef"


def examine(services):
    return {found.name: found for found in map(diagnose, trials(services))}


def with_settings(tmp_path, **settings):
    with Services(Settings(home=tmp_path / "home", folder=tmp_path, **settings)) as services:
        return examine(services)


def test_a_sound_installation_passes_and_is_left_as_it_was(either_migration):
    either_migration.put("config/secret.json", {})
    either_migration.insert("refhits", fingerprint="hash", ts=1, owner="users/anon-a/")
    either_migration.clock.ms = wall_clock()
    found = examine(either_migration.services)
    assert {name: found.status for name, found in found.items() if found.status != "ok" and name != "home"} == {}
    assert {"bucket", "database core", "database reco", "database usage", "database ops"} <= found.keys()
    assert len(either_migration.rows("refhits")) == 1
    assert not either_migration.databases["usage"].writes()
    assert either_migration.bucket.calls.keys() == {"children", "get"}
    assert "config/secret.json" not in either_migration.bucket.fetched


def test_a_table_of_the_wrong_shape_fails_and_an_optional_one_may_be_absent(migration):
    migration.sql("DROP TABLE mining_queue")
    migration.sql("ALTER TABLE community_posts DROP COLUMN preview", "reco")
    found = examine(migration.services)
    assert found["database core"].status == "ok"
    assert found["database reco"].status == "failed"
    assert "lacks the column preview" in found["database reco"].detail


def test_each_refusal_names_its_fix(migration, tmp_path):
    def respond(method, path, headers, body):
        """A bucket that can only be listed, and a D1 token that can only read."""
        if "list-type" in path:
            return 200, {}, b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
        if method == "GET" or b"DELETE" in body:
            return 403, {}, b"<Code>AccessDenied</Code>"
        statements = json.loads(body).get("batch") or [json.loads(body)]
        results = migration.databases["core"].inner.send([Compiled(**statement) for statement in statements])
        replies = [{"success": True, "meta": {}, "results": {"columns": r.columns, "rows": r.rows}} for r in results]
        return 200, {}, json.dumps({"success": True, "result": replies}).encode()

    with http_server(respond) as url:
        found = with_settings(
            tmp_path,
            bucket="s3://app",
            r2={"endpoint": url, **S3_KEYS},
            db={"core": f"{url}/d1/database/core"},
            registry={"url": url},
            alerts={"urls": ["nonsense://s3cret"], "heartbeat": f"{url}/s3cret"},
        )
    fixes = {
        "bucket": "EDGEKEEPER_R2__ACCESS_KEY_ID",
        "database core": "D1 Edit permission",
        "database reco": "EDGEKEEPER_DB__RECO",
        "registry": "registry.url",
        "alerts 1": "is not an apprise URL",
        "heartbeat": "EDGEKEEPER_ALERTS__HEARTBEAT",
    }
    assert {name for name in found if found[name].status == "failed"} == fixes.keys()
    assert {name for name, fix in fixes.items() if fix in found[name].detail} == fixes.keys()
    assert found["database usage"].status == "warning"
    assert "s3cret" not in repr(found)


@pytest.mark.parametrize(("token", "status"), [(TOKEN, "ok"), ("wrong", "failed"), (None, "failed")])
def test_the_signing_services_token_is_tried(tmp_path, token, status):
    async def ask():
        async with serve(KeyFile(tmp_path / "key.json"), PAYLOAD_FORMAT, TOKEN) as url:
            return await asyncio.to_thread(with_settings, tmp_path, signer={"url": url, "token": token})

    assert asyncio.run(ask())["signer"].status == status


def test_the_command_sends_a_test_alert_and_fails_with_any_part(edgekeeper):
    with inbox() as box:
        edgekeeper.environment |= {"EDGEKEEPER_ALERTS__URLS": box.url, "EDGEKEEPER_BUCKET": "no-such-folder"}
        report = edgekeeper.json("doctor", status=1)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert (statuses["bucket"], statuses["alerts 1"], statuses["dagster"]) == ("failed", "ok", "warning")
    assert [message["title"] for message in box.messages] == ["Edgekeeper: test"]
