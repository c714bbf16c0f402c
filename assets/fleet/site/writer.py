"""Writes the site: each public server's files, the index, and the pages that are the same for any fleet."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from assets.fleet.ledger.records import is_published, server_pages
from assets.fleet.probe.tools import visible
from assets.fleet.site.folder import SiteFolder
from assets.fleet.site.layout import ROWS_PER_INDEX_FILE, SiteLayout, group_of, slug
from assets.fleet.site.masking import masked
from assets.fleet.site.rendering import TEMPLATES, fleet_environment
from assets.fleet.site.server_page import ServerPage, Tone, read_server_pages
from assets.pages.rendering import STYLESHEET, percent
from resources.services import Services
from resources.signing.keys import KEYS_PATH, KeyDocument

_ROWS_IN_THE_PAGE = 100
_MOST_NAMES = 3

_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class IndexRow(NamedTuple):
    """`search.js` reads these by position."""

    url: str
    page: str
    names: str
    status: str
    tone: Tone
    flags: list[tuple[str, Tone]]
    uptime_30d: str
    latency: str


@dataclass(frozen=True, slots=True)
class PublishedSite:
    folder: str
    servers: int
    grouped: int
    """Servers that share their files with others, to keep within `publish.max_files`."""
    files: int
    written: int
    removed: int


def write_site(services: Services, folder: SiteFolder, keys: KeyDocument) -> PublishedSite:
    return _SiteWriter(services, folder).write(keys)


class _SiteWriter:
    def __init__(self, services: Services, folder: SiteFolder) -> None:
        self._services, self._folder = services, folder
        self._layout = SiteLayout.plan(services, services.settings.publish.max_files)
        self._environment = fleet_environment(services.settings)
        self._rows: list[IndexRow] = []
        self._last_check = self._grouped = 0

    def write(self, keys: KeyDocument) -> PublishedSite:
        folder = self._folder
        folder.put(KEYS_PATH.removeprefix("/"), keys.model_dump_json(indent=2))
        for file in (STYLESHEET, TEMPLATES / "search.js", TEMPLATES / "_headers"):
            folder.put(file.name, file.read_text("utf-8"))
        folder.put("operators.html", self._render("operators.html", root=""))
        folder.put("404.html", self._render("404.html", root="/"))
        for group, members in groupby(self._pages(), lambda page: group_of(page.server.id)):
            self._write_servers(group, list(members))
        self._write_index()
        folder.remove_the_rest()
        return PublishedSite(
            str(folder.path), len(self._rows), self._grouped, folder.files, folder.written, folder.removed
        )

    def _pages(self) -> Iterator[ServerPage]:
        for number, servers in enumerate(server_pages(self._services, is_published), start=1):
            yield from read_server_pages(self._services, servers)
            if number % 10 == 0:
                self._services.progress(f"{len(self._rows):,} servers so far…")

    def _write_servers(self, group: int, pages: list[ServerPage]) -> None:
        self._rows += map(self._row, pages)
        self._last_check = max(self._last_check, *(page.server.checked_at or 0 for page in pages))
        sharing = {}
        for page in pages:
            if page.server.id in self._layout.with_folder:
                self._write_folder(page)
            else:
                sharing[slug(page)] = page
        if sharing:
            self._write_group(group, sharing)

    def _write_folder(self, page: ServerPage) -> None:
        files = {
            "index.html": self._render("server.html", root="../../", page=page),
            "server.json": _document(page),
            "badge.svg": self._render("badge.svg", page=page),
        }
        for name, text in (files | ({"envelope.json": page.envelope} if page.envelope else {})).items():
            self._folder.put(f"servers/{slug(page)}/{name}", text)

    def _write_group(self, group: int, pages: dict[str, ServerPage]) -> None:
        entries = (
            f'"{name}":{{"server":{_document(page)},"envelope":{page.envelope or "null"}}}'
            for name, page in pages.items()
        )
        self._folder.put(f"groups/{group}.html", self._render("group.html", root="../", group=group, pages=pages))
        self._folder.put(f"groups/{group}.json", f"{{{','.join(entries)}}}")
        self._grouped += len(pages)

    def _write_index(self) -> None:
        rows = sorted(self._rows)
        starts = range(0, max(len(rows), 1), ROWS_PER_INDEX_FILE)
        for number, start in enumerate(starts):
            some = rows[start : start + ROWS_PER_INDEX_FILE]
            # A script, unlike a fetch, also loads in a page that was opened from disk.
            self._folder.put(f"index/{number}.js", f"addServers({number},{json.dumps(some, separators=(',', ':'))})")
            listed = [{"url": row.url, "page": row.page, "status": row.status} for row in some]
            following = f"{number + 1}.json" if start != starts[-1] else None
            self._folder.put(f"index/{number}.json", _json({"servers": listed, "next": following}))
        html = self._render(
            "index.html",
            root="",
            rows=rows[:_ROWS_IN_THE_PAGE],
            total=len(rows),
            tones=Counter(row.tone for row in rows),
            flagged=sum(bool(row.flags) for row in rows),
            index_files=len(starts),
            last_check=self._last_check,
        )
        self._folder.put("index.html", html)

    def _row(self, page: ServerPage) -> IndexRow:
        uptime, latency = page.figures["uptime"]["30d"], page.figures["latency_ms"]["30d"]
        return IndexRow(
            page.url,
            self._layout.page_path(page),
            visible(masked(", ".join(page.server.names[:_MOST_NAMES]), page.secrets)[:200]),
            *page.status,
            page.flags,
            "" if uptime is None else percent(uptime),
            f"{latency['p50']:,} ms" if latency else "",
        )

    def _render(self, template: str, **values: Any) -> str:
        return self._environment.get_template(template).render(values)


def _document(page: ServerPage) -> str:
    return masked(_json(page.to_json()), page.secrets)
