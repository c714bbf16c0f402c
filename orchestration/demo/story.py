"""The demo: both jobs on invented data, through the same Dagster jobs as in production."""

import shutil
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from assets.fleet.ledger.membership import add_servers
from assets.storage.access.app import App
from assets.storage.actions.init import initialise
from assets.storage.actions.sync import Mode
from assets.storage.voicedrop.articles import ARTICLES
from assets.storage.voicedrop.catalogue import VOICEDROP
from jobs.storage.sync import range_tags
from orchestration.demo.bucket import invent_objects
from orchestration.demo.fleet import SimulatedFleet, SimulatedServer, plan_fleet
from orchestration.demo.history import plan_known_servers, play_month
from orchestration.demo.mid_course import app_at_work, play_dual_write
from orchestration.fleet.starting import run_round
from orchestration.launch import run_job
from orchestration.storage.runs import CheckedRun, run_checks, run_sync
from resources.clock import DAY, HOUR, to_iso, wall_clock
from resources.errors import EdgekeeperError, UsageError
from resources.mcp.urls import parse_server_url
from resources.services import Services
from resources.settings import SETTINGS_FILE, Settings
from resources.signing.key_file import KeyFile
from resources.stores.folder import FolderBucket

_MARKER = "ABOUT.txt"
_SETTINGS = 'bucket = "bucket"\n\n[probe]\nallow = ["127.0.0.0/8"]\n'
_DUE = 21

Summary = dict[str, Any]


@contextmanager
def demo(folder: Path, *, small: bool, for_ui: bool, tell: Callable[[str], None]) -> Iterator[tuple[Settings, Summary]]:
    """Plays the story, and keeps the fleet up until the block ends. No setting is read from anywhere.

    With `for_ui` it goes on to leave an operator some work, and the app keeps writing.
    """
    started = time.monotonic()
    with _emptied(folder):
        (folder / SETTINGS_FILE).write_text(_SETTINGS, "utf-8")  # For commands typed in that folder afterwards.
        settings = Settings(folder=folder, home=folder / ".edgekeeper", **tomllib.loads(_SETTINGS))
        KeyFile.from_settings(settings).document(datetime.now(UTC) - timedelta(days=30))  # For the fleet's past.
        new, known = plan_fleet(_DUE, seconds=0 if small else (2, 5)), plan_known_servers(10 if small else 100)
        with SimulatedFleet(new + known) as fleet, ExitStack() as stack:
            with Services(settings) as services:
                summary = _migrate(services, 0.02 if small else 1, tell) | _probe(services, fleet.urls[:_DUE], tell)
                tell("Evaluating every check")
                checks = _require(run_checks(services))
            passed = len(checks.checks) - len(checks.failed_checks)
            warnings = "".join(f"; a warning from {failed['name']}" for failed in checks.failed_checks)
            tell(f"  {passed} of {len(checks.checks)} pass{warnings}.")
            if for_ui:
                _leave_work(settings, fleet, known, tell)
                stack.enter_context(app_at_work(settings))
            yield settings, summary | {"checks_passed": passed, "seconds": round(time.monotonic() - started, 1)}


