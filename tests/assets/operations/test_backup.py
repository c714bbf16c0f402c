import asyncio
from contextlib import closing

import pytest

from assets.fleet.ledger.membership import add_servers, opt_out
from assets.operations.backup import back_up, restore
from assets.storage.load import load_catalogue
from assets.storage.state.phases import read_phases
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from resources.clock import DAY
from resources.database.paging import CHARACTERS_PER_PAGE
from resources.database.statements import insert_rows
from resources.errors import UsageError
from resources.mcp.urls import parse_server_url
from resources.ops.schema import ops_columns, ops_table
from resources.services import Services
from resources.settings import ProbeSettings
from resources.signing.key_file import KeyFile
from tests.support.local_round import run_round_here
from tests.support.migration import ADA, Migration
from tests.support.seams import WatchedDatabase

LOOPBACK = ProbeSettings(allow="127.0.0.0/8")


def contents(services):
    tables = [table for table in ops_columns() if not table.startswith("sqlite_")]
    results = services.ops.batch(f"SELECT * FROM {table}" for table in tables)
    return {table: sorted(result.rows, key=repr) for table, result in zip(tables, results, strict=True)}


def elsewhere(services, ops=None, **changes):
    """Another machine, with an empty home and an empty ops database."""
    settings = services.settings
    app = {name: settings.db.get(name, f"sqlite:///{settings.home}/{name}.sqlite") for name in ("core", "reco")}
    moved = {"home": settings.folder / "new-home", "db": app | ({"ops": ops} if ops else {})}
    return Services(settings.model_copy(update=moved | changes), clock=services.now)


def add(services, *hosts):
    add_servers(services, [parse_server_url(f"https://{host}.example/mcp") for host in hosts])


def test_a_restored_installation_is_the_same_and_carries_on(either_settings, clock, tmp_path, request):
    new_ops = request.getfixturevalue("workerd").new_database() if either_settings.db else None
    with (
        closing(Migration(either_settings.model_copy(update={"probe": LOOPBACK}), clock)) as old,
        SimulatedFleet(plan_fleet(4, hosts=2, mix={ServerKind.MODERN: 1})) as fleet,
        elsewhere(old.services, new_ops) as new,
    ):
        old.put(f"{ADA}push-token.json", {"token": "a-push-token"})
        old.backfill()
        add_servers(old.services, map(parse_server_url, fleet.urls))
        asyncio.run(run_round_here(old.services))
        before = contents(old.services)
        assert before["journal_rows"]
        assert len(before["attestations"]) == 4

        back_up(old.services, file := tmp_path / "backup.sqlite")
        restore(new, file, with_phases=True)
        assert contents(new) == before | {table: [] for table in before if table.startswith("journal")}
        keys = [KeyFile.from_settings(services.settings).path for services in (old.services, new)]
        assert keys[0].read_bytes() == keys[1].read_bytes()
        assert file.stat().st_mode & 0o777 == keys[1].stat().st_mode & 0o777 == 0o600

        assert asyncio.run(run_round_here(new)).jobs == 0
        clock.advance(DAY)
        assert asyncio.run(run_round_here(new)).signed == 4
        assert len(contents(new)["attestations"]) == 8


def test_an_old_phase_is_not_taken_on_trust(migration, tmp_path):
    migration.set_phase("cut-over", "invites")
    back_up(migration.services, tmp_path / "backup")
    assert restore(migration.services, tmp_path / "backup").phases_left_out == 0  # They are still there.
    with elsewhere(migration.services) as new:
        assert restore(new, tmp_path / "backup").phases_left_out == len(migration.catalogue.tables) - 1
        phases = read_phases(new, migration.catalogue.tables)
    assert {name: stay.phase for name, stay in phases.items() if stay.phase != "none"} == {"invites": "cut-over"}


def test_large_tables_travel_in_bounded_pages(either_migration, tmp_path):
    services, ops = either_migration.services, either_migration.databases["ops"]
    parts = [{"digest": f"d{n % 3}", "part": n, "text": "é" * (900_000 if n < 8 else 1)} for n in range(2100)]
    ops.execute(insert_rows(ops_table("tool_lists"), parts, stored_at=1))
    send, replies = ops.inner.send, []
    ops.inner.send = lambda statements: replies.append(results := send(statements)) or results
    assert back_up(services, tmp_path / "backup").rows["tool_lists"] == 2100
    assert max(len(repr(reply)) for reply in replies) < CHARACTERS_PER_PAGE + 1_000_000
    with elsewhere(services) as new:
        restore(new, tmp_path / "backup")
        assert contents(new)["tool_lists"] == contents(services)["tool_lists"]


