"""Reading, rotating and revoking the signing key, and serving it to workers."""

import asyncio
import signal
from collections.abc import Callable
from pathlib import Path

from assets.fleet.attestation.attester import Attester
from assets.fleet.attestation.payload import PAYLOAD_FORMAT
from resources.errors import UsageError
from resources.settings import Settings
from resources.signing.key_file import KeyFile
from resources.signing.keys import KeyDocument


def key_document(settings: Settings) -> KeyDocument:
    """From the signing service if there is one, and else from the key file."""

    async def fetch() -> KeyDocument:
        async with Attester.from_settings(settings) as attester:
            return await attester.keys()

    return asyncio.run(fetch())


def rotate_key(settings: Settings) -> KeyDocument:
    return _local_key_file(settings).rotate()


def revoke_key(settings: Settings, key_id: str) -> KeyDocument:
    return _local_key_file(settings).revoke(key_id.strip().lower())


def run_signer(
    settings: Settings, host: str, port: int, certificate: Path | None, on_ready: Callable[[str], None]
) -> None:
    """Blocks until SIGINT or SIGTERM. `on_ready` gets the service's URL."""
    from resources.signing.service import serve, server_context  # aiohttp is slow to import.

    token = settings.signer.token.get_secret_value() if settings.signer.token else ""
    ssl_context = server_context(certificate) if certificate else None

    async def serve_until_stopped() -> None:
        stopped = asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
        async with serve(KeyFile.from_settings(settings), PAYLOAD_FORMAT, token, host, port, ssl_context) as url:
            on_ready(url)
            await stopped.wait()

    asyncio.run(serve_until_stopped())


def _local_key_file(settings: Settings) -> KeyFile:
    if settings.signer.url and not settings.signer.key_file:
        raise UsageError(
            "The signing service holds the key (signer.url is set): "
            "run this on its machine, with signer.url unset or signer.key_file naming the key."
        )
    return KeyFile.from_settings(settings)