def _migrate(services: Services, scale: float, tell: Callable[[str], None]) -> Summary:
    tell("Inventing a bucket")
    now = wall_clock()
    (root := services.settings.folder / "bucket").mkdir()
    an_hour_ago = FolderBucket(root, clock=lambda: now - HOUR)
    objects = sum(bool(an_hour_ago.put(key, body)) for key, body in invent_objects(scale, now=now))
    users = services.bucket.children("users/")[0]
    tell(f"  {objects:,} objects of {len(users):,} users.")
    initialise(services, VOICEDROP)

    tell("Backfilling")
    started = time.monotonic()
    backfill = _require(run_sync(services, VOICEDROP, Mode.BACKFILL, VOICEDROP.tables))
    rows = _total(backfill, "inserted")
    tell(f"  {rows:,} rows in {len(backfill.tables)} tables, at parity, in {time.monotonic() - started:.1f} s.")

    tell("Letting the app work on, and tampering with a row")
    _drift(services, users)
    drifted = run_checks(services)
    red = [check for check in drifted.failed_checks if check["severity"] == "error"]
    for check in red:
        tell(f"  Red: {check['asset']}: {check['description'].partition('. ')[0]}.")
    if not red:
        raise drifted.failure or EdgekeeperError("The demo's drift went unnoticed.")

    tell("Reconciling")
    reconcile = _require(run_sync(services, VOICEDROP, Mode.RECONCILE, VOICEDROP.tables))
    repairs = {action: _total(reconcile, action) for action in ("inserted", "updated", "deleted")}
    tell(f"  {', '.join(f'{count} {action}' for action, count in repairs.items())}. Green again.")

    tell("Summing up a week of logs")
    run_job(services, "log_summary", tags=range_tags(to_iso(now - 7 * DAY)[:10], to_iso(now - DAY)[:10]))
    return {"objects": objects, "rows": rows, "red_checks": [check["asset"] for check in red], "repairs": repairs}


def _drift(services: Services, users: list[str]) -> None:
    """In `r2-only` the app writes objects alone, so the tables fall behind."""
    app = App(services)
    writer = next(user for user in users if len([row for row in app.articles.list(user) if row["entry"]]) >= 3)
    edited, deleted, tampered = [row["stem"] for row in app.articles.list(writer) if row["entry"]][:3]
    app.recordings.save(writer, "VoiceDrop-new.m4a", b"audio")
    for stem, title in (("VoiceDrop-new", "A new walk"), (edited, "A better title")):
        app.articles.save(writer, stem, {"title": title, "body": "Along the river.", "createdAt": to_iso(wall_clock())})
    app.articles.delete(writer, deleted)
    services.database("core").execute(sa.update(ARTICLES.sql).where(ARTICLES.sql.c.stem == tampered).values(entry="{}"))


def _probe(services: Services, urls: list[str], tell: Callable[[str], None]) -> Summary:
    tell(f"Checking {len(urls)} MCP servers on loopback")
    add_servers(services, map(parse_server_url, urls), due_now=True)
    _, done = run_round(services)
    tell(f"  {done.jobs} jobs, {done.runs} runs and {done.signed} signed attestations in {done.seconds:.1f} s.")
    return {"round": {"jobs": done.jobs, "runs": done.runs, "signed": done.signed, "seconds": done.seconds}}


def _leave_work(
    settings: Settings, fleet: SimulatedFleet, known: list[SimulatedServer], tell: Callable[[str], None]
) -> None:
    tell("Playing nine days of dual-write, and a month of checks")
    play_dual_write(settings)
    play_month(settings, fleet, known)
    with Services(settings) as services:
        run_checks(services)
        run_job(services, "probe_report")
    tell("  Left for you: conflicts to settle, a gate that is open, a server that is down and one that has drifted.")


def _total(run: CheckedRun, action: str) -> int:
    return sum(table[action] for table in run.tables.values())


def _require(run: CheckedRun) -> CheckedRun:
    if run.exit_status:
        raise run.failure or EdgekeeperError(f"A check failed in the demo: {run.failed_checks[0]['description']}")
    return run


@contextmanager
def _emptied(folder: Path) -> Iterator[None]:
    """Only a folder that an earlier demo made, and no longer uses, is ever emptied."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise UsageError(f"{folder} exists, and is not the demo's. Move it away, or start from another folder.")
    try:
        lock = FileLock(folder / "running.lock", timeout=0).acquire()
    except Timeout:
        raise UsageError(f"A demo is running in {folder} already.") from None
    with lock:
        (folder / _MARKER).write_text("Each `edgekeeper demo` empties this folder.\n", "utf-8")
        for old in (folder / "bucket", folder / ".edgekeeper"):
            shutil.rmtree(old, ignore_errors=True)
        yield
