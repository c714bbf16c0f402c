"""Offline verification of an envelope against a key document. A refusal names what is wrong."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from cryptography.exceptions import InvalidSignature
from pydantic import BaseModel, ValidationError

from assets.fleet.attestation.payload import PAYLOAD_TYPE, Payload
from resources.errors import EdgekeeperError
from resources.signing.envelope import Envelope, Signature, pre_authentication_encoding
from resources.signing.fields import decode_base64, first_problem
from resources.signing.keys import KeyDocument, PublicKey

Fault = Literal[
    "malformed_envelope",
    "malformed_keys",
    "unknown_payload_type",
    "malformed_signature",
    "unknown_key",
    "bad_signature",
    "revoked_key",
    "invalid_payload",
    "outside_key_window",
]
Document = TypeVar("Document", bound=BaseModel)

MAX_FILE_BYTES = 2**20
_SIGNATURE_BYTES = 64


class NotVerified(EdgekeeperError):
    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


@dataclass(frozen=True, slots=True)
class VerifiedPayload:
    payload: Payload
    key_id: str


def verify(envelope_file: bytes, keys_file: bytes) -> VerifiedPayload:
    """The payload, if a listed key that was valid at the time signed it. Raises `NotVerified`."""
    envelope = _read(envelope_file, Envelope, "malformed_envelope", "The envelope is not DSSE", "attestation URL")
    keys = _read(keys_file, KeyDocument, "malformed_keys", "The key document is invalid", "keys")
    if envelope.payloadType != PAYLOAD_TYPE:
        message = f"The payload type {envelope.payloadType[:100]!a} is unknown: only {PAYLOAD_TYPE} can be verified."
        raise NotVerified("unknown_payload_type", message)
    try:
        body = _either_base64(envelope.payload)
    except ValueError as error:
        raise NotVerified("malformed_envelope", f"The envelope's payload is {error}: fetch it again.") from None

    signatures = [(signature.keyid, _signature_bytes(signature)) for signature in envelope.signatures]
    refusals = []
    for key_id, signature in signatures:
        try:
            return _accept(body, _signing_key(body, key_id, signature, keys))
        except NotVerified as refusal:
            refusals.append(refusal)
    raise min(refusals, key=lambda refusal: refusal.fault == "unknown_key")


def _read(content: bytes, model: type[Document], fault: Fault, complaint: str, command: str) -> Document:
    try:
        if len(content) <= MAX_FILE_BYTES:
            return model.model_validate(json.loads(content))
        problem = "it is larger than 1 MiB"
    except ValidationError as error:
        problem = first_problem(error)
    except json.JSONDecodeError as error:
        problem = f"not JSON at line {error.lineno}, column {error.colno}" if error.doc.strip() else "the file is empty"
    except (ValueError, RecursionError):
        problem = "not JSON text"
    raise NotVerified(fault, f"{complaint} ({problem}): save the output of `edgekeeper {command}` unchanged.")


def _either_base64(text: str) -> bytes:
    """DSSE requires a verifier to take the URL-safe alphabet too, whose users often leave the padding out."""
    return decode_base64(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4))


def _signature_bytes(signature: Signature) -> bytes:
    with suppress(ValueError):
        if len(decoded := _either_base64(signature.sig)) == _SIGNATURE_BYTES:
            return decoded
    raise NotVerified("malformed_signature", "A signature is not the base64 of 64 bytes: it has been damaged.")


def _signing_key(body: bytes, key_id: str | None, signature: bytes, keys: KeyDocument) -> PublicKey:
    candidates = [key for key in keys.keys if not key_id or key.key_id == key_id]
    if key_id and not candidates:
        message = f"Unknown key {key_id[:64]!a}: it is not in the key document. Fetch the signer's current one."
        raise NotVerified("unknown_key", message)
    for key in candidates:
        with suppress(InvalidSignature):
            key.load().verify(signature, pre_authentication_encoding(PAYLOAD_TYPE, body))
            return key
    raise NotVerified("bad_signature", "The signature does not match the payload: one of them has been altered.")


def _accept(body: bytes, key: PublicKey) -> VerifiedPayload:
    if key.revoked_at:
        message = f"Key {key.key_id} was revoked at {key.revoked_at}: nothing that it signed can be trusted."
        raise NotVerified("revoked_key", message)
    try:
        payload = Payload.model_validate_json(body)
    except ValidationError as error:
        raise NotVerified("invalid_payload", f"The signed payload is invalid ({first_problem(error)}).") from None
    if payload.body() != body:
        raise NotVerified("invalid_payload", "The signed payload is not in canonical form.")
    if not key.covers(payload.observed_at):
        window = f"from {key.valid_from}" + (f" until {key.valid_until}" if key.valid_until else "")
        message = f"The observation of {payload.observed_at} is outside the window of key {key.key_id}, valid {window}."
        raise NotVerified("outside_key_window", message)
    return VerifiedPayload(payload, key.key_id)
