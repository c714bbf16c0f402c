"""What every page is given."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import dagster as dg
import jinja2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse

from assets.fleet.probe.tools import visible
from assets.fleet.site.rendering import fleet_environment
from assets.storage.catalogue import Catalogue
from assets.storage.load import load_catalogue
from orchestration.web.pages.launching import Launcher
from orchestration.web.pages.outcome import read_outcome
from resources.clock import MINUTE, duration_in_words
from resources.database.address import OPS
from resources.services import Services

ROOT = "/edgekeeper/"
_LONGEST_CELL = 4000
_REFRESH_SECONDS, _REFRESH_SECONDS_ON_D1 = 10, 60  # Rounds and runs need D1's request limit more than a page does.


def link(*path: str, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return ROOT + "/".join(quote(part, safe="") for part in path) + (f"?{given}" if given else "")


def asset_link(*path: str) -> str:
    return "/assets/" + "/".join(quote(part, safe="") for part in path)


@dataclass
class PageContext:
    services: Services
    instance: dg.DagsterInstance
    launcher: Launcher

    def __post_init__(self) -> None:
        self.started_at = self.services.now()

    @cached_property
    def catalogue(self) -> Catalogue:
        if not self.services.settings.has_storage:
            raise HTTPException(404, "No bucket or namespace is set, so there are no tables.")
        return load_catalogue(self.services.settings)

    def render(self, request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        run_id = request.query_params.get("run")
        outcome = read_outcome(self.instance, run_id) if run_id else None
        page = self._templates.get_template(template).render(
            query=request.query_params, outcome=outcome, now=self.services.now(), **values
        )
        return HTMLResponse(page, status)

    @cached_property
    def _templates(self) -> jinja2.Environment:
        services = self.services
        environment = fleet_environment(services.settings, Path(__file__).with_name("templates"))
        environment.filters |= {"ago": self._ago, "number": "{:,}".format, "sentence": _sentence, "cell": _cell}
        environment.globals |= {
            "root": ROOT,
            "site_name": "Edgekeeper",
            "link": link,
            "asset_link": asset_link,
            "refresh_seconds": self._refresh_seconds,
        }
        return environment

    def _refresh_seconds(self) -> int:
        return _REFRESH_SECONDS_ON_D1 if self.services.database(OPS).is_metered else _REFRESH_SECONDS

    def _ago(self, time: int) -> str:
        age = self.services.now() - time
        return "just now" if age < MINUTE else f"{duration_in_words(age)} ago"


def _cell(value: object) -> str:
    """A revealed value, with its invisible characters spelt out."""
    text = repr(value) if not isinstance(value, str) else value or '""'
    shown = "\n".join(map(visible, text[:_LONGEST_CELL].split("\n")))
    return shown + f"… ({len(text):,} characters)" * (len(text) > _LONGEST_CELL)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith("."))
