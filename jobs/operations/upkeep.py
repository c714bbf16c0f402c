"""`doctor` and `backup`, as jobs. A restore has none, since the server must be stopped for it."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from assets.display import OVERVIEW_PAGE, counted
from jobs.actions import Ending, action_job, finish
from resources.clock import Clock, to_iso
from resources.services import Databases, Services
from resources.settings import Settings


class BackupConfig(dg.Config):
    file: str | None = Field(None, description="On the server. By default a new file under `backups` in the home.")


@action_job("doctor")
def try_connections(settings: dg.ResourceParam[Settings], clock: dg.ResourceParam[Clock]) -> Ending:
    """Try every connection and permission that the settings need. It changes nothing in the app's data."""
    from assets.operations.doctor import diagnose, trials

    with Services(settings, clock=clock) as services:  # Its own connections, since opening them is what it tries.
        found = [diagnose(trial) for trial in trials(services)]
    failed, warned = ([each for each in found if each.status == status] for status in ("failed", "warning"))
    yield from finish(
        f"All {len(found)} trials passed" + (f", with {counted(len(warned), 'warning')}." if warned else "."),
        OVERVIEW_PAGE,
        failure=f"{len(failed)} of {len(found)} failed, first {failed[0].name}: {failed[0].detail}" if failed else None,
        trials=map(vars, found),
    )


@action_job("backup")
def copy_ops(config: BackupConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Copy the ops database and the signing key into one file on the server. Keep it as secret as the key."""
    from assets.operations.backup import back_up

    services = Services.using(databases)
    if config.file:
        file = services.settings.folder / Path(config.file).expanduser()
    else:
        file = services.settings.private_home() / "backups" / f"{to_iso(services.now())[:19].replace(':', '')}.sqlite"
        file.parent.mkdir(exist_ok=True)
    copied = back_up(services, file)
    key = " and the signing key" if copied.has_key else ""
    yield from finish(f"Saved {counted(sum(copied.rows.values()), 'row')}{key} in {file}.", OVERVIEW_PAGE)
