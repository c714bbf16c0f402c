"""Checks an example that is not run against the real command line and settings. Nothing is contacted."""

import ast
import os
import re
import shlex
import tomllib
from contextlib import chdir
from itertools import takewhile
from pathlib import Path
from unittest import mock

import typer.main

from assets.storage.load import load_catalogue
from orchestration.cli.app import app
from resources.settings import load_settings

_VARIABLE = re.compile(r"\b((?:EDGEKEEPER|CLOUDFLARE)_\w+)=(\S*)")
_COMMAND = re.compile(r"(?:^|&& |; |\| |bin/)\s*(?:\w+=\S* )*edgekeeper ([^\n'&;|]*(?:'[^'\n]*'[^\n'&;|]*)*)", re.M)


def parse_example(example, folder):
    """Raises what the command line or the settings would."""
    with chdir(folder):
        if example.language == "toml":
            _parse_settings(example.text)
        elif example.language == "python":
            module = ast.parse(example.text)
            module.body = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
            exec(compile(module, "example", "exec"), {})
        elif example.language in ("sh", "bash", "shell"):
            text = re.sub(r"(^|\s)#.*", "", example.text.replace("\\\n", " "))
            if variables := {name: value.replace("…", "x") for name, value in _VARIABLE.findall(text)}:
                with mock.patch.dict(os.environ, variables):
                    load_settings()
            for arguments in _COMMAND.findall(text):
                _parse_command(list(takewhile(lambda word: word[0] not in "<>", shlex.split(arguments))))


def _parse_settings(text):
    Path("edgekeeper.toml").write_text(text)
    try:
        settings = load_settings()
        if "table" in tomllib.loads(text):
            load_catalogue(settings)
    finally:
        Path("edgekeeper.toml").unlink()


def _parse_command(arguments):
    if {"--help", "--version"} & set(arguments):
        return
    for word in arguments:
        if re.fullmatch(r"[\w-]+\.(csv|txt|json)", word):  # The parser opens some files.
            Path(word).touch()
    command, context = typer.main.get_command(app), None
    while arguments and hasattr(command, "commands") and not arguments[0].startswith("-"):
        context = command.context_class(command, parent=context)
        _, command, arguments = command.resolve_command(context, arguments)
    command.make_context("edgekeeper", arguments, parent=context).close()
