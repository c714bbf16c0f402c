"""The check `tool_description_hygiene`, whose text comes from several requests."""

from typing import Any

import anyio.to_thread

from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.hygiene.scan import HygieneScan, Place
from assets.fleet.probe.observation import CheckId
from assets.fleet.probe.reasons import VerdictCode
from resources.mcp.reasons import Reason, TransportCode

_CHECK = CheckId.TOOL_DESCRIPTION_HYGIENE


class HygieneCheck:
    """A sign counts as soon as it is found. Clean text proves nothing until `finish` says that it was all."""

    def __init__(self, findings: ProbeFindings, cpu_seconds: float) -> None:
        self._findings = findings
        self._scan = HygieneScan(cpu_seconds)

    async def search(self, place: Place, entries: list[Any]) -> None:
        if entries:
            await anyio.to_thread.run_sync(self._scan.search, place, entries, abandon_on_cancel=True)
        if self._scan.hits:
            self._findings.hygiene_hits = self._scan.hits
            reason = Reason(VerdictCode.HYGIENE_HIT, dict(sorted(self._scan.signs.items())))
            self._findings.risk(_CHECK, reason, **self._evidence)

    def finish(self) -> None:
        if self._scan.hits:
            return
        if self._scan.is_complete:
            self._findings.hygiene_hits = ()
            self._findings.verified(_CHECK, **self._evidence)
        else:
            self._findings.interrupted(_CHECK, Reason(TransportCode.OUT_OF_TIME))

    @property
    def _evidence(self) -> dict[str, int]:
        return {"long_descriptions": self._scan.long_descriptions} if self._scan.long_descriptions else {}
