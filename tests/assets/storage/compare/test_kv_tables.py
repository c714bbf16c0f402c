import json
from contextlib import ExitStack

import pytest

from assets.operations.doctor import diagnose, trials
from assets.storage.actions.cadence import changed_shards, due_tables
from assets.storage.actions.dry_run import dry_run
from assets.storage.actions.gate import CLEAN_DAYS, try_gate
from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.sync import Mode
from assets.storage.actions.undo import undo
from assets.storage.catalogue import SHARDS, Phase
from assets.storage.erasure.erase import erase
from orchestration.storage.runs import run_checks, run_sync
from resources.clock import DAY, HOUR, MINUTE, SECOND
from resources.services import Services
from resources.stores.metadata import Metadata
from tests.support.declared import declared


def table(name, source, *lines, store="links"):
    head = f'[[table]]\nname = "{name}"\nkind = "moved"\nstore = "{store}"\nsource = "{source}"\nkey = ["id"]\n'
    return head + "\n".join(['columns.id = "key.id"', *lines, ""])


LINKS = table("links", "link:{id}", 'columns.url = "body.url"')
OWNERS = table("owners", "link:{id}", 'columns.user = "metadata.user"')


@pytest.fixture
def declare(settings, clock, kv):
    def opened(toml, **more):
        chosen = settings.model_copy(update={"bucket": None, "kv": {"links": kv.url}} | more)
        return stack.enter_context(declared(chosen, clock, toml))

    with ExitStack() as stack:
        yield opened


@pytest.fixture
def links(declare, kv, clock):
    """Two links, filled and in dual-write. From now on a read shows what was there a minute ago."""
    kv.put("link:a", {"url": "a1"})
    kv.put("link:b", {"url": "b1"})
    (migration := declare(LINKS)).backfill()
    migration.set_phase("dual-write")
    clock.advance(HOUR)
    kv.pairs.lag = MINUTE
    return migration


def reconcile(migration, name="links"):
    report = migration.reconcile().tables[name]
    assert report.objection is None
    return dict(report.parity.outcomes)


@pytest.mark.parametrize("engine", ["stand-in", "file", pytest.param("workerd", marks=pytest.mark.real)])
def test_values_metadata_and_expiration_become_rows(engine, request, declare, kv, clock, tmp_path):
    (tmp_path / "pairs.json").write_text("[]")
    address = {"stand-in": kv.url, "file": "pairs.json"}.get(engine) or request.getfixturevalue(
        "workerd"
    ).new_namespace()
    columns = ['columns.url = "body.url"', 'columns.user = "metadata.userId"']
    columns.append('columns.ends = { from = "expiration", type = "time" }')
    migration = declare(table("links", "link:{id}", *columns), kv={"links": address})
    store, ends = migration.services.store("links"), (clock() + DAY) // SECOND
    store.put("link:ann@example.com:1", b'{"url": "u"}', Metadata({"userId": "ann"}, expiration=ends))
    store.put("link:b", b'{"url": "v"}')

    migration.backfill()
    assert migration.rows("links") == [
        {"id": "ann@example.com:1", "url": "u", "user": "ann", "ends": ends * SECOND},
        {"id": "b", "url": "v", "user": None, "ends": None},
    ]

    store.put("link:b", b'{"url": "v"}', Metadata({"userId": "ben"}))
    assert (reconcile(migration), migration.column("links", "user")) == ({"same": 2}, ["ann", "ben"])
    store.put("link:b", b'{"url": "w"}', Metadata({"userId": "ben"}))
    assert (reconcile(migration), migration.column("links", "url")) == ({"same": 2}, ["u", "w"])


def test_tables_share_one_listing_and_one_read_and_metadata_alone_needs_no_read(declare, kv):
    for number in range(250):
        kv.put(f"link:{number}", {"url": "u"}, metadata={"user": "ann"})
        kv.put(f"session:{number}")
    migration = declare(LINKS + OWNERS + LINKS.replace('name = "links"', 'name = "copies"'))
    kv.requests.clear()
    migration.backfill("owners")
    assert (kv.requests, len(migration.rows("owners"))) == ({"keys": 1}, 250)

    kv.requests.clear()
    migration.backfill()
    assert kv.requests == {"keys": 1, "bulk/get": 3}


