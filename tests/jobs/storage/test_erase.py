import dagster as dg
import pytest

from assets.steps import recorded_error
from assets.storage.catalogue import account_digest
from orchestration.builder import build_definitions
from resources.clock import HOUR
from resources.errors import StoreError
from tests.assets.storage.erasure.account import SIGNED_IN
from tests.support.migration import ADA, BEN

ADAS = account_digest(ADA)


@pytest.fixture
def launch(migration, instance):
    """As the launchpad does: with nothing but the run's configuration. Returns the summary, or else the error."""
    job = build_definitions(migration.services).resolve_job_def("erase")

    def start(**config):
        run = job.execute_in_process({"ops": {"erase_account": {"config": config}}}, instance, raise_on_error=False)
        return run.output_for_node("erase_account") if run.success else str(recorded_error(instance, run.run_id))

    for scope in (ADA, BEN):
        migration.put(f"{scope}CONFIG.json", {})
    return start


def test_a_preview_allows_one_erasure(migration, launch):
    assert "no preview" in launch(account=ADA, confirm=ADAS)
    shown = launch(account=ADA)
    assert (shown["objects"], shown["erased"], len(migration.bucket.listing(ADA))) == ({"users/": 1}, False, 1)

    assert launch(account=ADA, confirm=shown["reference"])["erased"]
    assert migration.bucket.listing(ADA) == []

    migration.put(f"{ADA}CONFIG.json", {})
    assert "no preview" in launch(account=ADA, confirm=ADAS)  # The launchpad reopens like this.
    assert len(migration.bucket.listing(ADA)) == 1


def test_a_confirmation_left_in_the_launchpad_erases_no_other_account_and_runs_out(migration, launch, clock):
    launch(account=ADA)
    launch(account=BEN)

    assert "not this account's reference" in launch(account=BEN, confirm=ADAS)
    clock.advance(HOUR + 1)
    assert "no preview" in launch(account=ADA, confirm=ADAS)
    with pytest.raises(dg.DagsterInvalidConfigError):
        launch(account=ADA, confirm=True)
    assert len(migration.bucket.listing("users/")) == 2


@pytest.mark.parametrize(
    "config", [{"account": SIGNED_IN}, {"account": SIGNED_IN[:-1]}, {"account": ADA, "confirm": SIGNED_IN}]
)
def test_a_sign_in_id_fails_the_run_and_leaves_its_record(launch, instance, config):
    assert "take the reference" in launch(**config)

    [run] = instance.get_runs()
    assert (run.status, run.run_config) == (dg.DagsterRunStatus.FAILURE, {})
    assert "abc0222" not in repr([run, instance.all_logs(run.run_id)])


def test_an_unfinished_erasure_fails_its_check_and_is_finished_without_a_preview(migration, launch, instance, clock):
    migration.put(f"{SIGNED_IN}CONFIG.json", {})
    migration.put("links/apple-1.json", {"scope": SIGNED_IN})
    reference = launch(account=account_digest(SIGNED_IN))["reference"]
    migration.bucket.broken["links/apple-1.json"] = StoreError("InternalError")

    def check_passes():
        key = dg.AssetCheckKey(dg.AssetKey(["r2", "users"]), "erasures_are_finished")
        return instance.get_latest_asset_check_evaluation_record(key).evaluation.passed

    assert "could not be read" in launch(account=reference, confirm=reference)
    assert not check_passes()
    migration.bucket.broken.clear()
    clock.advance(2 * HOUR)
    assert launch(account=reference, confirm=reference)["erased"]

    assert (migration.bucket.listing("links/", SIGNED_IN), check_passes()) == ([], True)
    assert "No account" in launch(account=reference, confirm=reference)
