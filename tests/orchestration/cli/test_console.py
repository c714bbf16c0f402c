"""What every command has in common."""

import json
from importlib.metadata import version

import pytest
import typer.main

from orchestration.cli.app import app
from orchestration.cli.console import print_json, print_table
from tests.support.command import Command


def leaves(command):
    children = getattr(command, "commands", {}).values()
    return [leaf for child in children for leaf in leaves(child)] or [command]


@pytest.mark.parametrize("command", leaves(typer.main.get_command(app)), ids=lambda command: command.name)
def test_every_command_takes_json(command):
    assert any("--json" in parameter.opts for parameter in command.params)


def test_it_says_its_version(tmp_path):
    assert Command(tmp_path)("--version").stdout == f"edgekeeper {version('edgekeeper')}\n"


def test_columns_line_up_after_wide_characters(capsys):
    print_table(["stem", "rows"], [["晨跑", 1], ["river", 20]])
    assert capsys.readouterr().out.splitlines() == ["stem   rows", "晨跑      1", "river    20"]


def test_a_file_in_a_missing_folder_is_wrong_usage(tmp_path):
    (line,) = Command(tmp_path, EDGEKEEPER_HOME="home")("report", "--html", "gone/r.html", status=2).stderr.splitlines()
    assert "gone/r.html" in line


@pytest.mark.parametrize("count", [0, 1, 10_001])
def test_rows_that_come_one_by_one_are_printed_as_a_list_would_be(capsys, count):
    rows = [{"row": f"line\n{number}", "values": [None]} for number in range(count)]

    def document(rows):
        return {"empty": {}, "left": {'"posts"': rows}, "list": [{"a": 1}]}

    print_json(document(iter(rows)))

    assert capsys.readouterr().out == json.dumps(document(rows), indent=2) + "\n"
