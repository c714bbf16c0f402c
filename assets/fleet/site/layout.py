"""Which files a server's content goes into. A host such as Cloudflare Pages takes only so many."""

import hashlib
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.records import SERVERS_PER_PAGE, is_published
from assets.fleet.ledger.tables import is_watched, servers
from assets.fleet.site.server_page import ServerPage
from resources.database.paging import Scan, read_all
from resources.errors import UsageError
from resources.services import Services

ROWS_PER_INDEX_FILE = 5_000  # Under 25 MiB even with the longest URLs.

_GROUP_SIZE = 20  # So many of the largest pages stay under the 25 MiB that Cloudflare Pages allows a file.
_FILES_PER_SERVER, _FILES_PER_GROUP, _OTHER_FILES = 4, 2, 20
_IDS_PER_REQUEST = 25_000


@dataclass(frozen=True, slots=True)
class SiteLayout:
    """A server has a folder of its own, or else shares one page and one JSON file with the others of its group."""

    with_folder: frozenset[int]
    servers: int
    ranges: list[tuple[int, int]]
    """The first and last ids of runs of whole groups, each of which is read at once."""

    @classmethod
    def plan(cls, services: Services, max_files: int) -> Self:
        """Watched servers get folders first, then the oldest, so that a badge's address is seldom lost."""
        query = sa.select(servers.c.id, is_watched.label("is_watched")).where(is_published)
        rows = read_all(open_ledger(services), Scan(query, [servers.c.id]), _IDS_PER_REQUEST)
        ids = [server_id for server_id, _ in sorted(rows, key=lambda row: not row[1])]
        room = max_files - _OTHER_FILES - 2 * (len(ids) // ROWS_PER_INDEX_FILE)
        if _FILES_PER_SERVER * len(ids) > room:
            room -= _FILES_PER_GROUP * len(set(map(group_of, ids)))
        if room < 0:
            raise UsageError(f"{len(ids):,} servers need {max_files - room:,} files. Raise publish.max_files.")
        return cls(frozenset(ids[: room // _FILES_PER_SERVER]), len(ids), _ranges(ids))

    def page_path(self, page: ServerPage) -> str:
        if page.server.id in self.with_folder:
            return f"servers/{slug(page)}/index.html"
        return f"groups/{group_of(page.server.id)}.html#{slug(page)}"


def group_of(server_id: int) -> int:
    return server_id // _GROUP_SIZE


def _ranges(ids: list[int]) -> list[tuple[int, int]]:
    starts = [group_of(server_id) * _GROUP_SIZE for server_id in sorted(ids)[:: SERVERS_PER_PAGE - _GROUP_SIZE]]
    return [(start, end - 1) for start, end in pairwise([*starts, max(ids, default=0) + 1])]


def slug(page: ServerPage) -> str:
    """The host, for people, and a digest of the URL, which tells a host's servers apart and gives no path away."""
    host = re.sub(r"[^a-z0-9]+", "-", re.sub(r":\d+$", "", page.url.split("/")[2]))[:60].strip("-")
    return f"{host}-{hashlib.sha256(page.server.url.encode()).hexdigest()[:12]}"
