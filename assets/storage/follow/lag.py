"""How far following is behind, from the records alone."""

from typing import Any

from assets.checks import Check, CheckResult, Severity
from assets.storage.state.followers import Heartbeat, read_heartbeat
from resources.clock import SECOND, to_iso
from resources.feeds.address import has_feed
from resources.services import Services

KEEPS_UP = Check(
    ("follow", "changes"), "following_keeps_up", "No change has waited longer than follow.max_lag_seconds."
)


def follow_status(services: Services) -> dict[str, Any] | None:
    """None if the bucket has no feed, or is a folder that has never been followed."""
    return _status(services, read_heartbeat(services)) if has_feed(services.settings) else None


def _status(services: Services, heartbeat: Heartbeat | None) -> dict[str, Any] | None:
    if not heartbeat:
        never = dict.fromkeys(["lag_seconds", "backlog", "events", "ignored", "seen_at", "run_id", "problem"])
        return {"state": "never started", **never} if services.settings.follow.queue else None
    now = services.now()
    return {
        "state": "following" if heartbeat.is_alive(now) else "stopped" if heartbeat.is_stopped else "silent",
        "lag_seconds": round(_lag_ms(heartbeat, now) / SECOND, 1),
        "backlog": heartbeat.backlog,
        "events": heartbeat.events,
        "ignored": heartbeat.ignored,
        "seen_at": to_iso(heartbeat.seen_at),
        "run_id": heartbeat.run_id,
        "problem": heartbeat.problem or heartbeat.write_back_failure,
    }


def keeps_up(services: Services) -> CheckResult:
    is_fed, settings = has_feed(services.settings), services.settings.follow
    heartbeat = read_heartbeat(services) if is_fed else None
    status = _status(services, heartbeat) if is_fed else None
    if not status or (status["state"] != "following" and not settings.queue):
        return CheckResult(True, "The folder is not being followed, so each reconcile finds its changes.")
    start = "Start `edgekeeper ui`, or `edgekeeper follow`."
    if status["lag_seconds"] is None:
        return CheckResult(False, f"Nothing has followed the queue yet. {start}", severity=Severity.WARNING)
    figures = {name: status[name] for name in ("lag_seconds", "backlog", "events", "ignored")}
    behind = f"{status['lag_seconds']:,.0f} s behind, with a backlog of {status['backlog']:,}"
    if status["state"] == "following" and heartbeat and heartbeat.write_back_failure:
        return CheckResult(False, heartbeat.write_back_failure, figures)
    if status["lag_seconds"] <= settings.max_lag_seconds:
        return CheckResult(True, f"It is {behind}.", figures)
    if status["state"] == "following":
        return CheckResult(False, f"It is {behind}. {status['problem'] or ''}".strip(), figures)
    return CheckResult(False, f"Nothing has followed the queue since {status['seen_at']}. {start}", figures)


def _lag_ms(heartbeat: Heartbeat, now: int) -> int:
    """With no follower, a change may have waited for all the time since."""
    if heartbeat.is_alive(now):
        return heartbeat.lag_ms
    return now - heartbeat.seen_at + (heartbeat.lag_ms if heartbeat.backlog else 0)
