import pytest

from tests.manual.pages import PAGES, examples_in
from tests.manual.parsing import parse_example
from tests.manual.reader import Reader

EXAMPLES = [(page, example) for page in PAGES for example in examples_in(page.read_text())]
PAGES_THAT_RUN = {page.name: page for page, example in EXAMPLES if example.runs}
ONLY_PARSED = {
    f"{page.name}:{example.line}": example
    for page, example in EXAMPLES
    if not example.runs and example.language in ("sh", "bash", "shell", "toml", "python")
}


@pytest.mark.parametrize("name", PAGES_THAT_RUN)
def test_a_page_shows_what_its_commands_print(name, tmp_path):
    with Reader(tmp_path) as reader:
        for line, command, shown, printed in reader.follow(PAGES_THAT_RUN[name].read_text()):
            pytest.fail(f"{name}:{line}\n$ {command}\n{shown}\nBut it printed:\n{printed}", pytrace=False)


@pytest.mark.parametrize("place", ONLY_PARSED)
def test_an_example_that_is_not_run_can_be_parsed(place, tmp_path):
    parse_example(ONLY_PARSED[place], tmp_path)
