import gzip

import pytest

from assets.storage.actions.diff import differences
from assets.storage.catalogue import Invalid, parse_csv, parse_jsonl, parse_text
from assets.storage.declared.entry import ColumnEntry
from assets.storage.declared.expression import Expression
from assets.storage.declared.tables import catalogue_of
from assets.storage.declared.values import Unfit
from resources.clock import HOUR, to_iso
from resources.errors import UsageError

STOPS = """
[[table]]
name = "stops"
kind = "derived"
source = "stops/{file}"
each = "body"
key = ["id"]
columns.id = "item.id"
columns.seats = { from = "item.seats", type = "integer" }
"""
PASSES = """
[[table]]
name = "passes"
kind = "moved"
source = "pass:{id}"
where = "!(body.until) || body.until > now()"
key = ["id"]
columns.id = "key.id"
"""
FERRIES = 'id,home_port\n1,Malmö\n2,"Bay; ""north"",\nPier 2"\n3,\n'


def problems(app, table):
    found = list(differences(app.services, app.catalogue, app.catalogue.table(table), expected=False, reveal=False)[1])
    return " | ".join(map(str, found))


@pytest.mark.parametrize(
    "saved",
    [
        FERRIES.encode(),
        FERRIES.encode("utf-8-sig"),
        FERRIES.encode("utf-16"),
        FERRIES.encode("cp1252"),
        gzip.compress(FERRIES.encode()),
        b'sep=;\r\nID ;Home Port;;\r\n1;Malm\xc3\xb6;;\r\n;;;\r\n2;"Bay; ""north"",\nPier 2";;\r\n\r\n3;;;',
        'Ferries, by port\n\nid\thomePort\r1\tMalmö\r2\t"Bay; ""north"",\nPier 2"\rid\thomePort\r3\t'.encode(),
    ],
    ids=range(7),
)
def test_csv_is_read_however_it_was_saved(saved):
    ports = {line.value["id"]: line.value["home_port"] for line in parse_csv(saved, ["id", "home_port"])}
    assert ports == {"1": "Malmö", "2": 'Bay; "north",\nPier 2', "3": None}


def test_csv_that_cannot_be_read_for_sure_is_refused():
    russian = "id,port\n1,Владивосток и Находка\n2,Мурманск\n".encode("cp1251")
    for body, cause in {russian: "encoding", b"1,Oslo\n": "no header", b"ID,Id\n1,2": "twice"}.items():
        with pytest.raises(Invalid, match=cause):
            parse_csv(body, ["id"])
    assert parse_csv(russian, encoding="cp1251")[1].value == {"id": "2", "port": "Мурманск"}


def test_a_space_before_a_cell_is_kept_unless_the_header_is_padded_too():
    assert [parse_csv(header + b"\n1, x")[0].value["b"] for header in (b"a,b", b"a, b")] == [" x", "x"]


def test_text_is_exact_and_a_line_of_json_ends_only_at_a_line_break():
    assert parse_text(gzip.compress(b"  if x:\r\n\ty\n\n")) == "  if x:\r\n\ty\n\n"
    assert [line[:2] for line in parse_jsonl('"a\u2028b"\r\n\n9007199254740993'.encode())] == [
        (1, "a\u2028b"),
        (3, 2**53 + 1),
    ]


def test_gzip_has_a_cap_and_must_be_whole():
    for body, cause in {gzip.compress(bytes(2**20)) * 33: "32 MiB", gzip.compress(b"text")[:-3]: "cut short"}.items():
        with pytest.raises(Invalid, match=cause):
            parse_text(body)


