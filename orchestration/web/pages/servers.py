"""The fleet, one server, and the review that comes before an approval."""

from contextlib import suppress

from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from assets.fleet.actions.keys import key_document
from assets.fleet.actions.review import review
from assets.fleet.actions.servers import unmasked
from assets.fleet.health.availability import read_availability
from assets.fleet.health.concerns import concerns_of
from assets.fleet.health.search import FILTERS, search_servers
from assets.fleet.ledger.history import ToolsChanged, envelope_of_job, job_history
from assets.fleet.ledger.records import ServerRecord, read_servers
from assets.fleet.ledger.tables import servers
from assets.fleet.site.masking import masked_url, url_secrets
from assets.fleet.site.server_page import ServerPage, read_server_pages
from assets.fleet.site.tool_text import shown_history
from orchestration.web.pages.context import PageContext, link
from orchestration.web.pages.paging import PER_PAGE, page_number
from resources.errors import UsageError
from resources.mcp.urls import parse_server_url

_JOBS_SHOWN = 20
_LONGEST_SEARCH = 200


def server_link(server: ServerRecord, *path: str) -> str:
    """A URL with a secret stays out of the address bar."""
    is_plain = masked_url(server.url) == server.url
    return link("server", *path, url=server.url) if is_plain else link("server", *path, id=server.id)


def fleet_page(context: PageContext, request: Request) -> Response:
    text, chosen = (
        request.query_params.get("q", "").strip()[:_LONGEST_SEARCH],
        request.query_params.get("show") or "all",
    )
    if chosen not in FILTERS:
        raise UsageError(f"The fleet can be filtered by: {', '.join(FILTERS)}.")
    page = page_number(request)
    found = search_servers(context.services, text, chosen, (page - 1) * PER_PAGE, PER_PAGE)
    availability = read_availability(context.services, [server.id for server in found.servers], days=30)
    rows = [ServerPage(server, availability[server.id], None, None, []) for server in found.servers]
    values = {"text": text, "chosen": chosen, "page": page, "per_page": PER_PAGE, "server_link": server_link}
    return context.render(request, "fleet.html", counts=found.counts, rows=rows, **values)


def server_page(context: PageContext, request: Request) -> Response:
    services, server = context.services, named_server(context, request.query_params)
    return context.render(
        request,
        "one_server.html",
        page=read_server_pages(services, [server])[0],
        concerns=concerns_of(server, services.now()),
        jobs=job_history(services, server.id, _JOBS_SHOWN),
        server_link=server_link,
    )


def preview_approval(context: PageContext, request: Request) -> Response:
    reviewed = review(context.services, named_server(context, request.query_params).url)
    server = reviewed.server
    events = shown_history([ToolsChanged(server.id, server.tools_seen_at or 0, reviewed.changes)])
    changes = events[0] if events else None
    values = {"server": server, "secrets": url_secrets(server.url), "changes": changes, "server_link": server_link}
    return context.render(request, "preview_approval.html", **values)


def envelope(context: PageContext, request: Request) -> Response:
    if not (found := envelope_of_job(context.services, request.path_params["job"])):
        raise HTTPException(404, "That check has no signed attestation, or it has expired.")
    return Response(found, media_type="application/json")


def public_keys(context: PageContext, request: Request) -> Response:
    return JSONResponse(key_document(context.services.settings).model_dump())


def named_server(context: PageContext, form: ImmutableMultiDict[str, str]) -> ServerRecord:
    """By its id, its URL, or its URL as Dagster's screens and the alerts mask it."""
    if (number := form.get("id", "")).isascii() and number.isdigit():
        which = servers.c.id == int(number[:15])
    else:
        which = servers.c.url == parse_server_url(unmasked(context.services, form.get("url", ""))).url
    if not (found := read_servers(context.services, which)):
        raise HTTPException(404, "That server is not in the fleet.")
    return found[0]


def job_url(context: PageContext, server: ServerRecord) -> str:
    """A run's record keeps its config, so it gets the masked URL wherever that names one server."""
    with suppress(UsageError):
        unmasked(context.services, shown := masked_url(server.url))
        return shown
    return server.url
