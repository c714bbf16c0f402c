"""The DSSE envelope, and the bytes that its signatures cover."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import ConfigDict, Field

from resources.signing.fields import StrictModel


class Signable(Protocol):
    """What a signer needs to know of a payload."""

    @property
    def payload_type(self) -> str: ...

    @property
    def observed_at(self) -> str:
        """The time at which the key must be valid."""

    def body(self) -> bytes: ...


@dataclass(frozen=True, slots=True)
class PayloadFormat:
    """The one kind of payload that a signing service accepts."""

    parse: Callable[[bytes], Signable]
    """Raises pydantic's `ValidationError` for anything else."""
    json_schema: Callable[[], dict[str, Any]]


class Signature(StrictModel):
    model_config = ConfigDict(extra="ignore")

    keyid: str | None = None
    sig: str


class Envelope(StrictModel):
    model_config = ConfigDict(extra="ignore")

    payloadType: str
    payload: str
    signatures: list[Signature] = Field(min_length=1, max_length=16)


def pre_authentication_encoding(payload_type: str, body: bytes) -> bytes:
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(body), body)
