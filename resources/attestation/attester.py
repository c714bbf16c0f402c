"""Turns each observation into an attestation record: a signed envelope, or the reason why there is none."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, Self

from pydantic import ValidationError

from resources.attestation.client import SIGNING_SECONDS, SignerClient
from resources.attestation.envelope import Envelope
from resources.attestation.fields import SigningError, first_problem
from resources.attestation.key_file import KeyFile
from resources.attestation.keys import KeyDocument
from resources.attestation.payload import Payload
from resources.mcp.observation import Observation
from resources.mcp.reasons import Reason, Why
from resources.settings import Settings

__all__ = ["SIGNING_FAILED", "SIGNING_SECONDS", "Attestation", "Attester", "Signer", "SigningError"]

SIGNING_FAILED = "signing_failed"


class Signer(Protocol):
    async def sign(self, payload: Payload) -> Envelope: ...

    async def keys(self) -> KeyDocument: ...

    async def preflight(self) -> KeyDocument: ...

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Attestation:
    envelope: str | None = None
    """DSSE, as JSON."""
    key_id: str | None = None
    unsigned_reason: str | None = None
    """A key, a colon and an explanation. The key is the observation's reason, or `SIGNING_FAILED`."""


class Attester:
    def __init__(self, signer: Signer) -> None:
        self._signer = signer

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """With `signer.url` set, no key is ever read or made on this machine."""
        url, token = settings.signer.url, settings.signer.token
        if url:
            return cls(SignerClient(url, token.get_secret_value() if token else None))
        return cls(KeyFile.from_settings(settings))

    async def attest(
        self, observation: Observation, *, run_id: str, started_at: datetime, finished_at: datetime
    ) -> Attestation:
        """Takes at most `SIGNING_SECONDS`. A failure to sign is a result, so that the observation is still kept."""
        if not observation.coverage:
            reason = observation.reason or Reason(Why.CASCADE)
            return Attestation(unsigned_reason=f"{reason.key}: {reason}")
        try:
            envelope = await self._signer.sign(Payload.of(observation, run_id, started_at, finished_at))
        except ValidationError as error:
            return Attestation(unsigned_reason=f"{SIGNING_FAILED}: The payload is invalid ({first_problem(error)}).")
        except SigningError as error:
            return Attestation(unsigned_reason=f"{SIGNING_FAILED}: {error}")
        return Attestation(envelope.model_dump_json(), envelope.signatures[0].keyid)

    async def keys(self) -> KeyDocument:
        """The signer's public keys, fetched anew each time."""
        return await self._signer.keys()

    async def preflight(self) -> KeyDocument:
        """The public keys again, but only if we may sign with them. Nothing is signed."""
        return await self._signer.preflight()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._signer.close()
