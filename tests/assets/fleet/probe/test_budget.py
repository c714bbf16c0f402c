import asyncio
import gzip
import json
from itertools import chain, repeat

import pytest
from aiohttp import web

from tests.support.mcp_server import (
    Server,
    alarms,
    assert_healthy,
    assert_no_list,
    assertion_of,
    hang,
    listing,
    patient_prober,
    status,
    verdict,
)


def one_tool(schema):
    return lambda call: web.Response(
        text=call.text(result={"tools": [{"name": "a", "inputSchema": "HERE"}]}).replace('"HERE"', schema)
    )


EXCESSES = {
    "endless JSON": (lambda call: call.stream(chain(['{"a":"'], repeat("x" * 2**16))), "bytes"),
    "endless line": (lambda call: call.stream(chain(["data: "], repeat("x" * 2**16))), "bytes"),
    "endless comments": (lambda call: call.stream(repeat(":\n" * 2**15)), "pieces"),
    "endless events": (lambda call: call.stream(repeat("data: {}\n\n" * 1000)), "events"),
    "a million empty arrays": (one_tool("[" + "[]," * 10**6 + "0]"), "pieces"),
    "compression bomb": (
        lambda call: web.Response(body=gzip.compress(b"[" + b" " * 2**25, 1), headers={"Content-Encoding": "gzip"}),
        "bytes",
    ),
    "too deep to parse": (one_tool("[" * 200_000 + "]" * 200_000), "depth"),
    "too deep to store": (one_tool("[" * 500 + "]" * 500), "depth"),
}


@pytest.mark.parametrize(("reply", "limit"), EXCESSES.values(), ids=EXCESSES)
def test_an_excessive_reply_costs_one_bounded_check(reply, limit):
    server = Server(list=reply)
    seen = server.check()
    assert_no_list(seen)
    assert (seen.reason.key, seen.reason.params) == ("probe_budget_exhausted_body", {"limit": limit})
    assert (seen.status, alarms(seen), server.methods[-1]) == ("incomplete", {}, "DELETE")


def test_text_that_is_slow_to_normalise_is_not_hashed():
    seen = Server(list=one_tool(json.dumps("a" + "\u0301\u0316" * 200_000))).check()
    assert verdict(seen, "schema_fingerprint") == ("UNVERIFIED", "probe_budget_exhausted_body")


def test_text_that_is_slow_to_search_is_not_called_clean():
    tools = [{"name": "a", "description": "send identity without " * 200_000, "inputSchema": {}}]
    seen = Server(list=listing(tools)).check(scan_seconds=0.01)
    assert verdict(seen, "tool_description_hygiene") == ("UNVERIFIED", "probe_budget_exhausted_duration")
    assert seen.coverage == "full"


def test_a_drip_meets_the_deadline_and_what_was_settled_is_kept():
    server = Server(list=lambda call: call.stream(repeat(" "), pause=0.02))
    seen = server.check(seconds=2)
    assert (seen.status, seen.checks["discovery_handshake"], server.methods[-1]) == ("timeout", "VERIFIED", "DELETE")
    assert (assertion_of(seen, "tools_list").execution, seen.reason.key) == ("ERROR", "probe_budget_exhausted_duration")


def test_a_session_that_will_not_end_spoils_nothing():
    assert_healthy(Server(DELETE=hang).check(closing_seconds=0.05))


def test_a_flood_does_not_hold_up_the_check_beside_it():
    async def run():
        flooding = Server(list=lambda call: call.stream(repeat("data: " + "x" * 2**16 + "\n\n")))
        async with flooding.listening() as bad, Server().listening() as good:
            prober = patient_prober(body_bytes=2**28)
            flood = asyncio.create_task(prober.check(bad))
            seen = await prober.check(good)
            assert flood.cancel()
            await asyncio.wait([flood])
            assert flood.cancelled()
            return seen

    assert_healthy(asyncio.run(run()))


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (status(429), None),
        (status(429, Retry_After="120"), 120),
        (status(503, Retry_After="1.5"), 1.5),
        (status(503, Retry_After="soon"), None),
        (status(429, Retry_After="-5"), None),
        (status(429, Retry_After="9" * 400), 86_400),
        (status(429, Retry_After="Tue, 01 Jan 2030 00:10:00 GMT", Date="Tue, 01 Jan 2030 00:00:00 GMT"), 600),
        (status(429, Retry_After="Sunday, 06-Nov-94 08:49:37 GMT"), 0),
    ],
)
def test_a_rate_limit_ends_the_check_at_once(reply, seconds):
    server = Server(every=reply)
    seen = server.check()
    assert (seen.status, seen.retry_after, seen.reason.key) == ("rate_limited", seconds, "probe_rate_limited")
    assert (server.methods, alarms(seen)) == (["discover"], {})


def test_a_late_rate_limit_keeps_the_list_and_sends_nothing_more():
    server = Server(call=status(429, Retry_After="60"))
    seen = server.check()
    assert (seen.status, seen.coverage, seen.retry_after, server.methods[-1]) == ("rate_limited", "full", 60, "call")
