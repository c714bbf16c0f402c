"""Writes the site: each public server's files, the index, and the pages that are the same for any fleet."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from assets.fleet.site.folder import SiteFolder
from assets.fleet.site.layout import ROWS_PER_INDEX_FILE, SiteLayout
from assets.fleet.site.rendering import TEMPLATES, fleet_environment
from assets.fleet.site.server_files import IndexRow, compact_json, write_ranges
from assets.pages.rendering import STYLESHEET
from resources.services import Services
from resources.signing.keys import KEYS_PATH, KeyDocument
from resources.worker_pool import usable_cores

_ROWS_IN_THE_PAGE = 100
_SERVERS_PER_PROCESS, _MOST_PROCESSES = 1500, 8  # Fewer servers are done before a process has started.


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
        self._write_servers()
        self._write_index()
        folder.remove_the_rest()
        return PublishedSite(
            str(folder.path), len(self._rows), self._grouped, folder.files, folder.written, folder.removed
        )

    def _write_servers(self) -> None:
        processes = min(usable_cores(), _MOST_PROCESSES, self._layout.servers // _SERVERS_PER_PROCESS)
        ranges = write_ranges(self._services, self._folder.path, self._layout, processes)
        for number, done in enumerate(ranges, start=1):
            self._folder.include(done.files)
            self._rows += done.rows
            self._last_check, self._grouped = max(self._last_check, done.last_check), self._grouped + done.grouped
            if number % 10 == 0:
                self._services.progress(f"{len(self._rows):,} servers so far…")

    def _write_index(self) -> None:
        rows = sorted(self._rows)
        starts = range(0, max(len(rows), 1), ROWS_PER_INDEX_FILE)
        for number, start in enumerate(starts):
            some = rows[start : start + ROWS_PER_INDEX_FILE]
            # A script, unlike a fetch, also loads in a page that was opened from disk.
            self._folder.put(f"index/{number}.js", f"addServers({number},{json.dumps(some, separators=(',', ':'))})")
            listed = [{"url": row.url, "page": row.page, "status": row.status} for row in some]
            following = f"{number + 1}.json" if start != starts[-1] else None
            self._folder.put(f"index/{number}.json", compact_json({"servers": listed, "next": following}))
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

    def _render(self, template: str, **values: Any) -> str:
        return self._environment.get_template(template).render(values)
