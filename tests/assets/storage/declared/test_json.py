"""Documents are parsed by two libraries, which must not show in any row."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from assets.storage.catalogue import Invalid, parse_json

NUMERALS = st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,3})?", fullmatch=True)
TEXTS = st.text(st.characters(), max_size=8).map(json.dumps)
DOCUMENTS = st.recursive(
    NUMERALS | TEXTS | st.sampled_from(["null", "true", "NaN", "-Infinity", '"é😀"']),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{' , '.join(items)}]")
        | st.lists(inner, max_size=3).map(lambda items: "{" + ",".join(f'"twice":{item}' for item in items) + "}")
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(DOCUMENTS, st.sampled_from(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
@example("[-0, -0.0, 1e400, 1e-400, 18446744073709551616, -9223372036854775809, 2.2250738585072011e-308]", "utf-8")
@example("[-0, 18446744073709551616, -9223372036854775809, 19446744073709551616, 0.1e1, 9007199254740993.0]", "utf-8")
def test_a_document_has_the_values_that_the_standard_library_finds(text, encoding):
    assert repr(parse_json(text.encode(encoding))) == repr(json.loads(text))


@pytest.mark.parametrize("body", [b"", b"[1,]", b"01", b'"\t"', b'"\xff"', b"{} x", b"1" * 5000, b"[" * 200_000])
def test_what_it_refuses_is_invalid(body):
    with pytest.raises(Invalid):
        parse_json(body)
