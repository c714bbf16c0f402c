"""Which servers are in the fleet, and how often each is checked."""

import pytest

from assets.fleet.ledger import membership
from resources.clock import DAY, HOUR, MINUTE
from resources.errors import UsageError
from tests.support.registry import record, sync

A, B, C = (f"https://{name}.example/mcp" for name in "abc")


def test_adding_again_adds_nothing(either_fleet):
    assert either_fleet.add(A, "HTTPS://A.example:443/mcp").added == 1
    again = either_fleet.add(A, B)
    assert (again.added, again.known, len(either_fleet.rows("servers"))) == (1, 1, 2)


def test_only_active_servers_are_checked(fleet):
    fleet.add(A, B, C)
    membership.pause(fleet.services, A)
    membership.remove(fleet.services, B)
    assert fleet.round().jobs == 1
    assert fleet.claim(only_url=A) == []
    membership.resume(fleet.services, A)
    fleet.add(B)
    assert fleet.round().jobs == 2
    with pytest.raises(UsageError, match="not in the fleet"):
        membership.pause(fleet.services, "https://stranger.example/mcp")


def test_a_claimed_server_keeps_its_own_period(fleet):
    fleet.add(A, B)
    fleet.round()
    membership.set_maintainer(fleet.services, A, "someone", HOUR)
    for _ in range(5 * 12):
        fleet.round(after=5 * MINUTE)
    hosts = fleet.column("jobs", "host")
    assert (hosts.count("a.example") in (5, 6), hosts.count("b.example")) == (True, 1)


@pytest.mark.parametrize("target", [A, "a.example"])
def test_an_opt_out_survives_a_sync_an_add_and_a_resume(either_fleet, target):
    fleet = either_fleet
    sync(fleet, [record("a", A), record("b", B)])
    assert membership.opt_out(fleet.services, target) == 1
    sync(fleet, [record("b", B)])
    assert sync(fleet, [record("a", A), record("b", B)]).opted_out == 1
    assert fleet.add(A).opted_out == 1
    membership.pause(fleet.services, A)
    assert membership.resume(fleet.services, A) == "opted_out"
    fleet.round(after=DAY)
    assert fleet.column("jobs", "host") == ["b.example"]
    assert membership.opt_in(fleet.services, target) == 1


def test_a_hosts_opt_out_covers_servers_that_come_later(fleet):
    membership.opt_out(fleet.services, "a.example")
    sync(fleet, [record("a", A)])
    with pytest.raises(UsageError, match=r"All of a\.example"):
        membership.opt_in(fleet.services, A)
    assert fleet.states() == {A: "opted_out"}
