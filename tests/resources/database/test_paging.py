import re
from contextlib import nullcontext

import pytest
import sqlalchemy as sa

from resources.database.base import TooMuchWorkError
from resources.database.paging import CHARACTERS_PER_PAGE, Scan, delete_all, read_all, read_pages, read_together
from resources.services import Services
from tests.support.seams import WatchedDatabase

NOTES = sa.table("notes", sa.column("body"), sa.column("a"), sa.column("b"))
EVERYTHING = Scan(sa.select(NOTES), [NOTES.c.a, NOTES.c.b])


@pytest.fixture
def database(either_settings):
    with Services(either_settings) as services:
        services.ops.execute("CREATE TABLE notes (body TEXT, a TEXT, b INTEGER, PRIMARY KEY (a, b))")
        numbers = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 2500)"
        services.ops.execute(f"{numbers} INSERT INTO notes SELECT 'x', i % 3, i FROM n")
        yield WatchedDatabase(services.ops)


def test_every_row_comes_once_and_scans_share_their_requests(database):
    odd = Scan(sa.select(NOTES.c.b).where(NOTES.c.b % 2 == 1), [NOTES.c.b])
    pages = list(read_together(database, {"all": EVERYTHING, "odd": odd}, 1000))
    assert sorted(row[2] for name, rows in pages if name == "all" for row in rows) == list(range(2500))
    assert [row[0] for name, rows in pages if name == "odd" for row in rows] == list(range(1, 2500, 2))
    assert len(database.requests) == 3


def test_a_page_of_long_rows_is_cut_short(database):
    database.execute("UPDATE notes SET body = hex(zeroblob(500000)) WHERE b < 30")
    pages = list(read_pages(database, Scan(EVERYTHING.query, EVERYTHING.key, sa.func.length(NOTES.c.body))))
    assert sorted(row[2] for rows in pages for row in rows) == list(range(2500))
    assert max(sum(len(row[0]) for row in rows) for rows in pages) <= CHARACTERS_PER_PAGE + 1_000_000


@pytest.mark.parametrize(("most", "is_read"), [(200, True), (0, False)])
def test_pages_shrink_when_d1_runs_out_of_time(database, most, is_read):
    def refuse_large_pages(statements):
        if int(re.search(r"LIMIT (\d+)", statements[0].sql)[1]) > most:
            raise TooMuchWorkError("HTTP 504")

    database.before = refuse_large_pages
    with nullcontext() if is_read else pytest.raises(TooMuchWorkError):
        assert len(list(read_all(database, EVERYTHING))) == 2500


@pytest.mark.parametrize("key", [("rowid",), ("a", "b")])
def test_deleting_takes_all_that_match_and_nothing_else(database, key):
    assert delete_all(database, NOTES, NOTES.c.b >= 100, key) == 2400
    assert database.execute("SELECT count(*), max(b) FROM notes").rows == [(100, 99)]
