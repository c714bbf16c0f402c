import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from assets.fleet.actions import servers
from assets.fleet.actions.publish import publish_site
from assets.fleet.actions.report import make_report
from assets.fleet.attestation.verify import verify
from assets.fleet.ledger.membership import add_listed
from assets.fleet.probe.hygiene.scan import HygieneHit
from assets.fleet.probe.tools import ToolList
from assets.fleet.site.layout import SiteLayout
from assets.fleet.site.server_files import write_ranges
from benchmarks.probes.simulation import failing, healthy
from resources.clock import DAY
from resources.errors import UsageError
from resources.mcp.urls import parse_server_url
from resources.settings import PublishSettings

URL = "https://tides.example/mcp"
MARKUP = '</script><img src=x onerror="alert(1)">'


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def files(site):
    return {file.relative_to(site).as_posix(): file.read_text() for file in site.rglob("*") if file.is_file()}


def page_of(site, host="tides"):
    (folder,) = site.glob(f"servers/{host}-*")
    return {file.name: file.read_text() for file in folder.iterdir()}


def see(fleet, answer, after=DAY):
    fleet.prober.answer = answer
    fleet.round(after=after)


def describing(text):
    return lambda url: replace(healthy(url, [{"name": "find", "description": text}]), latency_ms=40)


def limit_files(fleet, most):
    fleet.services.settings = fleet.services.settings.model_copy(update={"publish": PublishSettings(max_files=most)})


def test_a_servers_page_tells_its_story_and_its_envelope_verifies(either_fleet, site):
    fleet = either_fleet
    add_listed(fleet.services, {parse_server_url(URL): ["org.example/tides"]})
    for answer in (describing("Old words."), failing, describing("New words."), failing):
        see(fleet, answer)
    publish_site(fleet.services, site)
    page = page_of(site)
    for text in (
        "Down: no HTTP reply came",
        "org.example/tides",
        "<del>- Old words.",
        "<ins>+ New words.",
        "40 <small",
    ):
        assert text in page["index.html"]
    assert re.findall(r'<i (?:class="(\w+)" )?title', page["index.html"]) == [""] * 86 + ["good", "bad"] * 2
    document = json.loads(page["server.json"])
    assert (document["uptime"]["30d"], len(document["incidents"]), document["tool_count"]) == (0.5, 2, 1)
    assert ElementTree.fromstring(page["badge.svg"]).get("aria-label") == "MCP: down"
    keys = (site / ".well-known/edgekeeper-keys.json").read_bytes()
    assert verify(page["envelope.json"].encode(), keys).payload.target.endpoint_url == URL


def test_only_what_changed_is_written_and_a_server_that_opted_out_goes(fleet, site):
    fleet.add(URL, "https://ferries.example/mcp")
    see(fleet, healthy)
    publish_site(fleet.services, site)
    (site / "servers/notes.txt").write_text("Mine.")
    fleet.clock.advance(1000)
    assert publish_site(fleet.services, site).written == 0
    servers.opt_out(fleet.services, "ferries.example")
    result = publish_site(fleet.services, site)
    assert (result.servers, result.written, result.removed) == (1, 3, 4)
    assert ("ferries" in str(files(site)), list(site.glob("servers/ferries*"))) == (False, [])
    assert files(site)["servers/notes.txt"] == "Mine."


@pytest.mark.parametrize("max_files", [20_000, 30])
def test_nothing_private_or_secret_is_published_and_text_stays_text(fleet, site, tmp_path, max_files):
    token = "Zk3pQ9vT2mXw"
    (tmp_path / "edgekeeper.toml").write_text('[[server]]\nurl = "https://inside.example/mcp"')
    add_listed(fleet.services, {parse_server_url(f"https://tides.example/{token}/mcp"): [MARKUP]})
    fleet.add_many(2)
    tools = [{"name": MARKUP, "description": f"{MARKUP}\u202e\ud800"}]
    hits = (HygieneHit("tool", MARKUP, MARKUP, "bidi_override"),)
    see(fleet, healthy)
    see(fleet, lambda url: replace(healthy(url), tools=ToolList.of(tools, f"You came by {url}"), hygiene_hits=hits))
    limit_files(fleet, max_files)
    assert publish_site(fleet.services, site).grouped == (1 if max_files == 30 else 0)
    make_report(fleet.services, 72, site / "report.html")
    published = files(site)
    assert [name for name, text in published.items() if token in name + text or "inside" in name + text] == []
    assert str(published).count("payloadType") == 2
    pages = "".join(text for name, text in published.items() if name.endswith(".html"))
    assert ("<img" in pages, "\u202e" in pages, "&lt;img src=x" in pages) == (False, False, True)
    assert "tides.example/•••/mcp" in published["index.html"]


def test_past_the_limit_on_files_servers_share_them_and_watched_ones_keep_their_own(fleet, site):
    urls = fleet.add_many(45)
    see(fleet, healthy)
    servers.set_maintainer(fleet.services, urls[-1], "ann@example.com", "1h")
    publish_site(fleet.services, site)
    limit_files(fleet, 40)
    assert publish_site(fleet.services, site).grouped == 42
    published = files(site)
    assert (len(published) <= 40, "ann@" in str(published)) == (True, False)
    listed = {row["url"]: row["page"].partition("#") for row in json.loads(published["index/0.json"])["servers"]}
    assert [url for url in urls if f"<h1>{url}</h1>" not in published[listed[url][0]]] == []
    assert listed[urls[-1]][0].startswith("servers/")
    path, _, name = listed[urls[30]]
    envelope = json.loads(published[path.replace(".html", ".json")])[name]["envelope"]
    keys = published[".well-known/edgekeeper-keys.json"].encode()
    assert verify(json.dumps(envelope).encode(), keys).payload.target.endpoint_url == urls[30]


def test_processes_write_the_same_files_as_one_does(fleet, site, tmp_path):
    fleet.add_many(45)
    see(fleet, healthy)
    layout = replace(SiteLayout.plan(fleet.services, 40), ranges=[(0, 19), (20, 39), (40, 45)])
    alone = list(write_ranges(fleet.services, tmp_path / "alone", layout, processes=1))
    shared = list(write_ranges(fleet.services, site, layout, processes=2))
    assert [len(done.rows) for done in shared] == [19, 20, 6]
    assert [done.rows for done in shared] == [done.rows for done in alone]
    assert files(site) == files(tmp_path / "alone") != {}


def test_ranges_hold_every_server_once_and_divide_no_group(fleet):
    fleet.add_many(2500)
    fleet.database.execute("UPDATE servers SET is_public = 0 WHERE id % 7 = 0")
    ranges = SiteLayout.plan(fleet.services, 20_000).ranges
    assert [number for first, last in ranges for number in range(first, last + 1)] == list(range(2501))
    assert [first % 20 for first, _ in ranges] == [0, 0, 0]


def test_a_huge_tool_list_makes_a_small_page(fleet, site):
    fleet.add(URL)
    for letter in '"&':
        see(
            fleet,
            lambda url, text=letter * 500: healthy(url, [{"name": f"{n}", "description": text} for n in range(400)]),
        )
    publish_site(fleet.services, site)
    assert 100_000 < len(page_of(site)["index.html"]) < 2**20


def test_a_folder_with_the_keys_or_with_another_site_is_refused(fleet, site, tmp_path):
    with pytest.raises(UsageError, match="must not be published"):
        publish_site(fleet.services, tmp_path)
    site.mkdir()
    (site / "index.html").write_text("Mine.")
    with pytest.raises(UsageError, match="was not written by"):
        publish_site(fleet.services, site)
    assert files(site) == {"index.html": "Mine."}
