"""One set of tests for both back ends."""

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from resources.database.statements import among, json_rows
from resources.errors import DatabaseError, RowRefusedError
from resources.ops.schema import migrate
from resources.services import Services

things = sa.table("things", sa.column("id"), sa.column("value"))


@pytest.fixture
def database(either_settings):
    with Services(either_settings) as services:
        services.ops.execute("CREATE TABLE things (id INTEGER PRIMARY KEY, value)")
        yield services.ops


def load(rows):
    source = sa.select(json_rows(["id", "value"], rows)).where(sa.true())
    return insert(things).from_select(["id", "value"], source).on_conflict_do_nothing().returning(things.c.id)


def test_types_survive_the_round_trip(database):
    values = [5, "5", -0.25, None, True, "true", "晨跑 😀", "it's ?1 :name %s", "a\x00b\x01\x03", '{"a":1}', 2**53 - 1]
    database.execute(load(list(enumerate(values))))
    rows = database.execute(sa.select(things.c.value, sa.func.typeof(things.c.value)).order_by(things.c.id)).rows
    assert [value for value, _ in rows] == values
    assert [kind for _, kind in rows][:6] == ["integer", "text", "real", "null", "integer", "text"]


def test_plain_parameters_keep_their_types(database):
    chosen = sa.select(sa.literal(5) // 2, sa.literal(10) > 5, sa.literal(3) - -1, sa.literal("5"), sa.null())
    assert database.execute(chosen).rows == [(2, 1, 4, "5", None)]
    assert database.execute(sa.select(sa.literal("b").in_(["a", "b"]), sa.literal(1).in_([]))).rows == [(1, 0)]


def test_one_statement_carries_more_than_one_parameter_could(database):
    rows = [(number, "x" * 1000) for number in range(5000)]
    assert len(database.execute(load(rows)).rows) == 5000
    assert database.execute(load(rows)).rows == []
    wanted = among([things.c.id], [(number,) for number in range(4990, 6000)])
    assert database.execute(sa.select(sa.func.count()).select_from(things).where(wanted)).scalar() == 10


def test_a_batch_gives_each_statement_its_result(database):
    first, second = database.batch([load([(1, "a")]), sa.select(things)])
    assert (first.rows, second.dicts()) == ([(1,)], [{"id": 1, "value": "a"}])


def test_blobs_and_broken_text_read_alike(database):
    assert database.execute("SELECT x'00ff', CAST(x'61eda0bd' AS TEXT)").rows == [(b"\x00\xff", "a" + "\ufffd" * 3)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (sa.select(sa.literal("x").in_([str(number) for number in range(101)])), "parameters"),
        (f"SELECT '{'x' * 100_000}'", "longer than"),
        (sa.select(sa.literal("x" * 2_000_001)), "larger than"),
        (" UNION ".join(["SELECT 1"] * 6), "compound SELECT"),
        (f"SELECT 'a' LIKE '{'a' * 51}'", "pattern too complex"),
        ("BEGIN", "BEGIN"),
        ("CREATE TEMP TABLE t (a)", "TEMP"),
        ("SELECT * FROM nowhere", "no such table"),
        ("INSERT INTO things VALUES (1, 1), (1, 2)", "UNIQUE"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_d1_refuses_is_refused_for_good(database, statement, cause):
    with pytest.raises(DatabaseError, match=cause) as refusal:
        database.execute(statement)
    assert refusal.type is (RowRefusedError if cause == "UNIQUE" else DatabaseError)


def test_size_grows_with_the_data(database):
    before = database.size()
    database.execute(load([(1, "x" * 500_000)]))
    assert database.size() >= before + 400_000


def test_migrations_can_run_again_from_the_start(database):
    assert migrate(database) == []
    names = database.execute("DELETE FROM edgekeeper_migrations RETURNING name").rows
    assert migrate(database) == sorted(name for (name,) in names) != []
