import pytest

from assets.fleet.site.masking import masked_url
from benchmarks.probes.simulation import TOOLS, failing, healthy
from resources.clock import DAY
from resources.errors import DatabaseError
from tests.support.pages import Pages, values_of

UP, DOWN, DRIFTED = (f"https://{name}.example/mcp" for name in ("a-up", "b-down", "c-drifted"))
SECRET = "9f8Kq2LmZx7Tb4Vw"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def pages(fleet):
    from orchestration.launch import open_instance

    with open_instance(fleet.services.settings) as instance:
        yield Pages(fleet.services, instance)


def with_trouble(fleet):
    fleet.add(UP, DOWN, DRIFTED)
    fleet.round()
    fleet.approve(DRIFTED)
    changed = [TOOLS[0] | {"description": MARKUP}]
    fleet.prober.answer = lambda url: (
        failing(url) if url == DOWN else healthy(url, changed if url == DRIFTED else TOOLS)
    )
    fleet.round(after=DAY)


def listed(pages, **query):
    links = values_of(pages.html("servers", **query), '<td class="wide"><a href=')
    return [link.partition("%2F%2F")[2].partition(".")[0] for link in links]


def test_with_nothing_set_up_each_page_says_how_to_begin(pages):
    assert "Nothing is set up yet" in pages.text("")
    assert "No bucket or namespace is set" in pages.text("tables") + pages.text("tables/posts", 404)
    assert "Add to the fleet" in pages.text("servers")
    assert "No report has been made yet" in pages.text("report")
    assert pages.client.get("http://127.0.0.1/edgekeeperish").text == "Dagster"
    assert pages.client.get("http://127.0.0.1/edgekeeper").url.path == "/edgekeeper/"


def test_the_fleet_has_trouble_first_and_can_be_searched_and_filtered(fleet, pages):
    with_trouble(fleet)
    assert listed(pages) == ["c-drifted", "b-down", "a-up"]
    assert listed(pages, show="down") == ["b-down"]
    assert listed(pages, q="A-UP") == ["a-up"]
    assert "No server matches" in pages.text("servers", q="%' OR 1 --")
    assert MARKUP not in pages.html("servers", q=f'">{MARKUP}')
    assert "can be filtered by" in pages.text("servers", 400, show="bad")

    fleet.add_many(60)
    fleet.watched.requests.clear()
    assert "51 to 63 of 63" in pages.text("servers", page=2)
    assert len(fleet.watched.requests) == 3


def test_drift_is_reviewed_as_text_and_only_what_was_reviewed_is_approved(fleet, pages):
    with_trouble(fleet)
    assert f"{DRIFTED} Its tools have drifted from those approved. Review its tools" in pages.text("")
    review = pages.html("server/approve", url=DRIFTED)
    assert MARKUP not in review + pages.html("server", url=DRIFTED)
    assert f"- Find a page. + {MARKUP}" in pages.text("server/approve", url=DRIFTED)

    run = pages.press("approve", url=DRIFTED, tools="sha256:0000000000")
    assert "not the reviewed ones" in pages.text("server", url=DRIFTED, run=run)
    pages.press("approve", url=DRIFTED, tools=values_of(review, 'name="tools" value='))
    assert listed(pages, show="drifted") == []


def test_a_secret_in_a_url_reaches_no_page_and_no_run(fleet, pages):
    fleet.add(url := f"https://crm.example/{SECRET}/mcp")
    fleet.round()
    run = pages.press("pause", id=str(fleet.server(url)["id"]))
    assert fleet.states() == {url: "paused"}
    shown = pages.html("") + pages.html("servers") + pages.html("server", url=masked_url(url), run=run)
    assert "Resume" in shown
    assert SECRET not in shown + str(pages.launcher.launched)


def test_a_server_s_page_hands_out_its_envelopes(fleet, pages):
    with_trouble(fleet)
    links = [link for link in values_of(pages.html("server", url=UP), "href=") if "/attestations/" in link]
    envelopes = {pages.html(f"http://127.0.0.1{link}") for link in links}
    assert len(envelopes) == 2
    assert envelopes < set(fleet.column("attestations", "envelope"))
    assert "not in the fleet" in pages.text("server", 404, url="https://other.example/mcp")
    assert "no signed attestation" in pages.text(f"attestations/{10**30}", 404)


def test_a_mistyped_url_is_refused_before_any_run(pages):
    assert "URL 2 of 2" in pages.post("actions/add_servers", 400, urls=f"{UP}\nexample.com").json()["error"]
    assert pages.launcher.launched == []


def test_the_report_gives_verdicts_in_words(fleet, pages):
    with_trouble(fleet)
    pages.press("make_report")
    report = pages.text("report")
    assert "No host has two checks at once 0 hosts 0 hosts Met" in report
    assert "Both windows need 20 probe runs Not judged" in report
    assert "Not judged" in pages.text("report/probes.html")


def test_a_database_that_fails_gives_a_page_with_the_cause(fleet, pages):
    def fail(statements):
        raise DatabaseError("D1 is overloaded.")

    fleet.watched.before = fail
    assert "cannot be read just now D1 is overloaded." in pages.text("servers", 503)
