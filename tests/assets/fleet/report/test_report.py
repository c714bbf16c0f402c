from html.parser import HTMLParser

from assets.fleet.health.status import fleet_status
from assets.fleet.ledger import membership
from assets.fleet.ledger.terms import ROUND_INTERVAL
from assets.fleet.report.page import render_page
from assets.fleet.report.summary import FleetReport
from benchmarks.probes.simulation import TOOLS, failing, healthy
from resources.clock import DAY, HOUR, MINUTE, SECOND


def test_the_figures_of_a_known_history(either_fleet):
    fleet = either_fleet
    fleet.clock.ms = start = fleet.clock() // ROUND_INTERVAL * ROUND_INTERVAL
    fleet.add("https://yesterday.example/mcp")
    fleet.round()
    membership.remove(fleet.services, "https://yesterday.example/mcp")

    fleet.clock.ms = start + DAY + 3 * SECOND
    down, *_ = fleet.add_many(4)
    fleet.prober.answer = lambda url: failing(url) if url == down else healthy(url)
    fleet.round()  # Two looks of five seconds, a second apart.
    fleet.clock.ms = start + DAY + ROUND_INTERVAL + SECOND
    fleet.add_many(3, host="crowded.example")
    fleet.round()
    fleet.clock.ms = start + DAY + 2 * ROUND_INTERVAL
    fleet.add("https://killed.example/1", "https://killed-too.example/1")
    fleet.claim()
    fleet.clock.advance(3 * MINUTE)

    document = FleetReport.read(fleet.services, 24).document
    assert (document["previous"]["jobs"], document["previous"]["signed_share"]) == (1, 1)
    current = document["current"]
    assert current == current | {
        "jobs": 9,
        "runs": 7,
        "attestations": 7,
        "jobs_without_finish_time": 2,
        "killed_workers": 1,
        "servers_checked_twice": 0,
        "hosts_with_overlap": 0,
        "runs_per_day": 7,
        "signed_share": 0.8571,
        "rounds": 3,
        "jobs_per_round": {"median": 3, "p95": 3.9, "max": 4},
        "round_seconds_from_first_job": {"median": 13, "p95": 14.8, "max": 15},
        "round_seconds_from_mark": {"median": 15, "p95": 15.9, "max": 16},
    }
    assert [(day["covered"], day["listed"]) for day in current["days"]] == [(7, 7)]
    status = fleet_status(fleet.services)
    assert (status["servers"], status["open_jobs"], status["due"]) == (9, 2, 0)
    assert status["statuses"] == {"ok": 6, "unreachable": 1, "unchecked": 2}
    assert status["last_24_hours"] == {"jobs": 9, "runs": 7, "signed": 6}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_a_servers_text_stays_text(fleet):
    name = '<script>x()</script><img src="x">\u202e'
    fleet.shape(operator="Ferry & <b>Co</b>", contact="probes@example.org")
    fleet.add(url := "https://a.example/mcp?a=1&b='2'")
    fleet.round()
    fleet.approve(url)
    fleet.prober.answer = lambda url: healthy(url, [*TOOLS, {"name": name}])
    fleet.round(after=18 * HOUR)
    page = Page(render_page(fleet.services, FleetReport.read(fleet.services, 72)))
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "link"}
    assert [value for attribute, value in page.attributes if attribute in ("src", "href")] == ["#operators"]
    for words in (f"{name[:-1]}\\u202e added", url, "differs from the approved", "Ferry & <b>Co</b>", "probes@example"):
        assert words in page.text


def test_an_empty_ledger_has_a_page(fleet):
    assert "The fleet is empty." in render_page(fleet.services, FleetReport.read(fleet.services, 1))
