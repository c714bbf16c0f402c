import base64
import json
from dataclasses import replace

import jsonschema
import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_der_public_key
from securesystemslib import dsse
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, SSlibKey

from assets.fleet.attestation.payload import PAYLOAD_TYPE, json_schema
from assets.fleet.attestation.verify import verify
from resources.signing.envelope import pre_authentication_encoding
from resources.signing.key_file import KeyFile
from tests.support.mcp_server import Server, status
from tests.support.servers import CHECKOUT
from tests.support.signing import attest, fault, published

SCHEMA_FILE = CHECKOUT / "docs" / "attestation.schema.json"
SCHEMA = jsonschema.Draft202012Validator(json.loads(SCHEMA_FILE.read_text()))


def body_of(envelope):
    return base64.b64decode(json.loads(envelope)["payload"])


def independent_key(key_file):
    (entry,) = json.loads(published(key_file))["keys"]
    return SSlibKey.from_crypto(load_der_public_key(base64.b64decode(entry["spki"])), entry["key_id"])


def signed_elsewhere(key_file, body):
    """An envelope that the independent library makes with our key."""
    seed = base64.b64decode(json.loads(key_file.path.read_text())["private_key"])
    envelope = dsse.Envelope(body, PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(Ed25519PrivateKey.from_private_bytes(seed), independent_key(key_file)))
    return json.dumps(envelope.to_dict())


def test_the_signed_bytes():
    assert pre_authentication_encoding("é/b", b"{}") == "DSSEv1 4 é/b 2 {}".encode()


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(SCHEMA.schema)
    assert SCHEMA.schema == json_schema(), "run: python -m assets.fleet.attestation.payload"


@pytest.mark.parametrize("name", ["full", "gated"])
def test_an_envelope_says_what_was_seen_and_others_can_verify_it(name, key_file, request):
    observation = request.getfixturevalue(name)
    record = attest(key_file, observation)
    verified = verify(record.envelope.encode(), published(key_file).encode())
    assert (verified.key_id, record.unsigned_reason) == (record.key_id, None)
    assert (verified.payload.target.endpoint_url, verified.payload.coverage) == (observation.url, observation.coverage)
    assert verified.payload.schema_fingerprint == observation.schema_fingerprint
    assert {each.check_id: each.assertion_status for each in verified.payload.assertions} == observation.checks

    body = body_of(record.envelope)
    SCHEMA.validate(json.loads(body))
    assert rfc8785.dumps(json.loads(body)) == body
    theirs = dsse.Envelope.from_dict(json.loads(record.envelope))
    assert list(theirs.verify([independent_key(key_file)], 1)) == [record.key_id]
    theirs.payload += b" "
    with pytest.raises(VerificationError):
        theirs.verify([independent_key(key_file)], 1)
    assert fault(signed_elsewhere(key_file, body), published(key_file)) is None


def test_too_little_seen_is_unsigned_with_the_reason(key_file):
    record = attest(key_file, Server(every=status(429)).check())
    assert (record.envelope, record.key_id) == (None, None)
    assert record.unsigned_reason.startswith("probe_rate_limited: ")


def test_a_claim_beyond_what_was_seen_is_not_signed(key_file, gated):
    assert attest(key_file, replace(gated, coverage="full")).unsigned_reason.startswith("signing_failed: ")


def with_assertion(payload, position, **fields):
    assertions = list(payload["assertions"])
    assertions[position] = assertions[position] | fields
    return payload | {"assertions": assertions}


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("full", lambda payload: payload | {"score": 100}),
        ("full", lambda payload: payload | {"schema_fingerprint": None}),
        ("full", lambda payload: payload | {"observed_at": "2030-01-01T00:00:00Z"}),
        ("full", lambda payload: payload | {"assertions": payload["assertions"][:1] * 15}),
        ("full", lambda payload: with_assertion(payload, 0, assertion_status="UNVERIFIED")),
        ("gated", lambda payload: payload | {"auth_observation": None}),
        ("gated", lambda payload: payload | {"toolset_fingerprint": "sha256:" + "0" * 64}),
        ("gated", lambda payload: with_assertion(payload, 5, assertion_status="VERIFIED", reason=None)),
    ],
)
def test_the_schema_and_the_verifier_refuse_the_same_payloads(name, spoil, key_file, request):
    payload = spoil(json.loads(body_of(attest(key_file, request.getfixturevalue(name)).envelope)))
    assert not SCHEMA.is_valid(payload)
    assert fault(signed_elsewhere(key_file, rfc8785.dumps(payload)), published(key_file)) == "invalid_payload"


