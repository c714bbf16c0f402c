"""From the settings to the bucket's change feed."""

from typing import TYPE_CHECKING

from resources.clock import Clock
from resources.errors import UsageError
from resources.feeds.base import ChangeFeed
from resources.settings import Settings, setting_name
from resources.stores.address import open_bucket
from resources.stores.folder import FolderBucket

if TYPE_CHECKING:
    from resources.feeds.queue import QueueFeed


def has_feed(settings: Settings) -> bool:
    return bool(settings.bucket and (settings.follow.queue or "://" not in settings.bucket))


def require_feed(settings: Settings) -> None:
    if not settings.bucket:
        raise UsageError("Only a bucket can be followed, and none is set. KV tells nobody of its changes.")
    if not has_feed(settings):
        raise UsageError(
            'A bucket is followed through a queue. Set follow.queue = "queue://<id>": '
            "`edgekeeper doctor` prints the commands that make one."
        )


def open_feed(settings: Settings, clock: Clock) -> ChangeFeed:
    require_feed(settings)
    if settings.follow.queue:
        return open_queue(settings)

    from resources.feeds.folder import FolderFeed

    bucket = open_bucket(settings, clock)
    assert isinstance(bucket, FolderBucket)
    bucket.require_root()
    return FolderFeed(bucket.root, clock)


def open_queue(settings: Settings) -> "QueueFeed":
    from resources.cloudflare import find_endpoint
    from resources.feeds.queue import QueueFeed

    name = setting_name("follow.queue")
    if not (endpoint := find_endpoint(settings, name, settings.follow.queue or "", "queue", "queues")):
        raise UsageError(f"{name} must be queue://<id> or http(s)://…/queues/<id>.")
    return QueueFeed(endpoint, bucket_name(settings), settings.d1.timeout_seconds)


def bucket_name(settings: Settings) -> str | None:
    """None for a folder."""
    address = settings.bucket or ""
    return address.removeprefix("s3://").rstrip("/") if address.startswith("s3://") else None
