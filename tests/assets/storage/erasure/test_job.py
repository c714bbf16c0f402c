import dagster as dg
import pytest

from assets.storage.records.tombstones import account_digest
from orchestration.dagster_resources import resources_of
from orchestration.storage.accounts import definitions
from resources.errors import BucketError
from tests.assets.storage.erasure.account import SIGNED_IN
from tests.support.migration import ADA


@pytest.fixture
def launch(migration):
    """As the launchpad does: with nothing but the run's configuration."""
    job = next(iter(definitions(migration.services.settings, migration.catalogue).jobs))

    def start(**config):
        run_config = {"ops": {"erase_account": {"config": config}}}
        resources = resources_of(migration.services)
        return job.execute_in_process(run_config, start.instance, raise_on_error=False, resources=resources)

    start.instance = dg.DagsterInstance.ephemeral()
    return start


def test_a_run_is_a_preview_unless_it_is_confirmed(migration, launch):
    migration.put(f"{ADA}CONFIG.json", {})

    assert launch(account=ADA).output_for_node("erase_account")["objects"] == {"users/": 1}
    assert len(migration.bucket.listing(ADA)) == 1
    assert launch(account=ADA, confirm=True).output_for_node("erase_account")["erased"]
    assert migration.bucket.listing(ADA) == []


def test_a_scope_with_a_sign_in_id_is_refused_before_a_run_exists(launch):
    with pytest.raises(dg.DagsterConfigMappingFunctionError) as refusal:
        launch(account=SIGNED_IN, confirm=True)

    assert "Give the reference" in str(refusal.value.__cause__)
    assert launch.instance.get_runs() == []


def test_a_reference_starts_an_erasure_and_resumes_it_once_the_scope_is_empty(migration, launch):
    migration.put(f"{SIGNED_IN}CONFIG.json", {})
    migration.put("links/apple-1.json", {"scope": SIGNED_IN})
    migration.bucket.broken["links/apple-1.json"] = BucketError("InternalError")
    config = {"account": account_digest(SIGNED_IN), "confirm": True}

    assert not launch(**config).success
    migration.bucket.broken.clear()
    assert launch(**config).success

    assert migration.bucket.listing("") == []
    assert not launch(**config).success  # Nothing is left that the reference could stand for.


def test_the_command_previews_erases_and_refuses(edgekeeper):
    (scope := edgekeeper.folder / "bucket" / SIGNED_IN).mkdir(parents=True)
    (scope / "CONFIG.json").touch()
    edgekeeper.environment["EDGEKEEPER_BUCKET"] = "bucket"
    edgekeeper("init")

    assert "not exactly one scope" in edgekeeper("erase", "users/", "--yes", status=2).stderr
    assert "Nothing was changed" in edgekeeper("erase", SIGNED_IN).stdout
    assert scope.exists()
    erased = edgekeeper.json("erase", SIGNED_IN, "--yes")

    assert (erased["erased"], erased["objects"], scope.exists()) == (True, {"users/": 1}, False)
    files = [file for file in (edgekeeper.folder / ".edgekeeper").rglob("*") if file.is_file()]
    assert [file.name for file in files if b"abc0222" in file.read_bytes()] == []
