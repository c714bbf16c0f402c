"""Takes the demo's migration to mid-course, and keeps its app writing."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from uuid import uuid4

import sqlalchemy as sa

from assets.storage.access.app import App
from assets.storage.actions.phase import change_phase
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import Kind, Phase, Table
from assets.storage.voicedrop.accounts import USER_PROFILES
from assets.storage.voicedrop.catalogue import VOICEDROP
from assets.storage.voicedrop.referrals import INVITES
from orchestration.demo.history import PastClock
from resources.clock import DAY, HOUR, to_iso, wall_clock
from resources.errors import EdgekeeperError
from resources.services import Services
from resources.settings import Settings
from resources.stores.folder import FolderBucket

_DAYS_OF_P1, _DAYS_OF_P3 = 9, 3
_CONFLICTS = 3
_SECONDS_BETWEEN_WRITES = 4
_RECORDINGS = 1000  # The app then starts again with the first, so a demo that is left running stops growing.


def play_dual_write(settings: Settings) -> None:
    """Step P1 is cut over but for `invites`, whose gate is open. P3 is three days into dual-write, with conflicts."""
    now, moved = wall_clock(), [table for table in VOICEDROP.tables if table.kind is Kind.MOVED]
    first, third = ([table for table in moved if table.step == step] for step in ("P1", "P3"))
    with Services(settings, clock=(clock := PastClock(now))) as services:
        for days_ago in range(_DAYS_OF_P1, 0, -1):
            clock.ms = now - days_ago * DAY
            if starting := {_DAYS_OF_P1: first, _DAYS_OF_P3: third}.get(days_ago):
                _enter(services, starting, Phase.DUAL_WRITE)
            compared = first + third * (days_ago <= _DAYS_OF_P3)
            sync(services, VOICEDROP, SyncRequest(mode=Mode.CHECK, tables=compared))
    with Services(settings) as services:
        _enter(services, [table for table in first if table is not INVITES], Phase.CUT_OVER)
        _rename_on_both_sides(services)


@contextmanager
def app_at_work(settings: Settings) -> Iterator[None]:
    """Every few seconds somebody saves a recording and its article."""
    stopping = threading.Event()

    def work() -> None:
        with Services(settings) as services:
            app, user = App(services), services.bucket.children("users/")[0][0]
            for number in cycle(range(_RECORDINGS)):
                if stopping.wait(_SECONDS_BETWEEN_WRITES):
                    return
                stem = f"VoiceDrop-live-{number}"
                app.recordings.save(user, f"{stem}.m4a", b"audio")
                article = {"title": f"Walk {number}", "body": "Along the river.", "createdAt": to_iso(wall_clock())}
                app.articles.save(user, stem, article)

    (thread := threading.Thread(target=work, name="app", daemon=True)).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _enter(services: Services, tables: Sequence[Table], phase: Phase) -> None:
    if refusal := change_phase(services, VOICEDROP, tables, phase, force=False, run_id=str(uuid4())).refusal:
        raise EdgekeeperError(refusal)


def _rename_on_both_sides(services: Services) -> None:
    """As a script would that wrote to the bucket alone, while users renamed themselves in the app."""
    core, profiles = services.database("core"), USER_PROFILES.sql
    earlier = FolderBucket(services.settings.folder / "bucket", clock=lambda: wall_clock() - HOUR // 2)
    for user, name in core.execute(sa.select(*profiles.c["user_sub", "name"]).limit(_CONFLICTS)).rows:
        file = earlier.root / (key := f"{user}ACCOUNT.json")
        earlier.put(key, json.dumps(json.loads(file.read_bytes()) | {"name": name.upper()}).encode())
        core.execute(sa.update(profiles).where(profiles.c.user_sub == user).values(name=f"{name} (walking)"))
