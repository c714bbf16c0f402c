"""The addresses of the pages, in front of Dagster's app."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import dagster as dg
import pydantic
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assets.pages.rendering import STYLESHEET
from orchestration.web.pages import overview, report, servers, tables
from orchestration.web.pages.actions import ACTIONS, Form
from orchestration.web.pages.context import ROOT, PageContext
from orchestration.web.pages.launching import GraphqlLauncher, Launcher
from resources.errors import EdgekeeperError, UsageError
from resources.services import Services

_PAGES: dict[str, Callable[[PageContext, Request], Response]] = {
    "": overview.overview,
    "tables": tables.migration,
    "tables/{name}": tables.table_page,
    "tables/{name}/repair": tables.preview_repair,
    "tables/{name}/write-back": tables.preview_write_back,
    "tables/{name}/phase": tables.preview_phase,
    "tables/{name}/settle": tables.preview_settle,
    "tables/{name}/undo": tables.preview_undo,
    "servers": servers.fleet_page,
    "server": servers.server_page,
    "server/approve": servers.preview_approval,
    "attestations/{job:int}": servers.envelope,
    "edgekeeper-keys.json": servers.public_keys,
    "report": report.report_page,
    "report/probes.html": report.page_to_publish,
}
_FILES = [STYLESHEET, *Path(__file__).with_name("static").iterdir()]
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_FIELDS = pydantic.TypeAdapter(list[tuple[str, str]])


class WithPages:
    def __init__(
        self, app: ASGIApp, services: Services, instance: dg.DagsterInstance, launcher: Launcher | None = None
    ) -> None:
        self._app, context = app, PageContext(services, instance, launcher or GraphqlLauncher(app))
        routes = [
            *(Route(ROOT + path, partial(page, context)) for path, page in _PAGES.items()),
            *(Route(ROOT + file.name, partial(_file, file)) for file in _FILES),
            Route(ROOT + "outcome", partial(_outcome, context)),
            Route(ROOT + "tables/{name}/reveal", _posted(context, tables.reveal), methods=["POST"]),
            Route(ROOT + "actions/{action}", _posted(context, _launch), methods=["POST"]),
        ]
        on_error = partial(_error, context)
        handlers = dict.fromkeys([HTTPException, EdgekeeperError, Exception], on_error)
        self._pages = Starlette(routes=routes, exception_handlers=handlers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not f"{scope['path']}/".startswith(ROOT):
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await self._pages(scope, receive, send_with_headers)


def _posted(
    context: PageContext, answer: Callable[[PageContext, Request, Form], Response]
) -> Callable[[Request], Awaitable[Response]]:
    """The guard lets only JSON change anything, so `pages.js` posts a form's fields as a list of pairs."""

    async def endpoint(request: Request) -> Response:
        try:
            fields = _FIELDS.validate_json(await request.body())
        except pydantic.ValidationError:
            raise UsageError("Send the form's fields as a JSON list of pairs of strings.") from None
        return await run_in_threadpool(answer, context, request, ImmutableMultiDict(fields))

    return endpoint


def _launch(context: PageContext, request: Request, form: Form) -> Response:
    if not (action := ACTIONS.get(request.path_params["action"])):
        raise HTTPException(404)
    return JSONResponse({"run_id": context.launcher.launch(action(context, form))})


def _outcome(context: PageContext, request: Request) -> Response:
    """What a page asks for while its run lasts. It costs no request to D1."""
    return context.render(request, "outcome.html")


def _file(path: Path, request: Request) -> Response:
    return FileResponse(path)


def _error(context: PageContext, request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, cause = error.status_code, error.detail
        case EdgekeeperError():
            status, cause = 400 if isinstance(error, UsageError) else 503, str(error)
        case _:  # Its text could hold a value. The server's log has the traceback.
            status, cause = 500, f"Edgekeeper failed with {type(error).__name__}. The server's log has the details."
    if request.method == "POST":
        return JSONResponse({"error": cause}, status)
    return context.render(request, "error.html", status, code=status, cause=cause)