def test_editing_many_values_is_no_matter_for_the_brake(declare, kv):
    migration = declare(LINKS)
    for url in ("old", "new"):
        for number in range(20):
            kv.put(f"link:{number}", {"url": url})
        assert reconcile(migration) == {"same": 20}


def test_a_bucket_and_two_namespaces_keep_the_same_key_apart(declare, kv, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps([{"key": "n/1", "value": "file"}]))
    stores = ["bucket", "links", "old"]
    toml = "".join(table(f"in_{s}", "n/{id}", 'format = "text"', 'columns.text = "body"', store=s) for s in stores)
    migration = declare(toml, bucket="bucket", kv={"links": kv.url, "old": "old.json"})
    migration.put("n/1", "bucket")
    kv.put("n/1", "namespace")

    runs = run_sync(migration.services, migration.catalogue, Mode.BACKFILL, migration.catalogue.tables)

    assert [migration.column(f"in_{store}", "text") for store in stores] == [["bucket"], ["namespace"], ["file"]]
    assert (runs.exit_status, runs.failed_checks) == (0, [])


def test_a_part_ends_at_a_colon_where_another_source_goes_on(declare, kv):
    for key in ["user:1", "user:1:post:2027-01-02T03:04", "user:1:cache"]:
        kv.put(key)
    posts = table("posts", "user:{user}:post:{id}", 'columns.user = "key.user"')
    (migration := declare(table("users", "user:{id}") + posts)).backfill()

    assert migration.column("users", "id") == ["1"]
    assert migration.rows("posts") == [{"id": "2027-01-02T03:04", "user": "1"}]
    assert "no table claims 1 key beside its source" in migration.backfill().tables["users"].parity.gaps[0]


def test_check_lists_the_whole_namespace_and_names_keys_that_no_table_claims(declare, kv):
    kv.put("link:a", {"url": "u"})
    kv.put("quota:ann@example.com")
    (migration := declare(LINKS)).backfill()

    [failed] = run_checks(migration.services).failed_checks

    assert (failed["asset"], failed["name"]) == ("kv/links", "every_key_is_claimed")
    assert "ann@" not in str(failed)


def test_another_namespace_is_refused_as_another_bucket_is(links, declare, tmp_path):
    (tmp_path / "other.json").write_text("[]")
    other = declare(LINKS, kv={"links": "other.json"})

    assert "another" in other.run("check").tables["links"].parity.problem


def test_a_stale_value_overwrites_nothing(links, kv, clock):
    kv.put("link:a", {"url": "a2"})
    links.sql("UPDATE links SET url = 'a2' WHERE id = 'a'")
    kv.pairs.choose = lambda states: states[-1]
    assert reconcile(links) == {"same": 2}

    kv.pairs.choose = lambda states: states[0]
    for _ in range(3):
        assert reconcile(links) == {"same": 1, "pending": 1}
        clock.advance(25 * SECOND)
    assert (reconcile(links), links.column("links", "url")) == ({"same": 2}, ["a2", "b1"])


def test_a_key_that_is_not_listed_yet_deletes_nothing_and_a_deleted_one_revives_nothing(links, kv, clock):
    kv.put("link:c", {"url": "c1"})
    kv.put("link:d", {"url": "d1"})
    links.insert("links", id="c", url="c1")
    kv.delete("link:d")
    kv.pairs.choose = lambda states: states[-1]
    reconcile(links)

    kv.pairs.choose = lambda states: states[0] if len(states) < 3 else states[1]
    assert reconcile(links) == {"same": 2, "pending": 2}
    clock.advance(MINUTE)
    assert (reconcile(links), links.column("links", "id")) == ({"same": 3}, ["a", "b", "c"])


