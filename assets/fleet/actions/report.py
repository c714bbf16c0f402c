"""Making the report. Importing this imports pandas."""

from pathlib import Path

from assets.fleet.report.summary import FleetReport
from resources.services import Services


def make_report(services: Services, hours: int, page: Path | None = None) -> FleetReport:
    """The figures of the last `hours`, which are also written to `page` as HTML."""
    report = FleetReport.read(services, hours)
    if page:
        from assets.fleet.report.page import render_page

        page.write_text(render_page(services, report), "utf-8")
    return report
