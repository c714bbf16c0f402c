"""The storage half as Dagster sees it: assets, jobs, checks, the schedule and the sensor."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from assets.storage.actions.sync import Mode
from orchestration.builder import build_definitions
from orchestration.launch import open_instance
from orchestration.storage.runs import run_checks, run_sync
from resources.clock import DAY, HOUR
from tests.support.migration import ADA, BEN, article, post

PREFIXES = "users llmlogs minelogs shares refhits community links invites config assets debug other".split()


def key(text):
    return dg.AssetKey.from_user_string(text)


@pytest.fixture
def m(migration):
    migration.clock.ms = migration.clock() // DAY * DAY + HOUR
    migration.put(f"{ADA}articles/a.json", article())
    migration.put(f"{BEN}articles/b.json", article())
    migration.put("community/P1.json", post("P1"))
    migration.put("feedback/1.json", "12345")
    return migration


@pytest.fixture
def instance(settings):
    with open_instance(settings) as opened:
        yield opened


def test_every_prefix_and_table_is_a_described_asset_with_true_lineage(services):
    definitions = build_definitions(services)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert {name for name in specs if name.startswith("r2/")} == {f"r2/{name}" for name in PREFIXES}
    assert [sum(name.startswith(f"d1/{db}/") for name in specs) for db in ("core", "usage", "reco")] == [12, 6, 2]
    for name, spec in specs.items():
        assert spec.description, name
        assert spec.group_name != "default", name
        assert "dagster/column_schema" in spec.metadata or not name.startswith(("r2/", "d1/")), name
    assert {dep.asset_key.to_user_string() for dep in specs["d1/reco/community_posts"].deps} == {
        *("r2/community", "r2/users", "r2/shares", "d1/core/community_reports")
    }
    first_step = {name for name, spec in specs.items() if spec.tags.get("step") == "P1"}
    assert first_step == {f"d1/core/{name}" for name in ("refhits", "invites", "share_stats", "prompt_shares")}
    assert len(specs["d1/core/articles"].partitions_def.get_partition_keys()) == 17
    assert specs["d1/core/invites"].partitions_def is None


def test_a_check_goes_red_and_a_reconcile_turns_it_green(m, instance):
    backfill = run_sync(m.services, m.catalogue, Mode.BACKFILL, m.catalogue.tables)
    assert (backfill.exit_status, backfill.tables["articles"]["inserted"]) == (0, 2)
    assert len(instance.get_materialized_partitions(key("d1/core/articles"))) == 17
    other = instance.get_latest_materialization_event(key("r2/other")).asset_materialization.metadata
    assert (other["objects"].value, other["bytes"].value) == (1, 5)
    assert len(m.bucket.listed) == len(set(m.bucket.listed))

    m.insert("articles", user_sub="users/001234.abc/", stem="stray")
    checks = run_checks(m.services)
    (red,) = checks.failed_checks
    assert (checks.exit_status, red["asset"], red["name"]) == (1, "d1/core/articles", "count_parity")
    assert [red["metadata"][name] for name in ("source_count", "table_count", "same", "extra")] == [2, 3, 2, 1]
    assert red["metadata"]["examples"][0]["row"] == "users/***/, stray"
    (observed,) = instance.fetch_observations(key("d1/usage/ledger"), limit=1).records
    assert observed.asset_observation.metadata["dagster/row_count"].value == 0

    articles = m.catalogue.select(["articles"])
    assert run_sync(m.services, m.catalogue, Mode.RECONCILE, articles, ["a"]).exit_status == 1
    assert run_sync(m.services, m.catalogue, Mode.BACKFILL, articles, ["other"]).exit_status == 1
    repaired = run_sync(m.services, m.catalogue, Mode.RECONCILE, articles, ["other"])
    assert (repaired.exit_status, repaired.tables["articles"]["deleted"]) == (0, 1)


def test_a_launch_without_a_partition_covers_every_shard(m, instance):
    job = build_definitions(m.services).resolve_job_def("backfill")
    assert job.execute_in_process(instance=instance).success
    assert m.column("articles", "stem") == ["a", "b"]


@pytest.mark.parametrize(
    ("job", "config", "deletes"),
    [
        ("reconcile", None, True),
        ("reconcile", {"confirm": {"articles": 1}}, True),
        ("reconcile", {"delete": False}, False),
        ("backfill", None, False),
        ("backfill", {"delete": True}, True),
        ("__ASSET_JOB", None, False),
    ],
)
def test_only_a_reconcile_deletes_unless_the_config_says_otherwise(m, job, config, deletes):
    m.backfill()
    m.remove(f"{ADA}articles/a.json")
    launched = build_definitions(m.services).get_repository_def().get_job(job)
    run_config = {"ops": {"sync_tables": {"config": config}}} if config else {}
    launched.execute_in_process(run_config, asset_selection=[key("d1/core/articles")])
    assert m.column("articles", "stem") == (["b"] if deletes else ["a", "b"])


def test_a_partition_backfill_may_bring_its_own_config(m):
    """Dagster refuses one if the job has config for its partitions."""
    assert not build_definitions(m.services).resolve_job_def("reconcile").get_run_config_for_partition_key("0")


def test_after_an_action_a_sharded_table_shows_its_new_state_and_its_checks(m, instance):
    backfill = run_sync(m.services, m.catalogue, Mode.BACKFILL, m.catalogue.tables)
    config = {"ops": {"revert_changes": {"config": {"run_id": backfill.run_id}}}}
    undone = build_definitions(m.services).resolve_job_def("undo").execute_in_process(config, instance=instance)
    shown = instance.get_latest_materialization_event(key("d1/core/articles"))
    assert (shown.run_id, shown.asset_materialization.metadata["dagster/row_count"].value) == (undone.run_id, 0)
    checks = {(found.asset_key.path[-1], found.check_name): found for found in undone.get_asset_check_evaluations()}
    assert not checks["articles", "count_parity"].passed
    assert checks["community_posts", "database_has_room"].passed


def test_the_gate_check_shows_what_blocks_and_until_when(m):
    m.backfill()
    m.set_phase("dual-write", "invites", "articles")
    runs = run_sync(m.services, m.catalogue, Mode.RECONCILE, m.catalogue.select(["invites", "articles"]))
    (closed,) = runs.failed_checks
    assert (runs.exit_status, closed["asset"], closed["name"]) == (0, "d1/core/invites", "cut_over_gate")
    assert closed["metadata"]["blockers"] == "1 of 7 clean days of dual-write"


def test_the_gate_launches_without_configuration(m):
    m.backfill()
    with pytest.raises(dg.Failure, match="refhits: needs 7 clean days"):
        build_definitions(m.services).resolve_job_def("gate").execute_in_process()


def test_the_launchpads_scaffold_changes_no_phase(m):
    job = build_definitions(m.services).resolve_job_def("set_phase")
    with pytest.raises(dg.Failure, match="No table is named"):
        job.execute_in_process({"ops": {"record_phase": {"config": {"phase": "r2-only", "tables": []}}}})


def scheduled(m, instance):
    definitions = build_definitions(m.services)
    context = dg.build_schedule_context(instance, None, definitions.resources, definitions.get_repository_def())
    requests = definitions.resolve_schedule_def("reconcile").evaluate_tick(context).run_requests
    return {key.path[-1] for request in requests for key in request.asset_selection if key.path[0] == "d1"}


def test_the_schedule_slows_down_when_stable_and_speeds_up_after_a_repair(m, instance):
    m.backfill()
    m.reconcile()
    assert len(scheduled(m, instance)) == 13
    m.clock.advance(7 * DAY)
    assert len(scheduled(m, instance)) == 13  # Not compared today.
    m.reconcile()
    assert scheduled(m, instance) == set()
    m.sql("DELETE FROM articles WHERE stem = 'a'")
    m.reconcile()
    m.reconcile()
    assert scheduled(m, instance) == {"articles"}


def test_shards_that_are_not_neighbours_share_one_run(m, instance):
    m.backfill()
    for shard in "135":
        m.put(f"users/anon-{shard}/push-token.json", {"token": "t"})
    definitions = build_definitions(m.services)
    context = dg.build_sensor_context(instance, definitions=definitions, resources=definitions.resources)
    assert len(definitions.resolve_sensor_def("bucket_changes").evaluate_tick(context).run_requests) == 1

    runs = run_sync(m.services, m.catalogue, Mode.RECONCILE, m.catalogue.select(["push_tokens"]), ["1", "5"])

    assert (runs.failure, runs.tables["push_tokens"]["inserted"]) == (None, 2)


def test_the_sensor_reconciles_only_what_changed_and_only_once(m, instance):
    definitions, cursor = build_definitions(m.services), None

    def tick():
        nonlocal cursor
        context = dg.build_sensor_context(instance, cursor, definitions=definitions, resources=definitions.resources)
        result = definitions.resolve_sensor_def("bucket_changes").evaluate_tick(context)
        cursor = result.cursor
        return [
            (
                [value for tag, value in request.tags.items() if "partition_range" in tag],
                {key.path[-1] for key in request.asset_selection if key.path[0] == "d1"},
            )
            for request in result.run_requests
        ]

    assert tick() == []
    m.backfill()
    m.put(f"{ADA}photos/1.jpg")
    assert tick() == []
    m.put(f"{ADA}push-token.json", {"token": "t"})
    m.put("users/anon-3/VoiceDrop-a.m4a")
    m.put("invites/A", {"owner": ADA, "ts": 1})
    m.outcomes("invites")  # A check that sees the change first repairs nothing.
    assert sorted(tick()) == [
        ([], {"invites"}),
        (["3", "3"], {"recordings", "mining_queue"}),
        (["a", "a"], {"push_tokens"}),
    ]
    assert tick() == []
    m.reconcile()
    m.remove("invites/A")
    assert tick() == [([], {"invites"})]


def test_the_shared_tables_run_without_a_partition_and_an_absent_own_table_only_warns(m):
    m.sql("DROP TABLE shares")
    runs = run_sync(m.services, m.catalogue, Mode.RECONCILE, m.catalogue.select(["community_posts", "shares"]))
    assert (runs.exit_status, runs.tables["community_posts"]["inserted"]) == (0, 1)
    assert {(check["asset"], check["severity"]) for check in runs.failed_checks} == {("d1/core/shares", "warning")}


@pytest.mark.parametrize(("hour", "reads_usage"), [(3, True), (4, False)])
def test_the_hourly_audit_leaves_the_bucket_alone_and_reads_usage_once_a_day(m, instance, hour, reads_usage):
    definitions, tick = build_definitions(m.services), datetime(2026, 7, 1, hour, 42, tzinfo=UTC)
    context = dg.build_schedule_context(instance, tick, repository_def=definitions.get_repository_def())
    (request,) = definitions.resolve_schedule_def("audit").evaluate_tick(context).run_requests
    job = definitions.resolve_job_def("audit").get_subset(
        asset_selection=set(request.asset_selection), asset_check_selection=set(request.asset_check_keys)
    )
    result = job.execute_in_process(instance=instance)
    assert len(result.get_asset_check_evaluations()) == len(request.asset_check_keys) > 5
    assert (m.bucket.listed, bool(m.databases["usage"].requests)) == ([], reads_usage)
