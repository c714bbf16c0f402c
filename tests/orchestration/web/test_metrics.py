import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from assets.storage.state.followers import Heartbeat, store_heartbeat
from benchmarks.probes.simulation import failing, healthy
from orchestration.web.guard import RequestGuard
from orchestration.web.login import Login
from orchestration.web.metrics import WithMetrics
from resources.clock import MINUTE
from tests.support.migration import ADA, article

TOKEN = "t" * 40
UP, DOWN = "https://up.example/mcp", "https://down.example/9f8Kq2LmZx7Tb4Vw/mcp"


def scrape(services):
    """Each sample's value, by its name and its labels' values other than `id`."""
    app = RequestGuard(WithMetrics(PlainTextResponse("Dagster"), services), Login(TOKEN))
    client = TestClient(app, base_url="http://127.0.0.1")
    assert client.get("/metrics").status_code == 401
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    assert client.get("/").text == "Dagster"
    return {
        (sample.name.removeprefix("edgekeeper_"), *(v for k, v in sample.labels.items() if k != "id")): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }


def test_only_watched_servers_have_series(fleet):
    fleet.configure(bucket=None)
    fleet.declare({UP: "", DOWN: ""})
    fleet.add_many(3)
    assert not [key for key in scrape(fleet.services) if key[0].startswith("server_")]
    fleet.round()
    fleet.prober.answer = lambda url: failing(url) if url == DOWN else healthy(url)
    fleet.round(after=5 * MINUTE)
    found = scrape(fleet.services)
    (masked,) = {key[1] for key in found if key[0] == "server_up"} - {UP}
    assert (found["server_up", UP], found["server_up", masked], "9f8K" in masked) == (1, 0, False)
    assert (found["server_uptime_ratio", masked, "24h"], found["fleet_servers", "ok"]) == (0.5, 4)


@pytest.mark.parametrize("is_fleet_readable", [True, False])
def test_storage_has_its_metrics_whatever_becomes_of_the_fleet(migration, is_fleet_readable):
    migration.put(f"{ADA}articles/a.json", article())
    migration.backfill("articles")
    if not is_fleet_readable:
        (migration.services.settings.folder / "edgekeeper.toml").write_text("[[server]]")
    found = scrape(migration.services)
    assert (found["table_rows", "articles"], found["table_parity", "articles"]) == (1, 1)
    assert (found["scrape_success", "storage"], found["scrape_success", "fleet"]) == (1, is_fleet_readable)


def test_a_follower_that_has_gone_silent_shows_a_growing_lag(migration):
    now = migration.clock()
    store_heartbeat(migration.services, Heartbeat("run", now, now + MINUTE, lag_ms=2000, backlog=7))
    names = [("follow_running",), ("follow_lag_seconds",), ("follow_backlog_events",)]
    assert list(map(scrape(migration.services).get, names)) == [1, 2, 7]
    migration.clock.advance(2 * MINUTE)
    assert list(map(scrape(migration.services).get, names)) == [0, 122, 7]
