import asyncio
from collections import Counter

import pytest

from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from tests.support.mcp_server import patient_prober

EXPECTED = {
    ServerKind.MODERN: "ok",
    ServerKind.LEGACY: "ok",
    ServerKind.GATED: "auth_gated",
    ServerKind.NOT_MCP: "not_mcp",
    ServerKind.UNREACHABLE: "unreachable",
    ServerKind.BROKEN: "error",
    ServerKind.RATE_LIMITED: "rate_limited",
}


def test_a_plan_is_seeded_and_keeps_the_census_mix():
    plan = plan_fleet(1000, seed=3, seconds=(2, 9), crowded=100)
    assert plan == plan_fleet(1000, seed=3, seconds=(2, 9), crowded=100) != plan_fleet(1000, seed=4)
    kinds = Counter(server.kind for server in plan)
    assert (kinds[ServerKind.MODERN] + kinds[ServerKind.LEGACY], kinds[ServerKind.GATED]) == (584, 254)
    assert len({(server.host, server.path) for server in plan}) == 1000
    assert len({server.host for server in plan}) == 901


def test_each_kind_is_seen_for_what_it_is_and_each_check_is_logged_once():
    with SimulatedFleet(plan_fleet(7, seconds=0.01, hosts=2, mix=dict.fromkeys(EXPECTED, 1))) as fleet:
        seen = [asyncio.run(patient_prober().check(url)) for url in fleet.urls * 2]
    assert [each.status for each in seen] == [EXPECTED[server.kind] for server in fleet.servers] * 2
    assert len(fleet.requests) == sum(each.requests for each in seen)
    spans = fleet.checks()
    assert [(span.host, span.path) for span in spans] == [(server.host, server.path) for server in fleet.servers] * 2
    assert min(span.end - span.start for span in spans) >= 0.009


def test_a_silent_server_times_out():
    with SimulatedFleet(plan_fleet(1, mix={ServerKind.SILENT: 1})) as fleet:
        assert asyncio.run(patient_prober(seconds=0.1).check(fleet.urls[0])).status == "timeout"


def test_a_modern_server_that_takes_over_half_of_the_time_limit_is_up_in_one_check():
    with SimulatedFleet(plan_fleet(1, seconds=2.1, mix={ServerKind.MODERN: 1})) as fleet:
        assert asyncio.run(patient_prober(seconds=4).check(fleet.urls[0])).status == "ok"
    assert len(fleet.checks()) == 1


def test_a_port_in_use_is_an_error_and_not_a_hang():
    with SimulatedFleet([]) as first, pytest.raises(OSError, match="in use"), SimulatedFleet([], port=first.port):
        pass
