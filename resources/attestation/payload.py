"""What an attestation says. `payload.schema.json` is written from these models: run this module to refresh it."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from resources.attestation.fields import Record, Time, timestamp
from resources.mcp.canonical import CANONICAL_FORM, canonical_bytes
from resources.mcp.fingerprints import PROJECTION
from resources.mcp.observation import (
    SUITE_VERSION,
    VISIBLE_BEHIND_A_GATE,
    Check,
    Coverage,
    Execution,
    Observation,
    Status,
    Transport,
)

PAYLOAD_TYPE = "application/vnd.edgekeeper.attestation+json;version=1"
SCHEMA_FILE = Path(__file__).with_name("payload.schema.json")

Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
_DIGESTS = ("toolset_fingerprint", "schema_fingerprint", "tools_digest")
_OBSERVED = ("coverage", "protocol_revision", *_DIGESTS, "auth_observation", "assertions")


class Target(Record):
    endpoint_url: str = Field(pattern=r"^https?://")
    transport: Transport


class Run(Record):
    started_at: Time
    finished_at: Time


class Reason(Record):
    key: str = Field(pattern=r"^[a-z_]+$")
    params: dict[str, str | int]


class Assertion(Record):
    check_id: Check
    execution_status: Execution
    assertion_status: Status
    reason: Reason | None = Field(description="Null exactly when the status is VERIFIED.")
    evidence: dict[str, str | int]

    @model_validator(mode="after")
    def _gives_a_reason(self) -> Self:
        if (self.reason is None) != (self.assertion_status == Status.VERIFIED):
            raise ValueError("every status but VERIFIED needs a reason, and VERIFIED has none")
        return self


class AuthObservation(Record):
    scheme: str
    parameter_names: list[str] = Field(max_length=16)
    metadata_url: str | None
    metadata_sha256: Digest | None


class Payload(Record):
    """What one check saw of one MCP server."""

    canonicalization: Literal["nfc-jcs/v1"]
    suite_id: Literal["edgekeeper"]
    suite_version: str
    toolset_projection_version: Literal["v1"]
    run_id: str = Field(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
    run: Run
    observed_at: Time = Field(description="Must lie in the window of the key that signed.")
    target: Target
    coverage: Coverage
    protocol_revision: str | None
    toolset_fingerprint: Digest | None = Field(description="Of the tools' names.")
    schema_fingerprint: Digest | None = Field(description="Of the tools' names and input schemas.")
    tools_digest: Digest | None = Field(description="Of every field of every tool, descriptions included.")
    auth_observation: AuthObservation | None
    assertions: list[Assertion] = Field(min_length=len(Check), max_length=len(Check))

    @model_validator(mode="after")
    def _claims_no_more_than_was_seen(self) -> Self:
        if {assertion.check_id for assertion in self.assertions} != set(Check):
            raise ValueError("there must be one assertion for each check")
        digests = [getattr(self, name) for name in _DIGESTS]
        if self.coverage == "full":
            if None in (self.protocol_revision, *digests):
                raise ValueError("full coverage needs a protocol revision and all three digests")
            return self
        concluded = {each.check_id for each in self.assertions if each.assertion_status != Status.UNVERIFIED}
        if any(digests) or not self.auth_observation or concluded - VISIBLE_BEHIND_A_GATE:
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

    def body(self) -> bytes:
        """The bytes that are signed."""
        return canonical_bytes(self.model_dump(mode="json"))


def json_schema() -> dict[str, Any]:
    """The models' fields, and their validators' rules restated for readers in other languages."""

    def having(**properties: Any) -> dict[str, Any]:
        return {"properties": properties}

    null, present = {"type": "null"}, {"not": {"type": "null"}}
    schema = Payload.model_json_schema()
    schema["$defs"]["Assertion"] |= {
        "if": having(assertion_status={"const": Status.VERIFIED}),
        "then": having(reason=null),
        "else": having(reason=present),
    }
    schema["properties"]["assertions"]["allOf"] = [{"contains": having(check_id={"const": check})} for check in Check]
    visible = having(check_id={"enum": sorted(VISIBLE_BEHIND_A_GATE)})
    unverified = having(assertion_status={"const": Status.UNVERIFIED})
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


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(json_schema(), indent=2) + "\n")
