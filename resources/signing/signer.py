"""The signer that the settings name."""

from typing import Protocol

from resources.settings import Settings
from resources.signing.client import SignerClient
from resources.signing.envelope import Envelope, Signable
from resources.signing.key_file import KeyFile
from resources.signing.keys import KeyDocument


class Signer(Protocol):
    async def sign(self, payload: Signable) -> Envelope: ...

    async def keys(self) -> KeyDocument: ...

    async def preflight(self) -> KeyDocument: ...

    async def close(self) -> None: ...


def open_signer(settings: Settings) -> Signer:
    """With `signer.url` set, no key is ever read or made on this machine."""
    url, token = settings.signer.url, settings.signer.token
    if url:
        return SignerClient(url, token.get_secret_value() if token else None)
    return KeyFile.from_settings(settings)
