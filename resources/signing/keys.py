"""The key document: every public key that has ever signed, with its window and whether it was revoked."""

import hashlib
from typing import Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ConfigDict, Field, model_validator

from resources.signing.fields import StrictModel, Time, decode_base64, encode_base64

KEYS_PATH = "/.well-known/edgekeeper-keys.json"

_SPKI_PREFIX = bytes.fromhex("302a300506032b6570032100")
_KEY_BYTES = 32


class PublicKey(StrictModel):
    key_id: str
    algorithm: Literal["Ed25519"]
    spki: str
    spki_sha256: str
    valid_from: Time
    valid_until: Time | None
    revoked_at: Time | None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        spki = decode_base64(self.spki)
        if not spki.startswith(_SPKI_PREFIX) or len(spki) != len(_SPKI_PREFIX) + _KEY_BYTES:
            raise ValueError("spki is not an Ed25519 public key")
        digest = hashlib.sha256(spki).hexdigest()
        if (self.spki_sha256, self.key_id) != (digest, digest[:16]):
            raise ValueError("spki_sha256 and key_id do not belong to spki")
        return self

    @classmethod
    def of(cls, key: Ed25519PublicKey, valid_from: str) -> Self:
        spki = _SPKI_PREFIX + key.public_bytes_raw()
        digest = hashlib.sha256(spki).hexdigest()
        return cls(
            key_id=digest[:16],
            algorithm="Ed25519",
            spki=encode_base64(spki),
            spki_sha256=digest,
            valid_from=valid_from,
            valid_until=None,
            revoked_at=None,
        )

    def load(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(decode_base64(self.spki)[-_KEY_BYTES:])

    def covers(self, time: str) -> bool:
        return self.valid_from <= time <= (self.valid_until or time)


class KeyDocument(StrictModel):
    model_config = ConfigDict(extra="ignore")

    format_version: Literal[1]
    keys: list[PublicKey] = Field(min_length=1)
    """Oldest first, so the last is the one that signs."""

    @model_validator(mode="after")
    def _lists_each_key_once(self) -> Self:
        if len({key.key_id for key in self.keys}) < len(self.keys):
            raise ValueError("a key is listed twice")
        return self