def test_a_failed_second_write_is_repaired_once_a_later_look_agrees(links, kv, clock):
    kv.put("link:a", {"url": "a2"})
    kv.delete("link:b")
    kv.put("link:c", {"url": "c1"})
    clock.advance(HOUR)
    assert links.outcomes("links") == {"pending": 3}
    assert "3 pending" in str(try_gate(links.services, links.catalogue, links.catalogue.tables, "g").gates[0].blockers)
    clock.advance(MINUTE - 1)
    assert reconcile(links) == {"pending": 3}
    clock.advance(1)

    kv.requests.clear()
    links.reconcile(run_id="repair")
    assert (links.column("links", "url"), kv.requests) == (["a2", "c1"], {"keys": 1, "bulk/get": 1})
    assert undo(links.services, links.catalogue, "repair", "undo").left == 0
    assert (reconcile(links), links.column("links", "url")) == ({"pending": 3}, ["a1", "b1"])


def test_another_value_at_the_second_look_starts_the_wait_again(links, kv, clock):
    for url in ("a2", "a3"):
        kv.put("link:a", {"url": url})
        clock.advance(HOUR)
        assert reconcile(links) == {"same": 1, "pending": 1}


def test_a_forced_cut_over_takes_no_stale_value_along_and_says_so(links, kv, clock):
    kv.put("link:a", {"url": "a2"})
    clock.advance(HOUR)

    change = change_phase(
        links.services, links.catalogue, links.catalogue.tables, Phase.CUT_OVER, force=True, run_id="c"
    )

    assert [left["outcome"] for left in change.left_behind["links"]] == ["stranded"]
    assert links.column("links", "url") == ["a1", "b1"]


def test_in_r2_only_an_edit_is_carried_at_once_and_a_deletion_waits(links, kv, clock):
    links.set_phase("r2-only")
    kv.put("link:a", {"url": "a2"})
    kv.delete("link:b")
    clock.advance(MINUTE)

    assert (reconcile(links), links.column("links", "url")) == ({"same": 1, "pending": 1}, ["a2", "b1"])
    clock.advance(MINUTE)
    assert (reconcile(links), links.column("links", "url")) == ({"same": 1}, ["a2"])