def test_a_payload_that_parsers_could_read_in_two_ways_is_refused(key_file, full):
    body = b'{"coverage":"auth_gated",' + body_of(attest(key_file, full).envelope)[1:]
    assert fault(signed_elsewhere(key_file, body), published(key_file)) == "invalid_payload"


def signatures(envelope, *changes):
    return envelope | {"signatures": [envelope["signatures"][0] | change for change in changes]}


def url_safe(envelope, padding):
    def respelled(text):
        return base64.urlsafe_b64encode(base64.b64decode(text)).decode().replace("=", padding)

    signed = signatures(envelope, {"sig": respelled(envelope["signatures"][0]["sig"])})
    return signed | {"payload": respelled(envelope["payload"])}


def altered_payload(envelope):
    body = base64.b64decode(envelope["payload"]).replace(b"tides", b"other")
    return envelope | {"payload": base64.b64encode(body).decode()}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda envelope: envelope | {"comment": "ignored"}, None),
        (lambda envelope: signatures(envelope, {"keyid": ""}), None),
        (lambda envelope: signatures(envelope, {"keyid": "someone else"}, {}), None),
        (lambda envelope: url_safe(envelope, "="), None),
        (lambda envelope: url_safe(envelope, ""), None),
        (lambda envelope: signatures(envelope, {"sig": "-_" * 42 + "AA"}), "bad_signature"),
        (altered_payload, "bad_signature"),
        (lambda envelope: signatures(envelope, {"sig": "A" * 86 + "=="}), "bad_signature"),
        (lambda envelope: signatures(envelope, {"keyid": "0" * 16}), "unknown_key"),
        (lambda envelope: signatures(envelope, {}, {"sig": "AAAA"}), "malformed_signature"),
        (lambda envelope: signatures(envelope, {"sig": "A" * 85 + "B=="}), "malformed_signature"),
        (lambda envelope: envelope | {"payloadType": "application/json"}, "unknown_payload_type"),
        (lambda envelope: envelope | {"payload": "é"}, "malformed_envelope"),
        (lambda envelope: signatures(envelope), "malformed_envelope"),
        (lambda envelope: [envelope], "malformed_envelope"),
    ],
)
def test_what_is_wrong_with_an_envelope_is_named(edit, expected, key_file, full):
    envelope = edit(json.loads(attest(key_file, full).envelope))
    assert fault(json.dumps(envelope), published(key_file)) == expected


@pytest.mark.parametrize("text", ["", "{", "[" * 100_000, " " * 2**21, '{"payloadType":"\\ud800"}'], ids=len)
def test_a_file_that_is_no_envelope(text, key_file):
    assert fault(text, published(key_file)) == "malformed_envelope"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda at: {"valid_from": at, "valid_until": at}, None),
        (lambda at: {"valid_from": "2999-01-01T00:00:00.000Z"}, "outside_key_window"),
        (lambda at: {"valid_until": "2001-01-01T00:00:00.000Z"}, "outside_key_window"),
        (lambda at: {"revoked_at": "2999-01-01T00:00:00.000Z"}, "revoked_key"),
        (lambda at: {"valid_from": "2001-13-01T00:00:00.000Z"}, "malformed_keys"),
        (lambda at: {"key_id": "0" * 16}, "malformed_keys"),
        (lambda at: {"spki": "AAAA"}, "malformed_keys"),
        (lambda at: {"algorithm": "RSA"}, "malformed_keys"),
    ],
)
def test_what_is_wrong_with_a_key_is_named(change, expected, key_file, full):
    envelope = attest(key_file, full).envelope
    document = json.loads(published(key_file))
    document["keys"][0] |= change(json.loads(body_of(envelope))["observed_at"])
    assert fault(envelope, json.dumps(document)) == expected


def test_another_signers_keys_do_not_verify(key_file, full, tmp_path):
    assert fault(attest(key_file, full).envelope, published(KeyFile(tmp_path / "other.json"))) == "unknown_key"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding, key_file, full):
    record = attest(key_file, full)
    files = [
        json.dumps(json.loads(text), indent=4).replace("\n", "\r\n") for text in (record.envelope, published(key_file))
    ]
    assert verify(*(text.encode(encoding) for text in files)).key_id == record.key_id
