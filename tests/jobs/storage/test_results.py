"""What storage's jobs take from the screens, and what they show."""

import dagster as dg
import pytest

from tests.support.migration import ADA, BEN, article
from tests.support.runs import Launchpad


@pytest.fixture
def launch(migration):
    for key in (f"{ADA}articles/a.json", f"{ADA}articles/b.json", f"{BEN}articles/c.json"):
        migration.put(key, article())
    with dg.DagsterInstance.ephemeral() as instance:
        yield Launchpad(migration.services, instance)


def test_a_dry_run_takes_what_the_screens_show_and_names_rows(migration, launch):
    said = launch("dry_run", tables=["d1 / core / articles"], shards=[3, "[9...a]"])
    assert said == "A backfill would have 2 inserted."
    assert {row["row"] for row in launch.table("examples")} == {f"{ADA}, a", f"{ADA}, b"}
    assert migration.column("articles", "stem") == []


def test_a_run_shows_each_shards_own_counts_and_a_backfills_id_undoes_all_its_runs(migration, launch):
    assert launch("backfill", tags={"dagster/backfill": "abcdefgh"}) == "Compared 13 tables: 3 inserted."
    assert [(row["shard"], row["inserted"]) for row in launch.table("shards")] == [("a", 2), ("b", 1)]
    records = launch.instance.fetch_materializations(dg.AssetKey(["d1", "core", "articles"]), limit=20).records
    inserted = {record.partition_key: record.asset_materialization.metadata["inserted"].value for record in records}
    assert {shard: count for shard, count in inserted.items() if count} == {"a": 2, "b": 1}
    assert launch.check("no_plain_addresses", "d1", "core", "refhits").passed
    assert launch.check("erasures_are_finished", "r2", "users").passed

    migration.put(f"{BEN}articles/d.json", article())
    launch("backfill", tags={"dagster/backfill": "abcdefgh"})
    assert "as_of" in launch.check("no_plain_addresses", "d1", "core", "refhits").metadata
    assert launch("undo", run_id="abcdefgh") == "Undid abcdefgh: 4 deleted."
    assert migration.column("articles", "stem") == []


def test_the_gate_and_diff_show_the_id_that_settle_takes(migration, launch):
    migration.insert("invites", code="0A1B2C", owner=ADA, ts=1)
    assert launch("gate", tables=["invites"]).startswith("The gate is closed. invites: 1 conflict")
    (shown,) = launch.table("unresolved")
    launch("diff", table="d1/core/invites")
    assert [row["id"] for row in launch.table("differences")] == [shown["id"]]
    assert launch("set_phase", tables=["invites"], phase="cut-over").endswith("or set `force: true`.")
    assert launch("settle", table="invites", conflicts=[shown["id"]], side="r2") == "Settled 1 in invites for R2."
    assert migration.column("invites", "code") == []


def test_an_erasures_preview_names_rows_without_the_account(migration, launch):
    migration.backfill()
    assert launch("erase", account=ADA).startswith("A preview: 2 rows, 2 objects would go.")
    assert [row["row"] for row in launch.table("examples")] == ["***, a", "***, b"]


def test_every_config_field_has_help(launch):
    def without_help(fields):
        return [name for name, field in fields.items() if not field.description]

    ops = [op for job in launch.definitions.resolve_all_job_defs() for op in job.graph.iterate_op_defs()]
    fields = {op.name: getattr(op.config_schema.config_type, "fields", {}) for op in ops}
    assert "url" in fields["pause"]
    assert {name: lacking for name in fields if (lacking := without_help(fields[name]))} == {}
