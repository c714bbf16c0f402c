"""What people are told about watched servers, and what the asset check says."""

from dataclasses import replace

import pytest

from assets.checks import Severity
from assets.fleet.actions.servers import pause, set_maintainer
from assets.fleet.health.alerting import send_server_alerts
from assets.fleet.health.descriptions import list_servers
from assets.fleet.health.watched import check_watched
from assets.fleet.ledger import outbox
from assets.fleet.probe.hygiene.scan import HygieneHit
from assets.fleet.probe.observation import ServerStatus
from benchmarks.probes.simulation import TOOLS, failing, healthy
from resources.alerts import destinations
from resources.clock import DAY, MINUTE
from resources.mcp.reasons import TransportCode
from resources.settings import AlertSettings
from tests.support.inbox import inbox

URL = "https://own.example/mcp"


class Watcher:
    def __init__(self, fleet, box):
        self.fleet, self.box = fleet, box
        fleet.configure(alerts=AlertSettings(urls=[box.url]))
        fleet.declare({URL: ""})

    def round(self, answer=healthy, after=5 * MINUTE):
        """The titles of the messages that it led to."""
        self.fleet.prober.answer = answer
        self.fleet.round(after=after)
        return self.tick()

    def tick(self):
        before = len(self.box.messages)
        self.errors = send_server_alerts(self.fleet.services)
        return [message["title"].removeprefix("Edgekeeper: ") for message in self.box.messages[before:]]

    @property
    def text(self):
        return self.box.messages[-1]["message"]


@pytest.fixture
def watcher(fleet):
    with inbox() as box:
        yield Watcher(fleet, box)


def test_one_incident_is_one_alert_and_one_recovery(either_fleet):
    with inbox() as box:
        watcher = Watcher(either_fleet, box)
        assert watcher.round() == []
        assert watcher.round(failing) == [f"{URL} is down"]
        assert ": no HTTP reply came.\n" in watcher.text
        assert watcher.text.endswith(f"servers show {URL}\n\nhttp://127.0.0.1:3000/assets/d1/ops/servers?view=checks")
        result = check_watched(either_fleet.services)
        assert (result.passed, result.severity, URL in result.description) == (False, Severity.ERROR, True)
        assert watcher.round(failing) == watcher.tick() == []
        assert (watcher.round(), watcher.round()) == ([f"{URL} has recovered"], [])
        assert "after 10 minutes" in watcher.text
        assert check_watched(either_fleet.services).passed


def test_a_listed_server_is_told_of_once_it_is_watched_and_a_paused_one_is_not_failing(watcher):
    fleet, listed = watcher.fleet, "https://listed.example/s/9f8Kq2LmZx7Tb4Vw/mcp"
    fleet.add(listed)
    assert watcher.round(lambda url: failing(url) if url == listed else healthy(url)) == []
    assert check_watched(fleet.services).passed
    assert [server["url"] for server in list_servers(fleet.services, failing=True)] == [listed]
    set_maintainer(fleet.services, listed, "them", "1h")
    (title,) = watcher.tick()
    assert ("listed.example" in title, "9f8K" in title + watcher.text) == (True, False)
    pause(fleet.services, listed)
    assert (check_watched(fleet.services).passed, list_servers(fleet.services, failing=True)) == (True, [])


def test_each_warning_is_told_once(watcher):
    def seeing(**fields):
        return lambda url: replace(healthy(url, fields.pop("listed", TOOLS)), **fields)

    watcher.round()
    watcher.fleet.approve(URL)
    assert watcher.round(seeing(listed=[{"name": "a"}])) == [f"{URL} has drifted"]
    assert "a: added; search: removed." in watcher.text
    assert watcher.round(seeing(listed=[{"name": "b"}])) == watcher.round() == []
    assert watcher.round(seeing(listed=[{"name": "a"}])) == [f"{URL} has drifted"]

    hits = (HygieneHit("tool", "<!channel>\n@everyone", "description", "hidden_text"),)
    assert watcher.round(seeing(hygiene_hits=hits)) == [f"{URL} has a hygiene hit"]
    assert ("<!" in watcher.text, "@every" in watcher.text, "description" in watcher.text) == (False, False, True)
    assert watcher.round(seeing(hygiene_hits=hits)) == []
    result = check_watched(watcher.fleet.services)
    assert (result.passed, result.severity) == (False, Severity.WARNING)
    watcher.fleet.approve(URL, force=True)
    assert check_watched(watcher.fleet.services).passed

    expiring = seeing(certificate_expires_at=watcher.fleet.clock() + 15 * DAY)
    assert watcher.round(expiring) == []
    assert watcher.round(expiring, after=DAY) == [f"{URL} has a certificate about to expire"]
    assert watcher.round(expiring, after=DAY) == []


