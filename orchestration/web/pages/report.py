"""The fleet's report, as the job `probe_report` last made it: reading a large ledger takes seconds."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from assets.fleet.report.saved import report_file, saved_report
from assets.fleet.report.wording import figure_headings, figure_rows
from orchestration.web.pages.context import PageContext
from resources.clock import from_iso


def report_page(context: PageContext, request: Request) -> Response:
    report = saved_report(context.services.settings)
    table = [figure_headings(report), *figure_rows(report)] if report else []
    made_at = report and from_iso(report["current"]["end"])
    return context.render(request, "report.html", report=report, figures=table, made_at=made_at)


def page_to_publish(context: PageContext, request: Request) -> Response:
    if not (file := report_file(context.services.settings, "html")).exists():
        raise HTTPException(404, "No report has been made yet.")
    return FileResponse(file, headers={"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"})
