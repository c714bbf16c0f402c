"""A wrong example must fail."""

import pytest
import typer

from resources.errors import UsageError
from tests.manual.output import match_output
from tests.manual.pages import examples_in
from tests.manual.parsing import parse_example
from tests.manual.reader import Reader


@pytest.mark.parametrize(
    ("shown", "printed", "is_same"),
    [
        ("3 jobs, in 0.1 s.", "3   jobs, in 12.5 s.\n\n", True),
        ("3 jobs", "4 jobs", False),
        ("a", "a\nb", False),
        ("a\n…\nd", "a\nb\nc\nd", True),
        ("a\n…\nd", "a\nb\nc", False),
        ("Due at 2027-01-02T03:04:05Z, …", "Due at 2031-11-12T13:14:15Z, or later", True),
        ("Key 0123456789abcdef", "Key unknown", False),
    ],
)
def test_only_ids_times_and_spacing_may_differ(shown, printed, is_same):
    assert (match_output(shown, printed) is not None) == is_same


def follow(folder, markdown):
    with Reader(folder) as reader:
        return list(reader.follow(markdown))


def test_files_the_shell_and_ids_last_for_the_page(tmp_path):
    page = """
<!-- test: $ mkdir inner && cd inner && export WORD=kept -->

```text file=id.txt
fedcba9876543210
```

```console
$ echo $WORD $PWD; cat id.txt
kept /home/you/app/inner
0123456789abcdef
$ grep -c 0123456789abcdef id.txt
2
$ false    # exits with 1
```
"""
    assert follow(tmp_path, page) == [(9, "grep -c 0123456789abcdef id.txt", "2\n", "1\n")]


@pytest.mark.parametrize("block", ["console\n$ false", "python run\nraise SystemExit(3)"])
def test_an_example_that_fails_is_noticed(tmp_path, block):
    with pytest.raises(AssertionError):
        follow(tmp_path, f"```{block}\n```")


@pytest.mark.parametrize(
    "block",
    [
        "sh\nedgekeeper init && edgekeeper backfil",
        "sh\nedgekeeper report --days 3    # a comment",
        "sh\nA=b edgekeeper servers add",
        "sh\nEDGEKEEPER_PROBE__SHARD=3",
        "toml\n[probe]\nshard = 3",
        'toml\n[[table]]\nname = "orders"',
        "python\nfrom resources.services import Servces",
    ],
)
def test_a_mistake_in_an_example_that_is_not_run_is_noticed(tmp_path, block):
    (example,) = examples_in(f"```{block}\n```")
    with pytest.raises((typer.TyperException, UsageError, ImportError)):
        parse_example(example, tmp_path)
