"""The signing service as a worker sees it."""

from typing import TypeVar

import anyio
import httpx
from pydantic import BaseModel, ValidationError

from resources.errors import UsageError
from resources.mcp.connection import trusted_authorities
from resources.settings import setting_name
from resources.signing.envelope import Envelope, Signable
from resources.signing.fields import SigningError, encode_base64
from resources.signing.keys import KEYS_PATH, KeyDocument

SIGN_PATH = "/sign"
SIGNING_SECONDS = 5.0

Document = TypeVar("Document", bound=BaseModel)


def authorization(token: str) -> str:
    """The header that carries the token."""
    if not (token.isascii() and token.isprintable()):
        raise UsageError("Setting signer.token (EDGEKEEPER_SIGNER__TOKEN) must be printable ASCII.")
    return f"Bearer {token}"


class SignerClient:
    def __init__(self, url: str, token: str | None, seconds: float = SIGNING_SECONDS) -> None:
        self._credentials = {"Authorization": authorization(token)} if token else {}
        self._seconds = seconds
        try:
            is_encrypted = url.lower().startswith("https:")  # Otherwise a proxy could read the token.
            self._http = httpx.AsyncClient(
                base_url=url, verify=trusted_authorities(), trust_env=is_encrypted, timeout=None
            )
        except httpx.InvalidURL as error:
            raise UsageError(f"{setting_name('signer.url')} is not a valid URL.") from error

    async def keys(self) -> KeyDocument:
        return await self._fetch(self._http.build_request("GET", KEYS_PATH), KeyDocument)

    async def sign(self, payload: Signable) -> Envelope:
        body = payload.body()
        headers = self._credentials | {"Content-Type": "application/json"}
        envelope = await self._fetch(
            self._http.build_request("POST", SIGN_PATH, content=body, headers=headers), Envelope
        )
        if (envelope.payloadType, envelope.payload) != (payload.payload_type, encode_base64(body)):
            raise SigningError("The signing service signed something else: run the same version there as here.")
        return envelope

    async def preflight(self) -> KeyDocument:
        return await self._fetch(self._http.build_request("GET", SIGN_PATH, headers=self._credentials), KeyDocument)

    async def close(self) -> None:
        await self._http.aclose()

    async def _fetch(self, request: httpx.Request, model: type[Document]) -> Document:
        try:
            with anyio.fail_after(self._seconds):
                try:
                    response = await self._http.send(request)
                except httpx.TransportError:  # Most often a kept-alive connection that the service had closed.
                    response = await self._http.send(request)
        except TimeoutError as error:
            raise SigningError(f"The signing service did not answer within {self._seconds:g} s.") from error
        except (httpx.HTTPError, OSError) as error:
            raise SigningError(
                f"The signing service cannot be reached ({str(error) or type(error).__name__}): "
                "start `edgekeeper signer`, or correct signer.url."
            ) from error
        if response.status_code == 401:
            raise SigningError("The signing service refused the token: give signer.token the same value on both sides.")
        if response.status_code != 200:
            raise SigningError(f"The signing service answered HTTP {response.status_code}: see its log.")
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise SigningError("What answers at signer.url is not a signing service: correct the setting.") from error
