"""From a database's address in the settings to its back end."""

from collections.abc import Callable
from pathlib import Path

from resources.database.base import Database
from resources.database.sqlite import SqliteDatabase
from resources.errors import UsageError
from resources.settings import Settings, setting_name

OPS = "ops"


def open_database(
    settings: Settings, name: str, *, for_probes: bool = False, progress: Callable[[str], None] = lambda line: None
) -> Database:
    """Nothing is contacted until the first statement."""
    address = settings.db.get(name)
    variable = setting_name(f"db.{name}")
    if name != OPS:
        _refuse_mismatch(settings, address, variable)
    if address is None:
        return SqliteDatabase(name, settings.private_home() / f"{name}.sqlite")
    if address.startswith("sqlite:///"):
        return SqliteDatabase(name, (settings.folder / Path(address.removeprefix("sqlite:///")).expanduser()).resolve())

    from resources.cloudflare import find_endpoint
    from resources.database.d1 import D1Database

    if not (found := find_endpoint(settings, variable, address, "d1", "d1/database", for_probes=for_probes)):
        raise UsageError(f"{variable} must be sqlite:///path, d1://<database id> or http(s)://…/d1/database/<id>.")
    timeout = settings.d1.timeout_seconds
    return D1Database(name, found.url, token=found.token, budget=found.budget, timeout=timeout, progress=progress)


def _refuse_mismatch(settings: Settings, address: str | None, variable: str) -> None:
    """A real store beside a scratch database, or a rehearsal copy beside a real one, is a mistake."""
    bucket, is_on_d1 = settings.bucket, (address or "").startswith(("d1://", "https://api.cloudflare.com/"))
    if bucket and bucket.startswith("s3://") and address is None:
        raise UsageError(f"An s3:// bucket needs its app's databases named: set {variable}.")
    if bucket and not bucket.startswith("s3://") and is_on_d1:
        raise UsageError(f"The bucket is a folder but {variable} is on D1. Rehearse with a sqlite:/// database.")
    for name, namespace in settings.kv.items():
        if namespace.startswith("kv://") and address is None:
            raise UsageError(f"A kv:// namespace needs its app's databases named: set {variable}.")
        if "://" not in namespace and is_on_d1:
            raise UsageError(f"kv.{name} is a file but {variable} is on D1. Rehearse with a sqlite:/// database.")
