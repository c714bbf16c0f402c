"""The D1 client against a server that fails as Cloudflare's does."""

import json
import time

import pytest

from resources.database.address import open_database
from resources.database.base import TooMuchWorkError
from resources.database.budget import RequestBudget
from resources.errors import DatabaseError, TransientDatabaseError, UsageError
from resources.settings import Settings
from tests.support.servers import http_server

ANSWER = {"success": True, "result": [{"success": True, "results": {"columns": ["a"], "rows": [[1]]}, "meta": {}}]}


def failure(status, code, message, **headers):
    return status, headers, json.dumps({"success": False, "errors": [{"code": code, "message": message}]}).encode()


@pytest.fixture
def d1(tmp_path):
    """Gives the scripted replies, then good ones."""
    script, requests, told = [], [], []

    def respond(method, path, headers, body):
        requests.append((path, dict(headers), json.loads(body)))
        reply = script.pop(0) if script else (200, {}, json.dumps(ANSWER).encode())
        return time.sleep(1.5) if reply == "silence" else reply

    with http_server(respond) as url:
        address = {"core": f"{url}/d1/database/abc"}
        settings = Settings(home=tmp_path, db=address, cloudflare_api_token="secret", d1={"timeout_seconds": 1})
        database = open_database(settings, "core", progress=told.append)
        database.first_retry_seconds, database.script, database.requests, database.told = 0, script, requests, told
        yield database
        database.close()


@pytest.mark.parametrize(
    "reply",
    [
        failure(429, 971, "Please wait"),
        failure(200, 971, "Please wait"),
        failure(429, 7429, "D1 DB is overloaded"),
        failure(400, 7500, "Network connection lost."),
        failure(200, 7500, "D1 DB reset because its code was updated."),
        (502, {}, b"<html>Bad gateway</html>"),
        (200, {}, json.dumps({"success": True, "result": []}).encode()),
        None,
        "silence",
    ],
)
def test_a_passing_fault_is_tried_again(d1, reply):
    d1.script.append(reply)
    result = d1.execute("SELECT 1")
    assert (result.rows, result.repeated) == ([(1,)], True)


@pytest.mark.parametrize(
    ("reply", "error", "advice"),
    [
        (failure(401, 10000, "Authentication error"), UsageError, "check CLOUDFLARE_API_TOKEN"),
        (failure(403, 7403, "not authorized"), UsageError, "D1 Edit"),
        (failure(404, 7404, "not found"), UsageError, "EDGEKEEPER_DB__CORE"),
        (failure(400, 7500, "UNIQUE failed: SQLITE_CONSTRAINT"), DatabaseError, "UNIQUE"),
        (failure(500, 10001, "no such table: SQLITE_ERROR"), DatabaseError, "no such table"),
        (failure(200, 7500, "Exceeded maximum DB size"), DatabaseError, "maximum DB size"),
    ],
)
def test_a_lasting_fault_is_named_at_once(d1, reply, error, advice):
    d1.script.append(reply)
    with pytest.raises(error, match=advice):
        d1.execute("SELECT 1")
    assert len(d1.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        *(
            failure(400, 7500, f"D1 DB exceeded {limit}.")
            for limit in ("timeout", "its memory limit", "its CPU time limit")
        ),
        (504, {}, b"<html>Gateway time-out</html>"),
    ],
)
def test_too_much_work_is_sent_once_if_the_caller_can_ask_for_less_and_otherwise_twice(d1, reply):
    d1.script += [reply] * 4
    with pytest.raises(TooMuchWorkError):
        d1.batch(["SELECT 1"], can_shrink=True)
    assert len(d1.requests) == 1
    with pytest.raises(TooMuchWorkError):
        d1.execute("SELECT 1")
    assert len(d1.requests) == 3
    assert d1.execute("SELECT 1").repeated


@pytest.mark.parametrize("work", ["export", "import"])
def test_an_export_is_waited_out_for_longer_than_a_passing_fault(d1, work):
    d1.script += [failure(400, 7500, f"Currently processing a long-running {work}.")] * 20
    result = d1.execute("SELECT 1")
    assert (result.rows, result.repeated) == ([(1,)], False)
    assert d1.told == ["Database core is being exported or imported. Waiting up to 15 minutes."]


def test_a_database_that_stays_down_is_a_clear_failure(d1):
    d1.script += [failure(429, 7429, "D1 DB is overloaded")] * 10
    with pytest.raises(TransientDatabaseError, match="core: D1 DB is overloaded"):
        d1.execute("SELECT 1")


def test_the_token_goes_only_to_cloudflare(d1):
    d1.execute("SELECT 1")
    ((path, headers, body),) = d1.requests
    assert (path, body) == ("/d1/database/abc/raw", {"sql": "SELECT 1", "params": []})
    assert "secret" not in str(headers)


def test_a_reply_that_asks_for_a_pause_holds_back_other_processes(d1, tmp_path):
    other = RequestBudget(600, tmp_path, for_probes=True)
    d1.script.append((200, {"Ratelimit": '"default";r=500;t=200'}, json.dumps(ANSWER).encode()))
    d1.execute("SELECT 1")
    assert other.try_spend()
    d1.script.append((200, {"Ratelimit": '"default";r=3;t=200'}, json.dumps(ANSWER).encode()))
    d1.execute("SELECT 1")
    assert not other.try_spend()


def test_the_budget_is_shared_and_keeps_a_part_for_probes(tmp_path):
    first, second, probes = (RequestBudget(9, tmp_path, for_probes=reserved) for reserved in (False, False, True))
    assert sum(budget.try_spend() for _ in range(9) for budget in (first, second)) == 6
    assert sum(probes.try_spend() for _ in range(9)) == 3
    assert RequestBudget(9, tmp_path, for_probes=False, token="another").try_spend()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"db": {"core": "postgres://x"}}, "must be sqlite:///path"),
        ({"db": {"core": "d1://abc"}}, "CLOUDFLARE_ACCOUNT_ID"),
        ({"db": {"core": "d1://abc"}, "cloudflare_account_id": "a"}, "CLOUDFLARE_API_TOKEN"),
        ({"db": {"core": "d1://abc"}, "bucket": "copy"}, "bucket is a folder"),
        ({"bucket": "s3://app"}, "set EDGEKEEPER_DB__CORE"),
    ],
)
def test_a_wrong_address_is_refused_before_any_request(tmp_path, settings, cause):
    with pytest.raises(UsageError, match=cause):
        open_database(Settings(home=tmp_path, **settings), "core")