def test_a_credential_that_stops_working_is_told_and_is_no_outage(watcher):
    def refused(url):
        return failing(url, ServerStatus.REFUSED, TransportCode.CREDENTIAL_REFUSED)

    watcher.fleet.declare({URL: 'headers = { X-Key = "abc" }'})
    watcher.round()
    assert (watcher.round(refused), watcher.round(refused)) == ([f"{URL} no longer takes its credentials"], [])
    assert watcher.fleet.rows("incidents") == []


def test_what_was_not_seen_is_not_green(watcher):
    def warning():
        result = check_watched(watcher.fleet.services)
        assert (result.passed, result.severity, watcher.tick()) == (False, Severity.WARNING, [])
        return result.examples[0]["problem"]

    assert "not been checked yet" in warning()
    watcher.round()
    watcher.fleet.approve(URL)
    watcher.round(lambda url: failing(url, ServerStatus.AUTH_GATED, TransportCode.CREDENTIAL_REQUIRED))
    assert "could not see its tools" in warning()
    assert list_servers(watcher.fleet.services)[0]["has_drifted"] is None
    watcher.round(lambda url: failing(url, ServerStatus.REFUSED, TransportCode.BOT_CHALLENGE))
    assert "could not tell" in warning()
    watcher.round(lambda url: failing(url, ServerStatus.BLOCKED, TransportCode.BLOCKED_BY_POLICY))
    assert "probe.allow" in warning()
    watcher.round()
    watcher.fleet.clock.advance(DAY)
    assert "not been checked since" in warning()


def test_a_destination_that_was_away_hears_everything_in_order(watcher):
    watcher.box.status = 500
    for answer in (failing, healthy, failing):
        assert watcher.round(answer, after=DAY) == []
    assert "Alert URL 1" in watcher.errors[0]
    watcher.box.status = 200
    assert watcher.tick() == [f"{URL} is down", f"{URL} has recovered", f"{URL} is down"]


def test_alerts_that_a_dead_sender_took_go_out_after_its_lease(watcher):
    services = watcher.fleet.services
    alert = outbox.ServerAlert(1, "down", "1", URL, "Down.")
    outbox.raise_and_claim(services, [alert], [destinations(services.settings)[0].identity])
    assert watcher.tick() == []
    watcher.fleet.clock.advance(2 * MINUTE)
    assert (watcher.tick(), watcher.tick()) == ([f"{URL} is down"], [])


def test_when_much_of_the_fleet_fails_at_once_that_is_said_once(either_fleet):
    with inbox() as box:
        watcher, urls = Watcher(either_fleet, box), [f"https://s{number}.example/mcp" for number in range(8)]

        def down(*failed):
            return watcher.round(lambda url: failing(url) if url in failed else healthy(url))

        either_fleet.declare(dict.fromkeys(urls, ""))
        assert down() == []
        assert down(*urls[:6]) == ["much of the fleet is down"]
        assert ("6 of the 8 hosts" in watcher.text, urls[5] in watcher.text) == (True, True)
        assert [down(*urls) for _ in range(4)] == [[]] * 4
        assert (down(urls[0]), down(urls[0])) == (["much of the fleet has recovered"], [f"{urls[0]} is down"])
        assert (down(), down()) == ([f"{urls[0]} has recovered"], [])
        assert down(*urls[:2]) == [f"{urls[0]} is down, and 1 more"]
