"""Publishing what the checks found as a static site."""

import asyncio
from pathlib import Path

from filelock import FileLock

from assets.fleet.attestation.attester import Attester
from assets.fleet.site.folder import SiteFolder
from assets.fleet.site.writer import PublishedSite, write_site
from resources.errors import UsageError
from resources.services import Services
from resources.signing.keys import KeyDocument


def publish_site(services: Services, folder: Path | None = None) -> PublishedSite:
    """Into `folder`, or else the setting `publish.folder`. Nothing is uploaded."""
    settings = services.settings
    if not (folder := folder or settings.publish.folder):
        raise UsageError("Name a folder, as in `edgekeeper publish site`, or set publish.folder.")
    # Or a slow run could bring back a page that a later one has removed.
    with FileLock(settings.private_home() / "publish.lock"):
        return write_site(services, SiteFolder(folder, settings), asyncio.run(_keys(services)))


async def _keys(services: Services) -> KeyDocument:
    async with Attester(services.signer.open()) as attester:
        return await attester.keys()