def test_expiry_is_neither_braked_nor_a_repair_but_deletion_is(declare, kv, clock):
    for number in range(30):
        kv.put(f"link:{number}", {"url": "u"}, expiration=(clock() + (2 if number < 15 else 99) * DAY) // SECOND)
    (migration := declare(LINKS)).backfill()
    migration.set_phase("dual-write")
    for _ in range(CLEAN_DAYS):
        clock.advance(DAY)
        assert reconcile(migration).keys() <= {"same", "expected"}

    assert len(migration.rows("links")) == 15
    assert try_gate(migration.services, migration.catalogue, migration.catalogue.tables, "gate").is_open

    kv.delete(*(f"link:{number}" for number in range(15, 29)))
    migration.reconcile()
    clock.advance(MINUTE)
    assert "14 rows" in migration.reconcile().tables["links"].objection


def test_a_key_whose_life_was_extended_and_then_cut_short_counts_for_the_brake(declare, kv, clock):
    migration = declare(LINKS)
    for days in (1, 9):
        for number in range(20):
            kv.put(f"link:{number}", {"url": "u"}, expiration=(clock() + days * DAY) // SECOND)
        migration.reconcile()
    kv.delete(*kv.pairs.writes)
    for _ in range(2):
        clock.advance(DAY)
        report = migration.reconcile().tables["links"]

    assert (bool(report.objection), len(migration.rows("links"))) == (True, 20)


def test_an_expired_pair_in_a_file_makes_no_row(declare, tmp_path, clock):
    def export(**rest):
        pairs = [{"key": f"link:{number}", "value": '{"url": "u"}', **rest} for number in range(20)]
        (tmp_path / "pairs.json").write_text(json.dumps(pairs))

    export()
    (migration := declare(LINKS, kv={"links": "pairs.json"})).backfill()
    export(expiration=clock() // SECOND - 1)

    assert (migration.reconcile().tables["links"].counts.deleted, reconcile(migration)) == (20, {})


def test_the_schedule_slows_to_fit_the_budget_and_says_so(declare, kv, clock, settings):
    clock.ms -= clock.ms % DAY
    for number in range(1500):
        kv.put(f"link:{number}", {"url": "u"})
    (migration := declare(LINKS)).backfill()
    plan = dry_run(migration.services, migration.catalogue, Mode.RECONCILE, migration.catalogue.tables, SHARDS, {})
    assert {name: cost.count for name, cost in plan.estimate.items() if "d1" not in name} == {
        "kv_lists": 2,
        "kv_reads": 1500,
    }
    assert plan.estimate["kv_reads"].dollars == 0.00075
    assert "17 requests, so the schedule does it every hour. In a day that is 48 listings and 36,000" in plan.schedule

    few = {"d1": settings.d1.model_copy(update={"requests_per_five_minutes": 3})}
    slow = Services(migration.services.settings.model_copy(update=few), databases=migration.databases, clock=clock)
    due = []
    for _ in range(3):
        clock.advance(HOUR)
        due.append(len(due_tables(slow, migration.catalogue)))
    said = diagnose(("", dict(trials(slow))["kv schedule"]))
    assert (due, said.status) == ([0, 0, 1], "warning")
    assert "every 3 hours" in said.detail


def test_the_sensor_lists_no_namespace_and_asks_for_one_second_look(links, kv, clock):
    clock.ms += HOUR - clock.ms % HOUR
    kv.delete("link:b")
    clock.advance(MINUTE)
    links.reconcile()
    kv.requests.clear()
    seen, asked = {}, []
    for _ in range(3):
        changed, seen = changed_shards(links.services, links.catalogue, seen)
        asked.append(len(changed))
        clock.advance(5 * MINUTE)

    assert (asked, kv.requests) == ([0, 1, 0], {})


def test_doctor_tells_an_empty_namespace_and_a_source_that_matches_nothing(declare, kv):
    services = declare(LINKS).services
    found = []
    for key in ("links:a", "link:a", "link:b"):
        found.append(diagnose(("", dict(trials(services))["kv links"])))
        kv.put(key)

    assert [(each.status, each.detail[:13]) for each in found] == [
        ("warning", "It has no key"),
        ("warning", "No key begins"),
        ("ok", "It can be lis"),
    ]
    assert "bucket" not in dict(trials(services))


def test_an_invalid_value_is_accepted_only_until_it_changes(declare, kv):
    kv.put("link:a", "[1]")
    migration = declare(LINKS)
    settle(migration.services, migration.catalogue, migration.catalogue.tables[0], ["all"], Side.D1, "settle")
    assert migration.outcomes("links") == {"expected": 1}

    kv.put("link:a", "[2]")
    assert migration.outcomes("links") == {"invalid": 1}


@pytest.mark.parametrize(("keys_before", "rows"), [(["link:a"], 2), ([], 0)])
def test_in_dual_write_only_the_first_backfill_inserts_at_one_look(declare, kv, keys_before, rows):
    for key in keys_before:
        kv.put(key, {"url": "u"})
    (migration := declare(LINKS)).run("check")
    migration.set_phase("dual-write")
    kv.put("link:b", {"url": "u"})
    migration.backfill()

    assert len(migration.rows("links")) == rows


def test_an_erasure_that_a_stale_listing_leaves_unfinished_lets_no_row_return(declare, kv, clock):
    for user in ("ann", "ben"):
        kv.put(f"link:{user}", metadata={"user": user})
    (migration := declare(OWNERS + 'owner = "user"')).backfill()
    clock.advance(HOUR)
    kv.pairs.lag = MINUTE

    assert not erase(migration.services, migration.catalogue, "ann", "first").erased
    migration.reconcile()
    assert migration.column("owners", "id") == ["ben"]

    clock.advance(MINUTE)
    assert erase(migration.services, migration.catalogue, "ann", "second").erased
    assert list(kv.pairs.present("")) == ["link:ben"]
