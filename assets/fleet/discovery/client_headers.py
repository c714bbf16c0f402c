"""Turns the headers in an MCP client's configuration into a `[[server]]` entry that holds none of their values."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from resources.mcp.urls import ServerUrl

# Claude Code writes ${NAME} or ${NAME:-default}; Cursor and VS Code write ${env:NAME} or ${input:name}.
_REFERENCE = re.compile(r"((?:Bearer|Basic|Token) )?(?:\$\{(?:env:|input:)?([A-Za-z_][\w-]*)(?::-[^}]*)?\}$)?", re.I)


@dataclass(frozen=True, slots=True)
class SuggestedEntry:
    url: str
    toml: str
    variables: list[str]
    """What the operator has to set."""


def suggest_entry(server: ServerUrl, label: str, headers: Mapping[str, object]) -> SuggestedEntry:
    pairs, variables = [], []
    for name, value in headers.items():
        written = _REFERENCE.match(str(value))
        assert written
        variable = written[2] or f"{label}_{'token' if name.lower() == 'authorization' else name}".upper()
        variable = re.sub(r"^(?=\d)|\W", "_", variable, flags=re.ASCII)
        variables.append(variable)
        pairs.append(f'{json.dumps(name)} = "{written[1] or ""}${{{variable}}}"')
    toml = f"[[server]]\nurl = {json.dumps(server.url)}\nheaders = {{ {', '.join(pairs)} }}\n"
    return SuggestedEntry(server.url, toml, variables)
