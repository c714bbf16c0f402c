"""Objects and databases that are within their rights, and must neither stop a run nor drag it out."""

import re
from contextlib import closing, nullcontext

import pytest

from assets.storage.actions.gate import try_gate
from assets.storage.actions.init import initialise
from assets.storage.actions.undo import undo
from assets.storage.catalogue import Catalogue, Column, Kind, Source, Table
from resources.clock import DAY
from resources.database.base import TooMuchWorkError
from resources.database.statements import insert_rows
from tests.support.migration import ADA, BEN, Migration, article, prompt

LONG = {"apostrophes": "'" * 1_100_000, "broken": "\ufffd" + "a" * 1_100_000, "nul": "\0" + "a" * 1_100_000}


@pytest.mark.parametrize("name", LONG)
def test_a_long_row_that_was_inserted_never_stops_its_update(migration, name):
    for token in (LONG[name], "short"):
        for user in (ADA, BEN):
            migration.put(f"{user}push-token.json", {"token": token if user == ADA else token[:3], "updatedAt": 1})
        migration.reconcile("push_tokens")
    ada, ben = migration.column("push_tokens", "token")
    assert ben == "sho"
    assert ada == "short"


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("push-token.json", {"token": "é" * 1_000_000}),
        ("prompt-shares.json", {"byItem": {"p_1": {"code": "1" * 2_100_000}}}),
        ("prompt-shares.json", {"byItem": {'"' * 600_000: {"code": "1"}}}),
        ("prompt-shares.json", {"byItem": {"a" * 2_100_000: {"code": "1"}}}),
    ],
    ids=["bytes", "value looked up", "key in the journal", "key in a verdict"],
)
def test_an_oversized_value_is_invalid_wherever_it_would_travel(migration, name, body):
    migration.put(ADA + name, body)
    migration.put(f"{BEN}articles/a.json", article())
    report = migration.backfill()
    assert sum(table.parity.outcomes["invalid"] for table in report.tables.values()) == 1
    assert migration.column("articles", "stem") == ["a"]


def test_a_long_list_of_prompts_takes_no_more_requests_than_a_short_one(migration):
    def requests(user, codes):
        migration.put(f"{user}prompt-shares.json", {"byItem": {f"p_{code}": {"code": code} for code in codes}})
        for code in codes:
            migration.put(f"shares/{code}", prompt(user))
        migration.forget_calls()
        assert migration.backfill("prompt_shares").tables["prompt_shares"].counts.inserted == len(codes)
        return len(migration.databases["core"].requests)

    assert requests(ADA, range(1000, 1002)) == requests(BEN, range(2000, 2040))


def test_the_gate_waits_for_a_second_write_that_may_never_come(migration):
    migration.set_phase("dual-write")
    for _ in range(8):
        migration.reconcile("push_tokens")
        migration.clock.advance(DAY)

    def blockers():
        tables = migration.catalogue.select(["push_tokens"])
        return try_gate(migration.services, migration.catalogue, tables, "gate").gates[0].blockers

    assert blockers() == []
    migration.put(f"{ADA}push-token.json", {"token": "00ff", "updatedAt": 1}, settled=False)
    assert blockers() == ["1 pending: look again once the app has had time for its second write"]
    migration.insert("push_tokens", user_sub=ADA, token="00ff", updated_at=1)
    assert blockers() == []


def test_a_number_that_reads_back_in_another_form_is_still_as_we_wrote_it(either_settings, clock):
    prices = Table(
        name="prices",
        kind=Kind.MOVED,
        columns=[Column("id"), Column("price", "REAL"), Column("serial", "INTEGER")],
        key=["id"],
        sources=[Source.template("prices/{id}")],
        derive=lambda unit: [{**unit.parts, **unit.json()}],
    )
    with closing(Migration(either_settings, clock)) as m:
        m.catalogue = Catalogue(tables=[prices])
        initialise(m.services, m.catalogue, create_on_d1=True)
        m.put("prices/a", {"price": 5})
        m.put("prices/b", {"price": 0.1, "serial": str(2**62 + 1)})
        m.backfill()
        m.put("prices/a", {"price": 6})
        m.put("prices/b", {"price": 0.2, "serial": str(2**62 + 1)})
        assert m.reconcile(run_id="second").tables["prices"].counts.updated == 2
        assert undo(m.services, m.catalogue, "second", "undo").tables["prices"].left == []
        assert m.column("prices", "price") == [5, 0.1]


def test_an_update_keeps_every_digit_of_a_long_number(either_migration):
    m, long = either_migration, 2**62 + 1
    m.insert("user_profiles", user_sub=ADA, linked_at=long)
    m.put(f"{ADA}ACCOUNT.json", {"name": "Ada", "linkedAt": str(long)})
    m.backfill("user_profiles")
    assert m.sql("SELECT name, CAST(linked_at AS TEXT) FROM user_profiles").rows == [("Ada", str(long))]


@pytest.mark.parametrize(("most", "is_read"), [(200, True), (0, False)])
def test_pages_shrink_when_d1_runs_out_of_memory(migration, most, is_read):
    rows = [{"user_sub": f"users/{number}/", "token": "t"} for number in range(400)]
    migration.sql(insert_rows(migration.catalogue.table("push_tokens").sql, rows))
    refused = []

    def refuse_large_pages(statements):
        if (limit := re.search(r"LIMIT (\d+)", statements[0].sql)) and int(limit[1]) > most:
            refused.append(int(limit[1]))
            raise TooMuchWorkError("D1 DB's isolate exceeded its memory limit and was reset")

    migration.databases["core"].before = refuse_large_pages
    with nullcontext() if is_read else pytest.raises(TooMuchWorkError):
        assert migration.outcomes("push_tokens") == {"conflict": 400}
    assert refused[:3] == [10_000, 2500, 625]


def test_a_remembered_conflict_follows_what_its_review_looked_at(migration):
    migration.insert("user_profiles", user_sub=ADA, name="Ada")
    migration.put(f"{ADA}ACCOUNT.json", {"name": "Eve", "appleSub": "x"})
    migration.put("links/apple-x.json", {"scope": ADA, "linkedAt": 1})
    assert migration.outcomes("user_profiles") == {"conflict": 1}
    migration.remove("links/apple-x.json")
    assert migration.outcomes("user_profiles") == {"expected": 1}
