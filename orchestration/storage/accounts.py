"""The erase job, and the sensor that tells the miner of new work."""

import dagster as dg

from assets.storage.catalogue import Catalogue, Table
from assets.storage.setup import usable_tables
from jobs.storage.erase import erase_job
from resources.services import Databases, Services, Stores
from resources.settings import Settings


def definitions(settings: Settings, catalogue: Catalogue) -> dg.Definitions:
    queues = [table for table in catalogue.tables if table.name == "mining_queue"]
    webhook = settings.mining.webhook
    return dg.Definitions(
        jobs=[erase_job(catalogue)] if catalogue.accounts else [],
        sensors=[_mining_sensor(queues[0])] if queues and webhook else [],
    )


def _mining_sensor(queue: Table) -> dg.SensorDefinition:
    @dg.sensor(
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Posts each newly outstanding item of `mining_queue` to the webhook, once.",
    )
    def mining_work(databases: dg.ResourceParam[Databases], stores: dg.ResourceParam[Stores]) -> dg.SkipReason:
        from assets.storage.mining.announce import announce_new_work

        services = Services.using(databases, stores)
        assert services.settings.mining.webhook
        if not usable_tables(services, [queue]):
            return dg.SkipReason("Table mining_queue does not exist. Run `edgekeeper init`.")
        posted = announce_new_work(services, services.settings.mining.webhook.get_secret_value())
        return dg.SkipReason(f"Items posted: {posted:,}." if posted else "No new work.")

    return mining_work
