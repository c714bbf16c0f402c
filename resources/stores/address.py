"""From a store's address in the settings to its back end."""

import re
from collections.abc import Callable
from pathlib import Path

from resources.clock import SECOND, Clock
from resources.errors import UsageError
from resources.settings import BUCKET, Settings, setting_name
from resources.stores.base import Store
from resources.stores.folder import FolderBucket


def open_store(settings: Settings, name: str, clock: Clock, progress: Callable[[str], None]) -> Store:
    """Nothing is contacted until the first call."""
    return open_bucket(settings, clock) if name == BUCKET else _open_namespace(settings, name, clock, progress)


def _open_namespace(settings: Settings, name: str, clock: Clock, progress: Callable[[str], None]) -> Store:
    variable = f"kv.{name}"
    if not (address := settings.kv.get(name)):
        known = f" Under `kv` there is: {', '.join(settings.kv)}." if settings.kv else ""
        raise UsageError(f"There is no store {name}. Set {variable} to kv://<namespace id>.{known}")
    if "://" not in address:
        from resources.stores.kv_file import KvFile

        return KvFile(name, (settings.folder / Path(address).expanduser()).resolve(), clock)

    from resources.cloudflare import find_endpoint
    from resources.stores.kv import KvNamespace

    if not (endpoint := find_endpoint(settings, variable, address, "kv", "storage/kv/namespaces")):
        raise UsageError(f"{variable} must be kv://<namespace id>, http(s)://…/storage/kv/namespaces/<id> or a file.")
    settling_ms = settings.storage.kv_settling_seconds * SECOND
    return KvNamespace(name, endpoint, timeout=settings.d1.timeout_seconds, settling_ms=settling_ms, progress=progress)


def open_bucket(settings: Settings, clock: Clock) -> Store:
    if settings.bucket is None:
        other = f', or give each [[table]] its namespace, as in store = "{min(settings.kv)}"' if settings.kv else ""
        raise UsageError(f"No bucket is set. Set EDGEKEEPER_BUCKET to a folder or to s3://name{other}.")
    if "://" not in settings.bucket:
        return FolderBucket((settings.folder / Path(settings.bucket).expanduser()).resolve(), clock)
    named = re.fullmatch(r"s3://([\w.-]+)/?", settings.bucket, re.ASCII)
    if not named:
        raise UsageError(f"{setting_name(BUCKET)} must be a folder or s3://name, with no path after the name.")
    r2, account = settings.r2, settings.cloudflare_account_id
    if not (r2.endpoint or account):
        raise UsageError("An s3:// bucket needs CLOUDFLARE_ACCOUNT_ID or EDGEKEEPER_R2__ENDPOINT.")
    if not (r2.access_key_id and r2.secret_access_key):
        raise UsageError("An s3:// bucket needs EDGEKEEPER_R2__ACCESS_KEY_ID and EDGEKEEPER_R2__SECRET_ACCESS_KEY.")

    from resources.stores.s3 import S3Bucket

    return S3Bucket(
        named[1],
        endpoint=r2.endpoint or f"https://{account}.r2.cloudflarestorage.com",
        key_id=r2.access_key_id.get_secret_value(),
        secret=r2.secret_access_key.get_secret_value(),
        concurrency=r2.concurrency,
    )
