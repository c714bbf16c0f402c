"""The app's own Dagster definitions: the sensor that tells the miner of new work."""

import dagster as dg

from assets.storage.voicedrop.mining import MINING_QUEUE
from assets.storage.voicedrop.webhook import MiningSettings, announce_new_work
from resources.services import Databases, Services, Stores
from resources.settings import Settings


@dg.sensor(
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Posts each newly outstanding item of `mining_queue` to the webhook, once.",
)
def mining_work(databases: dg.ResourceParam[Databases], stores: dg.ResourceParam[Stores]) -> dg.SkipReason:
    services = Services.using(databases, stores)
    webhook = MiningSettings.read(services.settings).webhook
    assert webhook
    if not services.database(MINING_QUEUE.database).execute(f"PRAGMA table_info({MINING_QUEUE.name})").rows:
        return dg.SkipReason("Table mining_queue does not exist. Run `edgekeeper init`.")
    posted = announce_new_work(services, webhook.get_secret_value())
    return dg.SkipReason(f"Items posted: {posted:,}." if posted else "No new work.")


def definitions(settings: Settings) -> dg.Definitions:
    return dg.Definitions(sensors=[mining_work] if MiningSettings.read(settings).webhook else [])
