"""What runs and workers agree on in Redis: their queue, and which workers are alive."""

from importlib.util import find_spec
from typing import Any

from resources.digest import digest
from resources.errors import EdgekeeperError, UsageError
from resources.settings import Settings, setting_name

SILENCE_SECONDS = 15  # A worker reports every two seconds. After this long it counts as dead.
KEPT_SECONDS = 24 * 3600  # Step outputs and results outlive any run, and then go by themselves.
WORKER_DIED = "A worker has died. The next run takes up its work."
NO_WORKER = (
    "No worker is running with this bucket, these databases and this signing key. "
    "Give each worker the same settings and key file, and start `edgekeeper worker`."
)


def require_extra(module: str) -> None:
    if not find_spec(module):
        raise UsageError("The [cluster] settings need more libraries. Install Edgekeeper with its `cluster` extra.")


def redis_url(settings: Settings) -> str:
    url = settings.cluster.redis.get_secret_value() if settings.cluster.redis else ""
    if not url.startswith(("redis://", "rediss://")):
        raise UsageError("Set EDGEKEEPER_CLUSTER__REDIS to redis://… or rediss://…, the same on every machine.")
    require_extra("dagster_celery")
    if url.startswith("rediss://") and "ssl_cert_reqs=" not in url:  # Celery would take any certificate.
        url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return url


def connect(settings: Settings) -> Any:
    url = redis_url(settings)
    import redis

    try:
        client = redis.Redis.from_url(url, socket_connect_timeout=10, socket_timeout=30)
        client.ping()
    except (redis.RedisError, ValueError) as error:  # The error's own text can quote the URL.
        raise EdgekeeperError(
            f"Redis cannot be used ({type(error).__name__}). Check {setting_name('cluster.redis')}."
        ) from None
    return client


def queue_name(settings: Settings) -> str:
    """Named after the data and the key, so that a worker which would write or sign elsewhere gets no work."""
    from resources.signing.key_file import KeyFile

    key = settings.signer.url or KeyFile.from_settings(settings).document().keys[-1].key_id
    return "edgekeeper-" + digest((settings.bucket, sorted(settings.db.items()), key))


def report_alive(redis: Any, queue: str, worker: str) -> None:
    now, _ = redis.time()
    redis.zadd(f"{queue}:workers", {worker: now})
    redis.zremrangebyscore(f"{queue}:workers", 0, now - KEPT_SECONDS)


def live_workers(redis: Any, queue: str) -> list[str]:
    now, _ = redis.time()
    return [name.decode() for name in redis.zrangebyscore(f"{queue}:workers", now - SILENCE_SECONDS, "+inf")]
