import pytest

from resources import javascript


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_the_deepest_value_that_is_written_is_the_same_on_every_python(opening, closing):
    deepest = f"{opening * 300}1{closing * 300}"
    assert javascript.stringify(javascript.parse(deepest)) == deepest
    with pytest.raises(RecursionError):
        javascript.stringify(javascript.parse(f"[{deepest}]"))
