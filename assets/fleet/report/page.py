"""The report as one HTML page that loads nothing and runs nothing."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from assets.fleet.ledger.history import ToolsChanged, servers_with_changes, tool_history
from assets.fleet.ledger.tables import tool_changes
from assets.fleet.ledger.terms import ServerState
from assets.fleet.report.figures import Figures
from assets.fleet.report.summary import FleetReport
from assets.fleet.site.rendering import fleet_environment
from assets.pages.rendering import minute
from resources.services import Services

_BARS = 72
_CHANGES_IN_DETAIL = 200


@dataclass(frozen=True, slots=True)
class Plot:
    """For each stretch of the window, a bar for the whole and one in front of it for the part."""

    title: str
    whole: str
    part: str
    bars: list[tuple[str, float, float]]

    @property
    def top(self) -> float:
        highest = max(1, *(whole for _, whole, _ in self.bars))
        step = 2 * 10 ** math.floor(math.log10(highest) - 0.5)
        return float(math.ceil(highest / step) * step)


def render_page(services: Services, report: FleetReport) -> str:
    current = report.current
    is_recent = tool_changes.c.seen_at >= current.start
    changes: dict[int, list[ToolsChanged]] = defaultdict(list)
    for event in tool_history(services, is_recent, _CHANGES_IN_DETAIL):
        changes[event.server_id].append(event)
    is_listed = current.servers.state.isin([ServerState.ACTIVE, ServerState.PAUSED])
    listed = current.servers[is_listed & (current.servers.is_public == 1)].sort_values("url")
    listed = listed.assign(
        status=listed.status.fillna("unchecked").where(listed.state == ServerState.ACTIVE, ServerState.PAUSED.value),
        checked=listed.checked_at.map(minute, na_action="ignore").fillna("never"),
        has_changed=listed.index.isin(servers_with_changes(services, is_recent)),
    )
    environment = fleet_environment(services.settings, Path(__file__).parent)
    return environment.get_template("page.html").render(
        report=report,
        figures=report.document["current"],
        plots=_plots(current),
        drifting=_rows(listed[listed.has_changed | (listed.has_drifted == 1)]),
        changes=changes,
        statuses={status: _rows(listed[listed.status == status]) for status in listed.status.value_counts().index},
        servers=len(listed),
    )


def _plots(figures: Figures) -> list[Plot]:
    width = (figures.end - figures.start) // _BARS

    def bar_of(times: "pd.Series[int]") -> Any:
        return ((times.to_numpy() - figures.start) // width).clip(0, _BARS - 1)

    def bars(frame: pd.DataFrame) -> list[tuple[str, float, float]]:
        filled = frame.reindex(range(_BARS)).fillna(0)
        return [(minute(figures.start + bar * width), whole, part) for bar, whole, part in filled.itertuples()]

    runs = figures.jobs[["has_run", "is_signed"]].groupby(bar_of(figures.jobs.requested_at)).sum()
    seconds = figures.rounds.seconds.groupby(bar_of(figures.rounds.started_at)).agg(["max", "median"])
    return [
        Plot(f"Runs in each {width / 60_000:.3g} minutes", "all", "signed", bars(runs)),
        Plot("Seconds from a round's first job to its last finish", "slowest", "median", bars(seconds)),
    ]


def _rows(servers: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(servers[["url", "checked", "has_drifted", "has_changed"]].itertuples(name=None))
