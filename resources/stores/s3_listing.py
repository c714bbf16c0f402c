"""The listing of one prefix. Each page names the next, so a long one is divided into chains of pages that run at once.

A chain starts after a key that is guessed from the pages so far. A server's order is not trusted to tell where a chain
ends: it goes on until it meets a key of the next chain's first page. So a bad guess costs time, and loses no key.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple, TypeVar
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from resources.clock import from_iso
from resources.errors import StoreError
from resources.stores.base import Listed, OnPage

T = TypeVar("T")

MOST_CHAINS = 8  # Each lists up to a page that the next lists too.
_PAGES_BEFORE_DIVIDING = 4
_LAST_CHARACTER = "\U0010fffd"


class ListingPage(NamedTuple):
    objects: list[Listed]
    folders: list[str]
    token: str | None  # Of the next page.

    @property
    def keys(self) -> list[str]:
        return [listed.key for listed in self.objects]


class PrefixListing:
    def __init__(
        self, fetch: Callable[[Mapping[str, str]], Awaitable[ListingPage]], query: dict[str, str], on_page: OnPage
    ) -> None:
        self._fetch, self._query, self._on_page = fetch, query, on_page
        self._tokens: set[tuple[str, str]] = set()
        self.folders: set[str] = set()

    async def run(self, spare_chains: Callable[[], int]) -> None:
        page, pages, may_divide = await self._fetch(self._query), 1, True
        while page.token is not None:
            may_divide = may_divide and _are_in_order(page.keys)
            if may_divide and page.objects and pages >= _PAGES_BEFORE_DIVIDING and (chains := spare_chains()) > 1:
                return await self._divide(page, chains)
            self._take(page)
            page, pages = await self._after("", page.token), pages + 1
        self._take(page)

    async def _divide(self, page: ListingPage, chains: int) -> None:
        starts = await self._guess_starts(page.keys, chains - 1)
        heads = await _all(self._fetch(self._query | {"start-after": start}) for start in starts)
        found = {start: head for start, head in zip(starts, heads, strict=True) if head.objects}
        if not all(_are_in_order([start, *head.keys]) for start, head in found.items()):
            found = {}
        successors = [*found.values(), None]
        await _all(
            self._chain(*first, end) for first, end in zip([("", page), *found.items()], successors, strict=True)
        )

    async def _chain(self, start: str, page: ListingPage, successor: ListingPage | None) -> None:
        theirs = set(successor.keys) if successor else set()
        while theirs.isdisjoint(page.keys):
            self._take(page)
            if page.token is None:
                return
            page = await self._after(start, page.token)
        last = max(theirs)
        self._take(page._replace(objects=[each for each in page.objects if each.key < last and each.key not in theirs]))

    async def _guess_starts(self, keys: list[str], most: int) -> list[str]:
        """Finds the first place in which the remaining keys differ, and puts there the characters that these use."""
        last, shared = keys[-1], len(commonprefix(keys))  # noqa: RUF071 - keys are no paths
        place, end = len(self._query["prefix"]), shared
        while place < end:
            middle = (place + end) // 2
            beyond = await self._fetch(
                self._query | {"start-after": last[: middle + 1] + _LAST_CHARACTER, "max-keys": "1"}
            )
            place, end = (place, middle) if beyond.objects else (middle + 1, end)
        seen = {character for key in keys for character in key[shared : shared + 3] if character.isalnum()}
        later = sorted(character for character in seen if character > last[place : place + 1])
        chosen = {later[len(later) * number // (most + 1)] for number in range(1, most + 1)} if later else ()
        return [last[:place] + character for character in sorted(chosen)]

    async def _after(self, start: str, token: str) -> ListingPage:
        if (start, token) in self._tokens:
            raise StoreError("the server repeats a page")
        self._tokens.add((start, token))
        return await self._fetch(self._query | {"continuation-token": token})

    def _take(self, page: ListingPage) -> None:
        self._on_page(page.objects)
        self.folders.update(page.folders)


def parse_page(body: bytes) -> ListingPage:
    try:
        page = ElementTree.fromstring(body)
        space = page.tag.removesuffix("ListBucketResult")
        key, size, modified, etag = (space + name for name in ("Key", "Size", "LastModified", "ETag"))
        decode = _decoded if page.findtext(space + "EncodingType") == "url" else str
        objects = [
            Listed(
                decode(entry.findtext(key, "")),
                int(entry.findtext(size, "")),
                from_iso(entry.findtext(modified, "")),
                unquoted(entry.findtext(etag, "")),
            )
            for entry in page.findall(space + "Contents")
        ]
    except (ElementTree.ParseError, ValueError):
        raise StoreError("the reply is not an S3 listing") from None
    folders = [decode(entry.findtext(space + "Prefix", "")) for entry in page.findall(space + "CommonPrefixes")]
    truncated, token = page.findtext(space + "IsTruncated"), page.findtext(space + "NextContinuationToken")
    if truncated != "false" and not token:
        raise StoreError("the reply is not a complete S3 listing")
    return ListingPage(objects, folders, None if truncated == "false" else token)


def unquoted(etag: str) -> str:
    return etag.removeprefix("W/").strip('"')


def _decoded(key: str) -> str:
    key = key.replace("%2F", "/")  # Most keys have no other escape, and this is five times as fast.
    return unquote_plus(key) if "%" in key or "+" in key else key


def _are_in_order(keys: list[str]) -> bool:
    return all(first < second for first, second in pairwise(keys))


async def _all(work: Iterable[Awaitable[T]]) -> list[T]:
    """The first error ends the rest, and is raised as it is."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
