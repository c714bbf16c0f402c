"""Tables and links, as Dagster's screens show them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol
from urllib.parse import quote, urlencode

import dagster as dg

Rows = Iterable[Mapping[str, Any]]

# Without an origin, so that they hold behind a tunnel or a proxy too.
OVERVIEW_PAGE = "/edgekeeper/"
TABLES_PAGE = "/edgekeeper/tables"
SERVERS_PAGE = "/edgekeeper/servers"
REPORT_PAGE = "/edgekeeper/report"

MOST_ROWS = 100  # A run's record holds examples, and not every row.


class _Named(Protocol):
    @property
    def name(self) -> str: ...


def table_page(name: str) -> str:
    return f"{TABLES_PAGE}/{quote(name, safe='')}"


def page_of_tables(tables: Sequence[_Named]) -> str:
    return table_page(tables[0].name) if len(tables) == 1 else TABLES_PAGE


def server_page(url: str) -> str:
    return f"/edgekeeper/server?{urlencode({'url': url})}"


def link(page: str) -> dict[str, dg.MetadataValue[Any]]:
    """Metadata that leads to one of our pages."""
    return {"page": dg.MetadataValue.url(page)}


def tables(**named: Rows) -> dict[str, dg.MetadataValue[Any]]:
    """Metadata with a table of plain text for each name that has rows. A column that is empty is left out."""
    rests = {name: iter(given) for name, given in named.items()}
    firsts = {name: list(islice(rest, MOST_ROWS)) for name, rest in rests.items()}
    return {name: _table(rows, more=sum(1 for _ in rests[name])) for name, rows in firsts.items() if rows}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _table(rows: list[Mapping[str, Any]], more: int) -> dg.MetadataValue[Any]:
    names = dict.fromkeys(name for row in rows for name in row if row[name] not in (None, ""))
    columns = [name for name in dict.fromkeys([*rows[0], *names]) if name in names]
    shown = [{name: "" if row.get(name) is None else row[name] for name in columns} for row in rows]
    if more:
        shown.append(dict.fromkeys(columns, "") | {columns[0]: f"and {more:,} more"})
    # Or Dagster would take each column's type from the first row, and refuse text under a number.
    schema = dg.TableSchema([dg.TableColumn(name) for name in columns])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown], schema)