def test_each_name_gives_its_format_and_a_bad_line_stops_only_itself(declare):
    app = declare(STOPS)
    app.put("stops/a.jsonl.gz", gzip.compress(b'{"id": "a"}\n{"id": \n\n7\n{"id": "a"}\n{"id": "b", "seats": "x"}'))
    app.put("stops/b.csv", 'id,seats\nc,3\n"d,4\ne,5\nf,6,7\n,8\n')
    app.put("stops/c.json", [{"id": "g", "seats": 1}])
    app.backfill()
    assert {row["id"]: row["seats"] for row in app.rows("stops")} == {"a": None, "c": 3, "e": 5, "g": 1}
    told = problems(app, "stops")
    for line in ("2: not valid JSON", "4: not a JSON object", "6: seats is", "3: a quote", "5: 3 cells", "6: no value"):
        assert f"line {line}" in told


def test_a_line_that_breaks_keeps_its_row(declare):
    app = declare(STOPS.replace('each = "body"', 'format = "jsonl"'))
    app.put("stops/a", '{"id": "a"}\n{"id": "b"}')
    app.backfill()
    app.put("stops/a", '{"id": "a"}\n{"id": "b"')
    app.reconcile()
    assert app.column("stops", "id") == ["a", "b"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("lower(trim(body.name))", "ada l"),
        ("split(body.url, '?')[0]", "https://example.com/"),
        ("split(body.none, ',')", None),
        ("replace(upper(body.name), ' ', '')", "ADAL\n"),
        ("from_json(body.more).seats", 4),
        ("parse_time(body.day, '%d/%m/%Y')", "2027-02-01T00:00:00.000Z"),
    ],
)
def test_functions(expression, expected):
    body = {"name": " Ada L\n", "url": "https://example.com/?a=1", "more": '{"seats": 4}', "day": "01/02/2027"}
    assert Expression(expression)({"body": body}) == expected


def test_stated_forms_of_times_and_numbers():
    time = ColumnEntry.model_validate(
        {"from": "body", "type": "time", "format": "%d.%m.%Y %H:%M%z", "stored": "sqlite"}
    )
    assert time.convert("2.1.2027 18:30+0100") == "2027-01-02 17:30:00"
    euros = ColumnEntry.model_validate({"from": "body", "type": "real", "decimal": ","})
    assert [euros.convert(text) for text in ("-1.234,5", "1 234", ",5")] == [-1234.5, 1234, 0.5]
    for column, text in ((time, "2027-01-02"), (euros, "1.5"), (euros, "0.125")):
        with pytest.raises(Unfit):
            column.convert(text)


def test_rows_lapse_with_no_change_to_their_objects_and_pass_the_brake(declare, clock):
    app, soon = declare(PASSES), clock() + 24 * HOUR
    for number in range(30):
        app.put(f"pass:{number}", {"until": [soon, soon // 1000, to_iso(soon)][number % 3]}, settled=False)
    app.put("pass:old", {"until": 1700000000})
    app.put("pass:never", {"until": 9999999999})
    app.backfill()
    app.forget_calls()
    app.reconcile()
    assert (len(app.rows("passes")), app.bucket.fetched) == (31, [])
    clock.advance(25 * HOUR)
    assert app.outcomes("passes").keys() == {"same", "expected"}
    app.reconcile()
    assert app.column("passes", "id") == ["never"]


@pytest.mark.parametrize(
    ("written", "fix"),
    [
        ({"where": "body.until == now()"}, "by < or >"),
        ({"columns": {"id": "key.id", "live": "body.until > now()"}}, "is for `where`"),
        ({"format": "csv", "columns": {"id": "body.id"}}, "Write item.id"),
        ({"format": "text", "encoding": "ansii"}, "no such encoding"),
        ({"columns": {"id": {"from": "key.id", "type": "time", "format": "DD/MM/YYYY"}}}, "%d/%m/%Y"),
    ],
)
def test_mistakes_come_with_their_fix(written, fix):
    entry = {"name": "t", "kind": "moved", "source": "t/{id}", "key": "id", "columns": {"id": "key.id"}}
    with pytest.raises(UsageError, match=fix):
        catalogue_of([entry | written])
