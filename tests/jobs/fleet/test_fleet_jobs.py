"""The fleet's jobs as the browser launches them, and what its screens are given."""

import dagster as dg
import pytest

from assets.fleet.definitions.tables import SERVERS, WRITTEN_ELSEWHERE
from assets.fleet.health.invariants import audit_double_checks, audit_ledger
from assets.fleet.site.masking import MASK
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.operations.health import job_statuses
from resources.clock import HOUR, MINUTE
from tests.support.runs import Launchpad

SECRET = "https://a.example/mcp/sk-4f9Xq27LmZ81tRw5"
SHOWN = f"https://a.example/mcp/{MASK}"
JOBS = ("d1", "ops", "jobs")


@pytest.fixture
def launch(fleet):
    fleet.shape(allow="127.0.0.0/8")
    with dg.DagsterInstance.ephemeral() as instance:
        yield Launchpad(fleet.services, instance)


@pytest.fixture
def urls(fleet):
    """Two working servers, and one that refuses connections."""
    with SimulatedFleet(plan_fleet(2, mix={ServerKind.MODERN: 1})) as servers:
        with SimulatedFleet(plan_fleet(3, mix={ServerKind.MODERN: 1})) as stopped:
            gone = stopped.urls[-1]
        fleet.add(*servers.urls, gone)
        yield [*servers.urls, gone]


def test_a_server_is_named_as_the_screens_show_it_and_its_secret_is_never_said(fleet, launch):
    assert launch("add_servers", urls=[SECRET]) == "Added 1 server."
    assert launch("pause_server", url=SHOWN) == f"{SHOWN} is paused."
    assert (fleet.states(), launch.figures("d1", "ops", "servers")["active"]) == ({SECRET: "paused"}, 0)
    assert launch("check_server", url=SHOWN) == f"{SHOWN} cannot be checked now: it is paused."
    assert launch("resume_server", url=SHOWN) == f"{SHOWN} is active."
    assert launch("claim_server", url=SHOWN, period="1m").startswith("`period` must lie between")
    launch("claim_server", url=SHOWN, period="2h")
    assert fleet.server(SECRET)["period_ms"] == 2 * HOUR
    assert launch("opt_out", target="a.example") == "a.example has opted out, which covers 1 known server."
    assert launch("opt_in", target=SHOWN).endswith("To withdraw that: the job `opt_in`.")
    launch("opt_in", target="a.example")
    assert launch("remove_server", url=SHOWN) == f"{SHOWN} is removed."

    fleet.add(f"{SECRET}0")
    assert launch("pause_server", url=SHOWN).startswith("Several servers are shown as")


def test_a_refusal_is_one_sentence_without_a_stack_or_an_alert(launch):
    launch("pause_server", url="https://b.example/mcp")
    (failure,) = launch.run.get_step_failure_events()
    said = "https://b.example/mcp is not in the fleet. Add it with the job `add_servers`.\n"
    assert failure.step_failure_data.error.to_string() == said
    assert list(job_statuses(launch.instance, ["pause_server"], "")) == []


def test_a_round_lists_its_servers_and_refreshes_every_asset_of_the_ledger(launch, urls):
    assert launch("probe_round").endswith("2 up, 1 down, 0 not known.")
    down, *up = launch.table("servers")
    assert (down["server"], down["status"].split(",")[0], bool(down["reason"])) == (urls[2], "down", True)
    assert {row["server"] for row in up} == set(urls[:2])
    figures = {s.key.path[-1]: launch.figures(*s.key.path) for s in [SERVERS, *WRITTEN_ELSEWHERE[1:]]}
    assert all(figures.values())
    assert (figures["servers"]["dagster/row_count"], figures["jobs"], figures["incidents"]) == (
        (3, {"added": 3, "open": 0}, {"open": 1})
    )

    assert "under ten minutes old" in launch("probe_round", only_url=urls[0])
    assert not launch.run.success


def test_an_approval_takes_only_the_reviewed_tools_and_force_alone_is_refused(fleet, launch, urls):
    assert launch("check_server", url=urls[0]).startswith(f"Checked {urls[0]}: up")
    digest = launch("review_server", url=urls[0]).split("'")[1]
    assert {row["change"].split(": ")[1] for row in launch.table("changes")} == {"added"}
    assert "needs `tools`" in launch("approve_server", url=urls[0], force=True)
    assert "not the reviewed ones" in launch("approve_server", url=urls[0], tools="0" * len(digest))
    assert not fleet.server(urls[0])["approved_at"]
    launch("approve_server", url=urls[0], tools=digest)
    assert fleet.server(urls[0])["approved_tools_digest"].startswith(digest)


def test_rounds_find_a_double_check_and_keep_failures_in_view(fleet, launch):
    (url,) = fleet.add_many(1)
    fleet.round()
    fleet.services.ops.execute("UPDATE servers SET state = 'paused'")
    launch("probe_round")
    assert launch.check("no_server_checked_twice", *JOBS).passed

    columns = "server_id, host, round_id, shard, token, lease_until"
    fleet.services.ops.execute(
        f"INSERT INTO jobs ({columns}, requested_at, finished_at)"
        f" SELECT {columns}, finished_at + {MINUTE}, finished_at + {2 * MINUTE} FROM jobs"
    )
    fleet.clock.advance(5 * MINUTE)
    launch("audit")
    for _ in range(2):  # Also once it is more than an hour old.
        launch("probe_round")
        twice = launch.check("no_server_checked_twice", *JOBS)
        assert (twice.passed, twice.metadata["examples"].records[0].data) == (False, {"server": url})
        kept = launch.check("every_job_accounted_for", *JOBS)
        assert (kept.passed, "as_of" in kept.metadata, launch.check("no_host_overlap", *JOBS).passed) == (
            (False, True, True)
        )
        fleet.clock.advance(2 * HOUR)


@pytest.mark.parametrize("end", ["NULL", "requested_at + 5"])
def test_a_round_and_the_audit_agree_on_double_checks(fleet, end):
    fleet.add_many(2, host="one.example")
    fleet.round()
    fleet.services.ops.execute("UPDATE jobs SET requested_at = (SELECT min(requested_at) FROM jobs) + id")
    fleet.services.ops.execute(f"UPDATE jobs SET finished_at = {end} WHERE id = 1")
    in_round, audit = audit_double_checks(fleet.services, 24), audit_ledger(fleet.services)
    assert [result.passed for result in in_round.values()] == [True, False]
    assert in_round == {check: audit[check] for check in in_round}
