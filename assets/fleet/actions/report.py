"""Making the report. Importing this imports pandas."""

from pathlib import Path

from assets.fleet.report.saved import report_file, save_report
from assets.fleet.report.summary import FleetReport
from resources.services import Services

_DAILY_HOURS = 72


def make_report(services: Services, hours: int, page: Path | None = None) -> FleetReport:
    """The figures of the last `hours`, which are also written to `page` as HTML."""
    report = FleetReport.read(services, hours)
    if page:
        from assets.fleet.report.page import render_page

        page.write_text(render_page(services, report), "utf-8")
    return report


def make_daily_report(services: Services) -> FleetReport:
    """Kept in the home folder, for the Report page and as a page to publish."""
    (services.settings.private_home() / "reports").mkdir(exist_ok=True)
    report = make_report(services, _DAILY_HOURS, report_file(services.settings, "html"))
    save_report(services.settings, report.document)
    return report
