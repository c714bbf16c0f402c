"""Actions take text as an operator types it."""

import pytest

from assets.fleet.actions import servers
from assets.fleet.actions.servers import MaintainerChange, OptOutChange, StateChange
from resources.errors import UsageError

URL, TYPED = "https://a.example/mcp", " HTTPS://A.example:443/mcp#top"


def test_any_spelling_of_a_url_names_its_server(fleet):
    assert servers.add(fleet.services, [TYPED, URL]).servers.added == 1
    fleet.round()
    fleet.approve(TYPED)
    changes = [action(fleet.services, TYPED) for action in (servers.pause, servers.resume, servers.remove)]
    assert changes == [StateChange(URL, state) for state in ("paused", "active", "removed")]


def test_a_server_that_can_never_be_checked_is_added_with_a_warning(fleet):
    (warning,) = servers.add(fleet.services, [URL, "http://b.example/mcp", "http://c.example/mcp"]).warnings
    assert warning.startswith("Checks of http://b.example/mcp (and 1 more) will be refused: it is plain HTTP")
    assert len(fleet.states()) == 3


def test_an_import_names_its_bad_lines_also_when_nothing_is_left(fleet):
    imported = servers.import_list(fleet.services, f"{URL}\nnonsense\n{URL}\n".encode(), due_now=False)
    assert (imported.servers.added, imported.repeats, [line[:6] for line in imported.bad_lines]) == (1, 1, ["Line 2"])
    with pytest.raises(servers.NoUsableUrl) as refusal:
        servers.import_list(fleet.services, b"nonsense\n", due_now=False)
    assert [line[:6] for line in refusal.value.bad_lines] == ["Line 1"]


@pytest.mark.parametrize(("period", "seconds"), [("10m", 600), ("1.5 Hours", 5400), ("7d", 604_800)])
def test_a_maintainer_brings_a_period_and_takes_it_away_again(fleet, period, seconds):
    fleet.add(URL)
    assert servers.set_maintainer(fleet.services, TYPED, "A team", period) == MaintainerChange(URL, "A team", seconds)
    assert fleet.server(URL)["period_ms"] == seconds * 1000
    servers.clear_maintainer(fleet.services, TYPED)
    assert (fleet.server(URL)["maintainer"], fleet.server(URL)["period_ms"]) == (None, 12 * 3_600_000)


@pytest.mark.parametrize("period", ["9m", "8d", "60", "hourly", "-1h"])
def test_a_period_out_of_range_or_without_a_unit_is_refused(fleet, period):
    fleet.add(URL)
    with pytest.raises(UsageError, match="between 10m and 7d"):
        servers.set_maintainer(fleet.services, URL, "A team", period)


@pytest.mark.parametrize(
    ("typed", "target", "covered"),
    [("A.example", "a.example", 2), ("https://a.example/", "a.example", 2), (TYPED, URL, 1)],
)
def test_an_opt_out_without_a_path_covers_the_host(fleet, typed, target, covered):
    fleet.add(URL, "https://a.example:8443/other")
    assert servers.opt_out(fleet.services, typed) == OptOutChange(target, covered)
    assert servers.opt_in(fleet.services, typed) == OptOutChange(target, covered)
