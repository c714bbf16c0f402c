"""The figures of a window beside those of the window before it, and the criteria by which they are judged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from assets.fleet.report.criteria import criteria
from assets.fleet.report.figures import Figures
from assets.fleet.report.wording import figure_headings, figure_rows
from resources.services import Services


@dataclass(frozen=True)
class FleetReport:
    hours: int
    current: Figures
    previous: Figures

    @classmethod
    def read(cls, services: Services, hours: int) -> Self:
        return cls(hours, *Figures.with_previous(services, hours))

    @cached_property
    def document(self) -> dict[str, Any]:
        current, previous = self.current.to_json(), self.previous.to_json()
        judged = [criterion._asdict() for criterion in criteria(current, previous)]
        return {"hours": self.hours, "criteria": judged, "current": current, "previous": previous}

    @property
    def headings(self) -> tuple[str, str, str]:
        return figure_headings(self.document)

    def rows(self) -> list[tuple[str, str, str]]:
        return figure_rows(self.document)

    def markdown(self) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in [self.headings, ("---",) * 3, *self.rows()])
