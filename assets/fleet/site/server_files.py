"""The files of a range of servers. That is nearly all of a site's work, so a large one shares it between the cores."""

import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from assets.fleet.ledger.records import is_published, read_servers
from assets.fleet.ledger.tables import servers
from assets.fleet.probe.tools import visible
from assets.fleet.site.folder import SiteFiles
from assets.fleet.site.layout import SiteLayout, group_of, slug
from assets.fleet.site.masking import masked
from assets.fleet.site.rendering import fleet_environment
from assets.fleet.site.server_page import ServerPage, Tone, read_server_pages
from assets.gc_tuning import collect_seldom
from assets.pages.rendering import percent
from resources.clock import Clock
from resources.errors import EdgekeeperError
from resources.services import Services
from resources.settings import Settings

_MOST_NAMES = 3

compact_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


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


@dataclass(slots=True)
class WrittenRange:
    files: SiteFiles
    rows: list[IndexRow] = field(default_factory=list)
    last_check: int = 0
    grouped: int = 0


def write_ranges(services: Services, path: Path, layout: SiteLayout, processes: int) -> Iterator[WrittenRange]:
    if processes < 2:
        yield from map(_RangeWriter(services, path, layout).write, layout.ranges)
        return
    arguments = (services.settings, services.now, path, layout)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_process, arguments) as pool:
        try:
            yield from pool.map(_write_in_process, layout.ranges)
        except BrokenProcessPool:
            raise EdgekeeperError("A process that wrote pages was killed, perhaps because memory ran out.") from None


_writers: list["_RangeWriter"] = []  # One in each process of the pool.


def _start_process(settings: Settings, clock: Clock, path: Path, layout: SiteLayout) -> None:
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _writers.append(_RangeWriter(Services(settings, clock=clock), path, layout))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write_in_process(ids: tuple[int, int]) -> WrittenRange:
    return _writers[0].write(ids)


class _RangeWriter:
    def __init__(self, services: Services, path: Path, layout: SiteLayout) -> None:
        self._services, self._path, self._layout = services, path, layout
        self._environment = fleet_environment(services.settings)

    def write(self, ids: tuple[int, int]) -> WrittenRange:
        found = read_servers(self._services, is_published & servers.c.id.between(*ids))
        pages = read_server_pages(self._services, found)
        done = WrittenRange(SiteFiles(self._path), list(map(self._row, pages)))
        done.last_check = max((server.checked_at or 0 for server in found), default=0)
        for group, members in groupby(pages, lambda page: group_of(page.server.id)):
            sharing = {}
            for page in members:
                if page.server.id in self._layout.with_folder:
                    self._write_folder(done.files, page)
                else:
                    sharing[slug(page)] = page
            if sharing:
                self._write_group(done.files, group, sharing)
                done.grouped += len(sharing)
        return done

    def _write_folder(self, files: SiteFiles, page: ServerPage) -> None:
        texts = {
            "index.html": self._render("server.html", root="../../", page=page),
            "server.json": _document(page),
            "badge.svg": self._render("badge.svg", page=page),
        }
        for name, text in (texts | ({"envelope.json": page.envelope} if page.envelope else {})).items():
            files.put(f"servers/{slug(page)}/{name}", text)

    def _write_group(self, files: SiteFiles, group: int, pages: dict[str, ServerPage]) -> None:
        entries = (
            f'"{name}":{{"server":{_document(page)},"envelope":{page.envelope or "null"}}}'
            for name, page in pages.items()
        )
        files.put(f"groups/{group}.html", self._render("group.html", root="../", group=group, pages=pages))
        files.put(f"groups/{group}.json", f"{{{','.join(entries)}}}")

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
    return masked(compact_json(page.to_json()), page.secrets)
