import json

import dagster as dg
import pytest

from assets.storage.access.app import App
from assets.storage.voicedrop.webhook import ITEMS_PER_POST
from orchestration.storage.accounts import definitions
from resources.errors import EdgekeeperError
from resources.services import Services
from tests.assets.storage.access.faults import cost
from tests.support.migration import ADA
from tests.support.servers import http_server


class Miner:
    """A webhook, and the sensor that posts to it. Each tick starts from new definitions, as after a restart."""

    def __init__(self, migration):
        self.migration, self.posts, self.reply, self.url = migration, [], (204, {}, b""), None

    def respond(self, method, path, headers, body):
        self.posts.append(json.loads(body)["items"])
        return self.reply

    def tick(self):
        """The items that arrived."""
        migration, self.posts = self.migration, []
        settings = migration.services.settings.model_copy(
            update={"catalogue_sections": {"mining": {"webhook": self.url}}}
        )
        services = Services(settings, bucket=migration.bucket, databases=migration.databases, clock=migration.clock)
        [sensor] = definitions(settings, migration.catalogue).sensors
        assert sensor.default_status is dg.DefaultSensorStatus.RUNNING
        with dg.build_sensor_context(resources={"databases": services.databases, "stores": services.stores}) as context:
            self.said = sensor(context).skip_message
        return [item for post in self.posts for item in post]


@pytest.fixture
def miner(migration):
    miner = Miner(migration)
    with http_server(miner.respond) as url:
        miner.url = f"{url}/hook?key=hush"
        yield miner


def upload(migration, *keys):
    for key in keys:
        migration.put(ADA + key, {"count": 1})
    migration.reconcile("mining_queue")


def test_finding_work_is_one_select_through_the_index(migration):
    upload(migration, "VoiceDrop-a.m4a", "VoiceDrop-b.m4a", "articles/VoiceDrop-b.json")
    migration.forget_calls()

    assert [row["path"] for row in App(migration.services).mining_work(10)] == ["VoiceDrop-a.m4a"]

    [query] = migration.databases["core"].statements()
    assert cost(migration) == {"SELECT": 1}
    assert "USING INDEX idx_mining_outstanding" in str(migration.sql(f"EXPLAIN QUERY PLAN {query}").rows)


def test_there_is_no_sensor_without_a_webhook(migration):
    assert not definitions(migration.services.settings, migration.catalogue).sensors


def test_an_item_is_posted_once_for_each_time_that_it_becomes_outstanding(migration, miner):
    upload(migration, "VoiceDrop-晨.m4a")
    [first] = miner.tick()
    assert (first["key"], first["kind"], first["mine_state"]) == (f"{ADA}VoiceDrop-晨.m4a", "audio", "pending")
    upload(migration, "articles/VoiceDrop-晨.minefail")
    assert miner.tick() == []
    upload(migration, "articles/VoiceDrop-晨.json")
    assert miner.tick() == []

    migration.remove(f"{ADA}articles/VoiceDrop-晨.json")
    upload(migration)
    [again] = miner.tick()
    assert (again["key"], again["id"] != first["id"], miner.tick()) == (first["key"], True, [])


@pytest.mark.parametrize("reply", [(500, {}, b"hush"), (302, {"Location": "/elsewhere"}, b""), None])
def test_a_failed_post_is_repeated_under_the_same_id_and_tells_no_secret(migration, miner, reply):
    upload(migration, "VoiceDrop-a.m4a")
    miner.reply, working = reply, miner.reply
    with pytest.raises(EdgekeeperError, match="mining webhook") as failure:
        miner.tick()
    [refused] = miner.posts
    miner.reply = working

    assert (miner.tick(), miner.tick()) == (refused, [])
    assert "hush" not in str(failure.value)
    assert failure.value.__context__ is None


def test_a_backlog_is_posted_in_batches(migration, miner):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {ITEMS_PER_POST})"
    migration.sql(f"{numbers} INSERT INTO mining_queue SELECT '{ADA}', i, i, 'audio', 'pending', 0 FROM n")

    assert len({item["key"] for item in miner.tick()}) == ITEMS_PER_POST + 1
    assert (list(map(len, miner.posts)), miner.tick()) == ([ITEMS_PER_POST, 1], [])


def test_the_sensor_says_when_its_table_is_missing(migration, miner):
    migration.sql("DROP TABLE mining_queue")

    assert miner.tick() == []
    assert "edgekeeper init" in miner.said
