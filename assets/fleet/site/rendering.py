"""The Jinja environment of the fleet's pages."""

from pathlib import Path

import jinja2

from assets.fleet.ledger.terms import DEFAULT_PERIOD
from assets.fleet.probe.prober import user_agent
from assets.fleet.probe.tools import visible
from assets.fleet.site import charts
from assets.fleet.site.masking import masked, masked_url
from assets.fleet.site.server_page import DAYS_SHOWN, date_of
from assets.pages.rendering import page_environment
from resources.mcp.budget import ProbeBudget
from resources.settings import Settings
from resources.signing.keys import KEYS_PATH

TEMPLATES = Path(__file__).with_name("templates")


def fleet_environment(settings: Settings, *template_folders: Path) -> jinja2.Environment:
    """With all that `server_content.html` and `operators_content.html` need."""
    environment = page_environment(*template_folders, TEMPLATES)
    environment.filters |= {"masked": masked, "masked_url": masked_url, "visible": visible}
    environment.globals |= {
        "charts": charts,
        "days_shown": DAYS_SHOWN,
        "date_of": date_of,
        "probe": settings.probe,
        "user_agent": user_agent(settings.probe.contact),
        "budget": ProbeBudget(),
        "default_period": DEFAULT_PERIOD,
        "keys_file": KEYS_PATH.removeprefix("/"),
        "site_name": settings.probe.operator or "MCP server status",
    }
    return environment
