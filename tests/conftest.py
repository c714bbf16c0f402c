import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from resources.services import Services
from resources.settings import Settings
from resources.signing.key_file import KeyFile
from tests.support import mcp_server
from tests.support.command import Command
from tests.support.fleet import Fleet
from tests.support.kv import kv_server
from tests.support.migration import Migration
from tests.support.queue import queue_server
from tests.support.seams import ManualClock
from tests.support.servers import S3_KEYS, workerd_server

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")

# A developer's own services must never be reached from a test.
for variable in [name for name in os.environ if "EDGEKEEPER" in name or name.startswith(("CLOUDFLARE_", "DAGSTER_"))]:
    del os.environ[variable]
for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[variable]
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def workerd(tmp_path_factory):
    with workerd_server(tmp_path_factory.mktemp("workerd")) as engine:
        yield engine


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def kv(clock):
    with kv_server(clock) as server:
        yield server


@pytest.fixture
def settings(tmp_path):
    """A folder bucket and SQLite databases."""
    (tmp_path / "bucket").mkdir()
    return Settings(folder=tmp_path, home=tmp_path / "home", bucket="bucket")


@pytest.fixture
def real_settings(tmp_path, workerd):
    """An R2 bucket and D1 databases on workerd, for tests marked `real`."""
    return Settings(
        folder=tmp_path,
        home=tmp_path / "home",
        bucket=f"s3://{workerd.new_bucket()}",
        r2={"endpoint": workerd.s3_endpoint, "concurrency": 32, **S3_KEYS},
        db={name: workerd.new_database() for name in ("core", "usage", "reco", "ops")},
        d1={"requests_per_five_minutes": 1_000_000},
    )


@pytest.fixture(params=["embedded", pytest.param("workerd", marks=pytest.mark.real)])
def either_settings(request):
    """Runs a test on the embedded back ends, and under `make test-real` on workerd."""
    return request.getfixturevalue("settings" if request.param == "embedded" else "real_settings")


@pytest.fixture
def services(settings, clock):
    with Services(settings, clock=clock) as opened:
        yield opened


@pytest.fixture
def edgekeeper(tmp_path):
    """The command, in an empty folder."""
    return Command(tmp_path)


@pytest.fixture
def instance(settings):
    from orchestration.launch import open_instance

    with open_instance(settings) as opened:
        yield opened


@pytest.fixture
def fleet(tmp_path, clock):
    """On SQLite, with no bucket."""
    made = Fleet(Settings(folder=tmp_path, home=tmp_path / ".edgekeeper"), clock)
    yield made
    made.database.close()


@pytest.fixture
def either_fleet(either_settings, clock):
    made = Fleet(either_settings, clock)
    yield made
    made.database.close()


@pytest.fixture(scope="session")
def full():
    """The observation of a healthy MCP server."""
    return mcp_server.Server().check()


@pytest.fixture(scope="session")
def gated():
    """The observation of an MCP server that asks for credentials."""
    return mcp_server.Server(every=mcp_server.status(401, WWW_Authenticate='Bearer realm="tides"')).check()


@pytest.fixture
def key_file(tmp_path):
    return KeyFile(tmp_path / "keys" / "signing-key.json")


@pytest.fixture
def migration(settings, clock):
    """Initialised, in `r2-only`, on the embedded back ends."""
    with closing(Migration(settings, clock)) as opened:
        yield opened


@pytest.fixture
def either_migration(either_settings, clock):
    with closing(Migration(either_settings, clock)) as opened:
        yield opened


@pytest.fixture
def queue(clock):
    with queue_server(clock) as server:
        yield server
