"""Turns each observation into an attestation record: a signed envelope, or the reason why there is none."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic import ValidationError

from assets.fleet.attestation.payload import Payload
from assets.fleet.probe.observation import Observation
from assets.fleet.probe.reasons import VerdictCode
from resources.mcp.reasons import Reason
from resources.settings import Settings
from resources.signing.fields import SigningError, first_problem
from resources.signing.keys import KeyDocument
from resources.signing.signer import Signer, open_signer

SIGNING_FAILED = "signing_failed"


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
        return cls(open_signer(settings))

    async def attest(
        self, observation: Observation, *, run_id: str, started_at: datetime, finished_at: datetime
    ) -> Attestation:
        """Takes at most `SIGNING_SECONDS`. A failure to sign is a result, so that the observation is still kept."""
        if not observation.coverage:
            reason = observation.reason or Reason(VerdictCode.CASCADE)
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
