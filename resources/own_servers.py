"""The `[[server]]` entries of `edgekeeper.toml`.

Unlike other settings they are read each time they are needed. A running daemon and a command share one ledger, so they
must agree on the entries, and a credential then never has to be handed from one process to another.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from dotenv import dotenv_values
from pydantic import BeforeValidator, Field, StrictBool, ValidationError

from resources.clock import parse_duration
from resources.errors import UsageError
from resources.mcp.credentials import check_header
from resources.mcp.urls import parse_server_url
from resources.settings import SETTINGS_FILE, Section, read_settings_file

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)


class _ServerEntry(Section):
    url: str
    headers: dict[str, str] = Field({})
    period: Annotated[int, BeforeValidator(partial(parse_duration, least="5m", most="7d"))] = parse_duration("5m")
    timeout: Annotated[int | None, BeforeValidator(partial(parse_duration, least="1s", most="60s"))] = None
    public: StrictBool = False


@dataclass(frozen=True, slots=True)
class OwnServer:
    url: str
    host: str
    period_ms: int
    timeout_ms: int | None
    is_public: bool
    headers: Mapping[str, str] = field(repr=False)


def read_own_servers(folder: Path) -> list[OwnServer]:
    entries = read_settings_file(folder).get("server", [])
    if not isinstance(entries, list):
        raise UsageError(f"{SETTINGS_FILE}: begin each server with [[server]], in double brackets.")
    if not entries:
        return []
    variables = {**dotenv_values(folder / ".env", encoding="utf-8-sig"), **{k: v for k, v in os.environ.items() if v}}
    found: dict[str, OwnServer] = {}
    for number, entry in enumerate(entries, start=1):
        try:
            server = _resolved(_ServerEntry.model_validate(entry), variables)
            if found.setdefault(server.url, server) is not server:
                raise ValueError("an earlier entry has the same url. Remove one of them")
        except (ValueError, UsageError) as error:
            cause = "; ".join(map(_explain, error.errors())) if isinstance(error, ValidationError) else str(error)
            raise UsageError(f"[[server]] {number} in {SETTINGS_FILE}: {cause.removesuffix('.')}.") from None
    return list(found.values())


def _resolved(entry: _ServerEntry, variables: Mapping[str, str | None]) -> OwnServer:
    address = parse_server_url(entry.url)
    headers = {name: _header_value(name, value, variables) for name, value in entry.headers.items()}
    return OwnServer(address.url, address.host, entry.period, entry.timeout, entry.public, headers)


def _header_value(name: str, written: str, variables: Mapping[str, str | None]) -> str:
    """No message quotes the value."""
    check_header(name, written)
    if re.search(r"\$\{|(^|\s)\$[A-Z_]+$", VARIABLE.sub("", written)):
        raise ValueError(f"the header {name} has a variable in another form than ${{NAME}}")
    if missing := [variable for variable in VARIABLE.findall(written) if not (variables.get(variable) or "").strip()]:
        raise ValueError(f"the header {name} needs the variable {missing[0]}. Set it in the environment or in .env")
    value = VARIABLE.sub(lambda found: str(variables[found[1]]).strip(), written)
    check_header(name, value)
    return value


def _explain(problem: Any) -> str:
    reason = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    return ": ".join([*map(str, problem["loc"][:1]), reason.removeprefix("Value error, ")])
