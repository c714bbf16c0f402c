import pytest

from assets.storage.catalogue import parse_json
from assets.storage.declared.entry import ColumnEntry
from assets.storage.declared.values import Unfit

NOON = 1782907200000  # 2026-07-01T12:00:00Z


def convert(json_text, kind, **options):
    return ColumnEntry.model_validate({"from": "body", "type": kind, **options}).convert(parse_json(json_text.encode()))


@pytest.mark.parametrize(
    ("kind", "written", "stored"),
    [
        ("text", "9007199254740993", "9007199254740993"),
        ("text", "12.0", "12"),
        ("text", "true", "true"),
        ("text", '"007"', "007"),
        ("text", '""', ""),
        ("integer", '" 42 "', 42),
        ("integer", '"-12.0"', -12),
        ("integer", "1e3", 1000),
        ("integer", "9007199254740991", 2**53 - 1),
        ("integer", "true", 1),
        ("integer", '""', None),
        ("real", '"0.1"', 0.1),
        ("real", "3", 3.0),
        ("real", "1e300", 1e300),
        ("boolean", '"FALSE"', 0),
        ("boolean", "1", 1),
        ("json", '{"b": 1.0, "é": [null, 1e-7]}', '{"b":1,"é":[null,1e-7]}'),
        ("json", '{"id": 9007199254740993}', '{"id":9007199254740993}'),
        ("json", "null", None),
        ("time", '"2026-07-01T14:00:00+02:00"', NOON),
        ("time", '"2026-07-01 12:00"', NOON),
        ("time", '"2026-07-01t12:00:00.0019z"', NOON + 1),
        ("time", '"1961-04-12"', -275270400000),
        ("time", "1782907200", NOON),
        ("time", "1782907200.123", NOON + 123),
        ("time", '"1782907200000"', NOON),
        ("time", "1782907200000000", NOON),
        ("time", "1782907200001000000", NOON + 1),
        ("time", "0", 0),
    ],
)
def test_values_are_read_as_apps_write_them(kind, written, stored):
    value = convert(written, kind)
    assert (value, type(value)) == (stored, type(stored))


@pytest.mark.parametrize(
    ("kind", "written", "advice"),
    [
        ("integer", "9223372036854775808", 'type = "text"'),
        ("integer", '"-9223372036854775809"', 'type = "text"'),
        ("integer", "9007199254740993.0", "exactly"),
        ("integer", "12.75", 'type = "real"'),
        ("integer", '"1,234"', "not a number"),
        ("integer", '"1_234"', "not a number"),
        ("integer", "NaN", "not a number"),
        ("real", "9007199254740993", 'type = "text"'),
        ("real", '"1e999"', 'type = "text"'),
        ("text", "9007199254740993.0", "exactly"),
        ("text", '["hush"]', 'type = "json"'),
        ("boolean", '"maybe"', "neither"),
        ("json", "[1e999]", "not finite"),
        ("time", '"01/02/2026"', "ISO 8601"),
        ("time", '"2026-02-30"', "ISO 8601"),
        ("time", "20260701", "unit"),
        ("time", "86400000", "unit"),
        ("time", "true", "ISO 8601"),
    ],
)
def test_a_doubtful_value_is_refused_without_being_shown(kind, written, advice):
    with pytest.raises(Unfit, match=advice) as refusal:
        convert(written, kind)
    assert written.strip('"[]') not in str(refusal.value)


def test_a_declared_unit_reads_old_times_and_refuses_numbers_in_another():
    assert convert("86400", "time", unit="s") == 86_400_000
    assert convert("-86400", "time", unit="ms") == -86_400
    for written, unit in (("1782907200", "ms"), ("1782907200000", "s")):
        with pytest.raises(Unfit, match="looks like"):
            convert(written, "time", unit=unit)


def test_a_time_is_stored_in_the_form_that_the_app_uses():
    assert convert("1782907200999", "time", stored="s") == 1782907200
    assert convert("1782907200", "time", stored="iso") == "2026-07-01T12:00:00.000Z"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(encoding):
    assert parse_json('{"a": "é"}\r\n'.encode(encoding)) == {"a": "é"}
