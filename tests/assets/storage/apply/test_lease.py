"""One writer for each table and shard."""

import subprocess
import sys

import pytest

from assets.storage.apply.lease import writer_lease
from resources.clock import MINUTE
from resources.errors import EdgekeeperError
from resources.services import Services
from resources.settings import Settings
from tests.support.migration import ADA, article, once


@pytest.fixture
def settings(settings):
    return Settings(**settings.model_dump() | {"storage": {"lease_wait_seconds": 0}})


def test_one_writer_for_each_shard(either_migration):
    m = either_migration
    m.services.settings = m.services.settings.model_copy(
        update={"storage": m.services.settings.storage.model_copy(update={"lease_wait_seconds": 0})}
    )
    with writer_lease(m.services, m.catalogue.select(["articles"]), "a test", ["a"]):
        for blocked in (m.backfill, lambda: m.set_phase("dual-write")):
            with pytest.raises(EdgekeeperError, match="articles is being written by a test"):
                blocked()
        m.backfill("articles", shards=["b"])
        m.backfill("invites")
        m.run("check")
    assert m.backfill().tables
    assert m.sql("SELECT * FROM leases", "ops").rows == []


def test_a_run_that_lost_its_lease_writes_no_more(migration):
    m = migration
    m.put(f"{ADA}articles/a.json", article())
    m.backfill()
    m.put(f"{ADA}articles/b.json", article())

    def stall_while_another_takes_over():
        m.clock.advance(10 * MINUTE)
        m.set_phase("dual-write", "articles")

    m.bucket.before = once(stall_while_another_takes_over, lambda call, keys: call == "get")
    with pytest.raises(EdgekeeperError, match="another writer took over"):
        m.backfill()
    assert m.column("articles", "stem") == ["a"]


def test_the_lease_of_a_killed_process_is_not_waited_for(migration, settings):
    m = migration
    program = """
import os, signal
from assets.storage.apply.lease import writer_lease
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.services import Services
from resources.settings import load_settings
with writer_lease(Services(load_settings()), VOICEDROP.tables, "a doomed run"):
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program], env=settings.handed_down()).returncode == -9
    assert m.sql("SELECT DISTINCT purpose FROM leases", "ops").rows == [("a doomed run",)]
    with Services(settings) as now, writer_lease(now, m.catalogue.tables, "the next run"):
        assert m.sql("SELECT DISTINCT purpose FROM leases", "ops").rows == [("the next run",)]