def test_file_to_file_and_through_the_seam_give_the_same(settings, clock, tmp_path):
    with closing(Migration(settings, clock)) as old, Services(settings, clock=clock) as unwrapped:
        old.put(f"{ADA}push-token.json", {"token": "a-push-token"})
        old.backfill()
        add(old.services, "a", "b")
        found = []
        for number, source in enumerate([old.services, unwrapped]):
            saved = back_up(source, file := tmp_path / f"backup-{number}")
            with (
                elsewhere(source, home=tmp_path / f"a-{number}") as direct,
                elsewhere(source, home=tmp_path / f"b-{number}") as other,
            ):
                wrapped = Services(other.settings, databases={"ops": WatchedDatabase(other.ops)}, clock=clock)
                found += [(saved.rows, restore(new, file).rows, contents(new)) for new in (direct, wrapped)]
    assert found == found[:1] * 4
    assert found[0][0]["servers"] == 2


def test_a_round_during_the_backup_leaves_it_restorable(settings, tmp_path):
    with Services(settings.model_copy(update={"probe": LOOPBACK})) as live, SimulatedFleet(plan_fleet(2)) as fleet:
        add_servers(live, map(parse_server_url, fleet.urls))
        watched = WatchedDatabase(live.ops)
        watched.before = lambda sent: "FROM runs" in sent[0].sql and asyncio.run(run_round_here(live))
        copied = back_up(Services(settings, databases={"ops": watched}), tmp_path / "backup")
        assert (copied.rows["jobs"], copied.rows["runs"]) == (0, 2)
        with elsewhere(live) as new:
            assert restore(new, tmp_path / "backup").rows["runs"] == 0


def test_a_ledger_is_replaced_only_by_force_and_newer_decisions_stand(either_migration, tmp_path):
    services = either_migration.services
    key_file = KeyFile.from_settings(services.settings)
    key_id = key_file.document().keys[0].key_id
    add(services, "a", "b")
    back_up(services, tmp_path / "backup")
    add(services, "c")
    opt_out(services, "b.example")
    revoked = key_file.revoke(key_id)
    with pytest.raises(UsageError, match="--force"):
        restore(services, tmp_path / "backup")
    restore(services, tmp_path / "backup", force=True)
    states = services.ops.execute("SELECT host, state FROM servers").rows
    assert states == [("a.example", "active"), ("b.example", "opted_out")]
    assert key_file.document() == revoked


def test_another_key_is_never_lost(services, tmp_path):
    add(services, "a")
    saved = KeyFile.from_settings(services.settings).document()
    back_up(services, tmp_path / "backup")
    with elsewhere(services) as new:
        key_file = KeyFile.from_settings(new.settings)
        other = key_file.document()
        with pytest.raises(UsageError, match="holds another key"):
            restore(new, tmp_path / "backup")
        restore(new, tmp_path / "backup", force=True)
    [aside] = key_file.path.parent.glob("*.replaced-*")
    assert (key_file.document(), KeyFile(aside).document()) == (saved, other)


def test_only_a_whole_backup_is_read_or_overwritten(services, tmp_path):
    add(services, "a")
    back_up(services, whole := tmp_path / "a whole #1?.sqlite")
    back_up(services, whole)
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:-5000])
    (tmp_path / "notes").write_text("my notes")
    for file in (tmp_path / "cut", tmp_path / "notes", services.ops.path, tmp_path):
        for command in (restore, back_up):
            with pytest.raises(UsageError, match="is not a"):
                command(services, file)
    assert (tmp_path / "notes").read_text() == "my notes"


CATALOGUE = """
from assets.storage.catalogue import Catalogue, Column, Kind, OpsTable, Source, Table

NOTES = Table(
    name="notes",
    kind=Kind.DERIVED,
    columns=[Column("id")],
    key=["id"],
    sources=[Source.template("notes/{id}.json")],
    derive=lambda unit: [unit.parts],
)
CATALOGUE = Catalogue(tables=[NOTES], ops_tables=[OpsTable(name="sent", columns=[Column("id")], key=["id"])])
"""


def test_a_catalogues_own_tables_in_ops_are_saved_and_restored(settings, tmp_path):
    (tmp_path / "backed_up_tables.py").write_text(CATALOGUE)
    with Services(settings.model_copy(update={"catalogue": "backed_up_tables:CATALOGUE"})) as old:
        (sent,) = load_catalogue(old.settings).ops_tables
        sent.open(old).execute("INSERT INTO sent VALUES ('a')")
        back_up(old, tmp_path / "backup")
        with elsewhere(old, catalogue=None) as without, pytest.raises(UsageError, match=r"sent\.id.* set `catalogue`"):
            restore(without, tmp_path / "backup")
        with elsewhere(old) as new:
            restore(new, tmp_path / "backup")
            assert new.ops.execute("SELECT id FROM sent").rows == [("a",)]


def test_the_commands(edgekeeper):
    edgekeeper("servers", "add", "https://a.example/mcp")
    assert edgekeeper.json("backup", "saved.sqlite")["rows"]["servers"] == 1
    edgekeeper.environment["EDGEKEEPER_HOME"] = "new-home"
    assert "does not exist" in edgekeeper("backup", "saved.sqlite", status=2).stderr
    assert "Restored 2 rows" in edgekeeper("restore", "saved.sqlite").stdout
    assert "--force" in edgekeeper("restore", "saved.sqlite", status=2).stderr
