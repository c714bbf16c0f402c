"""The published site in headless Chromium, opened from disk."""

import pytest
from playwright.sync_api import expect

from assets.fleet.actions.publish import publish_site
from assets.fleet.ledger.membership import add_listed
from benchmarks.probes.simulation import failing
from resources.mcp.urls import parse_server_url
from resources.settings import PublishSettings

URL = "https://tides.example/mcp"
MARKUP = '</script><img src=x onerror="alert(1)">'


@pytest.fixture
def site(fleet, tmp_path):
    fleet.add(URL)
    fleet.prober.answer = failing
    fleet.round()
    add_listed(fleet.services, {parse_server_url(f"https://s{n}.example/mcp"): [f"{MARKUP} {n}x"] for n in range(250)})
    fleet.services.settings = fleet.services.settings.model_copy(update={"publish": PublishSettings(max_files=100)})
    publish_site(fleet.services, tmp_path / "site")
    return tmp_path / "site"


@pytest.mark.browser
def test_the_index_is_searched_and_filtered_from_the_keyboard(site, page):
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.goto((site / "index.html").as_uri())
    rows = page.locator("tbody tr")
    page.get_by_role("button", name="Show more").press("Enter")
    expect(rows).to_have_count(200)
    page.get_by_label("Show").select_option("Down")
    expect(rows.get_by_role("link")).to_have_text([URL])
    page.get_by_label("Show").select_option("All servers")
    page.get_by_label("Search").fill("IMG 249x")
    expect(rows.locator("small")).to_have_text([f"{MARKUP} 249x"])
    rows.get_by_role("link").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(["https://s249.example/mcp"])
    page.go_back()
    expect(rows).to_have_count(1)
    assert problems == []
