"""The DSSE envelope, and the bytes that its signatures cover."""

from pydantic import ConfigDict, Field

from resources.attestation.fields import Record


class Signature(Record):
    model_config = ConfigDict(extra="ignore")

    keyid: str | None = None
    sig: str


class Envelope(Record):
    model_config = ConfigDict(extra="ignore")

    payloadType: str
    payload: str
    signatures: list[Signature] = Field(min_length=1, max_length=16)


def pre_authentication_encoding(payload_type: str, body: bytes) -> bytes:
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(body), body)
