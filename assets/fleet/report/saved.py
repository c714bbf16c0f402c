"""The latest daily report, in the home folder. Reading it needs neither the ledger nor pandas."""

import json
from pathlib import Path
from typing import Any

from resources.settings import Settings


def report_file(settings: Settings, suffix: str) -> Path:
    return settings.home / "reports" / f"probes.{suffix}"


def save_report(settings: Settings, document: dict[str, Any]) -> None:
    draft = report_file(settings, "draft")  # A page may read the file at any moment.
    draft.write_text(json.dumps(document), "utf-8")
    draft.replace(report_file(settings, "json"))


def saved_report(settings: Settings) -> dict[str, Any] | None:
    file = report_file(settings, "json")
    return json.loads(file.read_text("utf-8")) if file.exists() else None
