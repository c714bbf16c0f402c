"""From a store's address in the settings to its back end."""

import re
from collections.abc import Callable
from pathlib import Path

from resources.clock import Clock
from resources.errors import UsageError
from resources.settings import BUCKET, Settings, setting_name
from resources.stores.base import Store
from resources.stores.folder import FolderBucket


def open_store(settings: Settings, name: str, clock: Clock, progress: Callable[[str], None]) -> Store:
    """Nothing is contacted until the first call."""
    if name != BUCKET:
        raise UsageError(f"There is no store {name}. Set kv.{name} to its namespace, as in kv://<namespace id>.")
    return open_bucket(settings, clock)


def open_bucket(settings: Settings, clock: Clock) -> Store:
    if settings.bucket is None:
        raise UsageError("No bucket is set. Set EDGEKEEPER_BUCKET to a folder or to s3://name.")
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
