"""What an attestation says. Run this module to print its JSON Schema, which is `docs/attestation.schema.json`."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from assets.fleet.probe.canonical import CANONICAL_FORM, canonical_bytes
from assets.fleet.probe.fingerprints import PROJECTION
from assets.fleet.probe.observation import (
    FIRST_SUITE,
    SUITE_VERSION,
    VISIBLE_WITHOUT_CREDENTIALS,
    AssertionStatus,
    CheckId,
    Coverage,
    ExecutionStatus,
    Observation,
    Transport,
)
from resources.signing.envelope import PayloadFormat
from resources.signing.fields import StrictModel, Time, timestamp

PAYLOAD_TYPE = "application/vnd.edgekeeper.attestation+json;version=1"

Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
_DIGESTS = ("toolset_fingerprint", "schema_fingerprint", "tools_digest")
_OBSERVED = ("coverage", "protocol_revision", *_DIGESTS, "auth_observation", "assertions")


class PayloadTarget(StrictModel):
    endpoint_url: str = Field(pattern=r"^https?://")
    transport: Transport


class PayloadRun(StrictModel):
    started_at: Time
    finished_at: Time


class PayloadReason(StrictModel):
    key: str = Field(pattern=r"^[a-z_]+$")
    params: dict[str, str | int]


class PayloadAssertion(StrictModel):
    check_id: CheckId
    execution_status: ExecutionStatus
    assertion_status: AssertionStatus
    reason: PayloadReason | None = Field(description="Null exactly when the status is VERIFIED.")
    evidence: dict[str, str | int]

    @model_validator(mode="after")
    def _gives_a_reason(self) -> Self:
        if (self.reason is None) != (self.assertion_status == AssertionStatus.VERIFIED):
            raise ValueError("every status but VERIFIED needs a reason, and VERIFIED has none")
        return self


class PayloadAuth(StrictModel):
    scheme: str
    parameter_names: list[str] = Field(max_length=16)
    metadata_url: str | None
    metadata_sha256: Digest | None


class Payload(StrictModel):
    """What one check saw of one MCP server."""

    canonicalization: Literal["nfc-jcs/v1"]
    suite_id: Literal["edgekeeper"]
    suite_version: str
    toolset_projection_version: Literal["v1"]
    run_id: str = Field(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
    run: PayloadRun
    observed_at: Time = Field(description="Must lie in the window of the key that signed.")
    target: PayloadTarget
    coverage: Coverage
    protocol_revision: str | None
    toolset_fingerprint: Digest | None = Field(description="Of the tools' names.")
    schema_fingerprint: Digest | None = Field(description="Of the tools' names and input schemas.")
    tools_digest: Digest | None = Field(description="Of every field of every tool, descriptions included.")
    auth_observation: PayloadAuth | None
    assertions: list[PayloadAssertion] = Field(min_length=len(FIRST_SUITE), max_length=len(CheckId))

    @model_validator(mode="after")
    def _says_no_more_than_was_seen(self) -> Self:
        checks = {assertion.check_id for assertion in self.assertions}
        if len(checks) < len(self.assertions) or not checks.issuperset(FIRST_SUITE):
            raise ValueError("there must be one assertion for each check")
        digests = [getattr(self, name) for name in _DIGESTS]
        if self.coverage == "full":
            if None in (self.protocol_revision, *digests):
                raise ValueError("full coverage needs a protocol revision and all three digests")
            return self
        concluded = {each.check_id for each in self.assertions if each.assertion_status != AssertionStatus.UNVERIFIED}
        if any(digests) or not self.auth_observation or concluded - VISIBLE_WITHOUT_CREDENTIALS:
            raise ValueError("auth_gated coverage needs an auth observation, and can say nothing of the tools")
        return self

    @classmethod
    def of(cls, observation: Observation, run_id: str, started_at: datetime, finished_at: datetime) -> Self:
        seen = observation.to_json()
        document = {
            "canonicalization": CANONICAL_FORM,
            "suite_id": "edgekeeper",
            "suite_version": SUITE_VERSION,
            "toolset_projection_version": PROJECTION,
            "run_id": run_id,
            "run": {"started_at": timestamp(started_at), "finished_at": timestamp(finished_at)},
            "observed_at": timestamp(finished_at),
            "target": {"endpoint_url": observation.url, "transport": observation.transport},
            **{name: seen[name] for name in _OBSERVED},
        }
        return cls.model_validate_json(json.dumps(document))

    @property
    def payload_type(self) -> str:
        return PAYLOAD_TYPE

    def body(self) -> bytes:
        """The bytes that are signed."""
        return canonical_bytes(self.model_dump(mode="json"))


def json_schema() -> dict[str, Any]:
    """The models' fields, and their validators' rules restated for readers in other languages."""

    def having(**properties: Any) -> dict[str, Any]:
        return {"properties": properties}

    null, present = {"type": "null"}, {"not": {"type": "null"}}
    schema = Payload.model_json_schema()
    schema["$defs"][PayloadAssertion.__name__] |= {
        "if": having(assertion_status={"const": AssertionStatus.VERIFIED}),
        "then": having(reason=null),
        "else": having(reason=present),
    }
    schema["properties"]["assertions"]["allOf"] = [
        {"contains": having(check_id={"const": check})} for check in FIRST_SUITE
    ]
    visible = having(check_id={"enum": sorted(VISIBLE_WITHOUT_CREDENTIALS)})
    unverified = having(assertion_status={"const": AssertionStatus.UNVERIFIED})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": PAYLOAD_TYPE,
        "if": having(coverage={"const": "full"}),
        "then": having(protocol_revision=present, **dict.fromkeys(_DIGESTS, present)),
        "else": having(
            auth_observation=present,
            assertions={"items": {"anyOf": [visible, unverified]}},
            **dict.fromkeys(_DIGESTS, null),
        ),
    }


PAYLOAD_FORMAT = PayloadFormat(Payload.model_validate_json, json_schema)


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
