from assets.storage.actions.init import initialise
from assets.storage.logs.first_day import first_day
from assets.storage.voicedrop.catalogue import VOICEDROP


def test_a_new_home_begins_its_partitions_with_the_first_logs_and_keeps_that(services):
    for folder in ("llmlogs/2025-03-09", "minelogs/2025-02-31", "llmlogs/notes"):
        services.bucket.put(f"{folder}/1.json", b"{}")
    initialise(services, VOICEDROP)
    assert first_day(services.settings) == "2025-02-28"

    (services.settings.home / "dagster").mkdir()
    services.bucket.delete(["minelogs/2025-02-31/1.json"])
    initialise(services, VOICEDROP)
    assert first_day(services.settings) == "2025-02-28"
