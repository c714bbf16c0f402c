"""From a database's address in the settings to its back end."""

import re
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
        _refuse_mismatch(settings.bucket, address, variable)
    if address is None:
        return SqliteDatabase(name, settings.private_home() / f"{name}.sqlite")
    if address.startswith("sqlite:///"):
        return SqliteDatabase(name, (settings.folder / Path(address.removeprefix("sqlite:///")).expanduser()).resolve())

    from resources.database.budget import RequestBudget
    from resources.database.d1 import CLOUDFLARE_API, D1Database

    url = address.rstrip("/")
    if found := re.fullmatch(r"d1://([\w-]+)", url):
        if not settings.cloudflare_account_id:
            raise UsageError(f"{variable} is on D1, so CLOUDFLARE_ACCOUNT_ID must be set.")
        url = f"{CLOUDFLARE_API}client/v4/accounts/{settings.cloudflare_account_id}/d1/database/{found[1]}"
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?/d1/database/[\w-]+", url):
        raise UsageError(f"{variable} must be sqlite:///path, d1://<database id> or http(s)://…/d1/database/<id>.")
    token = settings.cloudflare_api_token.get_secret_value() if settings.cloudflare_api_token else ""
    if url.startswith(CLOUDFLARE_API) and not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"{variable} is on D1, so CLOUDFLARE_API_TOKEN must be set to a token.")
    redis = settings.cluster.redis
    budget = RequestBudget(
        settings.d1.requests_per_five_minutes,
        settings.private_home(),
        for_probes=for_probes,
        token=token if url.startswith(CLOUDFLARE_API) else "",
        redis_url=redis.get_secret_value() if redis else None,
    )
    return D1Database(name, url, token=token, budget=budget, timeout=settings.d1.timeout_seconds, progress=progress)


def _refuse_mismatch(bucket: str | None, address: str | None, variable: str) -> None:
    """A real bucket beside a scratch database, or a rehearsal copy beside a real one, is a mistake."""
    if bucket is None:
        return
    if bucket.startswith("s3://") and address is None:
        raise UsageError(f"An s3:// bucket needs its app's databases named: set {variable}.")
    if not bucket.startswith("s3://") and (address or "").startswith(("d1://", "https://api.cloudflare.com/")):
        raise UsageError(f"The bucket is a folder but {variable} is on D1. Rehearse with a sqlite:/// database.")
